//! The types, constants and variables of a module, with their sizes and values.

use std::collections::HashMap;

use rspirv::spirv::{Op, StorageClass};

use super::{Id, Inst, MAX_DEPTH, Sharing};
use crate::{Error, Result};

/// A type, one level deep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type<'m> {
    Void,
    Bool,
    Int(u32),
    Float(u32),
    Vector(Id, u32),
    Array(Id, u64),
    /// The members are the instruction's operands.
    Struct(&'m Inst),
    Pointer(StorageClass, Id),
    Image(&'m Inst),
    Sampler,
    SampledImage(Id),
    Event,
    /// A function, a pipe, an opaque struct, or an id that is no type.
    Other,
}

/// Size and alignment in bytes, by the rules of OpenCL C. Sizes saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Layout {
    const POINTER: Layout = Layout::natural(8);

    const fn natural(size: u64) -> Self {
        Layout { size, align: if size == 0 { 1 } else { size } }
    }
}

/// A global, with what is worked out once when it is added.
#[derive(Clone, Debug)]
struct Global {
    inst: Inst,
    sharing: Sharing,
    layout: Layout,
    offsets: Vec<u64>,
    bits: Option<u64>,
    depth: usize,
}

/// The globals in order of definition.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globals {
    list: Vec<Global>,
    by_id: HashMap<Id, usize>,
    by_shape: HashMap<(Inst, Sharing), Id>,
}

impl Globals {
    pub fn push(&mut self, mut inst: Inst, sharing: Sharing) {
        // llvm-spirv puts constant expressions into plain composites, which the specification forbids.
        let is_expression =
            |id| self.get(id).is_some_and(|it| matches!(it.op, Op::SpecConstantOp | Op::SpecConstantComposite));
        if inst.op == Op::ConstantComposite && inst.ids_from(0).any(is_expression) {
            inst.op = Op::SpecConstantComposite;
        }
        if sharing != Sharing::Unique {
            self.by_shape.entry((Inst { id: Id::NONE, ..inst.clone() }, sharing)).or_insert(inst.id);
        }
        if inst.id != Id::NONE {
            self.by_id.insert(inst.id, self.list.len());
        }
        let (layout, offsets) = self.lay_out(&inst, sharing);
        let depth = 1 + inst.references().map(|id| self.depth(id)).max().unwrap_or(0);
        self.list.push(Global { bits: self.evaluate(&inst), inst, sharing, layout, offsets, depth });
    }

    pub fn find(&self, inst: &Inst) -> Option<Id> {
        self.find_as(inst, Sharing::Shared)
    }

    pub fn find_as(&self, inst: &Inst, sharing: Sharing) -> Option<Id> {
        self.by_shape.get(&(Inst { id: Id::NONE, ..inst.clone() }, sharing)).copied()
    }

    /// Keeps the globals for which `edit` returns true, as it leaves them.
    pub fn retain(&mut self, mut edit: impl FnMut(&mut Inst) -> bool) {
        for Global { mut inst, sharing, .. } in std::mem::take(self).list {
            if edit(&mut inst) {
                self.push(inst, sharing);
            }
        }
    }

