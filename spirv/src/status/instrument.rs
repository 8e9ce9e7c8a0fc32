//! Gives kernels their hidden parameters and entry guard, and defines the imports that reach the arena.
//!
//! Every function that can fail is inlined into its kernel. That carries the hidden parameters to where they are
//! needed, and makes stopping a work-item a plain return, or a [rendezvous](super::rendezvous) if it has barriers ahead.

use std::collections::{BTreeSet, HashMap};

use rspirv::spirv::{MemorySemantics, Op, Scope, StorageClass};

use super::{
    CLAIM, CLAIM_ASSERT, Flag, MAX_PREDECESSORS, MAX_SLOTS, RECORD_BYTES, SLOT_BITS, STOP, VALUES, arena_bytes,
    rendezvous,
};
use crate::builder::{Builder, Value};
use crate::inline::Inliner;
use crate::ir::{Arg, Function, Id, Inst, Module};
use crate::{Error, Result, Scalar, cfg};

/// Who keeps a kernel from running after a predecessor has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// The kernel, which looks at the flags that its ticket names.
    Device,
    /// The host, which launches it only once its predecessors have ended well. The kernel's control flow stays as it is.
    Host,
}

/// Appends the arena and the ticket to the parameters of every kernel, defines the [imports](super) that reach them,
/// and [strips](Module::strip) the module. Returns whether a kernel can fail.
///
/// # Errors
/// Fails if one of those imports has the wrong type, or if inlining makes the code too large.
pub fn instrument(module: &mut Module, guard: Guard) -> Result<bool> {
    let imports = imports(module)?;
    let fallible = module.functions_reaching(|inst| inst.callee().is_some_and(|id| imports.contains_key(&id)));
    let can_fail = module.entries.iter().any(|entry| fallible.contains(&entry.function));
    let stop = imports.iter().find(|(_, name)| **name == STOP).map(|(id, _)| *id);
    let mut inlined = &fallible | &module.kernel_bodies();
    if stop.is_some() {
        inlined.extend(module.functions_reaching(|inst| module.is_group_wide(inst)));
    }
    let mut inliner = Inliner::new(module, &inlined);
    let hidden = {
        let mut b = Builder::new(module);
        let int = b.scalar(Scalar::Int(32));
        [b.pointer(StorageClass::CrossWorkgroup, int), b.scalar(Scalar::Int(64))]
    };
    for index in 0..module.entries.len() {
        let source = module.functions[&module.entries[index].function].clone();
        let mut kernel = inliner.flatten(module, &source, &hidden)?;
        let [arena, ticket] = [0, 1].map(|hidden| Value::of(&kernel.parameters[source.parameters.len() + hidden]));
        let (status, mut b) = (Status { arena, ticket }, Builder::new(module));
        if guard == Guard::Device {
            status.guard(&mut b, kernel.blocks[0].label);
        }
        status.rewrite(&mut b, &mut kernel, &imports);
        if let Some(stop) = stop {
            define_stop(module, &mut kernel, stop);
        }
        module.entries[index].function = Builder::new(module).add(kernel);
    }
    module.strip();
    Ok(can_fail)
}

impl Module {
    /// The functions that belong inside a kernel: those that use local variables, which only a kernel can own, and the
    /// real bodies of the kernels that llvm-spirv wraps in a call.
    pub(crate) fn kernel_bodies(&self) -> BTreeSet<Id> {
        let mut local = BTreeSet::new();
        for global in self.globals.iter() {
            let is_variable = self.globals.variable_class(global.id) == Some(StorageClass::Workgroup);
            if is_variable || global.ids_from(0).any(|id| local.contains(&id)) {
                local.insert(global.id);
            }
        }
        let mut bodies = self.functions_reaching(|inst| inst.ids_from(0).any(|id| local.contains(&id)));
        for entry in &self.entries {
            let wrapper = &self.functions[&entry.function];
            bodies.insert(entry.function);
            bodies.extend(wrapper.callees().filter(|_| wrapper.body().count() == 2));
        }
        bodies
    }
}

/// The functions that the module imports from this protocol.
fn imports(module: &mut Module) -> Result<HashMap<Id, &'static str>> {
    let mut b = Builder::new(module);
    let [void, int, long] = [b.void(), b.scalar(Scalar::Int(32)), b.scalar(Scalar::Int(64))];
    let results =
        [(CLAIM, int), (CLAIM_ASSERT, int), (VALUES, b.pointer(StorageClass::CrossWorkgroup, long)), (STOP, void)];
    let mut imports = HashMap::new();
    for id in module.linkage.keys() {
        let Some((name, result)) = results.iter().find(|(name, _)| module.import_name(*id) == Some(name)) else {
            continue;
        };
        if module.functions.get(id).is_none_or(|it| it.def.ty != *result || !it.parameters.is_empty()) {
            return Err(Error::Mismatch((*name).into()));
        }
        imports.insert(*id, *name);
    }
    Ok(imports)
}

