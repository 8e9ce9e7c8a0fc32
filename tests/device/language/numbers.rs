//! Literals, casts, and the methods of numbers.

use falx::f16;
use falx::prelude::*;
use falx::testing::{each_device, skip};

const BITS: [u64; 12] =
    [0, 1, 2, 3, 7, 0x80, 0x7fff, 0x8000_0000, 0x1234_5678_9abc_def0, 1 << 63, u64::MAX >> 1, u64::MAX];
const FLOATS: [f32; 14] =
    [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -7.25, 255.9, 3e9, -3e9, 1e20, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

#[test]
#[allow(clippy::unnecessary_cast)]
fn literals_take_the_types_that_rustc_infers() {
    agrees!(4, |i| {
        let later = 200;
        let byte: u8 = later;
        let wide = 1 << 40;
        let tenth = 0.1;
        (0x9E37_79B9 as u64 + i as u64, byte, wide + i as i64, tenth * i as f32, -128 as i8, !0 as u16, { 1 << 31 }
            as i64)
    });
}

macro_rules! integer_methods {
    ($($test:ident: $ty:ident),*) => {$(
        #[test]
        fn $test() {
            agrees!(144, |i| {
                let (a, b, n) = (BITS[i / 12] as $ty, BITS[i % 12] as $ty, (i * 7 % 70) as u32);
                let divisor = if b == 0 { 3 } else { b };
                let checked = [
                    a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b), a.checked_rem(b),
                    a.checked_neg(), a.checked_shl(n), a.checked_pow(n % 9), a.checked_rem_euclid(b), a.checked_div_euclid(b),
                ];
                (
                    checked.map(|result| (result.is_some(), result.unwrap_or(0))),
                    [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_div(divisor), a.wrapping_neg()],
                    [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.saturating_pow(n % 9), a.midpoint(b)],
                    [a.wrapping_shr(n), a.rotate_left(n), a.rotate_right(n), a.swap_bytes(), a.reverse_bits(), !a ^ b],
                    [a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros(), a.leading_ones(), a.trailing_ones()],
                    [a.min(b), a.max(b), a.clamp(2, 100), a.max(1).isqrt(), $ty::from_be_bytes(a.to_le_bytes())],
                    (a.abs_diff(b), a.max(1).ilog2(), a.max(1).ilog10(), a.overflowing_mul(b), a.cmp(&b)),
                    (a as u8, a as i16, a as u64, a as f32, u8::try_from(a).is_ok(), i32::try_from(a).unwrap_or(-1)),
                )
            }, except Rusticl "the driver loses the overflow of `checked_pow`");
        }
    )*};
}

integer_methods!(u8_methods: u8, i16_methods: i16, u32_methods: u32, i32_methods: i32, usize_methods: usize, i64_methods: i64);

#[test]
fn methods_of_one_signedness() {
    agrees!(144, |i| {
        let (a, b) = (BITS[i / 12] as u32 >> 1, BITS[i % 12] as u32 % 1000 + 1);
        let signed = BITS[i / 12] as i8;
        (
            [a.div_ceil(b), a.next_multiple_of(b), a.next_power_of_two(), a.saturating_add_signed(signed.into())],
            [a.is_power_of_two(), a.is_multiple_of(b - 1), signed.is_negative(), signed.is_positive()],
            [signed.signum(), signed.wrapping_abs(), signed.saturating_abs(), signed.saturating_neg(), signed >> 3],
            (signed.unsigned_abs(), signed.cast_unsigned(), i64::from(signed), u32::from(a > b), std::cmp::min(a, b)),
        )
    });
}

#[test]
fn float_casts_saturate() {
    agrees!(14, |i| {
        let x = FLOATS[i];
        (x as u8, x as i8, x as u16, x as i32, x as u32, x as i64, x as usize, (x * 1e10) as u64)
    });
}

#[test]
fn exact_float_methods() {
    agrees!(196, |i| {
        let (x, y) = (FLOATS[i / 14], FLOATS[i % 14]);
        (
            [
                x + y,
                x - y,
                x * y,
                -x,
                x * 0.1 + y,
                x.abs(),
                x.signum(),
                x.clamp(-1.0, 2.0),
                x.to_radians(),
                x.to_degrees(),
            ],
            [
                x.floor(),
                x.ceil(),
                x.round(),
                x.round_ties_even(),
                x.trunc(),
                x.fract(),
                x.powi(3),
                1f32.copysign(x.max(-9.0)),
            ],
            [x.min(y).abs(), x.max(y).abs(), f32::from_bits(x.to_bits() & 0x3fff_0000 | 1 << 29), x.midpoint(y)],
            [
                x < y,
                x <= y,
                x == y,
                x != y,
                x.is_nan(),
                x.is_finite(),
                x.is_infinite(),
                x.is_normal(),
                x.is_sign_negative(),
            ],
            (x.total_cmp(&y), x.partial_cmp(&y).is_none()),
        )
    });
}

