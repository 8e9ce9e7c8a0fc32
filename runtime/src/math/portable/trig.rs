//! The circular functions.

use super::constants::{ATAN, COS, FAR, HALF_PI, HALF_PI_PARTS, QUARTER_PI, SIN};
use super::exp::NEGLIGIBLE;
use super::parts::{
    BIAS, FRACTION, INFINITY, LEAST_NORMAL, SIGN, magnitude, nearest, polynomial, power_of_two, scale, signed,
    to_float, unpack,
};
use super::wide::Wide;
use super::{Bits, F, Int, divide, from_bits, window};
use crate::device;

const WORD: u32 = Bits::BITS;
const HALF_WORD: u32 = WORD / 2;
const LOW_HALF: Bits = Bits::MAX >> HALF_WORD;
/// The bits that [`to_float`] converts at once, and what the last of them is worth in a fraction.
const PIECE: u32 = FRACTION - 1;
const PIECE_UNIT: F = 2.0 * F::EPSILON;
/// Below this power of two, `atan` is the identity, and is lost beside any other angle.
const FLAT: Int = -(FRACTION as Int + 12);

/// The high and the low word of `a b`.
#[device]
#[inline(always)]
fn multiply(a: Bits, b: Bits) -> (Bits, Bits) {
    let (a_high, a_low, b_high, b_low) = (a >> HALF_WORD, a & LOW_HALF, b >> HALF_WORD, b & LOW_HALF);
    let lowest = a_low * b_low;
    let first = a_high * b_low + (lowest >> HALF_WORD);
    let second = a_low * b_high + (first & LOW_HALF);
    (a_high * b_high + (first >> HALF_WORD) + (second >> HALF_WORD), (second << HALF_WORD) | (lowest & LOW_HALF))
}

/// The word that starts `shift` bits into `high`.
#[device]
#[inline(always)]
fn funnel(high: Bits, low: Bits, shift: Bits) -> Bits {
    (high << shift) | (low >> 1 >> (WORD as Bits - 1 - shift))
}

/// Cody and Waite's reduction. Every step but the last is exact.
#[device]
#[inline(always)]
fn reduce_near(x: F) -> (Bits, F, F) {
    let (k, quadrant) = nearest(x * std::f64::consts::FRAC_2_PI as F);
    let (rest, third) = ((x - k * HALF_PI_PARTS[0]) - k * HALF_PI_PARTS[1], k * HALF_PI_PARTS[2]);
    let r = rest - third;
    (quadrant as Bits, r, ((rest - r) - third) - k * HALF_PI_PARTS[3])
}

/// Payne and Hanek's reduction: the digits of `x` times those three words of 2 / π that give neither whole turns nor
/// negligible bits.
#[device]
#[inline(always)]
fn reduce_far(bits: Bits) -> (Bits, F, F) {
    let offset = (bits - FAR.to_bits()) >> FRACTION;
    let (words, shift) = (window(offset / WORD as Bits), offset % WORD as Bits);
    let digits = (bits & (LEAST_NORMAL - 1)) | LEAST_NORMAL;
    let (carried, middle) = multiply(digits, funnel(words[1], words[2], shift));
    let low = middle.wrapping_add(multiply(digits, funnel(words[2], words[3], shift)).0);
    let high = digits.wrapping_mul(funnel(words[0], words[1], shift)).wrapping_add(carried + (low < middle) as Bits);

    // The two top bits count quadrants. The others, taken as signed, are the way from the nearest one.
    let quadrant = high.wrapping_add(SIGN >> 2) >> (WORD - 2);
    let (high, low) = (funnel(high, low, 2), low << 2);
    let first = to_float(high as Int >> (WORD - PIECE)) * PIECE_UNIT;
    let second = to_float((funnel(high, low, PIECE as Bits) >> (WORD - PIECE)) as Int) * (PIECE_UNIT * PIECE_UNIT);
    let third = to_float((low << (2 * PIECE - WORD) >> (WORD - PIECE)) as Int) * (PIECE_UNIT * PIECE_UNIT * PIECE_UNIT);
    let (exact, small) = Wide::of_three(first, second, third).products(Wide::constant(HALF_PI));
    (quadrant, exact, small)
}

/// The multiple of π / 2 that is nearest to `|x|`, and the sine and the cosine of the rest.
#[device]
#[inline(always)]
fn octant(x: F) -> (Bits, F, F) {
    let bits = magnitude(x);
    let (quadrant, large, small) = if bits < FAR.to_bits() { reduce_near(from_bits(bits)) } else { reduce_far(bits) };
    let r = large + small;
    let (lost, z) = ((large - r) + small, r * r);
    let sine = r + (r * z * polynomial(z, SIN) + lost);
    (quadrant, sine, 1.0 - (0.5 * z - (z * z * polynomial(z, COS) - r * lost)))
}

/// An odd function that starts as `x`, from its value at `|x|` and one more sign.
#[device]
#[inline(always)]
fn odd(x: F, result: F, sign: Bits) -> F {
    let result = if magnitude(x) < NEGLIGIBLE { x } else { signed(result, sign ^ x.to_bits()) };
    if magnitude(x) < INFINITY { result } else { F::NAN }
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn sin(x: F) -> F {
    let (quadrant, sine, cosine) = octant(x);
    odd(x, if quadrant & 1 == 0 { sine } else { cosine }, quadrant << (WORD - 2))
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn cos(x: F) -> F {
    let (quadrant, sine, cosine) = octant(x);
    let result = signed(if quadrant & 1 == 0 { cosine } else { sine }, (quadrant + 1) << (WORD - 2));
    if magnitude(x) < INFINITY { result } else { F::NAN }
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn tan(x: F) -> F {
    let (quadrant, sine, cosine) = octant(x);
    let (above, below) = if quadrant & 1 == 0 { (sine, cosine) } else { (cosine, sine) };
    odd(x, divide(above, below), quadrant << (WORD - 1))
}

#[device]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::math) fn atan2(y: F, x: F) -> F {
    let (least, most) = (magnitude(y).min(magnitude(x)), magnitude(y).max(magnitude(x)));
    let ((a, a_power), (b, b_power)) = (unpack(least), unpack(most));
    let power = a_power - b_power;
    let is_flat = (least == 0) | (most == INFINITY) & (least != INFINITY);
    let (a, b) = if is_flat { (0.0, 1.0) } else { (a * power_of_two(power.clamp(FLAT, 0)), b) };

    // The angle is a number of eighths of a turn, plus or minus the arctangent of at most a half.
    let (above, below, eighths) = if a + a > b { (a - b, a + b, 1.0) } else { (a, b, 0.0) };
    let (is_steep, is_left) = (magnitude(y) > magnitude(x), x.to_bits() >= SIGN);
    let eighths: F = if is_steep { 2.0 - eighths } else { eighths };
    let eighths = if is_left { 4.0 - eighths } else { eighths };
    let t = signed(divide(above, below), if is_steep == is_left { 0 } else { SIGN });
    let z = t * t;
    let angle = eighths * QUARTER_PI[0] + (t + (t * z * polynomial(z, ATAN) + eighths * QUARTER_PI[1]));
    let angle = scale(angle, if (eighths == 0.0) & !is_flat { (power - FLAT).clamp(-BIAS, 0) } else { 0 });
    if most > INFINITY { F::NAN } else { signed(angle, y.to_bits()) }
}
