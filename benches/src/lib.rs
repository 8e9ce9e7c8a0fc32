//! What the benchmarks share.

pub mod harness;
pub mod meter;
pub mod raw;
