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
    /// A buffer that is split or joined. That costs the program no command, so old failures do not become news again.
    Parts,
}

/// Marks a lane or a buffer as used by a batch, which has to be flushed before any other use.
#[derive(Default)]
pub(crate) struct HoldMark {
    is_set: AtomicBool,
    batch: Mutex<Option<Weak<dyn Batch>>>,
}

impl HoldMark {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::Acquire)
    }

    #[inline]
    pub fn flush(&self) {
        if self.is_set() {
            self.replace(None);
        }
    }

    /// Flushes any other batch, and marks this one.
    pub fn hold(&self, batch: &Arc<dyn Batch>) {
        super::exit::watch_thread();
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

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::seam::{Access, HostJob, HostLaunch, Promise, Storage, Use};
    use crate::{Buffer, Device, Event, Failure, Queue};

    struct Increment;

    impl HostJob for Increment {
        fn run(&self, buffers: &[*mut u8], _: Range<usize>) -> Result<(), Box<Failure>> {
            // SAFETY: the launch's one buffer has one byte.
            unsafe { *buffers[0] += 1 };
            Ok(())
        }
    }

    struct Held(Queue, Storage, Mutex<Option<Promise>>);

    impl Batch for Held {
        fn flush(&self) {
            let mut promise = self.2.lock();
            let Some(promise) = promise.take() else { return };
            let uses = &[Use { storage: &self.1, access: Access::Write }];
            let launch = HostLaunch {
                name: "",
                uses,
                units: 1,
                unit_nanos: 1.0,
                grain: 1,
                parallel: false,
                origin: Origin::Batch,
            };
            // SAFETY: the job writes that buffer only.
            promise.keep(unsafe { self.0.submit_host(launch, Increment) }.unwrap(), None);
        }
    }

    fn hold(queue: &Queue, buffer: &Buffer<u8>) -> (Arc<Held>, Event) {
        let held = Arc::new(Held(queue.clone(), buffer.storage().clone(), Mutex::new(None)));
        let batch: Arc<dyn Batch> = held.clone();
        queue.hold(&batch, &[Use { storage: buffer.storage(), access: Access::Write }]).unwrap();
        let (event, promise) = Event::held(&batch);
        *held.2.lock() = Some(promise);
        (held, event)
    }

    #[test]
    fn any_other_use_flushes_a_batch() {
        let [queue, other] = [(); 2].map(|()| Queue::on(&Device::host()).unwrap());
        let buffer = Buffer::from([0u8]);
        let uses: [&dyn Fn(&Event); 6] = [
            &|event| event.wait().unwrap(),
            &|_| queue.wait().unwrap(),
            &|_| _ = buffer.read().unwrap(),
            &|_| _ = queue.fill(&mut Buffer::from([0u8]), 0).unwrap(),
            &|_| _ = other.copy(&buffer, &mut Buffer::from([0])).unwrap(),
            &|_| hold(&other, &buffer).0.flush(),
        ];
        for other_use in uses {
            let (held, event) = hold(&queue, &buffer);
            other.wait().unwrap();
            assert!(held.2.lock().is_some());
            other_use(&event);
            assert!(held.2.lock().is_none());
        }
        assert_eq!(buffer.get(0).unwrap(), 7);
    }
}
