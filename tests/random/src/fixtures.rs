//! The types and device functions that generated kernels use.
#![allow(dead_code, reason = "a small set may leave some out")]

use std::ops::Add;

pub(crate) use falx::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, DeviceCopy)]
#[repr(u8)]
pub(crate) enum Shape {
    #[default]
    Dot = 7,
    Line(u8, u64) = 2,
    Tile {
        side: u8,
        depth: f32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceCopy)]
pub(crate) struct Pair<T> {
    pub a: T,
    pub b: T,
}

#[device]
impl<T: Copy + PartialOrd> Pair<T> {
    pub(crate) fn new(a: T, b: T) -> Self {
        Self { a, b }
    }

    pub(crate) fn flip(&mut self) {
        std::mem::swap(&mut self.a, &mut self.b);
    }

    pub(crate) fn flipped(mut self) -> Self {
        self.flip();
        self
    }

    pub(crate) fn greater(&self) -> T {
        larger(self.a, self.b)
    }

    pub(crate) fn side(&mut self, first: bool) -> &mut T {
        if first { &mut self.a } else { &mut self.b }
    }
}

#[device]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { a: self.a + other.b, b: self.b + other.a }
    }
}

#[device]
pub(crate) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[device]
pub(crate) fn twice<T>(f: impl Fn(T) -> T, x: T) -> T {
    f(f(x))
}

#[device]
pub(crate) fn either<'a, T>(first: bool, a: &'a T, b: &'a T) -> &'a T {
    if first { a } else { b }
}

#[device]
pub(crate) fn later<T>(a: Option<T>, b: Option<T>) -> Option<T> {
    a?;
    b
}

/// Folds a value into a hash, by which a kernel gives all its variables as one result.
#[device]
pub(crate) trait Digest {
    fn digest(&self, hash: u64) -> u64;
}

macro_rules! digests {
    ($($($ty:ty),+ => |$this:ident| $word:expr;)*) => {$($(
        #[device]
        impl Digest for $ty {
            fn digest(&self, hash: u64) -> u64 {
                let $this = *self;
                hash.rotate_left(7).wrapping_add($word)
            }
        }
    )+)*};
}

digests! {
    u8, u16, u32, usize, i8, i16, i32, i64, isize, bool => |x| x as u64;
    u64 => |x| x;
    f32 => |x| if x.is_nan() { 1 } else { x.to_bits() as u64 };
    f64 => |x| if x.is_nan() { 1 } else { x.to_bits() };
    Shape => |shape| match shape {
        Shape::Dot => 1,
        Shape::Line(a, b) => (a, b).digest(2),
        Shape::Tile { side, depth } => (side, depth).digest(3),
    };
}

#[device]
impl<A: Digest, B: Digest> Digest for (A, B) {
    fn digest(&self, hash: u64) -> u64 {
        self.1.digest(self.0.digest(hash))
    }
}

#[device]
impl<T: Digest> Digest for Pair<T> {
    fn digest(&self, hash: u64) -> u64 {
        self.b.digest(self.a.digest(hash))
    }
}

#[device]
impl<T: Digest, const N: usize> Digest for [T; N] {
    fn digest(&self, hash: u64) -> u64 {
        self.iter().fold(hash, |hash, element| element.digest(hash))
    }
}

#[device]
impl<T: Digest> Digest for Option<T> {
    fn digest(&self, hash: u64) -> u64 {
        self.as_ref().map_or(!hash, |inner| inner.digest(hash))
    }
}
