//! Lets one work-item stop while its group still has barriers ahead.
//!
//! A work-item that stops cannot know which barrier the others will reach next. So all barriers become one, to which
//! a work-item also goes when it stops or returns, and at which the group decides together whether to go on:
//!
//! ```text
//! a; barrier; b; if bad { stop }; c        state = 1; loop {
//!                                              match state { 1 => { a; state = 2 }
//!                                     =>                     2 => { b; if bad { failed = 1 } else { c }; state = DONE } }
//!                                              barrier; leave = failed || state == DONE; barrier
//!                                              if leave { return } }
//! ```
//!
//! Work-group collectives get such a meeting before them. Sub-group collectives do not: one that a stopped work-item
//! would have joined gives the others an undefined value, in a launch that has already failed.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{MemoryAccess, MemorySemantics, Op, Scope, StorageClass};

use crate::builder::{Builder, Value};
use crate::cfg;
use crate::ir::{Arg, Block, Function, Id, Inst, Module};

const DONE: u64 = 0;

pub(super) fn rewrite(module: &mut Module, kernel: &mut Function, stop: Id) {
    let mut b = Builder::new(module);
    demote_phis(&mut b, kernel);
    meet(&mut b, kernel, stop);
    demote_values(&mut b, kernel);
    cfg::sort(kernel);
}

fn meet(b: &mut Builder<'_>, kernel: &mut Function, stop: Id) {
    let [done, one] = [DONE, 1].map(|value| b.int(32, value));
    let [dispatch, meeting, exit] = [(); 3].map(|()| b.module.fresh_id());
    let order = MemorySemantics::SEQUENTIALLY_CONSISTENT
        | MemorySemantics::WORKGROUP_MEMORY
        | MemorySemantics::CROSS_WORKGROUP_MEMORY;
    let barrier =
        [Scope::Workgroup as u32, Scope::Workgroup as u32, order.bits()].map(|word| b.int(32, word.into()).id);
    let state = b.variable(one.ty);
    let failed = Value { id: b.module.fresh_id(), ty: b.pointer(StorageClass::Workgroup, one.ty) };
    b.module.push_global(Inst::new(Op::Variable, failed.ty, failed.id, [Arg::Word(StorageClass::Workgroup as u32)]));
    // Were it not volatile, LLVM would see that each work-item sets it before reading it, and make it private.
    let volatile = Arg::Word(MemoryAccess::VOLATILE.bits());
    let set_failed = |b: &mut Builder<'_>, value: Value| {
        b.push(Inst::new(Op::Store, Id::NONE, Id::NONE, [Arg::Id(failed.id), Arg::Id(value.id), volatile]));
    };
    let leave_for = |b: &mut Builder<'_>, next: u64| {
        let next = b.int(32, next);
        b.store(state, next);
        b.effect(Op::Branch, &[meeting]);
    };

    b.fresh_block();
    set_failed(b, done);
    b.store(state, one);
    b.effect(Op::ControlBarrier, &barrier);
    b.effect(Op::Branch, &[dispatch]);
    let mut resumes = vec![kernel.blocks[0].label];
    for block in kernel.blocks.drain(..) {
        b.start(block.label);
        for inst in block.insts {
            if inst.callee() == Some(stop) {
                set_failed(b, one);
                leave_for(b, DONE);
                b.fresh_block();
            } else if inst.op == Op::Return {
                leave_for(b, DONE);
            } else if b.module.group_scope(&inst) == Some(Scope::Workgroup) {
                leave_for(b, resumes.len() as u64 + 1);
                resumes.push(b.fresh_block());
                if inst.op != Op::ControlBarrier {
                    b.push(inst);
                }
            } else {
                b.push(inst);
            }
        }
    }

    // PoCL puts a barrier on each edge back to a loop's start, so there must be only one, which all take together.
    b.start(meeting);
    b.effect(Op::ControlBarrier, &barrier);
    let (has_failed, wanted) = (b.emit(Op::Load, one.ty, [Arg::Id(failed.id), volatile]), b.load(state));
    let has_failed = b.is_nonzero(has_failed);
    let next = b.op(Op::Select, done.ty, &[has_failed, done, wanted]);
    b.effect(Op::ControlBarrier, &barrier);
    let goes_on = b.is_nonzero(next);
    b.effect(Op::BranchConditional, &[goes_on.id, dispatch, exit]);

    b.start(dispatch);
    let head = [b.load(state).id, resumes[0]].map(Arg::Id);
    let cases = (1..).zip(&resumes).skip(1).flat_map(|(state, label)| [Arg::Word(state), Arg::Id(*label)]);
    b.push(Inst::new(Op::Switch, Id::NONE, Id::NONE, head.into_iter().chain(cases)));
    b.start(exit);
    b.effect(Op::Return, &[]);
    kernel.blocks = b.take_blocks();
}

/// Replaces each phi by a variable that its predecessors write, so that edges can be redirected.
fn demote_phis(b: &mut Builder<'_>, kernel: &mut Function) {
    let mut stores = HashMap::<Id, Vec<(Value, Value)>>::new();
    for phi in kernel.body_mut().filter(|inst| inst.op == Op::Phi) {
        let variable = b.variable(phi.ty);
        for (id, from) in phi.incoming() {
            stores.entry(from).or_default().push((variable, Value { id, ty: phi.ty }));
        }
        *phi = Inst::new(Op::Load, phi.ty, phi.id, [Arg::Id(variable.id)]);
    }
    for Block { label, mut insts } in kernel.blocks.drain(..) {
        b.start(label);
        let terminator = insts.pop();
        insts.into_iter().for_each(|inst| b.push(inst));
        stores.remove(&label).into_iter().flatten().for_each(|(variable, value)| b.store(variable, value));
        terminator.into_iter().for_each(|inst| b.push(inst));
    }
    kernel.blocks = b.take_blocks();
}

/// Moves each value that is used outside its block into a variable, since its block may no longer dominate its uses.
fn demote_values(b: &mut Builder<'_>, kernel: &mut Function) {
    let mut used_elsewhere = HashSet::new();
    for block in &kernel.blocks {
        let own: HashSet<Id> = block.insts.iter().map(|inst| inst.id).collect();
        used_elsewhere.extend(block.insts.iter().flat_map(|inst| inst.ids_from(0)).filter(|id| !own.contains(id)));
    }
    let demoted = kernel.body().filter(|inst| inst.op != Op::Variable && used_elsewhere.contains(&inst.id));
    let variables: HashMap<Id, Value> = demoted.map(|inst| (inst.id, b.variable(inst.ty))).collect();
    for block in kernel.blocks.drain(..) {
        b.start(block.label);
        let mut at_hand = HashMap::new();
        for mut inst in block.insts {
            inst.map_operands(|id| match variables.get(&id) {
                Some(variable) => *at_hand.entry(id).or_insert_with(|| b.load(*variable).id),
                None => id,
            });
            let value = Value::of(&inst);
            b.push(inst);
            if let Some(variable) = variables.get(&value.id) {
                b.store(*variable, value);
                at_hand.insert(value.id, value.id);
            }
        }
    }
    kernel.blocks = b.take_blocks();
}
