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
