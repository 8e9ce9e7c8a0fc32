//! The operations that reductions and scans combine values with.

use std::ops::Add;

use super::data::Declared;
use super::{DeviceCopy, Number};
use crate::device;

/// An associative way to combine two values, with its identity.
///
/// [`Sum`], [`Product`], [`Min`] and [`Max`] work on numbers, and field by field on tuples and arrays. A tuple of
/// operations gives each field its own. For another, implement this with `#[device]`, or use [`Fold`](crate::Fold).
#[device]
pub trait Operation<T>: DeviceCopy {
    /// The value that changes nothing when it is combined with another.
    fn identity(self) -> T;
    /// `a` and then `b`.
    fn combine(self, a: T, b: T) -> T;
}

/// Adds. It also takes a struct that has `Default` and a `#[device]` impl of `Add`.
#[derive(Clone, Copy, Debug, crate::DeviceCopy)]
pub struct Sum;

/// Multiplies.
#[derive(Clone, Copy, Debug, crate::DeviceCopy)]
pub struct Product;

/// Keeps the least value. A NaN is ignored.
#[derive(Clone, Copy, Debug, crate::DeviceCopy)]
pub struct Min;

/// Keeps the greatest value. A NaN is ignored.
#[derive(Clone, Copy, Debug, crate::DeviceCopy)]
pub struct Max;

/// A type that is combined as one, and not field by field.
pub trait Whole {}

impl<T: Declared> Whole for T {}

macro_rules! whole {
    ($($ty:ty)*) => {$(impl Whole for $ty {})*};
}

whole!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

/// An operation that goes through tuples and arrays.
pub trait Fieldwise {}

macro_rules! operations {
    ($($operation:ident [$($bounds:tt)*] $identity:expr, |$a:ident, $b:ident| $combine:expr;)*) => {$(
        impl Fieldwise for $operation {}

        #[device]
        impl<T: $($bounds)*> Operation<T> for $operation {
            fn identity(self) -> T {
                $identity
            }

            fn combine(self, $a: T, $b: T) -> T {
                $combine
            }
        }
    )*};
}

operations! {
    Sum [Whole + DeviceCopy + Default + Add<Output = T>] T::default(), |a, b| a + b;
    Product [Number] T::ONE, |a, b| a * b;
    Min [Number] T::HIGHEST, |a, b| a.lesser(b);
    Max [Number] T::LOWEST, |a, b| a.greater(b);
}

#[device]
impl<O: Fieldwise + Operation<T>, T: DeviceCopy, const N: usize> Operation<[T; N]> for O {
    fn identity(self) -> [T; N] {
        [<O as Operation<T>>::identity(self); N]
    }

    fn combine(self, a: [T; N], b: [T; N]) -> [T; N] {
        std::array::from_fn(|k| <O as Operation<T>>::combine(self, a[k], b[k]))
    }
}

macro_rules! tuples {
    ($(($($k:tt $value:ident $operation:ident),*))*) => {$(
        #[device]
        impl<O: Fieldwise $(+ Operation<$value>)*, $($value),*> Operation<($($value,)*)> for O {
            fn identity(self) -> ($($value,)*) {
                ($(<O as Operation<$value>>::identity(self),)*)
            }

            fn combine(self, a: ($($value,)*), b: ($($value,)*)) -> ($($value,)*) {
                ($(<O as Operation<$value>>::combine(self, a.$k, b.$k),)*)
            }
        }

        #[device]
        impl<$($value, $operation: Operation<$value>),*> Operation<($($value,)*)> for ($($operation,)*) {
            fn identity(self) -> ($($value,)*) {
                ($(self.$k.identity(),)*)
            }

            fn combine(self, a: ($($value,)*), b: ($($value,)*)) -> ($($value,)*) {
                ($(self.$k.combine(a.$k, b.$k),)*)
            }
        }
    )*};
}

tuples!((0 A P, 1 B Q) (0 A P, 1 B Q, 2 C R) (0 A P, 1 B Q, 2 C R, 3 D S));