/// Whether the device promises Rust's rounding for `/` and `sqrt`.
fn rounds_correctly(queue: &Queue) -> bool {
    queue.device().facts().f32.config.contains(falx::plugin::FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT)
}

#[test]
fn division_and_square_root_are_exact_and_nothing_is_contracted() {
    let x: Vec<f32> = (1..2000).map(|k| (k as f32 * 0.7311).fract() + 0.01).collect();
    each_device(|queue| {
        if !rounds_correctly(queue) {
            return skip(queue, "the device does not round division correctly");
        }
        let (a, mut out) = (Buffer::from(&x[..]), Buffer::zeroed(x.len() - 1)?);
        queue.parallel_for(
            out.len(),
            kernel!(|i| out[i] = [a[i] / a[i + 1], a[i].sqrt(), a[i] * a[i + 1] - a[i], a[i] % 0.07]),
        )?;
        let expected: Vec<_> =
            x.windows(2).map(|a| [a[0] / a[1], a[0].sqrt(), a[0] * a[1] - a[0], a[0] % 0.07]).collect();
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

macro_rules! rounded_methods {
    ($($test:ident: $ty:ident, $tolerance:expr;)*) => {$(
        #[test]
        fn $test() {
            #[device]
            fn all(x: $ty) -> [$ty; 30] {
                let (sin, cos) = x.sin_cos();
                [
                    x.sqrt(), x.cbrt(), x.recip(), x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.ln_1p(), x.log(3.0), x.log2(),
                    x.log10(), x.hypot(2.0), sin, cos, x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(-2.0), x.sinh(),
                    x.cosh(), x.tanh(), x.asinh(), (x + 1.5).acosh(), x.atanh(), x.powf(2.5), x.powi(-(x as i32) - 2),
                    x.mul_add(x, 1.0), (-x).rem_euclid(0.3), (-x).div_euclid(0.3),
                ]
            }
            each_device(|queue| {
                if size_of::<$ty>() == 8 && queue.device().facts().f64.is_none() {
                    return skip(queue, "no f64");
                }
                let mut out = Buffer::zeroed(8)?;
                queue.parallel_for(8, kernel!(|i| out[i] = all(0.05 + i as $ty * 0.11)))?;
                for (i, found) in out.to_vec()?.into_iter().enumerate() {
                    for (k, (found, expected)) in found.into_iter().zip(all(0.05 + i as $ty * 0.11)).enumerate() {
                        assert!((found - expected).abs() <= $tolerance * expected.abs(), "method {k} at {i}: {found}, {expected}");
                    }
                }
                Ok(())
            });
        }
    )*};
}

rounded_methods! {
    rounded_f32_methods: f32, 1e-4;
    rounded_f64_methods: f64, 1e-13;
}

#[test]
fn every_f16_converts_as_on_the_host() {
    agrees!(4096, |i| {
        std::array::from_fn::<_, 16, _>(|k| {
            let half = f16::from_bits((i * 16 + k) as u16);
            // The last two lie at and next to a tie.
            let wide = half.to_f32();
            let [tie, past] = [0x1000, 0x1001].map(|bits| f32::from_bits(wide.to_bits() ^ bits));
            (wide, [f16::from_f32(wide), f16::from_f32(wide * 0.75), f16::from_f32(tie), f16::from_f32(past)])
        })
    });
}

#[test]
fn f64_is_refused_by_line_only_where_it_is_missing() {
    each_device(|queue| {
        let mut out = Buffer::<f32>::zeroed(2)?;
        queue.parallel_for(2, kernel!(|i| out[i] = (0.5f64 * 3.0) as f32 + i as f32))?;
        assert_eq!(out.to_vec()?, [1.5, 2.5]);
        let line = line!() + 2;
        let halve = kernel!(|i| {
            out[i] = (f64::from(out[i]) * 0.5) as f32;
        });
        match (queue.parallel_for(2, halve), queue.device().facts().f64) {
            (Ok(_), Some(_)) => assert_eq!(out.to_vec()?, [0.75, 1.25]),
            (Err(error), None) => {
                assert!(error.to_string().contains(&format!("numbers.rs:{line}: this kernel uses f64")), "{error}")
            }
            (outcome, _) => panic!("{outcome:?}"),
        }
        Ok(())
    });
}

#[test]
fn wide_products_overflow_at_the_very_edge() {
    agrees!(5, |i| {
        let x = [i64::MIN, i64::MAX, -1, 1 << 32, -(1 << 31)][i];
        let signs =
            (x.wrapping_neg() >> 63, ((x >> 32) as i32).wrapping_mul(-1) >> 31, (i as i64 + 1).wrapping_sub(x) >> 63);
        ([x.overflowing_mul(-1), x.overflowing_mul(x), x.overflowing_mul(1 << 32), i64::MIN.overflowing_mul(x)], signs)
    });
}
