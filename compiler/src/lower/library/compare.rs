//! `PartialEq`, `PartialOrd` and `Ord` as std and the derives define them.

use super::Call;
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare};
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::syntax::Operator;
use crate::types::{Nominal, Scalar};

pub(super) const LESS: usize = 0;
pub(super) const EQUAL: usize = 1;
pub(super) const GREATER: usize = 2;

/// Visits the parts of two values in step.
type Visit<'v, 'a> = &'v mut dyn FnMut(&mut Lowerer<'a>, Place, Place) -> Flow<()>;

fn ordering_by(selector: ir::Value) -> Value {
    let variant = |k: usize| (k as u32, Value::Node(Kind::Variant(Nominal::ORDERING, k), Vec::new()));
    Value::Choice(selector, [LESS, EQUAL, GREATER].map(variant).into())
}

impl<'a> Lowerer<'a> {
    /// The order of two scalars, if neither is a NaN.
    pub(super) fn ordering(&mut self, a: ir::Value, b: ir::Value) -> Flow {
        let is_less = self.scalar_operator(Operator::Lt, a, b)?;
        let is_greater = self.scalar_operator(Operator::Gt, a, b)?;
        let [less, equal, greater] = [LESS, EQUAL, GREATER].map(|k| self.b.constant(Scalar::U32, k as u64));
        let rest = self.b.select(is_greater, greater, equal);
        Ok(ordering_by(self.b.select(is_less, less, rest)))
    }

    /// Whether an `Ordering`, or an `Option` of one, is among `accepted`.
    pub(in crate::lower) fn is_order(&mut self, order: &Place, accepted: &[usize]) -> Flow<ir::Value> {
        if matches!(self.form(order)?, Form::Node(Kind::Variant(nominal, _)) if nominal == Nominal::OPTION) {
            let is_some = self.is_variant(order, 1)?;
            return self.and_then(is_some, |cx| cx.field(order, 1, 0).and_then(|order| cx.is_order(&order, accepted)));
        }
        let none = self.b.bool(false);
        accepted.iter().try_fold(none, |any, &k| self.is_variant(order, k).map(|is_this| self.b.or(any, is_this)))
    }

