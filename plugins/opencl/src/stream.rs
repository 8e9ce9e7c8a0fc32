//! In-order command queues, and their events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use falx_plugin::{
    Blocking, Grid, Kernel, Marker, Memory, NativeHandle, Result, Stream, StreamOptions, Timestamps, downcast,
    downcast_mut,
};
use opencl_sys::*;

use crate::call::{self, Handle};
use crate::context::Shared;
use crate::memory::{ClMemory, MemObject};
use crate::program::ClKernel;
use crate::quirks;
use crate::usm::Usm;

type Enqueued = Result<Option<Box<dyn Marker>>>;

/// Runs a command, with a place for its event if `mark` is set.
#[inline]
fn marked(mark: bool, enqueue: impl FnOnce(*mut cl_event) -> Result<()>) -> Enqueued {
    let mut event = null_mut();
    enqueue(if mark { &raw mut event } else { null_mut() })?;
    Ok(mark.then(|| Box::new(ClMarker(Handle(event))) as _))
}

/// One end of a transfer.
#[derive(Clone, Copy)]
enum End<'a> {
    Host(*mut c_void),
    System(*mut c_void),
    Usm(*mut c_void, &'a Usm),
    Buffer(cl_mem, usize),
    Image(cl_mem, &'a [usize; 3]),
}

impl<'a> End<'a> {
    fn of(memory: &'a dyn Memory, offset: usize) -> Self {
        match downcast(memory) {
            ClMemory::Buffer(buffer) | ClMemory::Part { buffer, .. } | ClMemory::Pinned { buffer, .. } => {
                Self::Buffer(buffer.0.0, offset)
            }
            ClMemory::Image(image, region) => Self::Image(image.0.0, region),
            ClMemory::System(pointer) => Self::System(pointer.0.wrapping_byte_add(offset)),
            ClMemory::Usm { pointer, usm, .. } => Self::Usm(pointer.0.wrapping_byte_add(offset), usm),
        }
    }
}

pub struct ClStream {
    queue: Handle,
    finishes_by_marker: bool,
    waits_on_first_processor: bool,
    /// A queue whose commands run within the call that enqueues them.
    inline: Option<Box<ClStream>>,
}

impl ClStream {
    pub fn new(context: &Shared, options: StreamOptions) -> Result<Self> {
        let mut stream = Self::with_properties(context, if options.profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 })?;
        if options == StreamOptions::default()
            && context.device.facts.extensions.contains("cl_intel_exec_by_local_thread")
        {
            stream.inline = Self::with_properties(context, CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL).ok().map(Box::new);
        }
        Ok(stream)
    }

    fn with_properties(context: &Shared, properties: cl_command_queue_properties) -> Result<Self> {
        // SAFETY: the device is the context's.
        let queue = unsafe { create!(clCreateCommandQueue(context.handle.0, context.device.id.0, properties)) }?;
        Ok(Self {
            queue,
            finishes_by_marker: quirks::finish_may_return_early(&context.device.facts),
            waits_on_first_processor: quirks::leaves_first_processor_to_waiter(&context.device.facts),
            inline: None,
        })
    }

    /// # Safety
    /// As for [`Stream`]'s transfers.
    unsafe fn transfer(&self, from: End<'_>, to: End<'_>, bytes: usize, blocking: Blocking, mark: bool) -> Enqueued {
        use End::{Buffer, Host, Image, System, Usm};
        let (queue, block, origin) = (self.queue.0, cl_bool::from(blocking == Blocking::Yes), [0usize; 3]);
        let origin = origin.as_ptr();
        // SAFETY: the caller keeps both ranges valid until the command has ended, and the wait lists are empty.
        marked(mark, |event| unsafe {
            match (from, to) {
                (Buffer(from, from_at), Buffer(to, to_at)) => {
                    call!(clEnqueueCopyBuffer(queue, from, to, from_at, to_at, bytes, 0, null(), event))
                }
                (Buffer(from, at), Host(to) | System(to) | Usm(to, _)) => {
                    call!(clEnqueueReadBuffer(queue, from, block, at, bytes, to, 0, null(), event))
                }
                (Host(from) | System(from) | Usm(from, _), Buffer(to, at)) => {
                    call!(clEnqueueWriteBuffer(queue, to, block, at, bytes, from, 0, null(), event))
                }
                (Usm(from, usm), Host(to) | System(to) | Usm(to, _)) | (Host(from) | System(from), Usm(to, usm)) => {
                    let status = (usm.memcpy)(queue, block, to, from, bytes, 0, null(), event);
                    call::checked("clEnqueueMemcpyINTEL", Some(status))
                }
                (Host(from) | System(from), Host(to) | System(to)) => {
                    call!(clEnqueueSVMMemcpy(queue, block, to, from, bytes, 0, null(), event))
                }
                (Image(image, region), Host(to)) => {
                    call!(clEnqueueReadImage(queue, image, block, origin, region.as_ptr(), 0, 0, to, 0, null(), event))
                }
                (Host(from), Image(image, region)) => {
                    call!(clEnqueueWriteImage(
                        queue,
                        image,
                        block,
                        origin,
                        region.as_ptr(),
                        0,
                        0,
                        from,
                        0,
                        null(),
                        event
                    ))
                }
                (Image(..), _) | (_, Image(..)) => Err(call::failure("clEnqueueCopyBuffer", CL_INVALID_MEM_OBJECT)),
            }
        })
    }
}

