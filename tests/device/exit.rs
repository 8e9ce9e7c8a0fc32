//! The end of the process: work in flight ends first, and the suite leaves no handle behind.
#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use falx::prelude::*;
use falx::testing::devices;

use crate::child;
use crate::propagation::add;

/// Releases the devices when `main` returns. The Level Zero test driver then reports each handle that is still alive,
/// which fails the run.
struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        if std::env::var_os("FALX_ZE_TEST_POSE").is_some() {
            crate::precompiled::READ.lock().unwrap().clear();
            falx::testing::release_devices();
        }
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn arm() {
        thread_local!(static RELEASE: Release = const { Release });
        RELEASE.with(|_| ());
    }
    arm
};

#[test]
fn work_in_flight_ends_before_a_handler_that_a_driver_adds_late() {
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    extern "C" fn tear_down() {
        if !HAS_ENDED.load(SeqCst) {
            std::process::abort();
        }
    }
    for device in devices() {
        let filter = format!("{}:{}", device.plugin(), device.index());
        for way in ["exit", "return from main"] {
            let output = child::output(&format!("{filter} {way}"), &[("FALX_DEVICE", filter.as_ref())], || {
                let (queue, ones, mut sums) = (Queue::new().unwrap(), Buffer::from([1; 4]), Buffer::from([1; 4]));
                queue.host_task((), |()| std::thread::sleep(Duration::from_millis(200))).unwrap();
                add(&queue, &ones, 0, &mut sums).unwrap();
                queue.host_task(&sums, |sums| HAS_ENDED.store(sums == [2; 4], SeqCst)).unwrap();
                std::mem::forget(queue);
                // SAFETY: the handler is a plain function of this program.
                unsafe { libc::atexit(tear_down) };
                if way == "exit" {
                    std::process::exit(0);
                }
            });
            let Some(output) = output else { continue };
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{device}, {way}: {}\n{stderr}", output.status);
        }
    }
}
