//! The order and reach of a function's blocks.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Op;

use crate::ir::{Arg, Block, Function, Id};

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
