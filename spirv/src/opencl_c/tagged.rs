//! Generic pointers whose address space is known only at run time.
//!
//! In a kernel where [inference](super::spaces) fails, each open pointer is a `global` one that is never used as it is.
//! Its top two bits hold a tag, and each access tests them:
//!
//! ```text
//! x = *p   =>   if (tag(p) == GLOBAL) x = *p; else if (tag(p) == LOCAL) x = *(local T *)untagged(p); else …
//! ```

use rspirv::spirv::{Op, StorageClass};

use super::function::{Form, Value, Writer};
use super::spaces::Openness;
use crate::features::is_atomic;
use crate::ir::{Arg, Id, Inst, Type};
use crate::usage::written_operand;
use crate::{Result, Space};

const ADDRESS_BITS: u32 = 62;

/// That of global memory is zero, so null and the pointers that the host or another kernel wrote need no change.
fn tag(space: Space) -> u64 {
    match space {
        Space::Global => 0,
        Space::Local => 1,
        Space::Private => 2,
        Space::Constant => 3,
    }
}

/// The bits of `pointer`, which points to `space`, with its tag.
pub(super) fn with_tag(pointer: &str, space: Space) -> String {
    format!("({} | {:#x}ul)", address(pointer), tag(space) << ADDRESS_BITS)
}

fn address(pointer: &str) -> String {
    format!("((ulong){pointer} & {:#x}ul)", (1u64 << ADDRESS_BITS) - 1)
}

fn points_to(pointer: &Value, space: Space) -> String {
    format!("(ulong){pointer} >> {ADDRESS_BITS} == {}", tag(space))
}

impl Writer<'_, '_> {
    pub fn is_tagged(&self, ty: Id) -> bool {
        self.tags.is_some_and(|openness| openness.is_open(self.unit.module, ty))
    }

    /// Translates `inst` if it adds, removes or needs a tag.
    pub fn tagged(&mut self, inst: &Inst) -> Option<Result<()>> {
        let openness = self.tags?;
        let addresses = match inst.op {
            Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => {
                return Some(self.retag(inst));
            }
            Op::Store => 1,
            Op::Load | Op::CopyMemory | Op::CopyMemorySized | Op::GenericPtrMemSemantics => inst.args.len(),
            Op::ExtInst | Op::GroupAsyncCopy => inst.args.len(),
            op => usize::from(is_atomic(op)),
        };
        // No instruction has more than two addresses, and a damaged one must not multiply the code.
        let mut open = Vec::new();
        for index in 0..addresses {
            if open.len() < 2 && self.value(inst.arg(index)).is_ok_and(|value| self.is_tagged(value.ty)) {
                open.push(index);
            }
        }
        (!open.is_empty()).then(|| self.in_each_space(inst, &open, openness))
    }

    fn retag(&mut self, inst: &Inst) -> Result<()> {
        let (source, ty, target) = (self.value(inst.arg(0))?, self.type_of(inst)?, self.space_of(inst));
        let bits = match (inst.op, target.unwrap_or(Space::Global)) {
            (Op::PtrCastToGeneric, _) => match source.space {
                Some(space) if space != Space::Global => format!("({source} ? {} : 0)", with_tag(&source.text, space)),
                _ => source.text,
            },
            (Op::GenericCastToPtr, Space::Global) => source.text,
            (_, Space::Global) => {
                format!(
                    "({} || {} ? (ulong){source} : 0)",
                    points_to(&source, Space::Global),
                    points_to(&source, Space::Constant)
                )
            }
            (_, space) => format!("({} ? {} : 0)", points_to(&source, space), address(&source.text)),
        };
        self.define(inst, format_args!("({ty}){bits}"))
    }

    /// Writes `inst` once for each choice of spaces that its operands at the indices `open` can point to.
    fn in_each_space(&mut self, inst: &Inst, open: &[usize], openness: Openness) -> Result<()> {
        let [index, rest @ ..] = open else { return self.plain_operation(inst) };
        let pointer = self.value(inst.arg(*index))?;
        let is_generic = matches!(self.ty(pointer.ty), Type::Pointer(StorageClass::Generic, _));
        let has_result = inst.ty != Id::NONE && self.ty(inst.ty) != Type::Void;
        let result = if has_result { Some(self.carrier(inst)?) } else { None };
        let spaces = [
            is_generic.then_some(Space::Local),
            (is_generic && !is_atomic(inst.op)).then_some(Space::Private),
            (openness.has_tables && written_operand(inst) != Some(*index)).then_some(Space::Constant),
            Some(Space::Global),
        ];
        for space in spaces.into_iter().flatten() {
            let ty = self.unit.value_type(pointer.ty, Some(space))?;
            let text = if space == Space::Global {
                self.line("{");
                pointer.text.clone()
            } else {
                self.line(format_args!("if ({}) {{", points_to(&pointer, space)));
                format!("(({ty}){})", address(&pointer.text))
            };
            let (mut copy, stand_in) = (inst.clone(), Id(self.unit.module.bound + *index as u32));
            copy.args[*index] = Arg::Id(stand_in);
            self.values.insert(stand_in, Value { text, ty: pointer.ty, space: Some(space), form: Form::Plain });
            self.in_each_space(&copy, rest, openness)?;
            if let Some(result) = &result {
                let value = self.value(inst.id)?;
                self.line(format_args!("{result} = {value};"));
            }
            self.line(if space == Space::Global { "}" } else { "} else" });
        }
        result.map_or(Ok(()), |result| self.define(inst, result))
    }
}
