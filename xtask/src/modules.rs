//! Checks the SPIR-V modules that the tests handed to drivers, with Khronos's validator and Intel's GPU compiler.

use crate::drivers::Driver;
use crate::install::run;
use crate::job::side_by_side;
use crate::report::{Row, Tally, Verdict};
use anyhow::{Context, Result};
use falx_spirv::Feature;
use std::collections::{BTreeMap, BTreeSet, HashSet};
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
    /// The module itself, or a copy lowered to [`NEWEST`] if it is newer. `None` if it cannot be lowered.
    lowered: Option<PathBuf>,
    features: BTreeSet<Feature>,
    /// Whether it has a form that only Intel's CPU runtime is given.
    is_for_cpu: bool,
    words: usize,
}

impl Module {
    fn read(path: PathBuf, bytes: &[u8]) -> Result<Self> {
        let mut module =
            falx_spirv::Module::from_bytes(bytes).with_context(|| format!("reading {}", path.display()))?;
        let (version, mut lowered) = (module.version(), Some(path.clone()));
        if version > NEWEST {
            lowered = module.limit_version(NEWEST).ok().map(|()| path.with_extension("lowered"));
            lowered.iter().try_for_each(|copy| fs::write(copy, module.to_bytes()))?;
        }
        let is_wide = module.kernels()?.iter().any(|kernel| kernel.required_sub_group_size > Some(32));
        let votes_on_native_assert = path.ancestors().nth(2).is_some_and(|run| run.ends_with(Driver::Intel.name()))
            && module.features().contains(&Feature::SubGroups)
            && module.imports().iter().any(|import| import.name.ends_with("assert_fail"));
        let is_for_cpu = is_wide || votes_on_native_assert;
        Ok(Self { path, version, lowered, is_for_cpu, features: module.features(), words: bytes.len() / 4 })
    }
}

/// The `.spv` files of the `folders`, one for each distinct content.
pub fn distinct(folders: &[PathBuf]) -> Result<Vec<Module>> {
    let (mut seen, mut modules) = (HashSet::new(), Vec::new());
    for folder in folders {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "spv") {
                let bytes = fs::read(&path)?;
                if !seen.contains(&bytes) {
                    modules.push(Module::read(path, &bytes)?);
                    seen.insert(bytes);
                }
            }
        }
    }
    Ok(modules)
}

/// Validates each module for OpenCL, and by SPIR-V's universal rules where the validator's OpenCL rules fall short.
pub fn validate(spirv_val: &Path, modules: &[Module], threads: usize) -> Row {
    let validate =
        |environment: &str, file: &Path| run(Command::new(spirv_val).args(["--target-env", environment]).arg(file));
    check("spirv-val", modules, threads, |module| {
        let for_opencl = module.lowered.as_ref().filter(|_| !module.features.contains(&Feature::Atomics64));
        if for_opencl != Some(&module.path) {
            validate(&format!("spv{}.{}", module.version.0, module.version.1), &module.path)?;
        }
        match for_opencl {
            Some(file) => validate("opencl2.2", file).map(|()| None),
            None => {
                Ok(Some("the validator's OpenCL rules lack 64-bit atomics and SPIR-V 1.3; the universal rules held"))
            }
        }
    })
}

/// Compiles each module for an Intel GPU: Ponte Vecchio if it needs f64, else Tiger Lake or Arc by its length.
pub fn compile(ocloc: &Path, modules: &[Module], threads: usize, scratch: &Path) -> Row {
    check("ocloc", modules, threads, |module| {
        let Some(file) = &module.lowered else { return Ok(Some("it needs SPIR-V newer than 1.2")) };
        if module.is_for_cpu {
            return Ok(Some("it was made for Intel's CPU runtime, with sub-groups of 64 or a vote on its assert"));
        }
        let gpu = if module.features.contains(&Feature::F64) { "pvc" } else { ["tgllp", "dg2"][module.words % 2] };
        let output = tempfile::tempdir_in(scratch)?;
        run(Command::new(ocloc)
            .args(["compile", "-spirv_input", "-device", gpu, "-file"])
            .arg(file)
            .current_dir(&output))?;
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
