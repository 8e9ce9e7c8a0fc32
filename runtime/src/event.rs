//! Events: handles to submitted commands.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::sched::{Batch, Record};
use crate::{Error, Result};

/// A submitted command. Dropping it neither waits nor cancels, and cloning is cheap.
///
/// An event can be awaited on any executor.
///
/// ```
/// use falx::prelude::*;
///
/// let mut buffer = Buffer::<u32>::zeroed(3)?;
/// let event = Queue::new()?.fill(&mut buffer, 7)?;
/// event.wait()?;
/// assert!(event.is_complete());
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(State);

#[derive(Clone)]
enum State {
    Submitted(Watch),
    Held(Arc<dyn Batch>, Arc<OnceLock<(Event, Option<Fusion>)>>),
}

/// Tells the lane that a wait for exactly this command may come.
struct Watch(Arc<Record>);

impl Clone for Watch {
    fn clone(&self) -> Self {
        self.0.watch();
        Self(self.0.clone())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.unwatch();
    }
}

/// The duty of a batch to say, when it is flushed, which command a held launch became.
pub(crate) struct Promise(Arc<OnceLock<(Event, Option<Fusion>)>>);

impl Promise {
    pub fn keep(self, event: Event, fusion: Option<Fusion>) {
        let _ = self.0.set((event, fusion));
    }
}

/// Launches that ran as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fusion {
    /// How many.
    pub launches: usize,
    /// The function and the line of each kernel.
    pub kernels: &'static str,
}

/// When a command ran, by the device's own clock, counted from when the process first used profiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// When it began.
    pub start: Duration,
    /// When it ended.
    pub end: Duration,
}

impl Profile {
    /// How long it ran.
    pub fn duration(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

impl Event {
    /// Takes over the record's first watcher.
    pub(crate) fn new(record: Arc<Record>) -> Self {
        Self(State::Submitted(Watch(record)))
    }

    /// The event of a launch that `batch` holds back. The batch must keep the promise when it is flushed.
    pub(crate) fn held(batch: &Arc<dyn Batch>) -> (Self, Promise) {
        let event = Arc::new(OnceLock::new());
        (Self(State::Held(batch.clone(), event.clone())), Promise(event))
    }

    #[inline]
    pub(crate) fn record(&self) -> &Arc<Record> {
        match &self.0 {
            State::Submitted(Watch(record)) => record,
            State::Held(batch, event) => {
                if event.get().is_none() {
                    batch.flush();
                }
                event.get().expect("a flushed batch has kept its promises").0.record()
            }
        }
    }

    /// Blocks until the command has ended.
    ///
    /// # Errors
    /// If the command failed, or was skipped because one of its buffers had failed.
    #[inline]
    pub fn wait(&self) -> Result<()> {
        let record = self.record();
        record.wait();
        record.outcome()
    }

    /// Whether the command has ended, well or not. Does not block.
    pub fn is_complete(&self) -> bool {
        self.record().poll(None)
    }

    /// What this launch was fused with, if anything. A launch that is still held back is sent on first.
    pub fn fusion(&self) -> Option<Fusion> {
        self.record();
        if let State::Held(_, event) = &self.0 { event.get()?.1 } else { None }
    }

    /// Waits for the command, and tells when it ran.
    ///
    /// # Errors
    /// As [`Event::wait`], or if the queue was not built with [`profiling`](crate::QueueBuilder::profiling).
    pub fn profile(&self) -> Result<Profile> {
        self.wait()?;
        let refuse = || Err(Error::InvalidArgument("the event's queue was not built with profiling".into()));
        self.record().profile().unwrap_or_else(refuse)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}

/// The future of an [`Event`], with the result of [`Event::wait`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct EventFuture(Event);

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture(self)
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let record = self.0.record();
        if record.poll(Some(context.waker())) { Poll::Ready(record.outcome()) } else { Poll::Pending }
    }
}
