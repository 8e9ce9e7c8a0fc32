//! The hook for launches that are held back, to be fused, before they are submitted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Launches that are held back together.
pub(crate) trait Batch: Send + Sync {
    /// Submits the launches with [`Origin::Batch`]. Returns only when that is done, by this call or by another.
    fn flush(&self);
}

/// Who submits a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The program. Batches that hold the queue or the buffers are flushed first, and it gets a driver's refusal as
    /// the result of the call.
    Program,
    /// A batch that is being flushed. A driver's refusal fails the event.
    Batch,
}

/// Marks a lane or a buffer as used by a batch, which has to be flushed before any other use.
#[derive(Default)]
pub(crate) struct HoldMark {
    is_set: AtomicBool,
    batch: Mutex<Option<Weak<dyn Batch>>>,
}

impl HoldMark {
    #[inline]
    pub fn flush(&self) {
        if self.is_set.load(Ordering::Acquire) {
            self.replace(None);
        }
    }

    /// Flushes any other batch, and marks this one.
    pub fn hold(&self, batch: &Arc<dyn Batch>) {
        self.replace(Some(batch));
    }

    /// The old mark stays until its batch is flushed, so that no other thread can overtake that batch.
    fn replace(&self, new: Option<&Arc<dyn Batch>>) {
        let mut flushed = new.cloned();
        loop {
            let mut mark = self.batch.lock();
            let is_pending = |old: &Arc<dyn Batch>| !new.into_iter().chain(&flushed).any(|done| Arc::ptr_eq(done, old));
            let old = mark.as_ref().and_then(Weak::upgrade);
            if !old.as_ref().is_some_and(is_pending) {
                *mark = new.map(Arc::downgrade);
                self.is_set.store(new.is_some(), Ordering::Release);
                // Dropping the last reference to a batch may drop its queue, which comes back here.
                drop(mark);
                return;
            }
            drop(mark);
            old.iter().for_each(|old| old.flush());
            flushed = old;
        }
    }
}
