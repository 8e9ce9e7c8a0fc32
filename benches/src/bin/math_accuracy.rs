//! The worst error of each math function on the chosen device, in ulp against the C library's `long double`.
//!
//! `math_accuracy [SAMPLES]` also prints a hash of the portable results, which is the same on every device.

#[path = "../../../tests/support/math.rs"]
mod shared;

use std::error::Error;

use falx::prelude::*;
use falx::{Float, math};
use falx_benches as _;
use shared::{PORTABLE, arguments, evaluate, ulps};
use xxhash_rust::xxh3::Xxh3;

/// The functions that have no portable version and are not exact.
const OTHERS: [&str; 18] = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cosh", "sinh", "log10", "hypot", "sqrt", "rsqrt",
    "exp10", "sinpi", "cospi", "tgamma", "lgamma",
];
const ALL: usize = PORTABLE.len() + OTHERS.len();

unsafe extern "C" {
    safe fn reference_digits() -> i32;
    safe fn reference(x: f64, y: f64, out: &mut [[f64; 2]; ALL]);
}

#[device]
fn others<T: Float>(x: T, y: T) -> [T; 18] {
    [
        x.acos(),
        x.acosh(),
        x.asin(),
        x.asinh(),
        x.atan(),
        x.atanh(),
        x.cbrt(),
        x.cosh(),
        x.sinh(),
        x.log10(),
        x.hypot(y),
        x.sqrt(),
        math::rsqrt(x),
        math::exp10(x),
        math::sinpi(x),
        math::cospi(x),
        math::tgamma(x),
        math::lgamma(x),
    ]
}

/// The worst finite error, and how many results have a wrong infinity, NaN or sign of zero.
#[derive(Clone, Copy, Default)]
struct Worst(f64, usize);

impl Worst {
    fn note(&mut self, error: f64) {
        if error.is_finite() { self.0 = self.0.max(error) } else { self.1 += 1 }
    }
}

impl std::fmt::Display for Worst {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let error = if self.0 < 1e4 { format!("{:.2}", self.0) } else { format!("{:.0e}", self.0) };
        f.pad(&if self.1 == 0 { error } else { format!("{error} ({} wrong)", self.1) })
    }
}

/// Prints one precision's table, and gives whether the portable functions kept their bounds.
fn measure<T: Float>([default, portable]: &[Queue; 2], samples: usize) -> falx::Result<bool> {
    let (pairs, ty) = (arguments::<T>(samples), std::any::type_name::<T>());
    let (n, input) = (pairs.len(), Buffer::from(pairs.clone()));
    let (mut main, mut rest) = (Buffer::from(vec![[T::ZERO; 14]; n]), Buffer::from(vec![[T::ZERO; 18]; n]));
    let mut run = |queue: &Queue| {
        queue.parallel_for(n, kernel!(|i| main[i] = evaluate(input[i][0], input[i][1])))?;
        main.to_vec()
    };
    let (usual, own) = (run(default)?, run(portable)?);
    default.parallel_for(n, kernel!(|i| rest[i] = others(input[i][0], input[i][1])))?;
    let rest = rest.to_vec()?;

    let (mut worst, mut exact, mut hash) = ([[Worst::default(); 2]; ALL], [[0.0; 2]; ALL], Xxh3::new());
    for (i, [x, y]) in pairs.into_iter().enumerate() {
        reference(x.as_f64(), y.as_f64(), &mut exact);
        usual[i].iter().chain(&rest[i]).enumerate().for_each(|(k, &got)| worst[k][0].note(ulps(got, exact[k])));
        for (k, &got) in own[i].iter().enumerate() {
            worst[k][1].note(ulps(got, exact[k]));
            hash.update(&got.as_f64().to_le_bytes());
        }
    }
    println!("{ty:8}{:>22}{:>12}", "default", "portable");
    for ((name, _), [usual, own]) in PORTABLE.iter().zip(worst) {
        println!("{name:8}{usual:>22}{own:>12}");
    }
    OTHERS.iter().zip(&worst[PORTABLE.len()..]).for_each(|(name, [usual, _])| println!("{name:8}{usual:>22}"));
    println!("hash of {n} portable {ty} results each: {:016x}\n", hash.digest());
    Ok(PORTABLE.iter().zip(worst).all(|((_, bound), [_, own])| own.0 <= *bound && own.1 == 0))
}

fn main() -> Result<(), Box<dyn Error>> {
    if reference_digits() < 64 {
        return Err("this platform's long double is too narrow to be a reference".into());
    }
    let samples = std::env::args().nth(1).map_or(Ok(250_000), |text| text.parse())?;
    let queues = [Queue::new()?, Queue::builder().devicelib("math=portable".parse()?).build()?];
    println!("{}\n", queues[0].device());
    let mut is_within = measure::<f32>(&queues, samples)?;
    if queues[0].device().facts().f64.is_some() {
        is_within &= measure::<f64>(&queues, samples)?;
    }
    if is_within { Ok(()) } else { Err("a portable function is out of its bound".into()) }
}
