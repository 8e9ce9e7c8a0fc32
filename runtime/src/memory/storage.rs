//! The shared state of a buffer.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use falx_plugin::{ImageDesc, MemoryKind, NativeHandle};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::places::{Contents, Obstacle, Places, Shape};
use super::{ALIGNMENT, Access, HostBlock};
use crate::device::{MemoryRef, Opened};
use crate::sched::{Enqueuer, HoldMark, Record, Records, Step, Stop};
use crate::{Error, Queue, Result};

/// After a wait for a buffer had to cover later work too, this many of its next commands can be waited for exactly.
const WATCHED_COMMANDS: u8 = 4;

/// An untyped handle to a buffer's memory. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Storage(Arc<Inner>);

struct Inner {
    bytes: usize,
    /// Of the host's block, up to [`ALIGNMENT`].
    alignment: usize,
    held: HoldMark,
    state: Mutex<State>,
}

struct State {
    /// The last command submitted that writes. Its failure is the buffer's.
    writer: Option<Arc<Record>>,
    /// Of the commands submitted since, the last of each lane.
    readers: SmallVec<[Arc<Record>; 2]>,
    watched: u8,
    places: Places,
}

impl State {
    /// The commands that one with this access has to follow.
    fn conflicts(&self, access: Access) -> impl Iterator<Item = &Arc<Record>> {
        self.writer.iter().chain(if access == Access::Read { &[][..] } else { &self.readers })
    }
}

impl Storage {
    fn new(shape: Shape, contents: Contents, host: Option<(HostBlock, bool)>) -> Self {
        let address = host.as_ref().map_or(0, |(block, _)| block.start().addr().get());
        Self::at(Places::new(shape, contents, host), address)
    }

    /// The host's block is, or will be, aligned as `address` is.
    fn at(places: Places, address: usize) -> Self {
        Self(Arc::new(Inner {
            bytes: places.shape.bytes,
            alignment: 1 << (address | ALIGNMENT).trailing_zeros(),
            held: HoldMark::default(),
            state: Mutex::new(State { writer: None, readers: SmallVec::new(), watched: 0, places }),
        }))
    }

    /// A storage for `range` of this one. It holds nothing until it is given its places.
    pub(super) fn vacant_part(&self, range: &Range<usize>) -> Self {
        let shape = Shape { bytes: range.len(), ..self.places(|places| places.shape) };
        Self::at(Places::new(shape, Contents::Lost, None), self.0.alignment | range.start)
    }

    pub(super) fn places<R>(&self, access: impl FnOnce(&mut Places) -> R) -> R {
        access(&mut self.0.state.lock().places)
    }

    /// Pooled memory with unspecified contents, allocated where it is first used.
    pub fn scratch(bytes: usize, align: usize) -> Self {
        Self::new(Shape { bytes, align, image: None }, Contents::Unspecified, None)
    }

    /// Zeros. The host's block is reserved at once, so that an impossible size fails here, but not touched.
    pub fn zeroed(bytes: usize, align: usize) -> Result<Self> {
        Ok(Self::new(Shape { bytes, align, image: None }, Contents::Zero, Some(HostBlock::allocate(bytes, align)?)))
    }

    /// The contents of `block`.
    ///
    /// # Safety
    /// The block has `bytes` bytes, is aligned to `align`, and is used by nothing else.
    pub unsafe fn from_block(block: HostBlock, bytes: usize, align: usize) -> Self {
        Self::new(Shape { bytes, align, image: None }, Contents::Data, Some((block, true)))
    }

