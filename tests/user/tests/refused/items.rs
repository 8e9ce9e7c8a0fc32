//! What `#[device]` and the derive do not take.
#![allow(dead_code, unconditional_recursion)]
use falx::prelude::*;

#[device(inline)]
fn with_options() {}

#[device]
const LIMIT: u32 = 1;

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
async fn later() {}

#[device]
fn line() {}

#[derive(Clone, Copy, DeviceCopy)]
struct Meters(u32);

impl Meters {
    #[device]
    fn alone(self) {}
}

#[device]
impl Meters {
    fn halve(self) -> u32 {
        self.halve()
    }
}

#[device]
impl PartialEq for Meters {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn ne(&self, _: &Self) -> bool {
        true
    }
}

#[device]
impl std::ops::Deref for Meters {
    type Target = u32;

    fn deref(&self) -> &u32 {
        &self.0
    }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(Clone, Copy, DeviceCopy)]
union Bits {
    word: u32,
}

#[device]
trait Length {
    fn length(self) -> u32;
}

#[device]
impl Length for &Meters {
    fn length(self) -> u32 {
        self.0
    }
}

mod legal {
    use falx::prelude::*;

    const LIMIT: u32 = 1;

    #[device]
    fn factorial(n: u32) -> u32 {
        (LIMIT..=n).product()
    }

    #[derive(Clone, Copy, DeviceCopy)]
    #[repr(C)]
    struct Padded(u8, u32);

    #[device]
    impl Padded {
        fn line(self) -> u32 {
            self.1
        }
    }

    #[device]
    impl super::Length for Padded {
        fn length(self) -> u32 {
            self.1
        }
    }

    #[device]
    impl PartialEq for Padded {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }
}

fn main() {}
