//! The structured IR: scalar instructions in nested blocks.
//!
//! A value is defined once and is visible from there to the end of its block. Whatever outlives a block goes through a
//! [`Var`]. Calls are already inlined and aggregates already split, so there are no pointers: memory is addressed by
//! its number and an index.

mod builder;
pub(crate) mod fold;
mod print;
pub(crate) mod rewrite;
pub(crate) mod verify;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use builder::Builder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::facts::Space;
use crate::failure::{Location, Site, Sites};
use crate::types::{Scalar, Type};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl $name {
            pub(crate) fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An instruction, and its result.
    Value,
    /// A private variable or array, or a constant table.
    Var,
    /// A buffer or a piece of local memory.
    Memory,
    /// A block or loop that `Break` can leave.
    Label,
    /// A place that can fail.
    SiteId
}

/// An operation on two values of one type. Integers wrap; a divisor is never zero, and a shift never too wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
    /// The upper half of the product of two 64-bit integers.
    MulHigh,
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    /// Floats only; integers are subtracted from zero.
    Neg,
    Not,
    LeadingZeros,
    CountOnes,
}

/// A comparison. Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

/// A fact about the running work-item. Axes are in the user's order until a launch shape is applied, and in the
/// device's after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Id {
    Global(u8),
    Local(u8),
    Group(u8),
    GlobalSize(u8),
    LocalSize(u8),
    GroupCount(u8),
    SubGroup,
    SubGroupCount,
    SubGroupSize,
    Lane,
    /// The launch's offset, which is always zero. A driver's compiler cannot know that.
    Zero,
}

/// An atomic operation with relaxed ordering. It gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Atomic {
    Load,
    Swap,
    /// Its arguments after the index are the expected value and the new one.
    CompareSwap,
    Apply(Binary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Const(u64),
    Param(u32),
    /// A leaf of the argument, in a function that is inlined into a launch shape.
    Input(u32),
    Id(Id),
    Unary(Unary),
    Binary(Binary),
    /// Whether `Add`, `Sub` or `Mul` leaves the range of its type.
    Overflows(Binary),
    Compare(Compare),
    /// `[condition, then, otherwise]`
    Select,
    /// Rust's `as`.
    Convert,
    Bitcast,
    /// A function of the math library, by the C name of its `f64` form.
    Math(&'static str),
    /// One element of a `Load` of several.
    Element(u8),
    /// `[index]` for an array, else `[]`.
    Get(Var),
    /// `[value, index]` for an array, else `[value]`.
    Set(Var),
    /// `[index]`, counted in values of the instruction's type; this many neighbours.
    Load(Memory, u8),
    /// `[index, values…]`, as for `Load`.
    Store(Memory),
    /// `[index, operands…]`
    Atomic(Atomic, Memory),
    /// `[holds, words…]`: fails unless it holds. A launch shape puts the item's three ids before the words.
    Check(SiteId),
    Barrier(SiteId),
    /// `[value, lane]`: that lane's value. All of the sub-group takes part.
    Shuffle(SiteId),
    /// `[condition]`: a bit for each lane where it holds. All of the sub-group takes part.
    Ballot(SiteId),
    /// `[condition]`: whether it holds for any lane. All of the sub-group takes part.
    AnyLane,
    /// Whether this item is the one that reports the launch's failure.
    Claim,
    /// `[words…]`: writes the launch's failure record.
    Record,
    /// `[global id × 3, local id × 3]`: calls the assert library.
    AssertFail(SiteId),
    /// A float to an integer that is known to hold it.
    Truncate,
}

impl Op {
    /// Whether the result depends on the arguments alone.
    pub(crate) fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Self::Get(_) | Self::Load(..))
    }

    /// Whether it must run although its result is unused.
    pub(crate) fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, Set(_) | Store(_) | Atomic(..) | Check(_) | Barrier(_) | Shuffle(_) | Ballot(_) | AnyLane)
            || matches!(self, Claim | Record | AssertFail(_))
    }

    /// Whether it is visible everywhere, with no statement of its own.
    pub(crate) fn is_ambient(self) -> bool {
        matches!(self, Self::Const(_) | Self::Param(_) | Self::Input(_) | Self::Id(_))
    }

    pub(crate) fn site(self) -> Option<SiteId> {
        match self {
            Self::Check(site) | Self::Barrier(site) | Self::Shuffle(site) | Self::Ballot(site) => Some(site),
            _ => None,
        }
    }

    pub(crate) fn with_memory(self, map: impl FnOnce(Memory) -> Memory) -> Self {
        match self {
            Self::Load(memory, count) => Self::Load(map(memory), count),
            Self::Store(memory) => Self::Store(map(memory)),
            Self::Atomic(op, memory) => Self::Atomic(op, map(memory)),
            other => other,
        }
    }

    pub(crate) fn memory(self) -> Option<Memory> {
        match self {
            Self::Load(memory, _) | Self::Store(memory) | Self::Atomic(_, memory) => Some(memory),
            _ => None,
        }
    }
}

