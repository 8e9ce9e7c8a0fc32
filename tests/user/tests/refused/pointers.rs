//! No address of the host's reaches a device.
#![allow(dead_code)]
use falx::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Link {
    next: *const u32,
}

fn vector(queue: &Queue, data: Vec<u32>) {
    let _ = queue.reduce(1, Sum, kernel!(|i| data[i]));
}

fn pointer(queue: &Queue, address: *const u32) {
    let _ = queue.parallel_for(1, kernel!(|_| _ = address));
}

fn references() {
    let _ = Buffer::<&'static u32>::zeroed(1);
}

#[derive(Clone, Copy, DeviceCopy)]
struct Position {
    next: usize,
}

fn legal(queue: &Queue, data: Vec<u32>, position: &Position) {
    let data = Buffer::from(data);
    let _ = queue.reduce(1, Sum, kernel!(|i| data[i + position.next]));
}

fn main() {}
