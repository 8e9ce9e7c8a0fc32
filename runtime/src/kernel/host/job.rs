//! What the host's threads are given of a launch, and how they run a part of it.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use falx_compiler::Extent;
use smallvec::SmallVec;

use super::contest::Side;
use super::lockstep::{self, Machine};
use super::panic;
use crate::Failure;
use crate::kernel::capture::{Attachments, Capture};
use crate::kernel::prepared::Prepared;
use crate::math::redirect::Portability;
use crate::seam::HostJob;

type Outcome = Result<(), Box<Failure>>;

/// Runs some units of a launch.
pub(in crate::kernel) type Entry = unsafe fn(&Context<'_>, Range<usize>);

/// The items that each stage of a fused launch runs before the next does, while their data is in the cache.
const TILE: usize = 2048;

/// What a reduction has besides its entry.
#[derive(Clone, Copy)]
pub(in crate::kernel) struct Totals {
    /// Does what the entry would, with the values that lockstep code has left in the context.
    pub absorb: Entry,
    /// Runs once, after all units.
    pub finish: Entry,
}

/// A kernel's views and its code, with their types forgotten.
#[derive(Clone)]
pub(in crate::kernel) struct Stage {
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
    pub(in crate::kernel) unsafe fn new<V: Copy>(views: V, entry: Entry, totals: Option<Totals>) -> Self {
        // SAFETY: any bytes are `MaybeUninit`s.
        let bytes = unsafe { std::slice::from_raw_parts(std::ptr::from_ref(&views).cast(), size_of::<V>()) };
        Self { views: SmallVec::from_slice(bytes), entry, totals, buffers: None }
    }

    /// The stage for a launch in which the buffers of its own have these numbers.
    pub(in crate::kernel) fn renumbered(&self, numbers: &[usize]) -> Self {
        let buffers =
            self.buffers.as_ref().map_or_else(|| numbers.into(), |own| own.iter().map(|&k| numbers[k]).collect());
        Self { buffers: Some(buffers), ..self.clone() }
    }
}

/// What one thread needs to run its part of a launch.
pub struct Context<'a> {
    pub(super) job: &'a Job,
    stage: &'a Stage,
    /// The address of each buffer, in the order of the kernel's captures. A reduction's result and its partial
    /// results come last.
    pub(in crate::kernel) buffers: &'a [*mut u8],
    /// For [`Totals::absorb`], the leaves of each item's value.
    pub(in crate::kernel) values: &'a [u64],
    /// The global and local ids of the item that is running, once it has panicked.
    pub(in crate::kernel) at: Cell<[[usize; 3]; 2]>,
}

impl Context<'_> {
    #[inline(always)]
    pub(in crate::kernel) fn extent(&self) -> Extent {
        self.job.extent
    }

    /// The items of a reduction that are combined into one partial result.
    #[inline(always)]
    pub(in crate::kernel) fn block(&self) -> usize {
        self.job.unit
    }

    #[inline(always)]
    pub(in crate::kernel) fn is_checked(&self) -> bool {
        self.job.is_checked
    }

    /// # Safety
    /// The code was made with views of this type, and `pointers` holds the address of each of their memories.
    #[inline(always)]
    pub(in crate::kernel) unsafe fn views<C: Capture>(&self, pointers: &[*mut u8], is_checked: bool) -> C::View {
        let mut memories = Attachments { pointers: pointers.iter(), is_checked, is_serial: self.job.is_serial };
        // SAFETY: the caller's promise.
        unsafe {
            let mut views = self.stage.views.as_ptr().cast::<C::View>().read_unaligned();
            C::attach(&mut views, &mut memories);
            views
        }
    }
}

pub(super) struct Job {
    pub(super) stages: SmallVec<[Stage; 1]>,
    /// The items in one unit.
    pub(super) unit: usize,
    pub(super) prepared: &'static Prepared,
    /// The operation of a reduction, which can fail too.
    pub(super) operation: Option<&'static Prepared>,
    pub(super) extent: Extent,
    /// For each captured memory, the layout of a group's copy if it is local.
    pub(super) locals: Vec<Option<std::alloc::Layout>>,
    pub(super) is_checked: bool,
    pub(super) is_serial: bool,
    pub(super) math: Portability,
    pub(super) lockstep: Option<Box<Lockstep>>,
}

/// The other way to run a job.
pub(super) struct Lockstep {
    pub(super) launch: lockstep::Launch,
    /// The units that each side runs in a trial; `None` if the compiled code is not to run at all.
    pub(super) trial: Option<[usize; 2]>,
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
