//! Launching a Rust kernel on the host, as the copy that rustc compiled or as [`lockstep`] code.
//!
//! Indices go unchecked where all are proved.

mod contest;
mod cpu;
mod group;
mod job;
mod lockstep;
mod panic;
mod plan;
mod sweep;

use std::ops::Range;

pub(super) use self::cpu::tuned;
pub(super) use self::group::Seat;
use self::job::Job;
pub(super) use self::job::{Context, Stage, Totals};
pub(super) use self::lockstep::Programs;
use self::plan::Plan;
pub use self::sweep::Runner;
pub(super) use self::sweep::rows;
use super::capture::Memory;
use super::launch::{Bound, Uses};
use super::task::{Reducing, Task};
use crate::math::redirect::Portability;
use crate::seam::{Access, HostLaunch, Origin, Storage, Use};
use crate::{Event, Limit, Queue, Result};

/// The instructions that a core runs in a nanosecond, counting its vectors.
const SPEED: f32 = 16.0;
/// The indices of a reduction that are combined into one partial result, from a costly body to a cheap one.
const BLOCKS: Range<usize> = 1 << 8..1 << 13;
const BLOCK_COST: f32 = 5e5;

pub(super) fn submit(queue: &Queue, task: &Task<'_>, origin: Origin) -> Result<Event> {
    let (bound, reducing) = (&task.body, task.reducing.as_deref());
    let group = bound.extent.local.map_or(1, |size| size.iter().fold(1, |all: usize, &len| all.saturating_mul(len)));
    let block = |cost| ((BLOCK_COST / cost) as usize).clamp(BLOCKS.start, BLOCKS.end).next_power_of_two();
    let (unit, operation) =
        reducing.map_or((group, None), |reducing| (block(reducing.own.cost), Some(&reducing.operation)));
    let partials = reducing.map(|Reducing { layout, .. }| {
        Storage::scratch((bound.items.div_ceil(unit) * layout.size()).max(1), layout.align())
    });
    let mut uses = Uses::new();
    task.add_uses(&mut uses)?;
    uses.extend(partials.as_ref().map(|storage| Use { storage, access: Access::Overwrite }));
    let (prepared, facts, optimise) = (bound.prepared, queue.device().facts(), queue.settings().optimize);
    let mut locals = Vec::new();
    if let Some(size) = bound.extent.local {
        super::device::check_group(facts, size, bound.axes)?;
        let bytes = (0..prepared.memories.len()).filter_map(|memory| bound.local_bytes(memory));
        Limit::LocalMemory.check(bytes.fold(0, usize::saturating_add), facts.local_memory)?;
        locals.extend(bound.arguments.memories.iter().map(|memory| match *memory {
            Memory::Local(len, element) => {
                std::alloc::Layout::from_size_align(element.size() * len, element.align()).ok()
            }
            Memory::Buffer(_) => None,
        }));
    }
    let stays_in_bounds = |each: &Bound<'_>| each.prepared.work.stays_in_bounds(&each.proof);
    let is_checked = !(optimise && stays_in_bounds(bound) && operation.is_none_or(stays_in_bounds));
    let operation_writes = operation.is_some_and(|each| each.prepared.memories.iter().any(|info| info.is_written));
    let unit_nanos =
        unit.min(bound.items.max(1)) as f32 * bound.proof.cost / if prepared.has_barrier { 1.0 } else { SPEED };
    let units = bound.items.div_ceil(unit);
    let Plan { parallel, grain, lockstep } = Plan::new(queue.settings(), bound, unit, unit_nanos, operation_writes)?;
    let launch = HostLaunch { name: &prepared.name, uses: &uses, units, unit_nanos, grain, parallel, origin };
    let (stages, operation, extent) = (task.stages.clone(), operation.map(|each| each.prepared), bound.extent);
    let math = Portability::of(&queue.settings().devicelib);
    let job =
        Job { stages, unit, prepared, operation, extent, locals, is_checked, is_serial: !parallel, math, lockstep };
    // SAFETY: the kernel reaches only its views, and the plan has threads share compiled code only where it cannot race.
    unsafe { queue.submit_host(launch, job) }
}
