//! Full validation by SPIRV-Tools.

use spirv_tools::TargetEnv;
use spirv_tools::val::{self, Validator};

use crate::{Error, Module, Result};

/// Validates the module as it will be linked, which is with its blocks in order.
///
/// The rules are the universal ones: the validator's OpenCL environments end at SPIR-V 1.2 and lack 64-bit atomics.
pub(super) fn validate(module: &Module) -> Result<()> {
    let environment = match module.version {
        (_, 0) => TargetEnv::Universal_1_0,
        (_, 1) => TargetEnv::Universal_1_1,
        (_, 2) => TargetEnv::Universal_1_2,
        (_, 3) => TargetEnv::Universal_1_3,
        (_, 4) => TargetEnv::Universal_1_4,
        (_, 5) => TargetEnv::Universal_1_5,
        _ => TargetEnv::Universal_1_6,
    };
    let outcome = val::create(Some(environment)).validate(module.to_words(), None);
    outcome.map_err(|error| Error::Invalid(format!("SPIRV-Tools reports: {error}")))
}
