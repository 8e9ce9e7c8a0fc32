//! The functions of C's math library, for `f32` and `f64`, in device code and on the host.
//!
//! ```
//! use falx::{math, prelude::*};
//!
//! let mut tail = Buffer::<f32>::zeroed(3)?;
//! Queue::new()?.parallel_for(3, kernel!(|i| tail[i] = math::erfc(i as f32)))?;
//! assert!((tail.to_vec()?[2] - 0.004677735).abs() < 1e-8);
//! # Ok::<(), falx::Error>(())
//! ```
//!
//! # Portable functions
//! [`exp`](exp()), [`exp2`](exp2()), [`expm1`](expm1()), [`log`](log()), [`log2`](log2()), [`log1p`](log1p()),
//! [`pow`](pow()), [`sin`](sin()), [`cos`](cos()), [`tan`](tan()), [`atan2`](atan2()), [`tanh`](tanh()),
//! [`erf`](erf()) and [`erfc`](erfc()) have versions of falx's own, which give the same bits on every device. They are
//! within 2 ulp, or 4 for `pow`, `tan` and `erfc`. On the host, this module always runs those. A device runs them, for
//! std's methods too, when its queue has `math=portable`; otherwise it runs the driver's.
//!
//! ```
//! use falx::{math, prelude::*};
//!
//! let queue = Queue::builder().devicelib("math=portable".parse()?).build()?;
//! let mut y = Buffer::from(vec![1e22f32]);
//! queue.parallel_for(1, kernel!(|i| y[i] = y[i].sin()))?;
//! assert_eq!(y.to_vec()?, [math::sin(1e22f32)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod double;
mod host;
mod link;
pub(crate) mod redirect;
mod single;

#[doc(hidden)]
pub use self::link::link;
use crate::{Float, device};

/// A call of the device's math library, and what the host runs in its place.
macro_rules! __falx_import {
    ($name:expr, $args:expr, $host:expr) => {
        $host
    };
}

/// Calls the first function if `$ty` is `f32`, and else the second.
macro_rules! by_precision {
    ($ty:ty: $single:path, $double:path, ($($x:expr),*)) => {
        if size_of::<$ty>() == size_of::<f32>() {
            <$ty>::from_f64($single($($x.as_f32()),*).into())
        } else {
            <$ty>::from_f64($double($($x.as_f64()),*))
        }
    };
}
use by_precision;

macro_rules! portable {
    ($($(#[$doc:meta])* $name:ident($($x:ident),*);)*) => {
        $(
            $(#[$doc])*
            #[device]
            #[inline(always)]
            pub fn $name<T: Float>($($x: T),*) -> T {
                __falx_import!(stringify!($name), [$($x),*], by_precision!(T: single::$name, double::$name, ($($x),*)))
            }
        )*

        /// Each portable function's C name, and its code for `f32` and for `f64`.
        const PORTABLE: &[(&str, [link::Source; 2])] = &[$(
            (stringify!($name), [portable!(@ single::$name, f32, $($x)*), portable!(@ double::$name, f64, $($x)*)])
        ),*];
    };
    (@ $module:ident::$name:ident, $ty:ty, $x:ident) => {
        || link::source(crate::kernel!(|$x: $ty, _: $ty| $module::$name($x)))
    };
    (@ $module:ident::$name:ident, $ty:ty, $x:ident $y:ident) => {
        || link::source(crate::kernel!(|$x: $ty, $y: $ty| $module::$name($x, $y)))
    };
}

portable! {
    /// `e^x`.
    exp(x);
    /// `2^x`.
    exp2(x);
    /// `e^x - 1`, accurate near zero.
    expm1(x);
    /// The natural logarithm.
    log(x);
    /// The logarithm to base 2.
    log2(x);
    /// `log(1 + x)`, accurate near zero.
    log1p(x);
    /// `x^y`.
    pow(x, y);
    /// The sine of `x` radians.
    sin(x);
    /// The cosine of `x` radians.
    cos(x);
    /// The tangent of `x` radians.
    tan(x);
    /// The angle of the point `(x, y)`, from -π to π.
    atan2(y, x);
    /// The hyperbolic tangent.
    tanh(x);
    /// The error function.
    erf(x);
    /// `1 - erf(x)`, accurate where that is small.
    erfc(x);
}

/// The host computes these in `f64`.
macro_rules! imported {
    ($($(#[$doc:meta])* $name:ident($($x:ident),*) = $host:path;)*) => {$(
        $(#[$doc])*
        #[device]
        pub fn $name<T: Float>($($x: T),*) -> T {
            __falx_import!(stringify!($name), [$($x),*], T::from_f64($host($($x.as_f64()),*)))
        }
    )*};
}

imported! {
    /// `sin(πx)`.
    sinpi(x) = host::sinpi;
    /// `cos(πx)`.
    cospi(x) = host::cospi;
    /// `10^x`.
    exp10(x) = host::exp10;
    /// `1 / √x`.
    rsqrt(x) = host::rsqrt;
    /// The gamma function.
    tgamma(x) = libm::tgamma;
    /// The logarithm of the gamma function's magnitude.
    lgamma(x) = libm::lgamma;
    /// The exponent of `x`: `log2 |x|`, rounded down.
    logb(x) = host::logb;
    /// `x - y` if that is positive, and else zero.
    fdim(x, y) = libm::fdim;
    /// `x` less the nearest multiple of `y`; of two, the even one.
    remainder(x, y) = libm::remainder;
}

/// `x 2^n`.
#[device]
pub fn ldexp<T: Float>(x: T, n: i32) -> T {
    __falx_import!("ldexp", [x, n], T::from_f64(libm::ldexp(x.as_f64(), n)))
}

/// The value next to `x` in the direction of `y`.
#[device]
pub fn nextafter<T: Float>(x: T, y: T) -> T {
    __falx_import!("nextafter", [x, y], by_precision!(T: libm::nextafterf, libm::nextafter, (x, y)))
}

/// [`logb`] as an integer: `i32::MIN` for zero, and `i32::MAX` for an infinity or NaN.
#[device]
pub fn ilogb<T: Float>(x: T) -> i32 {
    if x.is_nan() { i32::MAX } else { logb(x).as_f32() as i32 }
}

/// `(m, n)` such that `x` is `m 2^n` and `|m|` lies in `[0.5, 1)`; `(x, 0)` for zero, an infinity or NaN.
#[device]
pub fn frexp<T: Float>(x: T) -> (T, i32) {
    match ilogb(x) {
        i32::MIN | i32::MAX => (x, 0),
        exponent => (ldexp(x, -1 - exponent), exponent + 1),
    }
}

/// The fractional and the whole part of `x`, both with its sign. An infinity has no fractional part.
#[device]
pub fn modf<T: Float>(x: T) -> (T, T) {
    let fraction = if x.is_infinite() { T::ZERO } else { x.fract() };
    (fraction.copysign(x), x.trunc())
}

/// The [`remainder`], and the sign and the lowest three bits of the quotient that leaves it.
#[device]
pub fn remquo<T: Float>(x: T, y: T) -> (T, i32) {
    let divisor = y.abs();
    let reduced = x.abs() % (divisor * T::from_f64(8.0));
    let rest = remainder(reduced, divisor);
    let bits = (reduced / divisor - rest / divisor).round().as_f32() as i32 & 7;
    let is_negative = x.is_sign_negative();
    (if is_negative { -rest } else { rest }, if is_negative == y.is_sign_negative() { bits } else { -bits })
}
