//! Runs tests on each device.
//!
//! ```
//! use falx::prelude::*;
//!
//! falx::testing::each_device(|queue| {
//!     if queue.device().facts().f64.is_none() {
//!         return falx::testing::skip(queue, "no f64");
//!     }
//!     let mut buffer = Buffer::<f64>::zeroed(2)?;
//!     queue.fill(&mut buffer, 0.5)?;
//!     assert_eq!(buffer.to_vec()?, [0.5, 0.5]);
//!     Ok(())
//! });
//! ```

mod asserts;

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

pub use asserts::ExpectAssert;

use crate::device::Opened;
use crate::{Device, DeviceFilter, Discovery, Error, Queue, QueueBuilder, Result};

/// The devices that `FALX_DEVICE` admits.
///
/// # Panics
/// If it admits none, or cannot be understood.
#[track_caller]
pub fn devices() -> Vec<Device> {
    let found = DeviceFilter::from_env().and_then(|filter| match Discovery::new(filter) {
        Discovery { devices, skipped } if devices.is_empty() => {
            Err(Error::NoDevice { filter: filter.into(), skipped: skipped.into() })
        }
        found => Ok(found.devices),
    });
    found.unwrap_or_else(|error| panic!("{error}"))
}

/// Runs `test` with a new queue on each device that `FALX_DEVICE` admits.
///
/// # Panics
/// If there is no such device, or if on one of them the test panics, returns an error, or leaves a failure that it has
/// not looked at.
#[track_caller]
pub fn each_device(test: impl FnMut(&Queue) -> Result<()>) {
    each_device_with(|builder| builder, test);
}

/// Like [`each_device`], with queues whose settings `configure` has changed.
#[track_caller]
pub fn each_device_with(configure: impl Fn(QueueBuilder) -> QueueBuilder, mut test: impl FnMut(&Queue) -> Result<()>) {
    for device in devices() {
        // The test harness shows this if the test panics.
        eprintln!("on {device}");
        let queue = configure(Queue::builder()).device(&device).build();
        if let Err(error) = queue.and_then(|queue| test(&queue).and_then(|()| queue.wait())) {
            panic!("on {device}: {error}");
        }
    }
}

/// Says that the running test skips the queue's device, on a line that the test harness does not hide. Always `Ok`, so
/// that a test can return it.
pub fn skip(queue: &Queue, reason: impl Display) -> Result<()> {
    let thread = std::thread::current();
    let line = format!("skipped: {reason} ({} on {})\n", thread.name().unwrap_or("a test"), queue.device());
    let _ = std::io::stderr().write_all(line.as_bytes());
    Ok(())
}

/// Gives back to the drivers what falx otherwise keeps until the process ends: the builds of Rust kernels, pooled memory,
/// and the opened devices. Call it last in a program that runs under a leak checker.
///
/// A device stays open while a queue, a buffer, an event or a module uses it. Returns how many still do after a second.
/// Handles from [`Device::native`] die with their device. Later work opens and builds what it needs again.
pub fn release_devices() -> usize {
    // A dropped queue's threads let go of it a moment later.
    let start = Instant::now();
    loop {
        crate::kernel::forget_builds();
        crate::device::close_unused();
        crate::memory::trim_host();
        if Opened::count() == 0 || start.elapsed() > Duration::from_secs(1) {
            return Opened::count();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
