//! The exponentials.

use super::constants::{EXP, LN_2, LOG2_E, TANH};
use super::parts::{BIAS, FRACTION, bounded, magnitude, nearest, polynomial, power_of_two, scale, signed, unless_nan};
use super::wide::Wide;
use super::{Bits, F, Int, divide, from_bits};
use crate::device;

/// The powers of two that round to zero and to infinity.
const LOWEST_POWER: F = -(BIAS + FRACTION as Int + 1) as F;
const HIGHEST_POWER: F = (BIAS + 2) as F;
/// The same for e.
pub(super) const LOWEST: F = LOWEST_POWER * LN_2[0];
pub(super) const HIGHEST: F = HIGHEST_POWER * LN_2[0];
/// One is lost beside `2^SWAMPING`, and so beside `exp(SWAMPING)`.
const SWAMPING: Int = FRACTION as Int + 8;
/// Below this, a function that starts as `x + O(x²)` rounds to `x`.
pub(super) const NEGLIGIBLE: Bits = (F::EPSILON / 8.0).to_bits();

/// `2^power (1 + exact + small)`
#[device]
#[derive(Clone, Copy)]
pub(super) struct Exponential {
    pub power: Int,
    pub exact: F,
    pub small: F,
}

#[device]
impl Exponential {
    /// `2^power exp(exact + small)`, for a sum within ln 2 / 2.
    #[inline(always)]
    fn reduced(power: Int, exact: F, small: F) -> Exponential {
        let r = exact + small;
        Exponential { power, exact, small: small + r * r * polynomial(r, EXP) }
    }

    /// `exp(x + small)`, for a sum from [`LOWEST`] to [`HIGHEST`]. A `small` of minus zero costs nothing.
    #[inline(always)]
    pub fn of(x: F, small: F) -> Exponential {
        let (k, power) = nearest((x + small) * (LOG2_E[0] + LOG2_E[1]));
        Exponential::reduced(power, x - k * LN_2[0], small - k * LN_2[1])
    }

    #[inline(always)]
    pub fn value(self) -> F {
        scale(1.0 + (self.exact + self.small), self.power)
    }
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn exp(x: F) -> F {
    unless_nan(x, Exponential::of(bounded(x, LOWEST, HIGHEST), -0.0).value())
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn exp2(x: F) -> F {
    let within = bounded(x, LOWEST_POWER, HIGHEST_POWER);
    let (k, power) = nearest(within);
    let (exact, small) = Wide::of(within - k).products(Wide::constant(LN_2));
    unless_nan(x, Exponential::reduced(power, exact, small).value())
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn expm1(x: F) -> F {
    let e = Exponential::of(bounded(x, -SWAMPING as F, HIGHEST), -0.0);
    let one = power_of_two(-e.power.min(SWAMPING));
    // Where `1 - one` would round, `one` joins the small part.
    let (first, last) = if e.power > FRACTION as Int { (1.0, e.small - one) } else { (1.0 - one, e.small) };
    let result = ((first + e.exact) + last) * power_of_two(e.power - 2) * 4.0;
    unless_nan(x, if magnitude(x) < NEGLIGIBLE { x } else { result })
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn tanh(x: F) -> F {
    let a = from_bits(magnitude(x));
    let result = if a < 0.75 {
        let z = a * a;
        if magnitude(x) < NEGLIGIBLE { a } else { a + a * (z * polynomial(z, TANH)) }
    } else {
        let e = Exponential::of(bounded(a + a, 0.0, SWAMPING as F), -0.0);
        let one = power_of_two(-e.power);
        1.0 - divide(one + one, (1.0 + one) + (e.exact + e.small))
    };
    unless_nan(x, signed(result, x.to_bits()))
}
