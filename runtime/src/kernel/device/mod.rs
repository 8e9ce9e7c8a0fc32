//! Launching a Rust kernel through a driver.

mod geometry;
mod variant;

use std::sync::Arc;

use falx_compiler::syntax::Stream;
use falx_compiler::{LOG_WORDS, MemoryRole, Parameter, WIDE_BYTES};
use smallvec::SmallVec;

use self::geometry::{Style, Walk};
pub(super) use self::geometry::{check_group, step_group};
use self::variant::Form;
pub(crate) use self::variant::forget_builds;
pub(super) use self::variant::{Variant, Variants};
use super::data::Leaves;
use super::launch::{Bound, Uses};
use super::task::{Reducing, Task};
use crate::seam::{Access, Arg, Dispatch, Epilogue, Grid, Launch, Origin, Storage, Use};
use crate::{Event, Queue, Result};

/// On a GPU, a work-item takes this many rows of a body that costs at most so much.
const ROWS: usize = 4;
const MAX_ROW_COST: f32 = 100.0;

type Args = SmallVec<[Arg; 12]>;

/// The buffers of a launch, and the argument that stands for each of the kernel's memories.
#[derive(Default)]
struct Memories<'s> {
    uses: Uses<'s>,
    args: SmallVec<[Arg; 8]>,
    log: Option<usize>,
}

