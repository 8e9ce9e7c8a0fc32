//! Buffers, unified shared memory, images and samplers.

use std::ffi::c_void;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use falx_plugin::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDesc, ImageExtent, Memory, MemoryKind, NativeHandle, Result,
    Sampler, SamplerDesc, Stream, StreamOptions,
};
use opencl_sys::*;

use crate::call::{self, Handle};
use crate::context::Shared;
use crate::stream::ClStream;
use crate::usm::Usm;

const USM_ALIGNMENT: cl_uint = 64;

/// One reference to a `cl_mem`.
pub struct MemObject(pub Handle);

impl MemObject {
    /// # Safety
    /// `host` is null, or with `CL_MEM_USE_HOST_PTR` points at `bytes` bytes that outlive the buffer.
    unsafe fn buffer(context: &Shared, flags: cl_mem_flags, bytes: usize, host: *mut c_void) -> Result<Self> {
        // SAFETY: the context is alive, and the caller answers for `host`.
        unsafe { create!(clCreateBuffer(context.handle.0, CL_MEM_READ_WRITE | flags, bytes, host)) }.map(Self)
    }

    /// A sub-buffer. A command that uses it keeps it alive.
    ///
    /// # Safety
    /// `whole` is a live buffer.
    pub unsafe fn part_of(whole: cl_mem, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        // SAFETY: the caller answers for `whole`, and the driver copies the region.
        unsafe { create!(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast())) }
            .map(Self)
    }
}

impl Drop for MemObject {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the object.
        let _ = unsafe { call!(clReleaseMemObject(self.0.0)) };
    }
}

pub enum ClMemory {
    Buffer(MemObject),
    /// A sub-buffer, which starts at `origin` in `whole`.
    Part {
        buffer: MemObject,
        whole: Handle,
        origin: usize,
    },
    Image(MemObject, [usize; 3]),
    /// A buffer in host memory that stays mapped, which is how OpenCL hands out page-locked memory.
    Pinned {
        buffer: MemObject,
        mapped: Handle,
        context: Arc<Shared>,
    },
    /// Host memory, on a device with fine-grained system SVM.
    System(Handle),
    Usm {
        pointer: Handle,
        kind: MemoryKind,
        usm: Usm,
        /// The context to free it in; `None` for a part.
        owner: Option<Arc<Shared>>,
    },
}

impl ClMemory {
    pub fn allocate(context: &Arc<Shared>, kind: MemoryKind, bytes: usize) -> Result<Self> {
        match kind {
            // SAFETY: there is no host pointer.
            MemoryKind::Buffer => unsafe { MemObject::buffer(context, 0, bytes, null_mut()) }.map(Self::Buffer),
            MemoryKind::Pinned => Self::pinned(context, bytes),
            MemoryKind::UsmDevice | MemoryKind::UsmHost | MemoryKind::UsmShared => Self::usm(context, kind, bytes),
        }
    }

    /// # Safety
    /// The memory must outlive the result.
    pub unsafe fn wrap(context: &Shared, host: NonNull<u8>, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { MemObject::buffer(context, CL_MEM_USE_HOST_PTR, bytes, host.as_ptr().cast()) }.map(Self::Buffer)
    }

