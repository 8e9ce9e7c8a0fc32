//! Kernels of the shapes that the compiler rewrites for speed give what a plain loop gives.

use falx::prelude::*;
use falx::testing::each_device;

#[test]
fn divisions_are_exact_on_both_sides_of_32_bits() {
    each_device(|queue| {
        let (n, mut out) = (70, Buffer::from(vec![(0u64, 0u64, 0i64); 70]));
        let top = u64::from(u32::MAX);
        // The first launch proves that all operands fit, and the build that relies on it must not serve the last ones.
        for (first, divisor) in [(top - 69, 3), (top - 69, top), (48_970, 49), (0, 1), (top - 5, 3), (9, top + 2)] {
            let divide = |x: u64| (x / divisor, x % divisor, (x as i64 - 5) % 7);
            queue.parallel_for(
                n,
                kernel!(|i| {
                    let x = first + i as u64;
                    out[i] = (x / divisor, x % divisor, (x as i64 - 5) % 7);
                }),
            )?;
            assert_eq!(out.to_vec()?, Vec::from_iter((first..first + 70).map(divide)), "{first} / {divisor}");
        }
        Ok(())
    });
}

#[test]
fn items_walk_along_rows_of_any_length() {
    each_device(|queue| {
        for (rows, w) in [(37, 29), (37, 8), (3, 5)] {
            let mut expected: Vec<u32> = (0..rows * w).map(|i| (i * i % 251) as u32).collect();
            let (weights, mut table) = (Buffer::from_iter((0..w).map(|k| k as u8)), Buffer::from(expected.clone()));
            let source = Buffer::from(expected.clone());
            queue.parallel_for(
                rows,
                kernel!(|y| {
                    let mut hash = 0u32;
                    for k in 0..w {
                        hash = hash.wrapping_mul(31).wrapping_add(source[y * w + k] ^ u32::from(weights[k]));
                    }
                    for k in 1..w {
                        hash = hash.rotate_left(1) ^ table[y * w + k];
                        table[y * w + k] = hash;
                    }
                }),
            )?;
            for row in expected.chunks_mut(w) {
                let mut hash = (0..).zip(&*row).fold(0u32, |hash, (k, x)| hash.wrapping_mul(31).wrapping_add(x ^ k));
                for x in &mut row[1..] {
                    hash = hash.rotate_left(1) ^ *x;
                    *x = hash;
                }
            }
            assert_eq!(table.to_vec()?, expected, "{rows} rows of {w}");
        }
        Ok(())
    });
}

#[test]
fn sparse_rows_start_and_end_anywhere() {
    each_device(|queue| {
        let starts = Vec::from_iter((0..40u32).map(|row| row * (row + 1) / 2 / 3));
        let mut columns = Vec::from_iter((0..starts[39] + 1).map(|k| k * 7 % 50));
        let (values, dense) =
            (Buffer::from_iter((0..columns.len() as u32).map(|k| k % 9)), Buffer::from_iter(1..51u32));
        let multiply = |columns: &[u32]| {
            let (starts, columns, mut out) = (Buffer::from(starts.clone()), Buffer::from(columns), Buffer::zeroed(39)?);
            let body = kernel!(|row: usize| {
                let mut sum = 0u32;
                for k in starts[row]..starts[row + 1] {
                    sum = sum
                        .wrapping_mul(3)
                        .wrapping_add(values[k as usize].wrapping_mul(dense[columns[k as usize] as usize]));
                }
                out[row] = sum;
            });
            queue.parallel_for(39, body).and_then(|_| out.to_vec())
        };
        let entry = |k: u32| k % 9 * (columns[k as usize] + 1);
        let row = |ends: &[u32]| (ends[0]..ends[1]).fold(0u32, |sum, k| sum.wrapping_mul(3).wrapping_add(entry(k)));
        assert_eq!(multiply(&columns)?, Vec::from_iter(starts.windows(2).map(row)));
        columns[starts[30] as usize + 5] = 50;
        assert_eq!(multiply(&columns).unwrap_err().failure().map(|failure| failure.global_id[0]), Some(30));
        Ok(())
    });
}

