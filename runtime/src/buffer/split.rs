//! Lending a buffer out as disjoint parts, which are buffers themselves.
//!
//! The buffer owns its parts, and joins them when it is next used. So there is no guard to leak.

use std::sync::OnceLock;

use super::Buffer;
use crate::memory::Storage;
use crate::{DeviceCopy, Error, Result};

pub(super) struct Split<T> {
    parts: Vec<Buffer<T>>,
    /// The storages that the parts started with. The program may have put other buffers in their places since.
    lent: Vec<Storage>,
    joined: OnceLock<Storage>,
}

impl<T> Split<T> {
    pub fn joined(&self) -> Option<&Storage> {
        self.joined.get()
    }

    /// The storage of the whole, which was `old` when it was split.
    #[cold]
    pub fn join(&self, old: &Storage) -> &Storage {
        self.joined.get_or_init(|| {
            let parts: Vec<_> = self.parts.iter().map(|part| part.storage().clone()).collect();
            // A part that was moved out lives on in the old memory, so the whole has to leave that.
            let are_own = parts == self.lent;
            let whole = if are_own { old.clone() } else { Storage::scratch(old.bytes(), align_of::<T>()) };
            // SAFETY: the parts are the storage's own, or it is new.
            unsafe { whole.join(parts, are_own) };
            whole
        })
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// Lends the buffer out as the elements before `mid` and the rest. Does not block. See [`Buffer::chunks_mut`].
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (queue, other) = (Queue::new()?, Queue::on(&Device::host())?);
    /// let mut buffer = Buffer::from([1u32, 2, 3]);
    /// let (front, back) = buffer.split_at_mut(1)?;
    /// queue.parallel_for(front.len(), kernel!(|i| front[i] += 10))?;
    /// other.parallel_for(back.len(), kernel!(|i| back[i] *= 2))?;
    /// assert_eq!(buffer.to_vec()?, [11, 4, 6]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `mid` is past the end.
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(&mut Self, &mut Self)> {
        self.check_part(0, mid)?;
        let (front, back) = self.lend([mid, self.len - mid].into_iter()).split_at_mut(1);
        Ok((&mut front[0], &mut back[0]))
    }

    /// Lends the buffer out as parts of `len` elements, of which the last may be shorter. Does not block.
    ///
    /// Each part is a buffer, so different queues, threads and devices can write them at once. They follow the commands
    /// on the whole, and its next use follows theirs. A failed buffer has failed parts, and one failed part fails the
    /// whole. Asking for the same parts again, with no use of the whole in between, leaves them where they are.
    ///
    /// Parts share the buffer's memory on the host. They share it on a device too if they start at a multiple of the
    /// driver's alignment, for which 4096 bytes are ample; others are copied within the device.
    ///
    /// If a part is replaced or swapped, the whole takes what is then in its place, by a copy. It fails if the lengths no
    /// longer add up.
    ///
    /// # Errors
    /// If `len` is zero.
    pub fn chunks_mut(&mut self, len: usize) -> Result<&mut [Self]> {
        if len == 0 {
            return Err(Error::InvalidArgument("a chunk needs at least one element".into()));
        }
        let all = self.len;
        Ok(self.lend((0..all).step_by(len).map(|start| len.min(all - start))))
    }

    /// The parts with these lengths, which add up to the buffer's.
    fn lend(&mut self, lengths: impl Iterator<Item = usize> + Clone) -> &mut [Self] {
        let is_same =
            |split: &Split<T>| split.joined().is_none() && split.parts.iter().map(Self::len).eq(lengths.clone());
        if !self.split.as_deref().is_some_and(is_same) {
            self.storage = self.storage().clone();
            let ranges = lengths.clone().scan(0, |end, len| {
                let start = std::mem::replace(end, *end + len * size_of::<T>());
                Some(start..*end)
            });
            // SAFETY: the ranges are whole elements, one after the other, and each storage goes to one buffer.
            let (parts, lent) = unsafe {
                let lent = self.storage.split(ranges.collect());
                (lent.iter().cloned().zip(lengths).map(|(part, len)| Self::from_storage(part, len)).collect(), lent)
            };
            self.split = Some(Box::new(Split { parts, lent, joined: OnceLock::new() }));
        }
        self.split.as_mut().map_or(&mut [], |split| &mut split.parts)
    }
}
