//! Taking floats apart, and putting them together.

use super::{Bits, F, Int, from_bits};
use crate::device;

/// The bits that a float's fraction is stored in.
pub(super) const FRACTION: u32 = F::MANTISSA_DIGITS - 1;
pub(super) const BIAS: Int = F::MAX_EXP as Int - 1;
pub(super) const SIGN: Bits = 1 << (Bits::BITS - 1);
pub(super) const ONE: Bits = F::to_bits(1.0);
pub(super) const INFINITY: Bits = F::INFINITY.to_bits();
pub(super) const LEAST_NORMAL: Bits = F::MIN_POSITIVE.to_bits();
/// The least float whose neighbours above are one apart.
pub(super) const WHOLE: F = 1.0 / F::EPSILON;
/// Adding this rounds a small number to an integer, and leaves that in the low bits.
const SHIFTER: F = 1.5 * WHOLE;
const SQRT_HALF: Bits = (std::f64::consts::FRAC_1_SQRT_2 as F).to_bits();
/// A float's bits, subtracted from these, are near those of its reciprocal.
const MIRROR: Bits = 2 * ONE - (0.10102 * WHOLE) as Bits;

/// The bits of `|x|`, which are ordered as the magnitudes are, with NaNs last.
#[device]
#[inline(always)]
pub(super) fn magnitude(x: F) -> Bits {
    x.to_bits() & !SIGN
}

/// `x`, negated if the top bit of `sign` is set.
#[device]
#[inline(always)]
pub(super) fn signed(x: F, sign: Bits) -> F {
    from_bits(x.to_bits() ^ (sign & SIGN))
}

/// `result`, unless `x` is a NaN.
#[device]
#[inline(always)]
pub(super) fn unless_nan(x: F, result: F) -> F {
    if magnitude(x) > INFINITY { F::NAN } else { result }
}

/// Brings `x`, even a NaN, between two limits.
#[device]
#[inline(always)]
pub(super) fn bounded(x: F, low: F, high: F) -> F {
    let x = if x < high { x } else { high };
    if x > low { x } else { low }
}

/// The integer nearest to a small `x`, in both types.
#[device]
#[inline(always)]
pub(super) fn nearest(x: F) -> (F, Int) {
    let shifted = x + SHIFTER;
    (shifted - SHIFTER, shifted.to_bits().wrapping_sub(SHIFTER.to_bits()) as Int)
}

/// `k as F` for a small `k`, by instructions that every vector unit has.
#[device]
#[inline(always)]
pub(super) fn to_float(k: Int) -> F {
    from_bits(SHIFTER.to_bits().wrapping_add(k as Bits)) - SHIFTER
}

/// `2^k`, which must be normal.
#[device]
#[inline(always)]
pub(super) fn power_of_two(k: Int) -> F {
    from_bits(((k + BIAS) as Bits) << FRACTION)
}

/// The `m` and `e` for which `m 2^e` is the positive float with these bits, and `√½ ≤ m < √2`.
#[device]
#[inline(always)]
pub(super) fn unpack(bits: Bits) -> (F, Int) {
    let magnified = (from_bits(bits | ONE) - 1.0).to_bits();
    let (bits, offset) = if bits < LEAST_NORMAL { (magnified, 1 - BIAS) } else { (bits, 0) };
    let e = bits.wrapping_sub(SQRT_HALF) as Int >> FRACTION;
    (from_bits(bits.wrapping_sub((e as Bits) << FRACTION)), e + offset)
}

/// `y 2^k`, which may be subnormal or infinite. `y` is positive and normal, or `k` is zero.
#[device]
#[inline(always)]
pub(super) fn scale(y: F, k: Int) -> F {
    let bits = y.to_bits().wrapping_add((k as Bits) << FRACTION);
    // Counted in least normal numbers, and added to one, it is rounded as a subnormal number is.
    let subnormal = (from_bits(bits.wrapping_add(ONE - LEAST_NORMAL)) + 1.0).to_bits().wrapping_sub(ONE);
    from_bits(if (k < 0) & ((bits as Int) < LEAST_NORMAL as Int) { subnormal } else { bits.min(INFINITY) })
}

/// `1 / x` within 6%.
#[device]
#[inline(always)]
pub(in crate::math) fn rough_reciprocal(x: F) -> F {
    from_bits(MIRROR.wrapping_sub(x.to_bits()))
}

macro_rules! unrolled {
    ($($k:literal)*) => {
        /// Horner's rule, written out so that no compiler has to unroll it.
        #[device]
        #[inline(always)]
        #[allow(clippy::modulo_one)]
        pub(super) fn polynomial<const N: usize>(x: F, coefficients: [F; N]) -> F {
            const { assert!(N <= 1 + [$($k),*].len()) };
            let mut sum = coefficients[0];
            $(if $k < N {
                sum = sum * x + coefficients[$k % N];
            })*
            sum
        }
    };
}
unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// The first `N` words, or the last `N` if `flag` is not zero.
#[device]
#[inline(always)]
pub(in crate::math) fn skip<const M: usize, const N: usize>(words: [Bits; M], flag: Bits) -> [Bits; N] {
    let mask = if flag == 0 { 0 } else { Bits::MAX };
    std::array::from_fn(
        #[inline(always)]
        |k| (words[k] & !mask) | (words[k + M - N] & mask),
    )
}
