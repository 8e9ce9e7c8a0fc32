//! Images and samplers, which only precompiled kernels use.

use falx_plugin::{ImageDesc, ImageExtent, ImageLimits};

use crate::seam::Storage;
use crate::{Buffer, DeviceCopy, Error, Limit, Result};

/// How a kernel reads an image. It is passed by value.
pub type Sampler = falx_plugin::SamplerDesc;

/// A 2-D or 3-D image. Like a [`Buffer`], it belongs to no device and moves when needed.
///
/// On the host it is a vector of `T`, row by row; `T` may be a channel or a whole pixel.
///
/// ```
/// use falx::plugin::{ChannelOrder, ChannelType, ImageDesc, ImageExtent};
///
/// let desc = ImageDesc { extent: ImageExtent::Flat([3, 2]), order: ChannelOrder::Rgba, channel: ChannelType::Unorm8 };
/// let image = falx::Image::new(desc, vec![[0u8, 0, 255, 255]; 6])?;
/// assert_eq!(image.to_vec()?[5], [0, 0, 255, 255]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Debug)]
pub struct Image<T> {
    pub(super) pixels: Buffer<T>,
    desc: ImageDesc,
}

impl<T: DeviceCopy> Image<T> {
    /// An image that takes over the vector's memory.
    ///
    /// # Errors
    /// If the image has no pixel, or the vector does not have its size.
    pub fn new(desc: ImageDesc, pixels: Vec<T>) -> Result<Self> {
        let needed = desc.extent.region().into_iter().fold(desc.pixel_bytes(), usize::saturating_mul);
        let (len, given) = (pixels.len(), size_of_val(&pixels[..]));
        if needed == 0 || needed != given {
            return Err(Error::InvalidArgument(format!(
                "an image of {:?} pixels needs {needed} bytes, and at least one; {given} were given",
                desc.extent.region()
            )));
        }
        // SAFETY: the storage is the vector's memory. That kernels write valid values is promised when they are launched.
        Ok(Self { pixels: unsafe { Buffer::from_storage(Storage::from_vec(pixels, Some(desc)), len) }, desc })
    }

    /// The size and format.
    pub fn desc(&self) -> &ImageDesc {
        &self.desc
    }

    /// Copies the pixels out. Blocks and fails as [`Buffer::to_vec`] does.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.pixels.to_vec()
    }
}

pub(super) fn check_extent(extent: ImageExtent, limits: &ImageLimits) -> Result<()> {
    let max = if let ImageExtent::Flat(_) = extent { &limits.max_2d[..] } else { &limits.max_3d };
    extent.region().into_iter().zip(max).try_for_each(|(size, max)| Limit::ImageExtent.check(size, *max))
}
