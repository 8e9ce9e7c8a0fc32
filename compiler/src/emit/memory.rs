//! Variables, buffers, local memory, atomics and barriers.

use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, MemoryAccess, MemorySemantics, Op as Spv, OpenclStd100Op as Std, Scope, StorageClass, Word,
};

use super::Emitter;
use crate::facts::Space;
use crate::ir::{Atomic, Binary, Function, Memory, Op, Value, Var};
use crate::types::Scalar;

pub(super) fn class(space: Space) -> StorageClass {
    if space == Space::Local { StorageClass::Workgroup } else { StorageClass::CrossWorkgroup }
}

/// A `bool` has no size, so an array of them holds bytes.
pub(super) fn stored(ty: Scalar) -> Scalar {
    if ty == Scalar::Bool { Scalar::U8 } else { ty }
}

/// For each memory, whether it is a buffer that the kernel writes.
fn written_buffers(f: &Function) -> Vec<bool> {
    f.all_memories().map(|(memory, region)| region.space == Space::Global && f.writes(memory)).collect()
}

/// The loads from written buffers that an index is computed from. Another item may change the memory, and a driver that
/// read it twice could check one value and use another.
pub(super) fn racing_indices(f: &Function) -> Vec<bool> {
    let indices = f.instructions().filter_map(|(_, each)| match each.op {
        Op::Get(_) => each.args.first(),
        Op::Set(_) => each.args.get(1),
        op => op.memory().map(|_| &each.args[0]),
    });
    let (mut reached, races) = (f.sources(indices.copied()), written_buffers(f));
    for (instruction, reached) in f.values.iter().zip(&mut reached) {
        *reached &= matches!(instruction.op, Op::Load(memory, _) if races[memory.index()]);
    }
    reached
}

/// The memory that a barrier must order.
pub(super) fn fences(f: &Function) -> u32 {
    let mut semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
    semantics.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, written_buffers(f).contains(&true));
    semantics.bits()
}

