//! The error function and its complement.

use super::constants::{ERF, ERFC_CENTRE, ERFC_END, ERFC_EVEN, ERFC_ODD};
use super::exp::{Exponential, NEGLIGIBLE};
use super::parts::{ONE, SIGN, bounded, magnitude, polynomial, scale, signed, unless_nan, unpack};
use super::wide::Wide;
use super::{F, from_bits, reciprocal};
use crate::device;

/// `erfc |x|`. Times `(1 + 2x) exp(x²)` it stays near one, and is a polynomial once `x` is mapped to `[-1, 1)`.
#[device]
#[inline(always)]
fn upper_tail(x: F) -> F {
    let a = bounded(from_bits(magnitude(x)), 0.0, ERFC_END);
    let t = (a + a) * reciprocal(a + ERFC_CENTRE) - 1.0;
    let p = polynomial(t * t, ERFC_EVEN) + t * polynomial(t * t, ERFC_ODD);
    let (square, small) = Wide::of(-a).products(Wide::of(a));
    let e = Exponential::of(square, small);
    let q = e.exact + e.small;
    scale(Wide::ratio(1.0, q + (p + p * q), Wide::of_two(1.0, a + a)).value(), e.power)
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn erf(x: F) -> F {
    let result = if magnitude(x) < ONE {
        let (m, power) = unpack(magnitude(x));
        if magnitude(x) == 0 { 0.0 } else { scale(m + m * polynomial(x * x, ERF), power) }
    } else {
        1.0 - upper_tail(x)
    };
    unless_nan(x, signed(result, x.to_bits()))
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn erfc(x: F) -> F {
    let tail = upper_tail(x);
    let tail = if (magnitude(x) < NEGLIGIBLE) | (tail > 1.0) { 1.0 } else { tail };
    unless_nan(x, if x.to_bits() < SIGN { tail } else { 2.0 - tail })
}
