//! The steps that compute. None can fail, whatever a switched-off lane holds.
#![allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "one body serves several types")]

use bytemuck::Pod;
use falx_compiler::lockstep::{Binary, Compare, Step, Unary};
use falx_compiler::types::Scalar;

use super::frame::{Code, Frame, by_lane, lanes, operands, typed};
use crate::kernel::host::cpu::boxed;
use crate::math;

pub(super) fn unary(step: &Step, op: Unary, ty: Scalar) -> Option<Code> {
    match op {
        Unary::Neg => typed!(T = floats ty, by_lane!(step, |a: T| -a)),
        Unary::Not if ty == Scalar::Bool => by_lane!(step, |a: u8| a ^ 1),
        Unary::Not => typed!(T = bits ty, by_lane!(step, |a: T| !a)),
        Unary::LeadingZeros => typed!(T = bits ty, by_lane!(step, |a: T| a.leading_zeros() as T)),
        Unary::CountOnes => typed!(T = bits ty, by_lane!(step, |a: T| a.count_ones() as T)),
    }
}

pub(super) fn binary(step: &Step, op: Binary, ty: Scalar) -> Option<Code> {
    if matches!(ty, Scalar::F32 | Scalar::F64) {
        return typed!(T = floats ty, match op {
            Binary::Add => by_lane!(step, |a, b: T| a + b),
            Binary::Sub => by_lane!(step, |a, b: T| a - b),
            Binary::Mul => by_lane!(step, |a, b: T| a * b),
            Binary::Div => by_lane!(step, |a, b: T| a / b),
            _ => None,
        });
    }
    match op {
        Binary::Add => typed!(T = bits ty, by_lane!(step, |a, b: T| a.wrapping_add(b))),
        Binary::Sub => typed!(T = bits ty, by_lane!(step, |a, b: T| a.wrapping_sub(b))),
        Binary::Mul => typed!(T = bits ty, by_lane!(step, |a, b: T| a.wrapping_mul(b))),
        Binary::And => typed!(T = bits ty, by_lane!(step, |a, b: T| a & b)),
        Binary::Or => typed!(T = bits ty, by_lane!(step, |a, b: T| a | b)),
        Binary::Xor => typed!(T = bits ty, by_lane!(step, |a, b: T| a ^ b)),
        Binary::Shl => typed!(T = bits ty, by_lane!(step, |a, b: T| a.wrapping_shl(b as u32))),
        Binary::Shr => typed!(T = integers ty, by_lane!(step, |a, b: T| a.wrapping_shr(b as u32))),
        Binary::Min => typed!(T = integers ty, by_lane!(step, |a, b: T| a.min(b))),
        Binary::Max => typed!(T = integers ty, by_lane!(step, |a, b: T| a.max(b))),
        Binary::MulHigh => {
            fn high(a: i128, b: i128) -> i128 {
                a.wrapping_mul(b) >> 64
            }
            typed!(T = [U64 => u64, I64 => i64] ty, by_lane!(step, |a, b: T| high(a.into(), b.into()) as T))
        }
        Binary::Div => typed!(T = integers ty, by_lane!(step, |a, b: T| a.checked_div(b).unwrap_or(a))),
        Binary::Rem => typed!(T = integers ty, by_lane!(step, |a, b: T| a.checked_rem(b).unwrap_or(0))),
    }
}

pub(super) fn compare(step: &Step, op: Compare, ty: Scalar) -> Option<Code> {
    match (op, ty) {
        (Compare::Lt, _) => typed!(T = numbers ty, by_lane!(step, |a, b: T| u8::from(a < b))),
        (Compare::Le, _) => typed!(T = numbers ty, by_lane!(step, |a, b: T| u8::from(a <= b))),
        (Compare::Eq, Scalar::F32 | Scalar::F64) => typed!(T = floats ty, by_lane!(step, |a, b: T| u8::from(a == b))),
        (Compare::Ne, Scalar::F32 | Scalar::F64) => typed!(T = floats ty, by_lane!(step, |a, b: T| u8::from(a != b))),
        (Compare::Eq, _) => typed!(T = bits ty, by_lane!(step, |a, b: T| u8::from(a == b))),
        (Compare::Ne, _) => typed!(T = bits ty, by_lane!(step, |a, b: T| u8::from(a != b))),
    }
}

pub(super) fn select<T: Pod>(step: &Step) -> Option<Code> {
    let (result, args) = operands(step)?;
    Some(boxed(
        #[inline(always)]
        move |frame: &mut Frame| {
            let (registers, result, [condition, then, otherwise]) = (frame.registers, result, args);
            for vector in frame.due(result) {
                let condition = registers.get::<u8>(condition, vector);
                let (then, otherwise) = (registers.get::<T>(then, vector), registers.get(otherwise, vector));
                registers.set(
                    result,
                    vector,
                    lanes(|k| std::hint::select_unpredictable(condition[k] != 0, then[k], otherwise[k])),
                );
            }
            false
        },
    ))
}

pub(super) fn convert(step: &Step, from: Scalar, to: Scalar) -> Option<Code> {
    match (from, to) {
        (_, Scalar::F32 | Scalar::F64) => {
            typed!(A = numbers from, typed!(R = floats to, by_lane!(step, |a: A| a as R)))
        }
        // `as` would not be vectorised.
        (Scalar::F32 | Scalar::F64, _) => typed!(A = floats from, typed!(R = integers to, by_lane!(step, |a: A| {
            let fitting = if (a > R::MIN as A - 1.0) & (a < R::MAX as A + 1.0) { a } else { 0.0 };
            // SAFETY: it is finite, and its whole part is in the range.
            unsafe { fitting.to_int_unchecked::<R>() }
        }))),
        _ => typed!(A = integers from, typed!(R = bits to, by_lane!(step, |a: A| a as R))),
    }
}

/// The same functions as the compiled kernel calls.
pub(super) fn math(step: &Step, name: &str, ty: Scalar) -> Option<Code> {
    macro_rules! functions {
        ($($name:literal($($arg:ident),*) = $function:path,)*) => {
            typed!(T = floats ty, match name {
                $($name => by_lane!(step, |$($arg),*: T| $function($($arg),*)),)*
                _ => None,
            })
        };
    }
    functions! {
        "fabs"(x) = T::abs, "copysign"(x, y) = T::copysign, "fmin"(x, y) = T::min, "fmax"(x, y) = T::max,
        "floor"(x) = T::floor, "ceil"(x) = T::ceil, "round"(x) = T::round, "trunc"(x) = T::trunc,
        "rint"(x) = T::round_ties_even, "sqrt"(x) = T::sqrt, "fma"(x, y, z) = T::mul_add, "rsqrt"(x) = math::rsqrt,
        "exp"(x) = math::exp, "exp2"(x) = math::exp2, "expm1"(x) = math::expm1, "tanh"(x) = math::tanh,
        "log"(x) = math::log, "log2"(x) = math::log2, "log1p"(x) = math::log1p, "erf"(x) = math::erf,
        "sin"(x) = math::sin, "cos"(x) = math::cos, "tan"(x) = math::tan, "erfc"(x) = math::erfc,
        "atan2"(y, x) = math::atan2, "pow"(x, y) = math::pow, "fmod"(x, y) = std::ops::Rem::rem,
        "asin"(x) = T::asin, "acos"(x) = T::acos, "atan"(x) = T::atan, "cbrt"(x) = T::cbrt,
        "sinh"(x) = T::sinh, "cosh"(x) = T::cosh, "log10"(x) = T::log10, "hypot"(x, y) = T::hypot,
    }
}
