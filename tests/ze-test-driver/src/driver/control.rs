//! The hooks for tests.

use super::entry::{Fault, Outcome};
use super::state::{self, CHANGED};
use crate::Control;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io::Write;

struct Books {
    calls: BTreeMap<&'static str, usize>,
    violations: usize,
    /// How many calls are still to pass, and the status of the next.
    injection: Option<(usize, u32)>,
    failed: Option<&'static str>,
}

static BOOKS: Mutex<Books> = Mutex::new(Books { calls: BTreeMap::new(), violations: 0, injection: None, failed: None });

#[unsafe(no_mangle)]
static FALX_ZE_TEST_CONTROL: Control = Control {
    calls_of: |name| BOOKS.lock().calls.get(name).copied().unwrap_or(0),
    calls: || BOOKS.lock().calls.values().sum(),
    fail_after: |calls, status| BOOKS.lock().injection = Some((calls, status)),
    stop_failing: || {
        let mut books = BOOKS.lock();
        books.injection = None;
        books.failed.take()
    },
    hold: |held| {
        state::lock().engine.held = held;
        CHANGED.notify_all();
    },
    lose: || state::lock().lose_device(),
    set_clock: |ticks| state::lock().engine.set_clock(ticks),
    violations: || BOOKS.lock().violations,
    live: || state::lock().live(),
};

/// Runs when the library is unloaded, which is after the program's exit handlers.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_END: extern "C" fn() = report_leaks;

extern "C" fn report_leaks() {
    let state = state::lock();
    if state.live() > 0 {
        report(&format!("alive at the end: {}", state.census(|_| true)));
    }
}

/// Counts a call, and fails it if its turn has come.
pub fn count_call(name: &'static str) -> Outcome {
    let mut books = BOOKS.lock();
    *books.calls.entry(name).or_default() += 1;
    if name.ends_with("Destroy") || name.ends_with("Free") {
        return Ok(());
    }
    match books.injection.take() {
        Some((0, status)) => {
            books.failed = Some(name);
            return Err(Fault::Status(status));
        }
        Some((calls, status)) => books.injection = Some((calls - 1, status)),
        None => {}
    }
    Ok(())
}

/// Records a violation.
pub fn report(message: &str) {
    BOOKS.lock().violations += 1;
    // One write, on a line of its own, since the test harness writes to the same file.
    let _ = std::io::stderr().write_all(format!("\nze-test-driver: violation: {message}\n").as_bytes());
}
