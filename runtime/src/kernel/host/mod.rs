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
use crate::seam::{HostJob, HostLaunch, Origin};
use crate::{Event, Failure, Limit, Queue, Result};

/// The instructions that a core runs in a nanosecond, counting its vectors.
const SPEED: f32 = 16.0;
/// A cheap kernel whose atomics aim at less memory than this runs on one thread, where they cost nothing.
const CONTENDED_BYTES: usize = 1 << 20;

/// Runs some units of a launch.
pub(super) type Entry = unsafe fn(&Context<'_>, Range<usize>);

/// A kernel's views and its code, with their types forgotten.
pub(super) struct Code {
    views: SmallVec<[MaybeUninit<u8>; 256]>,
    entry: Entry,
    /// Runs once, after all units.
    pub finish: Option<Entry>,
}

impl Code {
    #[inline]
    pub(super) fn new<V: Copy>(views: V, entry: Entry) -> Self {
        // SAFETY: any bytes are `MaybeUninit`s.
        let bytes = unsafe { std::slice::from_raw_parts(std::ptr::from_ref(&views).cast(), size_of::<V>()) };
        Self { views: SmallVec::from_slice(bytes), entry, finish: None }
    }
}

/// What one thread needs to run its part of a launch.
pub struct Context<'a> {
    job: &'a Job,
    /// The address of each buffer, in the order of the uses.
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
            let mut views = self.job.code.views.as_ptr().cast::<C::View>().read_unaligned();
            C::attach(&mut views, &mut memories);
            views
        }
    }
}

struct Job {
    code: Code,
    prepared: &'static Prepared,
    /// The operation of a reduction, which can fail too.
    operation: Option<&'static Prepared>,
    extent: Extent,
    /// For each captured memory, the layout of a group's copy if it is local.
    locals: Vec<Option<std::alloc::Layout>>,
    is_checked: bool,
    is_serial: bool,
}

impl Job {
    fn call(&self, entry: Entry, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        let context = Context { job: self, buffers, at: Cell::default() };
        // SAFETY: `submit` requires that the entry fits the views and the buffers.
        panic::catch(|| unsafe { entry(&context, units) })
            .map_err(|caught| Box::new(caught.explain(self, context.at.get())))
    }
}

impl HostJob for Job {
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        self.call(self.code.entry, buffers, units)
    }

    fn finish(&self, buffers: &[*mut u8]) -> Result<(), Box<Failure>> {
        self.code.finish.map_or(Ok(()), |finish| self.call(finish, buffers, 0..0))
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

/// # Safety
/// `code` is that of the kernel of `bound`.
pub(super) unsafe fn launch(queue: &Queue, bound: &Bound<'_>, code: Code) -> Result<Event> {
    let mut uses = Uses::new();
    bound.add_uses(&mut uses)?;
    let unit = bound.extent.local.map_or(1, |size| size.iter().fold(1, |all: usize, &len| all.saturating_mul(len)));
    // SAFETY: the caller's promise.
    unsafe { submit(queue, bound, None, &uses, unit, code) }
}

/// Submits `code` for units of `unit` items each.
///
/// # Safety
/// `code` is that of the kernels of `bound` and `operation`, and `uses` starts with their buffers.
pub(super) unsafe fn submit(
    queue: &Queue,
    bound: &Bound<'_>,
    operation: Option<&Bound<'_>>,
    uses: &Uses<'_>,
    unit: usize,
    code: Code,
) -> Result<Event> {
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
        unit.min(bound.items.max(1)) as f32 * prepared.cost / if prepared.has_barrier { 1.0 } else { SPEED };
    let launch = HostLaunch {
        name: &prepared.name,
        uses,
        units: bound.items.div_ceil(unit),
        unit_nanos,
        parallel,
        origin: Origin::Program,
    };
    let operation = operation.map(|each| each.prepared);
    // SAFETY: the kernel reaches only its views, and the job is parallel only where the proof shows that it cannot race.
    unsafe {
        queue.submit_host(
            launch,
            Job { code, prepared, operation, extent: bound.extent, locals, is_checked, is_serial: !parallel },
        )
    }
}
