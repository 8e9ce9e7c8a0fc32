//! The fourteen programs of `peers/suite.cpp`, kernel for kernel.

use falx::prelude::*;

use crate::harness::{Outcome, Program, array, checksum, hash, measure, uniform};

fn launch_stream(queue: &Queue, _: f64) -> Outcome {
    let (mut a, mut b) = (array(256, |_| 0u32), array(256, |_| 0u32));
    let ms = measure(queue, || {
        for _ in 0..2500 {
            queue.parallel_for(256, kernel!(|i| b[i] = a[(i + 1) % 256].wrapping_add(i as u32)))?;
            queue.parallel_for(256, kernel!(|i| a[i] = b[(i + 3) % 256] ^ 5))?;
        }
        Ok(())
    })?;
    Ok((ms, checksum(&a)?))
}

fn launch_wait(queue: &Queue, _: f64) -> Outcome {
    let mut a = array(256, |_| 0u32);
    let ms = measure(queue, || {
        for _ in 0..1000 {
            queue.parallel_for(256, kernel!(|i| a[i] += i as u32))?;
            queue.wait()?;
        }
        Ok(())
    })?;
    Ok((ms, checksum(&a)?))
}

fn triad(queue: &Queue, scale: f64) -> Outcome {
    let (n, s) = ((16_777_259.0 * scale) as usize, 0.4);
    let (mut a, b, c) = (array(n, |_| 0.0), array(n, |i| uniform(i, 1)), array(n, |i| uniform(i, 2)));
    let ms = measure(queue, || queue.parallel_for(n, kernel!(|i| a[i] = b[i] + s * c[i])).map(drop))?;
    Ok((ms, checksum::<f32>(&a)?))
}

fn dot(queue: &Queue, scale: f64) -> Outcome {
    let n = (8_388_608.0 * scale) as usize;
    let [a, b] = [1, 2].map(|seed| array(n, |i| f64::from(uniform(i, seed))));
    let mut out = None;
    let ms = measure(queue, || {
        out = Some(queue.reduce(n, Sum, kernel!(|i| a[i] * b[i]))?);
        Ok(())
    })?;
    Ok((ms, out.map_or(Ok(0.0), |out| out.get())?))
}

/// Five library-style steps, each its own kernel.
fn pipeline(queue: &Queue, scale: f64) -> Outcome {
    let (n, mean, gain) = ((16_777_216.0 * scale) as usize, 0.5, 3.4);
    let (x, bias, mut y) = (array(n, |i| uniform(i, 1)), array(n, |i| uniform(i, 2)), array(n, |_| 0f32));
    let ms = measure(queue, || {
        queue.parallel_for(n, kernel!(|i| y[i] = (x[i] - mean) * gain))?;
        queue.parallel_for(n, kernel!(|i| y[i] += bias[i]))?;
        queue.parallel_for(n, kernel!(|i| y[i] = y[i].max(0.0)))?;
        queue.parallel_for(n, kernel!(|i| y[i] = y[i] * y[i] + x[i]))?;
        queue.parallel_for(n, kernel!(|i| y[i] = y[i].min(4.0))).map(drop)
    })?;
    Ok((ms, checksum(&y)?))
}

/// Twenty conjugate-gradient steps on a shifted 2-D Laplacian; the scalars stay on the device.
#[rustfmt::skip]
fn cg(queue: &Queue, scale: f64) -> Outcome {
    let w = (1400.0 * scale.sqrt()) as usize;
    let (n, b) = (w * w, array(w * w, |i| f64::from(uniform(i, 1))));
    let [mut x, mut r, mut p, mut q] = [(); 4].map(|()| array(n, |_| 0f64));
    let ms = measure(queue, || {
        queue.parallel_for(n, kernel!(|i| (x[i], r[i], p[i]) = (0.0, b[i], b[i])))?;
        let mut rr = queue.reduce(n, Sum, kernel!(|i| r[i] * r[i]))?;
        for _ in 0..20 {
            queue.parallel_for([w, w], kernel!(|[row, col]| {
                let i = row * w + col;
                q[i] = 4.1 * p[i]
                    - if row > 0 { p[i - w] } else { 0.0 }
                    - if row + 1 < w { p[i + w] } else { 0.0 }
                    - if col > 0 { p[i - 1] } else { 0.0 }
                    - if col + 1 < w { p[i + 1] } else { 0.0 };
            }))?;
            let pq = queue.reduce(n, Sum, kernel!(|i| p[i] * q[i]))?;
            queue.parallel_for(n, kernel!(|i| x[i] += *rr / *pq * p[i]))?;
            queue.parallel_for(n, kernel!(|i| r[i] -= *rr / *pq * q[i]))?;
            let next = queue.reduce(n, Sum, kernel!(|i| r[i] * r[i]))?;
            queue.parallel_for(n, kernel!(|i| p[i] = r[i] + *next / *rr * p[i]))?;
            rr = next;
        }
        Ok(())
    })?;
    Ok((ms, checksum(&x)?))
}

