//! A name means on a device what it means to rustc.

use std::ops::{Index, IndexMut};

use falx::prelude::*;
use falx::testing::each_device;

#[device]
trait Vector {
    fn len(&self) -> f32;
    fn abs(&self) -> f32;
}

#[device]
impl Vector for [f32; 2] {
    fn len(&self) -> f32 {
        self[0] + self[1]
    }

    fn abs(&self) -> f32 {
        self[0].abs() + (self[1] - 1.0).abs()
    }
}

#[device]
impl Vector for f32 {
    fn len(&self) -> f32 {
        self.abs()
    }

    fn abs(&self) -> f32 {
        *self + 100.0
    }
}

/// It has the name of one of std's types.
#[device]
struct Range {
    left: u32,
    step: u32,
}

#[device]
impl Iterator for Range {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.left = self.left.checked_sub(self.step)?;
        Some(self.left)
    }
}

#[test]
fn own_methods_and_types_with_the_names_of_stds() {
    agrees!(3, |i| {
        let x = -(i as f32);
        ([x, 4.0].len(), [x, 4.0].abs(), x.len(), [x; 3].len(), Range { left: 9, step: i as u32 + 1 }.sum::<u32>())
    });
}

#[derive(Clone, Copy, DeviceCopy)]
enum Axis {
    X,
    Y,
}

#[device]
impl Index<Axis> for [u32; 2] {
    type Output = u32;

    fn index(&self, axis: Axis) -> &u32 {
        &self[axis as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, DeviceCopy)]
struct Counted {
    rows: [[u32; 2]; 2],
    writes: u32,
}

#[device]
impl Index<usize> for Counted {
    type Output = [u32; 2];

    fn index(&self, row: usize) -> &[u32; 2] {
        &self.rows[row.min(1)]
    }
}

#[device]
impl IndexMut<usize> for Counted {
    fn index_mut(&mut self, row: usize) -> &mut [u32; 2] {
        self.writes += 1;
        &mut self.rows[row % 2]
    }
}

#[test]
fn index_mut_is_not_index() {
    agrees!(4, |i| {
        let mut table = Counted::default();
        table[i] = [1, 2];
        table[i + 1][0] += 5;
        table[0].swap(0, 1);
        let [ref mut first, _] = table[i];
        *first += 10;
        (table, table[i][Axis::X], table[0][Axis::Y])
    });
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
enum Fault {
    Odd(u8),
    Large,
}

#[device]
impl From<u8> for Fault {
    fn from(byte: u8) -> Self {
        Self::Odd(byte)
    }
}

#[device]
fn half(byte: u8) -> Result<u8, u8> {
    if byte % 2 == 0 { Ok(byte / 2) } else { Err(byte) }
}

#[device]
fn quarter(byte: u8) -> Result<u8, Fault> {
    let small = (byte < 6).then_some(byte).ok_or(Fault::Large)?;
    Ok(half(half(small)?)?)
}

#[device]
fn widened(byte: u8) -> Result<u8, f32> {
    Ok(half(byte)? + 1)
}

#[test]
fn conversions_by_question_mark_and_between_tuples_and_arrays() {
    agrees!(8, |i| {
        let (tuple, array): ((usize, usize), [usize; 3]) = ([i, 2].into(), (1, i, 3).into());
        let code = quarter(i as u8).unwrap_or_else(|fault| if let Fault::Odd(byte) = fault { 100 + byte } else { 200 });
        (code, widened(i as u8).map_or_else(|error| error + 0.5, f32::from), tuple, array)
    });
}

#[test]
fn a_macros_variables_are_not_its_callers() {
    macro_rules! fill {
        ($queue:ident, $out:ident, $value:expr) => {{
            let step = 10;
            $queue.parallel_for(
                2,
                kernel!(|i| {
                    let base = i * step;
                    $out[i] = base + $value;
                }),
            )
        }};
    }
    each_device(|queue| {
        let (mut out, step, base) = (Buffer::zeroed(2)?, 1, 200);
        fill!(queue, out, step + base)?;
        assert_eq!(out.to_vec()?, [201, 211]);
        Ok(())
    });
}
