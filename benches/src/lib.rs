//! What the benchmarks share.

pub mod c_math;
pub mod harness;
pub mod meter;
pub mod more;
pub mod raw;
pub mod suite;
