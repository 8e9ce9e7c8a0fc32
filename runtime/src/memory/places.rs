//! Where a buffer's bytes are: on the host, and in a mirror on each device that has used it.
//!
//! These functions run when a command is issued, which is after every conflicting command of another lane has ended.

use std::ptr::{NonNull, slice_from_raw_parts_mut};
use std::sync::Arc;

use falx_plugin::{Blocking, ImageDesc, MemoryKind};
use smallvec::SmallVec;

use super::{Access, HostBlock};
use crate::device::{Allocation, Opened};
use crate::sched::{Enqueuer, Record};
use crate::{Error, Result};

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    /// Anything: every place is as good as another.
    Unspecified,
    /// Zeros, which any place can make for itself.
    Zero,
    /// What the fresh places hold; there is at least one.
    Data,
    /// A driver failed while it replaced them.
    Lost,
}

/// Whether a place holds the buffer's contents.
pub(super) enum Freshness {
    Stale,
    Fresh,
    /// Fresh for later commands of this command's lane, and for all others once it has ended.
    Arriving(Arc<Record>),
}

impl Freshness {
    pub fn of(fresh: bool) -> Self {
        if fresh { Self::Fresh } else { Self::Stale }
    }

    /// Whether the place is fresh for `command`, or for the host if that is `None`.
    fn check(&mut self, command: Option<&Record>) -> Result<bool, Obstacle> {
        match self {
            Self::Stale => return Ok(false),
            Self::Fresh => {}
            Self::Arriving(transfer) if transfer.is_done() => *self = Self::Fresh,
            Self::Arriving(transfer) if command.is_some_and(|command| command.shares_lane(transfer)) => {}
            Self::Arriving(transfer) => return Err(Obstacle::Transfer(transfer.clone())),
        }
        Ok(true)
    }
}

/// Why contents cannot be made ready without blocking.
pub(super) enum Obstacle {
    /// This command is still moving them.
    Transfer(Arc<Record>),
    /// They are on a device, and [`Places::fetch`] has to bring them to the host.
    Elsewhere,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Obstacle {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) struct Mirror {
    pub allocation: Arc<Allocation>,
    /// `None` if the mirror is the host's block itself.
    pub freshness: Option<Freshness>,
}

/// The fixed facts of a buffer's memory.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub bytes: usize,
    pub align: usize,
    pub image: Option<ImageDesc>,
}

pub(super) struct Places {
    pub shape: Shape,
    pub contents: Contents,
    /// Declared before `host`, which they may refer to. None is removed while a command uses the buffer.
    pub mirrors: SmallVec<[Mirror; 1]>,
    host: Option<HostBlock>,
    pub host_freshness: Freshness,
}

impl Places {
    /// `host` is the block, and whether it already holds the contents.
    pub fn new(shape: Shape, contents: Contents, host: Option<(HostBlock, bool)>) -> Self {
        let host_freshness = Freshness::of(host.as_ref().is_some_and(|&(_, fresh)| fresh));
        Self { shape, contents, mirrors: SmallVec::new(), host: host.map(|(block, _)| block), host_freshness }
    }

    pub fn add_mirror(&mut self, allocation: Arc<Allocation>, in_place: bool) {
        self.mirrors.push(Mirror { allocation, freshness: (!in_place).then_some(Freshness::Stale) });
    }

    pub fn host_block(&mut self) -> Result<&HostBlock> {
        match &mut self.host {
            Some(block) => Ok(block),
            none => Ok(none.insert(HostBlock::allocate(self.shape.bytes, self.shape.align)?.0)),
        }
    }

    fn host_bytes(&mut self) -> Result<*mut [u8]> {
        Ok(slice_from_raw_parts_mut(self.host_block()?.start().as_ptr(), self.shape.bytes))
    }

    pub fn mirror_index(&self, device: &Arc<Opened>) -> Option<usize> {
        self.mirrors.iter().position(|mirror| Arc::ptr_eq(&mirror.allocation.device, device))
    }

