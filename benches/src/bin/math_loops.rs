//! The speed of each portable math function over that of the C library, as `f32` / `f64`, in a plain loop on one core:
//! compiled for AVX-512 and for AVX2 where the processor has them, and one element at a time.

use std::hint::black_box;

use falx::{Float, math};
use falx_benches::c_math::{erf, erfc, erfcf, erff};
use falx_benches::harness::{race, uniform};

const ARGUMENTS: usize = 4096;

/// Two arguments for each index, and room for the results.
type Data<T> = [Vec<T>; 3];

#[inline(always)]
fn apply<T: Float>([x, y, out]: &mut Data<T>, function: impl Fn(T, T) -> T) {
    for ((z, &x), &y) in out.iter_mut().zip(&*x).zip(&*y) {
        *z = function(x, y);
    }
}

macro_rules! vectorised {
    ($($name:ident: [$($feature:tt)*])*) => {$(
        /// Returns whether the processor could run it.
        fn $name<T: Float>(data: &mut Data<T>, function: impl Fn(T, T) -> T) -> bool {
            #[cfg(target_arch = "x86_64")]
            if $(is_x86_feature_detected!($feature))&&* {
                $(#[target_feature(enable = $feature)])*
                fn wide<T: Float>(data: &mut Data<T>, function: impl Fn(T, T) -> T) {
                    apply(data, function);
                }
                // SAFETY: the processor has these features.
                unsafe { wide(data, function) };
                return true;
            }
            let _ = (data, function);
            false
        }
    )*};
}
vectorised! {
    avx512: ["avx512f" "avx512bw" "avx512dq" "avx512vl"]
    avx2: ["avx2" "fma"]
}

fn speeds<T: Float>(library: impl Fn(T, T) -> T, own: impl Fn(T, T) -> T + Copy) -> falx::Result<[String; 3]> {
    let column = |seed| (0..ARGUMENTS).map(|i| T::from_f64(0.01 + 3.99 * f64::from(uniform(i, seed)))).collect();
    let (mut data, mut has_run) = ([1, 2, 3].map(column), [true; 3]);
    let times: [f64; 4] = race(|rival| {
        match (rival, black_box(&mut data)) {
            (0, data) => has_run[0] = avx512(data, own),
            (1, data) => has_run[1] = avx2(data, own),
            (2, data) => apply(data, |x, y| own(black_box(x), y)),
            (_, data) => apply(data, &library),
        }
        Ok(())
    })?;
    Ok(std::array::from_fn(|k| if has_run[k] { format!("{:.1}", times[3] / times[k]) } else { "-".into() }))
}

macro_rules! table {
    ($x:ident $y:ident: $($name:ident $arguments:tt: $single:expr, $double:expr;)*) => {$({
        let single = speeds::<f32>(|$x, $y| $single $arguments, #[inline(always)] |$x, $y| math::$name $arguments)?;
        let double = speeds::<f64>(|$x, $y| $double $arguments, #[inline(always)] |$x, $y| math::$name $arguments)?;
        let cells: Vec<_> = single.iter().zip(double).map(|(single, double)| format!("{single} / {double}")).collect();
        println!("| `{}` | {} |", stringify!($name), cells.join(" | "));
    })*};
}

fn main() -> falx::Result<()> {
    println!("| function | AVX-512 | AVX2 | scalar |\n|---|---|---|---|");
    table! { x _y:
        exp(x): f32::exp, f64::exp;
        exp2(x): f32::exp2, f64::exp2;
        expm1(x): f32::exp_m1, f64::exp_m1;
        log(x): f32::ln, f64::ln;
        log2(x): f32::log2, f64::log2;
        log1p(x): f32::ln_1p, f64::ln_1p;
        pow(x, _y): f32::powf, f64::powf;
        sin(x): f32::sin, f64::sin;
        cos(x): f32::cos, f64::cos;
        tan(x): f32::tan, f64::tan;
        atan2(x, _y): f32::atan2, f64::atan2;
        tanh(x): f32::tanh, f64::tanh;
        erf(x): erff, erf;
        erfc(x): erfcf, erfc;
    }
    Ok(())
}
