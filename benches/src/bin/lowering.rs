//! The time from a kernel's first submission to the end of its one work-item on the host device. That covers lowering,
//! the passes and the proof, and no driver.

use std::time::Instant;

use falx::prelude::*;

fn main() -> falx::Result<()> {
    let queue = Queue::builder().device(&Device::host()).build()?;
    let (a, b, mut out, n) = (Buffer::<f32>::zeroed(64)?, Buffer::<f32>::zeroed(64)?, Buffer::<f32>::zeroed(64)?, 4);
    queue.parallel_for(1, kernel!(|i| out[i] = 0.0))?.wait()?;
    macro_rules! time {
        ($name:literal, $kernel:expr) => {
            let start = Instant::now();
            queue.parallel_for(1, $kernel)?.wait()?;
            println!("{:<10} {:.3} ms", $name, start.elapsed().as_secs_f64() * 1e3);
        };
    }
    time!("triad", kernel!(|i| out[i] = a[i] + 3.0 * b[i]));
    time!(
        "stencil",
        kernel!(|i| {
            let (y, x) = (i / n, i % n);
            if (1..n - 1).contains(&y) && (1..n - 1).contains(&x) {
                out[i] = 0.25 * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
            }
        })
    );
    time!("matmul", kernel!(|i| out[i] = (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum()));
    time!(
        "nearest",
        kernel!(|i| {
            let distance = |row: &[f32]| row.iter().zip(&a[i * n..][..n]).map(|(p, q)| (p - q).powi(2)).sum::<f32>();
            let best = b.chunks(n).map(distance).enumerate().min_by(|p, q| p.1.total_cmp(&q.1));
            out[i] = best.expect("there is a row").0 as f32;
        })
    );
    Ok(())
}
