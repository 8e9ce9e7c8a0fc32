//! The methods of the integer types.

use super::Call;
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare, Op, Unary};
use crate::lower::value::Value;
use crate::lower::{Flow, Lowerer};
use crate::types::Scalar;

const ADD: &str = "attempt to add with overflow";
const MULTIPLY: &str = "attempt to multiply with overflow";

impl Lowerer<'_> {
    pub(super) fn integer_method(&mut self, x: ir::Value, call: &Call<'_>) -> Flow<Option<Value>> {
        let Some(args) = self.scalar_args(call)? else { return Ok(None) };
        if let Some((policy @ ("wrapping" | "checked" | "saturating" | "overflowing"), name)) =
            call.name.split_once('_')
        {
            return self.with_policy(policy, name, x, &args);
        }
        if let Some(bytes) = self.bytes_method(x, call.name)? {
            return Ok(Some(bytes));
        }
        let found = match self.arithmetic_method(call.name, x, &args)? {
            None => self.bit_method(call.name, x, &args),
            found => found,
        };
        Ok(found.map(Value::Scalar))
    }

    fn with_policy(&mut self, policy: &str, name: &str, x: ir::Value, args: &[ir::Value]) -> Flow<Option<Value>> {
        let (ty, mut args, mut is_undefined) = (self.b.ty(x), args.to_vec(), self.b.bool(false));
        if let ("div" | "rem" | "div_euclid" | "rem_euclid", [divisor]) = (name, &mut args[..]) {
            if policy == "checked" {
                is_undefined = self.b.compare_with(Compare::Eq, *divisor, 0);
                *divisor = self.one_if(is_undefined, *divisor);
            } else {
                self.check_divisor(if name.starts_with("div") { Binary::Div } else { Binary::Rem }, *divisor)?;
            }
        }
        let Some((wrapped, overflows)) = self.overflowing(name, x, &args)? else { return Ok(None) };
        Ok(Some(match policy {
            "wrapping" => wrapped.into(),
            "overflowing" => Value::tuple([wrapped.into(), overflows.into()]),
            "checked" => {
                let fails = self.b.or(overflows, is_undefined);
                let fits = self.b.not(fails);
                self.some_if(fits, wrapped)
            }
            _ => {
                let is_below = self.overflows_downwards(name, x, &args);
                let (min, max) = (self.b.number(ty, ty.min()), self.b.number(ty, ty.max()));
                let limit = self.b.select(is_below, min, max);
                self.b.select(overflows, limit, wrapped).into()
            }
        }))
    }

    /// Whether the exact result of an operation that overflows lies below its type's range.
    fn overflows_downwards(&mut self, name: &str, x: ir::Value, args: &[ir::Value]) -> ir::Value {
        match (name, args) {
            ("add" | "add_signed", &[y]) => self.is_negative(y),
            ("sub", &[y]) => {
                let is_negative = self.is_negative(y);
                self.b.not(is_negative)
            }
            ("mul", &[y]) => {
                let signs = self.b.binary(Binary::Xor, x, y);
                self.is_negative(signs)
            }
            ("pow", &[exponent]) => {
                let (is_negative, is_odd) = (self.is_negative(x), self.is_odd(exponent));
                self.b.and(is_negative, is_odd)
            }
            _ => self.b.bool(false),
        }
    }

    fn is_negative(&mut self, x: ir::Value) -> ir::Value {
        if self.b.ty(x).is_signed() { self.b.compare_with(Compare::Lt, x, 0) } else { self.b.bool(false) }
    }

    pub(super) fn is_odd(&mut self, x: ir::Value) -> ir::Value {
        let bit = self.b.binary_with(Binary::And, x, 1);
        self.b.compare_with(Compare::Ne, bit, 0)
    }

    fn one_if(&mut self, condition: ir::Value, otherwise: ir::Value) -> ir::Value {
        let one = self.b.like(otherwise, 1);
        self.b.select(condition, one, otherwise)
    }

    fn with_flag(&mut self, op: Binary, x: ir::Value, y: ir::Value) -> (ir::Value, ir::Value) {
        (self.b.binary(op, x, y), self.b.emit(Op::Overflows(op), Scalar::Bool, &[x, y]))
    }

    /// The wrapped result, and whether it wrapped. A divisor is not zero.
    fn overflowing(&mut self, name: &str, x: ir::Value, args: &[ir::Value]) -> Flow<Option<(ir::Value, ir::Value)>> {
        let (ty, zero) = (self.b.ty(x), self.b.like(x, 0));
        Ok(Some(match (name, args) {
            ("add", &[y]) => self.with_flag(Binary::Add, x, y),
            ("sub", &[y]) => self.with_flag(Binary::Sub, x, y),
            ("mul", &[y]) => self.with_flag(Binary::Mul, x, y),
            ("neg", []) => self.with_flag(Binary::Sub, zero, x),
            ("shl", &[y]) => self.masked_shift(Binary::Shl, x, y),
            ("shr", &[y]) => self.masked_shift(Binary::Shr, x, y),
            ("abs", []) if ty.is_signed() => (self.wrapping_abs(x), self.b.compare_with(Compare::Eq, x, ty.min())),
            ("add_signed", &[y]) => {
                let (addend, is_negative) = (self.b.convert(y, ty), self.is_negative(y));
                let (sum, carries) = self.with_flag(Binary::Add, x, addend);
                (sum, self.b.binary(Binary::Xor, carries, is_negative))
            }
            ("div" | "rem" | "div_euclid" | "rem_euclid", &[y]) => {
                let overflows = self.division_overflows(x, y);
                let y = self.one_if(overflows, y);
                (self.quotient(name, x, y), overflows)
            }
            ("pow", &[exponent]) => {
                let no = self.b.bool(false);
                let flag = self.b.var_from(no);
                let power = self.power(x, exponent, |cx, a, b| {
                    let ((product, overflows), before) = (cx.with_flag(Binary::Mul, a, b), cx.b.get(flag));
                    let either = cx.b.or(before, overflows);
                    cx.b.set(flag, either);
                    product
                })?;
                (power, self.b.get(flag))
            }
            _ => return Ok(None),
        }))
    }

    /// `base` to an unsigned `exponent`, by squaring in the order that std and compiler-rt use.
    pub(super) fn power(
        &mut self,
        base: ir::Value,
        exponent: ir::Value,
        mut multiply: impl FnMut(&mut Self, ir::Value, ir::Value) -> ir::Value,
    ) -> Flow<ir::Value> {
        let one = self.b.like(base, 1);
        if let Some(mut exponent) = self.b.f.constant(exponent) {
            let (mut base, mut product) = (base, None);
            while exponent != 0 {
                if exponent & 1 == 1 {
                    product = Some(product.map_or(base, |product| multiply(self, product, base)));
                }
                exponent /= 2;
                if exponent != 0 {
                    base = multiply(self, base, base);
                }
            }
            return Ok(product.unwrap_or(one));
        }
        let [base, exponent, product] = [base, exponent, one].map(|start| self.b.var_from(start));
        self.looping(|cx, done| {
            let [x, n, so_far] = [base, exponent, product].map(|var| cx.b.get(var));
            let is_odd = cx.is_odd(n);
            cx.when(is_odd, |cx| {
                let next = multiply(cx, so_far, x);
                cx.b.set(product, next);
                Ok(())
            })?;
            let n = cx.b.binary_with(Binary::Shr, n, 1);
            let remains = cx.b.compare_with(Compare::Ne, n, 0);
            cx.jump_unless(remains, done)?;
            let square = multiply(cx, x, x);
            cx.b.set(base, square);
            cx.b.set(exponent, n);
            Ok(())
        })?;
        Ok(self.b.get(product))
    }

    pub(super) fn wrapping_abs(&mut self, x: ir::Value) -> ir::Value {
        let zero = self.b.like(x, 0);
        let negated = self.b.sub(zero, x);
        self.b.binary(Binary::Max, x, negated)
    }

    /// One of the four divisions, of operands that have been checked.
    fn quotient(&mut self, name: &str, x: ir::Value, y: ir::Value) -> ir::Value {
        let plain = self.b.binary(if name.starts_with("div") { Binary::Div } else { Binary::Rem }, x, y);
        if !name.ends_with("euclid") || !self.b.ty(x).is_signed() {
            return plain;
        }
        let step = if name == "rem_euclid" {
            self.wrapping_abs(y)
        } else {
            let (is_negative, down) = (self.is_negative(y), self.b.like(y, -1));
            self.one_if(is_negative, down)
        };
        let remainder = self.b.binary(Binary::Rem, x, y);
        let (is_negative, adjusted) = (self.is_negative(remainder), self.b.add(plain, step));
        self.b.select(is_negative, adjusted, plain)
    }

    fn arithmetic_method(&mut self, name: &str, x: ir::Value, args: &[ir::Value]) -> Flow<Option<ir::Value>> {
        let (ty, zero) = (self.b.ty(x), self.b.like(x, 0));
        Ok(Some(match (name, args, ty.is_signed()) {
            ("min", &[y], _) => self.b.binary(Binary::Min, x, y),
            ("max", &[y], _) => self.b.binary(Binary::Max, x, y),
            ("clamp", &[low, high], _) => self.clamp(x, low, high)?,
            ("abs", [], true) | ("pow", [_], _) => {
                let Some((wrapped, overflows)) = self.overflowing(name, x, args)? else { return Ok(None) };
                self.check_overflow(
                    overflows,
                    if name == "pow" { MULTIPLY } else { "attempt to negate with overflow" },
                )?;
                wrapped
            }
            ("unsigned_abs", [], true) => {
                let magnitude = self.wrapping_abs(x);
                self.b.convert(magnitude, ty.unsigned())
            }
            ("abs_diff", &[y], _) => {
                let (high, low) = (self.b.binary(Binary::Max, x, y), self.b.binary(Binary::Min, x, y));
                let difference = self.b.sub(high, low);
                self.b.convert(difference, ty.unsigned())
            }
            ("signum", [], true) => {
                let raised = self.b.binary_with(Binary::Max, x, -1);
                self.b.binary_with(Binary::Min, raised, 1)
            }
            ("is_negative", [], true) => self.is_negative(x),
            ("is_positive", [], true) => self.b.lt(zero, x),
            ("cast_signed", [], false) => self.b.convert(x, ty.signed()),
            ("cast_unsigned", [], true) => self.b.convert(x, ty.unsigned()),
            ("div_euclid" | "rem_euclid", &[y], _) => {
                self.divide(if name == "div_euclid" { Binary::Div } else { Binary::Rem }, x, y)?;
                self.quotient(name, x, y)
            }
            ("div_ceil", &[y], false) => {
                let (whole, rest) = (self.divide(Binary::Div, x, y)?, self.b.binary(Binary::Rem, x, y));
                let extra = self.b.binary_with(Binary::Min, rest, 1);
                self.b.add(whole, extra)
            }
            ("next_multiple_of", &[y], false) => {
                let rest = self.divide(Binary::Rem, x, y)?;
                let (is_whole, missing) = (self.b.compare(Compare::Eq, rest, zero), self.b.sub(y, rest));
                let missing = self.b.select(is_whole, zero, missing);
                self.checked(Binary::Add, x, missing, ADD)?
            }
            ("is_multiple_of", &[y], false) => {
                let by_zero = self.b.compare(Compare::Eq, y, zero);
                let y = self.one_if(by_zero, y);
                let rest = self.b.binary(Binary::Rem, x, y);
                let rest = self.b.select(by_zero, x, rest);
                self.b.compare(Compare::Eq, rest, zero)
            }
            ("midpoint", &[y], is_signed) => {
                let (differing, common) = (self.b.binary(Binary::Xor, x, y), self.b.and(x, y));
                let half = self.b.binary_with(Binary::Shr, differing, 1);
                let floor = self.b.add(half, common);
                let (is_negative, odd) = (self.is_negative(floor), self.b.binary_with(Binary::And, differing, 1));
                let towards_zero = if is_signed { self.b.select(is_negative, odd, zero) } else { zero };
                self.b.add(floor, towards_zero)
            }
            ("next_power_of_two", [], false) => {
                let raised = self.b.binary_with(Binary::Max, x, 2);
                let below = self.b.binary_with(Binary::Sub, raised, 1);
                let (zeros, ones) = (self.b.unary(Unary::LeadingZeros, below), self.b.like(x, -1));
                let (mask, is_small) =
                    (self.b.binary(Binary::Shr, ones, zeros), self.b.compare_with(Compare::Le, x, 1));
                let (mask, one) = (self.b.select(is_small, zero, mask), self.b.like(x, 1));
                self.checked(Binary::Add, mask, one, ADD)?
            }
            ("ilog2" | "ilog10", [], _) => {
                let is_positive = self.b.lt(zero, x);
                self.check(is_positive, Check::Panic, "argument of integer logarithm must be positive", &[])?;
                self.logarithm(name == "ilog2", x)
            }
            ("isqrt", [], _) => {
                let is_valid = self.b.compare(Compare::Le, zero, x);
                self.check(is_valid, Check::Panic, "argument of integer square root cannot be negative", &[])?;
                self.integer_root(x)
            }
            _ => return Ok(None),
        }))
    }

    fn logarithm(&mut self, is_binary: bool, x: ir::Value) -> ir::Value {
        let ty = self.b.ty(x);
        if is_binary {
            let (zeros, top) = (self.count(Unary::LeadingZeros, x), self.b.number(Scalar::U32, (ty.bits() - 1).into()));
            return self.b.sub(top, zeros);
        }
        let none = self.b.number(Scalar::U32, 0);
        (1..=ty.max().ilog10()).fold(none, |digits, exponent| {
            let power = self.b.like(x, 10i128.pow(exponent));
            let reaches = self.b.compare(Compare::Le, power, x);
            let reaches = self.b.convert(reaches, Scalar::U32);
            self.b.add(digits, reaches)
        })
    }

    /// Finds the root's bits from the highest down.
    fn integer_root(&mut self, x: ir::Value) -> ir::Value {
        let ty = self.b.ty(x);
        let x = self.b.convert(x, ty.unsigned());
        let zero = self.b.like(x, 0);
        let root = (0..ty.bits() / 2).rev().fold(zero, |root, bit| {
            let trial = self.b.binary_with(Binary::Or, root, 1 << bit);
            let square = self.b.mul(trial, trial);
            let fits = self.b.compare(Compare::Le, square, x);
            self.b.select(fits, trial, root)
        });
        self.b.convert(root, ty)
    }

    fn count(&mut self, op: Unary, x: ir::Value) -> ir::Value {
        let count = self.b.unary(op, x);
        self.b.convert(count, Scalar::U32)
    }

    fn bit_method(&mut self, name: &str, x: ir::Value, args: &[ir::Value]) -> Option<ir::Value> {
        let ty = self.b.ty(x);
        let bits = self.b.convert(x, ty.unsigned());
        let inverse = self.b.not(bits);
        let moved = match (name, args) {
            ("count_ones", []) => return Some(self.count(Unary::CountOnes, bits)),
            ("count_zeros", []) => return Some(self.count(Unary::CountOnes, inverse)),
            ("leading_zeros", []) => return Some(self.count(Unary::LeadingZeros, bits)),
            ("leading_ones", []) => return Some(self.count(Unary::LeadingZeros, inverse)),
            ("trailing_zeros" | "trailing_ones", []) => {
                let (bits, inverse) = if name == "trailing_zeros" { (bits, inverse) } else { (inverse, bits) };
                let below = self.b.binary_with(Binary::Sub, bits, 1);
                let trailing = self.b.and(below, inverse);
                return Some(self.count(Unary::CountOnes, trailing));
            }
            ("is_power_of_two", []) if !ty.is_signed() => {
                let ones = self.count(Unary::CountOnes, bits);
                return Some(self.b.compare_with(Compare::Eq, ones, 1));
            }
            ("rotate_left" | "rotate_right", &[amount]) => {
                let zero = self.b.like(amount, 0);
                let back = self.b.sub(zero, amount);
                let (left, right) = if name == "rotate_left" { (amount, back) } else { (back, amount) };
                let (high, low) =
                    (self.masked_shift(Binary::Shl, bits, left), self.masked_shift(Binary::Shr, bits, right));
                self.b.or(high.0, low.0)
            }
            ("swap_bytes" | "to_be", []) => self.mirror(bits, 8),
            ("reverse_bits", []) => self.mirror(bits, 1),
            ("to_le", []) => bits,
            _ => return None,
        };
        Some(self.b.convert(moved, ty))
    }

    /// Reverses the order of the groups of `width` bits, by swapping ever larger neighbours.
    fn mirror(&mut self, mut bits: ir::Value, mut width: u32) -> ir::Value {
        while width < self.b.ty(bits).bits() {
            let mask = i128::from(u64::MAX) / ((1 << width) + 1);
            let low = self.b.binary_with(Binary::And, bits, mask);
            let low = self.b.binary_with(Binary::Shl, low, width.into());
            let high = self.b.binary_with(Binary::Shr, bits, width.into());
            let high = self.b.binary_with(Binary::And, high, mask);
            bits = self.b.or(low, high);
            width *= 2;
        }
        bits
    }
}
