//! Buffers: arrays that any device can use.

mod guard;
#[cfg(feature = "ndarray")]
mod ndarray;
mod parts;
mod split;

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

use falx_plugin::{MemoryKind, NativeHandle, UsmSupport};

pub use guard::{ReadGuard, WriteGuard};

use self::split::Split;
use crate::memory::{Access, Storage};
use crate::{DeviceCopy, Error, Queue, Result};

/// An array that kernels on any device, and the host, can use.
///
/// A buffer belongs to no device: its data moves when it is needed, and not at all where the device shares the host's
/// memory. Reading it on the host waits for the commands that write it. It may be dropped while commands use it.
///
/// If a command that writes the buffer fails, the buffer fails too: reads return that error, and commands that use it
/// are skipped. Replacing all of it clears the failure, as does [`Buffer::accept_contents`].
///
/// ```
/// let mut buffer = falx::Buffer::from(vec![1u32, 2, 3]);
/// buffer.write()?[0] = 7;
/// assert_eq!(*buffer.read()?, [7, 2, 3]);
/// # Ok::<(), falx::Error>(())
/// ```
pub struct Buffer<T> {
    /// Out of date while there is a split: use [`Buffer::storage`].
    storage: Storage,
    split: Option<Box<Split<T>>>,
    len: usize,
    elements: PhantomData<T>,
}

/// The kinds of unified shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usm {
    /// On the device, and copied when the host reads it.
    Device,
    /// On the host, where the device's kernels reach it without a copy.
    Host,
    /// Moved between the two by the driver.
    Shared,
}

fn byte_length<T>(len: usize) -> Result<usize> {
    len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory { bytes: len as u128 * size_of::<T>() as u128 })
}

impl<T: DeviceCopy> Buffer<T> {
    /// # Safety
    /// The storage belongs to no other buffer, is aligned for `T`, and will hold `len` valid elements whenever its last
    /// write has ended.
    pub(crate) unsafe fn from_storage(storage: Storage, len: usize) -> Self {
        Self { storage, split: None, len, elements: PhantomData }
    }

    fn zeroed_by(len: usize, allocate: impl FnOnce(usize, usize) -> Result<Storage>) -> Result<Self> {
        const { assert!(T::ZEROABLE, "zero is not a valid value of this type; make the buffer from a vector") };
        // SAFETY: the storage is new, and holds zeros, which are valid.
        Ok(unsafe { Self::from_storage(allocate(byte_length::<T>(len)?, align_of::<T>())?, len) })
    }

