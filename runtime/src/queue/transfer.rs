//! Fills, copies and early transfers.

use std::ops::{Range, RangeBounds};
use std::sync::{Arc, OnceLock};

use falx_plugin::NativeHandle;

use super::{HostJob, HostLaunch, new_lane};
use crate::memory::{Access, Storage, Use};
use crate::sched::{Enqueuer, Lane, Origin, Request, Step};
use crate::{Buffer, DeviceCopy, Error, Event, Failure, Queue, Result};

/// The longest pattern that every driver can fill with.
const MAX_PATTERN: usize = 16;
/// A guess at what the host takes to write one byte, in nanoseconds.
const BYTE_NANOS: f32 = 0.1;

/// How a command that writes `bytes` bytes uses a buffer.
fn writing(storage: &Storage, bytes: usize) -> Use<'_> {
    Use { storage, access: if bytes == storage.bytes() { Access::Overwrite } else { Access::Write } }
}

/// The bytes of a value of up to [`MAX_PATTERN`] bytes, with arbitrary ones for its padding.
fn pattern<T: Copy>(value: T) -> [u8; MAX_PATTERN] {
    let mut bytes = [0; MAX_PATTERN];
    assert!(size_of::<T>() <= MAX_PATTERN);
    // SAFETY: the value fits. The compiler has to assume that the empty assembly initialises every byte.
    unsafe {
        bytes.as_mut_ptr().cast::<T>().write_unaligned(value);
        std::arch::asm!("/* {} */", in(reg) bytes.as_mut_ptr(), options(nostack, preserves_flags));
    }
    bytes
}

struct HostFill<T> {
    first: usize,
    value: T,
}

impl<T: DeviceCopy> HostJob for HostFill<T> {
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        let start = buffers[0].cast::<T>();
        for index in units {
            // SAFETY: the range was checked against the buffer, and each unit is an element of its own.
            unsafe { start.add(self.first + index).write(self.value) };
        }
        Ok(())
    }
}

/// Offsets in bytes.
struct HostCopy {
    from: usize,
    to: usize,
}

impl HostJob for HostCopy {
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>> {
        // SAFETY: the ranges were checked against two different buffers, and each unit is a byte of its own.
        unsafe {
            let (from, to) = (buffers[0].add(self.from + units.start), buffers[1].add(self.to + units.start));
            from.copy_to_nonoverlapping(to, units.len());
        }
        Ok(())
    }
}

impl Queue {
    /// Sets every element to `value`, which also clears the buffer's failure. Does not block.
    ///
    /// # Errors
    /// If the device has no room for the buffer.
    pub fn fill<T: DeviceCopy>(&self, buffer: &mut Buffer<T>, value: T) -> Result<Event> {
        self.fill_range(buffer, .., value)
    }

    /// Sets the elements in `range` to `value`. Does not block.
    ///
    /// # Errors
    /// If the range reaches past the buffer, or the device has no room for it.
    pub fn fill_range<T: DeviceCopy>(
        &self,
        buffer: &mut Buffer<T>,
        range: impl RangeBounds<usize>,
        value: T,
    ) -> Result<Event> {
        let (range, size) = (buffer.resolve(range)?, size_of::<T>());
        let (offset, bytes) = (range.start * size, range.len() * size);
        let used = writing(buffer.storage(), bytes);
        let is_pattern = size.is_power_of_two() && size <= used.storage.alignment_on(self).min(MAX_PATTERN);
        if self.opened().is_none() || !is_pattern {
            let units = if bytes == 0 { 0 } else { range.len() };
            return self.write_on_host("fill", &[used], units, size, HostFill { first: range.start, value });
        }
        let (storage, access, pattern) = (used.storage.clone(), used.access, pattern(value));
        self.0.lane.submit_owned(Request::new("fill", &[used]), move |command| {
            command.note_work(bytes as u64);
            if let Some(to) = storage.on_device(access, command)?.filter(|_| bytes > 0) {
                let (to, pattern) = (to.memory, &pattern[..size]);
                // SAFETY: the range was checked and is whole elements, and the command keeps the buffer alive.
                command.enqueue(|stream, mark| unsafe { stream.fill(to, offset, bytes, pattern, mark) })?;
            }
            Ok(())
        })
    }

