//! Ends work in flight before the process does, since drivers crash if they are torn down under a running kernel.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Lane;
use super::fault::{self, Fault};

/// How long the exit waits for host tasks, which may be waiting for something that will never happen now.
const TASK_PATIENCE: Duration = Duration::from_secs(1);

static LANES: Mutex<Vec<Weak<Lane>>> = Mutex::new(Vec::new());
static PENDING_TASKS: AtomicUsize = AtomicUsize::new(0);

/// Counts a host task from its submission to its end. While there is none, all submitted work is sure to end.
pub(crate) struct PendingTask(());

impl PendingTask {
    pub fn new() -> Self {
        PENDING_TASKS.fetch_add(1, SeqCst);
        Self(())
    }

    pub(super) fn any() -> bool {
        PENDING_TASKS.load(SeqCst) > 0
    }
}

impl Drop for PendingTask {
    fn drop(&mut self) {
        PENDING_TASKS.fetch_sub(1, SeqCst);
    }
}

pub(super) fn register(lane: &Arc<Lane>) {
    static HANDLER: std::sync::Once = std::sync::Once::new();
    fault::remember(&mut LANES.lock(), lane);
    HANDLER.call_once(finish_at_exit);
}

/// Exit handlers run last to first, so this is called again whenever a driver may have added its own.
pub(crate) fn finish_at_exit() {
    extern "C" fn handler() {
        let _ = std::panic::catch_unwind(finish);
    }
    // SAFETY: the handler lives as long as this code does, and does not unwind.
    unsafe { libc::atexit(handler) };
}

fn finish() {
    let lanes: Vec<_> = std::mem::take(&mut *LANES.lock()).iter().filter_map(Weak::upgrade).collect();
    lanes.iter().for_each(|lane| lane.held.flush());
    let start = Instant::now();
    while !lanes.is_empty() && PendingTask::any() && start.elapsed() < TASK_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    for lane in lanes {
        if PendingTask::any() { lane.finish_issued() } else { lane.finish() }
    }
    Fault::log_all_unseen();
}
