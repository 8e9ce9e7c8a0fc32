//! Scans. In blocks: total each block, scan the totals, and scan each block from its carry.

use super::blocks::Blocks;
use super::{check_lengths, tiles};
use crate::{Buffer, DeviceCopy, Event, Kernel, Queue, Reduction, Result, Sum, kernel};

/// What a scan computes.
pub(super) struct Scan<'a, T, C> {
    pub identity: T,
    pub combine: &'a C,
    /// Whether an element counts towards its own result.
    pub is_inclusive: bool,
}

impl Queue {
    /// Sets each element of `output` to the elements of `input` up to and with that index, combined. Does not block.
    ///
    /// The operation is one that [`reduce`](Self::reduce) takes. It must be associative, but need not be commutative.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (queue, input, mut output) = (Queue::new()?, Buffer::from([3u32, 0, 4, 0]), Buffer::zeroed(4)?);
    /// queue.inclusive_scan(&input, &mut output, Sum)?;
    /// assert_eq!(output.to_vec()?, [3, 3, 7, 7]);
    /// queue.inclusive_scan(&input, &mut output, Fold::new(0, kernel!(|a: u32, b: u32| if b == 0 { a } else { b })))?;
    /// assert_eq!(output.to_vec()?, [3, 3, 4, 4]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, and as for [`parallel_for`](Self::parallel_for).
    pub fn inclusive_scan<T: DeviceCopy>(
        &self,
        input: &Buffer<T>,
        output: &mut Buffer<T>,
        operation: impl Reduction<T>,
    ) -> Result<Event> {
        scan(self, input, output, operation, true)
    }

    /// Sets each element of `output` to the elements of `input` before that index, combined. Does not block.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (lengths, mut starts) = (Buffer::from([3u32, 1, 4]), Buffer::zeroed(3)?);
    /// Queue::new()?.exclusive_scan(&lengths, &mut starts, Sum)?;
    /// assert_eq!(starts.to_vec()?, [0, 3, 4]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan<T: DeviceCopy>(
        &self,
        input: &Buffer<T>,
        output: &mut Buffer<T>,
        operation: impl Reduction<T>,
    ) -> Result<Event> {
        scan(self, input, output, operation, false)
    }
}

fn scan<T: DeviceCopy>(
    queue: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    operation: impl Reduction<T>,
    is_inclusive: bool,
) -> Result<Event> {
    check_lengths(["input", "output"], [input.len(), output.len()])?;
    let (identity, combine) = operation.parts();
    let scan = Scan { identity, combine: &combine, is_inclusive };
    if tiles::suit::<T>(queue) {
        tiles::scan::<tiles::ForScan, _, _>(queue, input, output, scan)
    } else {
        scan.in_blocks(queue, input, output)
    }
}

/// The sum of the counts before each.
pub(super) fn offsets(queue: &Queue, counts: &Buffer<u64>) -> Result<Buffer<u64>> {
    let (identity, combine) = Reduction::<u64>::parts(&Sum);
    Scan { identity, combine: &combine, is_inclusive: false }.in_new(queue, counts)
}

impl<T: DeviceCopy, C: Kernel<(T, T), T>> Scan<'_, T, C> {
    fn in_new(self, queue: &Queue, input: &Buffer<T>) -> Result<Buffer<T>> {
        // SAFETY: the scan writes every element, and reads none.
        let mut output = unsafe { Buffer::uninit(input.len()) }?;
        self.in_blocks(queue, input, &mut output).map(|_| output)
    }

    /// `output` is as long as `input`.
    fn in_blocks(self, queue: &Queue, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<Event> {
        let (Self { identity, combine, is_inclusive }, blocks) = (self, Blocks::new(queue, input.len(), 1));
        // No block follows the last, so its total is not needed, and the first needs no carry.
        // SAFETY: each block but the last writes its total.
        let mut carries = unsafe { Buffer::uninit(blocks.count - 1) }?;
        if blocks.count > 1 {
            // SAFETY: a block writes at its own number.
            let mut totals = unsafe { carries.disjoint() };
            let total = kernel!(|block: usize, start: usize, end: usize| {
                if let Some(total) = totals.get_mut(block) {
                    // SAFETY: the block lies in the input.
                    *total =
                        (start..end).fold(identity, |sum, i| combine.call((sum, unsafe { *input.get_unchecked(i) })));
                }
            });
            blocks.each(queue, total)?;
            carries = Scan { identity, combine, is_inclusive: true }.in_new(queue, &carries)?;
        }
        // SAFETY: a block writes its own stretch.
        let mut output = unsafe { output.disjoint() };
        let finish = kernel!(|block: usize, start: usize, end: usize| {
            let mut sum = carries.get(block.wrapping_sub(1)).map_or(identity, |carry| *carry);
            for i in start..end {
                // SAFETY: the block lies in both buffers.
                unsafe {
                    let next = combine.call((sum, *input.get_unchecked(i)));
                    *output.get_unchecked_mut(i) = if is_inclusive { next } else { sum };
                    sum = next;
                }
            }
        });
        blocks.each(queue, finish)
    }
}