    /// Takes over a vector's memory. With `image`, whose size it must have, devices hold it as that image.
    pub fn from_vec<T: Copy + Send + Sync + 'static>(mut vec: Vec<T>, image: Option<ImageDesc>) -> Self {
        let shape = Shape { bytes: size_of_val(vec.as_slice()), align: align_of::<T>(), image };
        let pixels =
            |desc: ImageDesc| desc.extent.region().into_iter().try_fold(desc.pixel_bytes(), usize::checked_mul);
        assert!(image.is_none_or(|desc| pixels(desc) == Some(shape.bytes)), "the caller has checked the image's size");
        let start = NonNull::new(vec.as_mut_ptr()).unwrap_or(NonNull::dangling()).cast();
        Self::new(shape, Contents::Data, Some((HostBlock::owned_by(start, Arc::new(vec)), true)))
    }

    /// Zeros, in a driver's memory of a given kind.
    pub fn zeroed_in(device: &Arc<Opened>, kind: MemoryKind, bytes: usize, align: usize) -> Result<Self> {
        if align > ALIGNMENT {
            return Err(Error::InvalidArgument(format!("a driver's memory cannot be aligned to {align} bytes")));
        }
        let allocation = Arc::new(device.allocate(kind, bytes.max(1))?);
        let start = allocation.memory().memory.host_pointer();
        let host = start.map(|start| (HostBlock::owned_by(start, allocation.clone()), false));
        let storage = Self::new(Shape { bytes, align, image: None }, Contents::Zero, host);
        if kind != MemoryKind::Pinned {
            storage.0.state.lock().places.add_mirror(allocation, start.is_some());
        }
        Ok(storage)
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// A number that no other living storage has.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The alignment of the pointer that the queue's kernels get, up to 64.
    pub fn alignment_on(&self, queue: &Queue) -> usize {
        if queue.shares_host_memory() { self.0.alignment } else { ALIGNMENT }
    }

    /// Whether the command that wrote it last has failed, or still may.
    pub fn may_be_failed(&self) -> bool {
        self.0.state.lock().writer.as_ref().is_some_and(|writer| writer.may_fail())
    }

    pub fn held(&self) -> &HoldMark {
        &self.0.held
    }

    /// Enters a newly submitted command. Adds to `after` the commands of other lanes that it has to follow, and to
    /// `causes` the one whose failure would be its own.
    #[inline]
    pub fn enter(&self, command: &Arc<Record>, access: Access, after: &mut Records, causes: &mut Records) {
        let state = &mut *self.0.state.lock();
        let mut overtaken = false;
        for earlier in state.conflicts(access).filter(|earlier| !earlier.is_done() && !earlier.shares_lane(command)) {
            overtaken |= earlier.watch();
            after.push(earlier.clone());
        }
        if overtaken {
            state.watched = WATCHED_COMMANDS;
        }
        if state.watched > 0 {
            state.watched -= 1;
            command.watch();
        }
        let matters = |writer: &Arc<Record>| !Arc::ptr_eq(writer, command) && writer.may_fail();
        if access == Access::Read {
            causes.extend(state.writer.as_ref().filter(|writer| matters(writer)).cloned());
            state.readers.retain(|reader| !reader.shares_lane(command) && !reader.is_done());
            state.readers.push(command.clone());
        } else {
            causes.extend(state.writer.replace(command.clone()).filter(|old| access == Access::Write && matters(old)));
            state.readers.clear();
        }
    }

    fn stop(&self, obstacle: Obstacle) -> Stop {
        match obstacle {
            Obstacle::Transfer(command) => Stop::Arrival(self.clone(), command),
            Obstacle::Elsewhere => Stop::Fetch(self.clone()),
            Obstacle::Failed(error) => Stop::Failed(error),
        }
    }

    /// Makes the contents ready for a command that is being issued on the host.
    #[inline]
    pub fn on_host(&self, access: Access) -> Step<NonNull<u8>> {
        self.0.state.lock().places.on_host(access).map_err(|obstacle| self.stop(obstacle))
    }

    /// Makes the contents ready for a command that is being issued on a device. An empty buffer has no memory.
    #[inline]
    pub fn on_device(&self, access: Access, command: &mut Enqueuer<'_>) -> Step<Option<MemoryRef<'_>>> {
        if self.bytes() == 0 {
            return Ok(None);
        }
        let mut state = self.0.state.lock();
        let allocation = state.places.on_device(access, command).map_err(|obstacle| self.stop(obstacle))?;
        // SAFETY: the allocation is behind an `Arc` that stays among the mirrors until the command has ended.
        Ok(Some(unsafe { &*std::ptr::from_ref(allocation) }.memory()))
    }

    /// The driver's handle of the mirror on `device`, if there is one.
    pub fn native(&self, device: &Arc<Opened>) -> Option<NativeHandle> {
        self.0.state.lock().places.mirror(device).map(|allocation| allocation.memory().memory.native())
    }

    /// Enqueues a transfer to the host, if one is needed.
    pub fn download(&self, command: &mut Enqueuer<'_>) -> Step<()> {
        self.0.state.lock().places.download(command).map_err(|obstacle| self.stop(obstacle))
    }

    /// Clears the obstacle [`Stop::Fetch`].
    pub fn fetch(&self) -> Result<()> {
        self.0.state.lock().places.fetch()
    }

    /// Notes that what a command has enqueued so far has ended.
    pub fn arrived(&self, command: &Arc<Record>) {
        self.0.state.lock().places.end_transfers(command, true);
    }

    /// Notes that a command which was to replace the contents has failed, unless a later write has been submitted.
    pub fn not_replaced(&self, command: &Arc<Record>) {
        let mut state = self.0.state.lock();
        if state.writer.as_ref().is_some_and(|writer| Arc::ptr_eq(writer, command)) {
            state.places.lose();
        }
    }

    /// Notes that the driver may not have carried out a command.
    pub fn distrust(&self, command: &Arc<Record>, access: Access) {
        let places = &mut self.0.state.lock().places;
        if access == Access::Read { places.end_transfers(command, false) } else { places.lose() }
    }

    /// Waits for the commands that the host has to follow, and returns the last writer.
    fn wait(&self, access: Access) -> Option<Arc<Record>> {
        self.0.held.flush();
        let mut state = self.0.state.lock();
        let writer = state.writer.clone();
        let running: Records = state.conflicts(access).filter(|command| !command.is_done()).cloned().collect();
        if running.iter().any(|command| command.is_overtaken()) {
            state.watched = WATCHED_COMMANDS;
        }
        drop(state);
        running.iter().for_each(|command| command.wait());
        writer
    }

    /// Waits as the host must before this access, and returns the buffer's failure if that matters to it.
    pub fn wait_for_host(&self, access: Access) -> Result<()> {
        self.wait(access).filter(|_| access != Access::Overwrite).map_or(Ok(()), |writer| writer.outcome())
    }

    /// Waits for an early transfer that is about to bring the contents to the host. To fetch them instead would make a
    /// blocking call, which on NVIDIA's driver holds up the other queues. The last write has ended.
    fn join_download(&self) {
        let state = self.0.state.lock();
        let transfer =
            state.places.only_copy().and_then(|_| state.readers.iter().find(|r| r.is_due_transfer()).cloned());
        drop(state);
        transfer.inspect(|transfer| transfer.wait());
    }

    /// Brings the contents to the host whatever their health, once the commands that conflict have ended.
    pub fn move_to_host(&self, access: Access) -> Result<NonNull<u8>> {
        loop {
            match self.on_host(access) {
                Ok(start) => return Ok(start),
                Err(stop) => stop.clear()?,
            }
        }
    }

    /// Blocks until the host may use the contents in this way, and returns where they are.
    pub fn map(&self, access: Access) -> Result<NonNull<u8>> {
        self.wait_for_host(access)?;
        self.join_download();
        self.move_to_host(access)
    }

    /// Like [`Storage::map`] for writing, but returns a share in the memory.
    pub fn take_block(&self) -> Result<HostBlock> {
        self.map(Access::Write)?;
        self.0.state.lock().places.host_block().cloned()
    }

    /// Copies a part out, straight from the device if only that has it.
    ///
    /// # Safety
    /// The range lies inside the buffer, `to` is valid for writes, and no write is submitted during the call.
    pub unsafe fn read(&self, offset: usize, to: *mut [u8]) -> Result<()> {
        self.wait_for_host(Access::Read)?;
        if to.is_empty() {
            return Ok(());
        }
        self.join_download();
        let device = self.0.state.lock().places.only_copy().cloned();
        // SAFETY: the caller's promise; the last write has ended.
        unsafe {
            match device {
                Some(allocation) if to.len() == self.bytes() || self.0.state.lock().places.shape.image.is_none() => {
                    allocation.read(offset, to)?;
                }
                _ => self.move_to_host(Access::Read)?.add(offset).as_ptr().copy_to_nonoverlapping(to.cast(), to.len()),
            }
        }
        Ok(())
    }

    /// Replaces a part. Replacing the whole clears a failure.
    ///
    /// # Safety
    /// The range lies inside the buffer, `from` is valid for reads, and nothing else uses the buffer during the call.
    pub unsafe fn write(&self, from: *const [u8], offset: usize) -> Result<()> {
        let access = if from.len() == self.bytes() { Access::Overwrite } else { Access::Write };
        self.wait_for_host(access)?;
        // SAFETY: the caller's promise; all commands on the buffer have ended.
        unsafe {
            if !from.is_empty() && !self.0.state.lock().places.write_through(from, offset)? {
                self.move_to_host(access)?.add(offset).as_ptr().copy_from_nonoverlapping(from.cast(), from.len());
            }
        }
        self.0.state.lock().writer = None;
        Ok(())
    }

    /// Waits for the last write, and takes what it left as good. Returns the failure that this clears.
    pub fn accept(&self) -> Result<Option<Error>> {
        let failure = self.wait(Access::Read).and_then(|writer| writer.outcome().err());
        let mut state = self.0.state.lock();
        if state.places.is_lost() {
            return Err(failure.unwrap_or(Error::ContentsLost));
        }
        state.writer = None;
        Ok(failure)
    }

    /// Notes that the program has let go of the buffer, so that only running commands keep its memory.
    pub fn abandon(&self) {
        if Arc::strong_count(&self.0) > 1 {
            let running: Records =
                self.0.state.lock().conflicts(Access::Write).filter(|c| !c.is_done()).cloned().collect();
            running.iter().for_each(|command| command.keeps_abandoned(self.bytes()));
        }
    }
}

impl PartialEq for Storage {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Storage {}
