//! The OpenCL device that does the work.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use std::sync::OnceLock;

pub struct Backend {
    pub device: Device,
    pub context: Context,
    pub queue: CommandQueue,
}

/// The first CPU device that takes SPIR-V and any pointer of the host.
pub fn find() -> Option<&'static Backend> {
    static BACKEND: OnceLock<Option<Backend>> = OnceLock::new();
    let open = |device: Device| {
        let takes_spirv = device.il_version().ok()?.contains("SPIR-V");
        let shares_memory = device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
        let context = (takes_spirv && shares_memory).then(|| Context::from_device(&device).ok())??;
        Some(Backend { queue: CommandQueue::create_default(&context, 0).ok()?, device, context })
    };
    BACKEND
        .get_or_init(|| get_all_devices(CL_DEVICE_TYPE_CPU).ok()?.into_iter().map(Device::new).find_map(open))
        .as_ref()
}

/// The backend, for calls that only an initialised driver gets.
pub fn backend() -> &'static Backend {
    find().expect("initialisation found a device")
}
