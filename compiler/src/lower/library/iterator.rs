//! Iterators, and how each gives its next item.
//!
//! Whatever can be indexed without side effects (ranges, slices, and `enumerate`, `zip`, `rev`, `step_by` and the like
//! on them) is a *source* under one counter, so that a chain of them is a plain counted loop whose indices can be
//! proved. The rest are state machines, as in std.

use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare, Op};
use crate::lower::control::JoinId;
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::syntax::Limit;
use crate::types::{Nominal, Scalar};

/// An iterator or a source, with its fields.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::lower) enum Adapter {
    /// `[front, back, source]`
    Indexed,

    /// `[start]`
    Counting,
    /// `[slice]`
    Elements,
    /// `[slice, size, step]`; the last piece may be short.
    Chunks,
    /// `[slice, size, step]`
    Windows,
    /// `[source, first, step]`
    Strided,
    /// `[source, last]`
    Reversed,
    /// `[source, source]`
    Paired,
    /// `[source]`
    Values,
    Clones,

    /// `[the item that is left, as an Option]`
    Once,
    /// `[item]`
    Repeat,
    /// `[the next item, as an Option, closure]`
    Successors,
    /// `[inner]`
    Copied,
    Cloned,
    /// `[inner, the iterator made from its latest item, as an Option]`
    Flatten,
    /// `[inner, closure]`
    Map,
    Filter,
    FilterMap,
    /// `[inner, closure, has stopped]`
    TakeWhile,
    SkipWhile,
    /// `[inner, closure]`, and for `scan` its state
    MapWhile,
    /// `[inner, count]`
    Enumerate,
    Take,
    /// `[inner, items to skip now, items to skip later]`
    Skip,
    /// `[inner, inner]`
    Zip,
    Chain,
}

impl Adapter {
    pub(super) fn of(self, fields: impl Into<Vec<Value>>) -> Value {
        Value::Node(Kind::Iter(self), fields.into())
    }
}

