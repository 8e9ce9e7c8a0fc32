//! Arithmetic, comparisons and conversions.

use rspirv::spirv::{Decoration, FPFastMathMode, FPRoundingMode, Op};

use super::function::Writer;
use super::types::Number;
use super::{Dialect, overflow, refuse};
use crate::ir::{Inst, Type};
use crate::{Result, Scalar};

/// How an instruction takes its integers.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Unsigned,
    Signed,
}
use Sign::{Signed, Unsigned};

/// The suffix of a conversion's name that selects a rounding mode.
pub(super) fn rounding(mode: u32) -> Result<&'static str> {
    match FPRoundingMode::from_u32(mode) {
        Some(FPRoundingMode::RTE) => Ok("_rte"),
        Some(FPRoundingMode::RTZ) => Ok("_rtz"),
        Some(FPRoundingMode::RTP) => Ok("_rtp"),
        Some(FPRoundingMode::RTN) => Ok("_rtn"),
        None => refuse(format!("the rounding mode {mode} is unknown")),
    }
}

impl Writer<'_, '_> {
    pub fn arithmetic(&mut self, inst: &Inst) -> Option<Result<()>> {
        Some(match inst.op {
            Op::IAdd => self.wrapping(inst, "+"),
            Op::ISub => self.wrapping(inst, "-"),
            Op::IMul => self.wrapping(inst, "*"),
            Op::FAdd => self.formula(inst, Unsigned, "$0 + $1"),
            Op::FSub => self.formula(inst, Unsigned, "$0 - $1"),
            Op::FMul | Op::VectorTimesScalar => self.formula(inst, Unsigned, "$0 * $1"),
            Op::FDiv if self.may_approximate(inst) => self.formula(inst, Unsigned, "native_divide($0, $1)"),
            Op::FDiv | Op::UDiv => self.formula(inst, Unsigned, "$0 / $1"),
            Op::SDiv => self.formula(inst, Signed, "$0 / $1"),
            Op::UMod => self.formula(inst, Unsigned, "$0 % $1"),
            Op::SRem => self.formula(inst, Signed, "$0 % $1"),
            Op::SMod => self.formula(inst, Signed, "($0 % $1 != $Z) & (($0 ^ $1) < $Z) ? $0 % $1 + $1 : $0 % $1"),
            Op::FRem => self.formula(inst, Unsigned, "fmod($0, $1)"),
            Op::FMod => self.formula(
                inst,
                Unsigned,
                "copysign((fmod($0, $1) != $Z) & (signbit($0) != signbit($1)) ? fmod($0, $1) + $1 : fmod($0, $1), $1)",
            ),
            Op::SNegate | Op::FNegate => self.formula(inst, Unsigned, "-$0"),
            Op::Not => self.formula(inst, Unsigned, "~$0"),
            Op::BitwiseAnd | Op::LogicalAnd => self.formula(inst, Unsigned, "$0 & $1"),
            Op::BitwiseOr | Op::LogicalOr => self.formula(inst, Unsigned, "$0 | $1"),
            Op::BitwiseXor | Op::LogicalNotEqual => self.formula(inst, Unsigned, "$0 ^ $1"),
            Op::LogicalEqual => self.formula(inst, Unsigned, "$0 == $1"),
            Op::LogicalNot => self.formula(inst, Unsigned, "!$0"),
            Op::Any => self.formula(inst, Unsigned, "any($0)"),
            Op::All => self.formula(inst, Unsigned, "all($0)"),
            Op::Dot => self.formula(inst, Unsigned, "dot($0, $1)"),
            Op::BitCount => self.bit_count(inst),
            Op::ShiftLeftLogical => self.shift(inst, Unsigned, "<<"),
            Op::ShiftRightLogical => self.shift(inst, Unsigned, ">>"),
            Op::ShiftRightArithmetic => self.shift(inst, Signed, ">>"),
            Op::Select => self.select(inst),
            Op::Bitcast => self.bitcast(inst),
            Op::UConvert | Op::FConvert | Op::ConvertFToU | Op::ConvertUToF => self.convert(inst, Unsigned, Unsigned),
            Op::SConvert | Op::ConvertFToS | Op::ConvertSToF => self.convert(inst, Signed, Signed),
            Op::SatConvertSToU => self.convert(inst, Signed, Unsigned),
            Op::SatConvertUToS => self.convert(inst, Unsigned, Signed),
            op => {
                let (sign, test) = comparison(op)?;
                self.compare(inst, sign, test)
            }
        })
    }

