//! The host's two engines give the same results, over ranges of several batches.
//!
//! The rest of the suite runs in lockstep too, under `FALX_HOST_ENGINE=lockstep`.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{FailureKind, HostEngine};

/// Gives what the compiled code gives, after comparing lockstep code with it, as machine code and step by step.
fn on_all_engines<T: Debug + PartialEq>(run: impl Fn(&Queue) -> falx::Result<T>) -> T {
    let with = |engine, optimize| {
        run(&Queue::builder().device(&Device::host()).host_engine(engine).optimize(optimize).build().unwrap()).unwrap()
    };
    let compiled = with(HostEngine::Compiled, true);
    for optimize in [true, false] {
        assert_eq!(with(HostEngine::Lockstep, optimize), compiled, "optimize {optimize}");
    }
    compiled
}

#[test]
fn items_leave_loops_at_their_own_times() {
    let steps = on_all_engines(|queue| {
        let mut out = Buffer::from(vec![(0u32, 0u64); 3 * 7 * 53]);
        queue.parallel_for(
            [3, 7, 53],
            kernel!(|[z, y, x]| {
                let i = (z * 7 + y) * 53 + x;
                let (mut n, mut steps, mut last_odd) = (i as u64 + 1, 0, 0);
                'all: for round in 0..40 {
                    for _ in 0..3 {
                        match n % 2 {
                            _ if n == 1 => break 'all,
                            0 => n /= 2,
                            _ => (last_odd, n) = (n + round, 3 * n + 1),
                        }
                        steps += 1;
                    }
                    if x == 50 {
                        return;
                    }
                }
                out[i] = (steps, last_odd);
            }),
        )?;
        out.to_vec()
    });
    assert_eq!((steps[26].0, steps[50]), (111, (0, 0)));
}

#[test]
fn neighbouring_equal_and_scattered_indices_reach_their_elements() {
    const TABLE: [u16; 5] = [7, 11, 13, 17, 19];
    let n = 1100;
    let (words, bytes): (Buffer<f64>, Buffer<u8>) =
        ((0..n).map(|i| i as f64).collect(), (0..n).map(|i| i as u8).collect());
    let sums = on_all_engines(|queue| {
        let mut out = Buffer::<f32>::zeroed(n)?;
        queue.parallel_for(
            n,
            kernel!(|i| {
                let mut own = [0.0; 4];
                for k in 0..4 {
                    let far = if i + k < n { words[i + k] } else { f64::from(TABLE[k]) };
                    own[(i + k) % 4] =
                        far + words[i / 16 + k] + f64::from(bytes[(i * 7 + k) % n]) + f64::from(TABLE[i % 5]);
                }
                if i % 3 != 1 {
                    out[n - 1 - i] = (own[0] - own[1] + 2.0 * own[2] + own[3]) as f32;
                }
            }),
        )?;
        out.to_vec()
    });
    assert_eq!(sums[n - 2..], [0.0, 39.0]);
}

#[test]
fn long_rows_are_batches_of_their_own() {
    let grid = on_all_engines(|queue| {
        let (weights, mut out) = (Buffer::from_iter(0..700u32), Buffer::<u32>::zeroed(2 * 3 * 650)?);
        queue.parallel_for(
            [2, 3, 650],
            kernel!(|[z, y, x]| out[(z * 3 + y) * 650 + x] += weights[x + y] * weights[z + 2]),
        )?;
        out.to_vec()
    });
    assert_eq!([grid[649], grid[650], grid[3899]], [1298, 2, 1953]);
}

#[test]
fn groups_meet_at_barriers() {
    let turned = on_all_engines(|queue| {
        let (mut out, mut tile) = (Buffer::<u32>::zeroed(18 * 18)?, Local::<[u32; 6]>::new(6));
        queue.parallel_for(
            NdRange::new([18, 18], [6, 6]),
            kernel!(|item| {
                let ([y, x], [row, column]) = (item.global_id(), item.local_id());
                tile[row][column] += (y * 18 + x) as u32;
                item.barrier();
                out[y * 18 + x] = tile[column][row] + item.reduce(1000, Sum);
            }),
        )?;
        out.to_vec()
    });
    assert_eq!(turned[..2], [36_000, 36_018]);
}

#[test]
fn reductions_and_tallies_add_up_alike() {
    let (n, wave) = (20_011, |i: usize| (1..30).map(|k| 1.0 / (i + k) as f32).sum::<f32>());
    let (total, bins, least) = on_all_engines(|queue| {
        let (mut bins, mut least) = (Buffer::from([5u32; 3]), Buffer::from([i64::MAX]));
        let body = kernel!(|i: usize| {
            let wave = (1..30).map(|k| 1.0 / (i + k) as f32).sum::<f32>();
            bins.atomic(i % 3).fetch_sub(1);
            least.atomic(0).fetch_min(7 + i as i64);
            wave
        });
        Ok((queue.reduce(n, Sum, body)?.get()?, bins.to_vec()?, least.get(0)?))
    });
    assert!((f64::from(total) - (0..n).map(|i| f64::from(wave(i))).sum::<f64>()).abs() < 1e-3);
    assert_eq!((bins[2], least), (5u32.wrapping_sub(6670), 7));
}

#[test]
fn a_failure_names_its_item_and_its_values() {
    let (kind, id, message) = on_all_engines(|queue| {
        let mut out = Buffer::<u32>::zeroed(40 * 50)?;
        let body = kernel!(|[y, x]: [usize; 2]| {
            for k in 0..3 {
                out[y * 50 + x] += k;
                assert!(y != 33 || x != 41 || k != 1, "at {}", out[y * 50 + x] + 6);
            }
        });
        let error = queue.parallel_for([40, 50], body)?.wait().unwrap_err();
        Ok(error.failure().map(|failure| (failure.kind, failure.global_id, failure.message.clone())).unwrap())
    });
    assert_eq!((kind, id, &*message), (FailureKind::Assert, [33, 41, 0], "at 7"));
}

#[test]
fn items_that_take_a_lock_do_not_hang() {
    let count = on_all_engines(|queue| {
        let mut state = Buffer::from([0u32; 2]);
        queue.parallel_for(
            100,
            kernel!(|_| {
                while state.atomic(0).swap(1) == 1 {}
                state.atomic(1).fetch_add(1);
                state.atomic(0).store(0);
            }),
        )?;
        state.get(1)
    });
    assert_eq!(count, 100);
}
