//! Generic pointers whose address space is known only at run time.
//!
//! In a kernel where [inference](super::spaces) fails, each open pointer is a `global` one that is never used as it is.
//! Its top two bits hold a tag, and each access tests them:
//!
//! ```text
//! x = *p   =>   if (tag(p) == GLOBAL) x = *p; else if (tag(p) == LOCAL) x = *(local T *)untagged(p); else …
//! ```

use std::collections::HashSet;

use rspirv::spirv::{Op, StorageClass};

use super::function::{Form, Value, Writer};
use super::spaces::Openness;
use crate::features::is_atomic;
use crate::ir::{Function, Id, Inst, Module, Type};
use crate::usage::written_operand;
use crate::{Result, Space};

const ADDRESS_BITS: u32 = 62;

/// Which pointers of a kernel have a tag, and which tags there are.
#[derive(Clone, Copy)]
pub(super) struct Tags {
    openness: Openness,
    has_local: bool,
    has_private: bool,
}

impl Tags {
    pub fn of(module: &Module, kernel: &Function, openness: Openness) -> Self {
        let casts = kernel.body().filter(|inst| matches!(inst.op, Op::PtrCastToGeneric | Op::ConvertPtrToU));
        let sources: HashSet<Id> = casts.map(|cast| cast.arg(0)).collect();
        let has = |wanted| {
            let mut defs = kernel.instructions().chain(module.globals.iter()).filter(|def| sources.contains(&def.id));
            defs.any(|def| matches!(module.globals.ty(def.ty), Type::Pointer(class, _) if class == wanted))
        };
        Tags { openness, has_local: has(StorageClass::Workgroup), has_private: has(StorageClass::Function) }
    }
}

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

/// As [`with_tag`], for a pointer to local or private memory.
fn tagged_or_null(pointer: &Value) -> Option<String> {
    let space = pointer.space.filter(|space| matches!(space, Space::Local | Space::Private) && pointer.text != "0")?;
    Some(format!("({pointer} ? {} : 0)", with_tag(&pointer.text, space)))
}

fn address(pointer: &str) -> String {
    format!("((ulong){pointer} & {:#x}ul)", (1u64 << ADDRESS_BITS) - 1)
}

fn points_to(pointer: &Value, space: Space) -> String {
    format!("(ulong){pointer} >> {ADDRESS_BITS} == {}", tag(space))
}

impl Writer<'_, '_> {
    pub fn is_tagged(&self, ty: Id) -> bool {
        self.tags.is_some_and(|tags| tags.openness.is_open(self.unit.module, ty))
    }

    /// Translates `inst` if it adds, removes or needs a tag.
    pub fn tagged(&mut self, inst: &Inst) -> Option<Result<()>> {
        let tags = self.tags?;
        let addresses = match inst.op {
            Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => {
                return Some(self.retag(inst));
            }
            // An integer may become a generic pointer, so it has the tag too.
            Op::ConvertPtrToU | Op::ConvertUToPtr => return self.through_integer(inst),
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
        (!open.is_empty()).then(|| self.in_each_space(inst, &open, tags))
    }

    fn through_integer(&mut self, inst: &Inst) -> Option<Result<()>> {
        let source = self.value(inst.arg(0)).ok()?;
        let expression = match (inst.op, self.space_of(inst)) {
            (Op::ConvertPtrToU, _) => tagged_or_null(&source)?,
            (_, Some(Space::Local | Space::Private)) => {
                format!("({}){}", self.type_of(inst).ok()?, address(&source.text))
            }
            _ => return None,
        };
        Some(self.define(inst, expression))
    }

    fn retag(&mut self, inst: &Inst) -> Result<()> {
        let (source, ty, target) = (self.value(inst.arg(0))?, self.type_of(inst)?, self.space_of(inst));
        let bits = match (inst.op, target.unwrap_or(Space::Global)) {
            (Op::PtrCastToGeneric, _) => tagged_or_null(&source).unwrap_or(source.text),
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
    fn in_each_space(&mut self, inst: &Inst, open: &[usize], tags: Tags) -> Result<()> {
        let [index, rest @ ..] = open else { return self.plain_operation(inst) };
        let pointer = self.value(inst.arg(*index))?;
        let is_generic = matches!(self.ty(pointer.ty), Type::Pointer(StorageClass::Generic, _));
        let spaces = [
            (is_generic && tags.has_local).then_some(Space::Local),
            (is_generic && tags.has_private && !is_atomic(inst.op)).then_some(Space::Private),
            (tags.openness.has_tables && written_operand(inst) != Some(*index)).then_some(Space::Constant),
            Some(Space::Global),
        ];
        let cases = spaces.into_iter().flatten().map(|space| {
            let text = match space {
                Space::Global => pointer.text.clone(),
                _ => format!("(({}){})", self.unit.value_type(pointer.ty, Some(space))?, address(&pointer.text)),
            };
            Ok((points_to(&pointer, space), Value { text, ty: pointer.ty, space: Some(space), form: Form::Plain }))
        });
        let cases = cases.collect::<Result<_>>()?;
        self.in_each_case(inst, *index, cases, |writer, inst| writer.in_each_space(inst, rest, tags))
    }
}
