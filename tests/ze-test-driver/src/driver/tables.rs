//! The tables of entry points that the loader asks for.

use super::device::*;
use super::event::*;
use super::kernel::*;
use super::list::*;
use super::memory::*;
use super::module::*;
use super::ze::*;
use std::ffi::c_void;

/// Exports a function that fills a table. After `newer`, an entry that the header may lack is given by its place, and
/// by the version from which the loader's table has room for it.
macro_rules! tables {
    ($($getter:ident: $table:ty { $($field:ident: $function:ident,)* } $(+ newer($place:expr, $since:expr, $newer:ident))?)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(_loader: ze_api_version_t, table: *mut $table) -> ze_result_t {
            // SAFETY: the loader passes a table of its own version, and these entries are in that version.
            unsafe {
                $((*table).$field = Some($function);)*
                $(if *IS_NEW && _loader >= $since {
                    table.cast::<*const c_void>().add($place).write($newer as *const c_void);
                })?
            }
            ZE_RESULT_SUCCESS
        }
    )*};
}

macro_rules! empty_table {
    ($getter:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $getter(_: ze_api_version_t, _: *mut c_void) -> ze_result_t {
            ZE_RESULT_SUCCESS
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/empty_tables.rs"));

tables! {
    zeGetGlobalProcAddrTable: ze_global_dditable_t {
        pfnInit: zeInit,
    } + newer(1, version(1, 10), zeInitDrivers)
    zeGetDriverProcAddrTable: ze_driver_dditable_t {
        pfnGet: zeDriverGet,
        pfnGetApiVersion: zeDriverGetApiVersion,
        pfnGetProperties: zeDriverGetProperties,
        pfnGetExtensionProperties: zeDriverGetExtensionProperties,
    }
    zeGetDeviceProcAddrTable: ze_device_dditable_t {
        pfnGet: zeDeviceGet,
        pfnGetProperties: zeDeviceGetProperties,
        pfnGetComputeProperties: zeDeviceGetComputeProperties,
        pfnGetModuleProperties: zeDeviceGetModuleProperties,
        pfnGetCommandQueueGroupProperties: zeDeviceGetCommandQueueGroupProperties,
        pfnGetMemoryProperties: zeDeviceGetMemoryProperties,
        pfnGetMemoryAccessProperties: zeDeviceGetMemoryAccessProperties,
        pfnGetCacheProperties: zeDeviceGetCacheProperties,
        pfnGetStatus: zeDeviceGetStatus,
        pfnGetGlobalTimestamps: zeDeviceGetGlobalTimestamps,
    }
    zeGetContextProcAddrTable: ze_context_dditable_t {
        pfnCreate: zeContextCreate,
        pfnDestroy: zeContextDestroy,
    }
    zeGetMemProcAddrTable: ze_mem_dditable_t {
        pfnAllocDevice: zeMemAllocDevice,
        pfnAllocHost: zeMemAllocHost,
        pfnAllocShared: zeMemAllocShared,
        pfnFree: zeMemFree,
    }
    zeGetEventPoolProcAddrTable: ze_event_pool_dditable_t {
        pfnCreate: zeEventPoolCreate,
        pfnDestroy: zeEventPoolDestroy,
    }
    zeGetEventProcAddrTable: ze_event_dditable_t {
        pfnCreate: zeEventCreate,
        pfnDestroy: zeEventDestroy,
        pfnHostSynchronize: zeEventHostSynchronize,
        pfnQueryStatus: zeEventQueryStatus,
        pfnHostReset: zeEventHostReset,
        pfnQueryKernelTimestamp: zeEventQueryKernelTimestamp,
    }
    zeGetCommandListProcAddrTable: ze_command_list_dditable_t {
        pfnCreateImmediate: zeCommandListCreateImmediate,
        pfnDestroy: zeCommandListDestroy,
        pfnAppendBarrier: zeCommandListAppendBarrier,
        pfnAppendMemoryCopy: zeCommandListAppendMemoryCopy,
        pfnAppendMemoryFill: zeCommandListAppendMemoryFill,
        pfnAppendLaunchKernel: zeCommandListAppendLaunchKernel,
    } + newer(28, version(1, 6), zeCommandListHostSynchronize)
    zeGetModuleBuildLogProcAddrTable: ze_module_build_log_dditable_t {
        pfnGetString: zeModuleBuildLogGetString,
        pfnDestroy: zeModuleBuildLogDestroy,
    }
    zeGetModuleProcAddrTable: ze_module_dditable_t {
        pfnCreate: zeModuleCreate,
        pfnDestroy: zeModuleDestroy,
        pfnGetProperties: zeModuleGetProperties,
        pfnDynamicLink: zeModuleDynamicLink,
        pfnGetNativeBinary: zeModuleGetNativeBinary,
    }
    zeGetKernelProcAddrTable: ze_kernel_dditable_t {
        pfnCreate: zeKernelCreate,
        pfnDestroy: zeKernelDestroy,
        pfnGetProperties: zeKernelGetProperties,
        pfnSetIndirectAccess: zeKernelSetIndirectAccess,
        pfnSetGroupSize: zeKernelSetGroupSize,
        pfnSetArgumentValue: zeKernelSetArgumentValue,
    }
}
