//! Splits one instruction's words into ids and literals, by the grammar.

use std::collections::HashMap;

use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{MemoryAccess, Op, OpenclStd100Op as Std};

use crate::error::invalid;
use crate::ir::{Arg, Id, Inst};
use crate::{Error, Result};

/// Decodes instructions, remembering what later ones depend on.
#[derive(Default)]
pub(super) struct Decoder {
    grammar: HashMap<u32, &'static grammar::Instruction<'static>>,
}

impl Decoder {
    fn grammar(&mut self, opcode: u32) -> Result<&'static grammar::Instruction<'static>> {
        if let Some(known) = self.grammar.get(&opcode) {
            return Ok(known);
        }
        let found = INSTRUCTION_TABLE.lookup_opcode(opcode);
        let found = found.ok_or_else(|| Error::Unsupported(format!("unknown opcode {opcode}")))?;
        Ok(self.grammar.entry(opcode).or_insert(found))
    }

    /// `literal_words` gives the number of words in a literal that is compared with a switch's selector.
    pub fn decode(&mut self, opcode: u32, words: &[u32], literal_words: impl Fn(Id) -> usize) -> Result<Inst> {
        let class = self.grammar(opcode)?;
        let mut cursor = Cursor { words, inst: Inst::new(class.opcode, Id::NONE, Id::NONE, []) };
        let mut operands = class.operands;
        while let Some((operand, rest)) = operands.split_first() {
            if cursor.words.is_empty() && operand.quantifier != OperandQuantifier::One {
                break;
            }
            if operand.quantifier != OperandQuantifier::ZeroOrMore {
                operands = rest;
            }
            match operand.kind {
                OperandKind::IdResultType => cursor.inst.ty = cursor.next_id()?,
                OperandKind::IdResult => cursor.inst.id = cursor.next_id()?,
                OperandKind::LiteralSpecConstantOpInteger => {
                    let inner = self.grammar(cursor.literal()?)?;
                    let [_, _, inner @ ..] = inner.operands else { invalid!("OpSpecConstantOp names no operation") };
                    operands = inner;
                }
                OperandKind::PairLiteralIntegerIdRef => {
                    (0..literal_words(cursor.inst.arg(0))).try_for_each(|_| cursor.literal().map(drop))?;
                    cursor.id()?;
                }
                _ => cursor.operand(&operand.kind)?,
            }
        }
        if !cursor.words.is_empty() {
            invalid!("{} has too many operands", cursor.inst.name());
        }
        Ok(cursor.inst)
    }
}

struct Cursor<'w> {
    words: &'w [u32],
    inst: Inst,
}

impl Cursor<'_> {
    fn next(&mut self) -> Result<u32> {
        let Some(word) = self.words.split_off_first() else { invalid!("{} has too few operands", self.inst.name()) };
        Ok(*word)
    }

    fn next_id(&mut self) -> Result<Id> {
        match self.next()? {
            0 => invalid!("{} uses the id 0", self.inst.name()),
            word => Ok(Id(word)),
        }
    }

    fn id(&mut self) -> Result<()> {
        self.next_id().map(|id| self.inst.args.push(Arg::Id(id)))
    }

    fn literal(&mut self) -> Result<u32> {
        self.next().inspect(|word| self.inst.args.push(Arg::Word(*word)))
    }

    fn rest_as_literals(&mut self) {
        self.inst.args.extend(std::mem::take(&mut self.words).iter().copied().map(Arg::Word));
    }

    fn operand(&mut self, kind: &OperandKind) -> Result<()> {
        use OperandKind as Kind;
        match kind {
            Kind::IdRef if self.words.len() == 1 && self.ends_with_literal() => self.rest_as_literals(),
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => self.id()?,
            Kind::PairIdRefIdRef => self.id().and_then(|()| self.id())?,
            Kind::PairIdRefLiteralInteger => self.id().and_then(|()| self.literal().map(drop))?,
            Kind::LiteralString => while !self.literal()?.to_le_bytes().contains(&0) {},
            Kind::LiteralContextDependentNumber | Kind::Decoration | Kind::ExecutionMode | Kind::LoopControl => {
                self.literal()?;
                self.rest_as_literals();
            }
            Kind::ImageOperands => {
                self.literal()?;
                (0..self.words.len()).try_for_each(|_| self.id())?;
            }
            Kind::MemoryAccess => {
                let known = MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
                let mask = MemoryAccess::from_bits_retain(self.literal()?);
                if !known.contains(mask) {
                    return Err(Error::Unsupported(format!("the memory operands {mask:?} of {}", self.inst.name())));
                }
                if mask.contains(MemoryAccess::ALIGNED) && !self.literal()?.is_power_of_two() {
                    invalid!("the alignment of {} is not a power of two", self.inst.name());
                }
            }
            _ => drop(self.literal()?),
        }
        Ok(())
    }

    /// Whether this is one of the instructions of `OpenCL.std` whose last operand is a count or a rounding mode.
    fn ends_with_literal(&self) -> bool {
        self.inst.op == Op::ExtInst
            && matches!(
                Std::from_u32(self.inst.word(1)),
                Some(
                    Std::vloadn
                        | Std::vload_halfn
                        | Std::vloada_halfn
                        | Std::vstore_half_r
                        | Std::vstore_halfn_r
                        | Std::vstorea_halfn_r
                )
            )
    }
}

/// The string whose first word is the operand at `start`, and the index of the operand after it.
pub(super) fn string(inst: &Inst, start: usize) -> Result<(String, usize)> {
    let bytes = (start..inst.args.len()).flat_map(|index| inst.word(index).to_le_bytes());
    let bytes: Vec<u8> = bytes.take_while(|byte| *byte != 0).collect();
    let end = start + bytes.len() / 4 + 1;
    let Ok(text) = String::from_utf8(bytes) else { invalid!("a string of {} is not UTF-8", inst.name()) };
    Ok((text, end))
}
