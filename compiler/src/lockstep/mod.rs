//! A kernel as a list of steps, each of which does one operation for a whole batch of work-items.
//!
//! rustc does not vectorise across work-items that have loops, barriers or checks. A machine that runs this list does:
//! each step is a short loop over vectors, and a branch that items take differently becomes a mask.
//!
//! The machine computes on switched-off lanes too, so loads and divisions must be harmless for any operand.

mod addresses;
mod arrays;
pub mod avx512;
mod registers;
mod write;

use smallvec::SmallVec;

use crate::analysis::Divergence;
use crate::error::Error;
use crate::failure::Sites;
pub use crate::ir::{Atomic, Binary, Compare, Id, Unary};
use crate::ir::{Function, Op, Origin, Stmt};
use crate::passes;
use crate::types::Scalar;

/// The work-items in a vector.
pub const LANES: usize = 16;
/// A larger kernel would take long to list, and not keep its registers in the cache.
const MAX_INSTRUCTIONS: usize = 20_000;
/// The most bytes of private arrays that one work-item may have.
const MAX_PRIVATE_BYTES: usize = 4096;
/// The lengths that a batch may have, in vectors. It takes the longest whose registers fit [`CACHE_BYTES`].
const BATCHES: [usize; 3] = [32, 16, 8];
const CACHE_BYTES: usize = 48 << 10;

/// Which work-items make up a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Batch {
    /// Any that follow each other.
    #[default]
    Items,
    /// Neighbours along this axis, which is the last. [`Id::Group`] is the first one's id.
    Row(u8),
    /// A group of this size.
    Group([usize; 3]),
}

/// A place in a batch's frame. A `bool` takes a byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Register {
    /// Where its first vector is, in bytes.
    pub offset: usize,
    /// The bytes from one vector to the next. It is zero where all items have the same value, which fills one vector.
    pub stride: usize,
}

/// What a step does. Only the vectors in *focus* are computed; at first that is all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Action {
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `[condition, then, otherwise]`
    Select,
    /// Rust's `as`, where a float that becomes an integer is known to fit.
    Convert,
    /// Copies the bits.
    Move,
    /// A function of the math library, by the C name of its `f64` form.
    Math(&'static str),
    /// `[index]`: gives each vector's [`Pattern`], as a byte in each of its lanes.
    Classify,
    /// `[mask, index, offset, pattern]`: reads this memory at the sum. The offset is the same for all items. Where the
    /// pattern is that too, it says nothing.
    Load(usize),
    /// `[mask, index, offset, pattern, value]`
    Store(usize),
    /// `[mask, index, offset, pattern, operands…]`
    Atomic(Atomic, usize),
    /// `[mask, holds, words…]`: fails at this site unless the condition holds for each item of the mask.
    Check(usize),
    /// `[present, mask]`: fails at this site unless the mask has every item. It also orders the items' accesses.
    Barrier(usize),
    /// Goes to the target.
    Jump,
    /// `[condition]`, the same for all items: goes to the target if it has this value.
    JumpIf(bool),
    /// `[mask, condition]`: gives the items of the mask whose condition has this value.
    Keep(bool),
    /// `[mask]`: puts in focus the vectors from its first item to its last, or goes to the target if it has none. It
    /// looks among those noted for the region at depth `within`, and notes them for that at `depth`.
    Focus {
        depth: usize,
        within: usize,
    },
}

/// How the indices in a vector lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// In neither of the other ways.
    Scattered,
    /// Each is one more than the one before.
    Neighbours,
    /// All are equal.
    Same,
}

/// One operation on a batch.
#[derive(Clone, Debug)]
pub struct Step<R = Register> {
    /// What it does.
    pub action: Action,
    /// Where the result goes, and its type.
    pub result: Option<(R, Scalar)>,
    /// The operands, with their types.
    pub args: SmallVec<[(R, Scalar); 4]>,
    /// The number of the step that it may go to.
    pub target: usize,
    /// The number of the step from which on nothing reads its result.
    needed_until: usize,
}

impl<R> Step<R> {
    /// Whether it may go to its target.
    pub fn may_jump(&self) -> bool {
        matches!(self.action, Action::Jump | Action::JumpIf(_) | Action::Focus { .. })
    }
}

