//! Launching a Rust kernel through a driver.

mod geometry;
mod variant;

use std::sync::Arc;

use falx_compiler::syntax::Stream;
use falx_compiler::{LOG_WORDS, MemoryRole, Parameter};
use smallvec::SmallVec;

pub(super) use self::geometry::{Style, check_group, reduction_plan};
pub(super) use self::variant::{Form, Variant, Variants};
use super::launch::{Bound, Uses};
use crate::seam::{Access, Arg, Dispatch, Epilogue, Grid, Launch, Origin, Storage, Use};
use crate::{Event, Queue, Result};

pub(super) type Args = SmallVec<[Arg; 12]>;

/// The buffers of a launch, and the argument that stands for each of the kernel's memories.
#[derive(Default)]
pub(super) struct Memories<'s> {
    pub uses: Uses<'s>,
    pub args: SmallVec<[Arg; 8]>,
    log: Option<usize>,
}

impl<'s> Memories<'s> {
    /// Appends those of `bound`. `log` is the buffer for what it prints.
    pub(super) fn add(&mut self, bound: &'s Bound<'_>, log: Option<&'s Storage>) -> Result<()> {
        let mut next = self.uses.len();
        bound.add_uses(&mut self.uses)?;
        for (memory, info) in bound.prepared.memories.iter().enumerate() {
            match (bound.local_bytes(memory), log.filter(|_| info.role == MemoryRole::Log)) {
                (Some(bytes), _) => self.args.push(Arg::Local(bytes)),
                (None, Some(storage)) => {
                    let known = *self.log.get_or_insert(self.uses.len());
                    self.uses.extend((known == self.uses.len()).then_some(Use { storage, access: Access::Write }));
                    self.args.push(Arg::Buffer(known));
                }
                (None, None) => {
                    self.args.push(Arg::Buffer(next));
                    next += 1;
                }
            }
        }
        Ok(())
    }

    /// Submits dispatches of `variant` that use these memories.
    pub(super) fn submit(&self, queue: &Queue, name: &str, variant: &Variant, runs: &[(Args, Grid)]) -> Result<Event> {
        let dispatches: SmallVec<[_; 2]> =
            runs.iter().map(|(args, grid)| Dispatch { kernel: &variant.kernel, args, grid: *grid }).collect();
        let epilogue = self.log.map(|buffer| {
            let sites = variant.sites.clone();
            Epilogue { buffer, run: Box::new(move |bytes| print(&sites, &bytemuck::pod_collect_to_vec(bytes))) }
        });
        let describe = variant.describe.as_ref();
        let launch =
            Launch { name, uses: &self.uses, dispatches: &dispatches, describe, epilogue, origin: Origin::Program };
        // SAFETY: the variant was compiled from this kernel for this queue's target, and keeps every check that this
        // launch's proof does not cover. The uses come from the same IR.
        unsafe { queue.submit(launch) }
    }
}

fn print(sites: &falx_compiler::failure::Sites, log: &[u64]) {
    for (stream, text) in sites.printed(log) {
        if stream == Stream::Out { print!("{text}") } else { eprint!("{text}") }
    }
    if log[0] as usize >= LOG_WORDS - 1 {
        eprintln!("falx: a launch may print {LOG_WORDS} values; the rest of this one's output is left out");
    }
}

/// A buffer to print to, if the launch prints.
pub(super) fn log_for(prints: bool) -> Result<Option<Storage>> {
    prints.then(|| Storage::zeroed(LOG_WORDS * size_of::<u64>(), align_of::<u64>())).transpose()
}

impl Variant {
    /// The entry point's arguments; `param` gives the value of each parameter.
    pub(super) fn args(&self, memories: &[Arg], param: impl Fn(usize) -> u64) -> Args {
        let args = self.parameters.iter().map(|parameter| match *parameter {
            Parameter::Memory(k) => memories[k].clone(),
            Parameter::Scalar(k, size) => Arg::value(&param(k).to_le_bytes()[..size]),
        });
        args.collect()
    }
}

/// The build that runs `bound` on the queue's device.
pub(super) fn variant_for(queue: &Queue, bound: &Bound<'_>) -> Result<Arc<Variant>> {
    let facts = queue.device().facts();
    let form = match bound.extent.local {
        Some(size) => check_group(facts, size, bound.axes).map(|()| Form::Groups(Some(size)))?,
        None => Form::Items { guarded: Style::of(facts).is_guarded() },
    };
    bound.prepared.variants.choose(queue, bound, form)
}

pub(super) fn launch(queue: &Queue, bound: &Bound<'_>) -> Result<Event> {
    let (facts, variant) = (queue.device().facts(), variant_for(queue, bound)?);
    let log = log_for(bound.prints())?;
    let mut memories = Memories::default();
    memories.add(bound, log.as_ref())?;
    let (own, axes) = (&bound.arguments.params, bound.axes);
    let mut runs = SmallVec::<[_; 2]>::new();
    geometry::cover(facts, variant.kernel.facts(), bound, |first, grid| {
        let param = |k: usize| match k.checked_sub(own.len()) {
            None => own[k],
            Some(axis) if axis < axes => first[axis] as u64,
            Some(axis) => bound.extent.global[axis - axes] as u64,
        };
        runs.push((variant.args(&memories.args, param), grid));
    });
    memories.submit(queue, &bound.prepared.name, &variant, &runs)
}
