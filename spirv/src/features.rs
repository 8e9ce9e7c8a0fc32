//! What a module asks of a device, worked out from the code that it holds now.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use rspirv::spirv::{BuiltIn, Capability, Op, Scope, StorageClass};

use crate::Result;
use crate::error::invalid;
use crate::ir::{Id, Inst, Module, Type};

/// Something that not every device offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Arithmetic in 16-bit floats. Only loading and storing them needs no feature.
    F16,
    /// 64-bit floats.
    F64,
    /// Atomic operations on 64-bit numbers.
    Atomics64,
    /// Atomic addition, minimum or maximum of floats.
    FloatAtomics,
    /// Atomic operations through generic pointers.
    GenericAtomics,
    /// Images and samplers.
    Images,
    /// Sub-group ids or collectives.
    SubGroups,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Feature::F16 => "f16 arithmetic (capability Float16)",
            Feature::F64 => "f64 (capability Float64)",
            Feature::Atomics64 => "64-bit atomics (capability Int64Atomics)",
            Feature::FloatAtomics => "float atomics",
            Feature::GenericAtomics => "atomics through generic pointers",
            Feature::Images => "images (capability ImageBasic)",
            Feature::SubGroups => "sub-groups",
        })
    }
}

/// The capabilities that are declared exactly when the code uses them, with the extension that each belongs to.
const DERIVED: &[(Capability, Option<&str>)] = &[
    (Capability::Linkage, None),
    (Capability::Int8, None),
    (Capability::Int16, None),
    (Capability::Int64, None),
    (Capability::Float16, None),
    (Capability::Float16Buffer, None),
    (Capability::Float64, None),
    (Capability::Vector16, None),
    (Capability::GenericPointer, None),
    (Capability::Int64Atomics, None),
    (Capability::ImageBasic, None),
    (Capability::LiteralSampler, None),
    (Capability::AtomicFloat32AddEXT, Some("SPV_EXT_shader_atomic_float_add")),
    (Capability::AtomicFloat64AddEXT, Some("SPV_EXT_shader_atomic_float_add")),
    (Capability::AtomicFloat32MinMaxEXT, Some("SPV_EXT_shader_atomic_float_min_max")),
    (Capability::AtomicFloat64MinMaxEXT, Some("SPV_EXT_shader_atomic_float_min_max")),
    (Capability::SubgroupShuffleINTEL, Some("SPV_INTEL_subgroups")),
];

/// The capabilities that imply `ImageBasic`, and go when it does.
const OF_IMAGES: &[Capability] = &[
    Capability::ImageReadWrite,
    Capability::ImageMipmap,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
];

impl Module {
    /// The optional features that the module's code uses.
    pub fn features(&self) -> BTreeSet<Feature> {
        let features = self.used_capabilities().into_iter().filter_map(|capability| match capability {
            Capability::Float16 => Some(Feature::F16),
            Capability::Float64 => Some(Feature::F64),
            Capability::Int64Atomics => Some(Feature::Atomics64),
            Capability::ImageBasic => Some(Feature::Images),
            Capability::AtomicFloat32AddEXT
            | Capability::AtomicFloat64AddEXT
            | Capability::AtomicFloat32MinMaxEXT
            | Capability::AtomicFloat64MinMaxEXT => Some(Feature::FloatAtomics),
            Capability::SubgroupShuffleINTEL => Some(Feature::SubGroups),
            _ => None,
        });
        let has_sub_groups = self.instructions().any(|inst| {
            use BuiltIn::*;
            self.group_scope(inst) == Some(Scope::Subgroup)
                || matches!(
                    self.built_in(inst.id),
                    Some(
                        SubgroupSize
                            | SubgroupMaxSize
                            | NumSubgroups
                            | NumEnqueuedSubgroups
                            | SubgroupId
                            | SubgroupLocalInvocationId
                    )
                )
        });
        let is_generic = |inst: &&Inst| matches!(self.globals.ty(inst.ty), Type::Pointer(StorageClass::Generic, _));
        let generic: HashSet<Id> = self.instructions().filter(is_generic).map(|inst| inst.id).collect();
        let has_generic = self.instructions().any(|inst| is_integer_atomic(inst.op) && generic.contains(&inst.arg(0)));
        let others = [has_sub_groups.then_some(Feature::SubGroups), has_generic.then_some(Feature::GenericAtomics)];
        features.chain(others.into_iter().flatten()).collect()
    }

    /// The work-items that must all execute `inst`, if it is a barrier or a collective.
    pub(crate) fn group_scope(&self, inst: &Inst) -> Option<Scope> {
        let between = |first: Op, last: Op| (first as u32..=last as u32).contains(&(inst.op as u32));
        let is_collective = inst.op == Op::ControlBarrier
            || between(Op::GroupAsyncCopy, Op::GroupSMax)
            || between(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap);
        is_collective.then(|| Scope::from_u32(self.globals.bits(inst.arg(0))? as u32)).flatten()
    }

