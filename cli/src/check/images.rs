//! Trials of the limits on images and samplers.

use super::Skip;
use super::bench::{Bench, expect, group, repeat};
use crate::output::join;
use anyhow::Result;
use falx::plugin::{Arg, ChannelOrder, ChannelType, ImageDesc, ImageExtent, ImageLimits, Memory, SamplerDesc};

const ONE_PIXEL: ImageExtent = ImageExtent::Flat([1, 1]);

fn limits(bench: &Bench) -> Result<ImageLimits, Skip> {
    bench.facts.images.ok_or_else(|| Skip("the device has no images".to_owned()))
}

/// An image, in a format that every device has, whose pixels are numbered from `first` on.
fn numbered(bench: &Bench, extent: ImageExtent, first: usize) -> Result<Box<dyn Memory>> {
    let image = bench.context.image(&ImageDesc { extent, order: ChannelOrder::Rgba, channel: ChannelType::U32 })?;
    let pixels: usize = extent.region().iter().product();
    let words: Vec<_> = (first..first + pixels).flat_map(|number| [number as u32; 4]).collect();
    // SAFETY: there are four words for each pixel.
    unsafe { bench.write(&*image, &words) }?;
    Ok(image)
}

fn pixels(bench: &Bench, count: usize) -> Result<Vec<Box<dyn Memory>>> {
    (1..=count).map(|number| numbered(bench, ONE_PIXEL, number)).collect()
}

fn arguments(images: &[Box<dyn Memory>]) -> Vec<Arg<'_>> {
    images.iter().map(|image| Arg::Memory(&**image)).collect()
}

pub fn read_args(bench: &Bench) -> Result<String> {
    let (count, text) = bench.fitting(limits(bench)?.max_read_args, 1);
    let body = repeat(count, "out[0] += read_imageui(i#, (int2)(0)).x;");
    let (mut kernel, images) =
        (bench.kernel(&repeat(count, ", read_only image2d_t i#"), &body)?, pixels(bench, count)?);
    // SAFETY: each image has the one pixel that is read.
    expect(unsafe { bench.run(&mut *kernel, &arguments(&images), group(&[1])) }?[0], count * (count + 1) / 2)?;
    Ok(text)
}

pub fn write_args(bench: &Bench) -> Result<String> {
    let (count, text) = bench.fitting(limits(bench)?.max_write_args, 1);
    let body = repeat(count, "write_imageui(i#, (int2)(0), (uint4)(#));");
    let (mut kernel, images) =
        (bench.kernel(&repeat(count, ", write_only image2d_t i#"), &body)?, pixels(bench, count)?);
    // SAFETY: each image has the one pixel, of four words, that is written and read back.
    unsafe {
        bench.run(&mut *kernel, &arguments(&images), group(&[1]))?;
        images.iter().enumerate().try_for_each(|(index, image)| expect(bench.read::<4>(&**image)?[0], index))?;
    }
    Ok(text)
}

pub fn samplers(bench: &Bench) -> Result<String> {
    let (count, text) = bench.fitting(limits(bench)?.max_samplers, 2);
    let parameters = format!(", read_only image2d_t image{}", repeat(count, ", sampler_t s#"));
    let mut kernel = bench.kernel(&parameters, &repeat(count, "out[0] += read_imageui(image, s#, (int2)(0)).x;"))?;
    let samplers = (0..count).map(|_| bench.context.sampler(&SamplerDesc::default())).collect::<Result<Vec<_>, _>>()?;
    let image = pixels(bench, 1)?;
    let mut arguments = arguments(&image);
    arguments.extend(samplers.iter().map(|sampler| Arg::Sampler(&**sampler)));
    // SAFETY: the image has the one pixel that is read.
    expect(unsafe { bench.run(&mut *kernel, &arguments, group(&[1])) }?[0], count)?;
    Ok(text)
}

/// Reads the last pixel of images that are as long as allowed along one axis, and two pixels along the others.
fn sizes<const N: usize>(
    bench: &Bench,
    most: [usize; N],
    extent: fn([usize; N]) -> ImageExtent,
    last: &str,
) -> Result<String> {
    let mut kernel =
        bench.kernel(&format!(", read_only image{N}d_t i"), &format!("out[0] = read_imageui(i, {last}).x;"))?;
    let shapes: [[usize; N]; N] =
        std::array::from_fn(|long| std::array::from_fn(|axis| if axis == long { most[axis] } else { 2 }));
    for shape in shapes {
        let image = numbered(bench, extent(shape), 1)?;
        // SAFETY: the kernel takes the last pixel's place from the image.
        expect(unsafe { bench.run(&mut *kernel, &[Arg::Memory(&*image)], group(&[1])) }?[0], shape.iter().product())?;
    }
    Ok(join(shapes.map(|shape| join(shape, "x")), ", "))
}

pub fn size_2d(bench: &Bench) -> Result<String> {
    sizes(bench, limits(bench)?.max_2d, ImageExtent::Flat, "get_image_dim(i) - 1")
}

pub fn size_3d(bench: &Bench) -> Result<String> {
    let most = Some(limits(bench)?.max_3d).filter(|most| !most.contains(&0));
    let most = most.ok_or_else(|| Skip("the device has no 3-D images".to_owned()))?;
    sizes(bench, most, ImageExtent::Volume, "get_image_dim(i) - (int4)(1, 1, 1, 0)")
}