    /// Moves each variable and constant after those that it refers to, which linking may have put behind it.
    pub fn sort(&mut self) -> Result<()> {
        let mut waiting: Vec<_> = std::mem::take(self).list.into_iter().map(|it| (it.inst, it.sharing)).collect();
        for _ in 0..MAX_DEPTH {
            for (inst, sharing) in std::mem::take(&mut waiting) {
                if inst.ty == Id::NONE || inst.references().all(|id| self.depth(id) > 0) {
                    self.push(inst, sharing);
                } else {
                    waiting.push((inst, sharing));
                }
            }
        }
        if waiting.is_empty() && self.list.iter().all(|global| global.depth <= MAX_DEPTH) {
            return Ok(());
        }
        Err(Error::Unsupported("variables whose initial values point to each other in a circle or a long chain".into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Inst> {
        self.list.iter().map(|global| &global.inst)
    }

    fn entry(&self, id: Id) -> Option<&Global> {
        self.by_id.get(&id).and_then(|index| self.list.get(*index))
    }

    pub fn get(&self, id: Id) -> Option<&Inst> {
        self.entry(id).map(|global| &global.inst)
    }

    /// The length of the longest chain of definitions that ends at `id`.
    pub fn depth(&self, id: Id) -> usize {
        self.entry(id).map_or(0, |global| global.depth)
    }

    /// The bits of a scalar constant. A specialisation constant gives its present value.
    pub fn bits(&self, id: Id) -> Option<u64> {
        self.entry(id)?.bits
    }

    /// A type that is named before its definition can only be a pointer.
    pub fn layout(&self, ty: Id) -> Layout {
        self.entry(ty).map_or(Layout::POINTER, |global| global.layout)
    }

    /// The storage class of a global variable.
    pub fn variable_class(&self, id: Id) -> Option<StorageClass> {
        self.get(id).filter(|inst| inst.op == Op::Variable).and_then(|inst| StorageClass::from_u32(inst.word(0)))
    }

    pub fn ty(&self, id: Id) -> Type<'_> {
        let Some(inst) = self.get(id) else { return Type::Other };
        match inst.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => Type::Int(inst.word(0)),
            Op::TypeFloat => Type::Float(inst.word(0)),
            Op::TypeVector => Type::Vector(inst.arg(0), inst.word(1)),
            Op::TypeArray => Type::Array(inst.arg(0), self.bits(inst.arg(1)).unwrap_or(0)),
            Op::TypeStruct => Type::Struct(inst),
            Op::TypePointer => {
                StorageClass::from_u32(inst.word(0)).map_or(Type::Other, |class| Type::Pointer(class, inst.arg(1)))
            }
            Op::TypeImage => Type::Image(inst),
            Op::TypeSampler => Type::Sampler,
            Op::TypeSampledImage => Type::SampledImage(inst.arg(0)),
            Op::TypeEvent => Type::Event,
            _ => Type::Other,
        }
    }

    /// The type and byte offset of a composite's part.
    pub fn part(&self, ty: Id, index: u64) -> Option<(Id, u64)> {
        let element =
            |element, count| (index < count).then(|| (element, index.saturating_mul(self.layout(element).size)));
        match self.ty(ty) {
            Type::Vector(lane, lanes) => element(lane, lanes.into()),
            Type::Array(item, length) => element(item, length),
            Type::Struct(members) => {
                let index = usize::try_from(index).ok()?;
                Some((members.arg(index), *self.entry(ty)?.offsets.get(index)?))
            }
            _ => None,
        }
    }

    fn lay_out(&self, inst: &Inst, sharing: Sharing) -> (Layout, Vec<u64>) {
        let round_up = |size: u64, align| size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let mut offsets = Vec::new();
        let layout = match inst.op {
            Op::TypeBool | Op::TypeVoid => Layout::natural(1),
            Op::TypeInt | Op::TypeFloat => Layout::natural(u64::from(inst.word(0) / 8)),
            Op::TypeVector => {
                let lanes = u64::from(inst.word(1)).next_power_of_two();
                Layout::natural(self.layout(inst.arg(0)).size.saturating_mul(lanes))
            }
            Op::TypeArray => {
                let Layout { size, align } = self.layout(inst.arg(0));
                Layout { size: size.saturating_mul(self.bits(inst.arg(1)).unwrap_or(0)), align }
            }
            Op::TypeStruct => {
                let mut whole = Layout::natural(0);
                for member in inst.ids_from(0).map(|member| self.layout(member)) {
                    let align = if sharing == Sharing::Packed { 1 } else { member.align };
                    let offset = round_up(whole.size, align);
                    offsets.push(offset);
                    whole = Layout { size: offset.saturating_add(member.size), align: whole.align.max(align) };
                }
                Layout { size: round_up(whole.size, whole.align), ..whole }
            }
            _ => Layout::POINTER,
        };
        (layout, offsets)
    }

    fn evaluate(&self, inst: &Inst) -> Option<u64> {
        let width = match self.ty(inst.ty) {
            Type::Bool => 1,
            Type::Int(width @ 1..=64) | Type::Float(width @ 1..=64) => width,
            _ => return None,
        };
        let bits = match inst.op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef => 0,
            Op::Constant | Op::SpecConstant => u64::from(inst.word(1)) << 32 | u64::from(inst.word(0)),
            Op::SpecConstantOp => self.fold(inst)?,
            _ => return None,
        };
        Some(bits & (u64::MAX >> (64 - width)))
    }

    /// Folds the unsigned arithmetic that array lengths are made of.
    fn fold(&self, inst: &Inst) -> Option<u64> {
        let (a, b) = (self.bits(inst.arg(1))?, || self.bits(inst.arg(2)));
        match Op::from_u32(inst.word(0))? {
            Op::UConvert => Some(a),
            Op::IAdd => Some(a.wrapping_add(b()?)),
            Op::ISub => Some(a.wrapping_sub(b()?)),
            Op::IMul => Some(a.wrapping_mul(b()?)),
            Op::UDiv => a.checked_div(b()?),
            Op::UMod => a.checked_rem(b()?),
            Op::ShiftLeftLogical => a.checked_shl(b()?.try_into().ok()?),
            Op::ShiftRightLogical => a.checked_shr(b()?.try_into().ok()?),
            _ => None,
        }
    }
}
