//! `falx::math`, and `math=portable` for Rust kernels.

#[path = "../support/math.rs"]
mod shared;

use std::hint::black_box;

use falx::devicelib::{Library, Path};
use falx::plugin::FloatConfig;
use falx::prelude::*;
use falx::testing::{each_device, each_device_with, skip};
use falx::{Driver, Float, QueueBuilder, math};
use shared::{PORTABLE, arguments, evaluate, ulps};

pub fn portable(builder: QueueBuilder) -> QueueBuilder {
    builder.devicelib("math=portable".parse().unwrap())
}

/// The portable functions as a module has them under their C names.
macro_rules! all_of {
    ($module:ident, $x:expr, $y:expr) => {{
        use $module::*;
        let (x, y) = ($x, $y);
        [
            exp(x),
            exp2(x),
            expm1(x),
            log(x),
            log2(x),
            log1p(x),
            pow(x, y),
            sin(x),
            cos(x),
            tan(x),
            atan2(x, y),
            tanh(x),
            erf(x),
            erfc(x),
        ]
    }};
}

/// What every device must give, to the bit.
fn expected<T: Float>(x: T, y: T) -> [T; 14] {
    all_of!(math, x, y)
}

/// `slack` is for the reference's own error.
fn is_accurate<T: Float>(slack: f64) {
    for [x, y] in arguments::<T>(20_000) {
        let reference = all_of!(libm, x.as_f64(), y.as_f64());
        for ((got, exact), (name, bound)) in expected(x, y).into_iter().zip(reference).zip(PORTABLE) {
            assert!(ulps(got, [exact, 0.0]) <= bound + slack, "{name}({x:?}, {y:?}) is {got:?}, not {exact:?}");
        }
    }
}

#[test]
fn portable_functions_keep_their_bounds() {
    is_accurate::<f32>(0.0);
    is_accurate::<f64>(1.0);
}

fn bits<T: Float>(x: T) -> u64 {
    x.as_f64().to_bits()
}

/// The kernel has `fast_math`, which must not reach into the functions.
fn gives_the_hosts_bits<T: Float>(queue: &Queue, library: Library) -> falx::Result<()> {
    let pairs: Vec<_> = arguments::<T>(512).into_iter().step_by(3).collect();
    let (input, mut output) = (Buffer::from(pairs.clone()), Buffer::from(vec![[T::ZERO; 14]; pairs.len()]));
    let kernel = kernel!(fast_math, |i: usize| output[i] = evaluate(input[i][0], input[i][1]));
    let explanation = queue.explain(pairs.len(), &kernel)?;
    assert!(explanation.checks.iter().all(|check| check.is_proved), "{explanation}");
    assert_eq!(explanation.libraries.path(library), (!queue.device().is_host()).then_some(Path::Portable));
    queue.parallel_for(pairs.len(), kernel)?;
    for ([x, y], results) in pairs.into_iter().zip(output.to_vec()?) {
        for ((got, wanted), (name, _)) in results.into_iter().zip(expected(x, y)).zip(PORTABLE) {
            assert_eq!(bits(got), bits(wanted), "{name}({x:?}, {y:?}) is {got:?}, not {wanted:?}");
        }
    }
    Ok(())
}

#[test]
fn portable_f32_gives_the_same_bits_everywhere() {
    each_device_with(portable, |queue| gives_the_hosts_bits::<f32>(queue, Library::Math));
}

#[test]
fn portable_f64_gives_the_same_bits_everywhere() {
    each_device_with(portable, |queue| match queue.device().facts().f64 {
        Some(_) => gives_the_hosts_bits::<f64>(queue, Library::MathFp64),
        None => skip(queue, "no f64"),
    });
}

/// Its methods have the names of a float's, and take `self` in each way.
#[device]
struct Lookalike(f32);

#[device]
impl Lookalike {
    fn sin(&self) -> f32 {
        self.0
    }

    fn powf(&mut self, step: u8) {
        self.0 += f32::from(step);
    }

    fn exp(self) -> Lookalike {
        Lookalike(self.0.exp())
    }
}

#[device]
fn exponential(x: f32) -> f32 {
    x.exp()
}

#[device]
fn generic<T: Float>(x: T) -> T {
    x.exp()
}

