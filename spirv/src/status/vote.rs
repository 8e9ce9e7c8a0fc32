//! Takes asserts out of the way of a compiler that runs work-items as the lanes of a vector.
//!
//! Such a compiler masks all that follows an assert, and tests each lane for a failure. After a vote it need do neither:
//!
//! ```text
//! if !ok { fail }; rest   =>   if sub_group_all(ok) { rest } else { if !ok { fail }; rest }
//! ```
//!
//! All lanes must reach a vote, so this is for the first few asserts that stand under no condition. It is for short
//! kernels without loops or barriers, where the cost shows and the copies are small.

use std::collections::HashMap;

use rspirv::spirv::{Capability, ExecutionMode, Op, Scope};

use crate::builder::Builder;
use crate::ir::{Arg, Block, Function, Id, Inst, Module};
use crate::{Result, Scalar, cfg};

const MAX_VOTES: usize = 4;
const MAX_INSTRUCTIONS: usize = 1000;

impl Module {
    /// Puts a vote of the sub-group before conditional calls of the import `failure`.
    ///
    /// # Errors
    /// Fails if inlining makes the code too large.
    pub fn vote_on_asserts(&mut self, failure: &str) -> Result<()> {
        let Some(failure) = self.import_id(failure) else { return Ok(()) };
        let fallible = self.functions_reaching(|inst| inst.callee() == Some(failure));
        self.flatten_kernels(&fallible, |module, index, kernel| {
            let calls_code = |id| module.functions.get(&id).is_some_and(|callee| !callee.blocks.is_empty());
            let is_simple = kernel.body().count() <= MAX_INSTRUCTIONS
                && !kernel.may_loop()
                && !kernel.callees().any(calls_code)
                && !kernel.body().any(|inst| module.is_group_wide(inst));
            // A kernel that says it is written in vectors has no lanes.
            if is_simple && module.entries[index].mode(ExecutionMode::VecTypeHint).is_none() {
                (0..MAX_VOTES).take_while(|_| vote(module, kernel, failure).is_some()).for_each(drop);
            }
        })
    }
}

/// Rewrites the first assert that all lanes reach, if there is one.
fn vote(module: &mut Module, kernel: &mut Function, failure: Id) -> Option<()> {
    let find = |label| kernel.blocks.iter().position(|block| block.label == label);
    let fails = |label| find(label).is_some_and(|index| kernel.blocks[index].calls(failure));
    let mut at = 0;
    let branch = loop {
        let (last, earlier) = kernel.blocks[at].insts.split_last()?;
        let is_vote = earlier.last().is_some_and(|inst| inst.op == Op::GroupAll && inst.id == last.arg(0));
        at = match last.op {
            Op::Branch => find(last.arg(0))?,
            Op::BranchConditional if is_vote => find(last.arg(1))?,
            Op::BranchConditional => break last.clone(),
            _ => return None,
        };
    };
    let (is_inverted, onward) = kernel.blocks[at].assert(fails)?;

    let (here, slow) = (kernel.blocks[at].label, module.fresh_id());
    let rest =
        cfg::post_order(&kernel.blocks, branch.ids_from(1)).into_iter().map(|index| kernel.blocks[index].clone());
    let mut copy: Vec<Block> = rest.collect();
    let mut ids = HashMap::from([(here, slow)]);
    for old in copy
        .iter()
        .flat_map(|block| block.insts.iter().map(|inst| inst.id).chain([block.label]))
        .filter(|id| *id != Id::NONE)
    {
        let new = module.fresh_id();
        module.copy_annotations(old, new);
        ids.insert(old, new);
    }
    copy.push(Block { label: here, insts: vec![branch.clone()] });
    for block in &mut copy {
        block.label = ids[&block.label];
        // A failed work-item goes no further on either path, and saying so keeps the vectors out of memory.
        if let Some(call) = block.insts.iter().position(|inst| inst.callee() == Some(failure)) {
            block.insts.splice(call + 1.., [Inst::effect(Op::Return, &[])]);
        }
        block.insts.iter_mut().for_each(|inst| inst.map_ids(|id| ids.get(&id).copied().unwrap_or(id)));
    }

    module.capabilities.insert(Capability::Groups);
    let mut b = Builder::new(module);
    let (bool, scope) = (b.scalar(Scalar::Bool), b.int(32, Scope::Subgroup as u64));
    b.start(here);
    // `OpLogicalNot` crashes Intel's compiler for GPUs.
    let wanted =
        b.module.intern(Inst::new(if is_inverted { Op::ConstantFalse } else { Op::ConstantTrue }, bool, Id::NONE, []));
    let holds = b.emit(Op::LogicalEqual, bool, [branch.arg(0), wanted].map(Arg::Id));
    let all = b.op(Op::GroupAll, bool, &[scope, holds]);
    b.push(Inst::effect(Op::BranchConditional, &[all.id, onward, slow]));
    let insts = &mut kernel.blocks[at].insts;
    insts.splice(insts.len() - 1.., b.take_blocks().remove(0).insts);
    kernel.blocks.extend(copy);
    cfg::sort(kernel);
    Some(())
}
