//! Large launches over one range, fused into one that runs each body in turn for each index.

use std::borrow::Cow;

use falx_compiler::{Sharing, Work};

use super::{Numbers, Parts, fused};
use crate::Queue;
use crate::kernel::capture::{Arguments, Memory};
use crate::kernel::launch::Bound;
use crate::kernel::task::Task;

pub(super) const MAX_LENGTH: usize = 16;
/// The most arguments of a fused kernel, well within every driver's limit on their size.
const MAX_ARGUMENTS: usize = 100;

/// Whether fusing can save more than holding costs.
pub(super) fn is_large(queue: &Queue, task: &Task<'_>) -> bool {
    let least = if queue.device().is_host() { 1 << 16 } else { 1 << 12 };
    // A kernel with private tallies has a launch shape of its own.
    task.body.items >= least && task.body.prepared.tallies.is_empty()
}

pub(super) fn join(parts: &Parts) -> Result<Work, falx_compiler::Error> {
    Work::chain(&parts.iter().map(|(part, numbers)| (&part.work, &numbers[..])).collect::<Vec<_>>())
}

/// The number of each of `bound`'s buffers among `all`, to which the new ones are added.
pub(super) fn number(all: &mut Arguments<'static>, bound: &Bound<'_>) -> Numbers {
    let numbers = bound.arguments.memories.iter().filter_map(Memory::storage).map(|storage| {
        all.memories.iter().position(|known| known.storage() == Some(storage)).unwrap_or_else(|| {
            all.memories.push(Memory::Buffer(Cow::Owned(storage.clone())));
            all.memories.len() - 1
        })
    });
    numbers.collect()
}

/// `before` and then `next` as one launch, if that means the same.
pub(super) fn extend(before: &Task<'static>, next: &Task<'_>) -> Option<Task<'static>> {
    let (first, second) = (&before.body, &next.body);
    if first.extent != second.extent
        || first.axes != second.axes
        || before.reducing.is_some()
        || [&first.proof, &second.proof].iter().any(|proof| proof.sharing.contains(&Sharing::Promised))
        || first.prepared.work.is_fast_math() != second.prepared.work.is_fast_math()
        || next.reducing.as_ref().is_some_and(|reducing| !reducing.operation.arguments.memories.is_empty())
    {
        return None;
    }
    let mut all = Arguments {
        params: [&first.arguments.params[..], &second.arguments.params].concat().into(),
        ..Arguments::default()
    };
    let [earlier, later] = [number(&mut all, first), number(&mut all, second)];
    if all.memories.len() + all.params.len() > MAX_ARGUMENTS || !later.iter().any(|memory| earlier.contains(memory)) {
        return None;
    }
    let prepared = fused(vec![(first.prepared, earlier.clone()), (second.prepared, later.clone())], false)?;
    let body = Bound::new(prepared, all, first.extent, first.axes).ok()?;
    let is_own = |memory: &usize| {
        !earlier.contains(memory) || matches!(body.proof.sharing[*memory], Sharing::ReadOnly | Sharing::Item)
    };
    if body.proof.open_checks() > 0 || !later.iter().all(is_own) {
        return None;
    }
    let stages = before.stages.iter().map(|stage| stage.renumbered(&earlier));
    let stages = stages.chain(next.stages.iter().map(|stage| stage.renumbered(&later))).collect();
    Some(Task {
        body,
        reducing: next.reducing.as_ref().map(|reducing| Box::new((**reducing).clone().into_owned())),
        stages,
    })
}
