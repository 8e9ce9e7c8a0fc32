//! One thread's machine: it fills in a batch's ids, runs the steps, and reads out results and failures.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use falx_compiler::lockstep::{Action, Batch, Extra, Id, Input, LANES, Register, Tally};
use falx_compiler::types::Scalar;
use falx_compiler::{Extent, Sharing};

use super::frame::{Frame, Others, Registers, Span};
use super::{Program, control, memory};
use crate::Failure;
use crate::kernel::data::Leaves;
use crate::kernel::host::group::unflatten;
use crate::kernel::launch::{Bound, failure};

/// A thread has its own copy of a tally of up to this many bytes.
const PRIVATE_TALLY_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// SAFETY: it is bytes, with no padding.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

#[derive(Clone, Copy)]
enum Memory {
    /// The next buffer, of this many bytes.
    Buffer {
        bytes: usize,
        others: Others,
    },
    Local {
        bytes: usize,
    },
}

/// What a program needs of one launch.
pub(in crate::kernel::host) struct Launch {
    pub program: Arc<Program>,
    extent: Extent,
    axes: usize,
    params: Leaves,
    memories: Vec<Memory>,
}

impl Launch {
    pub(in crate::kernel::host) fn new(program: Arc<Program>, bound: &Bound<'_>, is_parallel: bool) -> Self {
        let memory = |k: usize| match bound.arguments.memories.get(k).and_then(|memory| memory.storage()) {
            Some(storage) => {
                let others = match (is_parallel, bound.proof.sharing[k]) {
                    (false, _) | (_, Sharing::ReadOnly) => Others::Nothing,
                    (_, Sharing::Any) => Others::Anything,
                    _ => Others::TheirOwn,
                };
                Memory::Buffer { bytes: storage.bytes(), others }
            }
            None => Memory::Local { bytes: bound.local_bytes(k).unwrap_or(0) },
        };
        let (memories, params) =
            ((0..bound.prepared.memories.len()).map(memory).collect(), bound.arguments.params.clone());
        Self { program, extent: bound.extent, axes: bound.axes, params, memories }
    }
}

pub(in crate::kernel::host) struct Machine<'a> {
    launch: &'a Launch,
    frame: Frame,
    /// The items in the last batch.
    present: usize,
    /// The tallies that it has its own copies of, each with the buffer.
    tallies: Vec<(&'a Tally, Span)>,
    /// What the frame points into.
    owned: Vec<Vec<Line>>,
}

impl<'a> Machine<'a> {
    /// # Safety
    /// `buffers` starts with the address of each of the launch's buffers, and those are valid while the machine lives.
    pub(in crate::kernel::host) unsafe fn new(launch: &'a Launch, buffers: &[*mut u8]) -> Self {
        let (listing, mut buffers) = (&launch.program.listing, buffers.iter().copied());
        let frame = Frame {
            registers: Registers(std::ptr::null_mut()),
            focus: 0..0,
            regions: vec![0..0; listing.depths],
            memories: Vec::new(),
            failed: None,
        };
        let mut machine = Self { launch, frame, present: 0, tallies: Vec::new(), owned: Vec::new() };
        machine.frame.registers = Registers(machine.allocate(listing.frame_bytes).start);
        for memory in &launch.memories {
            let span = match *memory {
                Memory::Buffer { bytes, others } => Span { start: buffers.next().unwrap_or_default(), bytes, others },
                Memory::Local { bytes } => machine.allocate(bytes),
            };
            machine.frame.memories.push(span);
        }
        for extra in &listing.extras {
            let span = match extra {
                Extra::Private(bytes) => machine.allocate(bytes * launch.program.batch()),
                Extra::Table(words) => Span {
                    start: words.as_ptr().cast_mut().cast(),
                    bytes: size_of_val(&**words),
                    others: Others::Nothing,
                },
            };
            machine.frame.memories.push(span);
        }
        for tally in &listing.tallies {
            let buffer = machine.frame.memories[tally.memory];
            if buffer.others != Others::Nothing && buffer.bytes <= PRIVATE_TALLY_BYTES {
                let copy = machine.allocate(buffer.bytes);
                // SAFETY: the copy has just been allocated, with this length.
                unsafe { fill(copy.start, tally.ty, 0..buffer.bytes / tally.ty.size(), |_| tally.identity) };
                machine.frame.memories[tally.memory] = copy;
                machine.tallies.push((tally, buffer));
            }
        }
        machine.fill_constants();
        machine
    }

    fn allocate(&mut self, bytes: usize) -> Span {
        let mut lines = bytemuck::zeroed_vec::<Line>(bytes.div_ceil(size_of::<Line>()));
        let start = lines.as_mut_ptr().cast();
        self.owned.push(lines);
        Span { start, bytes, others: Others::Nothing }
    }

    /// Sets these positions of a register, or its one vector.
    #[inline(always)]
    fn fill(&self, register: Register, ty: Scalar, positions: Range<usize>, value: impl Fn(usize) -> u64) {
        let positions = if register.stride == 0 { 0..LANES } else { positions };
        // SAFETY: a register's vectors follow each other in the frame, and the callers name positions of a batch.
        unsafe { fill(self.frame.registers.0.add(register.offset), ty, positions, value) };
    }

    fn fill_constants(&self) {
        let Launch { extent: Extent { global, local }, ref params, ref program, .. } = *self.launch;
        let size = local.unwrap_or([1; 3]);
        for &(input, register, ty) in &program.listing.inputs {
            let value = |position| match input {
                Input::Const(bits) => bits,
                Input::Param(k) => params[k],
                Input::Id(Id::Local(axis)) => unflatten(position, size)[usize::from(axis)] as u64,
                Input::Id(Id::GlobalSize(axis)) => global[usize::from(axis)] as u64,
                Input::Id(Id::GroupCount(axis)) => (global[usize::from(axis)] / size[usize::from(axis)]) as u64,
                Input::Id(Id::SubGroupSize) => program.batch() as u64,
                _ => position as u64,
            };
            if !matches!(input, Input::Present | Input::Id(Id::Global(_) | Id::Group(_))) {
                self.fill(register, ty, 0..program.batch(), value);
            }
        }
    }

