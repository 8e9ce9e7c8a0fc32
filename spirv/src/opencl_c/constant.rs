//! Literals, constant tables and strings.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rspirv::spirv::{Decoration, Op, SamplerAddressingMode, StorageClass};

use super::prepare::as_instruction;
use super::types::Number;
use super::{Unit, refuse};
use crate::ir::{Id, Inst, Type};
use crate::{Error, Result, Scalar};

/// The largest constant table.
const MAX_TABLE_BYTES: usize = 16 << 20;

/// A literal of a scalar type, which needs no parentheses around it.
pub(super) fn literal(scalar: Scalar, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::Int(32) => format!("{bits}u"),
        Scalar::Int(64) => format!("{bits}ul"),
        Scalar::Int(_) => format!("({}){bits}", Number::scalar(scalar)),
        Scalar::Float(32) if single.is_normal() || bits == 0 => parenthesized(format!("{single:?}f")),
        Scalar::Float(64) if double.is_normal() || bits == 0 => parenthesized(format!("{double:?}")),
        Scalar::Float(width) => format!("as_{}({})", Number::scalar(scalar), literal(Scalar::Int(width), bits)),
    }
}

fn parenthesized(number: String) -> String {
    if number.starts_with('-') { format!("({number})") } else { number }
}

/// A byte of a table.
#[derive(Clone, Copy)]
pub(super) struct Address {
    table: Id,
    offset: u64,
}

/// The content of a constant.
struct Image {
    bytes: Vec<u8>,
    pointers: BTreeMap<usize, Address>,
}

