//! Finds and runs clang and llvm-spirv.

use std::env;
use std::ffi::OsString;
use std::process::{Command, Output};
use std::sync::OnceLock;

use crate::Error;

/// The versions of LLVM whose programs are looked for under names such as `clang-15`.
const VERSIONS: std::ops::RangeInclusive<u32> = 14..=30;

#[derive(Clone)]
pub(crate) struct Tools {
    pub clang: OsString,
    pub llvm_spirv: OsString,
    version: u32,
}

impl Tools {
    /// The pair that the environment names, else the newest pair with a version in its names, else the plain names.
    pub fn find() -> Result<Tools, Error> {
        static FOUND: OnceLock<Option<Tools>> = OnceLock::new();
        let mut suffixes = VERSIONS.rev().map(|version| format!("-{version}")).chain([String::new()]);
        FOUND.get_or_init(|| suffixes.find_map(|suffix| Tools::with_suffix(&suffix))).clone().ok_or(Error::NoTools)
    }

    fn with_suffix(suffix: &str) -> Option<Tools> {
        let program = |variable, name| env::var_os(variable).unwrap_or_else(|| format!("{name}{suffix}").into());
        let (clang, llvm_spirv) = (program("CLANG", "clang"), program("LLVM_SPIRV", "llvm-spirv"));
        run(Command::new(&llvm_spirv).arg("--version")).ok()?;
        let version = run(Command::new(&clang).arg("-dumpversion")).ok()?.stdout;
        let version = String::from_utf8_lossy(&version).split('.').next()?.trim().parse().ok()?;
        Some(Tools { clang, llvm_spirv, version })
    }

    /// Clang 15 and 16 make opaque pointers, which their llvm-spirv does not fully take.
    pub fn needs_typed_pointers(&self) -> bool {
        matches!(self.version, 15 | 16)
    }
}

pub(crate) fn run(command: &mut Command) -> Result<Output, Error> {
    let output = command.output().map_err(Error::io(command.get_program()))?;
    if !output.status.success() {
        let log = format!("{}({})", String::from_utf8_lossy(&output.stderr), output.status);
        return Err(Error::Failed { tool: command.get_program().into(), log });
    }
    Ok(output)
}