    /// The id of the group, or else of the item, that is this unit.
    fn group(&self, unit: usize) -> [usize; 3] {
        let Extent { global, local } = self.launch.extent;
        unflatten(unit, local.map_or(global, |size| std::array::from_fn(|axis| global[axis] / size[axis])))
    }

    /// The global and the local id at a position of the batch that starts with unit `first`.
    fn ids(&self, first: usize, position: usize) -> [[usize; 3]; 2] {
        let Some(size) = self.launch.extent.local else { return [self.group(first + position), [0; 3]] };
        let (group, local) = (self.group(first), unflatten(position, size));
        [std::array::from_fn(|axis| group[axis] * size[axis] + local[axis]), local]
    }

    fn start(&mut self, first: usize, items: usize) {
        let Launch { extent, axes, ref program, ref memories, .. } = *self.launch;
        let (group, present) = (self.group(first), std::mem::replace(&mut self.present, items));
        self.frame.focus = 0..items.div_ceil(LANES);
        self.frame.regions[0] = self.frame.focus.clone();
        for &(input, register, ty) in &program.listing.inputs {
            match input {
                Input::Present if items != present => {
                    self.fill(register, ty, 0..items.next_multiple_of(LANES), |position| (position < items).into())
                }
                Input::Id(Id::Group(axis)) => {
                    self.fill(register, ty, 0..0, |_| group[usize::from(axis)] as u64);
                }
                Input::Id(Id::Global(axis)) => {
                    let (axis, mut row) = (usize::from(axis), 0..0);
                    while row.end < items {
                        let id = self.ids(first, row.end)[0];
                        row = row.end..items.min(row.end + (extent.global[axes - 1] - id[axes - 1]));
                        let moves = if axis + 1 == axes { usize::MAX } else { 0 };
                        self.fill(register, ty, row.clone(), |position| {
                            (id[axis] + ((position - row.start) & moves)) as u64
                        });
                    }
                }
                _ => {}
            }
        }
        for (_, span) in
            memories.iter().zip(&self.frame.memories).filter(|(memory, _)| matches!(memory, Memory::Local { .. }))
        {
            // SAFETY: the machine has allocated these bytes.
            unsafe { span.start.write_bytes(0, span.bytes) };
        }
    }

    /// The bits at one position of a register.
    fn word(&self, (register, ty): (Register, Scalar), position: usize) -> u64 {
        let (registers, vector, lane) = (self.frame.registers, position / LANES, position % LANES);
        match ty.size() {
            1 => registers.get::<u8>(register, vector)[lane].into(),
            2 => registers.get::<u16>(register, vector)[lane].into(),
            4 => registers.get::<u32>(register, vector)[lane].into(),
            _ => registers.get(register, vector)[lane],
        }
    }

    /// Runs groups, or else items, and appends the leaves of each item's result to `results`.
    pub(in crate::kernel::host) fn run(
        &mut self,
        units: Range<usize>,
        results: &mut Vec<u64>,
    ) -> Result<(), Box<Failure>> {
        let Launch { extent, ref program, .. } = *self.launch;
        let mut first = units.start;
        while first < units.end {
            let left = program.batch().min(units.end - first);
            let (items, taken) = match program.listing.batch {
                Batch::Items => (left, left),
                Batch::Row(axis) => {
                    let width = extent.global[usize::from(axis)];
                    let items = left.min(width - first % width);
                    (items, items)
                }
                Batch::Group(size) => (size.iter().product(), 1),
            };
            self.start(first, items);
            program.run(&mut self.frame);
            if let Some(step) = self.frame.failed {
                return Err(Box::new(self.failure(first, step)));
            }
            for position in 0..if program.listing.results.is_empty() { 0 } else { items } {
                results.extend(program.listing.results.iter().map(|&result| self.word(result, position)));
            }
            first += taken;
        }
        Ok(())
    }

    #[cold]
    fn failure(&self, first: usize, at: usize) -> Failure {
        let listing = &self.launch.program.listing;
        let (Action::Check(site) | Action::Barrier(site), &[(mask, _), (holds, _), ref words @ ..]) =
            (listing.steps[at].action, &listing.steps[at].args[..])
        else {
            unreachable!("only a check fails")
        };
        let position = control::first_failure(&self.frame, mask, holds).unwrap_or(self.frame.focus.start * LANES);
        let words: Vec<_> = words.iter().map(|&word| self.word(word, position)).collect();
        failure(listing.sites.report(site, self.ids(first, position).map(|id| id.map(|each| each as u64)), &words))
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        for &(tally, buffer) in &self.tallies {
            memory::merge(tally, self.frame.memories[tally.memory], buffer);
        }
    }
}

/// # Safety
/// `start` is aligned for `ty`, and has room for these positions.
#[inline(always)]
unsafe fn fill(start: *mut u8, ty: Scalar, positions: Range<usize>, value: impl Fn(usize) -> u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match ty.size() {
            1 => positions.for_each(|k| start.add(k).write(value(k) as u8)),
            2 => positions.for_each(|k| start.cast::<u16>().add(k).write(value(k) as u16)),
            4 => positions.for_each(|k| start.cast::<u32>().add(k).write(value(k) as u32)),
            _ => positions.for_each(|k| start.cast::<u64>().add(k).write(value(k))),
        }
    }
}
