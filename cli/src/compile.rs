//! `falx compile`, `falx translate` and `falx build`.

use crate::output::{self, Format, LibraryPath, join, progress};
use crate::{Selection, files};
use anyhow::{Context, Result};
use clap::ValueEnum;
use falx::KernelFacts;
use falx::devicelib::{Library, Mode};
use falx_build::{Compiled, Compiler};
use falx_spirv::opencl_c::{self, Dialect};
use falx_spirv::status::Guard;
use serde::Serialize;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(Clone, Copy, ValueEnum)]
enum Standard {
    #[value(name = "1.2")]
    Cl12,
    #[value(name = "2.0")]
    Cl20,
}

/// How clang is to treat OpenCL C.
#[derive(clap::Args)]
struct Clang {
    /// Defines a macro. NDEBUG compiles asserts out.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Adds a folder of headers.
    #[arg(short = 'I', value_name = "FOLDER")]
    includes: Vec<PathBuf>,
    /// The version of OpenCL C.
    #[arg(long = "std", default_value = "2.0")]
    standard: Standard,
    /// Leaves optimising to the driver.
    #[arg(long)]
    no_optimize: bool,
}

impl Clang {
    fn compile(&self, source: &Path) -> Result<Compiled> {
        let standard = match self.standard {
            Standard::Cl12 => falx_build::Standard::Cl12,
            Standard::Cl20 => falx_build::Standard::Cl20,
        };
        let compiler = Compiler::new().standard(standard).optimize(!self.no_optimize);
        let compiler = self.defines.iter().fold(compiler, |compiler, definition| compiler.define(definition));
        let compiler = self.includes.iter().fold(compiler, Compiler::include);
        let compiled = progress(format!("compiling {}", source.display()), || compiler.compile(source))?;
        eprint!("{}", compiled.warnings);
        Ok(compiled)
    }
}

#[derive(clap::Args)]
pub struct Compile {
    /// The OpenCL C source. It can include <falx.h>, which has assert().
    file: PathBuf,
    /// The module to write [default: FILE, ending in .spv].
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    clang: Clang,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let compiled = self.clang.compile(&self.file)?;
        files::write(&self.output.unwrap_or(self.file.with_extension("spv")), &compiled.spirv, &compiled.inputs)
    }
}

#[derive(clap::Args)]
pub struct Translate {
    /// The SPIR-V module.
    file: PathBuf,
    /// The source to write [default: standard output].
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Uses inline PTX for sub-groups and float atomics, as on NVIDIA's driver.
    #[arg(long)]
    nvidia: bool,
}

impl Translate {
    pub fn run(self) -> Result<()> {
        let module = files::read_module(&self.file)?;
        // OpenCL C cannot leave an import to the driver.
        let mut choice = falx::Settings::from_env()?.devicelib;
        for library in Library::ALL {
            if choice.mode(library) == Mode::Native {
                choice = choice.with(library, Mode::Fallback);
            }
        }
        let dialect = if self.nvidia { Dialect::Nvidia } else { Dialect::Standard };
        let source = falx::math::link(&module, "", &choice, Guard::Device)
            .and_then(|linked| Ok(opencl_c::translate(&linked.module, dialect)?));
        let source = source.with_context(|| self.file.display().to_string())?;
        match self.output {
            Some(path) => files::write(&path, source.as_bytes(), &[self.file]),
            None => output::print(source.as_bytes()),
        }
    }
}

#[derive(clap::Args)]
pub struct Build {
    /// A SPIR-V module, or OpenCL C if its name ends in .cl, which is compiled first.
    file: PathBuf,
    #[command(flatten)]
    clang: Clang,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Built {
    device: String,
    seconds: f64,
    kernels: Vec<BuiltKernel>,
}

#[derive(Serialize)]
struct BuiltKernel {
    name: String,
    libraries: Vec<LibraryPath>,
    facts: KernelFacts,
}

impl Build {
    pub fn run(self, selection: Selection) -> Result<()> {
        let is_source = self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl"));
        let spirv = if is_source { self.clang.compile(&self.file)?.spirv } else { files::read(&self.file)? };
        let (queue, start) = (selection.queue()?, Instant::now());
        let build = || -> Result<Vec<_>> {
            let module = falx::Module::from_spirv(&spirv)?;
            let kernel = |name: &str| {
                let kernel = module.kernel(name)?;
                let libraries = kernel.libraries(&queue)?.decisions().iter().map(|it| (*it).into()).collect();
                Ok(BuiltKernel { libraries, facts: kernel.facts(&queue)?, name: name.to_owned() })
            };
            let kernels = module
                .spirv()
                .into_iter()
                .flat_map(|spirv| spirv.kernel_names())
                .map(kernel)
                .collect::<Result<Vec<_>>>()?;
            anyhow::ensure!(!kernels.is_empty(), "the module has no kernel");
            Ok(kernels)
        };
        let kernels = progress(format!("building for {}", queue.device()), build);
        let kernels = kernels.with_context(|| self.file.display().to_string())?;
        self.format.print(&Built {
            device: queue.device().to_string(),
            seconds: start.elapsed().as_secs_f64(),
            kernels,
        })
    }
}

impl fmt::Display for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "built for {} in {:.2} s", self.device, self.seconds)?;
        for BuiltKernel { name, libraries, facts } in &self.kernels {
            let KernelFacts { max_group_size, preferred_group_multiple, local_memory, .. } = facts;
            writeln!(f, "kernel {name}")?;
            writeln!(f, "  groups        up to {max_group_size}, best in multiples of {preferred_group_multiple}")?;
            writeln!(f, "  local memory  {}", output::bytes(*local_memory))?;
            writeln!(f, "  libraries     {}", join(libraries.iter().map(|library| library.explanation.0), ", "))?;
        }
        Ok(())
    }
}
