//! Branches, loops, patterns and closures.

use falx::prelude::*;

const LIMIT: usize = 7;
static PRIMES: [u16; 6] = [2, 3, 5, 7, 11, 13];
const WEIGHTS: &[[f32; 2]] = &[[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]];

#[test]
fn loops_labels_and_early_exits() {
    agrees!(40, |i| {
        let (mut n, mut steps) = (i as u32 + 1, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        let mut found = (0, 0);
        'rows: for a in 1..10 {
            for b in a..=10 {
                if (a + b) % 3 == 0 {
                    continue;
                }
                if b > 8 {
                    continue 'rows;
                }
                if a * b == i {
                    found = (a, b);
                    break 'rows;
                }
            }
        }
        let mut k = 0;
        let root = loop {
            if k * k >= i {
                break k;
            }
            k += 1;
        };
        let class = 'class: {
            if i < 5 {
                break 'class 1;
            }
            let i = i * 2;
            i + 1
        };
        let late;
        if i > 3 && 12 / (i - 3) > 1 || i == 0 {
            late = 1.5f32;
        } else {
            late = -1.0;
        }
        (steps, found, root, class, late)
    });
}

#[test]
fn patterns() {
    agrees!(30, |i| {
        let ranges = match i {
            0 | 1 => 10,
            LIMIT => 20,
            small @ 2..=5 if small % 2 == 0 => small * 100,
            ..20 => 30,
            other => other,
        };
        let pairs = match (i % 3, i as i32 - 15) {
            (0, x) | (1, x @ -5..0) if x != -3 => x,
            (_, -15..=-10) => -1,
            (k, _) => k as i32,
        };
        let [first, .., last] = [i, 1, 2, i * 2];
        let [head, tail @ ..] = [i, i + 1, i + 2];
        let slices = match &PRIMES[..i % 5] {
            [] => 0,
            [only] => *only,
            [a, b] => a + b,
            [_, middle @ .., z] => middle.len() as u16 * z,
        };
        let nested = if let Some(&(a, ref b)) = [(1, 2), (3, 4)].get(i % 3)
            && a > 1
        {
            a + b
        } else {
            0
        };
        let byte = match (i as u8 * 8, i % 2 == 0) {
            (b'a'..=b'z', true) => 1,
            (_, false) => 2,
            _ => matches!(i, 4 | 6 | 8 if i != 6) as u8 * 3,
        };
        (ranges, pairs, first + last, head + tail[1], slices, nested, byte, WEIGHTS[i % 3][i % 2])
    });
}

#[device]
fn halve_twice(x: u32) -> Option<u32> {
    let half = |x: u32| x.is_multiple_of(2).then_some(x / 2);
    let Some(once) = half(x) else { return Some(0) };
    Some(half(once)? + 1)
}

#[device]
fn parse(x: i32) -> Result<u8, i32> {
    let small = if x < 0 { Err(x) } else { Ok(x as u8) }?;
    small.checked_mul(20).ok_or(1000 + x)
}

#[test]
fn options_and_results() {
    agrees!(24, |i| {
        let (a, b) = (halve_twice(i as u32), parse(i as i32 - 4));
        let mut best = None;
        for k in 0..i {
            match best {
                Some((_, score)) if score >= k * 7 % 11 => {}
                _ => best = Some((k, k * 7 % 11)),
            }
        }
        let mut slot = a;
        if let Some(value) = &mut slot {
            *value += 5;
        }
        let taken = slot.take();
        (
            [a.unwrap_or(99), a.map_or(1, |x| x * 2), a.and_then(|x| x.checked_sub(2)).unwrap_or_default()],
            [a.filter(|&x| x > 2).or(Some(7)).unwrap(), a.zip(taken).map(|(x, y)| x * y).unwrap_or_else(|| i as u32)],
            [b.map(i32::from).unwrap_or_else(|e| e), b.map_err(|e| -e).err().unwrap_or(0), b.ok().map_or(0, i32::from)],
            [a.is_some_and(|x| x > 1), b.is_err(), slot.is_none(), a == Some(2), a < taken, a.xor(None).is_some()],
            best.unwrap_or((0, 0)),
        )
    });
}

#[test]
fn closures_capture_as_in_rust() {
    agrees!(9, |i| {
        let mut count = 0;
        let mut bump = |by: usize| {
            count += by;
            count
        };
        let order = [bump(1), bump(i), bump(2)];
        let mut base = i;
        let frozen = move |x: usize| x + base;
        let mut counter = move || {
            base += 1;
            base
        };
        base *= 10;
        let early = |x: usize| {
            if x > 4 {
                return 0;
            }
            x
        };
        (order, count, frozen(1), counter() + counter(), base, early(i))
    });
}

#[test]
fn evaluation_order_is_rusts() {
    agrees!(4, |i| {
        let (mut x, mut table) = (i, [0usize; 8]);
        let sum = x + {
            x += 1;
            x
        };
        table[x] = {
            x += 2;
            x
        };
        let method = x.wrapping_add({
            x = 0;
            1
        });
        let (mut a, mut b) = (1, 2 + i);
        (a, b) = (b, a + b);
        [a, _] = [a * 2, 0];
        (sum, table, method, a, b, x)
    });
}

#[test]
fn macro_hygiene_keeps_variables_apart() {
    macro_rules! with_own_x {
        ($outer:ident, $i:ident, $value:expr) => {
            agrees!(3, |$i| {
                let $outer = $i + 10;
                let x = 1000;
                $value + x
            })
        };
    }
    with_own_x!(x, i, x * 2);
}

#[test]
fn a_guard_is_tried_on_each_way_to_bind() {
    agrees!(5, |i| {
        let mut tried = 0;
        let found = match (Some((i, 2)), 5 - i.max(1)) {
            (Some((x, _) | (_, x)), y)
                if {
                    tried = 10 * tried + x;
                    x + y == 5
                } =>
            {
                10 * x + y
            }
            _ => 99,
        };
        (found, tried)
    });
}

#[test]
fn a_loop_that_compares_a_sum_with_its_term_runs_every_round() {
    macro_rules! rounds {
        ($ty:ty, |$x:ident, $j:ident| $is_over:expr) => {
            agrees!(40, |i| {
                let ($x, mut rounds) = (if i < 20 { i as $ty } else { <$ty>::MAX - i as $ty % 8 }, 0u32);
                for $j in 0..i as $ty % 7 {
                    if $is_over {
                        break;
                    }
                    rounds = rounds * 3 + 1;
                }
                rounds
            })
        };
    }
    rounds!(usize, |x, j| x.checked_add(j).is_none());
    rounds!(u32, |x, j| x.wrapping_add(2 * j) < x);
    rounds!(u8, |x, j| x.wrapping_add(j).checked_sub(x).is_none());
    rounds!(i32, |x, j| if x <= x.wrapping_add(j + 1) { j > 9 } else { true });
    rounds!(i64, |x, j| x > x.wrapping_add(j + 2));
}
