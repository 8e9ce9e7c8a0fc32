//! Compiles the reference of the `math_accuracy` benchmark, and the kernels of `c_assert`.

use std::path::PathBuf;
use std::{env, fs};

use falx_build::{Compiler, Error};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/long_double.c");
    cc::Build::new().file("src/long_double.c").compile("long_double");

    let plain = Compiler::new().define("NDEBUG").build_as("src/triad.cl", "plain.spv");
    let triads = match plain.and_then(|plain| Ok((plain, Compiler::new().build("src/triad.cl")?))) {
        Ok((plain, asserting)) => format!("Some([include_bytes!({plain:?}), include_bytes!({asserting:?})])"),
        Err(Error::NoTools) => "None".into(),
        Err(error) => return Err(error.into()),
    };
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("triads.rs"), triads)?)
}
