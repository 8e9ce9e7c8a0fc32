//! Small launches, run by one work-group from a list with a barrier after each. That costs far less than a launch each.

use std::borrow::Cow;

use falx_compiler::{Extent, Work, step_words};

use super::chain::number;
use super::{Parts, fused};
use crate::Queue;
use crate::kernel::capture::{Arguments, Memory};
use crate::kernel::device;
use crate::kernel::launch::Bound;
use crate::kernel::task::Task;
use crate::seam::Storage;

/// Fewer launches do not pay for their list.
pub(super) const MIN_LENGTH: usize = 16;
const MAX_LENGTH: usize = 2048;
/// The most different kernels, or uses of one with other buffers, in a list.
const MAX_BODIES: usize = 8;
const MAX_BUFFERS: usize = 8;

/// Whether one group runs the launch about as soon as the whole device could start it.
pub(super) fn is_small(queue: &Queue, task: &Task<'_>) -> bool {
    let body = &task.body;
    (1..=2048).contains(&body.items)
        && body.axes == 1
        && body.items as f32 * body.prepared.cost <= 1e5
        && body.arguments.memories.len() <= MAX_BUFFERS
        && task.reducing.is_none()
        && !queue.device().is_host()
}

pub(super) fn join(parts: &Parts) -> Result<Work, falx_compiler::Error> {
    // Each launch in a list has had all its checks proved.
    let works = parts.iter().map(|(part, _)| part.work.specialise(&falx_compiler::Proof::default()));
    let works = works.collect::<Result<Vec<_>, _>>()?;
    Work::steps(&works.iter().zip(parts).map(|(work, (_, numbers))| (work, &numbers[..])).collect::<Vec<_>>())
}

/// The different bodies so far, each with its buffers.
#[derive(Default)]
pub(super) struct Steps {
    bodies: Vec<Bound<'static>>,
    length: usize,
}

fn storages<'b>(bound: &'b Bound<'_>) -> impl Iterator<Item = usize> + 'b {
    bound.arguments.memories.iter().filter_map(Memory::storage).map(Storage::id)
}

impl Steps {
    fn position(&self, bound: &Bound<'_>) -> Option<usize> {
        self.bodies
            .iter()
            .position(|known| std::ptr::eq(known.prepared, bound.prepared) && storages(known).eq(storages(bound)))
    }

    pub(super) fn admit(&mut self, task: &Task<'_>) -> bool {
        let is_fast = |bound: &Bound<'_>| bound.prepared.work.is_fast_math();
        if self.position(&task.body).is_none() {
            if self.bodies.len() == MAX_BODIES || self.bodies.iter().any(|known| is_fast(known) != is_fast(&task.body))
            {
                return false;
            }
            self.bodies.push(task.body.clone().into_owned());
            // A batch may start anywhere in a loop, and the same bodies should give the same kernel.
            self.bodies.sort_by_cached_key(|body| (body.prepared.name.clone(), storages(body).collect::<Vec<_>>()));
        }
        self.length += 1;
        self.length <= MAX_LENGTH
    }

    pub(super) fn whole<'t>(
        &self,
        queue: &Queue,
        launches: impl ExactSizeIterator<Item = &'t Task<'static>>,
    ) -> Option<Task<'static>> {
        if launches.len() < MIN_LENGTH {
            return None;
        }
        let mut all = Arguments::default();
        let prepared = fused(self.bodies.iter().map(|body| (body.prepared, number(&mut all, body))).collect(), true)?;
        let stride = step_words(self.bodies.iter().map(|body| body.arguments.params.len()));
        let mut list = Vec::with_capacity(launches.len() * stride);
        for Task { body, .. } in launches {
            list.extend([self.position(body)? as u64, body.items as u64]);
            list.extend_from_slice(&body.arguments.params);
            list.resize(list.len().next_multiple_of(stride), 0);
        }
        all.params.push(list.len() as u64);
        all.memories.push(Memory::Buffer(Cow::Owned(Storage::from_vec(list, None))));
        let group = [device::step_group(queue.device().facts()), 1, 1];
        let body = Bound::new(prepared, all, Extent { global: group, local: Some(group) }, 1).ok()?;
        Some(Task { body, reducing: None, stages: Default::default() })
    }
}
