//! Precompiled kernels: SPIR-V modules, and OpenCL C that the driver builds.

mod argument;
mod check;
mod fields;
mod image;
mod kernel;
mod launch;
mod source;

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use falx_spirv::{MAX_MODULE_BYTES, Parameter, Scalar, SpecConstant};
use parking_lot::Mutex;

pub use argument::{Argument, Arguments};
pub use image::{Image, Sampler};
pub use kernel::ModuleKernel;
pub use launch::LaunchRange;

use crate::seam::{Program, TargetId};
use crate::{Driver, Error, Queue, Result};

/// Kernels that were not written in Rust. Cloning is cheap.
///
/// A module belongs to no device. It is built for a device when one of its kernels is first used there; the host device
/// runs none.
///
/// ```
/// use falx::prelude::*;
///
/// let source = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }";
/// let twice = Module::from_source(source, "").kernel("twice")?;
/// let queue = Queue::new()?;
/// if queue.device().facts().opencl_c_version.is_some() {
///     let mut a = Buffer::from(vec![1, 2, 3]);
///     // SAFETY: the kernel takes one buffer of `int`, and uses it at its global id only.
///     unsafe { queue.launch(&twice, a.len(), (&mut a,)) }?;
///     assert_eq!(a.to_vec()?, [2, 4, 6]);
/// }
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Module(Arc<Inner>);

struct Inner {
    code: Code,
    /// The whole module, for each target that has built it. `None` if there its kernels are built one by one.
    programs: Mutex<HashMap<TargetId, Option<Program>>>,
}

enum Code {
    Spirv(Box<falx_spirv::Module>),
    Source { text: String, flags: String, types: Mutex<HashMap<TargetId, source::Types>> },
}

impl Module {
    fn new(code: Code) -> Self {
        Self(Arc::new(Inner { code, programs: Mutex::default() }))
    }

    /// Reads a Kernel SPIR-V binary of either byte order.
    ///
    /// # Errors
    /// If the bytes are not a well-formed module for 64-bit OpenCL devices, or number more than 64 MiB.
    pub fn from_spirv(bytes: &[u8]) -> Result<Self> {
        Ok(falx_spirv::Module::from_bytes(bytes)?.into())
    }

