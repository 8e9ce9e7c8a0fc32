//! Handing a storage's contents out to disjoint parts, and gathering them again.
//!
//! Both are commands, which follow all earlier ones on what they read. So they find no transfer under way, and may
//! block. A part lies in the host's block of the whole, and in each of its mirrors where the driver allows that.

use std::ops::Range;
use std::sync::Arc;

use falx_plugin::{ErrorKind, MemoryKind};

use super::places::{Contents, Freshness, Mirror, Obstacle, Places, Shape};
use super::{Access, Storage, Use};
use crate::device::{Allocation, Opened};
use crate::sched::Lane;
use crate::{Error, Result};

impl Storage {
    /// Storages for disjoint ranges of this one, which then is not to be used until it has [joined](Self::join) them.
    /// They start with its failure.
    ///
    /// # Safety
    /// The ranges lie inside the storage and do not overlap, and it is no image.
    pub unsafe fn split(&self, ranges: Vec<Range<usize>>) -> Vec<Self> {
        let parts: Vec<_> = ranges.iter().map(|range| self.vacant_part(range)).collect();
        let (whole, filled) = (self.clone(), parts.clone());
        let work = move || {
            let mut places = whole.take_places();
            let outcome = filled.iter().zip(ranges).try_for_each(|(part, range)| {
                // SAFETY: the caller's promise, and this command has the storages to itself.
                unsafe { places.part(range) }.map(|made| part.put_places(made))
            });
            whole.put_places(places);
            outcome
        };
        let uses = uses(self, Access::Write, &parts, Access::Overwrite);
        Lane::regroup(&uses, !self.places(|places| places.has_copies()), work);
        parts
    }

    /// Takes over the contents of `parts`, one after the other, and their earliest failure. They are left with nothing.
    ///
    /// # Safety
    /// The parts are all that were split from this storage, in order, or this storage is new.
    pub unsafe fn join(&self, parts: Vec<Self>, are_own: bool) {
        let is_in_place = |part: &Self| part.places(|places| !places.has_copies() && places.contents != Contents::Zero);
        let (whole, emptied) = (self.clone(), parts.clone());
        let work = move || {
            let mut places = whole.take_places();
            // SAFETY: the caller's promise, and this command has the storages to itself.
            let outcome = unsafe { places.gather(emptied.iter().map(Self::take_places).collect()) };
            whole.put_places(places);
            outcome
        };
        let uses = uses(self, Access::Overwrite, &parts, Access::Write);
        Lane::regroup(&uses, are_own && parts.iter().all(is_in_place), work);
    }

    /// Takes the places out, so that submitting does not wait for their lock while data is moved.
    fn take_places(&self) -> Places {
        let mut taken =
            self.places(|places| std::mem::replace(places, Places::new(places.shape, Contents::Lost, None)));
        let mirrors = taken.mirrors.iter_mut().filter_map(|mirror| mirror.freshness.as_mut());
        for freshness in mirrors.chain([&mut taken.host_freshness]) {
            *freshness = Freshness::of(!matches!(freshness, Freshness::Stale));
        }
        taken
    }

    fn put_places(&self, new: Places) {
        self.places(|places| *places = new);
    }
}

fn uses<'a>(whole: &'a Storage, of_whole: Access, parts: &'a [Storage], access: Access) -> Vec<Use<'a>> {
    parts.iter().map(|storage| Use { storage, access }).chain([Use { storage: whole, access: of_whole }]).collect()
}

