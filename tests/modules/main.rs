//! Tests of the linker and the translator on what clang emits. They need no device.

#[cfg(unix)]
mod fuzz;
#[path = "../support/kernels.rs"]
mod kernels;
mod linking;
