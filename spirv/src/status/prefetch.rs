//! Overlaps the loads that follow an assert with those of its condition, for a GPU that would wait for each in turn.
//!
//! ```text
//! if !(b[i] >= 0) { fail }; x = c[i]   =>   prefetch c + i; if !(b[i] >= 0) { fail }; x = c[i]
//! ```
//!
//! The load itself must stay, since the assert may be what keeps it inside its buffer. A prefetch never faults.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Op, OpenclStd100Op as Std, StorageClass};

use crate::builder::{Builder, Value};
use crate::ir::{Block, Id, Inst, Module, Type};

/// How many instructions after an assert are looked at.
const REACH: usize = 64;

impl Module {
    /// Prefetches, before each conditional call of the import `failure`, what is loaded just after it.
    pub fn prefetch_past_asserts(&mut self, failure: &str) {
        let Some(failure) = self.import_id(failure) else { return };
        let mut functions = std::mem::take(&mut self.functions);
        for function in functions.values_mut() {
            let types: HashMap<Id, Id> = function.instructions().map(|inst| (inst.id, inst.ty)).collect();
            let is_global = |id| {
                types
                    .get(&id)
                    .is_some_and(|ty| matches!(self.globals.ty(*ty), Type::Pointer(StorageClass::CrossWorkgroup, _)))
            };
            let loads: HashSet<Id> = function
                .body()
                .filter(|inst| inst.op == Op::Load && is_global(inst.arg(0)))
                .map(|inst| inst.id)
                .collect();
            let failing: HashSet<Id> =
                function.blocks.iter().filter(|block| block.calls(failure)).map(|block| block.label).collect();
            let blocks: HashMap<Id, &Block> = function.blocks.iter().map(|block| (block.label, block)).collect();
            let mut added = Vec::new();
            for (index, block) in function.blocks.iter().enumerate() {
                let Some((_, onward)) = block.assert(|label| failing.contains(&label)) else { continue };
                if block.insts.iter().any(|inst| loads.contains(&inst.id)) {
                    let onward = &blocks[&onward].insts;
                    added.push((index, prefetches(self, &onward[..onward.len().min(REACH)], &loads, &types)));
                }
            }
            for (index, early) in added {
                let insts = &mut function.blocks[index].insts;
                insts.splice(insts.len() - 1..insts.len() - 1, early);
            }
        }
        self.functions = functions;
    }
}

/// Code that prefetches for each of `loads` in `onward` whose address takes only arithmetic that cannot fail.
fn prefetches(module: &mut Module, onward: &[Inst], loads: &HashSet<Id>, types: &HashMap<Id, Id>) -> Vec<Inst> {
    let mut b = Builder::new(module);
    b.fresh_block();
    // The early copy of each result so far, if it can have one.
    let mut copies = HashMap::<Id, Option<Id>>::new();
    for inst in onward {
        let mut copy = inst.clone();
        let is_ready = inst.ids_from(0).all(|id| copies.get(&id) != Some(&None));
        copy.map_operands(|id| copies.get(&id).copied().flatten().unwrap_or(id));
        if is_ready && loads.contains(&inst.id) {
            let (void, one) = (b.void(), b.int(64, 1));
            b.opencl(Std::prefetch, void, &[Value { id: copy.arg(0), ty: types[&inst.arg(0)] }, one]);
        }
        let is_arithmetic = matches!(
            inst.op,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::Bitcast | Op::SConvert | Op::UConvert
        ) || matches!(
            inst.op,
            Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical | Op::ShiftRightArithmetic | Op::BitwiseAnd
        );
        copies.insert(inst.id, (is_ready && is_arithmetic).then(|| b.emit(copy.op, copy.ty, copy.args).id));
    }
    b.take_blocks().remove(0).insts
}
