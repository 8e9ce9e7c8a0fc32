//! What the benchmarks share.

pub mod harness;
pub mod more;
pub mod suite;
pub mod meter;
pub mod raw;
