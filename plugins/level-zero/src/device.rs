//! A device, and the facts about it.

use crate::call::{Handle, get, list, text, ze};
use crate::clock::ClockFacts;
use crate::context::Context;
use crate::driver::{Driver, version};
use falx_level_zero_sys::*;
use falx_plugin::{
    DeviceFacts, DeviceKind, Error, FloatAtomics, FloatConfig, FloatFacts, QueueProperties, Result, SubGroupKind,
    UsmSupport, Uuid, Version,
};

/// A listed device.
#[derive(Clone)]
pub struct Device {
    pub driver: Handle,
    pub handle: Handle,
    pub facts: DeviceFacts,
    pub clock: ClockFacts,
    pub in_order_lists: bool,
    /// The largest allocation that needs no relaxed limits.
    pub plain_allocation: u64,
    /// The ordinal of the queue group that runs kernels.
    pub compute_group: u32,
    /// The ordinal of the queue group for transfers to and from the host.
    pub transfer_group: u32,
}

impl falx_plugin::Device for Device {
    fn facts(&self) -> &DeviceFacts {
        &self.facts
    }

    fn open(&self) -> Result<Box<dyn falx_plugin::Context>> {
        Ok(Box::new(Context::open(self.clone())?))
    }
}

/// What the driver answers about a device.
struct Answers {
    general: ze_device_properties_t,
    compute: ze_device_compute_properties_t,
    module: ze_device_module_properties_t,
    atomics: ze_float_atomic_ext_properties_t,
    access: ze_device_memory_access_properties_t,
    memories: Vec<ze_device_memory_properties_t>,
    caches: Vec<ze_device_cache_properties_t>,
    groups: Vec<ze_command_queue_group_properties_t>,
}

impl Answers {
    fn query(driver: &Driver, Handle(device): Handle) -> Result<Self> {
        // With this type, the timer's resolution is in ticks a second and not rounded to whole nanoseconds.
        let mut general =
            ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, ..Default::default() };
        let mut atomics = ze_float_atomic_ext_properties_t::default();
        // SAFETY: the handle is a device's, and each pointer is to a structure of the right type with its `stype` set.
        unsafe {
            ze!(zeDeviceGetProperties(device, &mut general))?;
            if driver.extensions.contains(ZE_FLOAT_ATOMICS_EXT_NAME) {
                let mut chain =
                    ze_device_module_properties_t { pNext: (&raw mut atomics).cast(), ..Default::default() };
                if ze!(zeDeviceGetModuleProperties(device, &mut chain)).is_err() {
                    atomics = Default::default();
                }
            }
            Ok(Self {
                general,
                atomics,
                compute: get(|out| ze!(zeDeviceGetComputeProperties(device, out)))?,
                module: get(|out| ze!(zeDeviceGetModuleProperties(device, out)))?,
                access: get(|out| ze!(zeDeviceGetMemoryAccessProperties(device, out))).unwrap_or_default(),
                memories: list(|count, all| ze!(zeDeviceGetMemoryProperties(device, count, all)))?,
                caches: list(|count, all| ze!(zeDeviceGetCacheProperties(device, count, all))).unwrap_or_default(),
                groups: list(|count, all| ze!(zeDeviceGetCommandQueueGroupProperties(device, count, all)))?,
            })
        }
    }

    /// The first queue group that can do all of `can` and none of `cannot`.
    fn group(&self, can: u32, cannot: u32) -> Option<u32> {
        let fits = |group: &ze_command_queue_group_properties_t| group.flags & (can | cannot) == can;
        self.groups.iter().position(|group| fits(group) && group.numQueues > 0).map(|ordinal| ordinal as u32)
    }

    fn facts(&self, driver: &Driver) -> DeviceFacts {
        let Self { general, compute, module, atomics, access, .. } = self;
        // Allocations go to the first memory, so that one's size is what a program can use.
        let global_memory = self.memories.first().map_or(general.maxMemAllocSize, |memory| memory.totalSize);
        let relaxed = driver.extensions.contains(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
        let sizes = compute.subGroupSizes.iter().take(compute.numSubGroupSizes as usize);
        let sub_group_sizes: Vec<_> = sizes.map(|&size| size as usize).filter(|&size| size > 0).collect();
        let newest_spirv = version(module.spirvVersionSupported);
        let has = |flag| module.flags & flag != 0;
        let usm = [
            (access.deviceAllocCapabilities, UsmSupport::DEVICE),
            (access.hostAllocCapabilities, UsmSupport::HOST),
            (access.sharedSingleDeviceAllocCapabilities, UsmSupport::SHARED),
        ];
        DeviceFacts {
            name: text(&general.name),
            vendor: match general.vendorId {
                0x8086 => "Intel(R) Corporation".to_owned(),
                other => format!("{other:#06x}"),
            },
            vendor_id: general.vendorId,
            kind: match general.r#type {
                ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
                ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
                _ => DeviceKind::Other,
            },
            uuid: (general.uuid != [0; 16]).then_some(Uuid(general.uuid)),
            driver: falx_plugin::Driver::Other,
            platform: "Level Zero".to_owned(),
            platform_version: format!("Level Zero {}", driver.api_version),
            // Intel's layout. It keeps every bit, so it tells any maker's versions apart.
            driver_version: format!("{}.{}.{}", driver.build >> 24, driver.build >> 16 & 0xff, driver.build & 0xffff),
            version_text: format!("Level Zero {}, device {:#06x}", driver.api_version, general.deviceId),
            api_version: driver.api_version,
            spirv_versions: (0..=newest_spirv.minor).map(|minor| Version::new(newest_spirv.major, minor)).collect(),
            extensions: driver.extensions.clone(),
            compute_units: (general.numSlices * general.numSubslicesPerSlice * general.numEUsPerSubslice).max(1),
            address_bits: 64,
            max_dimensions: 3,
            max_group_extent: [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ].map(|n| n as usize),
            max_group_size: compute.maxTotalGroupSize as usize,
            max_group_count: Some(
                [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ].map(|n| n as usize),
            ),
            max_allocation: if relaxed { global_memory.max(general.maxMemAllocSize) } else { general.maxMemAllocSize },
            global_memory,
            global_cache: self.caches.iter().map(|cache| cache.cacheSize as u64).max(),
            local_memory: compute.maxSharedLocalMemory.into(),
            max_parameter_size: module.maxArgumentsSize as usize,
            f16: has(ZE_DEVICE_MODULE_FLAG_FP16).then(|| float(module.fp16flags, atomics.fp16Flags)),
            f32: float(module.fp32flags, atomics.fp32Flags),
            f64: has(ZE_DEVICE_MODULE_FLAG_FP64).then(|| float(module.fp64flags, atomics.fp64Flags)),
            int64: true,
            int64_atomics: has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
            generic_address_space: true,
            sub_groups: if sub_group_sizes.is_empty() { SubGroupKind::None } else { SubGroupKind::Native },
            max_sub_groups: sub_group_sizes.iter().min().map(|&size| compute.maxTotalGroupSize / size as u32),
            sub_group_sizes,
            usm: usm.iter().filter(|(can, _)| can & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0).map(|(_, kind)| *kind).collect(),
            queue_properties: QueueProperties::OUT_OF_ORDER | QueueProperties::PROFILING,
            ..DeviceFacts::default()
        }
    }
}

