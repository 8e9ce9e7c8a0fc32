//! What a device is and can do. A fact that the driver does not offer, or fails to answer, is `None`, empty or false.

use std::collections::BTreeSet;
use std::fmt;

use bitflags::bitflags;

/// What a device is and can do.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct DeviceFacts {
    /// The device's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// Its maker's PCI id, such as `0x10de` for NVIDIA.
    pub vendor_id: u32,
    /// GPU, CPU or other.
    pub kind: DeviceKind,
    /// The same for one device seen through two plugins.
    pub uuid: Option<Uuid>,
    /// Which driver it is, among those that falx treats in their own ways.
    pub driver: Driver,
    /// The name of the platform or driver that lists the device.
    pub platform: String,
    /// The platform's version, in its own words.
    pub platform_version: String,
    /// The driver's version, in its own words. With the names, it keys the program cache.
    pub driver_version: String,
    /// The device's version, in its own words, such as `OpenCL 3.0 CUDA`.
    pub version_text: String,
    /// The version of the API that the device implements.
    pub api_version: Version,
    /// The newest OpenCL C that the driver compiles; `None` if it takes no source.
    pub opencl_c_version: Option<Version>,
    /// The SPIR-V versions that the driver takes; empty if it takes none.
    pub spirv_versions: Vec<Version>,
    /// Which set of minimums the device promises.
    pub profile: Profile,
    /// The extensions that the driver lists.
    pub extensions: Extensions,
    /// The OpenCL C 3.0 feature macros that the driver defines, such as `__opencl_c_generic_address_space`.
    pub features: Extensions,

    /// Cores, streaming multiprocessors or the like.
    pub compute_units: u32,
    /// The width of a pointer on the device.
    pub address_bits: u32,
    /// How many dimensions a range may have.
    pub max_dimensions: u32,
    /// The largest group along each of the driver's dimensions; the first varies fastest.
    pub max_group_extent: [usize; 3],
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// The most groups along each dimension, where the driver states a limit.
    pub max_group_count: Option<[usize; 3]>,
    /// The largest allocation, in bytes.
    pub max_allocation: u64,
    /// Global memory, in bytes.
    pub global_memory: u64,
    /// The cache in front of global memory, in bytes.
    pub global_cache: Option<u64>,
    /// Local memory of a group, in bytes.
    pub local_memory: u64,
    /// The largest constant buffer, in bytes.
    pub constant_memory: Option<u64>,
    /// The most constant buffers among a kernel's arguments.
    pub max_constant_args: Option<u32>,
    /// The most bytes in all of a kernel's arguments.
    pub max_parameter_size: usize,
    /// The limits on images; `None` if the device has no images.
    pub images: Option<ImageLimits>,

    /// 16-bit floats; `None` if kernels cannot compute with them.
    pub f16: Option<FloatFacts>,
    /// 32-bit floats.
    pub f32: FloatFacts,
    /// 64-bit floats; `None` if the device lacks them.
    pub f64: Option<FloatFacts>,
    /// Whether kernels can use 64-bit integers.
    pub int64: bool,
    /// Whether every atomic operation exists for 64-bit integers.
    pub int64_atomics: bool,
    /// Whether kernels can use generic pointers.
    pub generic_address_space: bool,
    /// How work-items form sub-groups.
    pub sub_groups: SubGroupKind,
    /// The sub-group sizes that a kernel may have, where the driver lists them.
    pub sub_group_sizes: Vec<usize>,
    /// The most sub-groups in a group.
    pub max_sub_groups: Option<u32>,
    /// The kinds of unified shared memory on offer.
    pub usm: UsmSupport,
    /// What the driver's queues can do.
    pub queue_properties: QueueProperties,
}

impl DeviceFacts {
    /// Whether this is Intel's OpenCL runtime for CPUs.
    pub fn is_intel_cpu_runtime(&self) -> bool {
        self.driver == Driver::IntelOpenCl && self.kind == DeviceKind::Cpu
    }
}

/// The class of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// An accelerator or a simulator.
    #[default]
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Other => "other",
        })
    }
}

/// The drivers that falx treats in their own ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Driver {
    /// Intel's OpenCL drivers, for CPUs and for GPUs.
    IntelOpenCl,
    /// NVIDIA's OpenCL driver.
    Nvidia,
    /// The simulator Oclgrind.
    Oclgrind,
    /// PoCL.
    Pocl,
    /// Mesa's rusticl.
    Rusticl,
    /// Any other, and the host.
    #[default]
    Other,
}

