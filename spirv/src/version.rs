//! Rewrites a module for an older version of SPIR-V.

use std::collections::HashMap;

use rspirv::spirv::{Decoration, ExecutionMode, ImageOperands, MemoryAccess, Op};

use crate::ir::{Arg, Id, Inst, Module, Type};
use crate::{Builder, Error, Result};

impl Module {
    /// Makes the module one of at most this version. llvm-spirv picks 1.4 as soon as it has a hint to pass on, and many
    /// drivers stop at 1.0 or 1.2; such hints are dropped.
    ///
    /// # Errors
    /// Fails, changing nothing, if an instruction needs a later version.
    pub fn limit_version(&mut self, newest: (u8, u8)) -> Result<()> {
        if self.version > newest {
            self.lower(newest)?;
        }
        if self.version < (1, 4) {
            self.widen_conditions();
        }
        Ok(())
    }

    /// Before 1.4, a choice between vectors needs a vector of conditions. llvm-spirv uses a scalar in every version.
    fn widen_conditions(&mut self) {
        let is_bool = |inst: &&Inst| self.globals.ty(inst.ty) == Type::Bool;
        let scalars: HashMap<Id, Id> = self.instructions().filter(is_bool).map(|inst| (inst.id, inst.ty)).collect();
        Builder::new(self).rewrite_all(|b, mut inst| {
            if inst.op == Op::Select
                && let Type::Vector(_, lanes) = b.module.globals.ty(inst.ty)
                && let Some(bool) = scalars.get(&inst.arg(0))
            {
                let ty = b.vector(*bool, lanes);
                let mut mask = b.module.intern(Inst::new(Op::Undef, ty, Id::NONE, []));
                for lane in 0..lanes {
                    mask = b.emit(Op::CompositeInsert, ty, [inst.args[0], Arg::Id(mask), Arg::Word(lane)]).id;
                }
                inst.args[0] = Arg::Id(mask);
            }
            b.push(inst);
        });
    }

    fn lower(&mut self, newest: (u8, u8)) -> Result<()> {
        let mode = self.entries.iter().find(|entry| entry.mode(ExecutionMode::SubgroupSize).is_some());
        let mode = mode.map(|_| ("a required sub-group size".to_owned(), (1, 1)));
        let too_new = self.instructions().find(|inst| first_version(inst.op) > newest);
        let too_new = too_new.map(|inst| (inst.name(), first_version(inst.op))).or(mode);
        if let Some((what, (major, minor))) = too_new.filter(|(_, needed)| *needed > newest) {
            let newest = format!("{}.{}", newest.0, newest.1);
            return Err(Error::Unsupported(format!(
                "{what} needs version {major}.{minor}, and the driver takes {newest}"
            )));
        }
        for decorations in self.decorations.values_mut() {
            decorations.retain(|(kind, _)| match kind {
                Decoration::NoSignedWrap | Decoration::NoUnsignedWrap => newest >= (1, 4),
                Decoration::MaxByteOffset => newest >= (1, 1),
                _ => true,
            });
        }
        if newest < (1, 4) {
            self.functions.values_mut().flat_map(|function| function.body_mut()).for_each(drop_operands_of_1_4);
        }
        self.version = newest;
        Ok(())
    }
}

fn first_version(op: Op) -> (u8, u8) {
    match op {
        Op::SizeOf | Op::NamedBarrierInitialize | Op::MemoryNamedBarrier => (1, 1),
        Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => (1, 4),
        _ if (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32).contains(&(op as u32)) => (1, 3),
        _ => (1, 0),
    }
}

fn drop_operands_of_1_4(inst: &mut Inst) {
    let Some(mask) = inst.args.iter().position(|arg| matches!(arg, Arg::Word(_))) else { return };
    match inst.op {
        Op::ImageSampleExplicitLod | Op::ImageRead | Op::ImageWrite => {
            let signs = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
            match inst.word(mask) & !signs.bits() {
                0 => inst.args.truncate(mask),
                others => inst.args[mask] = Arg::Word(others),
            }
        }
        // One set of memory operands must then hold for both the target and the source.
        Op::CopyMemory | Op::CopyMemorySized => {
            let second = mask + 1 + usize::from(inst.word(mask) & MemoryAccess::ALIGNED.bits() != 0);
            if second < inst.args.len() {
                let access = inst.word(mask) | inst.word(second) | MemoryAccess::ALIGNED.bits();
                inst.args.splice(mask.., [Arg::Word(access), Arg::Word(1)]);
            }
        }
        _ => {}
    }
}
