//! Scan, select, sort, arg-min and arg-max, written as ordinary kernels.
//!
//! The first three have two forms. In [`blocks`], each work-item runs through a stretch of the input, and only the end of
//! a launch makes one wait for another: it is right on any device, and it is the fast form on a CPU. In [`tiles`], the
//! warps of an NVIDIA GPU share a stretch, and pass their totals to the groups after them within one launch.

mod blocks;
mod extreme;
mod key;
mod scan;
mod select;
mod sort;
mod tiles;

pub use key::SortKey;

use crate::{Error, Result};

/// Refuses two buffers that must be as long as each other and are not. `what` names them.
fn check_lengths(what: [&str; 2], lens: [usize; 2]) -> Result<()> {
    let ([first, second], [first_len, second_len]) = (what, lens);
    if first_len == second_len {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "the {first} and the {second} must be of one length, but have {first_len} and {second_len} elements"
    )))
}
