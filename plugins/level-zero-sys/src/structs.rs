//! Descriptors and properties. `default()` zeroes a structure and sets its `stype`.

use crate::constants::*;
use std::ffi::{c_char, c_void};

/// A structure's name and size, and the name, offset and size of each field.
#[cfg(test)]
pub(crate) type Layout = (&'static str, usize, &'static [(&'static str, usize, usize)]);

macro_rules! structs {
    ($list:ident: $($name:ident $(= $stype:ident)? { $($field:ident: $type:ty,)* })*) => {
        $(
            #[doc = concat!("`", stringify!($name), "`.")]
            #[derive(Clone, Copy, Debug)]
            #[repr(C)]
            pub struct $name {
                $(#[doc = concat!("`", stringify!($field), "`.")] pub $field: $type,)*
            }

            impl Default for $name {
                #[allow(clippy::needless_update)]
                fn default() -> Self {
                    // SAFETY: the fields are integers, raw pointers and arrays of them, for which zero is valid.
                    Self { $(stype: $stype,)? ..unsafe { std::mem::zeroed() } }
                }
            }
        )*

        #[cfg(test)]
        pub(crate) const $list: &[Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*],
        )),*];
    };
}

structs! {
    LAYOUTS_1_4:
    ze_driver_properties_t = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        uuid: [u8; 16],
        driverVersion: u32,
    }
    ze_driver_extension_properties_t {
        name: [u8; 256],
        version: u32,
    }
    ze_device_properties_t = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        r#type: u32,
        vendorId: u32,
        deviceId: u32,
        flags: u32,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: [u8; 16],
        name: [u8; 256],
    }
    ze_device_compute_properties_t = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; 8],
    }
    ze_device_module_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        spirvVersionSupported: u32,
        flags: u32,
        fp16flags: u32,
        fp32flags: u32,
        fp64flags: u32,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: [u8; 16],
    }
    ze_float_atomic_ext_properties_t = ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        fp16Flags: u32,
        fp32Flags: u32,
        fp64Flags: u32,
    }
    ze_command_queue_group_properties_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }
    ze_device_memory_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [u8; 256],
    }
    ze_device_memory_access_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        hostAllocCapabilities: u32,
        deviceAllocCapabilities: u32,
        sharedSingleDeviceAllocCapabilities: u32,
        sharedCrossDeviceAllocCapabilities: u32,
        sharedSystemAllocCapabilities: u32,
    }
    ze_device_cache_properties_t = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        cacheSize: usize,
    }
    ze_context_desc_t = ZE_STRUCTURE_TYPE_CONTEXT_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_command_queue_desc_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        stype: u32,
        pNext: *const c_void,
        ordinal: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }
    ze_event_pool_desc_t = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        count: u32,
    }
    ze_event_desc_t = ZE_STRUCTURE_TYPE_EVENT_DESC {
        stype: u32,
        pNext: *const c_void,
        index: u32,
        signal: u32,
        wait: u32,
    }
    ze_kernel_timestamp_data_t {
        kernelStart: u64,
        kernelEnd: u64,
    }
    ze_kernel_timestamp_result_t {
        global: ze_kernel_timestamp_data_t,
        context: ze_kernel_timestamp_data_t,
    }
    ze_device_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        ordinal: u32,
    }
    ze_host_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_relaxed_allocation_limits_exp_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_module_desc_t = ZE_STRUCTURE_TYPE_MODULE_DESC {
        stype: u32,
        pNext: *const c_void,
        format: u32,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const c_void,
    }
    ze_module_properties_t = ZE_STRUCTURE_TYPE_MODULE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
    }
    ze_kernel_desc_t = ZE_STRUCTURE_TYPE_KERNEL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        pKernelName: *const c_char,
    }
    ze_kernel_properties_t = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        numKernelArgs: u32,
        requiredGroupSizeX: u32,
        requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32,
        requiredSubgroupSize: u32,
        maxSubgroupSize: u32,
        maxNumSubgroups: u32,
        localMemSize: u32,
        privateMemSize: u32,
        spillMemSize: u32,
        uuid: [u8; 32],
    }
    ze_group_count_t {
        groupCountX: u32,
        groupCountY: u32,
        groupCountZ: u32,
    }
}

structs! {
    LAYOUTS_1_10:
    ze_init_driver_type_desc_t = ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
}
