//! The optimisations fire, are bounded, and change no result.

use std::time::{Duration, Instant};

use falx::prelude::*;
use falx::testing::{each_device, each_device_with, skip};
use falx::{Explanation, FailureKind};

fn open_indices(explanation: Explanation) -> usize {
    explanation.checks.iter().filter(|check| check.kind == FailureKind::Index && !check.is_proved).count()
}

#[test]
fn indices_are_proved_from_the_launch_and_no_further() {
    each_device(|queue| {
        let (from, bytes) = (Buffer::<f32>::zeroed(300)?, Buffer::<u8>::zeroed(20)?);
        let (mut to, w) = (Buffer::<f32>::zeroed(300)?, 20);
        let stencil = kernel!(|[y, x]: [usize; 2]| {
            let i = y * w + x;
            to[i] = if y > 0 { from[i - w] } else { 0.0 }
                + if x + 1 < w { from[i + 1] } else { 0.0 }
                + from[bytes[x] as usize];
            for (k, value) in from[y * 4..y * 4 + 4].iter().enumerate().rev() {
                to[i] += value * from[(i + k) % 300] + from[(x as i32 - 2).clamp(0, 19) as usize];
            }
        });
        assert_eq!(open_indices(queue.explain([15, 20], &stencil)?), 0);
        assert!(
            open_indices(queue.explain([16, 20], &stencil)?) > 0
                && open_indices(queue.explain([15, 21], &stencil)?) > 0
        );
        queue.parallel_for([15, 20], &stencil)?.wait()?;
        let error = queue.parallel_for([16, 20], &stencil)?.wait().unwrap_err();
        assert!(error.to_string().contains("the len is 300"), "{error}");
        Ok(())
    });
}

#[test]
fn changing_lengths_and_scalars_build_nothing_more() {
    let dump = tempfile::tempdir().unwrap();
    each_device_with(
        |builder| builder.dump(dump.path()),
        |queue| {
            let (before, mut data) = (dump.path().read_dir().unwrap().count(), Buffer::<u32>::zeroed(100)?);
            for n in 1..50 {
                queue.parallel_for(n, kernel!(|i| data[i + n] = (i * n) as u32))?.wait()?;
            }
            assert_eq!(data.get(97)?, 48 * 49);
            assert_eq!(dump.path().read_dir().unwrap().count() - before, usize::from(!queue.device().is_host()));
            Ok(())
        },
    );
}

/// Repeats `round` until its event has been fused from `launches` or more. A busy machine may let the timer in first.
fn until_fused(launches: usize, mut round: impl FnMut() -> falx::Result<Event>) -> falx::Result<()> {
    for _ in 0..3000 {
        if round()?.fusion().is_some_and(|fusion| fusion.launches >= launches) {
            return Ok(());
        }
    }
    panic!("the launches were never fused");
}

#[test]
fn element_wise_launches_fuse_into_a_reduction() {
    let n = 66_001;
    let x = Buffer::from_iter((0..n).map(|i| (i % 97) as f32 * 0.1));
    let round = |queue: &Queue| {
        let mut y = Buffer::<f32>::zeroed(n)?;
        queue.parallel_for(n, kernel!(|i| y[i] = x[i] * 3.3))?;
        queue.parallel_for(n, kernel!(|i| y[i] += x[n - 1 - i]))?;
        let sum = queue.reduce(n, Sum, kernel!(|i| y[i] * y[i]))?;
        Ok::<_, falx::Error>(((sum.get()?, y.to_vec()?), sum.event().clone()))
    };
    each_device(|queue| {
        let (expected, _) = round(&Queue::builder().device(queue.device()).optimize(false).build()?)?;
        until_fused(2, || {
            let (found, event) = round(queue)?;
            assert!(found == expected);
            Ok(event)
        })
    });
}

