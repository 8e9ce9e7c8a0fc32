//! Work-groups: barriers, local memory, collectives, sub-groups and atomics.

use falx::prelude::*;
use falx::testing::{each_device, skip};
use falx::{Error, FailureKind, Limit};

fn kind_of(launch: falx::Result<Event>) -> (FailureKind, u32, [u64; 3]) {
    let error = launch.and_then(|event| event.wait()).unwrap_err();
    error.failure().map_or_else(|| panic!("{error}"), |failure| (failure.kind, failure.line, failure.global_id))
}

#[test]
fn ids_follow_the_users_order_of_axes() {
    each_device(|queue| {
        let mut ids = Buffer::<[[usize; 3]; 6]>::zeroed(2 * 6 * 8)?;
        queue.parallel_for(
            NdRange::new([2, 6, 8], [1, 3, 2]),
            kernel!(|item| {
                let [z, y, x] = item.global_id();
                let flat = [item.local_index(), item.local_len(), 0];
                ids[(z * 6 + y) * 8 + x] = [
                    item.local_id(),
                    item.group_id(),
                    item.global_range(),
                    item.local_range(),
                    item.group_range(),
                    flat,
                ];
            }),
        )?;
        assert_eq!(ids.get((6 + 5) * 8 + 7)?, [[0, 2, 1], [1, 1, 3], [2, 6, 8], [1, 3, 2], [2, 2, 4], [5, 6, 0]]);
        Ok(())
    });
}

#[device]
fn tree_sum(item: NdItem<1>, tile: &mut Shared<u32>) -> u32 {
    let (local, mut half) = (item.local_index(), tile.len() / 2);
    while half > 0 {
        item.barrier();
        if local < half {
            tile[local] += tile[local + half];
        }
        half /= 2;
    }
    item.barrier();
    tile[0]
}

#[test]
fn local_memory_starts_as_zeros_and_barriers_work_in_functions() {
    each_device(|queue| {
        let (mut sums, mut tile) = (Buffer::<u32>::zeroed(40)?, Local::new(32));
        queue.parallel_for(
            NdRange::new([40 * 32], [32]),
            kernel!(|item| {
                tile[item.local_index()] += item.global_id()[0] as u32;
                let sum = tree_sum(item, &mut tile);
                if item.local_index() == 0 {
                    sums[item.group_id()[0]] = sum;
                }
            }),
        )?;
        assert!(sums.to_vec()?.into_iter().eq((0..40).map(|group| (32 * group..32 * group + 32).sum::<u32>())));
        Ok(())
    });
}

#[test]
fn groups_compute_together() {
    each_device(|queue| {
        let (values, mut out) = (Buffer::from_iter((0..48).map(|i| i * 7 % 11 - 3)), Buffer::zeroed(48)?);
        queue.parallel_for(
            NdRange::new([2, 24], [2, 6]),
            kernel!(|item| {
                let i = item.group_id()[1] * 12 + item.local_index();
                let (x, pair) = (values[i], item.broadcast((i as u8, i as f32), 5));
                let votes = [item.any(x == 7), item.all(x > -3)];
                out[i] = (item.inclusive_scan(x, Sum), item.exclusive_scan(x, Max), item.reduce(x, Min), pair, votes);
            }),
        )?;
        let values: Vec<i32> = values.to_vec()?;
        for (i, found) in out.to_vec()?.into_iter().enumerate() {
            let (first, group) = (i / 12 * 12, &values[i / 12 * 12..][..12]);
            let before = values[first..i].iter().copied().max().unwrap_or(i32::MIN);
            let (pair, votes) = ((first as u8 + 5, first as f32 + 5.0), [group.contains(&7), !group.contains(&-3)]);
            assert_eq!(
                found,
                (values[first..=i].iter().sum(), before, *group.iter().min().unwrap(), pair, votes),
                "{i}"
            );
        }
        Ok(())
    });
}