#[rustfmt::skip]
fn heat(queue: &Queue, scale: f64) -> Outcome {
    let [h, w] = [2000.0, 3000.0].map(|len| (len * scale.sqrt()) as usize);
    let [mut first, mut second] = [(); 2].map(|()| array(h * w, |i| uniform(i, 1)));
    let ms = measure(queue, || {
        let (mut from, mut to) = (&mut first, &mut second);
        for _ in 0..10 {
            queue.parallel_for([h - 2, w - 2], kernel!(|[y, x]| {
                let i = (y + 1) * w + x + 1;
                to[i] = from[i] + 0.2 * (from[i - w] + from[i + w] + from[i - 1] + from[i + 1] - 4.0 * from[i]);
            }))?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(())
    })?;
    Ok((ms, checksum(&first)?))
}

#[rustfmt::skip]
fn matmul(queue: &Queue, scale: f64) -> Outcome {
    const TILE: usize = 16;
    let n = (48.0 * scale.sqrt()) as usize * TILE;
    let (a, b, mut c) = (array(n * n, |i| uniform(i, 1)), array(n * n, |i| uniform(i, 2)), array(n * n, |_| 0.0));
    let [mut ta, mut tb] = [(); 2].map(|()| Local::<[f32; TILE]>::new(TILE));
    let ms = measure(queue, || {
        queue.parallel_for(NdRange::new([n, n], [TILE, TILE]), kernel!(fast_math, |item| {
            let ([ly, lx], [y, x]) = (item.local_id(), item.global_id());
            let mut sum = 0.0;
            for t in (0..n).step_by(TILE) {
                ta[ly][lx] = a[y * n + t + lx];
                tb[ly][lx] = b[(t + ly) * n + x];
                item.barrier();
                for k in 0..TILE {
                    sum += ta[ly][k] * tb[k][lx];
                }
                item.barrier();
            }
            c[y * n + x] = sum;
        })).map(drop)
    })?;
    Ok((ms, checksum::<f32>(&c)?))
}

#[rustfmt::skip]
fn nbody(queue: &Queue, scale: f64) -> Outcome {
    let n = (8192.0 * scale) as usize;
    let (body, mut pull) = (array(4 * n, |i| uniform(i, 1)), array(n, |_| 0.0));
    let ms = measure(queue, || {
        queue.parallel_for(n, kernel!(fast_math, |i| {
            let (mut ax, mut ay, mut az) = (0f32, 0f32, 0f32);
            for j in 0..n {
                let (dx, dy, dz) = (body[4 * j] - body[4 * i], body[4 * j + 1] - body[4 * i + 1], body[4 * j + 2] - body[4 * i + 2]);
                let inv = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
                let f = body[4 * j + 3] * inv * inv * inv;
                (ax, ay, az) = (ax + dx * f, ay + dy * f, az + dz * f);
            }
            pull[i] = (ax * ax + ay * ay + az * az).sqrt();
        })).map(drop)
    })?;
    Ok((ms, checksum(&pull)?))
}

#[device]
fn normal_cdf(x: f32) -> f32 {
    0.5 * falx::math::erfc(-std::f32::consts::FRAC_1_SQRT_2 * x)
}

#[rustfmt::skip]
fn black_scholes(queue: &Queue, scale: f64) -> Outcome {
    let (n, rate, vol) = ((4_000_000.0 * scale) as usize, 0.02f32, 0.3f32);
    let (spot, strike) = (array(n, |i| 5.0 + 25.0 * uniform(i, 1)), array(n, |i| 1.0 + 99.0 * uniform(i, 2)));
    let (years, mut call) = (array(n, |i| 0.25 + 9.75 * uniform(i, 3)), array(n, |_| 0.0));
    let ms = measure(queue, || {
        queue.parallel_for(n, kernel!(fast_math, |i| {
            let spread = vol * years[i].sqrt();
            let d1 = ((spot[i] / strike[i]).ln() + (rate + 0.5 * vol * vol) * years[i]) / spread;
            call[i] = spot[i] * normal_cdf(d1) - strike[i] * (-rate * years[i]).exp() * normal_cdf(d1 - spread);
        })).map(drop)
    })?;
    Ok((ms, checksum::<f32>(&call)?))
}

#[rustfmt::skip]
fn mandelbrot(queue: &Queue, scale: f64) -> Outcome {
    let [h, w] = [768.0, 1024.0].map(|len| (len * scale.sqrt()) as usize);
    let mut steps = array(h * w, |_| 0u32);
    let ms = measure(queue, || {
        queue.parallel_for([h, w], kernel!(fast_math, |[y, x]| {
            let (cr, ci) = (3.0 * x as f32 / w as f32 - 2.0, 2.0 * y as f32 / h as f32 - 1.0);
            let (mut re, mut im, mut k) = (0.0, 0.0, 0);
            while k < 256 && re * re + im * im <= 4.0 {
                (re, im) = (re * re - im * im + cr, 2.0 * re * im + ci);
                k += 1;
            }
            steps[y * w + x] = k;
        })).map(drop)
    })?;
    Ok((ms, checksum(&steps)?))
}

fn histogram(queue: &Queue, scale: f64) -> Outcome {
    let n = (8_000_000.0 * scale) as usize;
    let (bytes, mut bins) = (array(n, |i| hash(i, 1) as u8), array(256, |_| 0u32));
    let ms = measure(queue, || {
        queue.parallel_for(256, kernel!(|i| bins[i] = 0))?;
        queue.parallel_for(n, kernel!(|i| _ = bins.atomic(bytes[i] as usize).fetch_add(1))).map(drop)
    })?;
    Ok((ms, checksum(&bins)?))
}

/// CSR rows of 4 to 19 entries, each within 4096 columns of the diagonal.
#[rustfmt::skip]
fn spmv(queue: &Queue, scale: f64) -> Outcome {
    let n = (1_000_000.0 * scale) as usize;
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..n {
        for _ in 0..4 + hash(row, 1) % 16 {
            columns.push(((row + hash(columns.len(), 2) as usize % 4096) % n) as u32);
        }
        starts.push(columns.len() as u32);
    }
    let (start, col) = (array(n + 1, |i| starts[i]), array(columns.len(), |i| columns[i]));
    let (val, x, mut y) = (array(col.len(), |i| uniform(i, 3)), array(n, |i| uniform(i, 4)), array(n, |_| 0.0));
    let ms = measure(queue, || {
        queue.parallel_for(n, kernel!(fast_math, |row| {
            let mut sum = 0.0;
            for k in start[row]..start[row + 1] {
                sum += val[k as usize] * x[col[k as usize] as usize];
            }
            y[row] = sum;
        })).map(drop)
    })?;
    Ok((ms, checksum::<f32>(&y)?))
}

fn blend(queue: &Queue, scale: f64) -> Outcome {
    let (n, alpha) = ((24_883_200.0 * scale) as usize, 77u32);
    let (a, b, mut out) = (array(n, |i| hash(i, 1) as u8), array(n, |i| hash(i, 2) as u8), array(n, |_| 0u8));
    let ms = measure(queue, || {
        let mix = kernel!(|i: usize| out[i] = ((a[i] as u32 * alpha + b[i] as u32 * (256 - alpha)) >> 8) as u8);
        queue.parallel_for(n, mix).map(drop)
    })?;
    Ok((ms, checksum(&out)?))
}

/// The programs, in the peer's order.
pub const PROGRAMS: &[Program] = &[
    ("launch_stream", launch_stream),
    ("launch_wait", launch_wait),
    ("triad", triad),
    ("dot", dot),
    ("pipeline", pipeline),
    ("cg", cg),
    ("heat", heat),
    ("matmul", matmul),
    ("nbody", nbody),
    ("black_scholes", black_scholes),
    ("mandelbrot", mandelbrot),
    ("histogram", histogram),
    ("spmv", spmv),
    ("blend", blend),
];
