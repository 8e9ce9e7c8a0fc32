//! Queues: where commands are submitted.

mod builder;
mod host_launch;
mod launch;
mod task;
mod transfer;

use std::fmt;
use std::sync::{Arc, OnceLock};

use falx_plugin::{NativeContext, NativeHandle};

pub use builder::QueueBuilder;
pub(crate) use host_launch::{HostJob, HostLaunch};
pub(crate) use launch::{Dispatch, Launch};
pub use task::TaskBuffers;

use crate::device::{Opened, TargetId};
use crate::kernel::OpenBatch;
use crate::memory::Use;
use crate::sched::{Batch, Lane, Origin, Request};
use crate::timeline::Track;
use crate::{Device, Error, Event, Result, Settings};

/// Submits commands to one device. Clones are the same queue, and any thread may use it.
///
/// A queue runs its commands in order. Different queues overlap, except where they share a buffer that one of them
/// writes. Submitting returns at once, unless the queue is already thousands of commands behind.
///
/// Dropping the last clone waits for the queue's work, unless a host task is pending; then the work ends in the
/// background.
///
/// ```
/// use falx::prelude::*;
///
/// let queue = Queue::new()?;
/// let (from, mut to) = (Buffer::from(vec![1u8, 2, 3]), Buffer::<u8>::zeroed(3)?);
/// queue.copy(&from, &mut to)?;
/// assert_eq!(to.to_vec()?, [1, 2, 3]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    device: Device,
    settings: Settings,
    target: TargetId,
    lane: Arc<Lane>,
    open_batch: OpenBatch,
    /// Early transfers have lanes of their own, so that they overlap with kernels and with each other.
    uploads: OnceLock<Arc<Lane>>,
    downloads: OnceLock<Arc<Lane>>,
}

impl Inner {
    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        [self.uploads.get(), Some(&self.lane), self.downloads.get()].into_iter().flatten()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.lanes().for_each(Lane::close);
    }
}

/// The driver's handles of a queue.
#[derive(Clone, Copy, Debug)]
pub struct NativeQueue {
    /// The handles of its device.
    pub context: NativeContext,
    /// The `cl_command_queue` or `ze_command_list_handle_t`.
    pub queue: NativeHandle,
}

/// A lane for kernels, or for transfers in the named direction.
fn new_lane(device: &Device, settings: &Settings, transfers: Option<&str>) -> Result<Arc<Lane>> {
    let track = || Track::new(settings.timeline.as_deref(), &format!("{device}: {}", transfers.unwrap_or("commands")));
    Lane::new(device.open()?, transfers.is_some(), settings.profiling.then(track).transpose()?)
}

impl Queue {
    /// A queue on the best device, or on the one that `FALX_DEVICE` names.
    ///
    /// # Errors
    /// If a `FALX_…` variable cannot be understood, or names a device that is missing.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// A queue on `device`.
    ///
    /// # Errors
    /// If a `FALX_…` variable cannot be understood, or the device cannot be opened.
    pub fn on(device: &Device) -> Result<Self> {
        Self::builder().device(device).build()
    }

    /// Starts on a queue with a chosen device or settings.
    pub fn builder() -> QueueBuilder {
        QueueBuilder::default()
    }

    fn open(device: Device, settings: Settings) -> Result<Self> {
        let (lane, target) = (new_lane(&device, &settings, None)?, device.target(&settings));
        Ok(Self(Arc::new(Inner {
            device,
            settings,
            target,
            lane,
            open_batch: OpenBatch::default(),
            uploads: OnceLock::new(),
            downloads: OnceLock::new(),
        })))
    }

    /// The queue's device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The queue's settings.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Blocks until everything submitted so far has ended.
    ///
    /// # Errors
    /// The earliest failure among those commands that has not been handed to the program yet.
    pub fn wait(&self) -> Result<()> {
        self.0.lanes().for_each(Lane::finish);
        Lane::unseen_fault(self.0.lanes())
    }

    /// Makes the queue's later kernels, copies and tasks start after `events`, of any queues, have ended. Does not block.
    ///
    /// The returned event fails if one of them does. Later commands run all the same, unless their buffers have failed.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn after<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Result<Event> {
        let after: Vec<_> = events.into_iter().map(|event| event.record().clone()).collect();
        self.submit_outcome(Request { after: &after, ..Request::new("after", &[]) }, Ok(()))
    }

    /// The driver's handles, for calling other OpenCL or Level Zero libraries. Call [`Queue::wait`] before enqueuing
    /// through them, since falx may be holding commands back, and finish what was enqueued before using falx again.
    ///
    /// # Errors
    /// On the host device.
    pub fn native(&self) -> Result<NativeQueue> {
        let queue = self.0.lane.native().ok_or_else(|| self.device().unsupported("native handles"))?;
        Ok(NativeQueue { context: self.device().native()?, queue })
    }

    /// Submits a command that does nothing but end with `outcome`.
    fn submit_outcome(&self, request: Request<'_>, outcome: Result<()>) -> Result<Event> {
        match self.opened() {
            Some(_) => self.0.lane.submit_owned(request, move |_| Ok(outcome.clone()?)),
            None => Ok(self.0.lane.submit_on_host(request, true, |_| outcome)),
        }
    }

    /// Fails a held launch, and with it the buffers that it would have written.
    pub(crate) fn submit_failure(&self, uses: &[Use<'_>], error: Error) -> Event {
        let request = Request { origin: Origin::Batch, ..Request::new("failure", uses) };
        self.submit_outcome(request, Err(error)).expect("a batch gets refusals through the event")
    }

    /// Marks the queue and the buffers as used by `batch`, which is then flushed before any other use of them.
    ///
    /// Other batches that use them are flushed first, so the caller must not hold a lock that a flush takes.
    pub(crate) fn hold(&self, batch: &Arc<dyn Batch>, uses: &[Use<'_>]) -> Result<()> {
        self.0.lane.check_sizes(uses)?;
        self.0.lane.held.hold(batch);
        uses.iter().for_each(|used| used.storage.held().hold(batch));
        Ok(())
    }

    pub(crate) fn open_batch(&self) -> &OpenBatch {
        &self.0.open_batch
    }

    pub(crate) fn is_last_clone(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn target(&self) -> TargetId {
        self.0.target
    }

    /// The opened device; `None` for the host.
    pub(crate) fn opened(&self) -> Option<&Arc<Opened>> {
        self.0.lane.device()
    }

    pub(crate) fn shares_host_memory(&self) -> bool {
        self.opened().is_none_or(|device| device.shares_host_memory)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device())
    }
}