pub(crate) type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub op: Op,
    /// The type of the result, or of what is stored.
    pub ty: Scalar,
    pub args: Args,
}

impl Instruction {
    /// Whether it is cheap, and harmless where the checks and branches before it would not have let it run.
    pub(crate) fn is_speculable(&self, f: &Function) -> bool {
        match self.op {
            Op::Binary(Binary::Div | Binary::Rem) => f.constant(self.args[1]).is_some_and(|d| self.ty.integer(d) > 0),
            Op::Get(_) => self.args.is_empty(),
            Op::Math(name) => name == "fabs",
            op => op.is_pure(),
        }
    }
}

pub(crate) type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    Do(Value),
    If(Value, Block, Block),
    Block(Label, Block),
    /// Repeats until it is left.
    Loop(Label, Block),
    Break(Label),
}

impl Stmt {
    /// The condition of every branch in `block`.
    pub(crate) fn conditions(block: &[Self]) -> Vec<Value> {
        let mut found = Vec::new();
        for stmt in block {
            stmt.walk(&mut |stmt| {
                if let Self::If(condition, ..) = stmt {
                    found.push(*condition);
                }
            });
        }
        found
    }

    pub(crate) fn breaks_to(&self, label: Label) -> bool {
        let mut found = false;
        self.walk(&mut |stmt| found |= matches!(stmt, Self::Break(target) if *target == label));
        found
    }

    /// Calls `visit` on this statement and each one inside it, in order.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::If(_, then, otherwise) => then.iter().chain(otherwise).for_each(|stmt| stmt.walk(visit)),
            Self::Block(_, body) | Self::Loop(_, body) => body.iter().for_each(|stmt| stmt.walk(visit)),
            Self::Do(_) | Self::Break(_) => {}
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub ty: Scalar,
    /// `None` for a single value.
    pub len: Option<usize>,
    /// The contents of a constant table.
    pub table: Option<Arc<[u64]>>,
}

/// Where a memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An argument, whose length in elements is this parameter.
    Argument(Option<u32>),
    /// An argument whose elements the program has promised to write before it reads them, and without races.
    Promised,
    /// The buffer that `println!` appends to.
    Log,
    /// Local memory of one element for each item of the group, for collectives.
    Scratch,
    /// Local memory of this many elements.
    Fixed(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub space: Space,
    pub element: Type,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub location: Location,
    pub fast_math: bool,
    /// Whether each access to several neighbours is aligned to their total size.
    pub has_aligned_vectors: bool,
    pub params: Vec<Scalar>,
    pub memories: Vec<Region>,
    pub vars: Vec<Variable>,
    /// Single variables that are never read before they are set. The others start as zero.
    pub unset: Vec<Var>,
    pub values: Vec<Instruction>,
    pub labels: usize,
    pub sites: Sites,
    pub body: Block,
    /// The leaves of the result, visible at the end of the body.
    pub results: Vec<Value>,
    /// The first computation in `f64`.
    pub first_f64: Option<Location>,
}

