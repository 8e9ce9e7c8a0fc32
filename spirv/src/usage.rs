//! Finds what a module does through its pointers, which their declarations need not tell.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Op, OpenclStd100Op as Std};

use crate::features::is_atomic;
use crate::ir::{Id, Inst, Module, Type};

/// What is done through a pointer, or through one that is derived from it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Usage {
    pub is_written: bool,
    /// The largest alignment that an access claims.
    pub align: u32,
    /// Whether single bytes are read or written.
    pub has_bytes: bool,
}

impl Module {
    /// The usage of each pointer that is used.
    ///
    /// Pointers are followed through arithmetic, casts, choices, calls, and variables that are set once. So a pointer
    /// that is found to be written really is on some path, and one that is not may still be.
    pub(crate) fn pointer_usage(&self) -> HashMap<Id, Usage> {
        let mut sources = HashMap::<Id, Vec<Id>>::new();
        let mut stored = HashMap::<Id, Vec<Id>>::new();
        let mut pending = Vec::new();
        let to_bytes = |inst: &&Inst| matches!(self.globals.ty(inst.ty), Type::Pointer(_, to) if self.globals.ty(to) == Type::Int(8));
        let byte_pointers: HashSet<Id> = self.instructions().filter(to_bytes).map(|inst| inst.id).collect();
        for inst in self.instructions() {
            pending.extend(
                written_operand(inst).map(|index| (inst.arg(index), Usage { is_written: true, ..Usage::default() })),
            );
            let accessed = match inst.op {
                Op::Load | Op::Store => 1,
                Op::ExtInst | Op::GroupAsyncCopy => inst.args.len(),
                _ => 0,
            };
            let bytes = inst.ids_from(0).take(accessed).filter(|id| byte_pointers.contains(id));
            pending.extend(bytes.map(|address| (address, Usage { has_bytes: true, ..Usage::default() })));
            let (addresses, mask) = match inst.op {
                Op::Load => (1, 1),
                Op::Store => (1, 2),
                Op::CopyMemorySized => (2, 3),
                _ => continue,
            };
            let usage = Usage { align: inst.word(mask + 1), ..Usage::default() };
            pending.extend(inst.ids_from(0).take(addresses).map(|address| (address, usage)));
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
        let mut usages = HashMap::<Id, Usage>::new();
        while let Some((id, more)) = pending.pop() {
            let usage = usages.entry(id).or_default();
            let joined = Usage {
                is_written: usage.is_written | more.is_written,
                align: usage.align.max(more.align),
                has_bytes: usage.has_bytes | more.has_bytes,
            };
            if std::mem::replace(usage, joined) != joined {
                pending.extend(sources.get(&id).into_iter().flatten().map(|source| (*source, joined)));
            }
        }
        usages
    }
}

/// The index of the operand that `inst` writes through.
pub(crate) fn written_operand(inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::AtomicLoad => None,
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => Some(0),
        Op::GroupAsyncCopy => Some(1),
        Op::ExtInst => match Std::from_u32(inst.word(1))? {
            Std::fract | Std::frexp | Std::lgamma_r | Std::modf | Std::sincos => Some(3),
            Std::remquo | Std::vstoren | Std::vstore_half | Std::vstore_half_r | Std::vstore_halfn => Some(4),
            Std::vstore_halfn_r | Std::vstorea_halfn | Std::vstorea_halfn_r => Some(4),
            _ => None,
        },
        op => is_atomic(op).then_some(0),
    }
}
