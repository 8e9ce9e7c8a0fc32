//! Keeps loads on their own side of a barrier.

use std::collections::HashMap;

use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use crate::ir::{Arg, Id, Inst, Module, Type};

impl Module {
    /// Makes the loads of kernels with barriers or collectives volatile, but for constants and whole private variables.
    ///
    /// PoCL 7.1 does not keep a loaded value across a barrier if it can load it again, by when the memory may have changed.
    pub fn pin_loads(&mut self) {
        let meets = |inst: &Inst| self.group_scope(inst).is_some();
        let meeting = self.functions_reaching(meets);
        let is_spared = |id: &Id| {
            meeting.is_empty() || !meeting.contains(id) && self.entries.iter().any(|entry| entry.function == *id)
        };
        let pinned: Vec<_> = self.functions.keys().copied().filter(|id| !is_spared(id)).collect();
        for (_, function) in self.functions.iter_mut().filter(|(id, _)| pinned.contains(id)) {
            let pointers = function.instructions().filter(|inst| inst.op != Op::Variable).chain(self.globals.iter());
            let types: HashMap<Id, Id> = pointers.map(|inst| (inst.id, inst.ty)).collect();
            let may_change = |pointer: Id| match types.get(&pointer).map(|&ty| self.globals.ty(ty)) {
                Some(Type::Pointer(class, _)) => !matches!(class, StorageClass::Input | StorageClass::UniformConstant),
                _ => false,
            };
            for load in function.body_mut().filter(|inst| inst.op == Op::Load && may_change(inst.arg(0))) {
                match load.args.get_mut(1) {
                    Some(Arg::Word(access)) => *access |= MemoryAccess::VOLATILE.bits(),
                    _ => load.args.push(Arg::Word(MemoryAccess::VOLATILE.bits())),
                }
            }
        }
    }
}
