//! A mock OpenCL driver, made by laying a layer (`OPENCL_LAYERS`) over a real one.
//!
//! The layer refuses or rewrites what a test tells it to and passes on the rest. Kernels really run, so a test can show
//! that a device which answers badly stays usable. Tests reach [`Mock`] through the exported static `FALX_MOCK_OPENCL`.

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::*;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char, c_void};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// How the driver is to behave, and what it has seen.
#[derive(Default)]
pub struct Mock {
    /// The device query that is answered with `CL_INVALID_VALUE`.
    pub refused: Option<cl_device_info>,
    /// Device queries whose text is replaced.
    pub texts: BTreeMap<cl_device_info, CString>,
    /// Whether making a context fails with `CL_DEVICE_NOT_AVAILABLE`.
    pub refuses_contexts: bool,
    /// The device queries that have been made.
    pub asked: BTreeSet<cl_device_info>,
}

#[unsafe(no_mangle)]
static FALX_MOCK_OPENCL: Mutex<Mock> =
    Mutex::new(Mock { refused: None, texts: BTreeMap::new(), refuses_contexts: false, asked: BTreeSet::new() });

fn mock() -> MutexGuard<'static, Mock> {
    FALX_MOCK_OPENCL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The functions of what lies below the layer.
static BELOW: OnceLock<(cl_function_types::clGetDeviceInfo_t, cl_function_types::clCreateContext_t)> = OnceLock::new();

/// Answers a query.
///
/// # Safety
/// `out` is null or has `room` bytes, and `size` is null or writable.
unsafe fn answer(bytes: &[u8], room: usize, out: *mut c_void, size: *mut usize) -> cl_int {
    if !out.is_null() && room < bytes.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: promised by the caller.
    unsafe {
        if !out.is_null() {
            out.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
        }
        if !size.is_null() {
            size.write(bytes.len());
        }
    }
    CL_SUCCESS
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let mut mock = mock();
    mock.asked.insert(name);
    if mock.refused == Some(name) {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the arguments are those of `clGetDeviceInfo`.
    unsafe {
        match (mock.texts.get(&name), BELOW.get()) {
            (Some(text), _) => answer(text.as_bytes_with_nul(), room, out, size),
            (None, Some((Some(below), _))) => below(device, name, room, out, size),
            _ => CL_INVALID_OPERATION,
        }
    }
}

unsafe extern "C" fn create_context(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    let below = BELOW.get().and_then(|below| below.1).filter(|_| !mock().refuses_contexts);
    // SAFETY: the arguments are those of `clCreateContext`.
    unsafe {
        if let Some(below) = below {
            return below(properties, count, devices, notify, data, status);
        }
        if !status.is_null() {
            status.write(CL_DEVICE_NOT_AVAILABLE);
        }
    }
    std::ptr::null_mut()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: cl_uint, room: usize, out: *mut c_void, size: *mut usize) -> cl_int {
    match name {
        // SAFETY: the loader passes room for the answer.
        CL_LAYER_API_VERSION => unsafe { answer(&CL_LAYER_API_VERSION_100.to_ne_bytes(), room, out, size) },
        _ => CL_INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    _: cl_uint,
    below: *const cl_icd_dispatch,
    count: *mut cl_uint,
    out: *mut *const cl_icd_dispatch,
) -> cl_int {
    // SAFETY: the loader passes a table that has OpenCL 1.0's entries, and room for the answers. A zeroed table has
    // only null entries, which the loader fills from below. It is leaked because the loader keeps it.
    unsafe {
        BELOW.get_or_init(|| ((*below).clGetDeviceInfo, (*below).clCreateContext));
        let table = cl_icd_dispatch {
            clGetDeviceInfo: Some(device_info),
            clCreateContext: Some(create_context),
            ..std::mem::zeroed()
        };
        count.write((std::mem::offset_of!(cl_icd_dispatch, clCreateContext) / size_of::<usize>() + 1) as cl_uint);
        out.write(Box::leak(Box::new(table)));
    }
    CL_SUCCESS
}
