//! Allocations, images and samplers.

use std::any::Any;
use std::ptr::NonNull;

use crate::NativeHandle;

/// What an allocation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// Device memory of whichever sort launches fastest. Every device has it.
    Buffer,
    /// Host memory that transfers fastest and asynchronously. The runtime uses only its [`Memory::host_pointer`], as
    /// the host's end of reads and writes. Every device has it.
    Pinned,
    /// Unified shared memory on the device.
    UsmDevice,
    /// Unified shared memory on the host.
    UsmHost,
    /// Unified shared memory that the driver moves.
    UsmShared,
}

/// An allocation or an image.
pub trait Memory: Any + Send + Sync {
    /// Where the host reaches the bytes: `Some` for pinned, host and shared memory.
    fn host_pointer(&self) -> Option<NonNull<u8>>;

    /// The `cl_mem`, or the pointer that kernels see.
    fn native(&self) -> NativeHandle;
}

/// A sampler.
pub trait Sampler: Any + Send + Sync {}

/// The size of an image, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageExtent {
    /// Width and height.
    Flat([usize; 2]),
    /// Width, height and depth.
    Volume([usize; 3]),
}

impl ImageExtent {
    /// Width, height and depth; the depth of a flat image is 1.
    pub fn region(self) -> [usize; 3] {
        match self {
            Self::Flat([width, height]) => [width, height, 1],
            Self::Volume(region) => region,
        }
    }
}

/// The channels of a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelOrder {
    /// One channel.
    R,
    /// Two channels.
    Rg,
    /// Four channels.
    Rgba,
    /// Four channels, blue first.
    Bgra,
}

/// How a channel is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelType {
    /// 8 bits, read as a float from 0 to 1.
    Unorm8,
    /// 16 bits, read as a float from 0 to 1.
    Unorm16,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// A 16-bit float.
    F16,
    /// `f32`.
    F32,
}

/// The size and format of an image. On the host its pixels lie row by row, with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageDesc {
    /// The size.
    pub extent: ImageExtent,
    /// The channels of a pixel.
    pub order: ChannelOrder,
    /// How a channel is stored.
    pub channel: ChannelType,
}

impl ImageDesc {
    /// The size of a pixel, in bytes.
    pub fn pixel_bytes(&self) -> usize {
        let channels = match self.order {
            ChannelOrder::R => 1,
            ChannelOrder::Rg => 2,
            ChannelOrder::Rgba | ChannelOrder::Bgra => 4,
        };
        let channel_bytes = match self.channel {
            ChannelType::Unorm8 | ChannelType::U8 | ChannelType::I8 => 1,
            ChannelType::Unorm16 | ChannelType::U16 | ChannelType::I16 | ChannelType::F16 => 2,
            ChannelType::U32 | ChannelType::I32 | ChannelType::F32 => 4,
        };
        channels * channel_bytes
    }
}

/// What a sampler returns outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Addressing {
    /// Anything: the kernel promises to stay inside.
    None,
    /// The nearest pixel on the edge.
    #[default]
    ClampToEdge,
    /// The border colour.
    Clamp,
    /// The image, tiled.
    Repeat,
    /// The image, tiled and flipped at each edge.
    MirroredRepeat,
}

/// What a sampler returns between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A weighted mean of the neighbours.
    Linear,
}

/// How a kernel reads an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SamplerDesc {
    /// Whether coordinates run from 0 to 1, not in pixels.
    pub normalized: bool,
    /// What lies outside the image.
    pub addressing: Addressing,
    /// What lies between pixels.
    pub filter: Filter,
}
