//! Device code in a crate of its own, in the 2021 edition and under the strictest lints.
//!
//! ```
//! use falx::prelude::*;
//! use falx_user::{Field, Sphere, Vec3};
//!
//! #[device]
//! fn above(z: f32) -> Vec3<f32> {
//!     Vec3::new(0.0, 0.0, z)
//! }
//!
//! let (sphere, mut out) = (Sphere { radius: 1.0 }, Buffer::zeroed(2)?);
//! Queue::new()?.parallel_for(2, kernel!(|i| out[i] = sphere.distance(above(i as f32 * 4.0))))?;
//! assert_eq!(out.to_vec()?, [-1.0, 3.0]);
//! # Ok::<(), falx::Error>(())
//! ```
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations, rust_2018_idioms, unused_qualifications)]
#![deny(clippy::pedantic)]

#[rustfmt::skip]
#[path = "saved on Windows é.rs"]
pub mod windows;

use std::ops::{Add, Mul, Sub};

use falx::prelude::*;
use falx::Float;

/// A vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Vec3<T>(pub [T; 3]);

#[device]
impl<T: Float> Vec3<T> {
    /// The origin.
    pub const ZERO: Self = Self([T::ZERO; 3]);

    /// From its parts.
    #[must_use]
    pub const fn new(x: T, y: T, z: T) -> Self {
        Self([x, y, z])
    }

    /// The Euclidean length.
    #[must_use]
    pub fn length(self) -> T {
        self.0.iter().map(|&part| part * part).sum::<T>().sqrt()
    }

    fn with(self, other: Self, f: impl Fn(T, T) -> T) -> Self {
        Self(core::array::from_fn(|k| f(self.0[k], other.0[k])))
    }
}

#[device]
impl<T: Float> Add for Vec3<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(other, |a, b| a + b)
    }
}

#[device]
impl<T: Float> Sub for Vec3<T> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.with(other, T::sub)
    }
}

#[device]
impl<T: Float> Mul<T> for Vec3<T> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0.map(|part| part * factor))
    }
}

/// A signed distance field.
#[device]
pub trait Field {
    /// How far `point` is outside.
    fn distance(&self, point: Vec3<f32>) -> f32;

    /// Whether `point` is inside.
    fn contains(&self, point: Vec3<f32>) -> bool {
        self.distance(point) < 0.0
    }
}

/// A ball about the origin.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Sphere {
    /// Its radius.
    pub radius: f32,
}

#[device]
impl Field for Sphere {
    fn distance(&self, point: Vec3<f32>) -> f32 {
        (point - Vec3::ZERO).length() - self.radius
    }
}

/// Horner's rule.
#[device]
#[must_use]
pub fn polynomial<T, const N: usize>(coefficients: &[T; N], x: T) -> T
where
    T: Add<Output = T> + Mul<Output = T> + Copy,
{
    coefficients[1..].iter().fold(coefficients[0], |sum, &next| private::step(sum, x, next))
}

mod private {
    use std::ops::{Add, Mul};

    #[falx::device]
    pub(super) fn step<T: Add<Output = T> + Mul<Output = T>>(sum: T, x: T, next: T) -> T {
        sum * x + next
    }
}

/// Counts the points inside a caller's field.
///
/// # Errors
/// If the device fails.
pub fn count_inside(queue: &Queue, field: impl Field + DeviceCopy, points: &Buffer<Vec3<f32>>) -> falx::Result<u32> {
    queue.reduce(points.len(), Sum, kernel!(|i| u32::from(field.contains(points[i]))))?.get()
}

/// Replaces each element by what a caller's device function makes of it.
///
/// # Errors
/// If `f` is no device function.
pub fn apply<T: DeviceCopy>(queue: &Queue, data: &mut Buffer<T>, f: impl Fn(T) -> T + Copy) -> falx::Result<Event> {
    queue.parallel_for(data.len(), kernel!(|i| data[i] = (f)(data[i])))
}
