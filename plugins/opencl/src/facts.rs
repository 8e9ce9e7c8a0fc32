//! Asks a driver about a device.
//!
//! The queries of OpenCL 1.0 that the runtime cannot do without must succeed. Any other is made only where the
//! device's version or extensions offer it, and leaves its fact absent if it fails.

use falx_plugin::{
    DeviceFacts, DeviceKind, Extensions, FloatAtomics, FloatConfig, FloatFacts, ImageLimits, Profile, QueueProperties,
    Result, SubGroupKind, UsmSupport, Uuid, Version,
};
use opencl_sys::*;

use crate::call::{self, Handle, Plain};

const NVIDIA: u32 = 0x10de;
// The queries of `cl_ext_float_atomics`, which the bindings lack.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;
const USM_ACCESS: u64 = 1;

/// Asks about one device.
#[derive(Clone, Copy)]
pub struct Asker(pub Handle);

impl Asker {
    pub fn value<T: Plain>(self, name: cl_device_info) -> Result<T> {
        // SAFETY: the driver listed the device, and `Query` passes the room that it has.
        unsafe { query!(clGetDeviceInfo(self.0.0, name)) }.value()
    }

    fn list<T: Plain>(self, name: cl_device_info) -> Result<Vec<T>> {
        // SAFETY: as in `value`.
        unsafe { query!(clGetDeviceInfo(self.0.0, name)) }.list()
    }

    fn text(self, name: cl_device_info) -> Result<String> {
        Ok(call::text(&self.list(name)?))
    }

    pub fn value_if<T: Plain>(self, offered: bool, name: cl_device_info) -> Option<T> {
        offered.then(|| self.value(name).ok())?
    }

    fn list_if<T: Plain>(self, offered: bool, name: cl_device_info) -> Vec<T> {
        if offered { self.list(name).unwrap_or_default() } else { Vec::new() }
    }

    /// The entries of an array of `cl_name_version`.
    fn name_versions(self, offered: bool, name: cl_device_info) -> Vec<(String, Version)> {
        let bytes = self.list_if::<u8>(offered, name);
        let entries = bytes.chunks_exact(size_of::<cl_name_version>()).filter_map(<[u8]>::split_first_chunk);
        entries
            .map(|(packed, name)| {
                let packed = u32::from_ne_bytes(*packed);
                (call::text(name), Version::new((packed >> 22) as u16, (packed >> 12 & 0x3ff) as u16))
            })
            .collect()
    }

    fn float(self, extensions: &Extensions, config: u64, atomics: cl_device_info) -> FloatFacts {
        let atomics = self.value_if(extensions.contains("cl_ext_float_atomics"), atomics).unwrap_or(0);
        FloatFacts {
            config: FloatConfig::from_bits_truncate(config),
            atomics: FloatAtomics::from_bits_truncate(atomics),
        }
    }

