//! Translates a linked module to OpenCL C 1.2, for drivers that take no SPIR-V.
//!
//! Each instruction becomes one statement, and each branch a `goto`; the driver's optimiser finds the loops again.
//! Integers are unsigned, so they wrap. Structs and arrays are blocks of bytes at offsets worked out here, and memory is
//! reached through `may_alias` types, so it can be reinterpreted freely. Generic pointers get the one space that they
//! can point to, or else carry it in a tag. What has no equivalent is an [`Error::Untranslatable`].

mod arithmetic;
mod atomic;
mod choice;
mod composite;
mod constant;
mod function;
mod group;
mod image;
mod library;
mod memory;
mod overflow;
mod prepare;
mod printf;
mod spaces;
mod tagged;
mod types;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rspirv::spirv::{ExecutionMode, Op};

use crate::ir::{Id, Inst, Module};
use crate::{Error, Feature, Result};

/// The longest source that is written.
const MAX_SOURCE_BYTES: usize = 128 << 20;

/// What the C may use beyond OpenCL C 1.2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// Nothing. Sub-groups have one work-item, and float atomics are loops.
    #[default]
    Standard,
    /// Inline PTX. Sub-groups are warps, and float addition is one atomic instruction.
    Nvidia,
}

impl Dialect {
    /// The best dialect for a device with this extension string.
    pub fn for_extensions(extensions: &str) -> Dialect {
        let is_nvidia = extensions.split_ascii_whitespace().any(|token| token == "cl_nv_compiler_options");
        if is_nvidia { Dialect::Nvidia } else { Dialect::Standard }
    }

    /// The number of work-items in a full sub-group.
    pub fn sub_group_size(self) -> u32 {
        match self {
            Dialect::Standard => 1,
            Dialect::Nvidia => 32,
        }
    }
}

/// The name that the kernel `name` has in the C, where it must be an identifier and not that of a built-in function.
pub fn kernel_name(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    format!("k_{}", name.bytes().map(escape).collect::<String>())
}

/// The source of the module's kernels, each under its [`kernel_name`].
///
/// # Errors
/// Fails if an import remains, or if an instruction has no equivalent.
pub fn translate(module: &Module, dialect: Dialect) -> Result<String> {
    let module = prepare::prepare(module)?;
    let mut unit = Unit::new(&module, dialect);
    let mut code = String::new();
    for id in prepare::callees_first(&module) {
        function::write(&mut unit, &module.functions[&id], &mut code)?;
    }
    Ok(unit.pragmas() + &unit.prelude + &code)
}

/// What all functions of the source share.
struct Unit<'m> {
    module: &'m Module,
    dialect: Dialect,
    has_half: bool,
    samplers: Vec<&'m Inst>,
    /// Whether the driver must not see which comparisons test for [overflow].
    hides_overflow: bool,
    /// Types, tables and helper functions, each after those that it uses.
    prelude: String,
    declared: HashSet<String>,
    /// The names of functions and tables.
    names: HashMap<Id, String>,
    extensions: Vec<&'static str>,
}

impl<'m> Unit<'m> {
    fn new(module: &'m Module, dialect: Dialect) -> Self {
        let features = module.features();
        let extensions = features.iter().flat_map(|feature| match feature {
            Feature::F16 => &["cl_khr_fp16"][..],
            Feature::F64 => &["cl_khr_fp64"],
            _ => &[],
        });
        Unit {
            module,
            dialect,
            has_half: features.contains(&Feature::F16),
            hides_overflow: dialect == Dialect::Nvidia && module.may_loop(),
            samplers: module.globals.iter().filter(|inst| inst.op == Op::ConstantSampler).collect(),
            prelude: String::new(),
            declared: HashSet::new(),
            names: HashMap::new(),
            extensions: extensions.copied().collect(),
        }
    }

    /// Adds the declaration of `name` to the prelude, unless it is there, and returns the name.
    fn declare(&mut self, name: String, declaration: impl FnOnce(&str) -> String) -> String {
        if self.declared.insert(name.clone()) {
            _ = writeln!(self.prelude, "{}", declaration(&name));
        }
        name
    }

    fn enable(&mut self, extension: &'static str) {
        if !self.extensions.contains(&extension) {
            self.extensions.push(extension);
        }
    }

    fn pragmas(&self) -> String {
        let is_exact = self.module.entries.iter().any(|entry| entry.mode(ExecutionMode::ContractionOff).is_some());
        let extensions = self.extensions.iter().map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n"));
        // Some drivers print warnings to the program's stderr, and nobody can act on these.
        let quiet = "#pragma clang diagnostic ignored \"-Weverything\"\n".into();
        [quiet]
            .into_iter()
            .chain(extensions)
            .chain(is_exact.then(|| "#pragma OPENCL FP_CONTRACT OFF\n".into()))
            .collect()
    }

    fn check_size(&self, code: &str) -> Result<()> {
        if self.prelude.len() + code.len() > MAX_SOURCE_BYTES {
            return Err(Error::TooLarge { what: "bytes of OpenCL C", limit: MAX_SOURCE_BYTES });
        }
        Ok(())
    }
}

/// An error whose instruction is filled in by [`blame`].
fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Untranslatable { instruction: String::new(), reason: reason.into() })
}

/// Names the instruction that was being translated when [`refuse`] was called.
fn blame(error: Error, name: impl FnOnce() -> String) -> Error {
    match error {
        Error::Untranslatable { instruction, reason } if instruction.is_empty() => {
            Error::Untranslatable { instruction: name(), reason }
        }
        other => other,
    }
}
