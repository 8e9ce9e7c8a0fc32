//! The modules that the build script compiled from `kernels/`. They are part of the test program.

#![allow(dead_code, reason = "each test program uses a part")]

use std::io::Write;

/// Each module's name, such as `asserts` or `corpus/algebra`, its variant, and its bytes.
const MODULES: &[(&str, &str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// Optimised OpenCL C 1.2 and unoptimised 2.0, which differ the most.
pub const EXTREMES: [&str; 2] = ["1.2-O2", "2.0-O0"];

/// Every module; none, with a word on why, where clang was missing.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln")]
pub fn all() -> &'static [(&'static str, &'static str, &'static [u8])] {
    if MODULES.is_empty() {
        writeln!(std::io::stderr(), "skipped: clang and llvm-spirv were missing when the tests were built").unwrap();
    }
    MODULES
}

/// One module; `None` only where clang was missing.
pub fn get(name: &str, variant: &str) -> Option<&'static [u8]> {
    let found = all().iter().find(|module| (module.0, module.1) == (name, variant));
    assert!(found.is_some() || MODULES.is_empty(), "the build script does not make {name} {variant}");
    found.map(|module| module.2)
}
