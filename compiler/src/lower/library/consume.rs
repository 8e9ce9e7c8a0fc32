//! The methods that run an iterator.

use super::Call;
use crate::ir::Binary;
use crate::lower::control::JoinId;
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::syntax::Operator;
use crate::types::Type;

impl Lowerer<'_> {
    pub(super) fn consume(&mut self, call: &Call<'_>, this: Value) -> Flow<Option<Value>> {
        let takes_mut = matches!(call.name, "next" | "nth" | "any" | "all" | "find" | "find_map" | "position");
        let iterator = &match call.place {
            Place::Temp(_) => self.spill(this.clone())?,
            _ if takes_mut => call.place.clone(),
            _ => self.spill(this.clone())?,
        };
        let closure = call.args.last().map(|last| self.spill(last.clone())).transpose()?;
        let (zero, yes, no) = (self.b.usize(0), self.b.bool(true), self.b.bool(false));
        match (call.name, call.args, &closure) {
            ("len", [], _) => match self.plain(this).and_then(|this| self.remaining(&this))? {
                Some((_, len)) => Ok(len.into()),
                None => Err(self.refuse("a device knows the length of ranges and slices only; ask before `map`")),
            },
            ("next", [], _) => self.attempt(|cx, none| cx.next(iterator, none).map(Value::some), |_| Ok(Value::NONE)),
            ("for_each", [_], Some(f)) => self.fold(iterator, Value::UNIT, |cx, _, item| cx.apply(f, vec![item])),
            ("fold", [start, _], Some(f)) => {
                self.fold(iterator, start.clone(), |cx, sum, item| cx.apply(f, vec![sum, item]))
            }
            ("count", [], _) => self.fold(iterator, zero.into(), |cx, count, _| cx.increment(&count)),
            ("last", [], _) => self.fold(iterator, Value::NONE, |_, _, item| Ok(Value::some(item))),
            ("sum" | "product", [], _) => self.total(iterator, call),
            ("reduce", [_], Some(f)) => self.reduce(iterator, |_, item| Ok(item), |cx, a, b| cx.apply(f, vec![a, b])),
            ("min" | "max", [], _) | ("min_by" | "max_by", [_], _) => self.reduce(
                iterator,
                |_, item| Ok(item),
                |cx, a, b| {
                    let order = match &closure {
                        Some(compare) => cx.apply(compare, vec![a.clone().borrowed(), b.clone().borrowed()])?,
                        None => cx.total_order(&a, &b)?,
                    };
                    cx.extreme(call.name.starts_with("max"), order, a, b)
                },
            ),
            ("min_by_key" | "max_by_key", [_], Some(key)) => {
                let keyed = |cx: &mut Self, item: Value| {
                    Ok(Value::tuple([cx.apply(key, vec![item.clone().borrowed()])?, item]))
                };
                let best = self.reduce(iterator, keyed, |cx, a, b| {
                    let a_key = cx.load_field(&Place::Temp(a.clone()), 0, 0)?;
                    let b_key = cx.load_field(&Place::Temp(b.clone()), 0, 0)?;
                    let order = cx.total_order(&a_key, &b_key)?;
                    cx.extreme(call.name == "max_by_key", order, a, b)
                })?;
                let item = |cx: &mut Self, none| {
                    let best = cx.payload_or(best, |cx| cx.jump(none, Value::UNIT))?;
                    cx.load_field(&Place::Temp(best), 0, 1).map(Value::some)
                };
                self.attempt(item, |_| Ok(Value::NONE))
            }
            ("any", [_], Some(f)) => self.search(iterator, no.into(), |cx, item, _, found| {
                cx.ask(f, item).and_then(|holds| cx.jump_if(holds, found, yes.into()))
            }),
            ("all", [_], Some(f)) => self.search(iterator, yes.into(), |cx, item, _, found| {
                let fails = cx.ask(f, item).map(|holds| cx.b.not(holds))?;
                cx.jump_if(fails, found, no.into())
            }),
            ("find", [_], Some(f)) => self.search(iterator, Value::NONE, |cx, item, _, found| {
                cx.ask(f, item.clone().borrowed()).and_then(|holds| cx.jump_if(holds, found, Value::some(item)))
            }),
            ("position", [_], Some(f)) => self.search(iterator, Value::NONE, |cx, item, k, found| {
                cx.ask(f, item).and_then(|holds| cx.jump_if(holds, found, Value::some(k)))
            }),
            ("nth", [wanted], _) => self.search(iterator, Value::NONE, |cx, item, k, found| {
                let is_it = cx.operator(Operator::Eq, k, wanted.clone(), None).and_then(|is_it| cx.scalar(&is_it))?;
                cx.jump_if(is_it, found, Value::some(item))
            }),
            ("find_map", [_], Some(f)) => self.search(iterator, Value::NONE, |cx, item, _, found| {
                let mapped = cx.apply(f, vec![item])?;
                let is_some = cx.is_variant(&Place::Temp(mapped.clone()), 1)?;
                cx.jump_if(is_some, found, mapped)
            }),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn increment(&mut self, count: &Value) -> Flow {
        self.scalar(count).map(|count| self.b.binary_with(Binary::Add, count, 1).into())
    }

    fn fold(&mut self, iterator: &Place, start: Value, mut step: impl FnMut(&mut Self, Value, Value) -> Flow) -> Flow {
        let state = self.spill(start)?;
        self.looping(|cx, done| {
            let (item, before) = (cx.next(iterator, done)?, cx.load(&state)?);
            let after = step(cx, before, item)?;
            cx.store(&state, after)
        })?;
        self.load(&state)
    }

    /// `Some` of the items, each prepared and all combined, or `None` if there are none.
    fn reduce(
        &mut self,
        iterator: &Place,
        prepare: impl Fn(&mut Self, Value) -> Flow,
        mut combine: impl FnMut(&mut Self, Value, Value) -> Flow,
    ) -> Flow {
        let some = |cx: &mut Self, none| {
            let first = cx.next(iterator, none).and_then(|first| prepare(cx, first))?;
            cx.fold(iterator, first, |cx, a, b| prepare(cx, b).and_then(|b| combine(cx, a, b))).map(Value::some)
        };
        self.attempt(some, |_| Ok(Value::NONE))
    }

    /// Gives `test` each item and its position, until it jumps out with a result.
    fn search(
        &mut self,
        iterator: &Place,
        otherwise: Value,
        mut test: impl FnMut(&mut Self, Value, Value, JoinId) -> Flow<()>,
    ) -> Flow {
        let zero = self.b.usize(0);
        self.labelled(|cx, found| {
            cx.fold(iterator, zero.into(), |cx, k, item| {
                test(cx, item, k.clone(), found).and_then(|()| cx.increment(&k))
            })?;
            Ok(otherwise)
        })
    }

    fn total(&mut self, iterator: &Place, call: &Call<'_>) -> Flow {
        let Type::Scalar(ty) = self.result_type(call.callee)? else {
            return Err(self.refuse(format!("a device has `{}` for numbers only; use `fold`", call.name)));
        };
        let (op, start) = match call.name {
            "product" => (Operator::Mul, self.b.number(ty, 1)),
            _ if ty.is_float() => (Operator::Add, self.b.float(ty, -0.0)),
            _ => (Operator::Add, self.b.number(ty, 0)),
        };
        self.fold(iterator, start.into(), |cx, total, item| match cx.form_of(&item)? {
            Form::Node(Kind::Variant(..)) => Err(cx.unknown_method(call.name)),
            _ => cx.operator(op, total, item, None),
        })
    }
}
