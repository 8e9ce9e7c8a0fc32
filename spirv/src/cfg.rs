//! The order and reach of a function's blocks.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rspirv::spirv::Op;

use crate::ir::{Arg, Block, Function, Id, Inst, Module};

impl Module {
    /// Leads several edges from one block to the phis of another through a block of their own. llvm-spirv gives such a
    /// phi an input for each edge, as LLVM needs, while SPIR-V allows one for each block.
    pub(crate) fn separate_edges(&mut self) {
        let mut functions = std::mem::take(&mut self.functions);
        for function in functions.values_mut() {
            let mut detours = HashMap::new();
            for block in &mut function.blocks {
                for phi in block.insts.iter_mut().take_while(|inst| inst.op == Op::Phi) {
                    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
                    for (value, from) in phi.incoming() {
                        if seen.insert(from) {
                            inputs.push((value, from));
                        } else {
                            detours.entry((from, block.label)).or_insert_with(|| self.fresh_id());
                        }
                    }
                    phi.args = inputs.into_iter().flat_map(|(value, from)| [Arg::Id(value), Arg::Id(from)]).collect();
                }
            }
            for block in &mut function.blocks {
                let (label, last) = (block.label, block.insts.len() - 1);
                for (position, inst) in block.insts.iter_mut().enumerate() {
                    let is_phi = inst.op == Op::Phi;
                    for arg in inst.args.iter_mut().filter(|_| is_phi || position == last) {
                        if let Arg::Id(id) = arg {
                            *id = *detours.get(&if is_phi { (*id, label) } else { (label, *id) }).unwrap_or(id);
                        }
                    }
                }
            }
            if !detours.is_empty() {
                let detour = |((_, to), label)| Block { label, insts: vec![Inst::effect(Op::Branch, &[to])] };
                function.blocks.extend(detours.into_iter().map(detour));
                sort(function);
            }
        }
        self.functions = functions;
    }

    /// Whether any function may hold a loop. If none does, a work-item's time is bounded by the size of the code.
    pub fn may_loop(&self) -> bool {
        self.functions.values().any(Function::may_loop)
    }
}

impl Function {
    pub fn may_loop(&self) -> bool {
        let mut passed = HashSet::new();
        self.blocks.iter().any(|block| {
            passed.insert(block.label);
            block.successors().any(|target| passed.contains(&target))
        })
    }
}

/// The indices of the blocks that can be reached from `starts`, in post-order.
pub(crate) fn post_order(blocks: &[Block], starts: impl IntoIterator<Item = Id>) -> Vec<usize> {
    enum Step {
        Enter(Id),
        Leave(usize),
    }
    let mut unseen: HashMap<Id, usize> = blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect();
    let mut steps: Vec<Step> = starts.into_iter().map(Step::Enter).collect();
    let mut order = Vec::new();
    while let Some(step) = steps.pop() {
        match step {
            Step::Enter(label) => {
                if let Some(index) = unseen.remove(&label) {
                    steps.push(Step::Leave(index));
                    steps.extend(blocks[index].successors().map(Step::Enter));
                }
            }
            Step::Leave(index) => order.push(index),
        }
    }
    order
}

/// Answers whether one block lies on every path to another, for a function whose blocks are [sorted](sort).
pub(crate) struct Dominators {
    /// The blocks that each block dominates, as a range of numbers that starts with its own.
    ranges: Vec<Range<usize>>,
    /// The indices of the blocks that branch to each block.
    pub predecessors: Vec<Vec<usize>>,
    /// The index of each block.
    pub indices: HashMap<Id, usize>,
}

impl Dominators {
    /// Uses the iteration of Cooper, Harvey and Kennedy.
    pub fn new(blocks: &[Block]) -> Self {
        let indices: HashMap<Id, usize> = blocks.iter().enumerate().map(|(index, it)| (it.label, index)).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block.successors().filter_map(|label| indices.get(&label)).for_each(|to| predecessors[*to].push(index));
        }
        let mut parents = vec![usize::MAX; blocks.len()];
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            for index in 1..blocks.len() {
                let known =
                    predecessors[index].iter().rev().copied().filter(|it| *it == 0 || parents[*it] != usize::MAX);
                let parent = known.reduce(|mut a, mut b| {
                    while a != b {
                        if a > b { a = parents[a] } else { b = parents[b] }
                    }
                    a
                });
                is_changing |= std::mem::replace(&mut parents[index], parent.unwrap_or(0)) != parents[index];
            }
        }
        let mut sizes = vec![1; blocks.len()];
        (1..blocks.len()).rev().for_each(|index| sizes[parents[index]] += sizes[index]);
        let mut ranges: Vec<_> = sizes.iter().map(|size| 0..*size).collect();
        let mut free = vec![1; blocks.len()];
        for index in 1..blocks.len() {
            let start = free[parents[index]];
            (ranges[index], free[index]) = (start..start + sizes[index], start + 1);
            free[parents[index]] += sizes[index];
        }
        Dominators { ranges, predecessors, indices }
    }

    pub fn dominates(&self, block: usize, other: usize) -> bool {
        self.ranges[block].contains(&self.ranges[other].start)
    }
}

/// Puts every block after those that dominate it, which llvm-spirv does not always do. Blocks that cannot be reached
/// are dropped, and so are the inputs of phis from edges that are gone.
pub(crate) fn sort(function: &mut Function) {
    let order = post_order(&function.blocks, function.blocks.first().map(|block| block.label));
    let mut blocks: Vec<Option<Block>> = function.blocks.drain(..).map(Some).collect();
    function.blocks.extend(order.into_iter().rev().filter_map(|index| blocks[index].take()));
    let edges = function.blocks.iter().flat_map(|block| block.successors().map(|target| (block.label, target)));
    let edges: HashSet<(Id, Id)> = edges.collect();
    for block in &mut function.blocks {
        for phi in block.insts.iter_mut().take_while(|inst| inst.op == Op::Phi) {
            let live = phi.incoming().filter(|(_, from)| edges.contains(&(*from, block.label)));
            phi.args = live.flat_map(|(value, from)| [Arg::Id(value), Arg::Id(from)]).collect();
        }
    }
}
