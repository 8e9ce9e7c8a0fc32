//! An opened device.

use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use falx_plugin::{
    BuildOptions, Code, Context, DeviceKind, ImageDesc, Memory, MemoryKind, NativeContext, NativeHandle, Program,
    Result, Sampler, SamplerDesc, Stream, StreamOptions, downcast,
};
use opencl_sys::*;

use crate::ClDevice;
use crate::call::Handle;
use crate::facts::Asker;
use crate::memory::{ClMemory, ClSampler};
use crate::program::ClProgram;
use crate::quirks;
use crate::stream::ClStream;

/// A `cl_context` of one device, kept alive by the objects that need it.
pub struct Shared {
    pub device: ClDevice,
    pub handle: Handle,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the context.
        let _ = unsafe { call!(clReleaseContext(self.handle.0)) };
    }
}

/// How kernels reach ordinary host memory.
#[derive(Clone, Copy, PartialEq)]
enum HostAccess {
    None,
    /// By pointer, with fine-grained system SVM.
    Pointer,
    /// Through a buffer made with `CL_MEM_USE_HOST_PTR`, which this driver does not copy.
    Wrapped,
}

pub struct ClContext {
    shared: Arc<Shared>,
    host_access: HostAccess,
    /// A sub-buffer starts at a multiple of this, in bytes. `None` if the driver does not say.
    part_alignment: Option<usize>,
}

impl ClContext {
    pub fn open(device: ClDevice) -> Result<Self> {
        let properties = [CL_CONTEXT_PLATFORM as cl_context_properties, device.platform.0 as _, 0];
        // SAFETY: the properties end in zero, and the list holds one device of that platform.
        let handle = unsafe { create!(clCreateContext(properties.as_ptr(), 1, &device.id.0, None, null_mut())) }?;
        let bits = Asker(device.id).value::<u32>(CL_DEVICE_MEM_BASE_ADDR_ALIGN).ok();
        let part_alignment = bits.map(|bits| bits as usize / 8);
        Ok(Self { host_access: host_access(&device), part_alignment, shared: Arc::new(Shared { device, handle }) })
    }
}

/// A GPU with system SVM is still faster on its own memory, so only CPU devices work in place.
fn host_access(device: &ClDevice) -> HostAccess {
    let facts = &device.facts;
    if facts.kind != DeviceKind::Cpu {
        return HostAccess::None;
    }
    if quirks::uses_host_pointers_in_place(facts) {
        return HostAccess::Wrapped;
    }
    match Asker(device.id).value_if::<u64>(facts.api_version.major >= 2, CL_DEVICE_SVM_CAPABILITIES) {
        Some(bits) if bits & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0 => HostAccess::Pointer,
        _ => HostAccess::None,
    }
}

impl Context for ClContext {
    fn stream(&self, options: StreamOptions) -> Result<Box<dyn Stream>> {
        Ok(Box::new(ClStream::new(&self.shared, options)?))
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(ClMemory::allocate(&self.shared, kind, bytes)?))
    }

    fn shares_host_memory(&self) -> bool {
        self.host_access != HostAccess::None
    }

    unsafe fn import(&self, host: NonNull<u8>, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(match self.host_access {
            HostAccess::Pointer => ClMemory::System(Handle(host.as_ptr().cast())),
            // SAFETY: the caller keeps the memory allocated.
            HostAccess::Wrapped => unsafe { ClMemory::wrap(&self.shared, host, bytes) }?,
            HostAccess::None => return Err(falx_plugin::Error::unsupported("clCreateBuffer", "working in place")),
        }))
    }

    unsafe fn part(&self, whole: &dyn Memory, offset: usize, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        if !self.part_alignment.is_some_and(|alignment| offset.is_multiple_of(alignment)) {
            return Ok(None);
        }
        Ok(downcast::<ClMemory>(whole).part(offset, bytes)?.map(|part| Box::new(part) as _))
    }

    fn image(&self, desc: &ImageDesc) -> Result<Box<dyn Memory>> {
        Ok(Box::new(ClMemory::image(&self.shared, desc)?))
    }

    fn sampler(&self, desc: &SamplerDesc) -> Result<Box<dyn Sampler>> {
        Ok(Box::new(ClSampler::new(&self.shared, desc)?))
    }

    fn build(&self, code: Code<'_>, options: &BuildOptions) -> Result<Box<dyn Program>> {
        Ok(Box::new(ClProgram::build(&self.shared, code, options)?))
    }

    fn native(&self) -> NativeContext {
        NativeContext {
            platform: NativeHandle(self.shared.device.platform.0),
            device: NativeHandle(self.shared.device.id.0),
            context: NativeHandle(self.shared.handle.0),
        }
    }
}
