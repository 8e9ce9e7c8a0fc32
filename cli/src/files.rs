//! Reads and writes the user's files, with their names in every error.

use anyhow::{Context, Result, ensure};
use falx_spirv::{MAX_MODULE_BYTES, Module};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// Reads a module or a source, which may be no longer than the longest module.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= MAX_MODULE_BYTES, "{} is longer than the limit of {MAX_MODULE_BYTES} bytes", path.display());
    Ok(bytes)
}

pub fn read_module(path: &Path) -> Result<Module> {
    Module::from_bytes(&read(path)?).with_context(|| path.display().to_string())
}

/// Writes a result, unless that would destroy one of its `inputs`.
pub fn write(path: &Path, bytes: &[u8], inputs: &[PathBuf]) -> Result<()> {
    let is_input = inputs.iter().any(|input| same_file::is_same_file(input, path).unwrap_or(false));
    ensure!(!is_input, "{} is an input; name another output with -o", path.display());
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