    /// Whether the result of `inst`, of 32-bit floats, may come from the GPU's fast approximations.
    pub fn may_approximate(&self, inst: &Inst) -> bool {
        let mode = self.unit.module.decoration(inst.id, Decoration::FPFastMathMode).unwrap_or(0);
        self.unit.dialect == Dialect::Nvidia
            && FPFastMathMode::from_bits_retain(mode).contains(FPFastMathMode::FAST)
            && self.unit.as_number(inst.ty).is_some_and(|number| number.lane == Scalar::Float(32))
    }

    /// `template` with the operands for `$0` and `$1`, and a zero of the first one's type for `$Z`.
    fn fill(&mut self, inst: &Inst, sign: Sign, template: &str) -> Result<String> {
        let (_, number) = self.numeric(inst, 0)?;
        let mut text = template.replace("$Z", &format!("({})0", if sign == Signed { number.signed() } else { number }));
        for (index, slot) in ["$0", "$1"].into_iter().enumerate().filter(|(_, slot)| template.contains(slot)) {
            let operand = if sign == Signed { self.signed(inst, index)? } else { self.numeric(inst, index)?.0 };
            text = text.replace(slot, &operand);
        }
        Ok(text)
    }

    /// Defines the result of `inst` from an expression whose integers may be signed.
    pub fn define_signed(&mut self, inst: &Inst, expression: String) -> Result<()> {
        match self.unit.number(inst.ty)? {
            number if number.is_int() && number.is_vector() => {
                self.define(inst, format_args!("as_{number}({expression})"))
            }
            _ => self.define(inst, expression),
        }
    }

    fn formula(&mut self, inst: &Inst, sign: Sign, template: &str) -> Result<()> {
        let expression = self.fill(inst, sign, template)?;
        if sign == Signed { self.define_signed(inst, expression) } else { self.define(inst, expression) }
    }

    fn wrapping(&mut self, inst: &Inst, operator: &str) -> Result<()> {
        let number = self.unit.number(inst.ty)?;
        // C promotes narrow integers to `int`, where a product can overflow.
        let widen = if number.lane.bits() < 32 && !number.is_vector() { "(uint)" } else { "" };
        let never_wraps = widen.is_empty() && self.unit.module.is_decorated(inst.id, Decoration::NoSignedWrap);
        self.formula(inst, if never_wraps { Signed } else { Unsigned }, &format!("{widen}$0 {operator} $1"))
    }

    fn shift(&mut self, inst: &Inst, sign: Sign, operator: &str) -> Result<()> {
        let (number, (count, count_type)) = (self.unit.number(inst.ty)?, self.numeric(inst, 1)?);
        let shifted = if sign == Signed { number.signed() } else { number };
        let count = if number.is_vector() && count_type != shifted { shifted.convert(&count) } else { count };
        let widen = if sign == Unsigned && number.lane.bits() < 32 && !number.is_vector() { "(uint)" } else { "" };
        self.formula(inst, sign, &format!("{widen}$0 {operator} {count}"))
    }

    fn bit_count(&mut self, inst: &Inst) -> Result<()> {
        let count = self.fill(inst, Unsigned, "popcount($0)")?;
        self.define(inst, self.unit.number(inst.ty)?.convert(&count))
    }

