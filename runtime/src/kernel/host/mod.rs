//! Launching a Rust kernel on the host, where the copy that rustc compiled runs, or [`lockstep`] code if that is faster.
//!
//! Threads run side by side only where the proof shows that no item touches what another writes; otherwise one thread
//! runs all. Indices go unchecked where all are proved.

mod contest;
mod cpu;
mod group;
mod lockstep;
mod panic;
mod sweep;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use falx_compiler::{Extent, Sharing};
use smallvec::SmallVec;

use self::contest::Side;
pub(super) use self::cpu::tuned;
pub(super) use self::group::Seat;
use self::lockstep::Machine;
pub(super) use self::lockstep::Programs;
pub use self::sweep::Runner;
pub(super) use self::sweep::rows;
use super::capture::{Attachments, Capture, Memory};
use super::launch::{Bound, Uses};
use super::prepared::Prepared;
use super::task::{Reducing, Task};
use crate::math::redirect::Portability;
use crate::seam::{Access, HostJob, HostLaunch, Origin, Storage, Use};
use crate::{Event, Failure, HostEngine, Limit, Queue, Result};

/// The instructions that a core runs in a nanosecond, counting its vectors.
const SPEED: f32 = 16.0;
/// A cheap kernel whose atomics aim at less memory than this runs on one thread, where they cost nothing.
const CONTENDED_BYTES: usize = 1 << 20;

/// The work, in nanoseconds, that is enough to time.
const TRIAL_NANOS: f32 = 4_000.0;

type Outcome = Result<(), Box<Failure>>;

/// Runs some units of a launch.
pub(super) type Entry = unsafe fn(&Context<'_>, Range<usize>);

/// The items that each stage of a fused launch runs before the next does, while their data is in the cache.
const TILE: usize = 2048;
/// The indices of a reduction that are combined into one partial result, from a costly body to a cheap one.
const BLOCKS: Range<usize> = 1 << 8..1 << 13;
const BLOCK_COST: f32 = 5e5;

/// What a reduction has besides its entry.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    /// Does what the entry would, with the values that lockstep code has left in the context.
    pub absorb: Entry,
    /// Runs once, after all units.
    pub finish: Entry,
}

/// A kernel's views and its code, with their types forgotten.
#[derive(Clone)]
pub(super) struct Stage {
    views: SmallVec<[MaybeUninit<u8>; 128]>,
    entry: Entry,
    totals: Option<Totals>,
    /// In a fused launch, the place of each of its buffers among the uses.
    buffers: Option<Box<[usize]>>,
}

impl Stage {
    /// # Safety
    /// The entries expect these views, and the stage goes into a task with the kernel that they belong to.
    #[inline]
    pub(super) unsafe fn new<V: Copy>(views: V, entry: Entry, totals: Option<Totals>) -> Self {
        // SAFETY: any bytes are `MaybeUninit`s.
        let bytes = unsafe { std::slice::from_raw_parts(std::ptr::from_ref(&views).cast(), size_of::<V>()) };
        Self { views: SmallVec::from_slice(bytes), entry, totals, buffers: None }
    }

    /// The stage for a launch in which the buffers of its own have these numbers.
    pub(super) fn renumbered(&self, numbers: &[usize]) -> Self {
        let buffers =
            self.buffers.as_ref().map_or_else(|| numbers.into(), |own| own.iter().map(|&k| numbers[k]).collect());
        Self { buffers: Some(buffers), ..self.clone() }
    }
}

/// What one thread needs to run its part of a launch.
pub struct Context<'a> {
    job: &'a Job,
    stage: &'a Stage,
    /// The address of each buffer, in the order of the kernel's captures. A reduction's result and its partial
    /// results come last.
    pub(super) buffers: &'a [*mut u8],
    /// For [`Totals::absorb`], the leaves of each item's value.
    pub(super) values: &'a [u64],
    /// The global and local ids of the item that is running, once it has panicked.
    pub(super) at: Cell<[[usize; 3]; 2]>,
}

impl Context<'_> {
    #[inline(always)]
    pub(super) fn extent(&self) -> Extent {
        self.job.extent
    }

    /// The items of a reduction that are combined into one partial result.
    #[inline(always)]
    pub(super) fn block(&self) -> usize {
        self.job.unit
    }

    #[inline(always)]
    pub(super) fn is_checked(&self) -> bool {
        self.job.is_checked
    }

    /// # Safety
    /// The code was made with views of this type, and `pointers` holds the address of each of their memories.
    #[inline(always)]
    pub(super) unsafe fn views<C: Capture>(&self, pointers: &[*mut u8], is_checked: bool) -> C::View {
        let mut memories = Attachments { pointers: pointers.iter(), is_checked, is_serial: self.job.is_serial };
        // SAFETY: the caller's promise.
        unsafe {
            let mut views = self.stage.views.as_ptr().cast::<C::View>().read_unaligned();
            C::attach(&mut views, &mut memories);
            views
        }
    }
}

struct Job {
    stages: SmallVec<[Stage; 1]>,
    /// The items in one unit.
    unit: usize,
    prepared: &'static Prepared,
    /// The operation of a reduction, which can fail too.
    operation: Option<&'static Prepared>,
    extent: Extent,
    /// For each captured memory, the layout of a group's copy if it is local.
    locals: Vec<Option<std::alloc::Layout>>,
    is_checked: bool,
    is_serial: bool,
    math: Portability,
    lockstep: Option<Box<Lockstep>>,
}

/// The other way to run a job.
struct Lockstep {
    launch: lockstep::Launch,
    /// The units that each side runs in a trial; `None` if the compiled code is not to run at all.
    trial: Option<[usize; 2]>,
}