    fn images(self) -> Result<ImageLimits> {
        Ok(ImageLimits {
            max_2d: [self.value(CL_DEVICE_IMAGE2D_MAX_WIDTH)?, self.value(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?],
            max_3d: [
                self.value(CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
                self.value(CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
                self.value(CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
            ],
            max_read_args: self.value(CL_DEVICE_MAX_READ_IMAGE_ARGS)?,
            max_write_args: self.value(CL_DEVICE_MAX_WRITE_IMAGE_ARGS)?,
            max_samplers: self.value(CL_DEVICE_MAX_SAMPLERS)?,
        })
    }

    fn usm(self, extensions: &Extensions) -> UsmSupport {
        let offered = extensions.contains("cl_intel_unified_shared_memory");
        let kinds = [
            (CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, UsmSupport::DEVICE),
            (CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, UsmSupport::HOST),
            (CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, UsmSupport::SHARED),
        ];
        let accessible = |name| self.value_if::<u64>(offered, name).is_some_and(|bits| bits & USM_ACCESS != 0);
        kinds.into_iter().filter(|&(name, _)| accessible(name)).map(|(_, kind)| kind).collect()
    }
}

fn platform_text(platform: Handle, name: cl_platform_info) -> Result<String> {
    // SAFETY: the loader listed the platform, and `Query` passes the room that it has.
    unsafe { query!(clGetPlatformInfo(platform.0, name)) }.text()
}

pub fn platform_name(platform: Handle) -> Result<String> {
    platform_text(platform, CL_PLATFORM_NAME)
}

/// Reads the `MAJOR.MINOR` that follows `prefix`.
fn version_after(prefix: &str, text: &str) -> Option<Version> {
    let (major, minor) = text.strip_prefix(prefix)?.split_whitespace().next()?.split_once('.')?;
    Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
}

/// A simulator such as Oclgrind claims every type at once, and must not be preferred as a GPU.
fn kind(bits: cl_device_type) -> DeviceKind {
    match bits & !CL_DEVICE_TYPE_DEFAULT {
        CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    }
}

pub fn query(platform: Handle, device: Handle) -> Result<DeviceFacts> {
    let ask = Asker(device);
    let version_text = ask.text(CL_DEVICE_VERSION)?;
    let api_version = version_after("OpenCL ", &version_text).unwrap_or(Version::new(1, 0));
    let since = |major, minor| api_version >= Version::new(major, minor);
    let extensions = Extensions::parse(&ask.text(CL_DEVICE_EXTENSIONS)?);
    let has = |name| extensions.contains(name);
    let features: Extensions =
        ask.name_versions(since(3, 0), CL_DEVICE_OPENCL_C_FEATURES).into_iter().map(|(name, _)| name).collect();

    let stated_c = version_after("OpenCL C ", &call::text(&ask.list_if(since(1, 1), CL_DEVICE_OPENCL_C_VERSION)));
    let all_c = ask.name_versions(since(3, 0), CL_DEVICE_OPENCL_C_ALL_VERSIONS).into_iter().map(|(_, version)| version);
    let compiles = ask.value::<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE).ok() != Some(CL_FALSE);
    let opencl_c_version = compiles.then(|| all_c.chain(stated_c).max().unwrap_or(api_version.min(Version::new(1, 2))));

    let il = call::text(&ask.list_if(since(2, 1) || has("cl_khr_il_program"), CL_DEVICE_IL_VERSION));
    let mut spirv_versions: Vec<_> = il.split_whitespace().filter_map(|il| version_after("SPIR-V_", il)).collect();
    spirv_versions.sort();

    let profile = if ask.text(CL_DEVICE_PROFILE)? == "EMBEDDED_PROFILE" { Profile::Embedded } else { Profile::Full };
    let extents = ask.list::<usize>(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
    let vendor_id = ask.value(CL_DEVICE_VENDOR_ID)?;
    let max_sub_groups = ask.value_if::<u32>(since(2, 1), CL_DEVICE_MAX_NUM_SUB_GROUPS).filter(|&count| count > 0);
    let sub_groups = if has("cl_khr_subgroups") || has("cl_intel_subgroups") || max_sub_groups.is_some() {
        SubGroupKind::Native
    } else if vendor_id == NVIDIA && has("cl_nv_device_attribute_query") {
        SubGroupKind::Warp
    } else {
        SubGroupKind::None
    };
    let mut sub_group_sizes = ask.list_if(has("cl_intel_required_subgroup_size"), CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    sub_group_sizes.retain(|&size| size > 0);
    if sub_groups == SubGroupKind::Warp {
        sub_group_sizes = vec![32];
    }
    let optional_float = |extension, config, atomics| {
        has(extension).then(|| ask.float(&extensions, ask.value(config).unwrap_or(0), atomics))
    };
    let has_images = ask.value::<cl_bool>(CL_DEVICE_IMAGE_SUPPORT).is_ok_and(|answer| answer != CL_FALSE);
    let name = platform_name(platform)?;

    Ok(DeviceFacts {
        name: ask.text(CL_DEVICE_NAME)?,
        vendor: ask.text(CL_DEVICE_VENDOR)?,
        vendor_id,
        kind: kind(ask.value(CL_DEVICE_TYPE)?),
        uuid: ask.value_if(has("cl_khr_device_uuid"), CL_DEVICE_UUID_KHR).filter(|id| *id != [0; 16]).map(Uuid),
        driver: crate::quirks::driver(&name),
        platform: name,
        platform_version: platform_text(platform, CL_PLATFORM_VERSION)?,
        driver_version: ask.text(CL_DRIVER_VERSION)?,
        api_version,
        opencl_c_version,
        spirv_versions,
        profile,
        compute_units: ask.value(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        address_bits: ask.value(CL_DEVICE_ADDRESS_BITS)?,
        max_dimensions: ask.value(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)?,
        max_group_extent: std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1)),
        max_group_size: ask.value(CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
        max_group_count: None,
        max_allocation: ask.value(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
        global_memory: ask.value(CL_DEVICE_GLOBAL_MEM_SIZE)?,
        global_cache: ask.value(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE).ok().filter(|&bytes| bytes > 0),
        local_memory: ask.value(CL_DEVICE_LOCAL_MEM_SIZE)?,
        constant_memory: ask.value(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE).ok(),
        max_constant_args: ask.value(CL_DEVICE_MAX_CONSTANT_ARGS).ok(),
        max_parameter_size: ask.value(CL_DEVICE_MAX_PARAMETER_SIZE)?,
        images: has_images.then(|| ask.images().ok()).flatten(),
        f16: optional_float("cl_khr_fp16", CL_DEVICE_HALF_FP_CONFIG, CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT),
        f32: ask.float(
            &extensions,
            ask.value(CL_DEVICE_SINGLE_FP_CONFIG)?,
            CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT,
        ),
        f64: optional_float("cl_khr_fp64", CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT),
        int64: profile == Profile::Full || has("cles_khr_int64"),
        int64_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        generic_address_space: api_version.major == 2 || features.contains("__opencl_c_generic_address_space"),
        sub_groups,
        sub_group_sizes,
        max_sub_groups,
        usm: ask.usm(&extensions),
        queue_properties: QueueProperties::from_bits_truncate(
            ask.value(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES).unwrap_or(0),
        ),
        version_text,
        features,
        extensions,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_the_drivers_words() {
        assert_eq!(version_after("OpenCL ", "OpenCL 3.0 CUDA"), Some(Version::new(3, 0)));
        assert_eq!(version_after("SPIR-V_", "SPIR-V_1.4"), Some(Version::new(1, 4)));
        assert_eq!(version_after("OpenCL ", "OpenCL C 1.2"), None);
    }

    #[test]
    fn a_device_of_every_type_is_no_gpu() {
        assert_eq!(kind(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT), DeviceKind::Gpu);
        assert_eq!(kind(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_ACCELERATOR), DeviceKind::Other);
    }
}
