//! Builds modules from SPIR-V and from native binaries.

use crate::call::{Owned, get, list, loader, text, ze};
use crate::context::Shared;
use crate::kernel::Kernel;
use falx_level_zero_sys::*;
use falx_plugin::{BuildOptions, Code, Error, ErrorKind, Result};
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

/// A built module. Its kernels hold clones, because it must outlive them.
#[derive(Clone)]
pub struct Module {
    pub handle: Arc<Owned>,
    pub shared: Arc<Shared>,
}

/// Text for the driver. A NUL in it would cut it short, so that is an error of `call`.
pub fn c_string(call: &'static str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new(ErrorKind::Build, call, format!("{text:?} holds a NUL character")))
}

fn flags(options: &BuildOptions, max_allocation: u64) -> String {
    let flags = [
        // Without it, Intel's compiler computes offsets in 32 bits. A program may meet any buffer, so all get it.
        (max_allocation > u32::MAX.into(), "-ze-opt-greater-than-4GB-buffer-required"),
        // Level Zero has no flags of its own for these two, and Intel's driver hands OpenCL's on to its compiler.
        (options.correctly_rounded_divide_sqrt, "-cl-fp32-correctly-rounded-divide-sqrt"),
        (options.fast_math, "-cl-fast-relaxed-math"),
        (!options.extra.is_empty(), &options.extra),
    ];
    flags.iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| *flag).collect::<Vec<_>>().join(" ")
}

/// Runs a call that may hand out a build log, and adds that log to its error.
fn with_log(call: impl FnOnce(*mut ze_handle_t) -> Result<()>) -> Result<()> {
    let mut log = ptr::null_mut();
    let result = call(&raw mut log);
    if log.is_null() {
        return result;
    }
    // SAFETY: the driver made this log for us, and `list` passes room for its text.
    unsafe {
        let log = Owned::new(log, loader().zeModuleBuildLogDestroy);
        result.map_err(|error| {
            let bytes = list(|size, bytes: *mut u8| ze!(zeModuleBuildLogGetString(log.raw(), size, bytes.cast())));
            error.with_detail(text(&bytes.unwrap_or_default()))
        })
    }
}

impl Module {
    pub fn build(shared: &Arc<Shared>, code: Code<'_>, options: &BuildOptions) -> Result<Self> {
        let (format, input, size) = match code {
            Code::Spirv(words) => (ZE_MODULE_FORMAT_IL_SPIRV, words.as_ptr().cast(), size_of_val(words)),
            Code::Binary(bytes) => (ZE_MODULE_FORMAT_NATIVE, bytes.as_ptr(), bytes.len()),
            Code::OpenClC(_) => return Err(Error::unsupported("zeModuleCreate", "OpenCL C source")),
        };
        let flags = c_string("zeModuleCreate", &flags(options, shared.device.facts.max_allocation))?;
        let desc = ze_module_desc_t {
            format,
            inputSize: size,
            pInputModule: input,
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        let (context, device, mut raw) = (shared.context.raw(), shared.device.handle.0, ptr::null_mut());
        // SAFETY: the handles are alive, the descriptor's pointers outlive the call, and kernels hold the module.
        unsafe {
            shared.watch(with_log(|log| ze!(zeModuleCreate(context, device, &desc, &mut raw, log))))?;
            let handle = Owned::new(raw, loader().zeModuleDestroy);
            // A module is created even if imports are unresolved. Linking it alone fails with a log that names them.
            if get(|out| ze!(zeModuleGetProperties(raw, out)))?.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0 {
                with_log(|log| ze!(zeModuleDynamicLink(1, &mut raw, log)))?;
            }
            Ok(Self { handle: Arc::new(handle), shared: Arc::clone(shared) })
        }
    }
}

impl falx_plugin::Program for Module {
    fn kernel(&self, name: &str) -> Result<Box<dyn falx_plugin::Kernel>> {
        Ok(Box::new(Kernel::new(self, name)?))
    }

    fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the module is alive, and `list` passes room for the answer.
        list(|size, bytes| unsafe { ze!(zeModuleGetNativeBinary(self.handle.raw(), size, bytes)) })
    }
}
