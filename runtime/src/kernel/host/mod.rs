//! Launching a Rust kernel on the host, where the copy that rustc compiled runs.
//!
//! Threads run side by side only where the proof shows that no item touches what another writes; otherwise one thread
//! runs all. Indices go unchecked where all are proved.

mod group;
mod panic;
mod sweep;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use falx_compiler::{Extent, Sharing};
use smallvec::SmallVec;

pub(super) use self::group::Seat;
pub use self::sweep::Runner;
pub(super) use self::sweep::{rows, tuned};
use super::capture::{Attachments, Capture, Memory};
use super::launch::{Bound, Uses};
use super::prepared::Prepared;
use super::task::{Reducing, Task};
use crate::math::redirect::Portability;
use crate::seam::{Access, HostJob, HostLaunch, Origin, Storage, Use};
use crate::{Event, Failure, Limit, Queue, Result};

/// The instructions that a core runs in a nanosecond, counting its vectors.
const SPEED: f32 = 16.0;
/// A cheap kernel whose atomics aim at less memory than this runs on one thread, where they cost nothing.
const CONTENDED_BYTES: usize = 1 << 20;

/// Runs some units of a launch.
pub(super) type Entry = unsafe fn(&Context<'_>, Range<usize>);

/// The items that each stage of a fused launch runs before the next does, while their data is in the cache.
const TILE: usize = 2048;
/// The indices of a reduction that are combined into one partial result.
pub(super) const BLOCK: usize = 1 << 13;

/// A kernel's views and its code, with their types forgotten.
#[derive(Clone)]
pub(super) struct Stage {
    views: SmallVec<[MaybeUninit<u8>; 128]>,
    entry: Entry,
    /// Runs once, after all units.
    finish: Option<Entry>,
    /// In a fused launch, the place of each of its buffers among the uses.
    buffers: Option<Box<[usize]>>,
}

impl Stage {
    /// # Safety
    /// The entries expect these views, and the stage goes into a task with the kernel that they belong to.
    #[inline]
    pub(super) unsafe fn new<V: Copy>(views: V, entry: Entry, finish: Option<Entry>) -> Self {
        // SAFETY: any bytes are `MaybeUninit`s.
        let bytes = unsafe { std::slice::from_raw_parts(std::ptr::from_ref(&views).cast(), size_of::<V>()) };
        Self { views: SmallVec::from_slice(bytes), entry, finish, buffers: None }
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
    /// The global and local ids of the item that is running, once it has panicked.
    pub(super) at: Cell<[[usize; 3]; 2]>,
}

impl Context<'_> {
    #[inline(always)]
    pub(super) fn extent(&self) -> Extent {
        self.job.extent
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
}

impl Job {
    fn call(&self, stage: &Stage, entry: Entry, all: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        let outputs = &all[all.len() - if self.operation.is_some() { 2 } else { 0 }..];
        let own = stage.buffers.as_ref().map(|own| own.iter().map(|&k| all[k]).chain(outputs.iter().copied()));
        let own = own.map(SmallVec::<[_; 12]>::from_iter);
        let context = Context { job: self, stage, buffers: own.as_deref().unwrap_or(all), at: Cell::default() };
        // SAFETY: `Stage::new` requires that the entry fits the views and the buffers.
        self.math
            .during(|| panic::catch(|| unsafe { entry(&context, units) }))
            .map_err(|caught| Box::new(caught.explain(self, context.at.get())))
    }
}

impl HostJob for Job {
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        let Some((last, earlier)) = self.stages.split_last() else { return Ok(()) };
        if earlier.is_empty() {
            return self.call(last, last.entry, buffers, units);
        }
        let (step, items) = (TILE.div_ceil(self.unit), self.extent.global.iter().product::<usize>());
        for tile in units.clone().step_by(step).map(|start| start..units.end.min(start + step)) {
            let indices = tile.start * self.unit..items.min(tile.end * self.unit);
            earlier.iter().try_for_each(|stage| self.call(stage, stage.entry, buffers, indices.clone()))?;
            self.call(last, last.entry, buffers, tile)?;
        }
        Ok(())
    }

    fn finish(&self, buffers: &[*mut u8]) -> Result<(), Box<Failure>> {
        self.stages
            .iter()
            .try_for_each(|stage| stage.finish.map_or(Ok(()), |finish| self.call(stage, finish, buffers, 0..0)))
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
    let partials = reducing.map(|Reducing { layout, .. }| {
        Storage::scratch((bound.items.div_ceil(BLOCK) * layout.size()).max(1), layout.align())
    });
    let mut uses = Uses::new();
    task.add_uses(&mut uses)?;
    uses.extend(partials.as_ref().map(|storage| Use { storage, access: Access::Overwrite }));
    let group = bound.extent.local.map_or(1, |size| size.iter().fold(1, |all: usize, &len| all.saturating_mul(len)));
    let (unit, operation) = reducing.map_or((group, None), |reducing| (BLOCK, Some(&reducing.operation)));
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
    let launch = HostLaunch {
        name: &prepared.name,
        uses: &uses,
        units: bound.items.div_ceil(unit),
        unit_nanos,
        parallel,
        origin,
    };
    let (stages, operation, extent) = (task.stages.clone(), operation.map(|each| each.prepared), bound.extent);
    let math = Portability::of(&queue.settings().devicelib);
    let job = Job { stages, unit, prepared, operation, extent, locals, is_checked, is_serial: !parallel, math };
    // SAFETY: the kernel reaches only its views, and the job is parallel only where the proof shows that it cannot race.
    unsafe { queue.submit_host(launch, job) }
}
