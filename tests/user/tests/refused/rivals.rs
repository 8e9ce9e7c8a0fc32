//! A device never runs another method than the one that Rust takes.
#![allow(dead_code)]
use falx::prelude::*;

trait Length {
    fn len(&self) -> usize {
        100
    }

    fn abs(&self) -> f32 {
        100.0
    }
}

impl Length for [f32; 3] {}
impl Length for f32 {}

#[derive(Clone, Copy, DeviceCopy)]
struct Point(u32);

#[device]
impl Point {
    fn weight(&self) -> u32 {
        self.0
    }
}

#[device]
trait Weight: Sized {
    fn weight(self) -> u32 {
        100
    }
}

#[device]
impl Weight for Point {}

#[device]
trait Depth {
    fn depth(&self) -> u32;
}

#[device]
impl Depth for Point {
    fn depth(&self) -> u32 {
        0
    }
}

#[device]
impl Depth for &Point {
    fn depth(&self) -> u32 {
        1
    }
}

#[device]
fn refused(vector: [f32; 3], x: &f32, point: Point, twice: &&Point) -> (usize, f32, u32, u32) {
    (vector.len(), x.abs(), point.weight(), twice.depth())
}

#[device]
fn legal(vector: [f32; 4], x: f32, point: Point, once: &Point) -> (usize, f32, u32, u32) {
    (vector.len(), x.abs(), once.weight() + Weight::weight(point), once.depth())
}

fn main() {}
