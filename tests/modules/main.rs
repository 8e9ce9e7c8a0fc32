//! Tests of the linker and the translator on what clang emits. They need no device.

mod fuzz;
#[path = "../support/kernels.rs"]
mod kernels;
mod linking;
