//! The forms for GPUs with warps. A group takes one tile of the input, and each launch reads the input once.

mod look_back;
mod scan;
mod select;
mod sort;
mod team;
#[cfg(test)]
mod tests;

use falx_plugin::SubGroupKind;

pub(super) use self::scan::scan;
pub(super) use self::select::select;
pub(super) use self::sort::sort;
use self::team::Warps;
use crate::{DeviceCopy, Queue};

// Tuned on an H200. NVIDIA's OpenCL driver refuses groups of more than 8 warps for these kernels.
pub(super) type ForScan = Warps<8, 180, 32>;
pub(super) type ForSelect = Warps<8, 192, 32>;
pub(super) type ForKeys = Warps<8, 96, 4>;
pub(super) type ForPairs = Warps<8, 72, 4>;

/// The local memory that the largest tile needs.
const LOCAL_BYTES: u64 = 48 << 10;
/// The largest element that is kept in registers.
const LARGEST: usize = 64;

/// Whether the queue's device can run tiles of `T`. Such a device also goes on running a group that it has started.
pub(super) fn suit<T: DeviceCopy>(queue: &Queue) -> bool {
    let facts = queue.device().facts();
    let is_able = facts.sub_groups == SubGroupKind::Warp && facts.int64_atomics && facts.local_memory >= LOCAL_BYTES;
    is_able && (1..=LARGEST).contains(&size_of::<T>())
}