impl Stream for ClStream {
    unsafe fn launch(&self, kernel: &mut dyn Kernel, grid: &Grid, mark: bool) -> Enqueued {
        let (queue, kernel) = (self.queue.0, downcast_mut::<ClKernel>(kernel).handle.0);
        let (global, group) = (grid.global.as_ptr(), grid.group.as_ref().map_or(null(), |group| group.as_ptr()));
        // SAFETY: both sizes have three entries, and the caller answers for the kernel's arguments.
        marked(mark, |event| unsafe {
            call!(clEnqueueNDRangeKernel(queue, kernel, grid.dimensions, null(), global, group, 0, null(), event))
        })
    }

    unsafe fn run_inline(&self, kernel: &mut dyn Kernel, grid: &Grid) -> Result<bool> {
        // SAFETY: the caller's promise.
        self.inline.as_ref().map_or(Ok(false), |inline| unsafe { inline.launch(kernel, grid, false) }.map(|_| true))
    }

    unsafe fn write(
        &self,
        from: *const [u8],
        to: &dyn Memory,
        offset: usize,
        blocking: Blocking,
        mark: bool,
    ) -> Enqueued {
        // A blocking write may return once it has copied the source, before other queues see it, as on Intel's CPU
        // runtime. So the wait is for its event. NVIDIA's blocking call is the faster only for what it has to stage.
        const LARGEST_UNSTAGED: usize = 64 << 10;
        let (waits, bytes) = (blocking == Blocking::Yes, from.len());
        let (from, call) =
            (End::Host(from.cast_mut().cast()), if bytes > LARGEST_UNSTAGED { blocking } else { Blocking::No });
        // SAFETY: the caller's promise.
        let marker = unsafe { self.transfer(from, End::of(to, offset), bytes, call, mark || waits) }?;
        if let Some(marker) = marker.as_ref().filter(|_| waits) {
            marker.wait().inspect_err(|_| drop(self.finish()))?;
        }
        Ok(marker.filter(|_| mark))
    }

