//! Images and samplers.

use falx::plugin::{Addressing, ChannelOrder, ChannelType, Filter, ImageDesc, ImageExtent};
use falx::{Buffer, Image, Sampler};

use super::kernels::EXTREMES;
use super::{assert_refused, with_module};

fn floats(width: usize, height: usize) -> ImageDesc {
    ImageDesc { extent: ImageExtent::Flat([width, height]), order: ChannelOrder::Rgba, channel: ChannelType::F32 }
}

fn ramp() -> Image<[f32; 4]> {
    Image::new(floats(3, 2), (0..6).map(|pixel| [pixel as f32; 4]).collect()).unwrap()
}

#[test]
fn an_image_is_read_and_written() {
    with_module("images", &EXTREMES, |queue, module| {
        let (shift, from, mut to) = (module.kernel("shift")?, ramp(), Image::new(floats(3, 2), vec![0f32; 24])?);
        // SAFETY: there is a pixel for each work-item.
        unsafe { queue.launch(&shift, [3, 2], (&from, &mut to)) }?;
        assert_eq!(to.to_vec()?, [203.0, 203.0, 204.0, 206.0, 206.0, 207.0].map(|value| [value; 4]).concat());
        let max = queue.device().facts().images.unwrap().max_2d[0];
        let wide = Image::new(
            ImageDesc { channel: ChannelType::U8, order: ChannelOrder::R, ..floats(max + 1, 1) },
            vec![0u8; max + 1],
        )?;
        // SAFETY: both are refused.
        unsafe {
            assert_refused(queue.launch(&shift, 1, (&from, &to)), "write-only 2-D image, but the argument is a shared");
            assert_refused(queue.launch(&shift, 1, (&wide, &mut to)), &format!("the limit is {max}"));
        }
        Ok(())
    });
    assert_refused(Image::new(floats(3, 2), vec![0f32; 6]), "needs 96 bytes");
}

#[test]
fn images_are_chosen_at_run_time() {
    with_module("chosen_images", &["1.2-O2"], |queue, module| {
        if !queue.device().facts().spirv_versions.is_empty() {
            return falx::testing::skip(
                queue,
                "choosing an image breaks SPIR-V's rules, so only the translator is asked to",
            );
        }
        let (either, blank) = (module.kernel("either")?, || Image::new(floats(3, 2), vec![[9f32; 4]; 6]));
        let (mut first, mut second) = (blank()?, blank()?);
        for (which, a, b) in [(3, ramp(), blank()?), (0, blank()?, ramp())] {
            // SAFETY: there is a pixel for each work-item.
            unsafe { queue.launch(&either, [3, 2], (&a, &b, &mut first, &mut second, which)) }?;
        }
        let shifted = [0.0, 0.0, 1.0, 3.0, 3.0, 4.0].map(|value| [value; 4]);
        assert_eq!([first.to_vec()?, second.to_vec()?], [shifted; 2]);
        Ok(())
    });
}

#[test]
fn samplers_and_volumes_work() {
    with_module("samplers", &EXTREMES, |queue, module| {
        let (sample, image) = (module.kernel("sample")?, ramp());
        let read = |sampler: Sampler, at: [f32; 2]| {
            let mut out = Buffer::from([0f32]);
            // SAFETY: the kernel writes one element.
            unsafe { queue.launch(&sample, 1, (&image, sampler, &mut out, at)) }.and_then(|_| out.get(0))
        };
        let repeat = Sampler { addressing: Addressing::Repeat, ..Sampler::default() };
        assert_eq!(read(Sampler::default(), [9.0, 0.5])?, 2.0);
        assert_eq!(read(Sampler { filter: Filter::Linear, ..Sampler::default() }, [1.0, 0.5])?, 0.5);
        assert_eq!(read(Sampler { normalized: true, ..repeat }, [1.5, 0.75])?, 4.0);
        assert_refused(read(repeat, [0.0; 2]), "needs normalised coordinates");

        let desc = ImageDesc { extent: ImageExtent::Volume([2, 3, 4]), channel: ChannelType::U8, ..floats(0, 0) };
        let (volume, mut out) = (Image::new(desc, (100..196u8).collect())?, Buffer::<u32>::zeroed(6)?);
        // SAFETY: the kernel writes six elements, and reads the last voxel.
        unsafe { queue.launch(&module.kernel("voxel")?, 1, (&volume, &mut out)) }?;
        assert_eq!(out.to_vec()?, [192, 193, 194, 195, 4, 1]);
        Ok(())
    });
}
