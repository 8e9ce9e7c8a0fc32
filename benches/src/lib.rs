//! What the benchmarks share.

pub mod harness;
