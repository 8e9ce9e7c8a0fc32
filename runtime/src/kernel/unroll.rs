//! Loops that a device runs as straight code.

use crate::device;

/// Calls `body` for each number below `count`, with no loop on a device. A work-item's arrays that are indexed by that
/// number can then stay in registers.
///
/// A kernel is refused unless `count` is at most 1024 and is computed from constants alone.
///
/// ```
/// use falx::{prelude::*, unrolled};
///
/// let mut sums = Buffer::<u32>::zeroed(2)?;
/// Queue::new()?.parallel_for(2, kernel!(|i| unrolled(4, |k| sums[i] += k)))?;
/// assert_eq!(sums.to_vec()?, [6, 6]);
/// # falx::Result::Ok(())
/// ```
#[device]
pub fn unrolled(count: u32, body: impl FnMut(u32)) {
    [count].__falx_unrolled(body);
}

/// The host's code for the method that the compiler knows by this name.
trait Unrolled {
    fn __falx_unrolled(self, body: impl FnMut(u32));
}

impl Unrolled for [u32; 1] {
    #[inline(always)]
    fn __falx_unrolled(self, body: impl FnMut(u32)) {
        (0..self[0]).for_each(body);
    }
}
