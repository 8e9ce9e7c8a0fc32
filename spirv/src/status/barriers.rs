//! Leaves no barrier under a condition, for drivers that miscompile those.
//!
//! PoCL copies what follows such a barrier for each way past it, and then sends all work-items the way of the first. That
//! loses a store as common as the one in `for (…) { done = …; barrier; if (last) break; barrier } if (done) store`, and
//! with nested loops the copying takes minutes. So such a kernel becomes the one loop of a [rendezvous](super::rendezvous).

use std::collections::HashMap;

use rspirv::spirv::Op;

use super::rendezvous::{self, Keep};
use crate::Result;
use crate::ir::{Function, Id, Module};

impl Module {
    /// Rewrites each kernel that may skip or repeat a barrier so that all its barriers are the same one.
    ///
    /// # Errors
    /// Fails if inlining makes the code too large.
    pub fn join_barriers(&mut self) -> Result<()> {
        let waiting = self.functions_reaching(|inst| self.is_group_wide(inst));
        self.flatten_kernels(&waiting, |module, _, kernel| {
            if !module.meets_once_at_each_barrier(kernel) {
                rendezvous::rewrite(module, kernel, Id::NONE, Keep::InMemory);
            }
        })
    }

    /// Whether every way through `kernel` passes each of its barriers exactly once.
    fn meets_once_at_each_barrier(&self, kernel: &Function) -> bool {
        let blocks = || kernel.blocks.iter().enumerate();
        let indices: HashMap<Id, usize> = blocks().map(|(index, block)| (block.label, index)).collect();
        // The blocks are sorted, so a way round or back over a barrier has an edge that spans it.
        let waits = Vec::from_iter(
            blocks()
                .filter(|(_, block)| block.insts.iter().any(|inst| self.is_group_wide(inst)))
                .map(|(index, _)| index),
        );
        let has_wait = |from: usize, to: usize| {
            waits.get(waits.partition_point(|&wait| wait < from)).is_some_and(|&wait| wait < to)
        };
        blocks().all(|(index, block)| {
            let returns_early =
                block.insts.last().is_some_and(|last| last.op == Op::Return) && has_wait(index + 1, usize::MAX);
            !returns_early
                && block
                    .successors()
                    .map(|label| indices[&label])
                    .all(|to| if to > index { !has_wait(index + 1, to) } else { !has_wait(to, index + 1) })
        })
    }
}
