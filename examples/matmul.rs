//! A matrix product that keeps tiles in local memory: `cargo run --release --example matmul -- [SIZE]`.
//!
//! Tiles are for GPUs. A CPU has caches for this, and pays dearly for each barrier.

use std::error::Error;
use std::time::Instant;

use falx::prelude::*;

const TILE: usize = 16;

/// The product of `a`, which is `m` × `k`, and `b`, which is `k` × `n`. The sizes need not be multiples of the tile's.
fn multiply(queue: &Queue, a: &Buffer<f32>, b: &Buffer<f32>, [m, k, n]: [usize; 3]) -> falx::Result<Buffer<f32>> {
    let mut c = Buffer::zeroed(m * n)?;
    let (mut a_tile, mut b_tile) = (Local::<f32>::new(TILE * TILE), Local::<f32>::new(TILE * TILE));
    queue.parallel_for(
        NdRange::covering([m, n], [TILE, TILE]),
        kernel!(|item| {
            let ([row, column], [y, x]) = (item.global_id(), item.local_id());
            let mut sum = 0.0;
            for tile in 0..k.div_ceil(TILE) {
                // Each item loads one element of each tile. Those past the edge load zeros, and still meet the barriers.
                let (across, down) = (tile * TILE + x, tile * TILE + y);
                a_tile[y * TILE + x] = if row < m && across < k { a[row * k + across] } else { 0.0 };
                b_tile[y * TILE + x] = if down < k && column < n { b[down * n + column] } else { 0.0 };
                item.barrier();
                for j in 0..TILE {
                    sum += a_tile[y * TILE + j] * b_tile[j * TILE + x];
                }
                item.barrier();
            }
            if row < m && column < n {
                c[row * n + column] = sum;
            }
        }),
    )?;
    Ok(c)
}

/// Small whole numbers, whose sums of products are exact.
fn matrix(len: usize, period: usize) -> Vec<f32> {
    (0..len).map(|i| (i % period) as f32 - 3.0).collect()
}

/// One row of the product, by a plain loop.
fn plain_row(a_row: &[f32], b: &[f32], n: usize) -> Vec<f32> {
    (0..n).map(|column| a_row.iter().zip(b.chunks(n)).map(|(a, b_row)| a * b_row[column]).sum()).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let size = std::env::args().nth(1).map_or(Some(500), |size| size.parse().ok());
    let n: usize = size.filter(|n| (1..=32_768).contains(n)).ok_or("the size is a number from 1 to 32768")?;
    let queue = Queue::new()?;
    let (a, b) = (Buffer::from(matrix(n * n, 7)), Buffer::from(matrix(n * n, 11)));
    multiply(&queue, &a, &b, [n; 3])?; // The first launch builds the kernel and moves the matrices.
    queue.wait()?;

    let start = Instant::now();
    let c = multiply(&queue, &a, &b, [n; 3])?;
    queue.wait()?;
    let time = start.elapsed();
    let gflops = 2e-9 * (n as f64).powi(3) / time.as_secs_f64();
    println!("{n} × {n} in {time:.1?}, {gflops:.1} GFLOP/s, on {}", queue.device());

    let last = (n - 1) * n;
    assert_eq!(c.read()?[last..], plain_row(&a.read()?[last..], &b.read()?, n));
    println!("The last row is that of a plain loop.");
    Ok(())
}

#[test]
fn ragged_sizes_give_the_product_of_a_plain_loop() {
    let [m, k, n] = [19, 37, 21];
    let (a, b) = (matrix(m * k, 7), matrix(k * n, 11));
    let expected: Vec<_> = a.chunks(k).flat_map(|row| plain_row(row, &b, n)).collect();
    falx::testing::each_device(|queue| {
        let c = multiply(queue, &Buffer::from(a.clone()), &Buffer::from(b.clone()), [m, k, n])?;
        assert_eq!(c.to_vec()?, expected);
        Ok(())
    });
}
