//! Vectors and random numbers, for the host and for devices alike.

use std::ops::{Add, Mul, Sub};

use falx::prelude::*;

/// A point, a direction or a colour.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Vec3(pub f32, pub f32, pub f32);

#[device]
impl Vec3 {
    pub fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    pub fn unit(self) -> Self {
        self * (1.0 / self.dot(self).sqrt())
    }
}

#[device]
impl Add for Vec3 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[device]
impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

#[device]
impl Mul for Vec3 {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1, self.2 * other.2)
    }
}

#[device]
impl Mul<f32> for Vec3 {
    type Output = Self;

    fn mul(self, scale: f32) -> Self {
        self * Self(scale, scale, scale)
    }
}

/// A SplitMix64 generator.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Random(pub u64);

#[device]
impl Random {
    /// A number from 0 up to 1.
    pub fn uniform(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (bits >> 40) as f32 / 16_777_216.0
    }

    /// A unit vector, in any direction with the same chance.
    pub fn direction(&mut self) -> Vec3 {
        loop {
            let point = Vec3(self.uniform() - 0.5, self.uniform() - 0.5, self.uniform() - 0.5);
            if (1e-6..0.25).contains(&point.dot(point)) {
                return point.unit();
            }
        }
    }
}