impl<'s> Memories<'s> {
    /// Appends those of `bound`. `log` is the buffer for what it prints.
    fn add(&mut self, bound: &'s Bound<'_>, log: Option<&'s Storage>) -> Result<()> {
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
    fn submit(
        &self,
        queue: &Queue,
        name: &str,
        origin: Origin,
        variant: &Variant,
        runs: &[(Args, Grid)],
    ) -> Result<Event> {
        let dispatches: SmallVec<[_; 2]> =
            runs.iter().map(|(args, grid)| Dispatch { kernel: &variant.kernel, args, grid: *grid }).collect();
        let epilogue = self.log.map(|buffer| {
            let sites = variant.sites.clone();
            Epilogue { buffer, run: Box::new(move |bytes| print(&sites, &bytemuck::pod_collect_to_vec(bytes))) }
        });
        let describe = variant.describe.as_ref();
        let launch = Launch { name, uses: &self.uses, dispatches: &dispatches, describe, epilogue, origin };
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
fn log_for(prints: bool) -> Result<Option<Storage>> {
    prints.then(|| Storage::zeroed(LOG_WORDS * size_of::<u64>(), align_of::<u64>())).transpose()
}

impl Variant {
    /// The entry point's arguments; `param` gives the value of each parameter.
    fn args(&self, memories: &[Arg], param: impl Fn(usize) -> u64) -> Args {
        let args = self.parameters.iter().map(|parameter| match *parameter {
            Parameter::Memory(k) => memories[k].clone(),
            Parameter::Scalar(k, size) => Arg::value(&param(k).to_le_bytes()[..size]),
        });
        args.collect()
    }
}

/// The size of each buffer that groups are to keep their own copies of, if they are small enough for that to pay.
fn private_bytes<'b>(queue: &Queue, bound: &'b Bound<'_>) -> Option<impl Iterator<Item = usize> + 'b> {
    let sizes =
        || bound.prepared.tallies.iter().filter_map(|&k| bound.arguments.memories[k].storage()).map(Storage::bytes);
    let (bytes, facts) = (sizes().sum::<usize>(), queue.device().facts());
    (bytes > 0 && bytes as u64 <= facts.local_memory.min(1 << 18) * 3 / 4 && bound.items >= (4 * bytes).max(1 << 14))
        .then(sizes)
}

/// Whether every buffer that is to be moved several elements at a time has them, aligned.
fn can_widen(queue: &Queue, bound: &Bound<'_>) -> bool {
    let fits = |&(memory, size): &(usize, usize)| {
        let storage = bound.arguments.memories.get(memory).and_then(|memory| memory.storage());
        storage
            .is_some_and(|storage| storage.bytes() / size >= bound.items && storage.alignment_on(queue) >= WIDE_BYTES)
    };
    bound.prepared.width > 1 && bound.axes == 1 && bound.prepared.streams.iter().all(fits)
}

/// The shape in which a launch runs on the queue's device.
fn form(queue: &Queue, bound: &Bound<'_>, reducing: Option<&Reducing<'_>>) -> Form {
    let facts = queue.device().facts();
    let (style, optimise) = (Style::of(facts), queue.settings().optimize);
    match (reducing, bound.extent.local) {
        (Some(reducing), _) => Form::Reduce(
            reducing.operation.prepared,
            geometry::reduction_group(facts, reducing.own, reducing.identity.len()),
        ),
        (_, Some(size)) => Form::Groups(Some(size)),
        _ if optimise && private_bytes(queue, bound).is_some() => {
            Form::Private(geometry::private_group(facts, bound.prepared))
        }
        _ if optimise && style == Style::Gpu && can_widen(queue, bound) => Form::Wide,
        _ if optimise && style == Style::Gpu && bound.axes > 1 && bound.prepared.cost <= MAX_ROW_COST => {
            Form::Rows(ROWS)
        }
        _ => Form::Items { guarded: geometry::is_guarded(facts, bound) },
    }
}

/// The build that runs a launch on the queue's device.
pub(super) fn variant_for(queue: &Queue, bound: &Bound<'_>, reducing: Option<&Reducing<'_>>) -> Result<Arc<Variant>> {
    bound.extent.local.map_or(Ok(()), |size| check_group(queue.device().facts(), size, bound.axes))?;
    bound.prepared.variants.choose(queue, bound, form(queue, bound, reducing))
}

pub(super) fn build(queue: &Queue, task: &Task<'_>) -> Result<Arc<Variant>> {
    variant_for(queue, &task.body, task.reducing.as_deref())
}

/// Whether submitting `task` would build nothing.
pub(super) fn is_built(queue: &Queue, task: &Task<'_>) -> bool {
    let body = &task.body;
    queue.device().is_host()
        || body.prepared.variants.has_exact(queue, body, form(queue, body, task.reducing.as_deref()))
}

pub(super) fn submit(queue: &Queue, task: &Task<'_>, origin: Origin) -> Result<Event> {
    let (facts, bound, variant) = (queue.device().facts(), &task.body, build(queue, task)?);
    let (own, axes, reducing) = (&bound.arguments.params, bound.axes, task.reducing.as_deref());
    let log = log_for(bound.prints() || reducing.is_some_and(|reducing| reducing.operation.prints()))?;
    let walk = if let Form::Reduce(_, group) | Form::Private(group) = variant.form {
        Some(Walk::new(facts, bound, group, reducing.map_or(bound.prepared.cost, |reducing| reducing.own.cost)))
    } else {
        None
    };
    let partials = walk.zip(reducing).filter(|(walk, _)| walk.groups > 1);
    let partials =
        partials.map(|(walk, reducing)| Storage::scratch(walk.groups * reducing.result.bytes(), align_of::<u64>()));
    let (mut memories, mut runs) = (Memories::default(), SmallVec::<[_; 2]>::new());
    memories.add(bound, log.as_ref())?;
    if let (Some(reducing), Some(walk)) = (reducing, walk) {
        memories.add(&reducing.operation, log.as_ref())?;
        let (last, first) = (memories.uses.len(), memories.uses.len() + partials.iter().len());
        let outputs = std::iter::once(&reducing.result).chain(&partials);
        memories.uses.extend(outputs.map(|storage| Use { storage, access: Access::Overwrite }));
        let run = |buffers: [usize; 2], walk: Walk, partials: usize| {
            let given = own.iter().chain(&reducing.operation.arguments.params).chain(&reducing.identity).copied();
            let params: Leaves = given.chain([partials as u64]).chain(walk.params(bound)).collect();
            let args: Args = memories.args.iter().cloned().chain(buffers.map(Arg::Buffer)).collect();
            (variant.args(&args, |k| params[k]), walk.grid())
        };
        runs.push(run([last, first], walk, 0));
        runs.extend(
            partials.as_ref().map(|_| run([first, last], Walk { groups: 1, segments: 0, ..walk }, walk.groups)),
        );
    } else if let Some(walk) = walk {
        let params: Leaves = own.iter().copied().chain(walk.params(bound)).collect();
        memories.args.extend(private_bytes(queue, bound).into_iter().flatten().map(Arg::Local));
        runs.push((variant.args(&memories.args, |k| params[k]), walk.grid()));
    } else {
        let mut items = bound.extent.global;
        match variant.form {
            Form::Wide => items[0] = items[0].div_ceil(bound.prepared.width),
            Form::Rows(rows) => items[axes - 2] = items[axes - 2].div_ceil(rows),
            _ => {}
        }
        geometry::cover(facts, variant.kernel.facts(), bound, items, |first, grid| {
            let param = |k: usize| match k.checked_sub(own.len()) {
                None => own[k],
                Some(axis) if axis < axes => first[axis] as u64,
                Some(axis) => bound.extent.global[axis - axes] as u64,
            };
            runs.push((variant.args(&memories.args, param), grid));
        });
    }
    memories.submit(queue, &bound.prepared.name, origin, &variant, &runs)
}