fn define_stop(module: &mut Module, kernel: &mut Function, stop: Id) {
    let is_stop = |inst: &Inst| inst.callee() == Some(stop);
    let is_sync = |inst: &Inst| module.is_group_wide(inst);
    // What follows a call that never returns is unknown: the others may still have barriers ahead.
    let stopping = kernel.blocks.iter().filter(|block| block.insts.iter().any(is_stop)).map(|block| block.label);
    let mut ahead = cfg::post_order(&kernel.blocks, stopping).into_iter().flat_map(|index| &kernel.blocks[index].insts);
    if kernel.body().any(is_sync) && ahead.any(|inst| is_sync(inst) || inst.op == Op::Unreachable) {
        return rendezvous::rewrite(module, kernel, stop, rendezvous::Keep::Anywhere);
    }
    for block in &mut kernel.blocks {
        if let Some(position) = block.insts.iter().position(is_stop) {
            block.insts.splice(position.., [Inst::effect(Op::Return, &[])]);
        }
    }
    cfg::sort(kernel);
}

/// A kernel's hidden parameters.
#[derive(Clone, Copy)]
struct Status {
    arena: Value,
    ticket: Value,
}

impl Status {
    fn rewrite(self, b: &mut Builder<'_>, kernel: &mut Function, imports: &HashMap<Id, &str>) {
        b.rewrite(kernel, |b, inst| {
            let result = match inst.callee().and_then(|callee| imports.get(&callee).copied()) {
                Some(CLAIM) => self.claim(b, Flag::VALUES),
                Some(CLAIM_ASSERT) => self.claim(b, Flag::ASSERTION),
                Some(VALUES) => self.record(b),
                _ => return b.push(inst),
            };
            b.push(Inst::new(Op::CopyObject, inst.ty, inst.id, [Arg::Id(result.id)]));
        });
    }

    /// Goes on to `body` unless a predecessor's flag is set. Every work-item takes the same way.
    fn guard(self, b: &mut Builder<'_>, body: Id) {
        let [check, skip] = [(); 2].map(|()| b.module.fresh_id());
        b.fresh_block();
        let own_only = b.int(64, MAX_SLOTS as u64);
        let is_first = b.compare(Op::ULessThan, self.ticket, own_only);
        b.effect(Op::BranchConditional, &[is_first.id, body, check]);

        b.start(check);
        let clear = b.int(32, 0);
        let mut flags = clear;
        for position in 1..=MAX_PREDECESSORS {
            let slot = self.slot(b, position);
            let (is_named, place) = (b.is_nonzero(slot), b.offset(self.arena, slot));
            let flag = b.load(place);
            let flag = b.op(Op::Select, flag.ty, &[is_named, flag, clear]);
            flags = b.binary(Op::BitwiseOr, flags, flag);
        }
        let is_skipped = b.is_nonzero(flags);
        b.effect(Op::BranchConditional, &[is_skipped.id, skip, body]);

        b.start(skip);
        let (flag, skipped) = (self.flag(b), b.int(32, Flag::SKIPPED.0.into()));
        b.store(flag, skipped);
        b.effect(Op::Return, &[]);
    }

    /// The index of the launch's own slot (position 0) or of a predecessor's.
    fn slot(self, b: &mut Builder<'_>, position: usize) -> Value {
        let [shift, mask] = [position * SLOT_BITS, MAX_SLOTS - 1].map(|value| b.int(64, value as u64));
        let shifted = b.binary(Op::ShiftRightLogical, self.ticket, shift);
        b.binary(Op::BitwiseAnd, shifted, mask)
    }

    fn flag(self, b: &mut Builder<'_>) -> Value {
        let slot = self.slot(b, 0);
        b.offset(self.arena, slot)
    }

    /// Sets `part` in the flag, and gives a value that is not zero only if it was clear.
    fn claim(self, b: &mut Builder<'_>, part: Flag) -> Value {
        let flag = self.flag(b);
        let [scope, order, part] =
            [Scope::Device as u32, MemorySemantics::RELAXED.bits(), part.0].map(|word| b.int(32, word.into()));
        let before = b.op(Op::AtomicOr, part.ty, &[flag, scope, order, part]);
        let clear = b.op(Op::Not, part.ty, &[before]);
        b.binary(Op::BitwiseAnd, clear, part)
    }

    fn record(self, b: &mut Builder<'_>) -> Value {
        let [first, stride] = [arena_bytes(0), RECORD_BYTES].map(|bytes| b.int(64, (bytes / size_of::<u64>()) as u64));
        let slot = self.slot(b, 0);
        let distance = b.binary(Op::IMul, slot, stride);
        let (words, index) = (b.cast(self.arena, slot.ty), b.binary(Op::IAdd, first, distance));
        b.offset(words, index)
    }
}
