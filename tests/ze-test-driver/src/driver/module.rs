//! Modules and build logs.

use super::device::{Context, check_device};
use super::entry::{Fault, Outcome, put, put_bytes, typed, unextended};
use super::opencl::backend;
use super::reflect::{ASSERT, Parameter, Reflection};
use super::state;
use super::ze::*;
use opencl3::program::Program;
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

/// A native binary is this, a byte that says whether offsets have 64 bits, the SPIR-V's length, the SPIR-V, and
/// OpenCL's binary.
const MAGIC: &[u8] = b"falx-ze-test-driver";

pub struct Module {
    /// `None` if imports are unresolved.
    pub program: Option<Arc<Program>>,
    pub kernels: HashMap<String, Vec<Parameter>>,
    /// Whether it was built for buffers of more than 4 GB.
    pub wide_offsets: bool,
    unresolved: Vec<String>,
    spirv: Vec<u8>,
}

struct Log(String);

/// Builds from SPIR-V, or from OpenCL's `binary` of it. An error other than a violation comes with text in `log`.
fn build(spirv: &[u8], binary: Option<&[u8]>, flags: &str, wide_offsets: bool, log: &mut String) -> Outcome<Module> {
    let mut fail = |text: String| {
        *log = text;
        Fault::Status(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE)
    };
    let reflection = Reflection::of(spirv).ok_or_else(|| fail("error: invalid SPIR-V".to_owned()))?;
    let Reflection { kernels, unresolved, defines_assert } = reflection;
    require!(
        !defines_assert,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
        "Intel's compiler would replace the body of {ASSERT}"
    );
    // Without it, Intel's CPU runtime lacks the atomics for generic pointers, which a GPU has.
    let mut options = vec!["-cl-std=CL3.0"];
    for flag in flags.split_whitespace() {
        match flag {
            // A CPU divides correctly anyway, and Intel's CPU runtime does not offer the flag.
            "-cl-fp32-correctly-rounded-divide-sqrt" => {}
            _ if flag.starts_with("-ze-opt-") => {}
            _ if flag.starts_with("-cl-") || flag == "-g" => options.push(flag),
            _ => return Err(fail(format!("error: unknown build flag {flag}"))),
        }
    }
    let mut program = None;
    if unresolved.is_empty() {
        let (context, device) = (&backend().context, backend().device.id());
        let created = match binary {
            // SAFETY: the device is the context's.
            Some(binary) => unsafe { Program::create_from_binary(context, &[device], &[binary]) },
            None => Program::create_from_il(context, spirv),
        };
        let mut created = created.map_err(|error| fail(format!("error: {error}")))?;
        if let Err(error) = created.build(&[device], &options.join(" ")) {
            return Err(fail(format!("error: {error}\n{}", created.get_build_log(device).unwrap_or_default())));
        }
        program = Some(Arc::new(created));
    }
    Ok(Module { program, kernels, wide_offsets, unresolved, spirv: spirv.to_vec() })
}

/// Splits a native binary into its flag, its SPIR-V and OpenCL's binary.
fn unpack(native: &[u8]) -> Option<(bool, &[u8], &[u8])> {
    let (wide_offsets, rest) = native.strip_prefix(MAGIC)?.split_first()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (spirv, binary) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
    Some((*wide_offsets != 0, spirv, binary))
}

/// # Safety
/// `out` is null or writable.
unsafe fn hand_out_log(out: *mut ze_module_build_log_handle_t, text: String) -> Outcome {
    // SAFETY: promised by the caller.
    if out.is_null() { Ok(()) } else { unsafe { put(out, state::lock().create(None, Log(text + "\0")).handle()) } }
}

entry! {
    fn zeModuleCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: *const ze_module_desc_t,
        out: *mut ze_module_handle_t,
        out_log: *mut ze_module_build_log_handle_t,
    ) {
        check_device(device)?;
        let desc = typed(desc, ZE_STRUCTURE_TYPE_MODULE_DESC)?;
        unextended(desc.pNext)?;
        require!(!desc.pInputModule.is_null() && desc.inputSize > 0, ZE_RESULT_ERROR_INVALID_SIZE, "there is no input");
        if !desc.pConstants.is_null() {
            return Err(Fault::Status(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        }
        let input = std::slice::from_raw_parts(desc.pInputModule, desc.inputSize);
        let flags = if desc.pBuildFlags.is_null() { c"" } else { CStr::from_ptr(desc.pBuildFlags) }.to_string_lossy();
        let mut log = String::new();
        let built = if desc.format == ZE_MODULE_FORMAT_NATIVE {
            let (wide_offsets, spirv, binary) = unpack(input).ok_or(Fault::Status(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY))?;
            build(spirv, Some(binary), &flags, wide_offsets, &mut log)
        } else {
            build(input, None, &flags, flags.contains("-ze-opt-greater-than-4GB-buffer-required"), &mut log)
        };
        hand_out_log(out_log, log)?;
        let mut state = state::lock();
        state.get::<Context>(context)?;
        put(out, state.create(Some(context.into()), built?).handle())?;
    }

    fn zeModuleDestroy(module: ze_module_handle_t) {
        state::lock().destroy::<Module>(module)?;
    }

    fn zeModuleGetProperties(module: ze_module_handle_t, out: *mut ze_module_properties_t) {
        let flags = if state::lock().get::<Module>(module)?.program.is_some() { 0 } else { ZE_MODULE_PROPERTY_FLAG_IMPORTS };
        put(out, ze_module_properties_t { flags, ..typed(out, ZE_STRUCTURE_TYPE_MODULE_PROPERTIES)? })?;
    }

    fn zeModuleDynamicLink(count: u32, modules: *mut ze_module_handle_t, out_log: *mut ze_module_build_log_handle_t) {
        if count != 1 || modules.is_null() {
            return Err(Fault::Status(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        }
        let missing = state::lock().get::<Module>(*modules)?.unresolved.clone();
        hand_out_log(out_log, missing.iter().map(|name| format!("Unresolved Symbol <{name}>\n")).collect())?;
        if !missing.is_empty() {
            return Err(Fault::Status(ZE_RESULT_ERROR_MODULE_LINK_FAILURE));
        }
    }

    fn zeModuleGetNativeBinary(module: ze_module_handle_t, size: *mut usize, out: *mut u8) {
        let mut state = state::lock();
        let Module { program, wide_offsets, spirv, .. } = state.get(module)?;
        let binary = program.as_ref().and_then(|program| program.get_binaries().ok()?.pop());
        let binary = binary.ok_or(Fault::Status(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED))?;
        put_bytes(size, out, &[MAGIC, &[u8::from(*wide_offsets)], &spirv.len().to_ne_bytes(), spirv, &binary].concat())?;
    }

    fn zeModuleBuildLogGetString(log: ze_module_build_log_handle_t, size: *mut usize, out: *mut c_char) {
        put_bytes(size, out.cast(), state::lock().get::<Log>(log)?.0.as_bytes())?;
    }

    fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) {
        state::lock().destroy::<Log>(log)?;
    }
}
