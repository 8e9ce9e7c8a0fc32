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

use std::collections::{BTreeMap, HashMap, HashSet};

use rspirv::spirv::{MemoryAccess, MemorySemantics, Op, Scope, StorageClass};

use crate::builder::{Builder, Value};
use crate::cfg::{self, Dominators};
use crate::ir::{Arg, Block, Function, Id, Inst, Module};

const DONE: u64 = 0;

/// Where the values that are used after a meeting are kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Anywhere,
    /// PoCL copies each value in a register out and in again at every barrier, which can take 50 times as long.
    InMemory,
}

/// `stop` is the function whose call ends a work-item, or [`Id::NONE`].
pub(super) fn rewrite(module: &mut Module, kernel: &mut Function, stop: Id, keep: Keep) {
    let mut b = Builder::new(module);
    demote_phis(&mut b, kernel);
    let (dispatch, state) = meet(&mut b, kernel, stop);
    demote_values(&mut b, kernel, keep);
    cfg::sort(kernel);
    untangle(&mut b, kernel, dispatch, state);
    cfg::sort(kernel);
}

/// Returns the block that goes on from the state, and the state's variable.
fn meet(b: &mut Builder<'_>, kernel: &mut Function, stop: Id) -> (Id, Value) {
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
    let set_failed = |b: &mut Builder<'_>, value: Value| store_volatile(b, failed, value);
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
            } else if b.module.is_group_wide(&inst) {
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
    // One that has returned too early, which OpenCL forbids and programs do, must not start again.
    let idle = [Arg::Word(DONE as u32), Arg::Id(meeting)];
    b.push(Inst::new(Op::Switch, Id::NONE, Id::NONE, head.into_iter().chain(cases).chain(idle)));
    b.start(exit);
    b.effect(Op::Return, &[]);
    kernel.blocks = b.take_blocks();
    (dispatch, state)
}

/// A loop that may pass by its barrier now has a second entry, on which PoCL's compiler recurses without end. If there
/// is one, every loop becomes a state too, to which a work-item goes without meeting the others.
fn untangle(b: &mut Builder<'_>, kernel: &mut Function, dispatch: Id, state: Value) {
    let dominators = Dominators::new(&kernel.blocks);
    let mut edges =
        dominators.predecessors.iter().enumerate().flat_map(|(to, all)| all.iter().map(move |from| (*from, to)));
    if edges.all(|(from, to)| from < to || dominators.dominates(to, from)) {
        return;
    }
    let (inner, mut detours) = (b.module.fresh_id(), BTreeMap::new());
    for (index, block) in kernel.blocks.iter_mut().enumerate() {
        let leads_back = |label| label != dispatch && dominators.indices.get(&label).is_some_and(|to| *to <= index);
        if let Some(last) = block.insts.last_mut() {
            last.map_operands(|id| {
                if leads_back(id) { *detours.entry(id).or_insert_with(|| b.module.fresh_id()) } else { id }
            });
        }
    }
    let mut choice = kernel.blocks.remove(dominators.indices[&dispatch]).insts;
    // The store keeps LLVM from making one loop of the two.
    b.start(dispatch);
    let wanted = b.load(state);
    store_volatile(b, state, wanted);
    b.effect(Op::Branch, &[inner]);
    let switch = choice.len() - 1;
    for (number, (target, detour)) in (0..=u32::MAX).rev().zip(detours) {
        choice[switch].args.extend([Arg::Word(number), Arg::Id(target)]);
        b.start(detour);
        let number = b.int(32, number.into());
        b.store(state, number);
        b.effect(Op::Branch, &[inner]);
    }
    kernel.blocks.extend(b.take_blocks().into_iter().chain([Block { label: inner, insts: choice }]));
}

fn store_volatile(b: &mut Builder<'_>, place: Value, value: Value) {
    let volatile = Arg::Word(MemoryAccess::VOLATILE.bits());
    b.push(Inst::new(Op::Store, Id::NONE, Id::NONE, [Arg::Id(place.id), Arg::Id(value.id), volatile]));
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
fn demote_values(b: &mut Builder<'_>, kernel: &mut Function, keep: Keep) {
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
                match keep {
                    Keep::Anywhere => b.store(*variable, value),
                    Keep::InMemory => store_volatile(b, *variable, value),
                }
                at_hand.insert(value.id, value.id);
            }
        }
    }
    kernel.blocks = b.take_blocks();
}
