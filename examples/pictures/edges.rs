//! Finds the edges in a photograph: `cargo run --release --example edges -- photo.jpg out.png`.
//!
//! The three kernels (grey, blur, Sobel) give the same picture, bit for bit, on every device.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use falx::prelude::*;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader};

/// A 5 × 5 Gaussian is this times itself, over 256.
const WEIGHTS: [u32; 5] = [1, 4, 6, 4, 1];

/// The place `at + offset - radius` on an axis of `len` pixels. Past an end, the last pixel is repeated.
#[device]
fn near(at: usize, offset: usize, radius: usize, len: usize) -> usize {
    (at + offset).saturating_sub(radius).min(len - 1)
}

fn edges(queue: &Queue, rgb: &Buffer<u8>, [h, w]: [usize; 2]) -> falx::Result<Buffer<u8>> {
    let mut grey = Buffer::<u8>::zeroed(h * w)?;
    queue.parallel_for(
        h * w,
        kernel!(|i| {
            let (r, g, b) = (rgb[3 * i] as u32, rgb[3 * i + 1] as u32, rgb[3 * i + 2] as u32);
            grey[i] = ((77 * r + 150 * g + 29 * b + 128) / 256) as u8;
        }),
    )?;

    let mut soft = Buffer::<u8>::zeroed(h * w)?;
    queue.parallel_for(
        [h, w],
        kernel!(|[y, x]| {
            let mut sum = 128;
            for (dy, down) in WEIGHTS.into_iter().enumerate() {
                for (dx, across) in WEIGHTS.into_iter().enumerate() {
                    sum += down * across * grey[near(y, dy, 2, h) * w + near(x, dx, 2, w)] as u32;
                }
            }
            soft[y * w + x] = (sum / 256) as u8;
        }),
    )?;

    let mut edges = grey; // Its contents are needed no longer.
    queue.parallel_for(
        [h, w],
        kernel!(|[y, x]| {
            let at = |dy, dx| soft[near(y, dy, 1, h) * w + near(x, dx, 1, w)] as i32;
            let across = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
            let down = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
            edges[y * w + x] = ((across * across + down * down) as f32).sqrt() as u8; // `as` saturates at 255.
        }),
    )?;
    Ok(edges)
}

/// Reads a JPEG or PNG file of any name, and turns it as the camera was held.
fn open(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes()).context("the picture takes more than 512 MiB")?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

fn convert(queue: &Queue, input: &Path, output: &Path) -> Result<()> {
    let photo = open(input).with_context(|| format!("cannot read {}", input.display()))?.into_rgb8();
    let (width, height) = photo.dimensions();
    let (rgb, shape) = (Buffer::from(photo.into_raw()), [height as usize, width as usize]);

    let mut pixels = Vec::new();
    for run in ["with building", "again"] {
        let start = Instant::now();
        pixels = edges(queue, &rgb, shape)?.to_vec()?;
        println!("{width} × {height} in {:.1?} on {}, {run}", start.elapsed(), queue.device());
    }
    let picture = GrayImage::from_raw(width, height, pixels).context("there is a byte for each pixel")?;
    picture.save(output).with_context(|| format!("cannot write {}", output.display()))
}

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = &paths[..] else { bail!("usage: edges PHOTO OUT.png") };
    convert(&Queue::new()?, input, output)
}

#[test]
fn a_step_becomes_a_soft_line_in_either_direction() {
    // A step from 0 to 32 is blurred to 0, 2, 10, 22, 30, 32. Sobel gives four times the difference of two neighbours.
    let line = [0, 0, 8, 40, 80, 80, 40, 8, 0, 0, 0];
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("a café.png"), folder.path().join("out.png"));
    falx::testing::each_device(|queue| {
        for (width, height) in [(11, 3), (1, 11)] {
            let along = |x: u32, y: u32| if width > height { x } else { y };
            GrayImage::from_fn(width, height, |x, y| [if along(x, y) < 5 { 0 } else { 32 }].into())
                .save(&input)
                .unwrap();
            convert(queue, &input, &output).unwrap();
            let expected = GrayImage::from_fn(width, height, |x, y| [line[along(x, y) as usize]].into());
            assert_eq!(open(&output).unwrap().into_luma8(), expected);
        }
        Ok(())
    });
}
