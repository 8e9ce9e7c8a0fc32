//! Evaluates instructions whose result is known when they are built.

use super::{Binary, Compare, Function, Op, Unary, Value};
use crate::types::Scalar;

pub(super) enum Folded {
    Bits(u64),
    Same(Value),
}

pub(super) fn fold(f: &Function, op: Op, ty: Scalar, args: &[Value]) -> Option<Folded> {
    let from = f[*args.first()?].ty;
    let (a, b) = (f.constant(args[0]), args.get(1).and_then(|&b| f.constant(b)));
    let bits = match (op, a, b) {
        (Op::Unary(op), Some(a), _) => Some(unary(op, ty, a)),
        (Op::Binary(op), Some(a), Some(b)) => binary(op, ty, a, b),
        (Op::Overflows(op), Some(a), Some(b)) => {
            let exact = exact(op, from.integer(a), from.integer(b));
            Some(exact.is_none_or(|exact| exact < from.min() || exact > from.max()).into())
        }
        (Op::Compare(op), Some(a), Some(b)) => Some(compare(op, from, a, b).into()),
        (Op::Convert, Some(a), _) => Some(convert(from, ty, a)),
        (Op::Bitcast, Some(a), _) => Some(a),
        (Op::Get(var), Some(index), _) => f[var].table.as_ref().and_then(|table| table.get(index as usize).copied()),
        _ => None,
    };
    if let Some(bits) = bits {
        return Some(Folded::Bits(bits));
    }
    let inner = &f[args[0]];
    let same = match op {
        Op::Select if args[1] == args[2] => args[1],
        Op::Select if ty == Scalar::Bool && b == Some(1) && f.constant(args[2]) == Some(0) => args[0],
        Op::Select => args[if a? != 0 { 1 } else { 2 }],
        Op::Convert | Op::Bitcast if from == ty => args[0],
        Op::Unary(Unary::Not) if inner.op == op => inner.args[0],
        Op::Bitcast if inner.op == op && f[inner.args[0]].ty == ty => inner.args[0],
        Op::Convert if inner.op == op && f[inner.args[0]].ty == ty && is_widening(ty, from) => inner.args[0],
        Op::Binary(Binary::Sub)
            if ty.is_integer() && inner.op == Op::Binary(Binary::Add) && inner.args[0] == args[1] =>
        {
            inner.args[1]
        }
        Op::Binary(op) if !ty.is_float() => identity(op, ty, args, a, b)?,
        _ => return None,
    };
    Some(Folded::Same(same))
}

fn is_widening(from: Scalar, to: Scalar) -> bool {
    from.is_integer() && to.is_integer() && from.size() <= to.size()
}

/// The argument that an integer operation gives whatever the other is.
fn identity(op: Binary, ty: Scalar, args: &[Value], a: Option<u64>, b: Option<u64>) -> Option<Value> {
    use Binary::*;
    let ones = if ty == Scalar::Bool { 1 } else { ty.wrap(-1) };
    let commutes = matches!(op, Add | Mul | And | Or | Xor);
    let (bits, constant, other) = match (a, b) {
        (_, Some(bits)) => (bits, args[1], args[0]),
        (Some(bits), _) if commutes => (bits, args[0], args[1]),
        _ => return None,
    };
    match (op, bits) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(other),
        (Mul | And, 0) => Some(constant),
        (And, _) if bits == ones => Some(other),
        (Or, _) if bits == ones => Some(constant),
        _ => None,
    }
}

/// The result of an integer operation before it wraps; `None` if there is none, or it is beyond `i128`.
pub(crate) fn exact(op: Binary, a: i128, b: i128) -> Option<i128> {
    match op {
        Binary::Add => a.checked_add(b),
        Binary::Sub => a.checked_sub(b),
        Binary::Mul => a.checked_mul(b),
        Binary::Div => a.checked_div(b),
        Binary::Rem => a.checked_rem(b),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        Binary::Xor => Some(a ^ b),
        Binary::Shl => a.checked_mul(1 << (b & 63)),
        Binary::Shr => Some(a >> (b & 63)),
        Binary::Min => Some(a.min(b)),
        Binary::Max => Some(a.max(b)),
        Binary::MulHigh => None,
    }
}

fn unary(op: Unary, ty: Scalar, a: u64) -> u64 {
    match op {
        Unary::Neg => a ^ (1 << (ty.bits() - 1)),
        Unary::Not if ty == Scalar::Bool => a ^ 1,
        Unary::Not => ty.wrap((!a).into()),
        Unary::LeadingZeros => (a.leading_zeros() - (64 - ty.bits())).into(),
        Unary::CountOnes => a.count_ones().into(),
    }
}

fn binary(op: Binary, ty: Scalar, a: u64, b: u64) -> Option<u64> {
    if !ty.is_float() {
        let (a, b) = (ty.integer(a), ty.integer(b));
        return Some(ty.wrap(if op == Binary::Mul { a.wrapping_mul(b) } else { exact(op, a, b)? }));
    }
    // For these operations, rounding an `f32` result through `f64` gives the same bits as rounding it once.
    let (a, b) = (ty.float(a), ty.float(b));
    Some(ty.float_bits(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        _ => return None,
    }))
}

fn compare(op: Compare, ty: Scalar, a: u64, b: u64) -> bool {
    let order =
        if ty.is_float() { ty.float(a).partial_cmp(&ty.float(b)) } else { Some(ty.integer(a).cmp(&ty.integer(b))) };
    match op {
        Compare::Eq => order.is_some_and(|order| order.is_eq()),
        Compare::Ne => order.is_none_or(|order| order.is_ne()),
        Compare::Lt => order.is_some_and(|order| order.is_lt()),
        Compare::Le => order.is_some_and(|order| order.is_le()),
    }
}

fn convert(from: Scalar, to: Scalar, a: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Scalar::F32 | Scalar::F64) => to.float_bits(from.float(a)),
        (true, _) => to.wrap((from.float(a) as i128).clamp(to.min(), to.max())),
        (false, Scalar::F32) => (from.integer(a) as f32).to_bits().into(),
        (false, Scalar::F64) => (from.integer(a) as f64).to_bits(),
        (false, _) => to.wrap(from.integer(a)),
    }
}
