//! OpenCL called directly, on the context of a falx queue: the baseline of the runtime's benchmarks.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use cl3::{command_queue, kernel, memory, program};
use falx::Queue;

/// A `cl_mem`, a `cl_kernel` or a mapped pointer.
pub type Handle = *mut c_void;

/// A command queue of its own. Any failed call panics.
pub struct Raw {
    context: Handle,
    device: Handle,
    queue: Handle,
}

impl Raw {
    /// `None` unless the queue's device is an OpenCL one.
    pub fn beside(queue: &Queue) -> Option<Self> {
        let native = queue.native().ok().filter(|_| queue.device().plugin() == "opencl")?.context;
        let (context, device) = (native.context.0, native.device.0);
        // SAFETY: the device is the context's, and falx keeps both for the life of the process.
        let queue = unsafe { command_queue::create_command_queue(context, device, 0) }.unwrap();
        Some(Self { context, device, queue })
    }

    /// A buffer on the device.
    pub fn buffer(&self, bytes: usize) -> Handle {
        // SAFETY: there is no host pointer.
        unsafe { memory::create_buffer(self.context, 0, bytes, null_mut()) }.unwrap()
    }

    /// Pinned host memory, which is never freed.
    pub fn pinned(&self, bytes: usize) -> &'static mut [u8] {
        let (mut start, flags) = (null_mut(), memory::CL_MAP_READ | memory::CL_MAP_WRITE);
        // SAFETY: the whole of a new buffer is mapped, by a blocking call, and initialised before it is lent.
        unsafe {
            let buffer = memory::create_buffer(self.context, memory::CL_MEM_ALLOC_HOST_PTR, bytes, null_mut()).unwrap();
            command_queue::enqueue_map_buffer(self.queue, buffer, 1, flags, 0, bytes, &mut start, 0, null()).unwrap();
            start.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(start.cast(), bytes)
        }
    }

    /// Builds the kernel `name` of `source`, with these buffers as its arguments.
    pub fn kernel(&self, source: &str, name: &CStr, buffers: &[Handle]) -> Handle {
        let built = program::create_program_with_source(self.context, &[source]).unwrap();
        program::build_program(built, &[self.device], c"", None, null_mut()).unwrap();
        let made = kernel::create_kernel(built, name).unwrap();
        for (index, buffer) in (0..).zip(buffers) {
            // SAFETY: the argument is a handle with its size.
            unsafe { kernel::set_kernel_arg(made, index, size_of::<Handle>(), std::ptr::from_ref(buffer).cast()) }
                .unwrap();
        }
        made
    }

    /// Enqueues a kernel as one group, with no event.
    ///
    /// # Safety
    /// The kernel stays inside its buffers.
    pub unsafe fn launch(&self, kernel: Handle, items: usize) {
        let status = api().clEnqueueNDRangeKernel(self.queue, kernel, 1, null(), &items, &items, 0, null(), null_mut());
        assert_eq!(status, Some(0));
    }

    /// Writes the start of a buffer, by a blocking call or with a wait behind it.
    pub fn write(&self, from: &[u8], to: Handle, blocks: bool) {
        let (bytes, from) = (from.len(), from.as_ptr().cast());
        let status = api().clEnqueueWriteBuffer(self.queue, to, blocks.into(), 0, bytes, from, 0, null(), null_mut());
        self.end_transfer(status, blocks);
    }

    /// Reads the start of a buffer, by a blocking call or with a wait behind it.
    pub fn read(&self, from: Handle, to: &mut [u8], blocks: bool) {
        let (bytes, to) = (to.len(), to.as_mut_ptr().cast());
        let status = api().clEnqueueReadBuffer(self.queue, from, blocks.into(), 0, bytes, to, 0, null(), null_mut());
        self.end_transfer(status, blocks);
    }

    fn end_transfer(&self, status: Option<i32>, has_blocked: bool) {
        assert_eq!(status, Some(0));
        if !has_blocked {
            self.finish();
        }
    }

    /// Makes sure that what is enqueued starts.
    pub fn flush(&self) {
        command_queue::flush(self.queue).unwrap();
    }

    /// Waits for the queue.
    pub fn finish(&self) {
        command_queue::finish(self.queue).unwrap();
    }
}

/// The loader's own functions, since cl3's wrappers always ask for an event.
fn api() -> &'static cl3::OpenClRuntime {
    cl3::load_library().as_ref().unwrap()
}