    fn pinned(context: &Arc<Shared>, bytes: usize) -> Result<Self> {
        // SAFETY: there is no host pointer.
        let buffer = unsafe { MemObject::buffer(context, CL_MEM_ALLOC_HOST_PTR, bytes, null_mut()) }?;
        let stream = ClStream::new(context, StreamOptions::default())?;
        let (queue, flags) = (stream.native().0, CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the range is the whole buffer, and the wait list is empty.
        let mapped =
            unsafe { create!(clEnqueueMapBuffer(queue, buffer.0.0, CL_TRUE, flags, 0, bytes, 0, null(), null_mut())) }?;
        Ok(Self::Pinned { buffer, mapped, context: context.clone() })
    }

    fn usm(context: &Arc<Shared>, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let usm = Usm::load(&context.device)?;
        let (handle, device, mut status) = (context.handle.0, context.device.id.0, CL_SUCCESS);
        // SAFETY: the context and its device are alive, and there are no properties.
        let (name, pointer) = unsafe {
            match kind {
                MemoryKind::UsmHost => {
                    ("clHostMemAllocINTEL", (usm.host_alloc)(handle, null(), bytes, USM_ALIGNMENT, &mut status))
                }
                MemoryKind::UsmShared => (
                    "clSharedMemAllocINTEL",
                    (usm.shared_alloc)(handle, device, null(), bytes, USM_ALIGNMENT, &mut status),
                ),
                _ => (
                    "clDeviceMemAllocINTEL",
                    (usm.device_alloc)(handle, device, null(), bytes, USM_ALIGNMENT, &mut status),
                ),
            }
        };
        if pointer.is_null() {
            return Err(call::failure(name, if status == CL_SUCCESS { CL_OUT_OF_HOST_MEMORY } else { status }));
        }
        Ok(Self::Usm { pointer: Handle(pointer), kind, usm, owner: Some(context.clone()) })
    }

    /// A range of a buffer or of unified shared memory.
    pub fn part(&self, origin: usize, bytes: usize) -> Result<Option<Self>> {
        Ok(match *self {
            Self::Buffer(MemObject(whole)) => {
                // SAFETY: the buffer is alive.
                Some(Self::Part { buffer: unsafe { MemObject::part_of(whole.0, origin, bytes) }?, whole, origin })
            }
            Self::Usm { pointer, kind, usm, .. } => {
                Some(Self::Usm { pointer: Handle(pointer.0.wrapping_byte_add(origin)), kind, usm, owner: None })
            }
            _ => None,
        })
    }

    pub fn image(context: &Shared, desc: &ImageDesc) -> Result<Self> {
        let format = cl_image_format {
            image_channel_order: match desc.order {
                ChannelOrder::R => CL_R,
                ChannelOrder::Rg => CL_RG,
                ChannelOrder::Rgba => CL_RGBA,
                ChannelOrder::Bgra => CL_BGRA,
            },
            image_channel_data_type: match desc.channel {
                ChannelType::Unorm8 => CL_UNORM_INT8,
                ChannelType::Unorm16 => CL_UNORM_INT16,
                ChannelType::U8 => CL_UNSIGNED_INT8,
                ChannelType::U16 => CL_UNSIGNED_INT16,
                ChannelType::U32 => CL_UNSIGNED_INT32,
                ChannelType::I8 => CL_SIGNED_INT8,
                ChannelType::I16 => CL_SIGNED_INT16,
                ChannelType::I32 => CL_SIGNED_INT32,
                ChannelType::F16 => CL_HALF_FLOAT,
                ChannelType::F32 => CL_FLOAT,
            },
        };
        let region = desc.extent.region();
        // SAFETY: the descriptor is integers and one pointer, for all of which zero means "none".
        let mut layout: cl_image_desc = unsafe { std::mem::zeroed() };
        [layout.image_width, layout.image_height, layout.image_depth] = region;
        layout.image_type = match desc.extent {
            ImageExtent::Flat(_) => CL_MEM_OBJECT_IMAGE2D,
            ImageExtent::Volume(_) => CL_MEM_OBJECT_IMAGE3D,
        };
        // SAFETY: both structures outlive the call, and there is no host pointer.
        let image =
            unsafe { create!(clCreateImage(context.handle.0, CL_MEM_READ_WRITE, &format, &layout, null_mut())) }?;
        Ok(Self::Image(MemObject(image), region))
    }
}

impl Memory for ClMemory {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Buffer(_) | Self::Part { .. } | Self::Image(..) | Self::Usm { kind: MemoryKind::UsmDevice, .. } => {
                None
            }
            Self::Pinned { mapped: pointer, .. } | Self::System(pointer) | Self::Usm { pointer, .. } => {
                NonNull::new(pointer.0.cast())
            }
        }
    }

    fn native(&self) -> NativeHandle {
        match self {
            Self::Buffer(object)
            | Self::Image(object, _)
            | Self::Part { buffer: object, .. }
            | Self::Pinned { buffer: object, .. } => NativeHandle(object.0.0),
            Self::System(pointer) | Self::Usm { pointer, .. } => NativeHandle(pointer.0),
        }
    }
}

impl Drop for ClMemory {
    fn drop(&mut self) {
        let _ = match self {
            Self::Pinned { buffer, mapped, context } => {
                ClStream::new(context, StreamOptions::default()).and_then(|stream| {
                    let queue = stream.native().0;
                    // SAFETY: `mapped` is this buffer's one mapping, which nothing uses any more.
                    unsafe { call!(clEnqueueUnmapMemObject(queue, buffer.0.0, mapped.0, 0, null(), null_mut())) }?;
                    stream.finish()
                })
            }
            // SAFETY: the pointer was allocated in this context, and is freed once.
            Self::Usm { pointer, usm, owner: Some(context), .. } => unsafe {
                call::checked("clMemBlockingFreeINTEL", Some((usm.free)(context.handle.0, pointer.0)))
            },
            _ => Ok(()),
        };
    }
}

pub struct ClSampler(pub Handle);

impl ClSampler {
    pub fn new(context: &Shared, desc: &SamplerDesc) -> Result<Self> {
        let addressing = match desc.addressing {
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = match desc.filter {
            Filter::Nearest => CL_FILTER_NEAREST,
            Filter::Linear => CL_FILTER_LINEAR,
        };
        // SAFETY: the context is alive.
        unsafe { create!(clCreateSampler(context.handle.0, desc.normalized.into(), addressing, filter)) }.map(Self)
    }
}

impl Sampler for ClSampler {}

impl Drop for ClSampler {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the sampler.
        let _ = unsafe { call!(clReleaseSampler(self.0.0)) };
    }
}
