//! In-order streams of commands, and markers in them.

use std::any::Any;

use crate::{Kernel, Memory, NativeHandle, Result};

/// What a stream is made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// Markers of commands carry [`Timestamps`].
    pub profiling: bool,
    /// The stream gets only reads, writes, copies and fills with a one-byte pattern, so a copy engine may serve it.
    pub transfers_only: bool,
}

/// The work-items of a launch, in the driver's order: the first dimension varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// 1, 2 or 3. The sizes of unused dimensions are 1.
    pub dimensions: u32,
    /// Work-items along each dimension, at least one.
    pub global: [usize; 3],
    /// The size of a group, which divides `global`; `None` leaves it to the plugin.
    pub group: Option<[usize; 3]>,
}

/// When a transfer returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    /// After the transfer, and so everything before it in the stream, has ended.
    Yes,
    /// Once it is enqueued.
    No,
}

/// When a command ran, in nanoseconds on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamps {
    /// When it began.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

/// A point in a stream, reached when the command that returned it and all earlier ones have ended.
///
/// The runtime keeps a marker until it is reached. Streams never wait for each other: the runtime holds a command back
/// until what it needs from other streams has ended.
pub trait Marker: Any + Send + Sync {
    /// Whether the point is reached, without blocking. The runtime has flushed the stream.
    fn is_reached(&self) -> Result<bool>;

    /// Blocks until the point is reached. Other threads may use the stream meanwhile.
    fn wait(&self) -> Result<()>;

    /// When the command ran. Asked only of a reached marker that a command of a profiling stream returned.
    fn timestamps(&self) -> Result<Timestamps>;
}

/// Commands that run one after the other, each seeing the effects of the earlier ones.
///
/// A command returns a marker if and only if `mark` is set. One that returns `Err` has not been enqueued, or has ended.
/// Any thread may call any method at any time, and a blocking call must not hold up the others.
///
/// All commands share these safety conditions: ranges are not empty and lie inside their memory, and the memory, the
/// host's bytes and the kernel stay alive and free of conflicting use until the command has ended. Images are read and
/// written whole, with offset 0, and never copied or filled.
pub trait Stream: Send + Sync + 'static {
    /// Runs a kernel with its current arguments. This is the hot path: it should not allocate.
    ///
    /// # Safety
    /// See [`Stream`]. Every argument is set, and the kernel stays inside them.
    unsafe fn launch(&self, kernel: &mut dyn Kernel, grid: &Grid, mark: bool) -> Result<Option<Box<dyn Marker>>>;

    /// Runs a kernel to its end in the calling thread, if the driver can do that faster than a launch; otherwise returns
    /// false. The runtime asks this only for kernels that take microseconds, and only while the stream is idle.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    unsafe fn run_inline(&self, kernel: &mut dyn Kernel, grid: &Grid) -> Result<bool> {
        let _ = (kernel, grid);
        Ok(false)
    }

    /// Copies `from`, on the host, into `to` at `offset`.
    ///
    /// # Safety
    /// See [`Stream`].
    unsafe fn write(
        &self,
        from: *const [u8],
        to: &dyn Memory,
        offset: usize,
        blocking: Blocking,
        mark: bool,
    ) -> Result<Option<Box<dyn Marker>>>;

    /// Fills `to`, on the host, from `from` at `offset`.
    ///
    /// # Safety
    /// See [`Stream`].
    unsafe fn read(
        &self,
        from: &dyn Memory,
        offset: usize,
        to: *mut [u8],
        blocking: Blocking,
        mark: bool,
    ) -> Result<Option<Box<dyn Marker>>>;

    /// Copies `bytes` bytes between two allocations, each with its offset.
    ///
    /// # Safety
    /// See [`Stream`]. The two ranges do not overlap.
    unsafe fn copy(
        &self,
        from: (&dyn Memory, usize),
        to: (&dyn Memory, usize),
        bytes: usize,
        mark: bool,
    ) -> Result<Option<Box<dyn Marker>>>;

    /// Repeats `pattern` over `bytes` bytes at `offset`. The pattern need not outlive the call.
    ///
    /// # Safety
    /// See [`Stream`]. The pattern's length is a power of two up to 16, and divides `offset` and `bytes`.
    unsafe fn fill(
        &self,
        to: &dyn Memory,
        offset: usize,
        bytes: usize,
        pattern: &[u8],
        mark: bool,
    ) -> Result<Option<Box<dyn Marker>>>;

    /// Marks the end of what has been enqueued so far.
    fn mark(&self) -> Result<Box<dyn Marker>>;

    /// Makes sure that what has been enqueued will start without a further call. Does not block.
    fn flush(&self) -> Result<()>;

    /// Blocks until what has been enqueued has ended.
    fn finish(&self) -> Result<()>;

    /// The `cl_command_queue` or `ze_command_list_handle_t`.
    fn native(&self) -> NativeHandle;
}
