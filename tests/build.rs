//! Compiles `kernels/` to SPIR-V, so that the test programs run where there is no clang.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use falx_build::{Compiler, Error, Standard};

const EVERY_WAY: &[&str] = &["1.2-O0", "1.2-O2", "2.0-O0", "2.0-O2"];
const EXTREMES: &[&str] = &["1.2-O2", "2.0-O0"];

const SOURCES: &[(&str, &[&str])] = &[
    ("arguments", EXTREMES),
    ("asserts", &["1.2-O2", "2.0-O0", "2.0-O2-NDEBUG"]),
    ("chosen_images", &["1.2-O2"]),
    ("corpus/algebra", EVERY_WAY),
    ("corpus/builtins", EVERY_WAY),
    ("corpus/idioms", EVERY_WAY),
    ("corpus/language", EVERY_WAY),
    ("corpus/parallel", EVERY_WAY),
    ("corpus/pointers", EVERY_WAY),
    ("corpus/simulation", EVERY_WAY),
    ("corpus/version2", &["2.0-O0", "2.0-O2"]),
    ("corpus/wide", EVERY_WAY),
    ("drivers", EXTREMES),
    ("generic_assert", &["2.0-O2"]),
    ("halves", &["1.2-O2", "2.0-O0", "2.0-O0-g"]),
    ("images", EXTREMES),
    ("libraries", &["2.0-O2"]),
    ("samplers", EXTREMES),
    ("sub_groups", &["2.0-O2"]),
    ("triad", &["2.0-O2"]),
    ("untranslatable", &["2.0-O0"]),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut table = String::new();
    for (name, variant) in SOURCES.iter().flat_map(|(name, ways)| ways.iter().map(move |variant| (name, variant))) {
        let standard = if variant.starts_with("1.2") { Standard::Cl12 } else { Standard::Cl20 };
        let compiler = Compiler::new().standard(standard).optimize(variant.contains("O2"));
        let compiler = if variant.ends_with("NDEBUG") { compiler.define("NDEBUG") } else { compiler };
        let compiler = if variant.ends_with("-g") { compiler.flag("-g") } else { compiler };
        match compiler.build_as(format!("kernels/{name}.cl"), format!("{}-{variant}.spv", name.replace('/', "-"))) {
            Ok(path) => writeln!(table, "({name:?}, {variant:?}, include_bytes!({path:?})),")?,
            Err(Error::NoTools) => {
                // A file that never exists makes cargo look for the tools again on each build.
                println!("cargo::rerun-if-changed=kernels/missing-tools");
                break;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("modules.rs"), format!("[{table}]"))?)
}
