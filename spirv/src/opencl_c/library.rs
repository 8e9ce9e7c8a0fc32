//! The instructions of `OpenCL.std`, which are the built-in functions of OpenCL C under slightly other names.

use rspirv::spirv::{Op, OpenclStd100Op as Std};

use super::arithmetic::rounding;
use super::function::Writer;
use super::memory::Place;
use super::{Dialect, refuse};
use crate::ir::{Id, Inst, Type};
use crate::{Result, Scalar, Space};

/// The index of the first operand after the set and the instruction's number.
const FIRST: usize = 2;

impl Writer<'_, '_> {
    pub fn library(&mut self, inst: &Inst) -> Option<Result<()>> {
        (inst.op == Op::ExtInst).then(|| match Std::from_u32(inst.word(1)) {
            None => refuse(format!("OpenCL.std has no instruction {}", inst.word(1))),
            Some(Std::prefetch) if self.unit.dialect == Dialect::Nvidia => self.value(inst.arg(FIRST)).map(|pointer| {
                if pointer.space == Some(Space::Global) {
                    self.line(format_args!(r#"asm volatile("prefetch.global.L1 [%0];" :: "l"((ulong){pointer}));"#));
                }
            }),
            Some(Std::prefetch) => Ok(()),
            Some(Std::printf) => self.printf(inst, FIRST),
            Some(Std::vloadn) => {
                self.vector_place(inst, FIRST, inst.ty, false).and_then(|place| self.read(inst, &place))
            }
            Some(Std::vstoren) => self.value(inst.arg(FIRST)).and_then(|data| {
                let place = self.vector_place(inst, FIRST + 1, data.ty, true)?;
                self.write(&place, &data)
            }),
            Some(Std::vload_half | Std::vload_halfn) => self.load_halves(inst, "vload"),
            Some(Std::vloada_halfn) => self.load_halves(inst, "vloada"),
            Some(Std::vstore_half | Std::vstore_half_r | Std::vstore_halfn | Std::vstore_halfn_r) => {
                self.store_halves(inst, "vstore")
            }
            Some(Std::vstorea_halfn | Std::vstorea_halfn_r) => self.store_halves(inst, "vstorea"),
            Some(Std::ctz) => self.numeric(inst, FIRST).and_then(|(x, number)| {
                self.define(inst, format_args!("popcount(({number})(~{x} & ({x} - ({number})1)))"))
            }),
            Some(function) => self.built_in_function(inst, function),
        })
    }

    fn built_in_function(&mut self, inst: &Inst, function: Std) -> Result<()> {
        let full_name = format!("{function:?}");
        let name = match function {
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => full_name.trim_start_matches("s_").trim_start_matches("u_"),
        };
        let mut arguments = Vec::new();
        for (position, id) in inst.ids_from(FIRST).enumerate() {
            let is_signed = match function {
                Std::s_upsample => position == 0,
                Std::ldexp | Std::pown | Std::rootn => true,
                _ => full_name.starts_with("s_"),
            };
            let value = self.value(id)?;
            arguments.push(if matches!(self.ty(value.ty), Type::Pointer(..)) {
                let (pointer, space, pointee) = self.writable_target(id)?;
                format!("({space} {} *){pointer}", self.unit.number(pointee)?.signed())
            } else if is_signed {
                self.signed(inst, FIRST + position)?
            } else {
                value.text
            });
        }
        let has_approximation =
            matches!(function, Std::exp | Std::exp2 | Std::log | Std::log2 | Std::sqrt | Std::rsqrt);
        let prefix = if has_approximation && self.may_approximate(inst) { "native_" } else { "" };
        self.define_signed(inst, format!("{prefix}{name}({})", arguments.join(", ")))
    }

    /// The place of a `vloadn` or `vstoren` of a `vector`, whose offset and pointer are the operands from `index` on.
    fn vector_place(&mut self, inst: &Inst, index: usize, vector: Id, is_written: bool) -> Result<Place> {
        let (offset, lanes) = (self.value(inst.arg(index))?, self.unit.number(vector)?.lanes);
        let address = inst.arg(index + 1);
        let (pointer, space, pointee) = if is_written { self.writable_target(address) } else { self.target(address) }?;
        Ok(Place::new(format!("({pointer} + {offset} * {lanes})"), space, self.layout(pointee).align))
    }

    /// The end of the name of a function that moves a `vector` as halves.
    fn halves(&self, vector: Id) -> Result<String> {
        Ok(self.unit.number(vector)?.with_lane(Scalar::Float(16)).to_string())
    }

    fn load_halves(&mut self, inst: &Inst, verb: &str) -> Result<()> {
        let (offset, (pointer, space, _)) = (self.value(inst.arg(FIRST))?, self.target(inst.arg(FIRST + 1))?);
        let halves = self.halves(inst.ty)?;
        let verb = if halves == "half" { "vload" } else { verb };
        self.define(inst, format_args!("{verb}_{halves}({offset}, ({space} half *){pointer})"))
    }

    fn store_halves(&mut self, inst: &Inst, verb: &str) -> Result<()> {
        let (data, offset) = (self.value(inst.arg(FIRST))?, self.value(inst.arg(FIRST + 1))?);
        let ((pointer, space, _), halves) = (self.writable_target(inst.arg(FIRST + 2))?, self.halves(data.ty)?);
        let verb = if halves == "half" { "vstore" } else { verb };
        let mode = if inst.args.len() > FIRST + 3 { rounding(inst.word(FIRST + 3))? } else { "" };
        self.line(format_args!("{verb}_{halves}{mode}({data}, {offset}, ({space} half *){pointer});"));
        Ok(())
    }
}