#[test]
fn sub_groups_compute_together_whatever_their_size() {
    each_device(|queue| {
        if queue.device().facts().driver == falx::Driver::Rusticl {
            return falx::testing::skip(queue, "its groups have at most 32 items");
        }
        let mut out = Buffer::<([usize; 4], [u64; 4], bool)>::zeroed(200)?;
        queue.parallel_for(
            NdRange::new([200], [100]),
            kernel!(|item| {
                let (sub, [i]) = (item.sub_group(), item.global_id());
                let x = (i as u64) << 30;
                // Only some sub-groups come here, but each as a whole.
                let total = if sub.id() % 2 == 0 { sub.reduce(x, Sum) } else { 0 };
                let results = [total, sub.exclusive_scan(x, Sum), sub.broadcast(x, 0), sub.shuffle(x, sub.lane() + 1)];
                out[i] = ([sub.id(), sub.count(), sub.size(), sub.lane()], results, sub.any(i % 50 == 0));
            }),
        )?;
        let out = out.to_vec()?;
        for (i, ([id, count, size, lane], results, any)) in out.iter().copied().enumerate() {
            let (width, members) = (out[0].0[2], i - lane..i - lane + size);
            assert_eq!([id, count, lane], [i % 100 / width, 100usize.div_ceil(width), i % 100 % width]);
            let sum = |items: std::ops::Range<usize>| items.map(|k| (k as u64) << 30).sum();
            let (total, next) = (if id % 2 == 0 { sum(members.clone()) } else { 0 }, (i + 1).min(members.end - 1));
            assert_eq!(
                results,
                [total, sum(members.start..i), sum(i - lane..i - lane + 1), sum(next..next + 1)],
                "{i}"
            );
            assert_eq!(any, members.into_iter().any(|k| k % 50 == 0));
        }
        Ok(())
    });
}

#[test]
fn a_failure_among_barriers_stops_the_group() {
    each_device(|queue| {
        let (limit, mut tile) = (Buffer::from([40u32]), Local::<u32>::new(16));
        let line = line!() + 5;
        let endless = kernel!(|item: NdItem<1>| {
            let [i] = item.global_id();
            loop {
                item.barrier();
                tile[i % 16] += 100 / (limit[0] * (i != 21) as u32).saturating_sub(tile[i % 16] % 2);
                if i < 16 && item.all(true) {
                    break;
                }
            }
        });
        let outcome = kind_of(queue.parallel_for(NdRange::new([32], [16]), endless));
        assert_eq!(outcome, (FailureKind::DivisionByZero, line, [21, 0, 0]));
        Ok(())
    });
}

#[test]
fn a_barrier_for_part_of_a_group_is_an_error() {
    each_device(|queue| {
        let range = NdRange::new([32], [16]);
        let mut out = Buffer::<u32>::zeroed(32)?;
        let line = line!() + 6;
        let early_return = kernel!(|item: NdItem<1>| {
            let [i] = item.global_id();
            if i >= 30 {
                return;
            }
            item.barrier();
            out[i] = 1;
        });
        let (kind, found, _) = kind_of(queue.parallel_for(range, early_return));
        assert_eq!((kind, found), (FailureKind::DivergentBarrier, line));

        let rounds = kernel!(|item: NdItem<1>| for _ in 0..item.local_index() / 8 + 1 {
            item.barrier()
        });
        assert_eq!(kind_of(queue.parallel_for(range, rounds)).0, FailureKind::DivergentBarrier);

        // A condition that only could differ is no fault.
        let (counts, mut out) = (Buffer::from([2u32, 3]), Buffer::<u32>::zeroed(32)?);
        queue.parallel_for(
            range,
            kernel!(|item| {
                let [i] = item.global_id();
                for _ in 0..counts[i / 16] {
                    item.barrier();
                    if i % 2 == 0 {
                        continue;
                    }
                    out[i] += 1;
                }
            }),
        )?;
        assert_eq!((out.get(0)?, out.get(1)?, out.get(31)?), (0, 2, 3));
        Ok(())
    });
}