#[test]
fn every_spelling_is_portable_and_other_methods_are_left_alone() {
    // Arguments at which std's result is another.
    let differs = |x: &f32| black_box(*x).exp() != math::exp(*x);
    let numbers: Vec<f32> = (1..2000).map(|k| k as f32 / 256.0).filter(differs).collect();
    assert!(!numbers.is_empty() && numbers.iter().all(|&x| exponential(x) == x.exp()), "ordinary callers get std's");
    each_device_with(portable, |queue| {
        let (input, mut output) = (Buffer::from(numbers.clone()), Buffer::from(vec![[0.0f32; 6]; numbers.len()]));
        let kernel = kernel!(|i: usize| {
            let (x, mut calls) = (&input[i], 0);
            let mut own = [Lookalike(0.0)];
            own[{
                calls += 1;
                calls - 1
            }]
            .powf(true.into());
            assert!(x.exp() == math::exp(*x));
            let chained = Lookalike(*x).exp().sin();
            output[i] = [x.exp(), f32::exp(*x), generic(*x), exponential(*x), chained, own[0].sin()];
        });
        queue.parallel_for(numbers.len(), kernel)?;
        for (&x, results) in numbers.iter().zip(output.to_vec()?) {
            assert_eq!(results[..], [&[math::exp(x); 5][..], &[1.0]].concat());
        }
        Ok(())
    });
    assert!(numbers.iter().all(|&x| exponential(x) == x.exp()), "the launch has left its mode behind");
}

#[test]
#[should_panic(expected = "assertion failed: x.sin() > { 2.0 }")]
fn a_redirected_assert_keeps_its_text() {
    #[device]
    fn check(x: f32) {
        assert!(x.sin() > { 2.0 });
    }
    check(1.0);
}

#[test]
fn the_other_functions_give_known_values() {
    each_device(|queue| {
        let (x, mut output) = (2.5f32, Buffer::from(vec![[0.0f32; 10]]));
        let kernel = kernel!(|i: usize| {
            output[i] = [
                math::sinpi(x + 1.25),
                math::cospi(x + 0.5),
                math::exp10(x - 0.5),
                math::rsqrt(x + 1.5),
                math::tgamma(2.0 * x),
                math::lgamma(x + 0.5),
                math::logb(x / 16.0),
                math::fdim(x, 1.0),
                math::remainder(x, 1.5),
                math::ldexp(x, 3),
            ];
        });
        queue.parallel_for(1, kernel)?;
        let known = [-0.5f64.sqrt(), -1.0, 100.0, 0.5, 24.0, 2f64.ln(), -3.0, 1.5, -0.5, 20.0];
        for (got, exact) in output.to_vec()?[0].into_iter().zip(known) {
            assert!(ulps(got, [exact, 0.0]) <= 16.0, "{got} is not {exact}");
        }
        Ok(())
    });
}

/// The results of the functions that take a float apart, and of `nextafter`.
#[device]
fn parts<T: Float>(x: T, y: T) -> ([T; 5], [i32; 3]) {
    let ((mantissa, exponent), (fraction, whole), (rest, quotient)) =
        (math::frexp(x), math::modf(x), math::remquo(x, y));
    ([mantissa, fraction, whole, rest, math::nextafter(x, y)], [exponent, quotient, math::ilogb(x)])
}

fn takes_floats_apart<T: Float>(
    queue: &Queue,
    config: FloatConfig,
    smallest: f64,
    next: fn(T, T) -> T,
) -> falx::Result<()> {
    let reference = |x: T, y: T| {
        let (wide, (rest, quotient)) = (x.as_f64(), libm::remquo(x.as_f64(), y.as_f64()));
        let ((mantissa, exponent), (fraction, whole)) = (libm::frexp(wide), libm::modf(wide));
        let logarithm = if x.is_nan() { i32::MAX } else { libm::ilogb(wide) };
        ([mantissa, fraction, whole, rest, next(x, y).as_f64()], [exponent, quotient % 8, logarithm])
    };
    let is_tiny = |x: &f64| *x != 0.0 && x.abs() < smallest;
    let is_flushed = |&[x, y]: &[T; 2]| reference(x, y).0.iter().chain(&[x.as_f64(), y.as_f64()]).any(is_tiny);
    let mut pairs = arguments::<T>(512);
    pairs.retain(|pair| config.contains(FloatConfig::DENORM) || !is_flushed(pair));
    // rusticl's `nextafter` of two zeros is the first.
    pairs.retain(|&[x, y]| queue.device().facts().driver != Driver::Rusticl || x != y);
    let (input, mut output) = (Buffer::from(pairs.clone()), Buffer::from(vec![([T::ZERO; 5], [0; 3]); pairs.len()]));
    queue.parallel_for(pairs.len(), kernel!(|i| output[i] = parts(input[i][0], input[i][1])))?;
    for ([x, y], (floats, integers)) in pairs.into_iter().zip(output.to_vec()?) {
        let got = (floats.map(T::as_f64), integers);
        assert_eq!(format!("{got:?}"), format!("{:?}", reference(x, y)), "for {x:?} and {y:?}");
    }
    Ok(())
}

#[test]
fn floats_are_taken_apart_exactly() {
    each_device(|queue| {
        let facts = queue.device().facts();
        takes_floats_apart(queue, facts.f32.config, f32::MIN_POSITIVE.into(), libm::nextafterf)?;
        facts.f64.map_or(Ok(()), |f64| takes_floats_apart(queue, f64.config, f64::MIN_POSITIVE, libm::nextafter))
    });
}
