//! A type error shows once, as it would outside a kernel.
#![allow(dead_code)]
use falx::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Point {
    x: f32,
}

#[device]
impl Point {
    fn scaled(self, by: f32) -> f32 {
        self.x * by
    }
}

#[device]
fn half(x: f32) -> f32 {
    x / 2.0
}

#[device]
fn wrong_result(x: f32) -> u32 {
    x * 2.0
}

fn refused(queue: &Queue, a: &Buffer<f32>, n: &Buffer<u32>, p: Point, out: &mut Buffer<f32>) {
    let _ = queue.parallel_for(1, kernel!(|i| {
        out[i] = 1;
        out[i] = n[i] + 1;
        let _declared: u32 = half(a[i]);
        out[i] = half(n[i]);
        out[i] = p.scaled(2);
        out[i] = p.scale(2.0);
        out[i] = Point { x: 1 }.x;
        out[i] = Point { x: 1.0 }.y;
        if a[i] > 0 {}
        out[i] = if i > 0 { a[i] } else { 0 };
        out[i] = match i { 0 => 1.0, _ => n[i] + 1 };
        out[i] = (0..3).map(|k| n[k]).sum::<u32>();
        out[i] = (0..3).fold(0.0, |_, k| n[k]);
        let _mixed = [1.0, a[i], 2];
    }));
}

fn legal(queue: &Queue, a: &Buffer<f32>, n: &Buffer<u32>, p: Point, out: &mut Buffer<f32>) {
    let _ = queue.parallel_for(1, kernel!(|i| {
        out[i] = 1.0;
        out[i] = (n[i] + 1) as f32;
        let _declared: f32 = half(a[i]);
        out[i] = half(n[i] as f32);
        out[i] = p.scaled(2.0);
        out[i] = Point { x: 1.0 }.x;
        if a[i] > 0.0 {}
    }));
}

fn main() {}