    /// Visits what a derive compares, in its order: variants, fields, elements, and lengths.
    fn zip_parts(&mut self, a: &Place, b: &Place, visit: Visit<'_, 'a>) -> Flow<()> {
        let scalar = |value: ir::Value| Place::Temp(value.into());
        let variants = match self.form(a)? {
            Form::Array(_) | Form::Slice => {
                let (a, b) = (self.whole_slice(a)?, self.whole_slice(b)?);
                let lens = [self.len(&a)?, self.len(&b)?];
                let common = self.b.binary(Binary::Min, lens[0], lens[1]);
                self.counted(common, |cx, k| {
                    let (a, b) = (cx.element(&a, k)?, cx.element(&b, k)?);
                    visit(cx, a, b)
                })?;
                return visit(self, scalar(lens[0]), scalar(lens[1]));
            }
            Form::Node(Kind::Tuple) => vec![self.tuple_len(a)?],
            Form::Node(Kind::Variant(nominal, _)) => {
                let variants = nominal.declaration.variants;
                let mut discriminants = [self.b.constant(Scalar::I64, 0); 2];
                for (place, number) in [a, b].into_iter().zip(&mut discriminants) {
                    for (position, variant) in variants.iter().enumerate() {
                        let rank = variants.iter().filter(|other| other.discriminant < variant.discriminant).count();
                        let (is_this, rank) = (self.is_variant(place, position)?, self.b.like(*number, rank as i128));
                        *number = self.b.select(is_this, rank, *number);
                    }
                }
                visit(self, scalar(discriminants[0]), scalar(discriminants[1]))?;
                variants.iter().map(|variant| variant.fields.len()).collect()
            }
            _ => return Err(self.refuse("a device cannot compare values of this type")),
        };
        for (position, count) in variants.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            let is_this = self.is_variant(a, position)?;
            self.when(is_this, |cx| {
                (0..count).try_for_each(|k| {
                    let (a, b) = (cx.field(a, position, k)?, cx.field(b, position, k)?);
                    visit(cx, a, b)
                })
            })?;
        }
        Ok(())
    }

    /// The result of the type's own marked impl of `method`, or `None` if it is compared part by part.
    fn own_comparison(&mut self, method: &str, a: &Place, b: &Place) -> Flow<Option<Value>> {
        let Form::Node(Kind::Variant(nominal, _)) = self.form(a)? else { return Ok(None) };
        let own = self.try_overload(method, a, &[Value::reference(b.clone())])?;
        let is_derived = nominal.declaration.derived.contains(&method);
        if own.is_none() && !is_derived { Err(self.unmarked_impl(method)) } else { Ok(own) }
    }

    /// `a == b`. A pattern compares the structure alone, and has no use for `impls`.
    pub(in crate::lower) fn same_structure(&mut self, a: Place, b: Place, impls: bool) -> Flow<ir::Value> {
        let (a, b) = (self.settle(a)?, self.settle(b)?);
        if impls && let Some(own) = self.own_comparison("eq", &a, &b)? {
            return self.scalar(&own);
        }
        if let Form::Scalar(_) = self.form(&a)? {
            let (a, b) = (self.load_scalar(&a)?, self.load_scalar(&b)?);
            return self.scalar_operator(Operator::Eq, a, b);
        }
        let (yes, no) = (self.b.bool(true), self.b.bool(false));
        let all_same = |cx: &mut Self, differ| {
            cx.zip_parts(&a, &b, &mut |cx, a, b| {
                cx.same_structure(a, b, impls).and_then(|same| cx.jump_unless(same, differ))
            })?;
            Ok(yes.into())
        };
        let same = self.attempt(all_same, |_| Ok(no.into()))?;
        self.scalar(&same)
    }

    /// `a.partial_cmp(&b)`
    pub(in crate::lower) fn partial_order(&mut self, a: Place, b: Place) -> Flow {
        self.order(false, a, b)
    }

    /// The same, or if `is_total`, `Some(a.cmp(&b))`.
    fn order(&mut self, is_total: bool, a: Place, b: Place) -> Flow {
        let (a, b) = (self.settle(a)?, self.settle(b)?);
        if let Some(own) = self.own_comparison(if is_total { "cmp" } else { "partial_cmp" }, &a, &b)? {
            return Ok(if is_total { Value::some(own) } else { own });
        }
        if let Form::Scalar(ty) = self.form(&a)? {
            if is_total && ty.is_float() {
                return Err(self.refuse("floats have no `Ord`, so this is a method of your own; mark it `#[device]`"));
            }
            let (a, b) = (self.load_scalar(&a)?, self.load_scalar(&b)?);
            let (order, [a, b]) = (self.ordering(a, b)?, [a, b].map(|x| self.is_number(x)));
            let is_ordered = self.b.and(a, b);
            return Ok(self.some_if(is_ordered, order));
        }
        self.labelled(|cx, end| {
            cx.zip_parts(&a, &b, &mut |cx, a, b| {
                let order = cx.order(is_total, a, b)?;
                let is_equal = cx.is_order(&Place::Temp(order.clone()), &[EQUAL])?;
                let differs = cx.b.not(is_equal);
                cx.jump_if(differs, end, order)
            })?;
            Ok(Value::some(Value::Node(Kind::Variant(Nominal::ORDERING, EQUAL), Vec::new())))
        })
    }

    /// Whether `x` is no NaN.
    fn is_number(&mut self, x: ir::Value) -> ir::Value {
        if self.b.ty(x).is_float() { self.b.compare(Compare::Eq, x, x) } else { self.b.bool(true) }
    }

    /// `a.cmp(&b)`
    pub(super) fn total_order(&mut self, a: &Value, b: &Value) -> Flow {
        let order = self.order(true, Place::Temp(a.clone()), Place::Temp(b.clone()))?;
        self.load_field(&Place::Temp(order), 1, 0)
    }

    /// `Ord::max` if `greatest`, else `Ord::min`, given the order of `a` to `b`.
    pub(super) fn extreme(&mut self, greatest: bool, order: Value, a: Value, b: Value) -> Flow {
        let is_greater = self.is_order(&Place::Temp(order), &[GREATER])?;
        let (then, otherwise) = if greatest { (a, b) } else { (b, a) };
        self.branch(is_greater, |_| Ok(then), |_| Ok(otherwise))
    }

    /// The methods that any comparable type has.
    pub(super) fn comparison_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let this = Value::reference(call.this.clone());
        let op = match (call.name, call.args) {
            ("eq", [_]) => Operator::Eq,
            ("ne", [_]) => Operator::Ne,
            ("lt", [_]) => Operator::Lt,
            ("le", [_]) => Operator::Le,
            ("gt", [_]) => Operator::Gt,
            ("ge", [_]) => Operator::Ge,
            ("cmp", [other]) => return self.total_order(&this, other).map(Some),
            ("partial_cmp", [other]) => {
                return self.partial_order(call.this.clone(), Place::Temp(other.clone())).map(Some);
            }
            ("min" | "max", [other]) => {
                let (order, this) = (self.total_order(&this, other)?, self.load(&call.this)?);
                let other = self.plain(other.clone())?;
                return self.extreme(call.name == "max", order, this, other).map(Some);
            }
            _ => return Ok(None),
        };
        self.operator(op, this, call.args[0].clone(), None).map(Some)
    }

    pub(super) fn ordering_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let accepted: &[usize] = match (call.name, call.args) {
            ("is_lt", []) => &[LESS],
            ("is_le", []) => &[LESS, EQUAL],
            ("is_eq", []) => &[EQUAL],
            ("is_ne", []) => &[LESS, GREATER],
            ("is_ge", []) => &[EQUAL, GREATER],
            ("is_gt", []) => &[GREATER],
            ("reverse", []) => {
                let (selector, last) = (self.selector(&call.this)?, self.b.constant(Scalar::U32, GREATER as u64));
                return Ok(Some(ordering_by(self.b.sub(last, selector))));
            }
            ("then" | "then_with", [next]) => {
                let is_equal = self.is_variant(&call.this, EQUAL)?;
                let next = |cx: &mut Self| if call.name == "then" { Ok(next.clone()) } else { cx.invoke(next, []) };
                return self.branch(is_equal, next, |cx| cx.load(&call.this)).map(Some);
            }
            _ => return Ok(None),
        };
        self.is_order(&call.this, accepted).map(|holds| Some(holds.into()))
    }

    /// `x.clamp(low, high)` for scalars. A NaN stays one.
    pub(super) fn clamp(&mut self, x: ir::Value, low: ir::Value, high: ir::Value) -> Flow<ir::Value> {
        let is_ordered = self.b.compare(Compare::Le, low, high);
        if self.b.ty(x).is_integer() {
            self.check(is_ordered, Check::Panic, "min > max. min = {}, max = {}", &[low, high])?;
            let raised = self.b.binary(Binary::Max, x, low);
            return Ok(self.b.binary(Binary::Min, raised, high));
        }
        self.check(is_ordered, Check::Panic, "min > max, or either was NaN. min = {}, max = {}", &[low, high])?;
        let is_low = self.b.lt(x, low);
        let raised = self.b.select(is_low, low, x);
        let is_high = self.b.lt(high, raised);
        Ok(self.b.select(is_high, high, raised))
    }
}