impl Device {
    pub fn query(driver: &Driver, handle: Handle) -> Result<Self> {
        let answers = Answers::query(driver, handle)?;
        let (general, compute) = (&answers.general, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE);
        let compute_group = answers.group(compute, 0).filter(|_| answers.module.spirvVersionSupported != 0);
        let compute_group = compute_group
            .ok_or_else(|| Error::unsupported("zeDeviceGet", "SPIR-V kernels").with_detail(text(&general.name)))?;
        // An integrated GPU's copy engine is slower than its compute units, and has no bus to keep busy.
        let discrete = general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED == 0;
        let copy_engine = answers.group(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, compute).filter(|_| discrete);
        Ok(Self {
            driver: driver.handle,
            handle,
            facts: answers.facts(driver),
            clock: ClockFacts {
                ticks_per_second: general.timerResolution,
                global_bits: general.timestampValidBits,
                kernel_bits: general.kernelTimestampValidBits,
            },
            in_order_lists: driver.has_in_order_lists(),
            plain_allocation: general.maxMemAllocSize,
            compute_group,
            transfer_group: copy_engine.unwrap_or(compute_group),
        })
    }
}

fn float(flags: u32, atomics: u32) -> FloatFacts {
    // The last two are the other way round in OpenCL.
    let config = [
        (ZE_DEVICE_FP_FLAG_DENORM, FloatConfig::DENORM),
        (ZE_DEVICE_FP_FLAG_INF_NAN, FloatConfig::INF_NAN),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, FloatConfig::ROUND_TO_NEAREST),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, FloatConfig::ROUND_TO_ZERO),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_INF, FloatConfig::ROUND_TO_INF),
        (ZE_DEVICE_FP_FLAG_FMA, FloatConfig::FMA),
        (ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT, FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT),
        (ZE_DEVICE_FP_FLAG_SOFT_FLOAT, FloatConfig::SOFT_FLOAT),
    ];
    FloatFacts {
        config: config.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, config)| *config).collect(),
        atomics: FloatAtomics::from_bits_truncate(atomics.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_division_is_not_taken_for_soft_float() {
        let facts = float(ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT | ZE_DEVICE_FP_FLAG_FMA, 0);
        assert_eq!(facts.config, FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT | FloatConfig::FMA);
    }
}