    unsafe fn read(&self, from: &dyn Memory, offset: usize, to: *mut [u8], blocking: Blocking, mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(End::of(from, offset), End::Host(to.cast()), to.len(), blocking, mark) }
    }

    unsafe fn copy(&self, from: (&dyn Memory, usize), to: (&dyn Memory, usize), bytes: usize, mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(End::of(from.0, from.1), End::of(to.0, to.1), bytes, Blocking::No, mark) }
    }

    unsafe fn fill(&self, to: &dyn Memory, offset: usize, bytes: usize, pattern: &[u8], mark: bool) -> Enqueued {
        // NVIDIA's driver counts a fill's elements from the start of the buffer in 31 bits, and hangs or faults past
        // that. So a fill goes piece by piece, each through a sub-buffer that starts where the piece does.
        const PIECE: usize = 1 << 30;
        let room = PIECE - offset % PIECE;
        if bytes > room {
            // SAFETY: the two parts make up the caller's range, and a pattern's size divides both.
            return unsafe {
                self.fill(to, offset, room, pattern, false)?;
                self.fill(to, offset + room, bytes - room, pattern, mark)
            };
        }
        let (queue, size, pattern) = (self.queue.0, pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller keeps the range valid, and the driver copies the pattern.
        marked(mark, |event| unsafe {
            match End::of(to, offset) {
                End::Buffer(buffer, at) => {
                    let (start, at) = (at - at % PIECE, at % PIECE);
                    // A sub-buffer cannot be made from another.
                    let (whole, origin) = match *downcast(to) {
                        ClMemory::Part { whole, origin, .. } => (whole.0, origin),
                        _ => (buffer, 0),
                    };
                    let piece =
                        (start > 0).then(|| MemObject::part_of(whole, origin + start, at + bytes)).transpose()?;
                    let to = piece.as_ref().map_or(buffer, |piece| piece.0.0);
                    call!(clEnqueueFillBuffer(queue, to, pattern, size, at, bytes, 0, null(), event))
                }
                End::System(to) => call!(clEnqueueSVMMemFill(queue, to, pattern, size, bytes, 0, null(), event)),
                End::Usm(to, usm) => {
                    let status = (usm.fill)(queue, to, pattern, size, bytes, 0, null(), event);
                    call::checked("clEnqueueMemFillINTEL", Some(status))
                }
                End::Host(_) | End::Image(..) => Err(call::failure("clEnqueueFillBuffer", CL_INVALID_MEM_OBJECT)),
            }
        })
    }

    fn mark(&self) -> Result<Box<dyn Marker>> {
        let mut event = null_mut();
        // SAFETY: the queue is alive, and the wait list is empty.
        unsafe { call!(clEnqueueMarkerWithWaitList(self.queue.0, 0, null(), &mut event)) }?;
        Ok(Box::new(ClMarker(Handle(event))))
    }

    fn flush(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush(self.queue.0)) }
    }

    fn finish(&self) -> Result<()> {
        if self.waits_on_first_processor {
            quirks::move_to_first_processor();
        }
        if self.finishes_by_marker {
            let marker = self.mark()?;
            return self.flush().and_then(|()| marker.wait());
        }
        // SAFETY: the queue is alive.
        unsafe { call!(clFinish(self.queue.0)) }
    }

    fn native(&self) -> NativeHandle {
        NativeHandle(self.queue.0)
    }
}

impl Drop for ClStream {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the queue.
        let _ = unsafe { call!(clReleaseCommandQueue(self.queue.0)) };
    }
}

struct ClMarker(Handle);

impl Marker for ClMarker {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is alive, and `Query` passes the room that it has.
        match unsafe { query!(clGetEventInfo(self.0.0, CL_EVENT_COMMAND_EXECUTION_STATUS)) }.value::<cl_int>()? {
            status if status < 0 => Err(call::failure("clGetEventInfo", status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the list holds one live event.
        unsafe { call!(clWaitForEvents(1, &self.0.0)) }
    }

    fn timestamps(&self) -> Result<Timestamps> {
        // SAFETY: the event is alive, and `Query` passes the room that it has.
        let time = |name| unsafe { query!(clGetEventProfilingInfo(self.0.0, name)) }.value();
        Ok(Timestamps { start: time(CL_PROFILING_COMMAND_START)?, end: time(CL_PROFILING_COMMAND_END)? })
    }
}

impl Drop for ClMarker {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the event.
        let _ = unsafe { call!(clReleaseEvent(self.0.0)) };
    }
}
