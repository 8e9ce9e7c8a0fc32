//! Structs, enums, arrays and references, as variables and in buffers.

use falx::prelude::*;
use falx::testing::each_device;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, DeviceCopy)]
struct Padded {
    flag: bool,
    wide: u64,
    pair: (u8, f32),
    row: [i16; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(u8)]
enum Shape {
    Empty = 3,
    Circle(f32),
    Box { size: [u16; 2], wide: u64 } = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C)]
enum CShape {
    Byte(u8),
    Wide(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceCopy)]
#[repr(i16)]
enum Level {
    High = 5,
    Low = -2,
    Next,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Meters<T>(T);

const SHAPES: [Shape; 3] = [Shape::Empty, Shape::Circle(1.5), Shape::Box { size: [2, 3], wide: 1 << 40 }];

#[test]
fn structs_keep_the_hosts_layout() {
    agrees!(6, |i| {
        let mut value = Padded { wide: 1 << (30 + i), pair: (i as u8, 0.5), ..Padded::default() };
        value.row[i % 3] = -7;
        value.flag = value.pair.0 > 2;
        let Padded { pair: (small, _), row, .. } = value;
        let other = Padded { wide: 1 << 33, ..value };
        (value, small, row, value == other, value < other, value != Padded::default(), Meters(i as f32).0)
    });
}

#[test]
fn enums_keep_the_hosts_layout() {
    agrees!(9, |i| {
        let mut shape = SHAPES[i % 3];
        match &mut shape {
            Shape::Circle(radius) => *radius *= i as f32,
            Shape::Box { size: [_, h], .. } if i > 4 => *h += 1,
            other => *other = if i == 0 { Shape::Circle(9.0) } else { Shape::Empty },
        }
        let level = [Level::High, Level::Low, Level::Next][i / 3];
        let c = if i % 2 == 0 { CShape::Byte(i as u8) } else { CShape::Wide(u64::MAX - i as u64) };
        (shape, shape == SHAPES[i % 3], level, level as i32, level < Level::Next, c)
    });
}

#[test]
fn enums_are_read_from_buffers_and_captures() {
    each_device(|queue| {
        let (mut shapes, mut areas) = (Buffer::from(SHAPES), Buffer::<f32>::zeroed(3)?);
        let (scale, extra) = (Some(2.0f32), Shape::Circle(0.25));
        queue.parallel_for(
            3,
            kernel!(|i| {
                areas[i] = scale.unwrap_or(1.0)
                    * match shapes[i] {
                        Shape::Empty => 0.5,
                        Shape::Circle(radius) => radius,
                        Shape::Box { size: [w, h], .. } => (w * h) as f32,
                    };
                if shapes[i] == Shape::Empty {
                    shapes[i] = extra;
                }
            }),
        )?;
        assert_eq!(areas.to_vec()?, [1.0, 3.0, 12.0]);
        assert_eq!(shapes.to_vec()?, [extra, SHAPES[1], SHAPES[2]]);

        let torn = queue.parallel_for(3, kernel!(|i| shapes[i / 2] = SHAPES[i])).unwrap_err();
        assert!(torn.to_string().contains("two work-items may touch the same one"), "{torn}");
        let mut options = Buffer::from(vec![Some(1u8)]);
        let mut options = options.view_mut([1, 1])?;
        let unknown = queue.parallel_for(1, kernel!(|i| options[[0, i]] = None)).unwrap_err();
        assert!(unknown.to_string().contains("does not tell the layout of `Option`"), "{unknown}");
        Ok(())
    });
}

#[device]
fn advance(rest: &mut &[u32]) -> u32 {
    let (first, tail) = rest.split_first().unwrap();
    *rest = tail;
    *first
}

#[device]
fn double(value: &mut u32) -> u32 {
    let old = *value;
    *value *= 2;
    old
}

#[test]
fn references_and_slices() {
    agrees!(8, |i| {
        let (mut a, mut b) = (1, 2);
        *if i % 2 == 0 { &mut a } else { &mut b } += 10;
        let (mut front, mut back) = ([1u32; 6], [i as u32; 6]);
        let (mut from, mut to) = (&mut front, &mut back);
        for step in 0..i {
            to[step % 6] = from[(step + 1) % 6] + 1;
            std::mem::swap(&mut from, &mut to);
        }
        let mut last = &mut to[5];
        #[allow(clippy::needless_borrow, reason = "the coercion is under test")]
        let old = double(&mut last);
        let mut rest = &front[i % 3..];
        let two = advance(&mut rest) + advance(&mut rest);
        let mut grid = [[0u8; 5]; 3];
        grid[i % 3][1..=2].fill(i as u8);
        grid[0].swap(1, 4);
        grid[1].reverse();
        let (left, right) = grid[2].split_at_mut(2);
        left.copy_from_slice(&right[..2]);
        let copy = grid;
        grid[0][0] = 99;
        let sorted = [1, 3, 5, 7, 9];
        (
            a + b,
            front,
            back,
            old + two + rest.len() as u32,
            copy,
            grid[0],
            sorted.partition_point(|&x| x < i),
            sorted.contains(&i),
        )
    });
}

#[test]
fn views_check_each_axis() {
    each_device(|queue| {
        let (source, mut target) = (Buffer::from_iter(0..24u32), Buffer::<u32>::zeroed(12)?);
        let (cube, mut rows) = (source.view([2, 3, 4])?, target.pitched_view_mut([3, 2], [3, 4])?);
        queue.parallel_for(
            rows.shape(),
            kernel!(|[y, x]| {
                rows[[y, x]] = cube[[x, y, 3]] + cube.get([x, y + 1, 0]).copied().unwrap_or(100);
            }),
        )?;
        queue.parallel_for(3, kernel!(|y| rows.row_mut(y).reverse()))?;
        let outside = queue.parallel_for(1, kernel!(|y| rows[[y, 2]] = 0))?.wait().unwrap_err();
        assert!(outside.to_string().contains("the len is 2 but the index is 2"), "{outside}");
        target.accept_contents()?;
        assert_eq!(target.to_vec()?, [31, 7, 0, 0, 39, 15, 0, 0, 123, 111, 0, 0]);
        assert!(source.view([5, 5]).is_err() && source.pitched_view([2, 5], [2, 4]).is_err());
        Ok(())
    });
}

#[test]
fn foreign_plain_data_is_copied() {
    each_device(|queue| {
        let (from, fill) = (Buffer::from([1u128 << 100, 7].map(falx::Plain)), falx::Plain(u128::MAX - 1));
        let mut to = Buffer::zeroed(3)?;
        queue.parallel_for(3, kernel!(|i| to[i] = from.get(i).copied().unwrap_or(fill)))?;
        assert_eq!(to.to_vec()?, [1 << 100, 7, u128::MAX - 1].map(falx::Plain));
        Ok(())
    });
}
