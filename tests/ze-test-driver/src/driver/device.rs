//! The driver, its one device, and contexts.

use super::entry::{Fault, Outcome, chars, put, room, typed, unextended};
use super::opencl::{self, backend};
use super::state;
use super::ze::*;
use std::sync::LazyLock;

const DRIVER: ze_driver_handle_t = std::ptr::without_provenance_mut(0x100);
const DEVICE: ze_device_handle_t = std::ptr::without_provenance_mut(0x200);

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

pub const MAX_GROUP_SIZE: u32 = 1024;
pub const LOCAL_MEMORY: u32 = 64 << 10;
pub const MEMORY: usize = 8 << 30;
/// The largest allocation without relaxed limits, as on Intel's GPUs.
pub const PLAIN_ALLOCATION: usize = (4 << 30) - 8192;
pub const TICKS_PER_SECOND: u64 = 19_200_000;
pub const GLOBAL_CLOCK_BITS: u32 = 36;
pub const KERNEL_CLOCK_BITS: u32 = 32;

/// A group of queues.
pub struct QueueGroup {
    pub computes: bool,
    pub max_fill_pattern: usize,
}

/// Copies come first, to catch a program that takes ordinal 0 for granted.
pub const QUEUE_GROUPS: [QueueGroup; 2] =
    [QueueGroup { computes: false, max_fill_pattern: 1 }, QueueGroup { computes: true, max_fill_pattern: 128 }];

/// Whether the driver poses as one of specification 1.10 and not 1.4.
pub static IS_NEW: LazyLock<bool> = LazyLock::new(|| match std::env::var("FALX_ZE_TEST_POSE").as_deref() {
    Ok("old") => false,
    Ok("new") | Err(_) => true,
    Ok(other) => panic!("FALX_ZE_TEST_POSE is `{other}`; the choices are `old` and `new`"),
});

pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

/// `ze_init_driver_type_desc_t` of specification 1.10.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InitDriverTypeDesc {
    stype: ze_structure_type_t,
    next: *const std::ffi::c_void,
    flags: u32,
}

const STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC: ze_structure_type_t = 0x0002_0021;
const INIT_DRIVER_TYPE_FLAG_GPU: u32 = 1;

pub struct Context;

fn initialise(wants_gpu: bool) -> Outcome {
    opencl::find().filter(|_| wants_gpu).map(drop).ok_or(Fault::Status(ZE_RESULT_ERROR_UNINITIALIZED))
}

fn check_driver(driver: ze_driver_handle_t) -> Outcome {
    require!(driver == DRIVER, ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "not the driver's handle");
    Ok(())
}

pub fn check_device(device: ze_device_handle_t) -> Outcome {
    require!(device == DEVICE, ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "not the device's handle");
    Ok(())
}

