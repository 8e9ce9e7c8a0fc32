//! Where drivers differ from the specification, or promise more than it does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use falx_plugin::{DeviceFacts, Driver};

static ONE_CALL_AT_A_TIME: AtomicBool = AtomicBool::new(false);

/// The driver whose platform has this name.
pub fn driver(platform: &str) -> Driver {
    match platform {
        "NVIDIA CUDA" => Driver::Nvidia,
        "Oclgrind" => Driver::Oclgrind,
        "Portable Computing Language" => Driver::Pocl,
        "rusticl" => Driver::Rusticl,
        _ if platform.starts_with("Intel") => Driver::IntelOpenCl,
        _ => Driver::Other,
    }
}

/// Notes a platform that the loader has listed.
///
/// Oclgrind crashes when two threads call it at once. It runs commands in the calling thread, so taking turns cannot
/// make a wait hold up what it waits for.
pub fn note_platform(name: &str) {
    if driver(name) == Driver::Oclgrind {
        ONE_CALL_AT_A_TIME.store(true, Ordering::Relaxed);
    }
}

/// To be held during each call.
#[inline]
pub fn turn() -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    ONE_CALL_AT_A_TIME.load(Ordering::Relaxed).then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// What may make a platform without devices list some.
pub fn advice(platform: &str) -> &'static str {
    if driver(platform) == Driver::Rusticl {
        "Set RUSTICL_ENABLE to your Mesa driver, such as llvmpipe, radeonsi or iris."
    } else {
        ""
    }
}

/// In rusticl 22.3, `clFinish` does not wait for commands that were flushed before.
pub fn finish_may_return_early(facts: &DeviceFacts) -> bool {
    facts.driver == Driver::Rusticl
}

/// A driver may keep a copy of a buffer made with `CL_MEM_USE_HOST_PTR`. PoCL's CPU devices never do.
pub fn uses_host_pointers_in_place(facts: &DeviceFacts) -> bool {
    facts.driver == Driver::Pocl
}

/// Oclgrind cannot run some of what its own optimiser makes, such as rotations and 40-bit integers.
pub fn build_flag(facts: &DeviceFacts) -> Option<&'static str> {
    (facts.driver == Driver::Oclgrind).then_some("-cl-opt-disable")
}

/// Intel's CPU runtime pins a worker to each processor but the first, and has the thread that waits do a share too.
pub fn leaves_first_processor_to_waiter(facts: &DeviceFacts) -> bool {
    facts.is_intel_cpu_runtime()
}

/// Moves the calling thread to the first processor that it may use, and leaves it free to move on.
///
/// Linux takes tens of milliseconds to part a thread from a pinned one, and until then each has half a processor.
#[cfg(target_os = "linux")]
pub fn move_to_first_processor() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    use std::time::{Duration, Instant};

    /// Several waiting threads would otherwise keep crowding each other.
    const PAUSE: Duration = Duration::from_millis(1);
    static LAST_LOOK: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut last) = LAST_LOOK.try_lock() else { return };
    if sched_getcpu() == 0 || last.is_some_and(|last| last.elapsed() < PAUSE) {
        return;
    }
    *last = Some(Instant::now());
    let (Ok(allowed), mut first) = (sched_getaffinity(None), CpuSet::new()) else { return };
    first.set((0..CpuSet::MAX_CPU).find(|&processor| allowed.is_set(processor)).unwrap_or(0));
    let _ = sched_setaffinity(None, &first).and_then(|()| sched_setaffinity(None, &allowed));
}

#[cfg(not(target_os = "linux"))]
pub fn move_to_first_processor() {}
