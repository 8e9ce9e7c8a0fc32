//! Device code calls only what is marked.
#![allow(dead_code)]
use falx::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Unmarked(u32);
struct Undeclared(u32);

fn unmarked(x: u32) -> u32 {
    x
}

impl Unmarked {
    fn new() -> Self {
        Self(1)
    }

    fn value(self) -> u32 {
        self.0
    }
}

#[device]
trait Area {
    fn area(self) -> u32;
}

impl Area for Unmarked {
    fn area(self) -> u32 {
        self.0
    }
}

#[device]
fn refused(x: Unmarked) -> [u32; 4] {
    [unmarked(1), Unmarked::new().0, x.value(), Undeclared(1).0]
}

#[device]
struct Marked(u32);

#[device]
fn marked(x: u32) -> u32 {
    x
}

#[device]
impl Marked {
    fn new() -> Self {
        Self(1)
    }

    fn value(&self) -> u32 {
        self.0
    }
}

#[device]
impl Area for Marked {
    fn area(self) -> u32 {
        self.0
    }
}

#[device]
fn legal(x: Marked) -> [u32; 4] {
    [marked(1), Marked::new().0, x.value(), Marked(1).area()]
}

fn main() {}
