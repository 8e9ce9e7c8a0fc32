//! A lane's arena of status slots, through which kernels report failures.
//!
//! Slots are handed out in a ring. A later launch reads the flags of its predecessors' slots, but any reuse of such a
//! slot, and the clearing that precedes it, comes after that launch in the same stream.

use std::ptr::{NonNull, slice_from_raw_parts_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use falx_plugin::{Blocking, MemoryKind, Stream};
use falx_spirv::status::{self, Flag, RECORD_BYTES, Slot};

use crate::Result;
use crate::device::{Allocation, MemoryRef, Opened};
use crate::memory::HostBlock;

/// Slot 0 included. When all are in use, submitting waits for the stream.
const SLOTS: usize = 256;

/// The flags of all slots.
pub(super) struct Flags([u32; SLOTS]);

impl Flags {
    pub fn get(&self, slot: Slot) -> Flag {
        Flag(self.0[slot.index()])
    }
}

pub(super) struct Arena {
    allocation: Allocation,
    /// Where the host sees the arena, if the device works in place. Dropped after the allocation.
    host: Option<HostBlock>,
}

impl Arena {
    pub fn new(device: &Arc<Opened>) -> Result<Self> {
        let bytes = status::arena_bytes(SLOTS);
        if device.shares_host_memory {
            let (host, _) = HostBlock::allocate(bytes, 1)?;
            // SAFETY: the block is larger than the flags, and outlives the import.
            let allocation = unsafe {
                host.start().write_bytes(0, size_of::<Flags>());
                device.import(host.start(), bytes)?
            };
            return Ok(Self { allocation, host: Some(host) });
        }
        let allocation = device.allocate(MemoryKind::Buffer, bytes)?;
        // SAFETY: the allocation is new, and larger than the flags.
        unsafe { allocation.write(&[0u8; size_of::<Flags>()], 0) }?;
        Ok(Self { allocation, host: None })
    }

    pub fn memory(&self) -> MemoryRef<'_> {
        self.allocation.memory()
    }

    /// The flags. Those of launches that have ended are final.
    ///
    /// With `after`, it first waits for that stream, where possible by the same call.
    pub fn flags(&self, after: Option<&dyn Stream>) -> Result<Flags> {
        let mut flags = Flags([0; SLOTS]);
        let bytes = slice_from_raw_parts_mut(flags.0.as_mut_ptr().cast::<u8>(), size_of::<Flags>());
        match (&self.host, after) {
            (Some(host), _) => {
                after.map_or(Ok(()), Stream::finish)?;
                // SAFETY: the block starts with the flags, which running kernels change only atomically.
                let shared = unsafe { NonNull::cast::<[AtomicU32; SLOTS]>(host.start()).as_ref() };
                flags.0.iter_mut().zip(shared).for_each(|(flag, shared)| *flag = shared.load(Ordering::Relaxed));
            }
            // SAFETY: the arena starts with the flags, and the read ends within the call.
            (None, Some(stream)) => _ = unsafe { stream.read(self.memory().memory, 0, bytes, Blocking::Yes, false) }?,
            // SAFETY: as above. Only flags of launches that have ended are looked at.
            (None, None) => unsafe { self.allocation.read(0, bytes) }?,
        }
        Ok(flags)
    }

    /// The record of a launch that has ended in failure.
    pub fn record(&self, slot: Slot, flag: Flag) -> Result<status::Record> {
        let mut bytes = [0; RECORD_BYTES];
        // SAFETY: the record lies inside the arena, and its slot has not been reused.
        unsafe {
            match &self.host {
                Some(host) => bytes = host.start().add(slot.record_offset()).cast().read(),
                None => self.allocation.read(slot.record_offset(), &mut bytes)?,
            }
        }
        Ok(status::Record::decode(flag, &bytes))
    }
}

/// Which slots are in use. They are released in the order in which they were taken.
pub(super) struct Ring {
    last: usize,
    in_use: usize,
    /// Flags that have to be cleared before their slot is used again.
    dirty: [bool; SLOTS],
}

impl Ring {
    pub fn new() -> Self {
        Self { last: 0, in_use: 0, dirty: [false; SLOTS] }
    }

    pub fn is_idle(&self) -> bool {
        self.in_use == 0
    }

    pub fn is_full(&self) -> bool {
        self.in_use == SLOTS - 1
    }

    fn next(&self) -> usize {
        self.last % (SLOTS - 1) + 1
    }

    /// Whether [`Ring::take`] will enqueue a command.
    pub fn next_is_dirty(&self) -> bool {
        self.dirty[self.next()]
    }

    /// A slot whose flag will be clear for the next command of `stream`; `None` if all are in use.
    pub fn take(&mut self, arena: &Arena, stream: &dyn Stream) -> Result<Option<Slot>> {
        let index = self.next();
        let Some(slot) = Slot::new(index as u16).filter(|_| !self.is_full()) else { return Ok(None) };
        if self.dirty[index] {
            // SAFETY: the flag lies inside the arena, which the lane keeps until its stream is empty.
            unsafe { stream.fill(arena.memory().memory, slot.flag_offset(), size_of::<u32>(), &[0; 4], false) }?;
        }
        (self.last, self.dirty[index]) = (index, true);
        self.in_use += 1;
        Ok(Some(slot))
    }

    pub fn release(&mut self, slot: Slot, is_clear: bool) {
        self.dirty[slot.index()] = !is_clear;
        self.in_use -= 1;
    }
}
