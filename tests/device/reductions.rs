//! `Queue::reduce`.

use std::ops::Add;

use falx::prelude::*;
use falx::testing::each_device;

#[test]
fn every_index_counts_once_and_the_body_may_write() {
    each_device(|queue| {
        for n in [0, 1, 15, 1024, 70_001] {
            let mut visits = Buffer::<u8>::zeroed(n)?;
            let total = queue.reduce(
                n,
                Sum,
                kernel!(|i| {
                    visits[i] += 1;
                    i + 1
                }),
            )?;
            assert_eq!(total.get()?, n * (n + 1) / 2);
            assert!(visits.to_vec()?.iter().all(|&count| count == 1));
        }
        for shape @ [d, h, w] in [[2, 3, 5], [1, 7, 20_011], [40, 50, 3]] {
            let total = queue.reduce(
                shape,
                (Sum, Max, Min),
                kernel!(|[z, y, x]| ((z * h + y) * w + x, [z, y], x as i32 - 1)),
            )?;
            assert_eq!(total.get()?, (d * h * w * (d * h * w - 1) / 2, [d - 1, h - 1], -1));
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
struct Moments {
    count: u16,
    sum: f32,
}

#[device]
impl Add for Moments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }
}

#[test]
fn structs_options_and_operations_of_ones_own() {
    each_device(|queue| {
        let (values, modulus) = (Buffer::from_iter((0..500).map(|i| (i * 37 % 101) as f32)), 1009);
        let moments = queue.reduce([20, 25], Sum, kernel!(|[y, x]| Moments { count: 1, sum: values[y * 25 + x] }))?;
        let mean = values.to_vec()?.iter().sum::<f32>() / 500.0;
        let earliest =
            Fold::new(None, kernel!(|a: Option<usize>, b: Option<usize>| a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b)));
        let first = queue.reduce(
            500,
            earliest,
            kernel!(|i| {
                let Moments { count, sum } = *moments;
                (values[i] > sum / count as f32).then_some(i)
            }),
        )?;
        assert_eq!(first.get()?, values.to_vec()?.iter().position(|&x| x > mean));
        let factorial =
            queue.reduce(100, Fold::new(1u32, kernel!(|a, b| a * b % modulus)), kernel!(|i| i as u32 + 1))?;
        assert_eq!(factorial.get()?, (1..=100).fold(1, |all, k| all * k % modulus));
        assert_eq!(queue.reduce(10, Product, kernel!(|i| i as i64 + 1))?.get()?, 3_628_800);
        Ok(())
    });
}

#[test]
fn a_float_sum_is_accurate_and_the_same_each_time() {
    each_device(|queue| {
        let values = Buffer::from_iter((0..100_003).map(|i| (i as f32 * 0.37).sin() + 0.1));
        let sums = (0..4).map(|_| queue.reduce(values.len(), Sum, kernel!(|i| values[i]))?.get());
        let sums = sums.collect::<falx::Result<Vec<f32>>>()?;
        let exact: f64 = values.read()?.iter().map(|&x| f64::from(x)).sum();
        assert!(sums.iter().all(|sum| *sum == sums[0]) && (f64::from(sums[0]) / exact - 1.0).abs() < 1e-5, "{sums:?}");
        Ok(())
    });
}

#[test]
fn a_failure_names_its_index_and_spoils_the_result() {
    each_device(|queue| {
        let divisors = Buffer::from_iter((0..5000).map(|i| u32::from(i != 4321)));
        let total = queue.reduce([50, 100], Sum, kernel!(|[y, x]| 7 / divisors[y * 100 + x]))?;
        let mut out = Buffer::<u32>::zeroed(1)?;
        queue.parallel_for(1, kernel!(|i| out[i] = *total))?;
        for error in [total.get().unwrap_err(), out.get(0).unwrap_err()] {
            assert_eq!(error.failure().map(|failure| failure.global_id), Some([43, 21, 0]), "{error}");
        }
        Ok(())
    });
}