impl Emitter<'_> {
    fn var_pointer(&mut self, var: Var, index: Option<Word>) -> Word {
        let class = if self.f[var].table.is_some() { StorageClass::UniformConstant } else { StorageClass::Function };
        index.map_or(self.vars[&var], |index| self.m.element(class, stored(self.f[var].ty), self.vars[&var], index))
    }

    pub(super) fn get(&mut self, var: Var, index: Option<Word>) -> Word {
        let (pointer, ty) = (self.var_pointer(var, index), self.f[var].ty);
        let (own, kept) = (self.m.scalar(ty), self.m.scalar(if index.is_some() { stored(ty) } else { ty }));
        let value = self.m.op(Spv::Load, kept, &[pointer]);
        if own == kept {
            return value;
        }
        let zero = self.m.constant(Scalar::U8, 0);
        self.m.op(Spv::INotEqual, own, &[value, zero])
    }

    pub(super) fn set(&mut self, var: Var, value: Word, index: Option<Word>) {
        let (pointer, ty) = (self.var_pointer(var, index), self.f[var].ty);
        let value = if index.is_some() { self.convert(value, ty, stored(ty)) } else { value };
        self.m.effect(Spv::Store, [pointer, value].map(Operand::IdRef));
    }

    /// A pointer to `count` values of `ty`, from `index` of them into `memory`.
    fn address(&mut self, memory: Memory, ty: Scalar, index: Word, count: usize) -> Word {
        let (class, (mut pointer, declared)) = (class(self.f[memory].space), self.memories[&memory]);
        let wanted = self.m.pointer_to(class, ty);
        if wanted != self.m.pointer_to(class, declared) {
            pointer = self.m.op(Spv::Bitcast, wanted, &[pointer]);
        }
        pointer = self.m.op(Spv::InBoundsPtrAccessChain, wanted, &[pointer, index]);
        if count == 1 {
            return pointer;
        }
        let vector = self.m.lanes(ty, count);
        let wide = self.m.pointer(class, vector);
        self.m.op(Spv::Bitcast, wide, &[pointer])
    }

    /// The operands with which `vloadn` and `vstoren` reach the elements from `index` on.
    fn unaligned(&mut self, memory: Memory, ty: Scalar, index: Word) -> [Word; 2] {
        [self.m.constant(Scalar::U64, 0), self.address(memory, ty, index, 1)]
    }

    pub(super) fn load(&mut self, value: Value, memory: Memory, index: Word, count: usize) -> Word {
        let (ty, result) = (self.f[value].ty, self.m.lanes(self.f[value].ty, count));
        if count > 1 && !self.f.has_aligned_vectors {
            let place = self.unaligned(memory, ty, index);
            return self.m.opencl_with(Std::vloadn, result, &place, Some(count as u32));
        }
        let (pointer, mut access) = (self.address(memory, ty, index, count), MemoryAccess::ALIGNED);
        access.set(MemoryAccess::VOLATILE, self.volatile[value.index()]);
        let alignment = Operand::LiteralBit32((ty.size() * count) as u32);
        self.m.value(Spv::Load, result, [Operand::IdRef(pointer), Operand::MemoryAccess(access), alignment])
    }

    pub(super) fn store(&mut self, memory: Memory, ty: Scalar, index: Word, values: &[Word]) {
        let vector = self.m.lanes(ty, values.len());
        let value = if let [only] = values { *only } else { self.m.op(Spv::CompositeConstruct, vector, values) };
        if values.len() > 1 && !self.f.has_aligned_vectors {
            let ([offset, first], void) = (self.unaligned(memory, ty, index), self.m.b.type_void());
            self.m.opencl(Std::vstoren, void, &[value, offset, first]);
            return;
        }
        let pointer = self.address(memory, ty, index, values.len());
        let aligned =
            [Operand::MemoryAccess(MemoryAccess::ALIGNED), Operand::LiteralBit32((ty.size() * values.len()) as u32)];
        self.m.effect(Spv::Store, [pointer, value].map(Operand::IdRef).into_iter().chain(aligned));
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Word {
        self.m.constant(Scalar::U32, scope as u64)
    }

    pub(super) fn barrier(&mut self) {
        let (scope, fences) = (self.scope(Scope::Workgroup), self.m.constant(Scalar::U32, self.fences.into()));
        self.m.effect(Spv::ControlBarrier, [scope, scope, fences].map(Operand::IdRef));
    }

    pub(super) fn atomic(&mut self, op: Atomic, memory: Memory, ty: Scalar, index: Word, operands: &[Word]) -> Word {
        const FLOAT_ADD: &str = "SPV_EXT_shader_atomic_float_add";
        let (pointer, result) = (self.address(memory, ty, index, 1), self.m.scalar(ty));
        let scope = self.scope(if self.f[memory].space == Space::Local { Scope::Workgroup } else { Scope::Device });
        let relaxed = self.m.constant(Scalar::U32, 0);
        match ty {
            Scalar::F32 => self.m.require_extension(Capability::AtomicFloat32AddEXT, FLOAT_ADD),
            Scalar::F64 => self.m.require_extension(Capability::AtomicFloat64AddEXT, FLOAT_ADD),
            Scalar::U64 | Scalar::I64 => self.m.require(Capability::Int64Atomics),
            _ => {}
        }
        let spv = match (op, ty.is_signed()) {
            (Atomic::CompareSwap, _) => {
                let args = [pointer, scope, relaxed, relaxed, operands[1], operands[0]];
                return self.m.op(Spv::AtomicCompareExchange, result, &args);
            }
            (Atomic::Load, _) => Spv::AtomicLoad,
            (Atomic::Swap, _) => Spv::AtomicExchange,
            (Atomic::Apply(_), _) if ty.is_float() => Spv::AtomicFAddEXT,
            (Atomic::Apply(Binary::Sub), _) => Spv::AtomicISub,
            (Atomic::Apply(Binary::And), _) => Spv::AtomicAnd,
            (Atomic::Apply(Binary::Or), _) => Spv::AtomicOr,
            (Atomic::Apply(Binary::Xor), _) => Spv::AtomicXor,
            (Atomic::Apply(Binary::Min), true) => Spv::AtomicSMin,
            (Atomic::Apply(Binary::Min), false) => Spv::AtomicUMin,
            (Atomic::Apply(Binary::Max), true) => Spv::AtomicSMax,
            (Atomic::Apply(Binary::Max), false) => Spv::AtomicUMax,
            (Atomic::Apply(_), _) => Spv::AtomicIAdd,
        };
        self.m.op(spv, result, &[&[pointer, scope, relaxed], operands].concat())
    }
}