/// What a register holds when a batch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// These bits.
    Const(u64),
    /// The parameter of this number.
    Param(usize),
    /// An id, where [`Id::Lane`] is the item's position in the batch. Only [`Batch::Items`] asks for [`Id::Global`].
    Id(Id),
    /// Whether the position has an item.
    Present,
}

/// A memory that a listing has beside the kernel's.
#[derive(Clone, Debug)]
pub enum Extra {
    /// A private array, with this many bytes for each item of a batch.
    Private(usize),
    /// The bytes of a constant table, in words so that they are aligned.
    Table(Vec<u64>),
}

/// A buffer that is only updated atomically, with no use for its old values, so that a thread may work on a copy.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// The number of the memory.
    pub memory: usize,
    /// The type of its elements.
    pub ty: Scalar,
    /// The bits that each element of a copy starts with.
    pub identity: u64,
    /// The operation that adds a copy to the buffer.
    pub merge: Binary,
}

/// A kernel in lockstep.
#[derive(Debug, Default)]
pub struct Listing {
    /// The steps. Going past the last one ends the batch.
    pub steps: Vec<Step>,
    /// What a batch is.
    pub batch: Batch,
    /// The length of a batch, in vectors.
    pub vectors: usize,
    /// More than the depth of any region.
    pub depths: usize,
    /// The size of the frame, in which every register is aligned to 64 bytes.
    pub frame_bytes: usize,
    /// The registers to fill, which no step changes.
    pub inputs: Vec<(Input, Register, Scalar)>,
    /// The leaves of the kernel's result.
    pub results: Vec<(Register, Scalar)>,
    /// The memories that follow the kernel's own.
    pub extras: Vec<Extra>,
    /// The kernel's tallies.
    pub tallies: Vec<Tally>,
    /// The meaning of its checks.
    pub sites: Sites,
}

/// What differs between the items of a batch.
fn divergence(f: &Function) -> Divergence {
    Divergence::of(f, |id| matches!(id, Id::Global(_) | Id::Local(_) | Id::Lane))
}

/// Whether a loop may wait for an atomic that another item is to change, which in lockstep it never would.
fn may_spin(f: &Function) -> bool {
    let mut conditions = Vec::new();
    for stmt in &f.body {
        stmt.walk(&mut |stmt| {
            if let Stmt::Loop(_, body) = stmt
                && f.within(body).any(|(_, each)| matches!(each.op, Op::Atomic(..)))
            {
                conditions.extend(Stmt::conditions(body));
            }
        });
    }
    let decides = f.sources(conditions);
    f.instructions().any(|(value, each)| matches!(each.op, Op::Atomic(..)) && decides[value.index()])
}

/// `None` if the kernel does not suit lockstep.
pub(crate) fn list(f: &Function, batch: Batch) -> Result<Option<Listing>, Error> {
    let prints = f.memories.iter().any(|region| region.origin == Origin::Log);
    if prints || f.instructions().count() > MAX_INSTRUCTIONS || may_spin(f) {
        return Ok(None);
    }
    let (f, extras) = arrays::to_memories(&passes::for_lockstep(f.clone(), batch)?);
    let private: usize = extras.iter().map(|extra| if let Extra::Private(bytes) = extra { *bytes } else { 0 }).sum();
    if private > MAX_PRIVATE_BYTES {
        return Ok(None);
    }
    let f = passes::hoisted(addresses::regroup(&f))?;
    let layout = registers::Layout::of(write::write(&f));
    let fits = |&vectors: &usize| layout.bytes(vectors) + private * vectors * LANES <= CACHE_BYTES;
    let vectors = match batch {
        Batch::Group(size) => size.iter().product::<usize>().div_ceil(LANES),
        Batch::Items | Batch::Row(_) => BATCHES.into_iter().find(fits).unwrap_or(BATCHES[BATCHES.len() - 1]),
    };
    let tallies = passes::privatise::tallies(&f).into_iter().map(|(memory, op, ty)| {
        let (identity, merge) = passes::privatise::merging(op, ty);
        Tally { memory: memory.index(), ty, identity: ty.wrap(identity), merge }
    });
    Ok(Some(Listing { batch, extras, tallies: tallies.collect(), sites: f.sites, ..layout.finish(vectors) }))
}
