//! Operators and casts: Rust's own on scalars, derived comparisons, and marked impls.

use super::path::Purpose;
use super::place::{Form, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer};
use crate::facts::{Describe, Fact, TypeKey};
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare, Op, Unary};
use crate::syntax::{Expr, Literal, Operator, Receiver, Slot};
use crate::types::{Nominal, Scalar};

impl Operator {
    /// The arithmetic operator that a method of this name stands for.
    pub(super) fn named(method: &str) -> Option<Self> {
        use Operator::*;
        [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr].into_iter().find(|op| op.methods()[0] == method)
    }

    /// The methods of its trait and of the assigning form.
    fn methods(self) -> [&'static str; 2] {
        match self {
            Self::Add => ["add", "add_assign"],
            Self::Sub => ["sub", "sub_assign"],
            Self::Mul => ["mul", "mul_assign"],
            Self::Div => ["div", "div_assign"],
            Self::Rem => ["rem", "rem_assign"],
            Self::BitAnd => ["bitand", "bitand_assign"],
            Self::BitOr => ["bitor", "bitor_assign"],
            Self::BitXor => ["bitxor", "bitxor_assign"],
            Self::Shl => ["shl", "shl_assign"],
            Self::Shr => ["shr", "shr_assign"],
            Self::Eq | Self::Ne => ["eq"; 2],
            Self::Lt | Self::Le | Self::Gt | Self::Ge => ["partial_cmp"; 2],
        }
    }
}

