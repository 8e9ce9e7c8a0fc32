//! The portable functions for `f32`.

mod constants;
#[allow(clippy::duplicate_mod, reason = "one source serves both precisions")]
#[path = "../portable/mod.rs"]
mod portable;

use self::constants::TWO_OVER_PI;
pub(super) use self::portable::*;
use crate::device;

type F = f32;
type Bits = u32;
type Int = i32;

#[device]
#[inline(always)]
fn from_bits(bits: Bits) -> F {
    f32::from_bits(bits)
}

/// `1 / x` within 2 ulp. Drivers need not round a division of `f32` correctly, so this is Newton's iteration.
#[device]
#[inline(always)]
fn reciprocal(x: F) -> F {
    let r = parts::rough_reciprocal(x);
    let r = r * (2.0 - x * r);
    let r = r * (2.0 - x * r);
    r + r * (1.0 - x * r)
}

/// `a / b`, all but correctly rounded.
#[device]
#[inline(always)]
fn divide(a: F, b: F) -> F {
    wide::Wide::ratio(a, 0.0, wide::Wide::of(b)).value()
}

/// The four words of 2 / π that start at `index`.
#[device]
#[inline(always)]
fn window(index: Bits) -> [Bits; 4] {
    let words: [Bits; 5] = parts::skip(TWO_OVER_PI, index & 2);
    parts::skip(words, index & 1)
}