entry! {
    fn zeInit(flags: ze_init_flags_t) {
        initialise(flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY != 0)?;
    }

    fn zeInitDrivers(count: *mut u32, drivers: *mut ze_driver_handle_t, desc: *mut InitDriverTypeDesc) {
        initialise(typed(desc, STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC)?.flags & INIT_DRIVER_TYPE_FLAG_GPU != 0)?;
        room(count, drivers, 1)?.fill(DRIVER);
    }

    fn zeDriverGet(count: *mut u32, drivers: *mut ze_driver_handle_t) {
        initialise(true)?;
        room(count, drivers, 1)?.fill(DRIVER);
    }

    fn zeDriverGetApiVersion(driver: ze_driver_handle_t, out: *mut ze_api_version_t) {
        check_driver(driver)?;
        put(out, version(1, if *IS_NEW { 10 } else { 4 }))?;
    }

    fn zeDriverGetProperties(driver: ze_driver_handle_t, out: *mut ze_driver_properties_t) {
        check_driver(driver)?;
        // The loader asks with an `stype` of zero, so it goes unchecked.
        require!(!out.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the properties are null");
        (*out).uuid.id = *b"falx test driver";
        (*out).driverVersion = 0x0103_0001;
    }

    fn zeDriverGetExtensionProperties(driver: ze_driver_handle_t, count: *mut u32, out: *mut ze_driver_extension_properties_t) {
        check_driver(driver)?;
        let names: [&[u8]; 2] = [ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ZE_FLOAT_ATOMICS_EXT_NAME];
        for (out, name) in room(count, out, if *IS_NEW { 2 } else { 1 })?.iter_mut().zip(names) {
            *out = ze_driver_extension_properties_t { name: chars(name), version: version(1, 0) };
        }
    }

    fn zeDeviceGet(driver: ze_driver_handle_t, count: *mut u32, devices: *mut ze_device_handle_t) {
        check_driver(driver)?;
        room(count, devices, 1)?.fill(DEVICE);
    }

    fn zeDeviceGetProperties(device: ze_device_handle_t, out: *mut ze_device_properties_t) {
        check_device(device)?;
        let in_ticks = typed(out, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
        let timerResolution = if in_ticks.is_ok() { TICKS_PER_SECOND } else { 1_000_000_000 / TICKS_PER_SECOND };
        let given = in_ticks.or_else(|_| typed(out, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES))?;
        put(out, ze_device_properties_t {
            type_: ZE_DEVICE_TYPE_GPU,
            vendorId: 0x8086,
            flags: if *IS_NEW { 0 } else { ZE_DEVICE_PROPERTY_FLAG_INTEGRATED },
            maxMemAllocSize: PLAIN_ALLOCATION as u64,
            numThreadsPerEU: 1,
            physicalEUSimdWidth: 8,
            numEUsPerSubslice: backend().device.max_compute_units().unwrap_or(1),
            numSubslicesPerSlice: 1,
            numSlices: 1,
            timerResolution,
            timestampValidBits: GLOBAL_CLOCK_BITS,
            kernelTimestampValidBits: KERNEL_CLOCK_BITS,
            // The OpenCL device's, as when one GPU is seen through both interfaces.
            uuid: ze_device_uuid_t { id: backend().device.uuid_khr().unwrap_or_default() },
            name: chars(b"falx test GPU"),
            ..given
        })?;
    }

    fn zeDeviceGetComputeProperties(device: ze_device_handle_t, out: *mut ze_device_compute_properties_t) {
        check_device(device)?;
        let sizes = backend().device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default();
        let sizes: Vec<_> = sizes.as_chunks().0.iter().map(|size| usize::from_ne_bytes(*size)).collect();
        put(out, ze_device_compute_properties_t {
            maxTotalGroupSize: MAX_GROUP_SIZE,
            maxGroupSizeX: MAX_GROUP_SIZE,
            maxGroupSizeY: MAX_GROUP_SIZE,
            maxGroupSizeZ: MAX_GROUP_SIZE,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: LOCAL_MEMORY,
            numSubGroupSizes: ZE_SUBGROUPSIZE_COUNT.min(sizes.len() as u32),
            subGroupSizes: std::array::from_fn(|index| sizes.get(index).map_or(0, |size| *size as u32)),
            ..typed(out, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES)?
        })?;
    }

    fn zeDeviceGetModuleProperties(device: ze_device_handle_t, out: *mut ze_device_module_properties_t) {
        check_device(device)?;
        let given = typed(out, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES)?;
        let atomics = given.pNext.cast::<ze_float_atomic_ext_properties_t>();
        if *IS_NEW && !atomics.is_null() {
            let add = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
            let given = typed(atomics, ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES)?;
            put(atomics, ze_float_atomic_ext_properties_t { fp16Flags: 0, fp32Flags: add, fp64Flags: 0, ..given })?;
        } else {
            unextended(given.pNext)?;
        }
        let ieee = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
        let directed = ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO | ZE_DEVICE_FP_FLAG_ROUND_TO_INF;
        put(out, ze_device_module_properties_t {
            spirvVersionSupported: version(1, if *IS_NEW { 4 } else { 2 }),
            flags: ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
            fp16flags: 0,
            fp32flags: ieee | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
            fp64flags: ieee | directed | ZE_DEVICE_FP_FLAG_FMA,
            maxArgumentsSize: 2048,
            printfBufferSize: 1 << 20,
            ..given
        })?;
    }

    fn zeDeviceGetCommandQueueGroupProperties(device: ze_device_handle_t, count: *mut u32, out: *mut ze_command_queue_group_properties_t) {
        check_device(device)?;
        for (out, group) in room(count, out, QUEUE_GROUPS.len())?.iter_mut().zip(QUEUE_GROUPS) {
            typed(out, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES)?;
            let compute = if group.computes { ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE } else { 0 };
            out.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY | compute;
            out.maxMemoryFillPatternSize = group.max_fill_pattern;
            out.numQueues = 1;
        }
    }

    fn zeDeviceGetMemoryProperties(device: ze_device_handle_t, count: *mut u32, out: *mut ze_device_memory_properties_t) {
        check_device(device)?;
        for out in room(count, out, 1)? {
            typed(out, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES)?;
            (out.totalSize, out.name) = (MEMORY as u64, chars(b"DDR"));
        }
    }

    fn zeDeviceGetMemoryAccessProperties(device: ze_device_handle_t, out: *mut ze_device_memory_access_properties_t) {
        check_device(device)?;
        let all = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
        put(out, ze_device_memory_access_properties_t {
            hostAllocCapabilities: all,
            deviceAllocCapabilities: all,
            sharedSingleDeviceAllocCapabilities: all,
            ..typed(out, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES)?
        })?;
    }

    fn zeDeviceGetCacheProperties(device: ze_device_handle_t, count: *mut u32, out: *mut ze_device_cache_properties_t) {
        check_device(device)?;
        for out in room(count, out, 1)? {
            typed(out, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES)?;
            out.cacheSize = 1 << 20;
        }
    }

    fn zeDeviceGetStatus(device: ze_device_handle_t) {
        check_device(device)?;
        state::lock().engine.not_lost()?;
    }

    fn zeDeviceGetGlobalTimestamps(device: ze_device_handle_t, host: *mut u64, on_device: *mut u64) {
        check_device(device)?;
        let ticks = state::lock().engine.ticks();
        put(host, ticks.wrapping_mul(1_000_000_000 / TICKS_PER_SECOND))?;
        put(on_device, ticks % (1 << GLOBAL_CLOCK_BITS))?;
    }

    fn zeContextCreate(driver: ze_driver_handle_t, desc: *const ze_context_desc_t, out: *mut ze_context_handle_t) {
        check_driver(driver)?;
        unextended(typed(desc, ZE_STRUCTURE_TYPE_CONTEXT_DESC)?.pNext)?;
        put(out, state::lock().create(None, Context).handle())?;
    }

    fn zeContextDestroy(context: ze_context_handle_t) {
        state::lock().destroy::<Context>(context)?;
    }
}