    fn compare(&mut self, inst: &Inst, sign: Sign, test: &str) -> Result<()> {
        if let Some(bits) = overflow::by_bits(inst.op).filter(|_| self.overflow_tests.contains(&inst.id))
            && let (_, number @ Number { lanes: 1, .. }) = self.numeric(inst, 0)?
        {
            return self.formula(inst, Unsigned, &format!("({bits} >> {}) & 1", number.lane.bits() - 1));
        }
        let (test, result) = (self.fill(inst, sign, test)?, self.unit.number(inst.ty)?);
        self.define(inst, if result.is_vector() { result.convert(&test) } else { test })
    }

    fn select(&mut self, inst: &Inst) -> Result<()> {
        let (mut condition, mask) = self.numeric(inst, 0)?;
        if mask.is_vector() {
            condition = self.unit.number(inst.ty)?.as_bits().signed().convert(&condition);
        }
        let (yes, no) = (self.value(inst.arg(1))?, self.value(inst.arg(2))?);
        self.define(inst, format_args!("{condition} ? {yes} : {no}"))
    }

    fn bitcast(&mut self, inst: &Inst) -> Result<()> {
        let (value, result) = (self.value(inst.arg(0))?, self.unit.number(inst.ty)?);
        if self.layout(value.ty).size != self.layout(inst.ty).size {
            return refuse("its operand and its result differ in size");
        }
        let expression = match self.ty(value.ty) {
            Type::Pointer(..) => result.reinterpret(Number::scalar(Scalar::Int(64)), &format!("(ulong){value}")),
            _ => result.reinterpret(self.unit.number(value.ty)?, &value.text),
        };
        self.define(inst, expression)
    }

    fn convert(&mut self, inst: &Inst, from: Sign, to: Sign) -> Result<()> {
        let (module, number) = (self.unit.module, self.unit.number(inst.ty)?);
        let (value, result) = (self.fill(inst, from, "$0")?, if to == Signed { number.signed() } else { number });
        let saturates =
            number.is_int() && (from != to || module.is_decorated(inst.id, Decoration::SaturatedConversion));
        let mode = module.decoration(inst.id, Decoration::FPRoundingMode).map_or(Ok(""), rounding)?;
        let expression = match (saturates, mode) {
            (false, "") => result.convert(&value),
            (false, _) => format!("convert_{result}{mode}({value})"),
            (true, _) => format!("convert_{result}_sat{mode}({value})"),
        };
        self.define_signed(inst, expression)
    }
}

fn comparison(op: Op) -> Option<(Sign, &'static str)> {
    let test = match op {
        Op::IEqual | Op::FOrdEqual => "$0 == $1",
        Op::INotEqual | Op::FUnordNotEqual => "$0 != $1",
        Op::ULessThan | Op::SLessThan | Op::FOrdLessThan => "$0 < $1",
        Op::ULessThanEqual | Op::SLessThanEqual | Op::FOrdLessThanEqual => "$0 <= $1",
        Op::UGreaterThan | Op::SGreaterThan | Op::FOrdGreaterThan => "$0 > $1",
        Op::UGreaterThanEqual | Op::SGreaterThanEqual | Op::FOrdGreaterThanEqual => "$0 >= $1",
        Op::FOrdNotEqual | Op::LessOrGreater => "($0 < $1) | ($0 > $1)",
        Op::FUnordEqual => "!(($0 < $1) | ($0 > $1))",
        Op::FUnordLessThan => "!($0 >= $1)",
        Op::FUnordLessThanEqual => "!($0 > $1)",
        Op::FUnordGreaterThan => "!($0 <= $1)",
        Op::FUnordGreaterThanEqual => "!($0 < $1)",
        Op::Ordered => "($0 == $0) & ($1 == $1)",
        Op::Unordered => "($0 != $0) | ($1 != $1)",
        Op::IsNan => "isnan($0)",
        Op::IsInf => "isinf($0)",
        Op::IsFinite => "isfinite($0)",
        Op::IsNormal => "isnormal($0)",
        Op::SignBitSet => "signbit($0)",
        _ => return None,
    };
    Some((if is_signed_order(op) { Signed } else { Unsigned }, test))
}

pub(super) fn is_signed_order(op: Op) -> bool {
    matches!(op, Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual)
}
