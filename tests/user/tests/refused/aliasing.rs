//! A buffer that a kernel writes is borrowed mutably.
#![allow(dead_code)]
use falx::prelude::*;

#[device]
fn exchange(a: &mut u32, b: &mut u32) {
    std::mem::swap(a, b);
}

#[derive(Clone, Copy, DeviceCopy)]
struct Counter(u32);

#[device]
impl Counter {
    fn advance(&mut self) {
        self.0 += 1;
    }
}

fn two_names(queue: &Queue, mut a: Buffer<u32>) {
    let alias = &a;
    let _ = queue.parallel_for(1, kernel!(|i| a[i] = alias[i + 1]));
}

fn two_borrows(queue: &Queue, mut a: Buffer<u32>) {
    let _ = queue.parallel_for(1, kernel!(|i| exchange(&mut a[i], &mut a[0])));
}

fn inner_kernel(queue: &Queue, mut a: Buffer<u32>) {
    let next = kernel!(|i: usize| a[i + 1]);
    let _ = queue.parallel_for(1, kernel!(|i| a[i] = next.call(i)));
}

fn guard_across_a_write(queue: &Queue, mut a: Buffer<u32>) -> u32 {
    let guard = a.read().unwrap();
    let _ = queue.parallel_for(1, kernel!(|i| a[i] = 1));
    guard[0]
}

fn guard_across_a_method_that_writes(queue: &Queue, mut a: Buffer<Counter>) -> u32 {
    let guard = a.read().unwrap();
    let _ = queue.parallel_for(1, kernel!(|i| a[i].advance()));
    guard[0].0
}

fn write_guard_across_a_read(queue: &Queue, mut a: Buffer<u32>) {
    let mut guard = a.write().unwrap();
    let _ = queue.reduce(1, Sum, kernel!(|i| a[i]));
    guard[0] = 1;
}

fn legal(queue: &Queue, mut a: Buffer<u32>, mut b: Buffer<u32>, mut counters: Buffer<Counter>) -> u32 {
    let _ = queue.parallel_for(1, kernel!(|i| exchange(&mut a[i], &mut b[0])));
    let _ = queue.parallel_for(1, kernel!(|i| counters[i].advance()));
    let (alias, guard, next) = (&a, a.read().unwrap(), kernel!(|i: usize| a[i + 1]));
    let _ = queue.parallel_for(1, kernel!(|i| b[i] = a[i] + alias[i + 1] + next.call(i)));
    guard[0]
}

fn main() {}