/// `None` if the device has no room, in which case the host will do.
fn allocate(device: &Arc<Opened>, bytes: usize) -> Result<Option<Allocation>> {
    match device.allocate(MemoryKind::Buffer, bytes) {
        Err(Error::Limit { .. }) => Ok(None),
        Err(Error::Driver(error)) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Mirror {
    fn is_fresh_copy(&self) -> bool {
        matches!(self.freshness, Some(Freshness::Fresh))
    }
}

impl Places {
    /// Whether a device has memory of its own for the buffer.
    fn has_copies(&self) -> bool {
        self.mirrors.iter().any(|mirror| mirror.freshness.is_some())
    }

    fn copy_on(&self, device: &Arc<Opened>) -> Option<&Arc<Allocation>> {
        let mirror = self.mirror_index(device).map(|index| &self.mirrors[index]);
        mirror.filter(|mirror| mirror.is_fresh_copy()).map(|mirror| &mirror.allocation)
    }

    /// The places of a range.
    ///
    /// # Safety
    /// The range lies inside the buffer, and no command uses that.
    unsafe fn part(&mut self, range: Range<usize>) -> Result<Self> {
        let (start, bytes, mut mirrors) = (range.start, range.len(), Vec::new());
        let mut needs_host = false;
        // A device that works on any host memory imports the part when it gets it.
        let is_needed = |mirror: &&Mirror| mirror.freshness.is_some() || !mirror.allocation.device.shares_host_memory;
        for mirror in self.mirrors.iter().filter(is_needed).filter(|_| bytes > 0) {
            let freshness = mirror.freshness.as_ref().map(|_| Freshness::of(mirror.is_fresh_copy()));
            // SAFETY: the caller's promise.
            let mut allocation = unsafe { mirror.allocation.part(start, bytes) }?;
            if allocation.is_none() && mirror.is_fresh_copy() {
                allocation = allocate(&mirror.allocation.device, bytes)?;
                match &allocation {
                    // SAFETY: as above, and the other allocation is new.
                    Some(copy) => unsafe { copy.copy_from(0, (&mirror.allocation, start), bytes) }?,
                    None => needs_host = true,
                }
            }
            mirrors.extend(allocation.map(|allocation| Mirror { allocation: allocation.into(), freshness }));
        }
        if needs_host {
            self.fetch()?;
        }
        // SAFETY: the caller's promise.
        let host = (unsafe { self.host_block()?.skip(start) }, matches!(self.host_freshness, Freshness::Fresh));
        let contents = if bytes == 0 { Contents::Unspecified } else { self.contents };
        let mut part = Self::new(Shape { bytes, ..self.shape }, contents, Some(host));
        part.mirrors.extend(mirrors);
        Ok(part)
    }

    /// Takes over the contents of `parts`. They end up on each device that has them all. If neither such a device nor
    /// the host has them all, they go to a device that has most, or else to the host.
    ///
    /// # Safety
    /// No command uses any of the places, and a part that shares memory with this buffer lies at its own offset.
    unsafe fn gather(&mut self, mut parts: Vec<Self>) -> Result<()> {
        self.lose();
        let (bytes, given) = (self.shape.bytes, parts.iter().map(|part| part.shape.bytes).sum::<usize>());
        if given != bytes {
            let message = format!("the parts of a buffer of {bytes} bytes were resized, and now have {given}");
            return Err(Error::InvalidArgument(message));
        }
        parts.retain(|part| part.shape.bytes > 0);
        if parts.iter().any(Self::is_lost) {
            return Err(Error::ContentsLost);
        }
        let mut shares: Vec<(Arc<Opened>, usize)> = Vec::new();
        for part in &parts {
            for mirror in part.mirrors.iter().filter(|mirror| mirror.is_fresh_copy()) {
                match shares.iter_mut().find(|(device, _)| Arc::ptr_eq(device, &mirror.allocation.device)) {
                    Some((_, share)) => *share += part.shape.bytes,
                    None => shares.push((mirror.allocation.device.clone(), part.shape.bytes)),
                }
            }
        }
        shares.sort_by_key(|&(_, share)| std::cmp::Reverse(share));
        let (is_on_host, mut homes) = (parts.iter().all(|part| part.only_copy().is_none()), Vec::new());
        for (device, share) in shares {
            if (share == bytes || (share > bytes / 2 && !is_on_host && homes.is_empty()))
                && let Some(index) = self.own_mirror(&device)?
            {
                // SAFETY: the caller's promise, and the sizes add up.
                unsafe { gather_in(&self.mirrors[index].allocation, &mut parts) }?;
                homes.push(index);
            }
        }
        if is_on_host || homes.is_empty() {
            let mut to = self.host_block()?.start().as_ptr();
            for part in &mut parts {
                let from = part.fetched()?;
                // SAFETY: as above.
                unsafe {
                    if !std::ptr::eq(from.cast(), to) {
                        to.copy_from_nonoverlapping(from.cast(), from.len());
                    }
                    to = to.add(from.len());
                }
            }
            self.written_at(None);
        }
        self.contents = Contents::Data;
        homes.into_iter().for_each(|index| self.mirrors[index].freshness = Some(Freshness::Fresh));
        Ok(())
    }

    /// The mirror in a device's own memory, made if need be.
    fn own_mirror(&mut self, device: &Arc<Opened>) -> Result<Option<usize>> {
        if self.mirror_index(device).is_none()
            && let Some(allocation) = allocate(device, self.shape.bytes)?
        {
            self.add_mirror(allocation.into(), false);
        }
        Ok(self.mirror_index(device).filter(|&index| self.mirrors[index].freshness.is_some()))
    }

    /// Brings the contents to the host, and blocks until they are there.
    fn fetched(&mut self) -> Result<*const [u8]> {
        self.fetch()?;
        match self.on_host(Access::Read) {
            Ok(start) => Ok(std::ptr::slice_from_raw_parts(start.as_ptr(), self.shape.bytes)),
            Err(Obstacle::Failed(error)) => Err(error),
            Err(_) => Err(Error::ContentsLost),
        }
    }
}

/// Brings the parts into `whole`, one after the other, unless they lie there.
///
/// # Safety
/// As for [`Places::gather`]. The parts are not empty, and fit.
unsafe fn gather_in(whole: &Arc<Allocation>, parts: &mut [Places]) -> Result<()> {
    let mut offset = 0;
    for part in parts {
        // SAFETY: the caller's promise.
        unsafe {
            match part.copy_on(&whole.device) {
                Some(copy) if copy.lies_in(whole, offset) => {}
                Some(copy) => whole.copy_from(offset, (copy, 0), part.shape.bytes)?,
                None => whole.write(part.fetched()?, offset)?,
            }
        }
        offset += part.shape.bytes;
    }
    Ok(())
}