    /// A buffer of zeros. Its memory is not touched until it is used.
    ///
    /// # Errors
    /// If the host cannot reserve so much.
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::zeroed_by(len, Storage::zeroed)
    }

    /// A buffer from the pool, with whatever its memory held. It is allocated only on the device that first uses it.
    ///
    /// # Errors
    /// If its size in bytes is past `usize`.
    ///
    /// # Safety
    /// No element is read, by a kernel or on the host, before it is written.
    pub unsafe fn uninit(len: usize) -> Result<Self> {
        // SAFETY: the storage is new, and the caller answers for its contents.
        Ok(unsafe { Self::from_storage(Storage::scratch(byte_length::<T>(len)?, align_of::<T>()), len) })
    }

    /// A buffer of zeros whose host side is pinned for the queue's device, so that transfers are fastest and overlap
    /// with kernels. Pinned memory cannot be swapped out.
    ///
    /// # Errors
    /// If the driver cannot allocate so much.
    pub fn pinned(queue: &Queue, len: usize) -> Result<Self> {
        match queue.opened().filter(|device| !device.shares_host_memory) {
            Some(device) => {
                Self::zeroed_by(len, |bytes, align| Storage::zeroed_in(device, MemoryKind::Pinned, bytes, align))
            }
            None => Self::zeroed(len),
        }
    }

    /// A buffer of zeros in unified shared memory of the queue's device. It works like any other buffer, on any device.
    /// On the host device, every kind is ordinary memory.
    ///
    /// # Errors
    /// If the device lacks that kind, or cannot allocate so much.
    pub fn usm(queue: &Queue, kind: Usm, len: usize) -> Result<Self> {
        let Some(device) = queue.opened() else { return Self::zeroed(len) };
        let (needed, kind, name) = match kind {
            Usm::Device => (UsmSupport::DEVICE, MemoryKind::UsmDevice, "device allocations (USM)"),
            Usm::Host => (UsmSupport::HOST, MemoryKind::UsmHost, "host allocations (USM)"),
            Usm::Shared => (UsmSupport::SHARED, MemoryKind::UsmShared, "shared allocations (USM)"),
        };
        if !device.facts.usm.contains(needed) {
            return Err(queue.device().unsupported(name));
        }
        Self::zeroed_by(len, |bytes, align| Storage::zeroed_in(device, kind, bytes, align))
    }

    /// Waits for the buffer's writers, and lends its elements to the host.
    ///
    /// # Errors
    /// If the buffer has failed.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        let start = self.storage().map(Access::Read)?;
        // SAFETY: the elements are on the host, and the borrow keeps writes from being submitted.
        Ok(ReadGuard(unsafe { std::slice::from_raw_parts(start.cast().as_ptr(), self.len) }))
    }

    /// Waits for all commands that use the buffer, and lends its elements to the host to change.
    ///
    /// # Errors
    /// If the buffer has failed.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        let start = self.storage().map(Access::Write)?;
        // SAFETY: the elements are on the host, no command uses them, and the borrow keeps it so.
        Ok(WriteGuard(unsafe { std::slice::from_raw_parts_mut(start.cast().as_ptr(), self.len) }))
    }

    /// Waits for the buffer's writers, and copies its elements out.
    ///
    /// # Errors
    /// If the buffer has failed.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (mut vec, bytes) = (Vec::<T>::new(), self.storage().bytes());
        vec.try_reserve_exact(self.len).map_err(|_| Error::OutOfMemory { bytes: bytes as u128 })?;
        // SAFETY: the vector has room for the elements, and has them all once the read has succeeded.
        unsafe {
            self.storage().read(0, slice_from_raw_parts_mut(vec.as_mut_ptr().cast(), bytes))?;
            vec.set_len(self.len);
        }
        Ok(vec)
    }

    /// Waits for the buffer's writers, and copies one element out.
    ///
    /// # Errors
    /// If the index is past the end, or the buffer has failed.
    pub fn get(&self, index: usize) -> Result<T> {
        self.check_part(index, 1)?;
        let mut element = std::mem::MaybeUninit::<T>::uninit();
        // SAFETY: the index was checked, and the element is whole once the read has succeeded.
        unsafe {
            let bytes = slice_from_raw_parts_mut(element.as_mut_ptr().cast(), size_of::<T>());
            self.storage().read(index * size_of::<T>(), bytes)?;
            Ok(element.assume_init())
        }
    }

    /// Waits for the buffer's writers, and fills `to` from index `start` on. Only that part is transferred.
    ///
    /// # Errors
    /// If the part reaches past the end, or the buffer has failed.
    pub fn read_into(&self, start: usize, to: &mut [T]) -> Result<()> {
        self.check_part(start, to.len())?;
        let bytes = slice_from_raw_parts_mut(to.as_mut_ptr().cast(), size_of_val(to));
        // SAFETY: the part was checked, and the borrow keeps writes from being submitted.
        unsafe { self.storage().read(start * size_of::<T>(), bytes) }
    }

    /// Waits for all commands that use the buffer, and copies `from` into it from index `start` on. Only that part is
    /// transferred. Replacing all elements clears a failure.
    ///
    /// # Errors
    /// If the part reaches past the end, or the buffer has failed and is not replaced whole.
    pub fn write_from(&mut self, start: usize, from: &[T]) -> Result<()> {
        self.check_part(start, from.len())?;
        // SAFETY: the part was checked, and the borrow keeps other uses away.
        unsafe {
            self.storage().write(slice_from_raw_parts(from.as_ptr().cast(), size_of_val(from)), start * size_of::<T>())
        }
    }

    /// Waits for the buffer's writers, and takes what they left as good, even if they failed half way. Returns the
    /// failure that this clears.
    ///
    /// # Errors
    /// If there is nothing to accept, because a driver or a copy failed while it replaced the contents.
    pub fn accept_contents(&mut self) -> Result<Option<Error>> {
        self.storage().accept()
    }

    /// Waits for all commands that use the buffer, moves it to the queue's device, and returns its `cl_mem` or its
    /// pointer there; null if it is empty. Other libraries may read and write it until falx next uses the buffer.
    ///
    /// # Errors
    /// If the buffer has failed, or the queue is the host's.
    pub fn native(&mut self, queue: &Queue) -> Result<NativeHandle> {
        queue.native_memory(self.storage())
    }
}

impl<T> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffer's memory. Any parts are joined first, which does not block.
    #[inline]
    pub(crate) fn storage(&self) -> &Storage {
        self.split.as_ref().map_or(&self.storage, |split| split.join(&self.storage))
    }

    pub(crate) fn check_part(&self, start: usize, count: usize) -> Result<()> {
        let fits = start.checked_add(count).is_some_and(|end| end <= self.len);
        if fits { Ok(()) } else { Err(Error::OutOfRange { start, count, len: self.len }) }
    }

    pub(crate) fn resolve(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len.max(start),
        };
        let backwards = || Error::InvalidArgument(format!("the range {start}..{end} ends before it starts"));
        self.check_part(start, end.checked_sub(start).ok_or_else(backwards)?).map(|()| start..end)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.split.as_ref().and_then(|split| split.joined()).unwrap_or(&self.storage).abandon();
    }
}

/// Takes over the vector's memory, without a copy.
impl<T: DeviceCopy> From<Vec<T>> for Buffer<T> {
    fn from(vec: Vec<T>) -> Self {
        let len = vec.len();
        // SAFETY: the storage is the vector's memory.
        unsafe { Self::from_storage(Storage::from_vec(vec, None), len) }
    }
}

impl<T: DeviceCopy> From<&[T]> for Buffer<T> {
    fn from(slice: &[T]) -> Self {
        Self::concatenate(&[slice])
            .unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::for_value(slice)))
    }
}

impl<T: DeviceCopy, const N: usize> From<[T; N]> for Buffer<T> {
    fn from(array: [T; N]) -> Self {
        array.as_slice().into()
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} elements)", std::any::type_name::<T>(), self.len)
    }
}
