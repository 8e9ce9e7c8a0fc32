//! Ends work in flight before the process does, since drivers crash if they are torn down under a running kernel.
//!
//! Exit handlers run last to first, and a driver that compiles at a kernel's launch adds its own at any time. So a
//! handler of ours may come too late. The thread-local destructors of the exiting thread run before all of them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Lane;
use super::fault::{self, Fault};
use super::lane::STACK_BYTES;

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

/// Acts when its thread ends, or makes the process exit.
struct Sentry;

impl Drop for Sentry {
    fn drop(&mut self) {
        if is_main_thread() {
            finish();
        } else if lanes().iter().any(|lane| !lane.is_idle()) {
            // Nothing tells whether the process ends with this thread. If so, the newest handler runs first.
            finish_at_exit();
        }
    }
}

/// Makes the calling thread's exit end the work in flight first.
#[inline]
pub(super) extern "C" fn watch_thread() {
    thread_local!(static SENTRY: Sentry = const { Sentry });
    let _ = SENTRY.try_with(|_| ());
}

/// `main` may return without ever having submitted anything itself.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_MAIN_THREAD: extern "C" fn() = watch_thread;

fn is_main_thread() -> bool {
    cfg_select! {
        // SAFETY: both calls only read.
        target_os = "linux" => unsafe { libc::gettid() == libc::getpid() },
        _ => false,
    }
}

/// Serves a thread that exits the process and has submitted nothing. Called again whenever a driver has likely added
/// handlers of its own.
pub(crate) fn finish_at_exit() {
    extern "C" fn handler() {
        finish();
    }
    // SAFETY: the handler lives as long as this code does, and does not unwind.
    unsafe { libc::atexit(handler) };
}

fn lanes() -> Vec<Arc<Lane>> {
    LANES.lock().iter().filter_map(Weak::upgrade).collect()
}

fn finish() {
    // Waiting may run launches and host tasks, which need thread-locals, and this thread's are gone.
    if lanes().iter().any(|lane| !lane.is_idle()) {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(finish_lanes) {
            Ok(thread) => _ = thread.join(),
            Err(_) => _ = std::panic::catch_unwind(finish_lanes),
        }
    }
    Fault::log_all_unseen();
}

fn finish_lanes() {
    static START: OnceLock<Instant> = OnceLock::new();
    let lanes = lanes();
    lanes.iter().for_each(|lane| lane.held.flush());
    while PendingTask::any() && START.get_or_init(Instant::now).elapsed() < TASK_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    for lane in lanes {
        if PendingTask::any() { lane.finish_issued() } else { lane.finish() }
    }
}
