//! The functions of `cl_intel_unified_shared_memory`, which no loader exports.

use std::ffi::c_void;

use falx_plugin::Result;
use opencl_sys::*;

use crate::ClDevice;

type Properties = *const cl_properties;
type HostAlloc = unsafe extern "system" fn(cl_context, Properties, usize, cl_uint, *mut cl_int) -> *mut c_void;
type DeviceAlloc =
    unsafe extern "system" fn(cl_context, cl_device_id, Properties, usize, cl_uint, *mut cl_int) -> *mut c_void;
type Memcpy = unsafe extern "system" fn(
    cl_command_queue,
    cl_bool,
    *mut c_void,
    *const c_void,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;
type Fill = unsafe extern "system" fn(
    cl_command_queue,
    *mut c_void,
    *const c_void,
    usize,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

#[derive(Clone, Copy)]
pub struct Usm {
    pub host_alloc: HostAlloc,
    pub device_alloc: DeviceAlloc,
    pub shared_alloc: DeviceAlloc,
    pub free: unsafe extern "system" fn(cl_context, *mut c_void) -> cl_int,
    pub set_arg: unsafe extern "system" fn(cl_kernel, cl_uint, *const c_void) -> cl_int,
    pub memcpy: Memcpy,
    pub fill: Fill,
}

impl Usm {
    pub fn load(device: &ClDevice) -> Result<Self> {
        // SAFETY: the fields' types are those that the extension specifies.
        unsafe {
            Ok(Self {
                host_alloc: device.extension(c"clHostMemAllocINTEL")?,
                device_alloc: device.extension(c"clDeviceMemAllocINTEL")?,
                shared_alloc: device.extension(c"clSharedMemAllocINTEL")?,
                free: device.extension(c"clMemBlockingFreeINTEL")?,
                set_arg: device.extension(c"clSetKernelArgMemPointerINTEL")?,
                memcpy: device.extension(c"clEnqueueMemcpyINTEL")?,
                fill: device.extension(c"clEnqueueMemFillINTEL")?,
            })
        }
    }
}