impl Lowerer<'_> {
    pub(super) fn indexed(&mut self, source: Value, count: ir::Value) -> Value {
        Adapter::Indexed.of([self.b.usize(0).into(), count.into(), source])
    }

    pub(super) fn saturating_sub(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let larger = self.b.binary(Binary::Max, a, b);
        self.b.sub(larger, b)
    }

    pub(super) fn div_ceil(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let (whole, rest) = (self.b.binary(Binary::Div, a, b), self.b.binary(Binary::Rem, a, b));
        let extra = self.b.binary_with(Binary::Min, rest, 1);
        self.b.add(whole, extra)
    }

    /// `IntoIterator::into_iter`
    pub(in crate::lower) fn iterate(&mut self, iterable: Value) -> Flow {
        let (by_ref, place) = (iterable.is_reference(), self.target(iterable.clone())?);
        match self.form(&place)? {
            Form::Array(_) | Form::Slice => {
                let slice = self.whole_slice(&place)?;
                let (len, elements) = (self.len(&slice)?, Adapter::Elements.of([Value::reference(slice)]));
                Ok(self.indexed(if by_ref { elements } else { Adapter::Values.of([elements]) }, len))
            }
            Form::Node(Kind::Range { end, .. }) if !by_ref => {
                // A narrow `start..` can overflow, which only stepping it shows.
                let start = self.load_field(&place, 0, 0).and_then(|start| self.scalar(&start))?;
                if end.is_none() && self.b.ty(start).size() < 8 { Ok(iterable) } else { self.counting(&iterable) }
            }
            Form::Node(Kind::Variant(nominal, _)) if [Nominal::OPTION, Nominal::RESULT].contains(&nominal) => {
                self.at_most_once(&place, nominal == Nominal::OPTION, by_ref)
            }
            _ => Ok(iterable),
        }
    }

    /// A range as an indexed iterator.
    pub(super) fn counting(&mut self, range: &Value) -> Flow {
        let Some((Some(start), end)) = self.ends(range)? else { return Err(self.bug("a range has no start")) };
        let start = self.scalar(&start)?;
        let ty = self.b.ty(start);
        let (end, limit) = end.unwrap_or((self.b.number(ty, ty.max()).into(), Limit::Open));
        let end = self.scalar(&end)?;
        let distance = self.saturating_sub(end, start);
        let distance = self.b.convert(distance, ty.unsigned());
        let mut count = self.b.convert(distance, Scalar::U64);
        if limit == Limit::Closed {
            let has_any = self.b.compare(Compare::Le, start, end);
            let last = self.b.convert(has_any, Scalar::U64);
            if ty.size() == 8 {
                let overflows = self.b.emit(Op::Overflows(Binary::Add), Scalar::Bool, &[count, last]);
                let fits = self.b.not(overflows);
                self.check(fits, Check::Overflow, "a device cannot count through 2^64 values; write `start..`", &[])?;
            }
            count = self.b.add(count, last);
        }
        Ok(self.indexed(Adapter::Counting.of([start.into()]), count))
    }

    /// Item `k` of a source.
    pub(super) fn item_at(&mut self, source: &Value, k: ir::Value) -> Flow {
        let Value::Node(Kind::Iter(adapter), fields) = source else { return Err(self.mixed_iterators()) };
        match (adapter, &fields[..]) {
            (Adapter::Counting, &[Value::Scalar(start)]) => {
                let k = self.b.convert(k, self.b.ty(start));
                Ok(self.b.add(start, k).into())
            }
            (Adapter::Elements, [slice]) => {
                self.target(slice.clone()).and_then(|slice| self.element(&slice, k)).map(Value::reference)
            }
            (Adapter::Chunks | Adapter::Windows, &[ref slice, Value::Scalar(mut size), Value::Scalar(step)]) => {
                let (slice, start) = (self.target(slice.clone())?, self.b.mul(k, step));
                if *adapter == Adapter::Chunks {
                    let left = self.len(&slice).map(|len| self.b.sub(len, start))?;
                    size = self.b.binary(Binary::Min, size, left);
                }
                self.sub_slice(&slice, start, size).map(Value::reference)
            }
            (Adapter::Strided, &[ref inner, Value::Scalar(first), Value::Scalar(step)]) => {
                let k = self.b.mul_add(k, step, first);
                self.item_at(inner, k)
            }
            (Adapter::Reversed, &[ref inner, Value::Scalar(last)]) => {
                let k = self.b.sub(last, k);
                self.item_at(inner, k)
            }
            (Adapter::Paired, [a, b]) => Ok(Value::tuple([self.item_at(a, k)?, self.item_at(b, k)?])),
            (Adapter::Values, [inner]) => self.item_at(inner, k).and_then(|item| self.copied(item)),
            (Adapter::Clones, [inner]) => self.item_at(inner, k).and_then(|item| self.cloned(item)),
            _ => Err(self.bug("an iterator is no source")),
        }
    }

    fn mixed_iterators(&self) -> crate::lower::Stop {
        self.refuse("a device cannot choose between these iterators at run time; choose the range or slice instead")
    }

    /// The scalar in a field of an iterator's state.
    fn state(&mut self, iterator: &Place, k: usize) -> Flow<(Place, ir::Value)> {
        let place = self.field(iterator, 0, k)?;
        self.load_scalar(&place).map(|value| (place, value))
    }

    /// Gives the counter in field 0 and steps it on, or jumps to `done` if it has reached field 1.
    fn step(&mut self, iterator: &Place, done: JoinId) -> Flow<ir::Value> {
        let ((counter, k), (_, end)) = (self.state(iterator, 0)?, self.state(iterator, 1)?);
        let is_due = self.b.lt(k, end);
        self.jump_unless(is_due, done)?;
        let next = self.b.binary_with(Binary::Add, k, 1);
        self.store(&counter, next.into()).map(|()| k)
    }

    /// Steps `start..` or `start..=end`.
    fn step_range(&mut self, range: &Place, end: Option<Limit>, done: JoinId) -> Flow<ir::Value> {
        let (start, item) = self.state(range, 0)?;
        let (zero, one) = (self.b.like(item, 0), self.b.like(item, 1));
        if end.is_none() {
            let next = self.checked(Binary::Add, item, one, "attempt to add with overflow")?;
            return self.store(&start, next.into()).map(|()| item);
        }
        let (end, last) = self.state(range, 1)?;
        let (is_past, is_last) = (self.b.lt(last, item), self.b.compare(Compare::Eq, item, last));
        self.jump_if(is_past, done, Value::UNIT)?;
        // Std leaves open what the ends of a spent range are. Here it is `1..=0`.
        let next = self.b.add(item, one);
        let (next, last) = (self.b.select(is_last, one, next), self.b.select(is_last, zero, last));
        self.store(&start, next.into())?;
        self.store(&end, last.into()).map(|()| item)
    }

    /// Takes the value out of the `Option` at `place`. If there is none, control goes to `done`.
    fn take_or(&mut self, place: &Place, done: JoinId) -> Flow {
        let item = self.replace(place.clone(), Value::NONE)?;
        self.payload_or(item, |cx| cx.jump(done, Value::UNIT))
    }

    /// The next item of the iterator at `place`. If there is none, control goes to `done`.
    pub(in crate::lower) fn next(&mut self, place: &Place, done: JoinId) -> Flow {
        let place = &self.settle(place.clone())?;
        let adapter = match self.form(place)? {
            Form::Node(Kind::Variant(nominal, _)) if nominal == Nominal::RANGE => {
                return self.step(place, done).map(Into::into);
            }
            Form::Node(Kind::Iter(_)) if matches!(self.load(place)?, Value::Choice(..)) => {
                return Err(self.mixed_iterators());
            }
            Form::Node(Kind::Iter(adapter)) => adapter,
            Form::Node(Kind::Range { end, .. }) => return self.step_range(place, end, done).map(Into::into),
            _ => {
                let item = self.try_overload("next", place, &[])?.ok_or_else(|| self.unmarked_impl("next"))?;
                return self.payload_or(item, |cx| cx.jump(done, Value::UNIT));
            }
        };
        if adapter == Adapter::Indexed {
            let (k, source) = (self.step(place, done)?, self.load_field(place, 0, 2)?);
            return self.item_at(&source, k);
        }
        let inner = &self.field(place, 0, 0)?;
        match adapter {
            Adapter::Copied => return self.next(inner, done).and_then(|item| self.copied(item)),
            Adapter::Cloned => return self.next(inner, done).and_then(|item| self.cloned(item)),
            Adapter::Repeat => return self.load(inner),
            Adapter::Once => return self.take_or(inner, done),
            _ => {}
        }
        let second = &self.field(place, 0, 1)?;
        match adapter {
            Adapter::Flatten => self.looping(|cx, found| {
                let has_begun = cx.is_variant(second, 1)?;
                cx.when(has_begun, |cx| {
                    let current = cx.field(second, 1, 0)?;
                    cx.labelled(|cx, spent| cx.next(&current, spent).and_then(|item| cx.jump(found, item))).map(drop)
                })?;
                let current = cx.next(inner, done).and_then(|iterable| cx.iterate(iterable))?;
                cx.store(second, Value::some(current))
            }),
            Adapter::Successors => {
                let item = self.take_or(inner, done)?;
                let next = self.apply(second, vec![item.clone().borrowed()])?;
                self.store(inner, next).map(|()| item)
            }
            Adapter::Map => self.next(inner, done).and_then(|item| self.apply(second, vec![item])),
            Adapter::MapWhile => {
                let (item, state) = (self.next(inner, done)?, self.field_of(place, 0, 2)?);
                let mapped = self.apply(second, state.map(Value::reference).into_iter().chain([item]).collect())?;
                self.payload_or(mapped, |cx| cx.jump(done, Value::UNIT))
            }
            Adapter::Zip => Ok(Value::tuple([self.next(inner, done)?, self.next(second, done)?])),
            Adapter::Chain => self.attempt(|cx, spent| cx.next(inner, spent), |cx| cx.next(second, done)),
            Adapter::Filter => self.looping(|cx, found| {
                let item = cx.next(inner, done)?;
                let keeps = cx.ask(second, item.clone().borrowed())?;
                cx.jump_if(keeps, found, item)
            }),
            Adapter::FilterMap => self.looping(|cx, found| {
                let mapped = cx.next(inner, done).and_then(|item| cx.apply(second, vec![item]))?;
                let mapped = cx.target(mapped)?;
                let is_some = cx.is_variant(&mapped, 1)?;
                cx.when(is_some, |cx| cx.load_field(&mapped, 1, 0).and_then(|item| cx.jump(found, item)))
            }),
            Adapter::TakeWhile => {
                let (flag, has_stopped) = self.state(place, 2)?;
                self.jump_if(has_stopped, done, Value::UNIT)?;
                let item = self.next(inner, done)?;
                let goes_on = self.ask(second, item.clone().borrowed())?;
                let stops = self.b.not(goes_on);
                self.store(&flag, stops.into())?;
                self.jump_unless(goes_on, done).map(|()| item)
            }
            Adapter::SkipWhile => self.looping(|cx, found| {
                let (item, (flag, has_stopped)) = (cx.next(inner, done)?, cx.state(place, 2)?);
                let stops =
                    cx.or_else(has_stopped, |cx| cx.ask(second, item.clone().borrowed()).map(|skips| cx.b.not(skips)))?;
                cx.store(&flag, stops.into())?;
                cx.jump_if(stops, found, item)
            }),
            Adapter::Enumerate => {
                let (item, k) = (self.next(inner, done)?, self.load_scalar(second)?);
                let next = self.b.binary_with(Binary::Add, k, 1);
                self.store(second, next.into()).map(|()| Value::tuple([k.into(), item]))
            }
            Adapter::Take => {
                let left = self.load_scalar(second)?;
                let (has_any, fewer) =
                    (self.b.compare_with(Compare::Ne, left, 0), self.b.binary_with(Binary::Sub, left, 1));
                self.jump_unless(has_any, done)?;
                self.store(second, fewer.into())?;
                self.next(inner, done)
            }
            Adapter::Skip => self.looping(|cx, found| {
                let (item, left, (_, later)) = (cx.next(inner, done)?, cx.load_scalar(second)?, cx.state(place, 2)?);
                let (is_due, fewer) = (cx.b.compare_with(Compare::Eq, left, 0), cx.b.binary_with(Binary::Sub, left, 1));
                let left = cx.b.select(is_due, later, fewer);
                cx.store(second, left.into())?;
                cx.jump_if(is_due, found, item)
            }),
            _ => Err(self.bug("a source is used as an iterator")),
        }
    }
}
