//! The portable math functions, and arguments that are hard for them. The accuracy benchmark shares this.

use falx::prelude::*;
use falx::{Float, math};
use fastrand::Rng;

/// Each portable function, and the most ulp that it may be off.
pub const PORTABLE: [(&str, f64); 14] = [
    ("exp", 2.0),
    ("exp2", 2.0),
    ("expm1", 2.0),
    ("log", 2.0),
    ("log2", 2.0),
    ("log1p", 2.0),
    ("pow", 4.0),
    ("sin", 2.0),
    ("cos", 2.0),
    ("tan", 4.0),
    ("atan2", 2.0),
    ("tanh", 2.0),
    ("erf", 2.0),
    ("erfc", 4.0),
];

/// The functions of [`PORTABLE`], by std's names where they have one.
#[device]
pub fn evaluate<T: Float>(x: T, y: T) -> [T; 14] {
    [
        x.exp(),
        x.exp2(),
        x.exp_m1(),
        x.ln(),
        x.log2(),
        x.ln_1p(),
        x.powf(y),
        x.sin(),
        x.cos(),
        x.tan(),
        x.atan2(y),
        x.tanh(),
        math::erf(x),
        math::erfc(x),
    ]
}

/// The least and the greatest power of two that `T` holds.
fn powers<T>() -> (i32, i32) {
    if size_of::<T>() == 4 { (-149, 127) } else { (-1074, 1023) }
}

fn special<T: Float>() -> Vec<T> {
    let ((lowest, highest), epsilon) = (powers::<T>(), T::EPSILON.as_f64());
    let (least, most) = (math::ldexp(1.0, lowest), math::ldexp(2.0 - epsilon, highest));
    let limits = [0.0, least, least / epsilon - least, least / epsilon, most, f64::INFINITY, f64::NAN];
    let plain = [0.5, 1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon, 2.0, 3.0, 1.0 / epsilon + 1.0, 2.0 / epsilon];
    // The floats that come nearest to a multiple of π / 2.
    let nearest = if size_of::<T>() == 4 { (16_367_173.0, 72) } else { (6_381_956_970_095_103.0, 797) };
    let all = limits.into_iter().chain(plain).chain([math::ldexp(nearest.0, nearest.1)]);
    all.flat_map(|x| [x, -x]).map(T::from_f64).collect()
}

fn random<T: Float>(rng: &mut Rng) -> T {
    let ((lowest, highest), u) = (powers::<T>(), rng.f64());
    let size = match rng.u8(..8) {
        0 => math::ldexp(1.0 + u, rng.i32(lowest..=highest)),
        1 => math::ldexp(1.0 + u, rng.i32(-30..30)),
        2 => math::exp2(24.0 * u).floor() * std::f64::consts::FRAC_PI_2,
        // Up to where `exp2` and `erfc` vanish.
        3 => u * f64::from(2 - lowest),
        4 => u * f64::from(2 - lowest).sqrt(),
        _ => 2.0 * u,
    };
    T::from_f64(if rng.bool() { size } else { -size })
}

/// Every pair of special values, and then `count` seeded pairs. They are the same on every machine.
pub fn arguments<T: Float>(count: usize) -> Vec<[T; 2]> {
    let (special, mut rng) = (special::<T>(), Rng::with_seed(4));
    let mut all: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    all.extend((0..count).map(|k| {
        let x = random::<T>(&mut rng);
        // A third of the powers spread over the whole range of results.
        let power = (2.0 * rng.f64() - 1.0) * f64::from(powers::<T>().0);
        [x, if k % 3 == 0 { T::from_f64(power / math::log2(x.abs().as_f64())) } else { random(&mut rng) }]
    }));
    all
}

/// How far `x` is from `exact`, in last places of `T`. `exact` is a value and the relative error of that value. A wrong
/// infinity, NaN or sign of zero is infinitely far.
pub fn ulps<T: Float>(x: T, [exact, correction]: [f64; 2]) -> f64 {
    let (x, rounded) = (x.as_f64(), T::from_f64(exact).as_f64());
    if !x.is_finite() || !rounded.is_finite() || x == 0.0 && exact == 0.0 {
        return if x.to_bits() == rounded.to_bits() || x.is_nan() && exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let place = (math::exp2(math::logb(exact)) * T::EPSILON.as_f64()).max(math::ldexp(1.0, powers::<T>().0));
    ((x - exact) / place - correction * (exact / place)).abs()
}