impl Unit<'_> {
    /// The expression for a constant that is not a variable.
    pub(super) fn constant(&mut self, inst: &Inst) -> Result<String> {
        let globals = &self.module.globals;
        let is_zero = matches!(inst.op, Op::ConstantNull | Op::Undef);
        if let (Some(scalar), Some(bits)) = (self.module.scalar(inst.ty), globals.bits(inst.id)) {
            return Ok(literal(scalar, bits));
        }
        Ok(match globals.ty(inst.ty) {
            Type::Pointer(..) | Type::Event if is_zero => "0".into(),
            Type::Vector(..) => {
                let number = self.number(inst.ty)?;
                let lane = |bits: u64| match number.lane {
                    Scalar::Bool => format!("(char)-{bits}"),
                    lane => literal(lane, bits),
                };
                let lanes = inst.ids_from(0).map(|part| lane(globals.bits(part).unwrap_or(0)));
                format!("(({number})({}))", if is_zero { lane(0) } else { lanes.collect::<Vec<_>>().join(", ") })
            }
            Type::Array(..) | Type::Struct(_) if is_zero => format!("(({}){{0}})", self.value_type(inst.ty, None)?),
            Type::Array(..) | Type::Struct(_) => {
                format!("(*(constant {} *){})", self.value_type(inst.ty, None)?, self.table(inst.id)?)
            }
            Type::Sampler if inst.op == Op::ConstantSampler => self.sampler(inst),
            _ => return refuse(format!("its operand is an {} of a type that has no literals", inst.name())),
        })
    }

    fn sampler(&mut self, inst: &Inst) -> String {
        let addressing = match SamplerAddressingMode::from_u32(inst.word(0)) {
            Some(SamplerAddressingMode::ClampToEdge) => "CLAMP_TO_EDGE",
            Some(SamplerAddressingMode::Clamp) => "CLAMP",
            Some(SamplerAddressingMode::Repeat) => "REPEAT",
            Some(SamplerAddressingMode::RepeatMirrored) => "MIRRORED_REPEAT",
            _ => "NONE",
        };
        let normalized = if inst.word(1) == 0 { "FALSE" } else { "TRUE" };
        let filter = if inst.word(2) == 0 { "NEAREST" } else { "LINEAR" };
        let flags = format!("CLK_ADDRESS_{addressing} | CLK_NORMALIZED_COORDS_{normalized} | CLK_FILTER_{filter}");
        let name = format!("sampler_{addressing}_{normalized}_{filter}").to_lowercase();
        self.declare(name, |name| format!("constant sampler_t {name} = {flags};"))
    }

    /// The address of a table that holds the constant or variable `id`.
    pub(super) fn table(&mut self, id: Id) -> Result<String> {
        if let Some(address) = self.names.get(&id) {
            return Ok(address.clone());
        }
        let (ty, image) = self.image(id)?;
        let declared = self.module.decoration(id, Decoration::Alignment).filter(|align| align.is_power_of_two());
        let align = self.module.globals.layout(ty).align.max(declared.unwrap_or(1).into());
        let unit = if image.pointers.is_empty() { align.min(8) as usize } else { 8 };
        let word = Number::scalar(Scalar::Int(8 * unit as u32));
        let (mut members, mut values) = (String::new(), Vec::new());
        for (index, bytes) in image.bytes.chunks(unit).enumerate() {
            let pointer = image.pointers.get(&(index * unit));
            values.push(match pointer {
                Some(Address { table, offset }) => format!("(constant uchar *){} + {offset}", self.table(*table)?),
                None => format!("{:#x}", bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))),
            });
            if !image.pointers.is_empty() {
                members += &format!("{} w{index}; ", if pointer.is_some() { "constant uchar *" } else { "ulong" });
            }
        }
        let name = format!("table{}", self.names.len());
        let declarator = if members.is_empty() {
            format!("{word} {name}[{}]", values.len())
        } else {
            format!("struct {{ {members}}} {name}")
        };
        let values = values.chunks(16).map(|row| row.join(", ")).collect::<Vec<_>>().join(",\n    ");
        self.prelude += &format!("constant {declarator} __attribute__((aligned({align}))) = {{{values}}};\n");
        self.check_size("")?;
        Ok(self.names.entry(id).or_insert(format!("&{name}")).clone())
    }

    /// The type and content of a constant, or of a variable at its start.
    fn image(&self, id: Id) -> Result<(Id, Image)> {
        let globals = &self.module.globals;
        let Some(inst) = globals.get(id) else { return refuse("its operand is not a constant") };
        let (ty, value) = match (inst.op, globals.ty(inst.ty)) {
            (Op::Variable, Type::Pointer(StorageClass::UniformConstant | StorageClass::CrossWorkgroup, pointee)) => {
                (pointee, inst.arg(1))
            }
            (Op::Variable, _) => return refuse("a table points to a variable that is not constant"),
            _ => (inst.ty, id),
        };
        let size = globals.layout(ty).size;
        if size > MAX_TABLE_BYTES as u64 {
            return Err(Error::TooLarge { what: "the bytes of one constant", limit: MAX_TABLE_BYTES });
        }
        let mut image = Image { bytes: vec![0; size.max(1) as usize], pointers: BTreeMap::new() };
        self.fill(&mut image, 0, value)?;
        Ok((ty, image))
    }

    fn fill(&self, image: &mut Image, offset: usize, id: Id) -> Result<()> {
        let globals = &self.module.globals;
        let Some(inst) = globals.get(id) else { return Ok(()) };
        let size = globals.layout(inst.ty).size as usize;
        match (inst.op, globals.bits(id)) {
            (_, Some(bits)) => {
                image
                    .bytes
                    .iter_mut()
                    .skip(offset)
                    .take(size)
                    .zip(bits.to_le_bytes())
                    .for_each(|(to, byte)| *to = byte);
            }
            (Op::ConstantNull | Op::Undef, _) => {}
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                for (index, part) in (0..).zip(inst.ids_from(0)).filter(|_| size > 0) {
                    let (_, start) = globals.part(inst.ty, index).unwrap_or((Id::NONE, 0));
                    self.fill(image, offset + start as usize, part)?;
                }
            }
            _ => match self.address(id, |_| None).filter(|_| offset.is_multiple_of(8)) {
                Some(address) => drop(image.pointers.insert(offset, address)),
                None => return refuse("a table holds an expression that is neither a number nor an aligned address"),
            },
        }
        Ok(())
    }

    /// Where the pointer `id` points, if that is a fixed place in a global variable. `local` finds instructions.
    pub(super) fn address<'i>(&self, mut id: Id, local: impl Fn(Id) -> Option<&'i Inst>) -> Option<Address> {
        let globals = &self.module.globals;
        let def = |id| local(id).map(Cow::Borrowed).or_else(|| as_instruction(self.module, id).map(Cow::Owned));
        let mut offset = 0u64;
        for _ in 0..crate::ir::MAX_DEPTH {
            if globals.variable_class(id).is_some() {
                return Some(Address { table: id, offset });
            }
            let inst = def(id)?;
            id = inst.arg(0);
            if !matches!(inst.op, Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric) {
                let base = def(id).map(|base| base.ty).or_else(|| globals.get(id).map(|base| base.ty))?;
                let chain = self.chain(&inst, base).ok().filter(|chain| chain.steps.is_empty())?;
                offset = offset.wrapping_add(chain.offset);
            }
        }
        None
    }

    /// The bytes of the string at `address`.
    pub(super) fn string(&self, address: Address) -> Result<Vec<u8>> {
        let (_, image) = self.image(address.table)?;
        Ok(image.bytes.into_iter().skip(address.offset as usize).take_while(|byte| *byte != 0).collect())
    }
}
