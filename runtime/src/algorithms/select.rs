//! Stream compaction. In blocks: mark and count what is kept, scan the counts, and copy what is marked.

use super::blocks::{ALIGNMENT, Blocks};
use super::scan::offsets;
use super::{check_lengths, tiles};
use crate::{Buffer, DeviceCopy, Event, Kernel, Queue, Reduced, Result, kernel};

/// The elements that one word of marks stands for. No word is shared between blocks.
const MARKS: usize = u64::BITS as usize;
const _: () = assert!(ALIGNMENT.is_multiple_of(MARKS));

impl Queue {
    /// Copies the elements of `input` that `keep` accepts to the start of `output`, in order, and gives their number.
    ///
    /// The rest of `output` is left as it was. This does not block, and the number stays on the device, where a later
    /// kernel reads it as `*count`. `keep` may be asked about an element more than once.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (input, mut output, least) = (Buffer::from([5, -2, 7, 0]), Buffer::zeroed(4)?, 1);
    /// let count = Queue::new()?.select(&input, &mut output, kernel!(|x: i32| x >= least))?.get()?;
    /// assert_eq!(output.read()?[..count], [5, 7]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, and as for [`parallel_for`](Self::parallel_for).
    pub fn select<T: DeviceCopy>(
        &self,
        input: &Buffer<T>,
        output: &mut Buffer<T>,
        keep: impl Kernel<T, bool>,
    ) -> Result<Reduced<usize>> {
        check_lengths(["input", "output"], [input.len(), output.len()])?;
        // SAFETY: both forms write the count.
        let mut count = unsafe { Buffer::uninit(1) }?;
        let event = if tiles::suit::<T>(self) {
            tiles::select::<tiles::ForSelect, _>(self, input, output, &mut count, keep)
        } else {
            in_blocks(self, input, output, &mut count, keep)
        };
        Ok(Reduced::counted(count, event?))
    }
}

/// `output` is as long as `input`.
fn in_blocks<T: DeviceCopy>(
    queue: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    count: &mut Buffer<u64>,
    keep: impl Kernel<T, bool>,
) -> Result<Event> {
    let (len, blocks) = (input.len(), Blocks::new(queue, input.len(), 1));
    // SAFETY: the first launch writes all of both.
    let (mut marks, mut counts) = unsafe { (Buffer::uninit(len.div_ceil(MARKS))?, Buffer::uninit(blocks.count)?) };
    // SAFETY: a block writes its own marks and its own count.
    let (mut new_marks, mut new_counts) = unsafe { (marks.disjoint(), counts.disjoint()) };
    let mark = kernel!(|block: usize, start: usize, end: usize| {
        let mut kept = 0u64;
        for word in start / MARKS..end.div_ceil(MARKS) {
            let (first, mut bits) = (word * MARKS, 0u64);
            for k in 0..MARKS.min(end - first) {
                // SAFETY: the block lies in the input.
                bits |= u64::from(keep.call(unsafe { *input.get_unchecked(first + k) })) << k;
            }
            // SAFETY: there is a word for each stretch of the input.
            unsafe { *new_marks.get_unchecked_mut(word) = bits };
            kept += u64::from(bits.count_ones());
        }
        new_counts[block] = kept;
    });
    blocks.each(queue, mark)?;

    let offsets = offsets(queue, &counts)?;
    // SAFETY: a block writes as many elements from its offset on as it has counted, and only the last writes the count.
    let (mut output, mut count) = unsafe { (output.disjoint(), count.disjoint()) };
    let gather = kernel!(|block: usize, start: usize, end: usize| {
        let mut next = offsets[block] as usize;
        for word in start / MARKS..end.div_ceil(MARKS) {
            // SAFETY: only elements of the input are marked, and none moves up.
            unsafe {
                let mut bits: u64 = *marks.get_unchecked(word);
                while bits != 0 {
                    *output.get_unchecked_mut(next) =
                        *input.get_unchecked(word * MARKS + bits.trailing_zeros() as usize);
                    (next, bits) = (next + 1, bits & (bits - 1));
                }
            }
        }
        if end == len {
            count[0] = next as u64;
        }
    });
    blocks.each(queue, gather)
}