    /// Copies one buffer into another of the same length, which also clears that one's failure. Does not block.
    ///
    /// # Errors
    /// If the lengths differ, or the device has no room for the buffers.
    pub fn copy<T: DeviceCopy>(&self, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<Event> {
        if from.len() != to.len() {
            let (from, to) = (from.len(), to.len());
            return Err(Error::InvalidArgument(format!("cannot copy a buffer of {from} elements into one of {to}")));
        }
        self.copy_range(from, .., to, 0)
    }

    /// Copies the elements in `range` into `to`, from index `start` on. Does not block.
    ///
    /// # Errors
    /// If the part reaches past either buffer, or the device has no room for them.
    pub fn copy_range<T: DeviceCopy>(
        &self,
        from: &Buffer<T>,
        range: impl RangeBounds<usize>,
        to: &mut Buffer<T>,
        start: usize,
    ) -> Result<Event> {
        let (range, size) = (from.resolve(range)?, size_of::<T>());
        to.check_part(start, range.len())?;
        self.copy_bytes((from.storage(), range.start * size), (to.storage(), start * size), range.len() * size)
    }

    /// Copies between two different storages, each with an offset. The bytes lie inside both.
    pub(crate) fn copy_bytes(
        &self,
        (from, from_at): (&Storage, usize),
        (to, to_at): (&Storage, usize),
        bytes: usize,
    ) -> Result<Event> {
        let uses = [Use { storage: from, access: Access::Read }, writing(to, bytes)];
        if self.opened().is_none() {
            return self.write_on_host("copy", &uses, bytes, 1, HostCopy { from: from_at, to: to_at });
        }
        let (from, to, access) = (from.clone(), to.clone(), uses[1].access);
        self.0.lane.submit_owned(Request::new("copy", &uses), move |command| {
            command.note_work(!(bytes as u64));
            let ends = from.on_device(Access::Read, command)?.zip(to.on_device(access, command)?);
            if let Some((from, to)) = ends.filter(|_| bytes > 0) {
                let (from, to) = ((from.memory, from_at), (to.memory, to_at));
                // SAFETY: the ranges were checked against two different buffers, which the command keeps alive.
                command.enqueue(|stream, mark| unsafe { stream.copy(from, to, bytes, mark) })?;
            }
            Ok(())
        })
    }

    fn write_on_host(
        &self,
        name: &str,
        uses: &[Use<'_>],
        units: usize,
        unit_bytes: usize,
        job: impl HostJob,
    ) -> Result<Event> {
        let unit_nanos = unit_bytes as f32 * BYTE_NANOS;
        // SAFETY: both jobs of this file stay inside checked ranges, and write each byte from one unit.
        unsafe {
            self.submit_host(
                HostLaunch { name, uses, units, unit_nanos, grain: 1, parallel: true, origin: Origin::Program },
                job,
            )
        }
    }

    /// Starts moving a buffer to the device, alongside the queue's other commands. Does not block.
    ///
    /// This is never needed for the right result. It overlaps best from a [pinned](Buffer::pinned) buffer.
    ///
    /// # Errors
    /// If the device has no room for the buffer.
    pub fn upload<T: DeviceCopy>(&self, buffer: &Buffer<T>) -> Result<Event> {
        self.transfer("upload", &self.0.uploads, buffer.storage(), |storage, command| {
            storage.on_device(Access::Read, command).map(drop)
        })
    }

    /// Starts moving a buffer to the host once it is written, alongside the queue's other commands. Does not block.
    ///
    /// This is never needed for the right result. It overlaps best into a [pinned](Buffer::pinned) buffer.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn download<T: DeviceCopy>(&self, buffer: &Buffer<T>) -> Result<Event> {
        self.transfer("download", &self.0.downloads, buffer.storage(), Storage::download)
    }

    /// Moves a buffer to the device for another library to read and write, and returns the driver's handle of it.
    pub(crate) fn native_memory(&self, storage: &Storage) -> Result<NativeHandle> {
        let device = self.opened().ok_or_else(|| self.device().unsupported("native handles"))?;
        let moved = storage.clone();
        let uses = [Use { storage, access: Access::Write }];
        let request = Request::new("upload", &uses);
        self.0.lane.submit_owned(request, move |command| moved.on_device(Access::Write, command).map(drop))?.wait()?;
        Ok(storage.native(device).unwrap_or(NativeHandle(std::ptr::null_mut())))
    }

    fn transfer(
        &self,
        name: &str,
        lane: &OnceLock<Arc<Lane>>,
        storage: &Storage,
        start: fn(&Storage, &mut Enqueuer<'_>) -> Step<()>,
    ) -> Result<Event> {
        let uses = [Use { storage, access: Access::Read }];
        let request = Request::new(name, &uses);
        if self.opened().is_none() {
            return Ok(self.0.lane.submit_on_host(request, true, |_| Ok(())));
        }
        let lane = match lane.get() {
            Some(lane) => lane,
            // Where the device works in place there is nothing to overlap.
            None if self.shares_host_memory() => &self.0.lane,
            None => new_lane(self.device(), self.settings(), Some(name)).map(|new| lane.get_or_init(|| new))?,
        };
        let storage = storage.clone();
        lane.submit_owned(request, move |command| start(&storage, command))
    }
}
