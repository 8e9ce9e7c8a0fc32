//! A path tracer made of enums, traits and generics: `cargo run --release --example path_tracer -- out.png [SAMPLES]`.

mod scene;
mod vector;

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Context, Result};
use falx::prelude::*;
use scene::{Floor, Material, Object, Ray, Sphere, first_hit};
use vector::{Random, Vec3};

const BOUNCES: u32 = 12;

/// The light that comes back along a ray. All of it is from the sky and the sun.
#[device]
fn light(spheres: &[Object<Sphere>], floors: &[Object<Floor>], mut ray: Ray, random: &mut Random) -> Vec3 {
    let mut filter = Vec3(1.0, 1.0, 1.0);
    for _ in 0..BOUNCES {
        let Some(hit) = first_hit(spheres, ray, first_hit(floors, ray, None)) else {
            let height = ray.direction.1.abs();
            let sky = Vec3(0.8, 0.8, 0.85) * (1.0 - height) + Vec3(0.15, 0.3, 0.7) * height;
            return filter * if ray.direction.dot(Vec3(-0.6, 0.64, 0.48)) > 0.92 { Vec3(5.0, 4.5, 3.5) } else { sky };
        };
        let (onward, colour) = hit.scatter(ray, random);
        (ray, filter) = (onward, filter * colour);
    }
    Vec3(0.0, 0.0, 0.0)
}

fn render(queue: &Queue, [h, w]: [usize; 2], samples: u32) -> falx::Result<Vec<[u8; 3]>> {
    let ball = |x, z, radius, material| Object(Sphere { centre: Vec3(x, radius, z), radius }, material);
    let spheres = Buffer::from([
        ball(-2.1, -0.5, 1.0, Material::Matte(Vec3(0.8, 0.15, 0.1))),
        ball(0.0, 0.0, 1.0, Material::Glass { index: 1.5 }),
        ball(2.1, -0.5, 1.0, Material::Metal { colour: Vec3(0.85, 0.85, 0.9), roughness: 0.0 }),
        ball(-0.9, 1.6, 0.35, Material::Metal { colour: Vec3(0.9, 0.65, 0.2), roughness: 0.3 }),
        ball(1.1, 1.5, 0.35, Material::Matte(Vec3(0.1, 0.3, 0.8))),
    ]);
    let floors = Buffer::from([Object(Floor(0.0), Material::Chequered(Vec3(0.8, 0.8, 0.8), Vec3(0.2, 0.25, 0.2)))]);

    let mut pixels = Buffer::<[u8; 3]>::zeroed(h * w)?;
    queue.parallel_for(
        [h, w],
        kernel!(|[y, x]| {
            let (mut random, mut sum) = (Random((y * w + x) as u64), Vec3(0.0, 0.0, 0.0));
            for _ in 0..samples {
                let right = (x as f32 + random.uniform() - 0.5 * w as f32) / h as f32;
                let up = 0.35 - (y as f32 + random.uniform()) / h as f32;
                let ray = Ray { origin: Vec3(0.0, 1.6, 6.0), direction: Vec3(right, up, -1.4).unit() };
                sum = sum + light(&spheres, &floors, ray, &mut random);
            }
            pixels[y * w + x] = [sum.0, sum.1, sum.2].map(|part| (255.0 * (part / samples as f32).sqrt()) as u8);
        }),
    )?;
    pixels.to_vec()
}

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let path = arguments.next().context("usage: path_tracer OUT.png [SAMPLES]")?;
    let samples: NonZeroU32 =
        arguments.next().unwrap_or("64".into()).to_string_lossy().parse().context("SAMPLES is a positive number")?;

    let (queue, [h, w], start) = (Queue::new()?, [450, 800], Instant::now());
    let pixels = render(&queue, [h, w], samples.get())?;
    println!("{w} × {h} × {samples} paths in {:.1?} on {}, with building", start.elapsed(), queue.device());
    image::save_buffer(&path, pixels.as_flattened(), w as u32, h as u32, image::ColorType::Rgb8)
        .with_context(|| format!("cannot write {}", path.display()))
}

#[test]
fn each_device_draws_the_picture_of_the_host() {
    let [h, w] = [18, 32];
    let expected = render(&Queue::on(&Device::host()).unwrap(), [h, w], 8).unwrap();
    let ([sky_red, _, sky_blue], [red, green, blue]) = (expected[0], expected[8 * w + 7]);
    assert!(sky_blue > sky_red && red > green.max(blue) + 50, "the sky is blue, and the left ball is red");
    falx::testing::each_device(|queue| {
        assert_eq!(render(queue, [h, w], 8)?, expected);
        Ok(())
    });
}
