//! `falx inspect`.

use crate::output::{Format, LibraryPath, Text, join};
use crate::{Selection, devices, files};
use anyhow::{Context, Result};
use falx::devicelib::{self, Library};
use falx_spirv::{Feature, ParameterKind, Scalar};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// The SPIR-V module.
    file: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    version: String,
    features: Vec<Text<Feature>>,
    kernels: Vec<Kernel>,
    specialization_constants: Vec<Constant>,
    imports: Vec<Import>,
    /// The device that `libraries` is for.
    device: String,
    /// `None` for the host, which runs no module.
    libraries: Option<Vec<LibraryPath>>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    parameters: Vec<Parameter>,
    required_group_size: Option<[u32; 3]>,
    required_sub_group_size: Option<u32>,
}

#[derive(Serialize)]
struct Parameter {
    name: Option<String>,
    kind: Text<ParameterKind>,
    written: bool,
}

#[derive(Serialize)]
struct Constant {
    id: u32,
    r#type: Text<Scalar>,
    default_bits: u64,
}

#[derive(Serialize)]
struct Import {
    name: String,
    /// `None` if another module must define it.
    library: Option<&'static str>,
}

impl From<falx_spirv::Kernel> for Kernel {
    fn from(kernel: falx_spirv::Kernel) -> Self {
        let parameter = |falx_spirv::Parameter { name, kind }| {
            let written = matches!(kind, ParameterKind::Pointer { is_written: true, .. });
            Parameter { name, kind: Text(kind), written }
        };
        Self {
            name: kernel.name,
            parameters: kernel.parameters.into_iter().map(parameter).collect(),
            required_group_size: kernel.required_group_size,
            required_sub_group_size: kernel.required_sub_group_size,
        }
    }
}

pub fn run(selection: Selection, options: &Options) -> Result<()> {
    let module = files::read_module(&options.file)?;
    let kernels = module.kernels().with_context(|| options.file.display().to_string())?;
    let queue = selection.queue()?;
    let (extensions, mut decisions, mut imports) =
        (devices::extensions(queue.device()), devicelib::Report::default(), vec![]);
    for falx_spirv::Import { name, .. } in module.imports() {
        let library = Library::of(&name);
        library.inspect(|library| decisions.add(queue.settings().devicelib.decide(*library, &extensions)));
        imports.push(Import { name, library: library.map(Library::name) });
    }
    let (major, minor) = module.version();
    let constant = |it: falx_spirv::SpecConstant| Constant { id: it.id, r#type: Text(it.ty), default_bits: it.bits };
    options.format.print(&Report {
        version: format!("{major}.{minor}"),
        features: module.features().into_iter().map(Text).collect(),
        kernels: kernels.into_iter().map(Kernel::from).collect(),
        specialization_constants: module.spec_constants().into_iter().map(constant).collect(),
        imports,
        device: queue.device().to_string(),
        libraries: (!queue.device().is_host()).then(|| decisions.decisions().iter().map(|it| (*it).into()).collect()),
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "SPIR-V {}; optional features: {}",
            self.version,
            join(self.features.iter().map(|it| &it.0), ", ")
        )?;
        for kernel in &self.kernels {
            writeln!(f, "kernel {}", kernel.name)?;
            for (index, Parameter { name, kind, written }) in kernel.parameters.iter().enumerate() {
                let name = name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                writeln!(f, "  {index:>2}  {name}{}{}", kind.0, if *written { ", written" } else { "" })?;
            }
            if let Some(size) = kernel.required_group_size {
                writeln!(f, "  needs groups of {}", join(size, " x "))?;
            }
            if let Some(size) = kernel.required_sub_group_size {
                writeln!(f, "  needs sub-groups of {size}")?;
            }
        }
        for Constant { id, r#type, default_bits } in &self.specialization_constants {
            writeln!(f, "specialisation constant {id}: {}, by default {default_bits:#x}", r#type.0)?;
        }
        for Import { name, library } in &self.imports {
            match library {
                Some(library) => writeln!(f, "import {name}, from the {library} library")?,
                None => writeln!(f, "import {name}, which another module must define")?,
            }
        }
        writeln!(f, "on {}:", self.device)?;
        match self.libraries.as_deref() {
            None => writeln!(f, "  the host device runs no precompiled module"),
            Some([]) => writeln!(f, "  no device library is linked"),
            Some(libraries) => libraries.iter().try_for_each(|library| writeln!(f, "  {}", library.explanation.0)),
        }
    }
}
