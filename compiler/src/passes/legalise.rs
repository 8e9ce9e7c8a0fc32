//! Spells out the instructions that SPIR-V, or this device, does not have: overflow tests, Rust's saturating casts,
//! float atomics, and sub-groups.
//!
//! ```text
//! x as u8   →   truncate(x), if 0 < x < 256; else 0 or 255
//! ```

use crate::ir::rewrite::{Item, rewrite};
use crate::ir::{Atomic, Binary, Builder, Compare, Function, Id, Memory, Op, Unary, Value};
use crate::target::Target;
use crate::types::Scalar;

pub(super) fn legalise(f: Function, target: &Target) -> Function {
    rewrite(&f, |b: &mut Builder, item: Item| match (item.op, &item.args[..]) {
        (Op::Overflows(op), &[x, y]) => overflows(b, op, x, y),
        (Op::Convert, &[x]) if b.ty(x).is_float() && item.ty.is_integer() => saturate(b, x, item.ty),
        (Op::Atomic(op, memory), &[index, ref operands @ ..]) if item.ty.is_float() => {
            float_atomic(b, target, (op, memory, item.ty), index, operands)
        }
        (Op::Id(id), []) if !target.has_sub_groups => lone_lane(b, id).unwrap_or_else(|| item.keep(b)),
        (Op::Ballot(_), &[holds]) if !target.has_sub_groups => b.convert(holds, Scalar::U64),
        (Op::Ballot(site), &[holds]) if !target.has_ballot => {
            let (own, zero, one) = (b.convert(holds, Scalar::U32), b.usize(0), b.usize(1));
            let (lanes, size) = (b.var_from(zero), b.id(Id::SubGroupSize));
            b.count([zero, size, one], |b, lane| {
                let bit = b.emit(Op::Shuffle(site), Scalar::U32, &[own, lane]);
                let bit = b.convert(bit, Scalar::U64);
                let (bit, before) = (b.binary(Binary::Shl, bit, lane), b.get(lanes));
                let all = b.or(before, bit);
                b.set(lanes, all);
            });
            b.get(lanes)
        }
        (Op::Shuffle(_), &[x, _]) if !target.has_sub_groups => x,
        (Op::Shuffle(_), &[x, lane]) => {
            let word = b.word(x);
            let mut result = b.usize(0);
            for half in 0..item.ty.size().div_ceil(4) as i128 {
                let part = b.binary_with(Binary::Shr, word, 32 * half);
                let part = b.convert(part, Scalar::U32);
                let part = b.emit(item.op, Scalar::U32, &[part, lane]);
                let part = b.convert(part, Scalar::U64);
                let part = b.binary_with(Binary::Shl, part, 32 * half);
                result = b.or(result, part);
            }
            b.unword(result, item.ty)
        }
        _ => item.keep(b),
    })
}

/// An id where each work-item is a sub-group.
fn lone_lane(b: &mut Builder, id: Id) -> Option<Value> {
    match id {
        Id::Lane => Some(b.usize(0)),
        Id::SubGroupSize => Some(b.usize(1)),
        Id::SubGroup => Some(super::shape::flat_local(b).0),
        Id::SubGroupCount => Some(super::shape::flat_local(b).1),
        _ => None,
    }
}

fn overflows(b: &mut Builder, op: Binary, x: Value, y: Value) -> Value {
    let (ty, wrapped) = (b.ty(x), b.binary(op, x, y));
    match op {
        Binary::Mul if ty.size() == 8 => {
            let high = b.binary(Binary::MulHigh, x, y);
            let expected = if ty.is_signed() { b.binary_with(Binary::Shr, wrapped, 63) } else { b.like(x, 0) };
            b.compare(Compare::Ne, high, expected)
        }
        Binary::Mul => {
            let wide = Scalar::unsigned_of(2 * ty.size());
            let [x, y, wrapped] = [x, y, wrapped].map(|each| b.convert(each, wide));
            let exact = b.mul(x, y);
            b.compare(Compare::Ne, exact, wrapped)
        }
        _ if ty.is_signed() => {
            let moved = b.binary(Binary::Xor, x, wrapped);
            let other = b.binary(Binary::Xor, y, if op == Binary::Add { wrapped } else { x });
            let both = b.and(moved, other);
            b.compare_with(Compare::Lt, both, 0)
        }
        Binary::Add => b.lt(wrapped, x),
        _ => b.lt(x, y),
    }
}

fn saturate(b: &mut Builder, x: Value, to: Scalar) -> Value {
    // Both limits are powers of two, or zero, and so exact.
    let (low, high) = (b.like(x, to.min()), b.like(x, to.max() + 1));
    let (above_low, below_high) = (b.lt(low, x), b.lt(x, high));
    let (is_within, nothing) = (b.and(above_low, below_high), b.like(x, 0));
    let safe = b.select(is_within, x, nothing);
    let mut result = b.emit(Op::Truncate, to, &[safe]);
    if to.is_signed() {
        let (is_low, min) = (b.compare(Compare::Le, x, low), b.number(to, to.min()));
        result = b.select(is_low, min, result);
    }
    let (is_high, max) = (b.compare(Compare::Le, high, x), b.number(to, to.max()));
    b.select(is_high, max, result)
}

fn float_atomic(
    b: &mut Builder,
    target: &Target,
    what: (Atomic, Memory, Scalar),
    index: Value,
    operands: &[Value],
) -> Value {
    let (op, memory, ty) = what;
    let on_bits = |b: &mut Builder, op, operands: &[Value]| {
        let args: Vec<_> =
            std::iter::once(index).chain(operands.iter().map(|&x| b.bitcast(x, ty.unsigned()))).collect();
        b.emit(Op::Atomic(op, memory), ty.unsigned(), &args)
    };
    let Atomic::Apply(mut op) = op else {
        let bits = on_bits(b, op, operands);
        return b.bitcast(bits, ty);
    };
    let mut x = operands[0];
    if op == Binary::Sub {
        (op, x) = (Binary::Add, b.unary(Unary::Neg, x));
    }
    if op == Binary::Add && target.adds_atomically(ty) {
        return b.emit(Op::Atomic(Atomic::Apply(op), memory), ty, &[index, x]);
    }
    let first = on_bits(b, Atomic::Load, &[]);
    let seen = b.var_from(first);
    b.repeat(|b, done| {
        let expected = b.get(seen);
        let old = b.bitcast(expected, ty);
        let new = match op {
            Binary::Add => b.add(old, x),
            Binary::Min => b.math("fmin", &[old, x]),
            _ => b.math("fmax", &[old, x]),
        };
        let new = b.bitcast(new, ty.unsigned());
        let is_unchanged = b.compare(Compare::Eq, new, expected);
        b.break_if(is_unchanged, done);
        let found = on_bits(b, Atomic::CompareSwap, &[expected, new]);
        let is_swapped = b.compare(Compare::Eq, found, expected);
        b.break_if(is_swapped, done);
        b.set(seen, found);
    });
    let old = b.get(seen);
    b.bitcast(old, ty)
}
