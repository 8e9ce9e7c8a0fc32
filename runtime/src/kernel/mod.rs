//! Kernels written in Rust.

mod data;

pub use data::DeviceCopy;
