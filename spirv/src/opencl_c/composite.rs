//! Building vectors, structs and arrays, and taking them apart.

use rspirv::spirv::Op;

use super::function::{Form, Value, Writer};
use super::memory::Place;
use super::refuse;
use super::types::Number;
use crate::ir::{Id, Inst};
use crate::{Result, Scalar, Space};

impl Writer<'_, '_> {
    pub fn composite(&mut self, inst: &Inst) -> Option<Result<()>> {
        Some(match inst.op {
            Op::CompositeExtract => self.extract(inst),
            Op::CompositeInsert => self.insert(inst),
            Op::CompositeConstruct => self.construct(inst),
            Op::VectorShuffle => self.swizzle(inst),
            Op::VectorExtractDynamic => self.extract_dynamic(inst),
            Op::VectorInsertDynamic => self.insert_dynamic(inst),
            Op::IAddCarry => self.pair(inst, |a, b, _| [format!("{a} + {b}"), format!("{b} > ~{a}")]),
            Op::ISubBorrow => self.pair(inst, |a, b, _| [format!("{a} - {b}"), format!("{a} < {b}")]),
            Op::UMulExtended => self.pair(inst, |a, b, _| [format!("{a} * {b}"), format!("mul_hi({a}, {b})")]),
            Op::SMulExtended => {
                self.pair(inst, |a, b, signed| [format!("{a} * {b}"), format!("mul_hi(({signed}){a}, ({signed}){b})")])
            }
            _ => return None,
        })
    }

    /// One lane of a vector.
    pub fn lane(&self, vector: &Value, index: u32) -> Result<String> {
        match vector.form {
            _ if index >= self.unit.number(vector.ty)?.lanes => refuse(format!("the vector has no lane {index}")),
            Form::BuiltInVector(function) => Ok(format!("{function}({index})")),
            _ => Ok(format!("{vector}.s{index:x}")),
        }
    }

    /// A value as it is put into a vector, where true is all ones.
    fn as_lanes(&mut self, id: Id) -> Result<String> {
        let value = self.value(id)?;
        let is_bool = self.unit.number(value.ty)? == Number::scalar(Scalar::Bool);
        Ok(if is_bool { format!("(char)-{value}") } else { value.text })
    }

    /// The byte offset of the part of a `ty` that the literals of `inst` from `start` on name.
    fn offset(&self, mut ty: Id, inst: &Inst, start: usize) -> Result<u64> {
        (start..inst.args.len()).try_fold(0u64, |sum, index| {
            let Some((part, offset)) = self.unit.module.globals.part(ty, inst.word(index).into()) else {
                return refuse("an index is out of range");
            };
            ty = part;
            Ok(sum.saturating_add(offset))
        })
    }

    /// Defines the struct or array that `inst` gives as `initial`, and returns where it is.
    fn result_place(&mut self, inst: &Inst, initial: &str) -> Result<Place> {
        Ok(Place::new(format!("&{}", self.assign(inst, initial)?), Space::Private, self.layout(inst.ty).align))
    }

    fn extract(&mut self, inst: &Inst) -> Result<()> {
        let whole = self.value(inst.arg(0))?;
        if self.unit.as_number(whole.ty).is_some() {
            return self.define(inst, self.lane(&whole, inst.word(1))?);
        }
        let place = self.in_memory(&whole)?.at(self.offset(whole.ty, inst, 1)?);
        self.read(inst, &place)
    }

    fn insert(&mut self, inst: &Inst) -> Result<()> {
        let whole = self.value(inst.arg(1))?;
        if self.unit.as_number(inst.ty).is_some() {
            self.define(inst, whole)?;
            let (result, part) = (self.value(inst.id)?, self.as_lanes(inst.arg(0))?);
            self.line(format_args!("{} = {part};", self.lane(&result, inst.word(2))?));
            return Ok(());
        }
        let (place, part) = (self.result_place(inst, &whole.text)?, self.value(inst.arg(0))?);
        self.write(&place.at(self.offset(inst.ty, inst, 2)?), &part)
    }

    fn construct(&mut self, inst: &Inst) -> Result<()> {
        if let Some(vector) = self.unit.as_number(inst.ty) {
            let parts = inst.ids_from(0).map(|id| self.as_lanes(id)).collect::<Result<Vec<_>>>()?;
            return self.define(inst, format_args!("({vector})({})", parts.join(", ")));
        }
        let place = self.result_place(inst, "{0}")?;
        (0..).zip(inst.ids_from(0)).try_for_each(|(index, id)| {
            let Some((_, offset)) = self.unit.module.globals.part(inst.ty, index) else {
                return refuse("it has too many parts");
            };
            let part = self.value(id)?;
            self.write(&place.at(offset), &part)
        })
    }

    fn swizzle(&mut self, inst: &Inst) -> Result<()> {
        let (first, second) = (self.value(inst.arg(0))?, self.value(inst.arg(1))?);
        let split = self.unit.number(first.ty)?.lanes;
        let lanes = (2..inst.args.len()).map(|index| match inst.word(index) {
            u32::MAX => self.lane(&first, 0),
            lane if lane < split => self.lane(&first, lane),
            lane => self.lane(&second, lane - split),
        });
        let lanes = lanes.collect::<Result<Vec<_>>>()?.join(", ");
        self.define(inst, format_args!("({})({lanes})", self.unit.number(inst.ty)?))
    }

    fn extract_dynamic(&mut self, inst: &Inst) -> Result<()> {
        let (vector, index) = (self.value(inst.arg(0))?, self.value(inst.arg(1))?);
        if let Form::BuiltInVector(function) = vector.form {
            return self.define(inst, format_args!("{function}({index})"));
        }
        let mut choice = self.lane(&vector, 0)?;
        for lane in 1..self.unit.number(vector.ty)?.lanes {
            choice = format!("{index} == {lane} ? {} : {choice}", self.lane(&vector, lane)?);
        }
        self.define(inst, choice)
    }

    fn insert_dynamic(&mut self, inst: &Inst) -> Result<()> {
        let (vector, part, index) = (self.value(inst.arg(0))?, self.as_lanes(inst.arg(1))?, self.value(inst.arg(2))?);
        let number = self.unit.number(inst.ty)?;
        let lanes = (0..number.lanes).map(|lane| {
            Ok(format!("({})({index} == {lane} ? {part} : {})", number.lane_type(), self.lane(&vector, lane)?))
        });
        let lanes = lanes.collect::<Result<Vec<_>>>()?.join(", ");
        self.define(inst, format_args!("({number})({lanes})"))
    }

    /// An operation on two integers that gives a struct of two more.
    fn pair(&mut self, inst: &Inst, parts: fn(&str, &str, Number) -> [String; 2]) -> Result<()> {
        let ((a, number), (b, _)) = (self.numeric(inst, 0)?, self.numeric(inst, 1)?);
        if number.is_vector() || number.lane.bits() < 32 {
            return refuse("only 32- and 64-bit scalars are handled");
        }
        let (place, ty) = (self.result_place(inst, "{0}")?, self.value(inst.arg(0))?.ty);
        (0..).zip(parts(&a, &b, number.signed())).try_for_each(|(index, text)| {
            self.write(&place.at(index * self.layout(ty).size), &Value { text, ty, space: None, form: Form::Plain })
        })
    }
}
