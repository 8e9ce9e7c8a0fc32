//! Written by `derive.py`. Polynomials start with the highest power.
#![allow(clippy::approx_constant, clippy::excessive_precision)]

use super::{Bits, F};

/// ln 2, as a head of 12 bits and the rest.
pub const LN_2: [F; 2] = [0.69311523, 3.1946183e-05];
/// 1 / ln 2, as a head of 12 bits and the rest.
pub const LOG2_E: [F; 2] = [1.4428711, -0.00017605285];
/// 2 / 3, as a head of 12 bits and the rest.
pub const TWO_THIRDS: [F; 2] = [0.66674805, -8.138021e-05];
/// π / 2, as a head of 12 bits and the rest.
pub const HALF_PI: [F; 2] = [1.5708008, -4.454455e-06];
/// π / 4, as a head of 21 bits and the rest.
pub const QUARTER_PI: [F; 2] = [0.785398, 1.5695824e-07];
/// `exp(r) = 1 + r + r² P(r)` within ln 2 / 2.
pub const EXP: [F; 5] = [0.0013935775, 0.008369243, 0.041666456, 0.16666515, 0.5];
/// `ln((1 + s) / (1 - s)) = 2s + s³ P(s²)` up to 3 - 2√2.
pub const LOG: [F; 3] = [0.29871237, 0.39977574, 0.66666776];
/// The same logarithm as `2s / 3 (3 + s² + s⁴ P(s²))`, to the precision that `pow` needs.
pub const POW: [F; 3] = [0.35140258, 0.4282012, 0.60000235];
/// `sin(x) = x + x³ P(x²)` up to 0.786.
pub const SIN: [F; 3] = [-0.00019518408, 0.00833219, -0.16666655];
/// `cos(x) = 1 - x² / 2 + x⁴ P(x²)` up to π / 4.
pub const COS: [F; 3] = [2.4432742e-05, -0.0013887312, 0.041666646];
/// `atan(x) = x + x³ P(x²)` up to 0.5.
pub const ATAN: [F; 5] = [-0.051217962, 0.101530984, -0.14173456, 0.19994085, -0.3333323];
/// `tanh(x) = x + x³ P(x²)` up to 0.75.
pub const TANH: [F; 6] = [0.0017435513, -0.007668603, 0.02145935, -0.0538949, 0.13332723, -0.33333316];
/// `erf(x) = x + x P(x²)` up to 1.
pub const ERF: [F; 7] = [7.919902e-05, -0.0008030654, 0.005190726, -0.026855124, 0.11283618, -0.3761263, 0.12837917];
/// The `c` of `t = (x - c) / (x + c)`.
pub const ERFC_CENTRE: F = 2.0;
/// From here on, `erfc` rounds to zero.
pub const ERFC_END: F = 10.125;
/// The `E` of `(1 + 2x) exp(x²) erfc(x) = 1 + E(t²) + t O(t²)`.
pub const ERFC_EVEN: [F; 6] = [2.7863962e-05, -0.00125029, 0.008634034, -0.054203365, -0.16603163, 0.2769784];
/// The `O` of the same.
pub const ERFC_ODD: [F; 5] = [-0.00035998313, 0.001269431, -0.008043666, 0.16405313, -0.0927639];
/// π / 2 as a sum. All but the last have about half of their bits.
pub const HALF_PI_PARTS: [F; 4] = [1.5708008, -4.4703484e-06, 1.5890691e-08, 2.563344e-12];
/// The angles from here on need more of π than that.
pub const FAR: F = 1024.0;
/// The bits of 2 / π. Times the last place of [`FAR`], the first is worth two.
pub const TWO_OVER_PI: [Bits; 7] =
    [0x1_45f3, 0x6dc_9c88, 0x2a53_f84e, 0xafa3_ea69, 0xbb81_b6c5, 0x2b32_7887, 0x2083_fca2];
