//! Specialisation constants.

use rspirv::spirv::{Decoration, Op};

use crate::ir::{Arg, Module};
use crate::{Error, Result, Scalar};

/// A constant whose value can be chosen after compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// The number that the source gave it.
    pub id: u32,
    /// Its type.
    pub ty: Scalar,
    /// The bits of its present value.
    pub bits: u64,
}

impl Module {
    /// The module's specialisation constants, in order of definition.
    pub fn spec_constants(&self) -> Vec<SpecConstant> {
        let constants = self.globals.iter().filter_map(|inst| {
            let id = self.decoration(inst.id, Decoration::SpecId)?;
            Some(SpecConstant { id, ty: self.scalar(inst.ty)?, bits: self.globals.bits(inst.id)? })
        });
        constants.collect()
    }

    /// Sets a specialisation constant. It can be set again, since only its default value changes.
    ///
    /// # Errors
    /// Fails if there is no constant of this id and type.
    pub fn specialize(&mut self, value: SpecConstant) -> Result<()> {
        let SpecConstant { id, ty, bits } = value;
        let constants = self.spec_constants();
        if let Some(other) = constants.iter().find(|constant| constant.id == id && constant.ty != ty) {
            return Err(Error::SpecConstantType { id, expected: other.ty, found: ty });
        }
        if !constants.iter().any(|constant| constant.id == id) {
            return Err(Error::NoSpecConstant { id, available: constants.iter().map(|it| it.id).collect() });
        }
        let mut globals = std::mem::take(&mut self.globals);
        globals.retain(|inst| {
            match inst.op {
                _ if self.decoration(inst.id, Decoration::SpecId) != Some(id) => {}
                Op::SpecConstantTrue | Op::SpecConstantFalse if bits == 0 => inst.op = Op::SpecConstantFalse,
                Op::SpecConstantTrue | Op::SpecConstantFalse => inst.op = Op::SpecConstantTrue,
                _ => inst.args = ty.literal(bits).map(Arg::Word).collect(),
            }
            true
        });
        self.globals = globals;
        Ok(())
    }
}
