//! A radix sort, lowest byte first. In blocks, each pass counts the digits of each block, scans the counts, and scatters.

use super::blocks::Blocks;
use super::key::{DIGITS, SortKey};
use super::scan::offsets;
use super::{check_lengths, tiles};
use crate::{Buffer, DeviceCopy, Event, Queue, Result, kernel};

/// The bytes in a block, for its counts and offsets to take under 5% of that.
const LEAST_BLOCK: usize = 24 * 2 * DIGITS * size_of::<u64>();

/// Keys, and a value for each; `()` if there are only keys.
pub(super) struct Pairs<'a, K, V> {
    pub keys: &'a mut Buffer<K>,
    pub values: &'a mut Buffer<V>,
}

impl Queue {
    /// Sorts `keys` in ascending order; floats in that of `total_cmp`. Does not block.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let mut keys = Buffer::from([2.5f32, -1.0, f32::INFINITY, 0.0]);
    /// Queue::new()?.sort(&mut keys)?;
    /// assert_eq!(keys.to_vec()?, [-1.0, 0.0, 2.5, f32::INFINITY]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`parallel_for`](Self::parallel_for).
    pub fn sort<K: SortKey>(&self, keys: &mut Buffer<K>) -> Result<Event> {
        // SAFETY: these values have no bytes.
        let mut values = unsafe { Buffer::<()>::uninit(keys.len()) }?;
        self.sort_by_key(keys, &mut values)
    }

    /// Sorts `keys` as [`sort`](Self::sort) does, and moves each element of `values` with the key at its index. Values
    /// with equal keys keep their order. Does not block.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (mut keys, mut values) = (Buffer::from([2i16, -1, 2, 0]), Buffer::from(*b"cadb"));
    /// Queue::new()?.sort_by_key(&mut keys, &mut values)?;
    /// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![-1, 0, 2, 2], b"abcd".to_vec()));
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, and as for [`parallel_for`](Self::parallel_for).
    pub fn sort_by_key<K: SortKey, V: DeviceCopy>(
        &self,
        keys: &mut Buffer<K>,
        values: &mut Buffer<V>,
    ) -> Result<Event> {
        check_lengths(["keys", "values"], [keys.len(), values.len()])?;
        let pairs = Pairs { keys, values };
        if !tiles::suit::<K>(self) {
            // SAFETY: the pass is a permutation.
            unsafe { pairs.passes(self, |place, from, to| pass_in_blocks(self, place, from, to)) }
        } else if const { size_of::<V>() == 0 } {
            tiles::sort::<tiles::ForKeys, _, _>(self, pairs)
        } else {
            tiles::sort::<tiles::ForPairs, _, _>(self, pairs)
        }
    }
}

impl<K: SortKey, V: DeviceCopy> Pairs<'_, K, V> {
    /// Calls `pass` for each digit's place, to move the pairs to a spare copy or back.
    ///
    /// # Safety
    /// `pass` writes every element of its last argument, and reads none.
    pub(super) unsafe fn passes(
        self,
        queue: &Queue,
        mut pass: impl FnMut(u32, &Pairs<'_, K, V>, &mut Pairs<'_, K, V>) -> Result<Event>,
    ) -> Result<Event> {
        // SAFETY: the caller's promise.
        let (mut keys, mut values) = unsafe { (Buffer::uninit(self.keys.len())?, Buffer::uninit(self.keys.len())?) };
        let mut from = Pairs { keys: &mut *self.keys, values: &mut *self.values };
        let mut to = Pairs { keys: &mut keys, values: &mut values };
        let mut event = pass(0, &from, &mut to)?;
        for place in 1..size_of::<K>() as u32 {
            std::mem::swap(&mut from, &mut to);
            event = pass(place, &from, &mut to)?;
        }
        if size_of::<K>() % 2 == 1 {
            queue.copy(&values, self.values)?;
            event = queue.copy(&keys, self.keys)?;
        }
        Ok(event)
    }
}

fn pass_in_blocks<K: SortKey, V: DeviceCopy>(
    queue: &Queue,
    place: u32,
    from: &Pairs<'_, K, V>,
    to: &mut Pairs<'_, K, V>,
) -> Result<Event> {
    let (keys, values) = (&*from.keys, &*from.values);
    let blocks = Blocks::new(queue, keys.len(), LEAST_BLOCK.div_ceil(size_of::<(K, V)>()));
    let offsets = offsets(queue, &count_digits(queue, blocks, place, keys)?)?;
    let row = blocks.count;
    // SAFETY: the offsets give each block as many places for each digit as it has such keys.
    let (mut new_keys, mut new_values) = unsafe { (to.keys.disjoint(), to.values.disjoint()) };
    let scatter = kernel!(|block: usize, start: usize, end: usize| {
        // SAFETY: as above; the block lies in the input, and all four buffers are of one length.
        unsafe {
            let mut next: [usize; DIGITS] = std::array::from_fn(|d| *offsets.get_unchecked(d * row + block) as usize);
            for i in start..end {
                let key = *keys.get_unchecked(i);
                let (digit, at) = (key.digit(place), next[key.digit(place)]);
                next[digit] = at.wrapping_add(1);
                *new_keys.get_unchecked_mut(at) = key;
                *new_values.get_unchecked_mut(at) = *values.get_unchecked(i);
            }
        }
    });
    blocks.each(queue, scatter)
}

/// For each digit, a row with its count in each block.
fn count_digits<K: SortKey>(queue: &Queue, blocks: Blocks, place: u32, keys: &Buffer<K>) -> Result<Buffer<u64>> {
    let row = blocks.count;
    // SAFETY: each block writes all of its column, and no other.
    let mut table = unsafe { Buffer::uninit(DIGITS * row) }?;
    // SAFETY: as above.
    let mut columns = unsafe { table.disjoint() };
    let count = kernel!(|block: usize, start: usize, end: usize| {
        let mut counts = [0u64; DIGITS];
        for i in start..end {
            // SAFETY: the block lies in the input.
            let digit = unsafe { *keys.get_unchecked(i) }.digit(place);
            counts[digit] = counts[digit].wrapping_add(1);
        }
        for (digit, count) in counts.iter().enumerate() {
            // SAFETY: the table has a row for each digit.
            unsafe { *columns.get_unchecked_mut(digit * row + block) = *count };
        }
    });
    blocks.each(queue, count).map(|_| table)
}
