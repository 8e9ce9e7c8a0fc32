//! Compiles OpenCL C to SPIR-V with clang and llvm-spirv, from a build script or a program.
//!
//! ```no_run
//! // In build.rs. The crate then has `include_bytes!(concat!(env!("OUT_DIR"), "/blur.spv"))`.
//! falx_build::Compiler::new().define("RADIUS=3").build("kernels/blur.cl")?;
//! # Ok::<(), falx_build::Error>(())
//! ```
//!
//! The source can `#include <falx.h>`, which is [`HEADER`].
#![forbid(unsafe_code)]

mod tools;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs, io};

use tools::{Tools, run};

/// `falx.h`: `assert()`, `SPEC_CONSTANT` and the `__devicelib_` functions.
pub const HEADER: &str = include_str!("../include/falx.h");

/// Why a source was not compiled.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No clang with a matching llvm-spirv was found.
    #[error(
        "compiling OpenCL C needs clang and llvm-spirv of the same version (on Debian, `apt install clang-15 \
         llvm-spirv-15`); the variables CLANG and LLVM_SPIRV name them if they are not on the PATH"
    )]
    NoTools,
    /// A tool rejected its input.
    #[error("{} failed:\n{log}", tool.display())]
    Failed {
        /// The program.
        tool: PathBuf,
        /// What it printed.
        log: String,
    },
    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or program.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// [`Compiler::build`] was called outside a build script.
    #[error("OUT_DIR is not set: `build` is for build scripts, and `compile` for other programs")]
    NoOutDir,
}

impl Error {
    fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
        |cause| Error::Io { path: path.into(), cause }
    }
}

/// The same as `Display`, since this is what a build script's `unwrap` or `?` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A version of OpenCL C.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standard {
    /// OpenCL C 1.2.
    Cl12,
    /// OpenCL C 2.0, which adds generic pointers, C11 atomics and work-group functions.
    #[default]
    Cl20,
}

/// What came of one source file.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The module.
    pub spirv: Vec<u8>,
    /// The source and the headers that it included.
    pub inputs: Vec<PathBuf>,
    /// What clang warned of; often nothing.
    pub warnings: String,
}

/// How to compile: by default as OpenCL C 2.0, optimised.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    standard: Standard,
    is_unoptimized: bool,
    flags: Vec<OsString>,
}

impl Compiler {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the version of the language.
    pub fn standard(self, standard: Standard) -> Self {
        Self { standard, ..self }
    }

    /// Chooses between `-O2` and `-O0`.
    pub fn optimize(self, on: bool) -> Self {
        Self { is_unoptimized: !on, ..self }
    }

    /// Defines a macro: `NAME` or `NAME=VALUE`. `NDEBUG` compiles asserts out.
    pub fn define(self, definition: &str) -> Self {
        self.flag("-D").flag(definition)
    }

    /// Adds a folder of headers.
    pub fn include(self, folder: impl AsRef<Path>) -> Self {
        self.flag("-I").flag(folder.as_ref())
    }

    /// Passes any other argument to clang.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Compiles the file `source`. Asserts report their file by this path.
    ///
    /// # Errors
    /// Fails if the tools are missing, or with their messages if they reject the source.
    pub fn compile(&self, source: impl AsRef<Path>) -> Result<Compiled, Error> {
        let (source, tools) = (source.as_ref(), Tools::find()?);
        let scratch = tempfile::tempdir().map_err(Error::io(env::temp_dir()))?;
        let [header, bitcode, module, list] = ["falx.h", "k.bc", "k.spv", "inputs"].map(|it| scratch.path().join(it));
        fs::write(&header, HEADER).map_err(Error::io(&header))?;

        let mut clang = Command::new(&tools.clang);
        clang.args(["-c", "-emit-llvm", "-target", "spir64", "-cl-kernel-arg-info", "-x", "cl"]);
        clang.arg(if self.standard == Standard::Cl12 { "-cl-std=CL1.2" } else { "-cl-std=CL2.0" });
        clang.arg(if self.is_unoptimized { "-O0" } else { "-O2" });
        // By C's rules, a plain `inline` function that is not inlined has no definition.
        clang.arg("-Dinline=inline __attribute__((always_inline))");
        if tools.needs_typed_pointers() {
            clang.args(["-Xclang", "-no-opaque-pointers"]);
        }
        clang.args(["-Xclang", "-header-include-file", "-Xclang"]).arg(&list);
        clang.args(&self.flags).arg("-I").arg(scratch.path()).arg("-o").arg(&bitcode);
        // A name that starts with a dash or an at sign would be taken for options.
        let is_plain = !matches!(source.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
        let warnings = run(clang.arg(if is_plain { source.into() } else { Path::new(".").join(source) }))?.stderr;
        let mut warnings = String::from_utf8_lossy(&warnings).into_owned();
        let translate = || run(Command::new(&tools.llvm_spirv).arg(&bitcode).arg("-o").arg(&module));
        if translate().is_err() {
            // LLVM's passes can bring in instructions, such as `freeze`, that llvm-spirv does not take.
            run(clang.args(["-Xclang", "-disable-llvm-passes"]))?;
            translate()?;
            warnings +=
                &format!("{}: llvm-spirv refused the optimised code; the driver will optimise it\n", source.display());
        }

        let headers = fs::read_to_string(&list).unwrap_or_default();
        let headers = headers.lines().map(PathBuf::from).filter(|path| *path != header && path.exists());
        Ok(Compiled {
            spirv: fs::read(&module).map_err(Error::io(&module))?,
            inputs: [source.into()].into_iter().chain(headers).collect(),
            warnings,
        })
    }

    /// In a build script, compiles `NAME.cl` to `NAME.spv` in `OUT_DIR`, and returns that path. Cargo is told of the
    /// warnings, and to run the script again when an input changes.
    ///
    /// # Errors
    /// Fails as [`Compiler::compile`] does, and outside a build script.
    pub fn build(&self, source: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let source = source.as_ref();
        self.build_as(source, Path::new(source.file_name().unwrap_or_default()).with_extension("spv"))
    }

    /// As [`Compiler::build`], with another name for the file in `OUT_DIR`.
    pub fn build_as(&self, source: impl AsRef<Path>, name: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let output = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NoOutDir)?).join(name);
        println!("cargo::rerun-if-env-changed=CLANG\ncargo::rerun-if-env-changed=LLVM_SPIRV");
        let compiled = self.compile(source)?;
        compiled.inputs.iter().for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
        compiled.warnings.lines().for_each(|line| println!("cargo::warning={line}"));
        fs::write(&output, compiled.spirv).map_err(Error::io(&output))?;
        Ok(output)
    }
}
