//! Times plain kernels against the same work in rayon on the host device, or in OpenCL C on any other, and the cost of
//! an assert that holds. The argument is the number of elements.

use std::error::Error;
use std::hint::black_box;

use falx::prelude::*;
use falx_benches::harness::{array, race, uniform};
use rayon::prelude::*;

const SOURCE: &str = "
kernel void triad(global float *restrict a, global const float *restrict b, global const float *restrict c, float s) {
    size_t i = get_global_id(0);
    a[i] = b[i] + s * c[i];
}
kernel void stencil(global float *restrict a, global const float *restrict b, ulong w) {
    size_t i = (get_global_id(1) + 1) * w + get_global_id(0) + 1;
    a[i] = b[i - w] + b[i + w] + b[i - 1] + b[i + 1] - 4 * b[i];
}
kernel void decay(global float *restrict a, global const float *restrict b, global const float *restrict c) {
    size_t i = get_global_id(0);
    a[i] = exp(-b[i]) * sqrt(c[i]);
}";

type Rival<'a> = &'a dyn Fn(&mut Buffer<f32>) -> falx::Result<()>;

fn main() -> Result<(), Box<dyn Error>> {
    let n: usize = std::env::args().nth(1).map_or(Ok(1 << 24), |text| text.parse())?;
    let (queue, s, w) = (&Queue::new()?, 0.4, n.isqrt());
    let (mut a, b, c) = (array(n, |_| 0f32), array(n, |i| uniform(i, 1)), array(n, |i| uniform(i, 2)));
    println!("{}\nkernel,baseline_ms,falx_ms,speed_ratio", queue.device());
    let mut row = |name: &str, rivals: [Rival<'_>; 2]| {
        let [baseline_ms, ms] = race(|rival| rivals[rival](&mut a).and_then(|()| queue.wait()))?;
        println!("{name},{baseline_ms:.3},{ms:.3},{:.2}", baseline_ms / ms);
        Ok::<_, falx::Error>(())
    };

    let triad: Rival<'_> = &|a| queue.parallel_for(n, kernel!(|i| a[i] = b[i] + s * c[i])).map(drop);
    let decay: Rival<'_> = &|a| queue.parallel_for(n, kernel!(|i| a[i] = (-b[i]).exp() * c[i].sqrt())).map(drop);
    let asserting: Rival<'_> = &|a| {
        let body = kernel!(|i: usize| {
            assert!(b[i] >= 0.0);
            a[i] = b[i] + s * c[i];
        });
        queue.parallel_for(n, body).map(drop)
    };
    row("triad with an assert, against none", [triad, asserting])?;

    if *queue.device() == Device::host() {
        let (x, y) = (b.read()?, c.read()?);
        fn in_rayon(
            a: &mut Buffer<f32>,
            [b, c]: [&[f32]; 2],
            each: impl Fn(f32, f32) -> f32 + Sync,
        ) -> falx::Result<()> {
            (&mut *a.write()?, b, c).into_par_iter().for_each(|(a, b, c)| *a = each(*b, *c));
            Ok(())
        }
        row("triad", [&|a| in_rayon(a, [&x, &y], |b, c| b + s * c), triad])?;
        row("decay", [&|a| in_rayon(a, [&x, &y], |b, c| (-b).exp() * c.sqrt()), decay])?;
        let dot_in_rayon: Rival<'_> = &|_| {
            black_box((&*x, &*y).into_par_iter().map(|(b, c)| b * c).sum::<f32>());
            Ok(())
        };
        return Ok(row("dot", [dot_in_rayon, &|_| queue.reduce(n, Sum, kernel!(|i| b[i] * c[i])).map(drop)])?);
    }

    let stencil: Rival<'_> = &|a| {
        let body = kernel!(|[y, x]: [usize; 2]| {
            let i = (y + 1) * w + x + 1;
            a[i] = b[i - w] + b[i + w] + b[i - 1] + b[i + 1] - 4.0 * b[i];
        });
        queue.parallel_for([w - 2, w - 2], body).map(drop)
    };
    let module = Module::from_source(SOURCE, "");
    let kernels = [module.kernel("triad")?, module.kernel("decay")?, module.kernel("stencil")?];
    // SAFETY: each kernel stays below `n`, which is the length of all three buffers, and writes only `a`.
    unsafe {
        row("triad", [&|a| queue.launch(&kernels[0], n, (a, &b, &c, s)).map(drop), triad])?;
        row("decay", [&|a| queue.launch(&kernels[1], n, (a, &b, &c)).map(drop), decay])?;
        row("stencil", [&|a| queue.launch(&kernels[2], [w - 2, w - 2], (a, &b, w as u64)).map(drop), stencil])?;
    }
    Ok(())
}