impl Job {
    fn call(&self, stage: &Stage, entry: Entry, all: &[*mut u8], units: Range<usize>, values: &[u64]) -> Outcome {
        let outputs = &all[all.len() - if self.operation.is_some() { 2 } else { 0 }..];
        let own = stage.buffers.as_ref().map(|own| own.iter().map(|&k| all[k]).chain(outputs.iter().copied()));
        let own = own.map(SmallVec::<[_; 12]>::from_iter);
        let context = Context { job: self, stage, buffers: own.as_deref().unwrap_or(all), values, at: Cell::default() };
        // SAFETY: `Stage::new` requires that the entry fits the views and the buffers.
        self.math
            .during(|| panic::catch(|| unsafe { entry(&context, units) }))
            .map_err(|caught| Box::new(caught.explain(self, context.at.get())))
    }

    fn items_of(&self, units: Range<usize>) -> Range<usize> {
        units.start * self.unit..self.extent.global.iter().product::<usize>().min(units.end * self.unit)
    }

    fn run_compiled(&self, buffers: &[*mut u8], units: Range<usize>) -> Outcome {
        let Some((last, earlier)) = self.stages.split_last() else { return Ok(()) };
        if earlier.is_empty() {
            return self.call(last, last.entry, buffers, units, &[]);
        }
        let step = TILE.div_ceil(self.unit);
        for tile in units.clone().step_by(step).map(|start| start..units.end.min(start + step)) {
            earlier
                .iter()
                .try_for_each(|stage| self.call(stage, stage.entry, buffers, self.items_of(tile.clone()), &[]))?;
            self.call(last, last.entry, buffers, tile, &[])?;
        }
        Ok(())
    }

    fn run_in_lockstep(&self, machine: &mut Machine<'_>, buffers: &[*mut u8], mut units: Range<usize>) -> Outcome {
        let mut values = Vec::new();
        let Some(stage @ Stage { totals: Some(totals), .. }) = self.stages.last() else {
            return machine.run(units, &mut values);
        };
        units.try_for_each(|block| {
            values.clear();
            machine.run(self.items_of(block..block + 1), &mut values)?;
            self.call(stage, totals.absorb, buffers, block..block + 1, &values)
        })
    }
}

impl HostJob for Job {
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Outcome {
        let Some(Lockstep { launch, trial }) = self.lockstep.as_deref() else {
            return self.run_compiled(buffers, units);
        };
        let mut machine = None;
        let mut run = |side, units| match side {
            Side::Compiled => self.run_compiled(buffers, units),
            Side::Lockstep => {
                // SAFETY: the launch's uses start with its body's buffers.
                self.run_in_lockstep(
                    machine.get_or_insert_with(|| unsafe { Machine::new(launch, buffers) }),
                    buffers,
                    units,
                )
            }
        };
        match *trial {
            Some(trial) => launch.program.contest.run(units, trial, run),
            None => run(Side::Lockstep, units),
        }
    }

    fn finish(&self, buffers: &[*mut u8]) -> Outcome {
        let mut reductions = self.stages.iter().filter_map(|stage| Some((stage, stage.totals?)));
        reductions.try_for_each(|(stage, totals)| self.call(stage, totals.finish, buffers, 0..0, &[]))
    }
}

/// Whether threads may, and should, share a launch.
fn is_parallel(bound: &Bound<'_>) -> bool {
    let is_cheap = bound.prepared.cost < 100.0;
    bound.proof.sharing.iter().zip(&bound.arguments.memories).all(|pair| match pair {
        (Sharing::Atomic, Memory::Buffer(storage)) => !is_cheap || storage.bytes() >= CONTENDED_BYTES,
        (sharing, _) => *sharing != Sharing::Any,
    })
}

pub(super) fn submit(queue: &Queue, task: &Task<'_>, origin: Origin) -> Result<Event> {
    let (bound, reducing) = (&task.body, task.reducing.as_deref());
    let group = bound.extent.local.map_or(1, |size| size.iter().fold(1, |all: usize, &len| all.saturating_mul(len)));
    let block = |cost| ((BLOCK_COST / cost) as usize).clamp(BLOCKS.start, BLOCKS.end).next_power_of_two();
    let (unit, operation) =
        reducing.map_or((group, None), |reducing| (block(reducing.cost), Some(&reducing.operation)));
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
    let parallel = is_parallel(bound) && !operation_writes;
    let unit_nanos =
        unit.min(bound.items.max(1)) as f32 * bound.proof.cost / if prepared.has_barrier { 1.0 } else { SPEED };
    let (units, mut grain) = (bound.items.div_ceil(unit), 1);
    let lockstep = prepared.programs.choose(queue.settings(), bound, units as f32 * unit_nanos)?.map(|program| {
        let (batch, enough) =
            (program.batch().div_ceil(unit), ((TRIAL_NANOS / unit_nanos) as usize).max(1).next_power_of_two());
        let trial = (queue.settings().host_engine == HostEngine::Auto).then_some([enough, enough.max(batch)]);
        if trial.is_none() || program.contest.leader() == Side::Lockstep {
            grain = batch.min(units.div_ceil(falx_host::threads()));
        }
        Box::new(Lockstep { launch: lockstep::Launch::new(program, bound, parallel), trial })
    });
    let launch = HostLaunch { name: &prepared.name, uses: &uses, units, unit_nanos, grain, parallel, origin };
    let (stages, operation, extent) = (task.stages.clone(), operation.map(|each| each.prepared), bound.extent);
    let math = Portability::of(&queue.settings().devicelib);
    let job =
        Job { stages, unit, prepared, operation, extent, locals, is_checked, is_serial: !parallel, math, lockstep };
    // SAFETY: the kernel reaches only its views, and the job is parallel only where the proof shows that it cannot race.
    unsafe { queue.submit_host(launch, job) }
}
