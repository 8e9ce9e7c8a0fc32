//! Cutting a buffer in two for good, and making one from pieces.

use super::{Buffer, byte_length};
use crate::memory::{HostBlock, Storage};
use crate::{DeviceCopy, Result};

impl<T: DeviceCopy> Buffer<T> {
    /// # Safety
    /// The block starts with `len` valid, aligned elements that nothing else uses.
    unsafe fn from_block(block: HostBlock, len: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_storage(Storage::from_block(block, len * size_of::<T>(), align_of::<T>()), len) }
    }

    pub(super) fn concatenate(slices: &[&[T]]) -> Result<Self> {
        let len = slices.iter().fold(0, |len: usize, slice| len.saturating_add(slice.len()));
        let (block, _) = HostBlock::allocate(byte_length::<T>(len)?, align_of::<T>())?;
        let mut next = block.start().cast::<T>();
        // SAFETY: the block is new, aligned, and has room for exactly these slices.
        unsafe {
            for slice in slices {
                next.as_ptr().copy_from_nonoverlapping(slice.as_ptr(), slice.len());
                next = next.add(slice.len());
            }
            Ok(Self::from_block(block, len))
        }
    }

    /// Splits off the elements from `at` on as a buffer of their own, for good. To work on the parts of a buffer that stays
    /// whole, use [`Buffer::split_at_mut`].
    ///
    /// This waits for all commands that use the buffer, and brings it to the host, where the parts go on sharing its
    /// memory. Each device then holds only the parts that it uses.
    ///
    /// ```
    /// let mut front = falx::Buffer::from(vec![1u8, 2, 3]);
    /// let mut back = front.split_off(1)?;
    /// back.write()?.reverse();
    /// front.append(&mut back)?;
    /// assert_eq!(front.to_vec()?, [1, 3, 2]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `at` is past the end, or the buffer has failed.
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        self.check_part(0, at)?;
        let block = self.storage().take_block()?;
        // SAFETY: the two parts are disjoint, and the storage that they come from is idle and is dropped here.
        unsafe {
            let back = Self::from_block(block.skip(at * size_of::<T>()), self.len - at);
            *self = Self::from_block(block, at);
            Ok(back)
        }
    }

    /// Moves all elements of `other` to the end of this buffer, and leaves `other` empty.
    ///
    /// This waits for all commands that use either, and brings both to the host. It copies nothing more if `other` was
    /// [split off](Buffer::split_off) this buffer's end.
    ///
    /// # Errors
    /// If either buffer has failed; both are then left as they were.
    pub fn append(&mut self, other: &mut Self) -> Result<()> {
        let (front, back) = (self.storage().take_block()?, other.storage().take_block()?);
        *self = if front.continues_as(self.storage().bytes(), &back) {
            // SAFETY: the block holds both buffers' elements, and their storages are idle and are dropped here.
            unsafe { Self::from_block(front, self.len + other.len) }
        } else {
            Self::concatenate(&[&self.read()?, &other.read()?])?
        };
        *other = Vec::new().into();
        Ok(())
    }
}

/// An iterator that knows its length is collected into the runtime's own memory, which is aligned to cache lines.
impl<T: DeviceCopy> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut elements = elements.into_iter();
        let (room, most) = elements.size_hint();
        let allocate = || HostBlock::allocate(byte_length::<T>(room).ok()?, align_of::<T>()).ok();
        let Some((block, _)) = (most == Some(room)).then(allocate).flatten() else {
            return Vec::from_iter(elements).into();
        };
        let start = block.start().cast::<T>();
        // SAFETY: the block is new, aligned, and has room for `room` elements, of which `len` are written.
        let (written, len) = unsafe {
            let len = elements.by_ref().take(room).fold(0, |len, element| {
                start.add(len).write(element);
                len + 1
            });
            (std::slice::from_raw_parts(start.as_ptr(), len), len)
        };
        // The iterator may have misstated its length.
        match (len == room).then(|| elements.next()).flatten() {
            Some(more) => written.iter().copied().chain([more]).chain(elements).collect::<Vec<_>>().into(),
            // SAFETY: as above.
            None => unsafe { Self::from_block(block, len) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Misstated(std::ops::Range<u8>);

    impl Iterator for Misstated {
        type Item = u8;

        fn next(&mut self) -> Option<u8> {
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (3, Some(3))
        }
    }

    #[test]
    fn collecting_does_not_trust_the_stated_length() {
        for len in [0, 2, 3, 4, 200] {
            assert_eq!(Buffer::from_iter(Misstated(0..len)).to_vec().unwrap(), Vec::from_iter(0..len));
        }
    }
}