    /// Whether `inst` is a barrier or a collective of the whole work-group.
    pub(crate) fn is_group_wide(&self, inst: &Inst) -> bool {
        self.group_scope(inst) == Some(Scope::Workgroup)
    }

    fn used_capabilities(&self) -> BTreeSet<Capability> {
        let globals = &self.globals;
        let mut used = BTreeSet::from([Capability::Addresses, Capability::Kernel]);
        used.extend((!self.linkage.is_empty()).then_some(Capability::Linkage));
        let is_half = |ty| match globals.ty(ty) {
            Type::Vector(lane, _) => globals.ty(lane) == Type::Float(16),
            other => other == Type::Float(16),
        };
        let types: HashMap<Id, Id> = self.instructions().map(|inst| (inst.id, inst.ty)).collect();
        for inst in self.instructions() {
            used.extend(is_half(inst.ty).then_some(Capability::Float16));
            let is_wide = |ty| globals.layout(ty).size == 8;
            let by_width = |narrow, wide| if is_wide(inst.ty) { wide } else { narrow };
            used.insert(match (inst.op, globals.ty(inst.id)) {
                (_, Type::Int(8)) => Capability::Int8,
                (_, Type::Int(16)) => Capability::Int16,
                (_, Type::Int(64)) => Capability::Int64,
                (_, Type::Float(16)) => Capability::Float16Buffer,
                (_, Type::Float(64)) => Capability::Float64,
                (_, Type::Vector(_, 8 | 16)) => Capability::Vector16,
                (_, Type::Pointer(StorageClass::Generic, _)) => Capability::GenericPointer,
                (_, Type::Image(_) | Type::Sampler) => Capability::ImageBasic,
                (Op::ConstantSampler, _) => Capability::LiteralSampler,
                (Op::AtomicFAddEXT, _) => by_width(Capability::AtomicFloat32AddEXT, Capability::AtomicFloat64AddEXT),
                (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => {
                    by_width(Capability::AtomicFloat32MinMaxEXT, Capability::AtomicFloat64MinMaxEXT)
                }
                (Op::AtomicStore, _) if types.get(&inst.arg(3)).is_some_and(|ty| is_wide(*ty)) => {
                    Capability::Int64Atomics
                }
                (op, _) if is_integer_atomic(op) && op != Op::AtomicStore && is_wide(inst.ty) => {
                    Capability::Int64Atomics
                }
                (
                    Op::SubgroupShuffleINTEL
                    | Op::SubgroupShuffleDownINTEL
                    | Op::SubgroupShuffleUpINTEL
                    | Op::SubgroupShuffleXorINTEL,
                    _,
                ) => Capability::SubgroupShuffleINTEL,
                _ => continue,
            });
        }
        used
    }

    /// The capabilities and extensions to declare: those that were read, corrected for what was linked or dropped.
    pub(crate) fn declarations(&self) -> (BTreeSet<Capability>, BTreeSet<&str>) {
        let mut capabilities = self.used_capabilities();
        let has_images = capabilities.contains(&Capability::ImageBasic);
        let has_groups = self.instructions().any(|inst| self.group_scope(inst).is_some())
            || self.features().contains(&Feature::SubGroups);
        capabilities.extend(self.capabilities.iter().filter(|&capability| {
            !DERIVED.iter().any(|(derived, _)| derived == capability)
                && (has_images || !OF_IMAGES.contains(capability))
                && (has_groups || *capability != Capability::Groups)
        }));
        let mut extensions: BTreeSet<&str> = self.extensions.iter().map(String::as_str).collect();
        let has_block_io = [Capability::SubgroupBufferBlockIOINTEL, Capability::SubgroupImageBlockIOINTEL];
        if !has_block_io.iter().any(|capability| capabilities.contains(capability)) {
            extensions.retain(|name| !DERIVED.iter().any(|(_, extension)| *extension == Some(name)));
        }
        let needed = DERIVED.iter().filter(|(capability, _)| capabilities.contains(capability));
        extensions.extend(needed.filter_map(|(_, extension)| *extension));
        (capabilities, extensions)
    }

    /// Refuses a module that uses an optional type without saying so.
    pub(crate) fn check_capabilities(&self) -> Result<()> {
        let used = self.used_capabilities();
        let checked = [Capability::Kernel, Capability::Addresses, Capability::Float64];
        match checked.iter().find(|needed| used.contains(needed) && !self.capabilities.contains(needed)) {
            Some(missing) => invalid!("the module needs the capability {missing:?}, but does not declare it"),
            None => Ok(()),
        }
    }
}

pub(crate) fn is_integer_atomic(op: Op) -> bool {
    (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(op as u32))
}

pub(crate) fn is_atomic(op: Op) -> bool {
    is_integer_atomic(op)
        || matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
        || matches!(op, Op::AtomicFlagTestAndSet | Op::AtomicFlagClear)
}