    pub fn mirror(&self, device: &Arc<Opened>) -> Option<&Allocation> {
        self.mirror_index(device).map(|index| &*self.mirrors[index].allocation)
    }

    /// The one place that is left fresh by a write: a mirror, or the host.
    pub fn written_at(&mut self, mirror: Option<usize>) {
        self.contents = Contents::Data;
        self.host_freshness = Freshness::of(mirror.is_none());
        for (index, other) in self.mirrors.iter_mut().enumerate() {
            if let Some(freshness) = &mut other.freshness {
                *freshness = Freshness::of(mirror == Some(index));
            }
        }
    }

    /// Makes the host's block ready for `access`.
    #[inline]
    pub fn on_host(&mut self, access: Access) -> Result<NonNull<u8>, Obstacle> {
        if access != Access::Overwrite && !self.host_freshness.check(None)? {
            match self.contents {
                Contents::Unspecified => {}
                // SAFETY: the block has this size, and no command uses a stale block.
                Contents::Zero => unsafe { self.host_block()?.start().write_bytes(0, self.shape.bytes) },
                Contents::Data => return Err(Obstacle::Elsewhere),
                Contents::Lost => return Err(Error::ContentsLost.into()),
            }
            self.host_freshness = Freshness::Fresh;
        }
        let start = self.host_block()?.start();
        if access != Access::Read {
            self.written_at(None);
        }
        Ok(start)
    }

    /// Makes the mirror on the command's device ready for `access`, with an upload if need be. The buffer is not empty.
    #[inline]
    pub fn on_device(&mut self, access: Access, command: &mut Enqueuer<'_>) -> Result<&Allocation, Obstacle> {
        let index = match self.mirror_index(command.device) {
            Some(index) => index,
            None => self.make_mirror(command.device)?,
        };
        match &mut self.mirrors[index].freshness {
            None => _ = self.on_host(access)?,
            Some(freshness) => {
                if access != Access::Overwrite && !freshness.check(Some(command.record))? {
                    self.upload(index, command)?;
                }
                if access != Access::Read {
                    self.written_at(Some(index));
                }
            }
        }
        Ok(&self.mirrors[index].allocation)
    }

    fn make_mirror(&mut self, device: &Arc<Opened>) -> Result<usize> {
        let Shape { bytes, image, .. } = self.shape;
        let in_place = device.shares_host_memory && image.is_none();
        let allocation = match image {
            Some(desc) => device.image(&desc)?,
            // SAFETY: the block has this size, and is dropped after the mirrors.
            None if in_place => unsafe { device.import(self.host_block()?.start(), bytes) }?,
            None => device.allocate(MemoryKind::Buffer, bytes)?,
        };
        self.add_mirror(allocation.into(), in_place);
        Ok(self.mirrors.len() - 1)
    }

    fn upload(&mut self, index: usize, command: &mut Enqueuer<'_>) -> Result<(), Obstacle> {
        let bytes = self.shape.bytes;
        let _span = tracing::debug_span!("upload", bytes).entered();
        command.note_work(bytes as u64);
        let allocation = self.mirrors[index].allocation.clone();
        let to = allocation.memory().memory;
        match self.contents {
            Contents::Unspecified => {}
            Contents::Zero if self.shape.image.is_none() => {
                let widest = if command.transfers_only() { 0 } else { 4 };
                let pattern = &[0; 16][..1 << bytes.trailing_zeros().min(widest)];
                // SAFETY: the pattern divides the mirror, which the command keeps alive and nothing else uses.
                command.prepare("zero", |stream, mark| unsafe { stream.fill(to, 0, bytes, pattern, mark) })?;
            }
            _ => {
                self.on_host(Access::Read)?;
                let from = self.host_bytes()?;
                // SAFETY: the command keeps both ends alive, and whoever writes the buffer next waits for it.
                command.prepare("upload", |stream, mark| unsafe { stream.write(from, to, 0, Blocking::No, mark) })?;
            }
        }
        self.mirrors[index].freshness = Some(Freshness::Arriving(command.record.clone()));
        Ok(())
    }

