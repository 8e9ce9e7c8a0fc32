//! Instructions, blocks and functions.

use std::fmt;

use rspirv::spirv::Op;

/// The name of a type, value, block or function within one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u32);

impl Id {
    /// Stands where an instruction has no result, no type or no such operand. Nothing defines it.
    pub(crate) const NONE: Id = Id(0);
    /// The instruction set `OpenCL.std`, in every module.
    pub(crate) const OPENCL_STD: Id = Id(1);
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One word of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    Id(Id),
    Word(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub op: Op,
    pub ty: Id,
    pub id: Id,
    pub args: Vec<Arg>,
}

impl Inst {
    pub fn new(op: Op, ty: Id, id: Id, args: impl IntoIterator<Item = Arg>) -> Self {
        Inst { op, ty, id, args: args.into_iter().collect() }
    }

    /// An instruction with no result, whose operands are all ids.
    pub fn effect(op: Op, ids: &[Id]) -> Self {
        Inst::new(op, Id::NONE, Id::NONE, ids.iter().copied().map(Arg::Id))
    }

    /// The operand at `index` if it is an id, else [`Id::NONE`].
    pub fn arg(&self, index: usize) -> Id {
        match self.args.get(index) {
            Some(Arg::Id(id)) => *id,
            _ => Id::NONE,
        }
    }

    /// The operand at `index` if it is a literal, else zero.
    pub fn word(&self, index: usize) -> u32 {
        match self.args.get(index) {
            Some(Arg::Word(word)) => *word,
            _ => 0,
        }
    }

    /// The ids among the operands, from `start` on.
    pub fn ids_from(&self, start: usize) -> impl Iterator<Item = Id> {
        (start..self.args.len()).map(|index| self.arg(index)).filter(|id| *id != Id::NONE)
    }

    /// The ids that the instruction needs: its type and its operands.
    pub fn references(&self) -> impl Iterator<Item = Id> {
        (self.ty != Id::NONE).then_some(self.ty).into_iter().chain(self.ids_from(0))
    }

    /// A phi's pairs of a value and the block that it comes from.
    pub fn incoming(&self) -> impl Iterator<Item = (Id, Id)> {
        (0..self.args.len() / 2).map(|pair| (self.arg(2 * pair), self.arg(2 * pair + 1)))
    }

    /// The function that this instruction calls, if it is a call.
    pub fn callee(&self) -> Option<Id> {
        (self.op == Op::FunctionCall).then(|| self.arg(0))
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Id) -> Id) {
        for arg in &mut self.args {
            if let Arg::Id(id) = arg {
                *id = map(*id);
            }
        }
    }

    /// Replaces every id: the type, the result and the operands.
    pub fn map_ids(&mut self, mut map: impl FnMut(Id) -> Id) {
        for id in [&mut self.ty, &mut self.id] {
            if *id != Id::NONE {
                *id = map(*id);
            }
        }
        self.map_operands(map);
    }

    /// The opcode as the specification spells it.
    pub fn name(&self) -> String {
        format!("Op{:?}", self.op)
    }
}

/// A label and its instructions, the last of which is the terminator.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub label: Id,
    pub insts: Vec<Inst>,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = Id> {
        self.insts.last().into_iter().flat_map(|last| match last.op {
            Op::Branch => last.ids_from(0),
            Op::BranchConditional | Op::Switch => last.ids_from(1),
            _ => last.ids_from(last.args.len()),
        })
    }

    pub fn calls(&self, function: Id) -> bool {
        self.insts.iter().any(|inst| inst.callee() == Some(function))
    }

    /// If the block ends in a branch with one side that `fails`: whether that is the true side, and the other's label.
    pub fn assert(&self, fails: impl Fn(Id) -> bool) -> Option<(bool, Id)> {
        let branch = self.insts.last().filter(|last| last.op == Op::BranchConditional)?;
        match [1, 2].map(|side| fails(branch.arg(side))) {
            [false, true] => Some((false, branch.arg(1))),
            [true, false] => Some((true, branch.arg(2))),
            _ => None,
        }
    }

    pub fn phis(&self) -> impl Iterator<Item = &Inst> {
        self.insts.iter().take_while(|inst| inst.op == Op::Phi)
    }
}

/// A function; an imported one has no blocks.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub def: Inst,
    pub parameters: Vec<Inst>,
    pub blocks: Vec<Block>,
}

impl Function {
    pub fn body(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    pub fn body_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Inst> {
        std::iter::once(&self.def).chain(&self.parameters).chain(self.body())
    }

    pub fn callees(&self) -> impl Iterator<Item = Id> {
        self.body().filter_map(Inst::callee)
    }

    pub fn map_ids(&mut self, mut map: impl FnMut(Id) -> Id) {
        self.def.map_ids(&mut map);
        self.parameters.iter_mut().for_each(|parameter| parameter.map_ids(&mut map));
        for block in &mut self.blocks {
            block.label = map(block.label);
            block.insts.iter_mut().for_each(|inst| inst.map_ids(&mut map));
        }
    }
}
