//! Bounds for kernels that are generic over number types.

use std::convert::identity;
use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use super::DeviceCopy;
use super::private::probes::__FalxBuiltin;
use crate::device;
use crate::math::redirect::Redirected;

/// An integer or a float.
#[device]
pub trait Number:
    DeviceCopy
    + Default
    + Debug
    + Display
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The value that none is below: minus infinity for a float.
    const LOWEST: Self;
    /// The value that none is above: infinity for a float.
    const HIGHEST: Self;

    /// `x as Self`. With a constant, this needs no `f64` on the device.
    fn from_f64(x: f64) -> Self;
    /// `x as Self`.
    fn from_usize(x: usize) -> Self;
    /// `self as f64`.
    fn as_f64(self) -> f64;
    /// `self as f32`.
    fn as_f32(self) -> f32;
    /// `self.min(other)`, which ignores a NaN.
    fn lesser(self, other: Self) -> Self;
    /// `self.max(other)`, which ignores a NaN.
    fn greater(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($($ty:ident)*: $lowest:ident $highest:ident;)*) => {$($(
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Number for $ty {
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            const LOWEST: Self = $ty::$lowest;
            const HIGHEST: Self = $ty::$highest;

            fn from_f64(x: f64) -> Self {
                x as $ty
            }

            fn from_usize(x: usize) -> Self {
                x as $ty
            }

            fn as_f64(self) -> f64 {
                self as f64
            }

            fn as_f32(self) -> f32 {
                self as f32
            }

            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*)*};
}

numbers! {
    u8 u16 u32 u64 usize i8 i16 i32 i64 isize: MIN MAX;
    f32 f64: NEG_INFINITY INFINITY;
}

macro_rules! float {
    ($($($method:ident)* : $params:tt -> $result:ty, $wrap:expr;)*) => {
        /// `f32` or `f64`, with their own methods, so that one kernel serves both.
        ///
        /// ```
        /// use falx::{Float, prelude::*};
        ///
        /// fn normalise<T: Float>(queue: &Queue, x: &mut Buffer<T>) -> falx::Result<Event> {
        ///     let squares = queue.reduce(x.len(), Sum, kernel!(|i| x[i] * x[i]))?;
        ///     queue.parallel_for(x.len(), kernel!(|i| x[i] /= (*squares).sqrt()))
        /// }
        ///
        /// let mut x = Buffer::from(vec![3.0f32, 4.0]);
        /// normalise(&Queue::new()?, &mut x)?;
        /// assert_eq!(x.to_vec()?, [0.6, 0.8]);
        /// # Ok::<(), falx::Error>(())
        /// ```
        pub trait Float: Number + Neg<Output = Self> + super::operation::Whole + __FalxBuiltin {
            /// The distance from 1 to the next value.
            const EPSILON: Self;
            /// π.
            const PI: Self;
            $($(float!(@declare $method $params -> $result);)*)*
        }

        impl Float for f32 {
            const EPSILON: Self = f32::EPSILON;
            const PI: Self = std::f32::consts::PI;
            $($(float!(@define $method $params -> $result, $wrap);)*)*
        }

        impl Float for f64 {
            const EPSILON: Self = f64::EPSILON;
            const PI: Self = std::f64::consts::PI;
            $($(float!(@define $method $params -> $result, $wrap);)*)*
        }
    };
    (@declare $method:ident ($($param:ident: $ty:ty),*) -> $result:ty) => {
        #[doc = concat!("As [`f32::", stringify!($method), "`].")]
        fn $method(self, $($param: $ty),*) -> $result;
    };
    (@define $method:ident ($($param:ident: $ty:ty),*) -> $result:ty, $wrap:expr) => {
        #[inline(always)]
        fn $method(self, $($param: $ty),*) -> $result {
            $wrap(self).$method($($param),*)
        }
    };
}

float! {
    abs signum floor ceil round round_ties_even trunc fract sqrt cbrt recip log10 asin acos atan sinh cosh asinh acosh
    atanh to_degrees to_radians: () -> Self, identity;
    copysign hypot min max midpoint rem_euclid div_euclid: (other: Self) -> Self, identity;
    mul_add clamp: (a: Self, b: Self) -> Self, identity;
    powi: (n: i32) -> Self, identity;
    is_nan is_infinite is_finite is_normal is_sign_positive is_sign_negative: () -> bool, identity;
    exp exp2 exp_m1 ln ln_1p log2 sin cos tan tanh: () -> Self, Redirected::<_, false>;
    powf log atan2: (other: Self) -> Self, Redirected::<_, false>;
    sin_cos: () -> (Self, Self), Redirected::<_, false>;
}