    /// Reads a file, as [`Module::from_spirv`] reads bytes.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(Error::io(path))?;
        Self::from_spirv(&bytes)
    }

    /// OpenCL C for the driver to build, with `flags` in the driver's syntax, such as `-D N=4`.
    ///
    /// Only the driver reads the source. So the device libraries are not linked, and an error in it shows at the first
    /// launch. Arguments are checked against what the driver tells of the parameters, which is neither a struct's fields
    /// nor whether a buffer is written.
    pub fn from_source(source: &str, flags: &str) -> Self {
        let text = source.trim_start_matches('\u{feff}').into();
        Self::new(Code::Source { text, flags: flags.into(), types: Mutex::default() })
    }

    /// Joins SPIR-V modules, so that each can use the functions and variables that the others export.
    ///
    /// # Errors
    /// If two define the same symbol, an import does not match its definition, or one of them is source.
    pub fn link<'a>(modules: impl IntoIterator<Item = &'a Module>) -> Result<Self> {
        let modules = modules.into_iter().map(|module| module.require_spirv("linked")).collect::<Result<Vec<_>>>()?;
        Ok(falx_spirv::link(&modules)?.into())
    }

    /// A copy of this module in which the specialisation constant `id` has this value.
    ///
    /// # Errors
    /// If the module has no constant of that id and type.
    pub fn specialize(&self, id: u32, value: impl SpecValue) -> Result<Self> {
        let mut module = self.require_spirv("specialised")?.clone();
        let (ty, bits) = value.to_scalar();
        module.specialize(SpecConstant { id, ty, bits })?;
        Ok(module.into())
    }

    /// The SPIR-V, which tells its kernels, imports and constants; `None` for source.
    pub fn spirv(&self) -> Option<&falx_spirv::Module> {
        match &self.0.code {
            Code::Spirv(module) => Some(module),
            Code::Source { .. } => None,
        }
    }

    fn require_spirv(&self, action: &str) -> Result<&falx_spirv::Module> {
        self.spirv().ok_or_else(|| Error::InvalidArgument(format!("only SPIR-V can be {action}, not OpenCL C source")))
    }

    /// The kernel of this name. Keep it: each one has its own kernel object in the driver.
    ///
    /// # Errors
    /// If a SPIR-V module has no such kernel, or the kernel has a parameter that no argument fits, such as a pipe.
    pub fn kernel(&self, name: &str) -> Result<ModuleKernel> {
        let signature = self.spirv().map(|module| module.kernel(name)).transpose()?;
        Ok(ModuleKernel::new(self.clone(), name, signature))
    }

    /// The parameters of the kernel `name` in `program`, if the module is source and the driver tells them.
    fn declared(&self, queue: &Queue, program: &Program, name: &str) -> Option<Vec<Parameter>> {
        let Code::Source { text, flags, types } = &self.0.code else { return None };
        let declarations = program.parameters(name)?;
        Some(types.lock().entry(queue.target()).or_default().resolve(queue, (text, flags), &declarations))
    }

    /// A program that holds the kernel `name`. One build serves all kernels, unless another kernel is what the device
    /// cannot take.
    fn program(&self, queue: &Queue, name: &str) -> Result<Program> {
        let mut programs = self.0.programs.lock();
        let known = programs.get(&queue.target());
        let whole = match (known, &self.0.code) {
            (Some(Some(program)), _) => return Ok(program.clone()),
            (Some(None), Code::Spirv(module)) => return build(queue, &module.only_kernel(name)?),
            (_, Code::Source { text, flags, .. }) => Some(queue.build_source(text, flags)?),
            (None, Code::Spirv(module)) => match build(queue, module) {
                Err(error) if module.kernel_names().count() > 1 => {
                    tracing::debug!(%error, "building the module's kernels one by one");
                    None
                }
                built => Some(built?),
            },
        };
        programs.insert(queue.target(), whole);
        drop(programs);
        self.program(queue, name)
    }
}

/// Builds a module in the shape that suits the driver, which Rust kernels are given when they are compiled.
fn build(queue: &Queue, module: &falx_spirv::Module) -> Result<Program> {
    let mut module = module.clone();
    let facts = queue.device().facts();
    match facts.driver {
        Driver::Nvidia => module.prefetch_past_asserts(falx_devicelib::ASSERT_FAIL),
        Driver::Pocl => module.join_barriers()?,
        _ if facts.is_intel_cpu_runtime() => module.vote_on_asserts(falx_devicelib::ASSERT_FAIL)?,
        _ => {}
    }
    queue.build(&module)
}

impl From<falx_spirv::Module> for Module {
    fn from(module: falx_spirv::Module) -> Self {
        Self::new(Code::Spirv(module.into()))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spirv() {
            Some(module) => write!(f, "Module({:?})", module.kernel_names().collect::<Vec<_>>()),
            None => f.write_str("Module(OpenCL C)"),
        }
    }
}

/// A number or `bool`, as the value of a specialisation constant.
pub trait SpecValue {
    /// The value's type and bits.
    fn to_scalar(self) -> (Scalar, u64);
}

macro_rules! spec_values {
    ($($($ty:ty),* => |$value:ident| $scalar:expr;)*) => {$($(
        impl SpecValue for $ty {
            fn to_scalar(self) -> (Scalar, u64) {
                let $value = self;
                $scalar
            }
        }
    )*)*};
}
spec_values! {
    bool => |x| (Scalar::Bool, x.into());
    f32 => |x| (Scalar::Float(32), x.to_bits().into());
    f64 => |x| (Scalar::Float(64), x.to_bits());
    u8, u16, u32, u64, i8, i16, i32, i64 => |x| (Scalar::Int(Self::BITS), x as u64);
}