#[test]
fn bad_groups_are_refused() {
    each_device(|queue| {
        let (mut tile, mut huge) = (Local::<u8>::new(4), Local::<u8>::new(1 << 30));
        let touch = kernel!(|item: NdItem<1>| tile[item.local_index() % 4] = 1);
        let refusal = |global, local| queue.parallel_for(NdRange::new([global], [local]), &touch).unwrap_err();
        assert!(
            refusal(10, 4).to_string().contains("no whole number of groups")
                && matches!(refusal(4, 0), Error::InvalidArgument(_))
        );
        assert!(matches!(refusal(1 << 20, 1 << 20), Error::Limit { limit: Limit::GroupSize, value: 1_048_576, .. }));
        let too_much = queue.parallel_for(NdRange::new([1], [1]), kernel!(|_| huge[0] = 1)).unwrap_err();
        assert!(matches!(too_much, Error::Limit { limit: Limit::LocalMemory, .. }), "{too_much}");
        assert!(queue.parallel_for(4, kernel!(|i| tile[i] = 1)).unwrap_err().to_string().contains("needs work-groups"));
        assert_eq!(NdRange::covering([10], [4]), NdRange::new([12], [4]));
        Ok(())
    });
}

#[test]
fn atomics_on_buffers_and_local_memory() {
    each_device(|queue| {
        let (mut ints, mut floats) = (Buffer::from([0i32, 5, 0, 0, -1, 0, 0, 0]), Buffer::from([0f32, 1e9, -1e9]));
        let mut count = Local::<u32>::new(1);
        queue.parallel_for(
            NdRange::new([1024], [32]),
            kernel!(|item| {
                let i = item.global_id()[0] as i32;
                ints.atomic(0).fetch_sub(i);
                ints.atomic(1).fetch_min(100 - i);
                ints.atomic(2).fetch_max(i % 77);
                ints.atomic(3).fetch_or(1 << (i % 9));
                ints.atomic(4).fetch_and(!(i & 0xf0));
                ints.atomic(5).fetch_xor(i * 3);
                if ints.atomic(6).compare_exchange(0, 7).is_ok() {
                    ints.atomic(7).fetch_add(1000);
                }
                floats.atomic(0).fetch_add(0.5);
                floats.atomic(1).fetch_min(if i == 3 { f32::NAN } else { i as f32 - 2.5 });
                floats.atomic(2).fetch_max(-(i as f32) - 1.0);
                count.atomic(0).fetch_add(1);
                item.barrier();
                ints.atomic(7).fetch_add((count.atomic(0).load() == 32) as i32);
            }),
        )?;
        let xor = (0..1024).fold(0, |all, i| all ^ (i * 3));
        assert_eq!(ints.to_vec()?, [-523_776, -923, 76, 511, !0xf0, xor, 7, 2024]);
        assert_eq!(floats.to_vec()?, [512.0, -2.5, -1.0]);
        Ok(())
    });
}

#[test]
fn wide_atomics() {
    each_device(|queue| {
        let (mut ints, mut floats) = (Buffer::from([0u64, 0]), Buffer::from([0f64]));
        let launch = queue.parallel_for(
            1000,
            kernel!(|i| {
                ints.atomic(0).fetch_add(1 << 33);
                ints.atomic(1).fetch_max((i as u64) << 40);
                floats.atomic(0).fetch_sub(0.25);
            }),
        );
        if !queue.device().facts().int64_atomics {
            assert!(launch.unwrap_err().to_string().contains("64-bit atomics"));
            return skip(queue, "no 64-bit atomics");
        }
        launch?;
        assert_eq!((ints.to_vec()?, floats.get(0)?), (vec![1000 << 33, 999 << 40], -250.0));
        Ok(())
    });
}
