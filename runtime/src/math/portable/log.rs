//! The logarithms, and `pow`.
//!
//! With `x = (1 + f) 2^e` and `s = f / (2 + f)`, `ln(1 + f)` is `2 atanh s`, a short odd series.

use super::constants::{LN_2, LOG, LOG2_E, POW, TWO_THIRDS};
use super::exp::{Exponential, HIGHEST, LOWEST, NEGLIGIBLE};
use super::parts::{
    INFINITY, ONE, SIGN, WHOLE, bounded, magnitude, polynomial, rough_reciprocal, signed, to_float, unpack,
};
use super::wide::Wide;
use super::{F, from_bits, reciprocal};
use crate::device;

/// An exponent that takes even the neighbours of one to zero or infinity.
const HUGE_EXPONENT: F = 4096.0 * WHOLE;

/// `ln(1 + f) - f`, as `-f² / 2` and the rest. Since `2s = f - sf`, the error of `s` reaches only the rest.
#[device]
#[inline(always)]
fn corrections(f: F) -> (F, F) {
    let (s, half_square) = (f * reciprocal(2.0 + f), 0.5 * f * f);
    let z = s * s;
    (-half_square, s * (half_square + z * polynomial(z, LOG)))
}

/// `ln((1 + f) 2^e) + small`
#[device]
#[inline(always)]
fn natural(f: F, e: F, small: F) -> F {
    let (second, rest) = corrections(f);
    e * LN_2[0] + (f + (second + (rest + (e * LN_2[1] + small))))
}

/// `result` if `x` is positive and finite, and otherwise what every logarithm gives.
#[device]
#[inline(always)]
fn in_domain(x: F, result: F) -> F {
    let result = if x.to_bits() == INFINITY { x } else { result };
    let result = if x.to_bits() > INFINITY { F::NAN } else { result };
    if magnitude(x) == 0 { F::NEG_INFINITY } else { result }
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn log(x: F) -> F {
    let (m, e) = unpack(x.to_bits());
    in_domain(x, natural(m - 1.0, to_float(e), -0.0))
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn log2(x: F) -> F {
    let (m, e) = unpack(x.to_bits());
    let (second, rest) = corrections(m - 1.0);
    let (exact, small) = Wide::of_three(m - 1.0, second, rest).products(Wide::constant(LOG2_E));
    in_domain(x, to_float(e) + (exact + small))
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn log1p(x: F) -> F {
    let sum = 1.0 + x;
    let (m, e) = unpack(sum.to_bits());
    let lost = (x - (sum - 1.0)) * rough_reciprocal(bounded(sum, 0.0, HUGE_EXPONENT));
    let (f, small) = if e == 0 { (x, 0.0) } else { (m - 1.0, lost) };
    if magnitude(x) < NEGLIGIBLE { x } else { in_domain(sum, natural(f, to_float(e), small)) }
}

/// `ln |x|`, for a finite `x` that is not zero.
#[device]
#[inline(always)]
fn wide_log(x: F) -> Wide {
    let (m, e) = unpack(magnitude(x));
    let (f, e) = (m - 1.0, to_float(e));
    let s = Wide::ratio(f, -0.0, Wide::of_two(2.0, f));
    let (square, small) = s.products(s);
    let z = square + small;
    let series = Wide::of_three(3.0, square, small + z * z * polynomial(z, POW));
    let (exact, small) = s.times(Wide::constant(TWO_THIRDS)).products(series);
    Wide::of_three(e * LN_2[0], exact, small + e * LN_2[1])
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn pow(x: F, y: F) -> F {
    let (exact, small) = Wide::of(bounded(y, -HUGE_EXPONENT, HUGE_EXPONENT)).products(wide_log(x));
    let within = bounded(exact + small, LOWEST, HIGHEST);
    let (exact, small) = if within == exact + small { (exact, small) } else { (within, 0.0) };
    let result = Exponential::of(exact, small).value();

    let (base, exponent) = (magnitude(x), magnitude(y));
    let is_extreme = (base == 0) | (base == INFINITY);
    let extreme = if (base == 0) == (y.to_bits() >= SIGN) { F::INFINITY } else { 0.0 };
    let result = if is_extreme { extreme } else { result };

    let size = from_bits(exponent);
    let shift = if size < WHOLE { WHOLE } else { 0.0 };
    let is_whole = ((size + shift) - shift).to_bits() == exponent;
    let is_odd = is_whole & (size < 2.0 * WHOLE) & ((size + shift).to_bits() & 1 == 1);
    let result = signed(result, if is_odd { x.to_bits() } else { 0 });
    let is_complex = (x.to_bits() >= SIGN) & !is_whole & !is_extreme;
    let result = if is_complex | (base > INFINITY) | (exponent > INFINITY) { F::NAN } else { result };
    if (exponent == 0) | (x.to_bits() == ONE) { 1.0 } else { result }
}