fn literal(expr: &Expr) -> Option<(u64, Literal)> {
    match *expr {
        Expr::At(_, inner) | Expr::In(_, inner) => literal(inner),
        Expr::Int(number, literal) => Some((number, literal)),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn key(&mut self, value: &Value) -> Flow<TypeKey> {
        let place = self.target(value.clone())?;
        Ok(match self.form(&place)? {
            Form::Scalar(ty) => TypeKey::Scalar(ty),
            Form::Node(Kind::Variant(Nominal { id: Some(id), .. }, _)) => TypeKey::Nominal(id),
            _ => TypeKey::Other,
        })
    }

    /// The marked impl of `method` for these types.
    pub(super) fn registered(&self, method: &str, on: TypeKey, with: Option<TypeKey>) -> Flow<Option<Describe>> {
        let matches = |each: &&crate::facts::Overload| {
            each.method == method && each.on == on && with.is_none_or(|with| each.with == with)
        };
        let mut found = self.overloads.iter().filter(matches);
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(self.refuse(format!(
                "several impls of `{method}` fit here, and generic code does not tell which; use concrete types"
            ))),
            (only, _) => Ok(only.map(|overload| overload.describe)),
        }
    }

    /// The impl that rustc chose, if it could tell.
    fn chosen(&mut self, slot: Option<Slot>) -> Flow<Option<Describe>> {
        let read = |fact: &Fact| if let Fact::Overload(found) = fact { Some(*found) } else { None };
        slot.map_or(Ok(None), |slot| self.fact(slot, read))
    }

    pub(super) fn overload(&mut self, method: &str, args: &[Value], slot: Option<Slot>) -> Flow<Option<Describe>> {
        if let Some(chosen) = self.chosen(slot)? {
            return Ok(Some(chosen));
        }
        let (on, with) = (self.key(&args[0])?, args.get(1).map(|arg| self.key(arg)).transpose()?);
        self.registered(method, on, with)
    }

    pub(super) fn call_overload(&mut self, method: &str, args: Vec<Value>, slot: Option<Slot>) -> Flow {
        match self.overload(method, &args, slot)? {
            Some(describe) => self.call_function(describe, args),
            None => Err(self.unmarked_impl(method)),
        }
    }

    pub(super) fn unmarked_impl(&self, method: &str) -> super::Stop {
        self.refuse(format!(
            "a device knows no impl of `{method}` for this type; mark the impl `#[device]`. Behind a type parameter, a \
             generic impl is found only if its one parameter is a number type"
        ))
    }

    /// The scalars behind `values`, if all are scalars.
    fn scalars<const N: usize>(&mut self, values: [&Value; N]) -> Flow<Option<[ir::Value; N]>> {
        let mut scalars = Vec::new();
        for value in values {
            if let TypeKey::Scalar(_) = self.key(value)? {
                scalars.push(self.scalar(value)?);
            }
        }
        Ok(scalars.try_into().ok())
    }

    pub(super) fn negate(&mut self, inner: &'static Expr, slot: Option<Slot>) -> Flow {
        if let Some((number, literal)) = literal(inner) {
            return self.integer_literal(-i128::from(number), literal);
        }
        self.expr(inner).and_then(|value| self.negated(value, slot))
    }

    pub(super) fn negated(&mut self, value: Value, slot: Option<Slot>) -> Flow {
        let Some([x]) = self.scalars([&value])? else { return self.call_overload("neg", vec![value], slot) };
        if self.computable(x)?.is_float() {
            return Ok(self.b.unary(Unary::Neg, x).into());
        }
        let zero = self.b.like(x, 0);
        self.checked(Binary::Sub, zero, x, "attempt to negate with overflow").map(Into::into)
    }

    pub(super) fn inverted(&mut self, value: Value, slot: Option<Slot>) -> Flow {
        match self.scalars([&value])? {
            Some([x]) => Ok(self.b.not(x).into()),
            None => self.call_overload("not", vec![value], slot),
        }
    }

    pub(super) fn cast(&mut self, inner: &'static Expr, slot: Slot) -> Flow {
        let (to, value) = (self.scalar_fact(slot)?, self.expr(inner)?);
        let place = self.target(value)?;
        let Form::Node(Kind::Variant(nominal, _)) = self.form(&place)? else {
            return self.load_scalar(&place).map(|scalar| self.b.convert(scalar, to).into());
        };
        let selector = self.selector(&place)?;
        let mut number = self.b.convert(selector, to);
        for (variant, position) in nominal.declaration.variants.iter().zip(0..) {
            if variant.discriminant != position {
                let is_this = self.b.compare_with(Compare::Eq, selector, position);
                let discriminant = self.b.number(to, variant.discriminant);
                number = self.b.select(is_this, discriminant, number);
            }
        }
        Ok(number.into())
    }

    pub(super) fn binary_expr(
        &mut self,
        op: Operator,
        left: &'static Expr,
        right: &'static Expr,
        slot: Option<Slot>,
    ) -> Flow {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        self.operator(op, left, right, slot)
    }

    pub(super) fn operator(&mut self, op: Operator, left: Value, right: Value, slot: Option<Slot>) -> Flow {
        if let Some([a, b]) = self.scalars([&left, &right])? {
            return self.scalar_operator(op, a, b).map(Into::into);
        }
        let [method, _] = op.methods();
        if !matches!(method, "eq" | "partial_cmp") {
            return self.call_overload(method, vec![left, right], slot);
        }
        let result = match self.chosen(slot)? {
            Some(describe) => self.call_function(describe, vec![left.borrowed(), right.borrowed()])?,
            None if method == "eq" => self.same_structure(Place::Temp(left), Place::Temp(right), true)?.into(),
            None => self.partial_order(Place::Temp(left), Place::Temp(right))?,
        };
        let accepted: &[usize] = match op {
            Operator::Eq => return Ok(result),
            Operator::Ne => return self.scalar(&result).map(|equal| self.b.not(equal).into()),
            Operator::Lt => &[0],
            Operator::Le => &[0, 1],
            Operator::Gt => &[2],
            _ => &[1, 2],
        };
        self.is_order(&Place::Temp(result), accepted).map(Into::into)
    }

    pub(super) fn assign_with(
        &mut self,
        op: Operator,
        left: &'static Expr,
        right: &'static Expr,
        slot: Option<Slot>,
    ) -> Flow {
        // Rust evaluates the right side first only for its own operators.
        let (place, right) = match self.chosen(slot)? {
            Some(_) => (self.place_for(Purpose::Write, left)?, self.expr(right)?),
            None => self.expr(right).and_then(|right| Ok((self.place_for(Purpose::Write, left)?, right)))?,
        };
        let place = self.settle(place)?;
        let target = Value::reference(place.clone());
        let Some([a, b]) = self.scalars([&target, &right])? else {
            return self.call_overload(op.methods()[1], vec![target, right], slot);
        };
        let result = self.scalar_operator(op, a, b)?;
        self.store(&place, result.into()).map(|()| Value::UNIT)
    }

    /// The type of `x`, unless it is one that is only stored.
    pub(super) fn computable(&self, x: ir::Value) -> Flow<Scalar> {
        match self.b.ty(x) {
            Scalar::F16 => Err(self.refuse("a device stores `f16` but computes in `f32`; call `to_f32` first")),
            ty => Ok(ty),
        }
    }

    pub(super) fn scalar_operator(&mut self, op: Operator, a: ir::Value, b: ir::Value) -> Flow<ir::Value> {
        let is_float = self.computable(a)?.is_float();
        let (compare, a, b) = match op {
            Operator::Add => return self.checked(Binary::Add, a, b, "attempt to add with overflow"),
            Operator::Sub => return self.checked(Binary::Sub, a, b, "attempt to subtract with overflow"),
            Operator::Mul => return self.checked(Binary::Mul, a, b, "attempt to multiply with overflow"),
            Operator::Div if is_float => return Ok(self.b.binary(Binary::Div, a, b)),
            Operator::Rem if is_float => return Ok(self.b.math("fmod", &[a, b])),
            Operator::Div => return self.divide(Binary::Div, a, b),
            Operator::Rem => return self.divide(Binary::Rem, a, b),
            Operator::BitAnd => return Ok(self.b.and(a, b)),
            Operator::BitOr => return Ok(self.b.or(a, b)),
            Operator::BitXor => return Ok(self.b.binary(Binary::Xor, a, b)),
            Operator::Shl => return self.shift(Binary::Shl, a, b, "attempt to shift left with overflow"),
            Operator::Shr => return self.shift(Binary::Shr, a, b, "attempt to shift right with overflow"),
            Operator::Eq => (Compare::Eq, a, b),
            Operator::Ne => (Compare::Ne, a, b),
            Operator::Lt => (Compare::Lt, a, b),
            Operator::Le => (Compare::Le, a, b),
            Operator::Gt => (Compare::Lt, b, a),
            Operator::Ge => (Compare::Le, b, a),
        };
        let [a, b] = [a, b].map(|x| if self.b.ty(x) == Scalar::Bool { self.b.convert(x, Scalar::U8) } else { x });
        Ok(self.b.compare(compare, a, b))
    }

    /// Fails where `overflows`, if overflow checks are on.
    pub(super) fn check_overflow(&mut self, overflows: ir::Value, message: &'static str) -> Flow<()> {
        let fits = self.b.not(overflows);
        if self.checks_overflow() { self.check(fits, Check::Overflow, message, &[]) } else { Ok(()) }
    }

    pub(super) fn checked(&mut self, op: Binary, a: ir::Value, b: ir::Value, message: &'static str) -> Flow<ir::Value> {
        if self.b.ty(a).is_integer() && self.checks_overflow() {
            let overflows = self.b.emit(Op::Overflows(op), Scalar::Bool, &[a, b]);
            self.check_overflow(overflows, message)?;
        }
        Ok(self.b.binary(op, a, b))
    }

    /// Whether `a / b` is `MIN / -1`.
    pub(super) fn division_overflows(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let ty = self.b.ty(a);
        if !ty.is_signed() {
            return self.b.bool(false);
        }
        let (is_min, is_minus_one) =
            (self.b.compare_with(Compare::Eq, a, ty.min()), self.b.compare_with(Compare::Eq, b, -1));
        self.b.and(is_min, is_minus_one)
    }

    pub(super) fn check_divisor(&mut self, op: Binary, divisor: ir::Value) -> Flow<()> {
        let is_nonzero = self.b.compare_with(Compare::Ne, divisor, 0);
        let message = match op {
            Binary::Div => "attempt to divide by zero",
            _ => "attempt to calculate the remainder with a divisor of zero",
        };
        self.check(is_nonzero, Check::Division, message, &[])
    }

    pub(super) fn divide(&mut self, op: Binary, a: ir::Value, b: ir::Value) -> Flow<ir::Value> {
        self.check_divisor(op, b)?;
        let overflows = self.division_overflows(a, b);
        let fits = self.b.not(overflows);
        let message = match op {
            Binary::Div => "attempt to divide with overflow",
            _ => "attempt to calculate the remainder with overflow",
        };
        self.check(fits, Check::Overflow, message, &[])?;
        Ok(self.b.binary(op, a, b))
    }

    /// `a` shifted by the low bits of `amount`, and whether `amount` has others.
    pub(super) fn masked_shift(&mut self, op: Binary, a: ir::Value, amount: ir::Value) -> (ir::Value, ir::Value) {
        let (ty, unsigned) = (self.b.ty(a), self.b.ty(amount).unsigned());
        let amount = self.b.convert(amount, unsigned);
        let fits = self.b.compare_with(Compare::Lt, amount, ty.bits().into());
        let amount = self.b.convert(amount, ty);
        let amount = self.b.binary_with(Binary::And, amount, (ty.bits() - 1).into());
        (self.b.binary(op, a, amount), self.b.not(fits))
    }

    fn shift(&mut self, op: Binary, a: ir::Value, amount: ir::Value, message: &'static str) -> Flow<ir::Value> {
        let (shifted, overflows) = self.masked_shift(op, a, amount);
        self.check_overflow(overflows, message).map(|()| shifted)
    }

    /// Calls a marked method of a std trait on the value at `place`, if there is one.
    pub(super) fn try_overload(&mut self, method: &str, place: &Place, args: &[Value]) -> Flow<Option<Value>> {
        let mut all: Vec<_> = std::iter::once(Value::reference(place.clone())).chain(args.iter().cloned()).collect();
        let Some(describe) = self.overload(method, &all, None)? else { return Ok(None) };
        match self.instance(describe).syntax.receiver {
            Some(Receiver::Value) => all[0] = self.load(place)?,
            Some(Receiver::Mutable) => all[0] = Value::reference(self.mutable(place.clone())?),
            _ => {}
        }
        self.call_function(describe, all).map(Some)
    }
}
