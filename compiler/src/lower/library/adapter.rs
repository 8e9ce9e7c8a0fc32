//! The methods that make one iterator from another.

use super::{Adapter, Call};
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare};
use crate::lower::place::Form;
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::syntax::{Limit, Operator};
use crate::types::Nominal;

impl Lowerer<'_> {
    pub(super) fn iterator_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        if let Some(value) = self.range_method(call)? {
            return Ok(Some(value));
        }
        // Through a reference, an adapter advances the iterator that it was made from.
        let this = if call.by_ref { Value::reference(call.place.clone()) } else { self.load(&call.this)? };
        let this = self.iterate(this)?;
        match self.adapt(call, this.clone())? {
            None => self.consume(call, this),
            adapted => Ok(adapted),
        }
    }

    fn range_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let Some((start, end)) = self.ends(&Value::reference(call.this.clone()))? else { return Ok(None) };
        let below = |limit| if limit == Limit::Open { Operator::Lt } else { Operator::Le };
        let holds = |cx: &mut Self, op, a: &Value, b: &Value| {
            cx.operator(op, a.clone(), b.clone(), None).and_then(|holds| cx.scalar(&holds))
        };
        Ok(match (call.name, call.args, start, end) {
            ("contains", [x], start, end) => {
                let yes = self.b.bool(true);
                let above = start.map_or(Ok(yes), |start| holds(self, Operator::Le, &start, x))?;
                let within = end.map_or(Ok(yes), |(end, limit)| holds(self, below(limit), x, &end))?;
                Some(self.b.and(above, within).into())
            }
            ("is_empty", [], Some(start), Some((end, limit))) => {
                Some(holds(self, below(limit), &start, &end).map(|has_any| self.b.not(has_any))?.into())
            }
            ("start", [], bound, _) => bound.map(Value::borrowed),
            ("end", [], _, bound) => bound.map(|(end, _)| end.borrowed()),
            _ => None,
        })
    }

    /// The source and the length of what an iterator has left, if it can be indexed.
    pub(super) fn remaining(&mut self, iterator: &Value) -> Flow<Option<(Value, ir::Value)>> {
        match iterator {
            Value::Node(Kind::Variant(nominal, _), _) if *nominal == Nominal::RANGE => {
                self.counting(iterator).and_then(|counting| self.remaining(&counting))
            }
            Value::Node(Kind::Iter(Adapter::Indexed), fields) => {
                let (front, back) = (self.scalar(&fields[0])?, self.scalar(&fields[1])?);
                let source = Adapter::Strided.of([fields[2].clone(), front.into(), self.b.usize(1).into()]);
                Ok(Some((source, self.b.sub(back, front))))
            }
            _ => Ok(None),
        }
    }

    fn adapt(&mut self, call: &Call<'_>, this: Value) -> Flow<Option<Value>> {
        let (zero, one, no) = (self.b.usize(0), self.b.usize(1), self.b.bool(false));
        Ok(Some(match (call.name, call.args, self.remaining(&this)?) {
            ("into_iter", [], _) => this,
            ("by_ref", [], _) => Value::reference(self.mutable(call.place.clone())?),
            ("rev", [], _) => self.reversed(this)?,
            ("map", [f], _) => Adapter::Map.of([this, f.clone()]),
            ("flatten", [], _) => Adapter::Flatten.of([this, Value::NONE]),
            ("flat_map", [f], _) => Adapter::Flatten.of([Adapter::Map.of([this, f.clone()]), Value::NONE]),
            ("map_while", [f], _) => Adapter::MapWhile.of([this, f.clone()]),
            ("scan", [state, f], _) => Adapter::MapWhile.of([this, f.clone(), state.clone()]),
            ("filter", [f], _) => Adapter::Filter.of([this, f.clone()]),
            ("filter_map", [f], _) => Adapter::FilterMap.of([this, f.clone()]),
            ("take_while", [f], _) => Adapter::TakeWhile.of([this, f.clone(), no.into()]),
            ("skip_while", [f], _) => Adapter::SkipWhile.of([this, f.clone(), no.into()]),
            ("chain", [other], _) => Adapter::Chain.of([this, self.iterate(other.clone())?]),
            ("copied", [], Some((source, len))) => self.indexed(Adapter::Values.of([source]), len),
            ("copied", [], None) => Adapter::Copied.of([this]),
            ("cloned", [], Some((source, len))) => self.indexed(Adapter::Clones.of([source]), len),
            ("cloned", [], None) => Adapter::Cloned.of([this]),
            ("enumerate", [], Some((source, len))) => {
                self.indexed(Adapter::Paired.of([Adapter::Counting.of([zero.into()]), source]), len)
            }
            ("enumerate", [], None) => Adapter::Enumerate.of([this, zero.into()]),
            ("zip", [other], mine) => {
                let other = self.iterate(other.clone())?;
                match mine.zip(self.remaining(&other)?) {
                    Some(((a, a_len), (b, b_len))) => {
                        let len = self.b.binary(Binary::Min, a_len, b_len);
                        self.indexed(Adapter::Paired.of([a, b]), len)
                    }
                    None => Adapter::Zip.of([this, other]),
                }
            }
            ("take", [count], Some((source, len))) => {
                let len = self.scalar(count).map(|count| self.b.binary(Binary::Min, len, count))?;
                self.indexed(source, len)
            }
            ("take", [count], None) => Adapter::Take.of([this, count.clone()]),
            ("skip", [count], Some((source, len))) => {
                let len = self.scalar(count).map(|count| self.saturating_sub(len, count))?;
                self.indexed(Adapter::Strided.of([source, count.clone(), one.into()]), len)
            }
            ("skip", [count], None) => Adapter::Skip.of([this, count.clone(), zero.into()]),
            ("step_by", [step], remaining) => {
                let step = self.scalar(step)?;
                let is_nonzero = self.b.compare(Compare::Ne, step, zero);
                self.check(is_nonzero, Check::Panic, "assertion failed: step != 0", &[])?;
                match remaining {
                    Some((source, len)) => {
                        let len = self.div_ceil(len, step);
                        self.indexed(Adapter::Strided.of([source, zero.into(), step.into()]), len)
                    }
                    None => Adapter::Skip.of([this, zero.into(), self.b.sub(step, one).into()]),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn reversed(&mut self, iterator: Value) -> Flow {
        if let Some((source, len)) = self.remaining(&iterator)? {
            let last = self.b.binary_with(Binary::Sub, len, 1);
            return Ok(self.indexed(Adapter::Reversed.of([source, last.into()]), len));
        }
        let (Form::Node(Kind::Iter(adapter)), Value::Node(_, mut fields)) = (self.form_of(&iterator)?, iterator) else {
            return Err(self.refuse("a device cannot reverse this iterator; reverse a range or a slice"));
        };
        match adapter {
            Adapter::Map | Adapter::Filter | Adapter::FilterMap | Adapter::Copied | Adapter::Cloned => {}
            Adapter::Chain => {
                fields.swap(0, 1);
                fields[1] = self.reversed(fields[1].clone())?;
            }
            _ => return Err(self.refuse("a device cannot reverse this iterator; call `rev` before `map` or `filter`")),
        }
        fields[0] = self.reversed(fields[0].clone())?;
        Ok(adapter.of(fields))
    }
}
