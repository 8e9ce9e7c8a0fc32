//! Finds the pointers that a module writes through, which unoptimised code does not declare.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Op, OpenclStd100Op as Std};

use crate::features::is_integer_atomic;
use crate::ir::{Id, Inst, Module};

impl Module {
    /// The values that the address of some write is derived from.
    ///
    /// Pointers are followed through arithmetic, casts, choices, calls, and variables that are set once. So a pointer
    /// that is found is really written on some path, and one that is not found may still be.
    pub(crate) fn written_pointers(&self) -> HashSet<Id> {
        let mut sources = HashMap::<Id, Vec<Id>>::new();
        let mut stored = HashMap::<Id, Vec<Id>>::new();
        let mut pending = Vec::new();
        for inst in self.instructions() {
            pending.extend(written_operand(inst).map(|index| inst.arg(index)));
            if inst.op == Op::Store {
                stored.entry(inst.arg(0)).or_default().push(inst.arg(1));
            }
        }
        for inst in self.instructions() {
            let mut derive = |to: Id, from: Id| sources.entry(to).or_default().push(from);
            match inst.op {
                Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                    derive(inst.id, inst.arg(0));
                }
                Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                    derive(inst.id, inst.arg(0))
                }
                Op::Phi | Op::Select => inst.ids_from(0).for_each(|choice| derive(inst.id, choice)),
                Op::Load => {
                    if let Some([only]) = stored.get(&inst.arg(0)).map(Vec::as_slice) {
                        derive(inst.id, *only);
                    }
                }
                Op::FunctionCall => {
                    let parameters = self.functions.get(&inst.arg(0)).into_iter().flat_map(|it| &it.parameters);
                    parameters.zip(inst.ids_from(1)).for_each(|(parameter, argument)| derive(parameter.id, argument));
                }
                _ => {}
            }
        }
        let mut written = HashSet::new();
        while let Some(id) = pending.pop() {
            written.insert(id);
            pending.extend(sources.remove(&id).unwrap_or_default());
        }
        written
    }
}

/// The index of the operand that `inst` writes through.
fn written_operand(inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::AtomicLoad => None,
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => Some(0),
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => Some(0),
        Op::GroupAsyncCopy => Some(1),
        Op::ExtInst => match Std::from_u32(inst.word(1))? {
            Std::fract | Std::frexp | Std::lgamma_r | Std::modf | Std::sincos => Some(3),
            Std::remquo | Std::vstoren | Std::vstore_half | Std::vstore_half_r | Std::vstore_halfn => Some(4),
            Std::vstore_halfn_r | Std::vstorea_halfn | Std::vstorea_halfn_r => Some(4),
            _ => None,
        },
        op => is_integer_atomic(op).then_some(0),
    }
}
