//! The functions that give the same bits everywhere. This module is compiled twice, with `F` as `f32` and as `f64`.
//!
//! It uses only what all devices agree on:
//! - Integers, and `+ - *` of floats. There is no `mul_add`, which some hosts and devices emulate slowly.
//! - No result depends on arithmetic with a subnormal number, which some devices flush to zero. Such arguments are
//!   read, and such results built, as bits.
//! - Every NaN that comes out is `F::NAN`.
//!
//! There is no loop and no indexed table, so each branch can become a select when a kernel is vectorised.

mod erf;
mod exp;
mod log;
pub(super) mod parts;
mod trig;
pub(super) mod wide;

pub(in crate::math) use self::erf::{erf, erfc};
pub(in crate::math) use self::exp::{exp, exp2, expm1, tanh};
pub(in crate::math) use self::log::{log, log1p, log2, pow};
pub(in crate::math) use self::trig::{atan2, cos, sin, tan};
use super::{Bits, F, Int, constants, divide, from_bits, reciprocal, window};
