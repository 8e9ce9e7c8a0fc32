//! The host device of falx. It runs code that rustc compiled, on all cores, and needs no driver.

mod pool;

use falx_plugin::{DeviceFacts, DeviceKind, FloatAtomics, FloatConfig, FloatFacts, QueueProperties};

pub use pool::{Pool, threads};

/// The name that `FALX_DEVICE` knows the host device by.
pub const NAME: &str = "host";

/// What the host device is and can do. Its limits on groups are those of common GPUs, so kernels carry over.
pub fn facts() -> DeviceFacts {
    let float = FloatFacts {
        config: FloatConfig::DENORM
            | FloatConfig::INF_NAN
            | FloatConfig::ROUND_TO_NEAREST
            | FloatConfig::FMA
            | FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT,
        atomics: FloatAtomics::empty(),
    };
    let version = env!("CARGO_PKG_VERSION");
    DeviceFacts {
        name: format!("host ({}, {} threads)", std::env::consts::ARCH, threads()),
        vendor: "falx".into(),
        kind: DeviceKind::Cpu,
        platform: "falx".into(),
        platform_version: version.into(),
        driver_version: version.into(),
        version_text: format!("falx {version}"),
        compute_units: threads() as u32,
        address_bits: usize::BITS,
        max_dimensions: 3,
        max_group_extent: [1024; 3],
        max_group_size: 1024,
        max_allocation: isize::MAX as u64,
        global_memory: isize::MAX as u64,
        local_memory: 1 << 20,
        max_parameter_size: isize::MAX as usize,
        f32: float,
        f64: Some(float),
        int64: true,
        int64_atomics: true,
        generic_address_space: true,
        queue_properties: QueueProperties::PROFILING,
        ..DeviceFacts::default()
    }
}