    /// Brings the contents to the host, without blocking if they are on the command's device.
    pub fn download(&mut self, command: &mut Enqueuer<'_>) -> Result<(), Obstacle> {
        match (self.on_host(Access::Read), self.only_copy().cloned()) {
            (Err(Obstacle::Elsewhere), Some(allocation)) if Arc::ptr_eq(&allocation.device, command.device) => {
                let (from, to) = (allocation.memory().memory, self.host_bytes()?);
                command.note_work(to.len() as u64);
                // SAFETY: the command keeps both ends alive, and all users of the host's block wait for its arrival.
                command.enqueue(|stream, mark| unsafe { stream.read(from, 0, to, Blocking::No, mark) })?;
                self.host_freshness = Freshness::Arriving(command.record.clone());
                Ok(())
            }
            (outcome, _) => outcome.map(drop),
        }
    }

    /// The mirror that holds the contents, if the host does not.
    pub fn only_copy(&self) -> Option<&Arc<Allocation>> {
        let wanted = self.contents == Contents::Data && matches!(self.host_freshness, Freshness::Stale);
        let fresh = self.mirrors.iter().find(|mirror| matches!(mirror.freshness, Some(Freshness::Fresh)));
        fresh.filter(|_| wanted).map(|mirror| &mirror.allocation)
    }

    /// Brings the contents to the host, and blocks until they are there. The last write has ended.
    pub fn fetch(&mut self) -> Result<()> {
        if let Some(allocation) = self.only_copy().cloned() {
            // SAFETY: both ends have this size, no command uses a stale block, and none is writing the mirror.
            unsafe { allocation.read(0, self.host_bytes()?) }?;
            self.host_freshness = Freshness::Fresh;
        }
        Ok(())
    }

    /// Writes straight to the device that will most likely want the bytes next, saving a copy through the host's block.
    /// Returns false if there is no such device.
    ///
    /// # Safety
    /// The range lies inside the buffer and is not empty, `from` is valid for reads, and no command uses the buffer.
    pub unsafe fn write_through(&mut self, from: *const [u8], offset: usize) -> Result<bool> {
        let whole = from.len() == self.shape.bytes;
        let suits = |mirror: &Mirror| match mirror.freshness {
            Some(Freshness::Fresh | Freshness::Arriving(_)) => whole || self.shape.image.is_none(),
            Some(Freshness::Stale) | None => false,
        };
        let Some(index) = self.mirrors.iter().position(suits) else { return Ok(false) };
        // SAFETY: the caller's promise.
        let outcome = unsafe { self.mirrors[index].allocation.write(from, offset) };
        match outcome {
            Ok(()) => self.written_at(Some(index)),
            // The mirror may be half written. The old contents live on if the host has them too.
            Err(_) if self.only_copy().is_some() => self.lose(),
            Err(_) => self.mirrors[index].freshness = Some(Freshness::Stale),
        }
        outcome.map(|()| true)
    }

    pub fn lose(&mut self) {
        self.written_at(None);
        (self.contents, self.host_freshness) = (Contents::Lost, Freshness::Stale);
    }

    /// Settles whether what a command was bringing to a place has arrived.
    pub fn end_transfers(&mut self, command: &Arc<Record>, arrived: bool) {
        let mirrors = self.mirrors.iter_mut().filter_map(|mirror| mirror.freshness.as_mut());
        for freshness in mirrors.chain([&mut self.host_freshness]) {
            if matches!(freshness, Freshness::Arriving(transfer) if Arc::ptr_eq(transfer, command)) {
                *freshness = Freshness::of(arrived);
            }
        }
    }

    pub fn is_lost(&self) -> bool {
        self.contents == Contents::Lost
    }
}
