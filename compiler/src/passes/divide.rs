//! Divides unsigned integers of up to 32 bits in ways that a CPU's vectors have instructions for.
//!
//! ```text
//! a / 8   →   a >> 3
//! a / d   →   truncate((a + 0.5) * (1 / d)), in f64
//! ```
//!
//! `(a + 0.5) / d` is at least `0.5 / d` from an integer, and the two roundings move it by less than `2⁻¹⁹ / d`.

use crate::ir::rewrite::{Item, rewrite};
use crate::ir::{Binary, Builder, Function, Op, Value};
use crate::types::Scalar;

/// `knows_constants` says that a later compiler finds the best way for a constant divisor.
pub(super) fn divide(f: &Function, knows_constants: bool) -> Function {
    rewrite(f, |b: &mut Builder, item: Item| {
        let (Op::Binary(op @ (Binary::Div | Binary::Rem)), &[x, y]) = (item.op, &item.args[..]) else {
            return item.keep(b);
        };
        match b.f.constant(y) {
            _ if item.ty.is_signed() || item.ty.is_float() => item.keep(b),
            Some(_) if knows_constants => item.keep(b),
            Some(power) if power.is_power_of_two() && op == Binary::Div => {
                b.binary_with(Binary::Shr, x, power.ilog2().into())
            }
            Some(power) if power.is_power_of_two() => b.binary_with(Binary::And, x, (power - 1).into()),
            _ if item.ty == Scalar::U64 => item.keep(b),
            _ if op == Binary::Div => quotient(b, x, y),
            _ => {
                let quotient = quotient(b, x, y);
                let whole = b.mul(quotient, y);
                b.sub(x, whole)
            }
        }
    })
}

fn quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    // A switched-off lane may hold zero.
    let y = b.binary_with(Binary::Max, y, 1);
    let [dividend, divisor] = [x, y].map(|each| b.convert(each, Scalar::F64));
    let [half, one] = [0.5, 1.0].map(|number| b.float(Scalar::F64, number));
    let (middle, inverse) = (b.add(dividend, half), b.binary(Binary::Div, one, divisor));
    let quotient = b.mul(middle, inverse);
    b.emit(Op::Truncate, b.ty(x), &[quotient])
}