impl Function {
    pub(crate) fn new(location: Location) -> Self {
        Self {
            location,
            fast_math: false,
            has_aligned_vectors: false,
            params: Vec::new(),
            memories: Vec::new(),
            vars: Vec::new(),
            unset: Vec::new(),
            values: Vec::new(),
            labels: 0,
            sites: Sites::default(),
            body: Vec::new(),
            results: Vec::new(),
            first_f64: None,
        }
    }

    /// The instructions of `block` and all blocks inside it, in order.
    pub(crate) fn within(&self, block: &[Stmt]) -> impl Iterator<Item = (Value, &Instruction)> + use<'_> {
        let mut found = Vec::new();
        for stmt in block {
            stmt.walk(&mut |stmt| {
                if let Stmt::Do(value) = stmt {
                    found.push(*value);
                }
            });
        }
        found.into_iter().map(|value| (value, &self[value]))
    }

    /// The instructions of the body, in order.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (Value, &Instruction)> {
        self.within(&self.body)
    }

    pub(crate) fn uses(&self, test: impl Fn(Op) -> bool) -> bool {
        self.instructions().any(|(_, instruction)| test(instruction.op))
    }

    pub(crate) fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether a value is an integer division that would be faster with operands of `u32`.
    pub(crate) fn is_slow_division(&self, value: Value) -> bool {
        let Instruction { op, ty, ref args } = self[value];
        matches!(op, Op::Binary(Binary::Div | Binary::Rem))
            && matches!(ty, Scalar::I32 | Scalar::I64 | Scalar::U64)
            && !(ty == Scalar::U64 && self.constant(args[1]).is_some_and(u64::is_power_of_two))
    }

    /// The values that `roots` are computed from, through variables too.
    pub(crate) fn sources(&self, roots: impl IntoIterator<Item = Value>) -> Vec<bool> {
        let mut writers = vec![Vec::new(); self.vars.len()];
        for (value, instruction) in self.instructions() {
            if let Op::Set(var) = instruction.op {
                writers[var.index()].push(value);
            }
        }
        let (mut reached, mut pending) = (vec![false; self.values.len()], Vec::from_iter(roots));
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut reached[value.index()], true) {
                pending.extend(&self[value].args);
                if let Op::Get(var) = self[value].op {
                    pending.append(&mut writers[var.index()]);
                }
            }
        }
        reached
    }

    /// The values that each variable is given.
    pub(crate) fn stored(&self) -> FxHashMap<Var, Vec<Value>> {
        let mut stored = FxHashMap::<_, Vec<_>>::default();
        for (_, each) in self.instructions() {
            if let Op::Set(var) = each.op {
                stored.entry(var).or_default().push(each.args[0]);
            }
        }
        stored
    }

    /// The condition of every branch.
    pub(crate) fn conditions(&self) -> Vec<Value> {
        Stmt::conditions(&self.body)
    }

    /// Whether control never leaves `block` by its end.
    pub(crate) fn diverges(&self, block: &[Stmt]) -> bool {
        match block.last() {
            Some(Stmt::Break(_)) => true,
            Some(Stmt::Do(value)) => {
                matches!(self[*value].op, Op::Check(_)) && self.constant(self[*value].args[0]) == Some(0)
            }
            Some(Stmt::If(_, then, otherwise)) => self.diverges(then) && self.diverges(otherwise),
            _ => false,
        }
    }

    pub(crate) fn writes(&self, memory: Memory) -> bool {
        self.uses(|op| op.memory() == Some(memory) && !matches!(op, Op::Load(..) | Op::Atomic(Atomic::Load, _)))
    }

    pub(crate) fn all_memories(&self) -> impl Iterator<Item = (Memory, &Region)> {
        self.memories.iter().enumerate().map(|(index, region)| (Memory::new(index), region))
    }
}

macro_rules! arenas {
    ($($handle:ident => $item:ident in $($field:tt).+),*) => {$(
        impl Index<$handle> for Function {
            type Output = $item;

            fn index(&self, handle: $handle) -> &$item {
                &self.$($field).+[handle.index()]
            }
        }
    )*};
}

arenas!(Value => Instruction in values, Var => Variable in vars, Memory => Region in memories, SiteId => Site in sites.0);
