//! The portable functions for `f64`.

mod constants;
#[allow(clippy::duplicate_mod, reason = "one source serves both precisions")]
#[path = "../portable/mod.rs"]
mod portable;

use self::constants::TWO_OVER_PI;
pub(super) use self::portable::*;
use crate::device;

type F = f64;
type Bits = u64;
type Int = i64;

#[device]
#[inline(always)]
fn from_bits(bits: Bits) -> F {
    f64::from_bits(bits)
}

#[device]
#[inline(always)]
fn reciprocal(x: F) -> F {
    1.0 / x
}

/// Every device rounds a division of `f64` correctly.
#[device]
#[inline(always)]
fn divide(a: F, b: F) -> F {
    a / b
}

/// The four words of 2 / π that start at `index`.
#[device]
#[inline(always)]
fn window(index: Bits) -> [Bits; 4] {
    let words: [Bits; 11] = parts::skip(TWO_OVER_PI, index & 8);
    let words: [Bits; 7] = parts::skip(words, index & 4);
    let words: [Bits; 5] = parts::skip(words, index & 2);
    parts::skip(words, index & 1)
}
