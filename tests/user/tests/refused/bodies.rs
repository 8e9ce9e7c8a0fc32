//! What a kernel's body cannot do.
#![allow(unused_macros)]
use falx::prelude::*;

macro_rules! launch {
    ($out:ident, $step:ident, $($kernel:expr,)*) => {$({
        let ($out, $step) = (&mut Buffer::<u32>::zeroed(1).unwrap(), 1u32);
        let _ = (Queue::new().unwrap().parallel_for(1, $kernel), &$out, $step);
    })*};
}

macro_rules! double {
    ($x:expr) => {
        2 * $x
    };
}

fn refused() {
    launch! { out, step,
        kernel!(out[0] = 1),
        kernel!(fast, |i| out[i] = 1),
        kernel!(|i| step += out[i]),
        kernel!(|i| out[i] = vec![1][i]),
        kernel!(|i| out[i] = *Box::new(1)),
        kernel!(|i| out[i] = [1].to_vec()[i]),
        kernel!(|i| out[i] = (&|| 1 as u32) as &dyn Fn() -> u32),
        kernel!(|i| _ = &raw const out[i]),
        kernel!(|i| { let _address: *const u32 = &out[i]; }),
        kernel!(|i| out[i] = async { 1 }),
        kernel!(|i| out[i] = double!(1)),
        kernel!(|i| { #[cfg(unix)] let x = 1; out[i] = x }),
        kernel!(|i| out[i] = 'a' as u32),
        kernel!(|i| out[i] = 0x1_0000_0000_0000_0000 % 7),
        kernel!(|i| out[i] = match "a" { "a" => 1, _ => 0 }),
        kernel!(|i| out[i] = match 2 { double!(1) => 1, _ => 0 }),
        kernel!(|i| (out[i], ..) = (1, 2)),
        kernel!(|i| assert_eq!(out[i])),
        kernel!(|i| panic!(concat!("at ", "{}"), i)),
    }
}

fn legal() {
    launch! { out, step,
        kernel!(|_| out[0] = 1),
        kernel!(fast_math, |i| out[i] = 1),
        kernel!(|i| { let mut own = step; own += out[i]; out[i] = own }),
        kernel!(|i| out[i] = [1][i]),
        kernel!(|i| out[i] = (|| 1)()),
        kernel!(|i| { let _element: &u32 = &out[i]; }),
        kernel!(|i| out[i] = if cfg!(unix) { 1 } else { 2 }),
        kernel!(|i| out[i] = b'a' as u32),
        kernel!(|i| out[i] = (0xffff_ffff_ffff_ffff_u64 % 7) as u32),
        kernel!(|i| out[i] = match b'a' { b'a' => 1, _ => 0 }),
        kernel!(|i| (out[i], _) = (1, 2)),
        kernel!(|i| assert_eq!(out[i], 0)),
        kernel!(|i| panic!("at {}", i)),
    }
}

fn main() {
    refused();
    legal();
}