#[test]
fn a_costly_body_runs_once_for_each_index_of_a_ragged_range() {
    each_device(|queue| {
        let mut visits = Buffer::<u32>::zeroed(23 * 300)?;
        for (h, w) in [(23, 52), (3, 300), (23, 128)] {
            queue.fill(&mut visits, 0)?;
            queue.parallel_for(
                [h, w],
                kernel!(|[y, x]| {
                    let mut bits = x as u32;
                    for _ in 0..32 {
                        bits = bits.rotate_left(1);
                    }
                    visits[y * 300 + x] ^= bits + 1;
                }),
            )?;
            let expected = (0..23 * 300).map(|i| if i / 300 < h && i % 300 < w { i as u32 % 300 + 1 } else { 0 });
            assert_eq!(visits.to_vec()?, Vec::from_iter(expected), "{h} by {w}");
        }
        Ok(())
    });
}

#[test]
fn barriers_in_nested_loops_keep_each_item_its_values() {
    each_device(|queue| {
        let (from, mut out, mut tile) =
            (Buffer::from_iter(0..80u32), Buffer::<u32>::zeroed(32)?, Local::<u32>::new(32));
        let rounds = 2;
        queue.parallel_for(
            NdRange::new([32], [32]),
            kernel!(|item| {
                let ([t], mut x, mut y) = (item.local_id(), 1u32, 1u32);
                for _ in 0..rounds {
                    for _ in 0..3 {
                        tile[t] = x.wrapping_add(y);
                        item.barrier();
                        x = x.wrapping_add(tile[(t + 1) % 32]);
                        item.barrier();
                    }
                    for j in 0..rounds {
                        y = y.wrapping_mul(5).wrapping_add(from[j + t]);
                    }
                }
                out[t] = x ^ y;
            }),
        )?;
        let (mut x, mut y) = ([1u32; 32], [1u32; 32]);
        for _ in 0..rounds {
            (0..3).for_each(|_| x = std::array::from_fn(|t| x[t] + x[(t + 1) % 32] + y[(t + 1) % 32]));
            (0..rounds).for_each(|j| y = std::array::from_fn(|t| y[t] * 5 + (j + t) as u32));
        }
        assert_eq!(out.to_vec()?, std::array::from_fn::<_, 32, _>(|t| x[t] ^ y[t]));
        Ok(())
    });
}

#[test]
fn a_group_turned_round_twice_is_as_it_was() {
    each_device(|queue| {
        let (n, size) = (1 << 12, 32);
        let (mut out, mut tile) = (Buffer::<u32>::zeroed(n)?, Local::<u32>::new(size));
        queue.parallel_for(
            NdRange::new([n], [size]),
            kernel!(|item| {
                let ([i], [t]) = (item.global_id(), item.local_id());
                let mut turn = |x: u32| {
                    tile[t] = x;
                    item.barrier();
                    let other = tile[size - 1 - t];
                    item.barrier();
                    other
                };
                let once = turn(i as u32);
                out[i] = turn(once);
            }),
        )?;
        assert_eq!(out.to_vec()?, Vec::from_iter(0..n as u32));
        Ok(())
    });
}

#[test]
fn a_fast_erfc_keeps_its_tail_and_its_ends() {
    each_device(|queue| {
        let ends = [f32::NEG_INFINITY, f32::INFINITY, 1e30, f32::NAN];
        let points: Vec<f32> = (-400..900).map(|k| k as f32 / 100.0).chain(ends).collect();
        let mut tails = Buffer::from(points.clone());
        queue.parallel_for(points.len(), kernel!(fast_math, |i| tails[i] = falx::math::erfc(tails[i])))?;
        for (x, found) in points.into_iter().zip(tails.to_vec()?) {
            let exact = falx::math::erfc(f64::from(x));
            assert!((f64::from(found) - exact).abs() <= 2e-5 * exact || x.is_nan() && found.is_nan(), "{x}: {found}");
        }
        Ok(())
    });
}