/// A device's universally unique identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Uuid(pub [u8; 16]);

/// A version of an API or a language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Version {
    /// The number before the dot.
    pub major: u16,
    /// The number after it.
    pub minor: u16,
}

impl Version {
    /// The version `major.minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Which of OpenCL's two sets of minimums a device promises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Profile {
    /// `FULL_PROFILE`.
    #[default]
    Full,
    /// `EMBEDDED_PROFILE`.
    Embedded,
}

/// A set of names, matched as whole tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Extensions(BTreeSet<String>);

impl Extensions {
    /// Splits a driver's list at white space.
    pub fn parse(list: &str) -> Self {
        list.split_whitespace().collect()
    }

    /// Whether exactly `name` is listed.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// The names, sorted.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl<S: Into<String>> FromIterator<S> for Extensions {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}

/// A device's limits on images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct ImageLimits {
    /// The largest width and height of a 2-D image.
    pub max_2d: [usize; 2],
    /// The largest width, height and depth of a 3-D image.
    pub max_3d: [usize; 3],
    /// The most images that a kernel reads.
    pub max_read_args: u32,
    /// The most images that a kernel writes.
    pub max_write_args: u32,
    /// The most samplers in a kernel.
    pub max_samplers: u32,
}

/// What a device does with one floating-point type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct FloatFacts {
    /// Rounding and special values.
    pub config: FloatConfig,
    /// The native atomic operations.
    pub atomics: FloatAtomics,
}

/// How work-items form sub-groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum SubGroupKind {
    /// The device has none; Rust kernels see sub-groups of one.
    #[default]
    None,
    /// The driver has sub-group built-ins and queries.
    Native,
    /// NVIDIA's warps of 32, reached through inline PTX. The driver has no queries for them.
    Warp,
}

bitflags! {
    /// Rounding and special values of a floating-point type. The bits are those of OpenCL and of Level Zero.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize))]
    pub struct FloatConfig: u64 {
        /// Subnormal numbers are kept.
        const DENORM = 1 << 0;
        /// Infinities and NaNs exist.
        const INF_NAN = 1 << 1;
        /// Rounding to nearest, ties to even.
        const ROUND_TO_NEAREST = 1 << 2;
        /// Rounding towards zero.
        const ROUND_TO_ZERO = 1 << 3;
        /// Rounding towards either infinity.
        const ROUND_TO_INF = 1 << 4;
        /// Fused multiply-add.
        const FMA = 1 << 5;
        /// The basic operations run in software.
        const SOFT_FLOAT = 1 << 6;
        /// Division and square root can be correctly rounded.
        const CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7;
    }

    /// The native atomic operations on a floating-point type. The bits are those of OpenCL and of Level Zero.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize))]
    pub struct FloatAtomics: u64 {
        /// Load, store and exchange in global memory.
        const GLOBAL_LOAD_STORE = 1 << 0;
        /// Addition in global memory.
        const GLOBAL_ADD = 1 << 1;
        /// Minimum and maximum in global memory.
        const GLOBAL_MIN_MAX = 1 << 2;
        /// Load, store and exchange in local memory.
        const LOCAL_LOAD_STORE = 1 << 16;
        /// Addition in local memory.
        const LOCAL_ADD = 1 << 17;
        /// Minimum and maximum in local memory.
        const LOCAL_MIN_MAX = 1 << 18;
    }

    /// The kinds of unified shared memory that a device offers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize))]
    pub struct UsmSupport: u8 {
        /// Memory on the device, addressed by pointer.
        const DEVICE = 1 << 0;
        /// Host memory that kernels can reach.
        const HOST = 1 << 1;
        /// Memory that the driver moves between host and device.
        const SHARED = 1 << 2;
    }

    /// What a driver's queues can do. The bits are OpenCL's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize))]
    pub struct QueueProperties: u64 {
        /// Commands may run out of order.
        const OUT_OF_ORDER = 1 << 0;
        /// Commands can be timed.
        const PROFILING = 1 << 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extensions_match_whole_tokens_only() {
        let extensions = Extensions::parse(" cl_a_math_fp64  xcl_b\tcl_c ");
        assert!(extensions.contains("cl_a_math_fp64") && extensions.contains("cl_c"));
        assert!(!extensions.contains("cl_a_math") && !extensions.contains("cl_b") && !extensions.contains(""));
    }
}
