//! Cuts an input into blocks, one for each work-item.

use crate::{DeviceKind, Event, Kernel, NdRange, Queue, Result, kernel};

/// Every block starts at a multiple of this.
pub(super) const ALIGNMENT: usize = 64;

/// A kernel that takes a block's number, and where the block starts and ends.
pub(super) trait Body: Kernel<(usize, usize, usize)> {}

impl<K: Kernel<(usize, usize, usize)>> Body for K {}

#[derive(Clone, Copy)]
pub(super) struct Blocks {
    /// There is at least one, which may be empty.
    pub count: usize,
    size: usize,
    len: usize,
    group: usize,
}

impl Blocks {
    /// Blocks that cover `len` elements, with at least `least` in all but the last.
    pub(super) fn new(queue: &Queue, len: usize, least: usize) -> Self {
        let facts = queue.device().facts();
        // A CPU's driver gives a core a whole group, and a core needs some microseconds of work to be worth waking.
        let (group, per_unit, worthwhile) = match facts.kind {
            DeviceKind::Cpu => (1, 4, 1 << 15),
            _ => (facts.max_group_size.min(facts.max_group_extent[0]).min(32), 256, 256),
        };
        let share = len.div_ceil(per_unit * facts.compute_units.max(1) as usize);
        let size = share.max(worthwhile).max(least).next_multiple_of(ALIGNMENT);
        Self { count: len.div_ceil(size).max(1), size, len, group }
    }

    /// Runs `body` for each block.
    pub(super) fn each(self, queue: &Queue, body: impl Body) -> Result<Event> {
        let Self { count, size, len, group } = self;
        let one = kernel!(|block: usize| body.call((block, block * size, len.min(block * size + size))));
        if queue.device().is_host() {
            // The host has loops for its widest vectors only where there are no groups.
            return queue.parallel_for(count, one);
        }
        let guarded = kernel!(|item: crate::NdItem<1>| {
            let [block] = item.global_id();
            if block < count {
                one.call(block);
            }
        });
        queue.parallel_for(NdRange::covering([count], [group]), guarded)
    }
}
