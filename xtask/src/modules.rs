//! Checks the SPIR-V modules that the tests handed to drivers, with Khronos's validator and Intel's GPU compiler.

use crate::install::run;
use crate::job::side_by_side;
use crate::report::{Row, Tally, Verdict};
use anyhow::{Context, Result};
use rspirv::dr::Operand;
use rspirv::spirv::Capability;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

/// The newest SPIR-V version that `spirv-val`'s OpenCL environments and Debian's `ocloc` take.
const NEWEST: (u8, u8) = (1, 2);

/// A dumped module.
pub struct Module {
    path: PathBuf,
    version: (u8, u8),
    capabilities: Vec<Operand>,
    /// The number of ids, which spreads modules over the GPUs in the same way from run to run.
    bound: u32,
}

impl Module {
    fn needs(&self, capability: Capability) -> bool {
        self.capabilities.contains(&Operand::Capability(capability))
    }
}

/// The `.spv` files of the `folders`, one for each distinct content.
pub fn distinct(folders: &[PathBuf]) -> Result<Vec<Module>> {
    let (mut seen, mut modules) = (HashSet::new(), Vec::new());
    for folder in folders {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "spv") {
                continue;
            }
            let bytes = fs::read(&path)?;
            if !seen.contains(&bytes) {
                let module = rspirv::dr::load_bytes(&bytes).with_context(|| format!("reading {}", path.display()))?;
                let header = module.header.context("a module has no header")?;
                let capabilities = module.capabilities.into_iter().flat_map(|capability| capability.operands).collect();
                modules.push(Module { path, version: header.version(), capabilities, bound: header.bound });
                seen.insert(bytes);
            }
        }
    }
    Ok(modules)
}

/// Validates each module for OpenCL, or by the universal rules where the validator's OpenCL environments fall short.
pub fn validate(spirv_val: &Path, modules: &[Module], threads: usize) -> Row {
    check("spirv-val", modules, threads, |module| {
        let (major, minor) = module.version;
        let beyond = if module.version > NEWEST {
            Some("OpenCL's rules, which the validator has only up to SPIR-V 1.2; the universal rules held")
        } else if module.needs(Capability::Int64Atomics) {
            Some("OpenCL's rules, in which the validator lacks 64-bit atomics; the universal rules held")
        } else {
            None
        };
        let environment = if beyond.is_some() { format!("spv{major}.{minor}") } else { "opencl2.2".to_owned() };
        run(Command::new(spirv_val).args(["--target-env", &environment]).arg(&module.path))?;
        Ok(beyond)
    })
}

/// Compiles each module for an Intel GPU: Ponte Vecchio if it needs f64, else Tiger Lake or Arc.
pub fn compile(ocloc: &Path, modules: &[Module], threads: usize, scratch: &Path) -> Row {
    check("ocloc", modules, threads, |module| {
        if module.version > NEWEST {
            return Ok(Some("SPIR-V newer than 1.2"));
        }
        let gpu = if module.needs(Capability::Float64) { "pvc" } else { ["tgllp", "dg2"][module.bound as usize % 2] };
        let output = tempfile::tempdir_in(scratch)?;
        run(Command::new(ocloc)
            .args(["compile", "-spirv_input", "-device", gpu, "-file"])
            .arg(&module.path)
            .current_dir(output.path()))?;
        Ok(None)
    })
}

/// Runs `tool` on every module. It returns what it had to skip, if anything.
fn check(
    name: &str,
    modules: &[Module],
    threads: usize,
    tool: impl Fn(&Module) -> Result<Option<&'static str>> + Sync,
) -> Row {
    eprintln!("started  {name} on {} modules", modules.len());
    let start = Instant::now();
    let (mut tally, mut skips, mut verdict) = (Tally::default(), BTreeMap::new(), Verdict::Passed);
    for (module, outcome) in modules.iter().zip(side_by_side(threads, modules.iter().collect(), tool)) {
        match outcome {
            Ok(None) => tally.passed += 1,
            Ok(Some(reason)) => {
                tally.skipped += 1;
                *skips.entry(reason.to_owned()).or_default() += 1;
            }
            Err(error) => {
                tally.failed += 1;
                verdict = Verdict::Failed(format!("{error:#} on {}", module.path.display()));
            }
        }
    }
    Row { name: name.to_owned(), verdict, tally, skips, time: start.elapsed() }
}
