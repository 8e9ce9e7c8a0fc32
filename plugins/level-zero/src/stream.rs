//! An in-order stream on an immediate command list.

use crate::call::{Owned, get, loader, ready, ze};
use crate::context::Shared;
use crate::event::{Marker, Timing};
use crate::kernel::Kernel;
use crate::memory::Memory;
use falx_level_zero_sys::*;
use falx_plugin::{self as plugin, Blocking, Grid, Marker as _, NativeHandle, Result, downcast_mut};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

type Marked = Result<Option<Box<dyn plugin::Marker>>>;

pub struct Stream {
    list: Mutex<List>,
    timing: Timing,
    shared: Arc<Shared>,
}

/// A command list, which only one thread may use at a time.
struct List {
    handle: Owned,
    /// Whether a command appended now could overtake an earlier one. Never so on an in-order list.
    needs_barrier: bool,
}

impl List {
    /// Appends a barrier, which signals `event` unless that is null.
    fn barrier(&mut self, event: ze_handle_t) -> Result<()> {
        // SAFETY: the list is alive and ours alone, and the event is null or a marker's.
        unsafe { ze!(zeCommandListAppendBarrier(self.handle.raw(), event, 0, null_mut())) }?;
        self.needs_barrier = false;
        Ok(())
    }
}

impl Stream {
    pub fn new(shared: &Arc<Shared>, options: plugin::StreamOptions) -> Result<Self> {
        let device = &shared.device;
        let desc = ze_command_queue_desc_t {
            ordinal: if options.transfers_only { device.transfer_group } else { device.compute_group },
            flags: if device.in_order_lists { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        // SAFETY: the handles are alive, and the runtime drops a stream only after its work has ended.
        let handle = unsafe {
            let list = get(|out| ze!(zeCommandListCreateImmediate(shared.context.raw(), device.handle.0, &desc, out)));
            Owned::new(shared.watch(list)?, loader().zeCommandListDestroy)
        };
        let timing = if options.profiling { Timing::Timed } else { Timing::Untimed };
        Ok(Self { list: Mutex::new(List { handle, needs_barrier: false }), timing, shared: Arc::clone(shared) })
    }

    /// Appends a command after all earlier ones. `command` gets the list and the event to signal, which may be null.
    fn append(
        &self,
        mark: bool,
        blocking: Blocking,
        command: impl FnOnce(ze_handle_t, ze_handle_t) -> Result<()>,
    ) -> Marked {
        self.shared.not_lost()?;
        let blocks = blocking == Blocking::Yes;
        let timing = if mark { self.timing } else { Timing::Untimed };
        let marker = (mark || blocks).then(|| Marker::new(&self.shared, timing)).transpose()?;
        {
            let mut list = self.list.lock();
            if list.needs_barrier {
                self.shared.watch(list.barrier(null_mut()))?;
            }
            self.shared
                .watch(command(list.handle.raw(), marker.as_ref().map_or(null_mut(), |marker| marker.event.0)))?;
            list.needs_barrier = !self.shared.device.in_order_lists;
        }
        if let Some(marker) = marker.as_ref().filter(|_| blocks) {
            self.wait(marker)?;
        }
        Ok(marker.filter(|_| mark).map(|marker| Box::new(marker) as Box<dyn plugin::Marker>))
    }

    /// # Safety
    /// Both ranges stay valid, and free of conflicting use, until the copy has ended.
    unsafe fn transfer(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        blocking: Blocking,
        mark: bool,
    ) -> Marked {
        // SAFETY: promised by the caller; `append` passes a locked list and a free event.
        self.append(mark, blocking, |list, event| unsafe {
            ze!(zeCommandListAppendMemoryCopy(list, to, from, bytes, event, 0, null_mut()))
        })
    }

    fn end(&self) -> Result<Marker> {
        self.shared.not_lost()?;
        let marker = Marker::new(&self.shared, Timing::Untimed)?;
        self.shared.watch(self.list.lock().barrier(marker.event.0))?;
        Ok(marker)
    }

    /// Waits for a marker of this stream, and then lets the driver do what it does when a list is synchronised:
    /// Intel's prints the kernels' output and lets go of the host pages that transfers pinned.
    fn wait(&self, marker: &Marker) -> Result<()> {
        marker.wait()?;
        if let Some(synchronize) = loader().zeCommandListHostSynchronize.filter(|_| self.shared.device.in_order_lists) {
            let list = self.list.lock();
            // SAFETY: the list is alive and locked. With no timeout, the call does not block.
            self.shared.watch(ready("zeCommandListHostSynchronize", unsafe { synchronize(list.handle.raw(), 0) }))?;
        }
        Ok(())
    }
}

impl plugin::Stream for Stream {
    unsafe fn launch(&self, kernel: &mut dyn plugin::Kernel, grid: &Grid, mark: bool) -> Marked {
        let kernel = downcast_mut::<Kernel>(kernel);
        let count = kernel.shape(grid)?;
        // SAFETY: the caller has set the arguments and keeps them alive; `append` passes a locked list and a free event.
        self.append(mark, Blocking::No, |list, event| unsafe {
            ze!(zeCommandListAppendLaunchKernel(list, kernel.handle.raw(), &count, event, 0, null_mut()))
        })
    }

    unsafe fn write(
        &self,
        from: *const [u8],
        to: &dyn plugin::Memory,
        offset: usize,
        blocking: Blocking,
        mark: bool,
    ) -> Marked {
        // SAFETY: promised by the caller.
        unsafe { self.transfer(from.cast(), Memory::address(to, offset), from.len(), blocking, mark) }
    }

    unsafe fn read(
        &self,
        from: &dyn plugin::Memory,
        offset: usize,
        to: *mut [u8],
        blocking: Blocking,
        mark: bool,
    ) -> Marked {
        // SAFETY: promised by the caller.
        unsafe { self.transfer(Memory::address(from, offset), to.cast(), to.len(), blocking, mark) }
    }

    unsafe fn copy(
        &self,
        from: (&dyn plugin::Memory, usize),
        to: (&dyn plugin::Memory, usize),
        bytes: usize,
        mark: bool,
    ) -> Marked {
        // SAFETY: promised by the caller.
        unsafe {
            self.transfer(Memory::address(from.0, from.1), Memory::address(to.0, to.1), bytes, Blocking::No, mark)
        }
    }

    unsafe fn fill(&self, to: &dyn plugin::Memory, offset: usize, bytes: usize, pattern: &[u8], mark: bool) -> Marked {
        let (to, value) = (Memory::address(to, offset), pattern.as_ptr().cast());
        // SAFETY: the range is the caller's promise, and the driver copies the pattern before it returns.
        self.append(mark, Blocking::No, |list, event| unsafe {
            ze!(zeCommandListAppendMemoryFill(list, to, value, pattern.len(), bytes, event, 0, null_mut()))
        })
    }

    fn mark(&self) -> Result<Box<dyn plugin::Marker>> {
        Ok(Box::new(self.end()?))
    }

    /// An immediate list submits each command as it is appended.
    fn flush(&self) -> Result<()> {
        self.shared.not_lost()
    }

    fn finish(&self) -> Result<()> {
        self.wait(&self.end()?)
    }

    fn native(&self) -> NativeHandle {
        self.list.lock().handle.native()
    }
}
