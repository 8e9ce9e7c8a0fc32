//! The loader's functions.

use crate::structs::*;
use crate::{ze_handle_t as Handle, ze_result_t};
use std::ffi::{c_char, c_void};

/// The file name of the system's loader.
pub const LOADER: &str = if cfg!(windows) {
    "ze_loader.dll"
} else if cfg!(target_os = "macos") {
    "libze_loader.1.dylib"
} else {
    "libze_loader.so.1"
};

macro_rules! functions {
    (required { $($name:ident($($arg:ty),*);)* } optional { $($newer:ident($($newer_arg:ty),*);)* }) => {
        /// The loader's entry points. Those that are newer than specification 1.4 may be missing.
        pub struct Loader {
            $(
                #[doc = concat!("`", stringify!($name), "`.")]
                pub $name: unsafe extern "C" fn($($arg),*) -> ze_result_t,
            )*
            $(
                #[doc = concat!("`", stringify!($newer), "`.")]
                pub $newer: Option<unsafe extern "C" fn($($newer_arg),*) -> ze_result_t>,
            )*
        }

        impl Loader {
            /// Loads [`LOADER`] for the rest of the process: drivers start threads, so unloading them is not safe.
            pub fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the library of this name is the Level Zero loader, which is made to be loaded at run time,
                // and whose functions have these signatures. It is never unloaded, so the pointers stay valid.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(libloading::Library::new(LOADER)?);
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        $($newer: library.get(stringify!($newer)).ok().map(|function| *function),)*
                    })
                }
            }
        }

        /// Each required function, and the sizes of its parameters.
        #[cfg(test)]
        pub(crate) const SIGNATURES: &[(&str, &[usize])] = &[$((stringify!($name), &[$(size_of::<$arg>()),*])),*];
    };
}

functions! {
    required {
        zeInit(u32);
        zeDriverGet(*mut u32, *mut Handle);
        zeDriverGetApiVersion(Handle, *mut u32);
        zeDriverGetProperties(Handle, *mut ze_driver_properties_t);
        zeDriverGetExtensionProperties(Handle, *mut u32, *mut ze_driver_extension_properties_t);
        zeDeviceGet(Handle, *mut u32, *mut Handle);
        zeDeviceGetProperties(Handle, *mut ze_device_properties_t);
        zeDeviceGetComputeProperties(Handle, *mut ze_device_compute_properties_t);
        zeDeviceGetModuleProperties(Handle, *mut ze_device_module_properties_t);
        zeDeviceGetCommandQueueGroupProperties(Handle, *mut u32, *mut ze_command_queue_group_properties_t);
        zeDeviceGetMemoryProperties(Handle, *mut u32, *mut ze_device_memory_properties_t);
        zeDeviceGetMemoryAccessProperties(Handle, *mut ze_device_memory_access_properties_t);
        zeDeviceGetCacheProperties(Handle, *mut u32, *mut ze_device_cache_properties_t);
        zeDeviceGetStatus(Handle);
        zeDeviceGetGlobalTimestamps(Handle, *mut u64, *mut u64);
        zeContextCreate(Handle, *const ze_context_desc_t, *mut Handle);
        zeContextDestroy(Handle);
        zeMemAllocDevice(Handle, *const ze_device_mem_alloc_desc_t, usize, usize, Handle, *mut *mut c_void);
        zeMemAllocHost(Handle, *const ze_host_mem_alloc_desc_t, usize, usize, *mut *mut c_void);
        zeMemAllocShared(
            Handle, *const ze_device_mem_alloc_desc_t, *const ze_host_mem_alloc_desc_t, usize, usize, Handle,
            *mut *mut c_void
        );
        zeMemFree(Handle, *mut c_void);
        zeCommandListCreateImmediate(Handle, Handle, *const ze_command_queue_desc_t, *mut Handle);
        zeCommandListDestroy(Handle);
        zeCommandListAppendBarrier(Handle, Handle, u32, *mut Handle);
        zeCommandListAppendMemoryCopy(Handle, *mut c_void, *const c_void, usize, Handle, u32, *mut Handle);
        zeCommandListAppendMemoryFill(Handle, *mut c_void, *const c_void, usize, usize, Handle, u32, *mut Handle);
        zeCommandListAppendLaunchKernel(Handle, Handle, *const ze_group_count_t, Handle, u32, *mut Handle);
        zeEventPoolCreate(Handle, *const ze_event_pool_desc_t, u32, *mut Handle, *mut Handle);
        zeEventPoolDestroy(Handle);
        zeEventCreate(Handle, *const ze_event_desc_t, *mut Handle);
        zeEventDestroy(Handle);
        zeEventHostSynchronize(Handle, u64);
        zeEventQueryStatus(Handle);
        zeEventHostReset(Handle);
        zeEventQueryKernelTimestamp(Handle, *mut ze_kernel_timestamp_result_t);
        zeModuleCreate(Handle, Handle, *const ze_module_desc_t, *mut Handle, *mut Handle);
        zeModuleDestroy(Handle);
        zeModuleDynamicLink(u32, *mut Handle, *mut Handle);
        zeModuleGetProperties(Handle, *mut ze_module_properties_t);
        zeModuleGetNativeBinary(Handle, *mut usize, *mut u8);
        zeModuleBuildLogGetString(Handle, *mut usize, *mut c_char);
        zeModuleBuildLogDestroy(Handle);
        zeKernelCreate(Handle, *const ze_kernel_desc_t, *mut Handle);
        zeKernelDestroy(Handle);
        zeKernelGetProperties(Handle, *mut ze_kernel_properties_t);
        zeKernelSetIndirectAccess(Handle, u32);
        zeKernelSetGroupSize(Handle, u32, u32, u32);
        zeKernelSetArgumentValue(Handle, u32, usize, *const c_void);
    }
    optional {
        zeInitDrivers(*mut u32, *mut Handle, *mut ze_init_driver_type_desc_t);
        zeCommandListHostSynchronize(Handle, u64);
    }
}