#[test]
fn a_launch_that_reads_its_neighbours_is_not_fused() {
    each_device(|queue| {
        let n = 66_000;
        let (mut a, mut b) = (Buffer::<u32>::zeroed(n)?, Buffer::<u32>::zeroed(n)?);
        for round in 1..6 {
            queue.parallel_for(n, kernel!(|i| a[i] = round))?;
            assert_eq!(queue.parallel_for(n, kernel!(|i| b[i] = a[(i + 5000) % n]))?.fusion(), None);
            assert!(b.read()?.iter().all(|&value| value == round));
        }
        Ok(())
    });
}

#[test]
fn small_launches_run_as_a_list() {
    each_device(|queue| {
        if queue.device().is_host() {
            return skip(queue, "the host runs a small launch at once");
        }
        let (mut a, mut b, mut model) = (Buffer::<u32>::zeroed(300)?, Buffer::<u32>::zeroed(300)?, vec![0u32; 300]);
        until_fused(16, || {
            let mut events = Vec::new();
            for step in 0..40u32 {
                queue.parallel_for(300, kernel!(|i| b[i] = a[299 - i].wrapping_mul(3) ^ step))?;
                events.push(queue.parallel_for(290, kernel!(|i| a[i] = b[i + 10].wrapping_add(i as u32)))?);
            }
            for step in 0..40 {
                let mixed: Vec<_> = model.iter().rev().map(|value| value.wrapping_mul(3) ^ step).collect();
                (0..290).for_each(|i| model[i] = mixed[i + 10].wrapping_add(i as u32));
            }
            assert_eq!(a.to_vec()?, model);
            Ok(events.swap_remove(events.iter().position(|event| event.fusion().is_some()).unwrap_or(0)))
        })
    });
}

#[test]
fn a_held_launch_starts_without_another_call() {
    each_device(|queue| {
        if queue.device().facts().usm.is_empty() && !queue.device().is_host() {
            return skip(queue, "no memory that the host can watch");
        }
        let mut flag = Buffer::<u32>::usm(queue, falx::Usm::Host, 1 << 16)?;
        let watched = flag.read()?.as_ptr();
        for round in 1..4 {
            queue.parallel_for(1 << 16, kernel!(|i| flag[i] = round))?;
            let start = Instant::now();
            // SAFETY: the memory lives, and stays where it is.
            while unsafe { watched.read_volatile() } != round {
                assert!(start.elapsed() < Duration::from_secs(60), "the launch never started");
                std::thread::yield_now();
            }
            queue.wait()?;
        }
        Ok(())
    });
}

#[test]
fn wide_items_and_private_tallies_cover_every_index() {
    each_device(|queue| {
        let n = 20_011;
        let (bytes, mut wide) =
            (Buffer::from_iter((0..n).map(|i| (i * 7 % 251) as u8)), Buffer::from(vec![1u16; n + 9]));
        queue.parallel_for(n, kernel!(|i| wide[i] = wide[i].wrapping_add(bytes[i] as u16 * 2)))?;
        assert!(wide.to_vec()?.into_iter().eq(bytes.read()?.iter().map(|&byte| 1 + byte as u16 * 2).chain([1; 9])));

        let (mut counts, mut least) = (Buffer::from([5i32; 256]), Buffer::from([u32::MAX; 3]));
        queue.parallel_for(
            [2, n],
            kernel!(|[y, x]| {
                counts.atomic(bytes[x] as usize).fetch_sub(y as i32 + 1);
                least.atomic(y).fetch_min(x as u32 ^ 40_000);
            }),
        )?;
        let mut expected = [5; 256];
        bytes.read()?.iter().for_each(|&byte| expected[byte as usize] -= 3);
        let lowest = (0..n as u32).map(|x| x ^ 40_000).min().unwrap();
        assert_eq!((counts.to_vec()?, least.to_vec()?), (expected.to_vec(), vec![lowest, lowest, u32::MAX]));
        Ok(())
    });
}
