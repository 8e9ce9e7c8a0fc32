//! The six programs of `more.cpp`, kernel for kernel.

use falx::prelude::*;

use crate::harness::{Outcome, Program, array, checksum, hash, measure, uniform};

/// A 5 × 5 filter on bytes, with the edges repeated.
#[rustfmt::skip]
fn blur(queue: &Queue, scale: f64) -> Outcome {
    let [h, w] = [2001.0, 3001.0].map(|len| (len * scale.sqrt()) as usize);
    let (image, mut out) = (array(h * w, |i| hash(i, 1) as u8), array(h * w, |_| 0u8));
    let ms = measure(queue, || {
        queue.parallel_for([h, w], kernel!(|[y, x]| {
            let mut sum = 0;
            for dy in -2..=2 {
                for dx in -2..=2 {
                    let (row, col) = ((y as i32 + dy).clamp(0, h as i32 - 1), (x as i32 + dx).clamp(0, w as i32 - 1));
                    sum += image[row as usize * w + col as usize] as u32;
                }
            }
            out[y * w + x] = (sum / 25) as u8;
        })).map(drop)
    })?;
    Ok((ms, checksum(&out)?))
}

fn transpose(queue: &Queue, scale: f64) -> Outcome {
    let [h, w] = [2503.0, 3001.0].map(|len| (len * scale.sqrt()) as usize);
    let (from, mut to) = (array(h * w, |i| uniform(i, 1)), array(h * w, |_| 0.0));
    let ms =
        measure(queue, || queue.parallel_for([w, h], kernel!(|[y, x]| to[y * h + x] = from[x * w + y])).map(drop))?;
    Ok((ms, checksum::<f32>(&to)?))
}

#[derive(Clone, Copy, DeviceCopy)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
}

/// The nearest of 32 centres for each point, and the size of each cluster.
#[rustfmt::skip]
fn kmeans(queue: &Queue, scale: f64) -> Outcome {
    let (n, k) = ((1_000_003.0 * scale) as usize, 32);
    let point = |seed| move |i| Point { x: uniform(i, seed), y: uniform(i, seed + 1), z: uniform(i, seed + 2) };
    let (points, centres, mut sizes) = (array(n, point(1)), array(k, point(4)), array(k, |_| 0u32));
    let ms = measure(queue, || {
        queue.parallel_for(k, kernel!(|i| sizes[i] = 0))?;
        queue.parallel_for(n, kernel!(fast_math, |i| {
            let (p, mut least, mut best) = (points[i], f32::INFINITY, 0);
            for (c, centre) in centres.iter().enumerate() {
                let (dx, dy, dz) = (p.x - centre.x, p.y - centre.y, p.z - centre.z);
                let d = dx * dx + dy * dy + dz * dz;
                if d < least {
                    (least, best) = (d, c as u32);
                }
            }
            sizes.atomic(best as usize).fetch_add(1);
        })).map(drop)
    })?;
    Ok((ms, checksum(&sizes)?))
}

/// One work-item for each row of 100.
#[rustfmt::skip]
fn softmax(queue: &Queue, scale: f64) -> Outcome {
    let (rows, w) = ((60_001.0 * scale) as usize, 100);
    let (scores, mut out) = (array(rows * w, |i| 8.0 * uniform(i, 1)), array(rows * w, |_| 0.0));
    let ms = measure(queue, || {
        queue.parallel_for(rows, kernel!(fast_math, |y| {
            let row = &scores[y * w..(y + 1) * w];
            let top = row.iter().fold(f32::NEG_INFINITY, |top, &score| top.max(score));
            let sum: f32 = row.iter().map(|score| (score - top).exp()).sum();
            for x in 0..w {
                out[y * w + x] = (row[x] - top).exp() / sum;
            }
        })).map(drop)
    })?;
    Ok((ms, checksum::<f32>(&out)?))
}

/// Ten kick-and-drift steps, each with a kernel for the velocity and one for the position, and the energy at the end.
fn springs(queue: &Queue, scale: f64) -> Outcome {
    let (n, dt) = ((4_000_037.0 * scale) as usize, 0.01);
    let (mut x, mut v, k) = (array(n, |i| uniform(i, 1)), array(n, |_| 0f32), array(n, |i| 1.0 + uniform(i, 2)));
    let mut energy = None;
    let ms = measure(queue, || {
        for _ in 0..10 {
            queue.parallel_for(n, kernel!(|i| v[i] -= dt * k[i] * x[i]))?;
            queue.parallel_for(n, kernel!(|i| x[i] += dt * v[i]))?;
        }
        energy = Some(queue.reduce(n, Sum, kernel!(|i| f64::from(v[i] * v[i] + k[i] * x[i] * x[i])))?);
        Ok(())
    })?;
    Ok((ms, energy.map_or(Ok(0.0), |energy| energy.get())?))
}

#[device]
fn scramble(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x7FEB_352D);
    let x = (x ^ x >> 15).wrapping_mul(0x846C_A68B);
    x ^ x >> 16
}

/// Counts the random points that fall in a circle.
#[rustfmt::skip]
fn monte_carlo(queue: &Queue, scale: f64) -> Outcome {
    let (n, mut hits) = ((30_000_001.0 * scale) as usize, None);
    let ms = measure(queue, || {
        hits = Some(queue.reduce(n, Sum, kernel!(fast_math, |i| {
            let a = scramble(i as u32);
            let [x, y] = [a, scramble(a)].map(|bits| (bits >> 8) as f32 / 16_777_216.0);
            u64::from(x * x + y * y < 1.0)
        }))?);
        Ok(())
    })?;
    Ok((ms, hits.map_or(Ok(0), |hits| hits.get())? as f64))
}

/// The programs, in the peer's order.
pub const PROGRAMS: &[Program] = &[
    ("blur", blur),
    ("transpose", transpose),
    ("kmeans", kmeans),
    ("softmax", softmax),
    ("springs", springs),
    ("monte_carlo", monte_carlo),
];
