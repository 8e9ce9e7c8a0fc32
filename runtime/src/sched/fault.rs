//! Failures, and whether the program has seen them.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::Error;

static LIVING: Mutex<Vec<Weak<Fault>>> = Mutex::new(Vec::new());

/// A root cause, shared by the command that failed and those that it made fail. If the program never sees it, it is
/// logged when the last of them is gone.
pub(super) struct Fault {
    error: Error,
    /// Lanes retire in order, so an earlier launch's fault has a smaller number.
    pub number: u64,
    seen: AtomicBool,
}

/// Adds to a list of weak references, and drops the dead ones whenever the list would grow.
pub(super) fn remember<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|weak| weak.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(item));
}

impl Fault {
    pub fn new(error: Error) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let fault = Arc::new(Self { error, number: NEXT.fetch_add(1, Relaxed), seen: AtomicBool::new(false) });
        remember(&mut LIVING.lock(), &fault);
        fault
    }

    /// The error, for handing to the program.
    pub fn look(&self) -> Error {
        self.seen.store(true, Relaxed);
        self.error.clone()
    }

    pub fn is_seen(&self) -> bool {
        self.seen.load(Relaxed)
    }

    /// Makes the fault news again, since it has cost the program another command.
    pub fn renew(&self) {
        self.seen.store(false, Relaxed);
    }

    fn log_if_unseen(&self) {
        if !self.seen.swap(true, Relaxed) {
            let _ = writeln!(std::io::stderr(), "falx: nothing waited for this failure: {}", self.error);
        }
    }

    pub fn log_all_unseen() {
        let living = std::mem::take(&mut *LIVING.lock());
        living.iter().filter_map(Weak::upgrade).for_each(|fault| fault.log_if_unseen());
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.log_if_unseen();
    }
}
