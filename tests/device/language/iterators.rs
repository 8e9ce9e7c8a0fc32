//! Iterators over ranges, arrays and slices.

use falx::prelude::*;

const DATA: [i32; 9] = [3, -1, 4, 1, -5, 9, 2, -6, 4];

/// Depends on the order of the items too.
#[device]
fn digest(items: impl Iterator<Item = i32>) -> i32 {
    items.fold(1, |all, item| all.wrapping_mul(31).wrapping_add(item))
}

#[test]
fn adapters() {
    agrees!(10, |i| {
        let (data, n) = (&DATA[..i], i as i32);
        [
            digest((0..n).rev()),
            digest((-3..n).step_by(3).rev()),
            digest((n..5).rev().step_by(2).skip(1)),
            digest((250..=255u8).map(i32::from).take(i)),
            digest((n..).take_while(|k| k * k < 40)),
            digest(data.iter().enumerate().rev().map(|(k, x)| k as i32 * x)),
            digest(data.iter().zip(&DATA[3..]).map(|(a, b)| a - b).rev()),
            digest(data.iter().filter(|&&x| x > 0).enumerate().skip(1).step_by(2).map(|(k, &x)| k as i32 + x)),
            digest(data.iter().copied().skip_while(|x| *x > 0).chain([7, 8]).zip(1..).map(|(x, k)| x * k)),
            digest(data.iter().filter_map(|x| 12i32.checked_div(x - 1)).take(4)),
            digest(data.chunks(4).map(|chunk| chunk.iter().sum())),
            digest(data.chunks_exact(2).chain(data.windows(3)).map(|part| part[0] * part[part.len() - 1])),
            digest(DATA.into_iter().rev().skip(i)),
        ]
    });
}

#[test]
fn consumers() {
    agrees!(10, |i| {
        let data = &DATA[..i];
        let mut rest = data.iter();
        let first_negative = rest.find(|x| **x < 0).copied();
        (
            [data.iter().any(|&x| x > 4), data.iter().all(|x| x.abs() < 5), (2..5).contains(&i)],
            [data.iter().sum::<i32>(), data.iter().product(), first_negative.unwrap_or(0), *rest.next().unwrap_or(&0)],
            [data.iter().min(), data.iter().max(), data.iter().last(), rest.nth(1)]
                .map(|found| found.map_or(-99, |x| *x)),
            [data.iter().filter(|x| **x < 0).count(), data.iter().position(|&x| x == 4).unwrap_or(99), rest.len()],
            data.iter().enumerate().max_by_key(|(_, x)| x.abs() / 2).map_or(99, |(k, _)| k),
            data.iter().map(|&x| x as f32).min_by(|a, b| a.total_cmp(b)).unwrap_or(0.5),
            data.iter().map(|&x| x as f32 * 0.1).sum::<f32>(),
            (
                data.iter().copied().reduce(i32::max).unwrap_or(0),
                data.iter().find_map(|&x| u8::try_from(-x).ok()).unwrap_or(0),
            ),
        )
    });
}

#[device]
struct Countdown(i32);

#[device]
impl Iterator for Countdown {
    type Item = i32;

    fn next(&mut self) -> Option<Self::Item> {
        self.0 -= 1;
        (self.0 >= 0).then_some(self.0)
    }
}

#[test]
fn mutation_and_iterators_of_ones_own() {
    agrees!(6, |i| {
        let mut values = DATA;
        for (k, value) in values.iter_mut().enumerate().skip(i) {
            *value *= k as i32;
        }
        values.chunks_mut(2).for_each(|pair| pair[0] += 1);
        let mut total = 0;
        for value in &mut values[..i] {
            total += *value;
            *value = total;
        }
        for k in Countdown(i as i32) {
            total += k;
        }
        (values, total, digest(Countdown(i as i32).map(|k| k * 3)))
    });
}

#[test]
fn nested_iterators_and_stored_ranges() {
    agrees!(5, |i| {
        let pairs = (0..i).flat_map(|y| (y..=3).map(move |x| 10 * y + x)).fold(0, |all, each| all * 3 + each);
        let rows = [[1, 2, 3, 4, 5], [i; 5]];
        let cells = rows.iter().flatten().chain([None, Some(i)].iter().flatten()).fold(0, |all, each| all * 2 + each);
        let (mut bytes, mut open) = (252 + i as u8 % 4..=255, 7u8..);
        let taken = [bytes.next(), bytes.next(), open.nth(i), open.next()].map(|each| each.unwrap_or(0));
        (pairs, cells, taken, bytes.count(), i.checked_sub(2).into_iter().zip(3u32..).count())
    });
}

#[test]
fn sorting_and_searching() {
    agrees!(7, |i| {
        let (mut numbers, mut floats) = ([5, i, 3, 3, 9, 0, 6 - i], [0.5, -(i as f32), 2.0]);
        let mut by_key = numbers;
        numbers.sort_unstable();
        floats.sort_by(f32::total_cmp);
        by_key[1..].sort_by_key(|each| each % 3);
        (numbers, floats, by_key, numbers.binary_search(&(i + 1)).unwrap_or_else(|k| 100 + k))
    });
}
