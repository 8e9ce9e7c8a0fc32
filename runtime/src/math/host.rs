//! The host's versions of the functions that neither std nor `libm` has.

use std::f64::consts::PI;

pub(super) fn sinpi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    let folded = turn.abs().min(1.0 - turn.abs());
    (PI * folded).sin().copysign(if folded == 0.0 { x } else { turn })
}

pub(super) fn cospi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0).abs();
    if turn < 0.25 { (PI * turn).cos() } else { (PI * (0.5 - turn)).sin() }
}

pub(super) fn exp10(x: f64) -> f64 {
    10f64.powf(x)
}

pub(super) fn rsqrt(x: f64) -> f64 {
    x.sqrt().recip()
}

pub(super) fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().ln() } else { libm::ilogb(x).into() }
}
