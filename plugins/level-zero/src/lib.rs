//! falx's Level Zero back end, for Intel GPUs.
//!
//! It needs a loader and a driver of specification 1.4 or later, and uses `zeInitDrivers` and in-order command lists
//! where both have them. It has run on a test driver under the real loaders, and not yet on Intel hardware.
//!
//! A stream's lock is taken before its context's event lock, and neither is held while waiting.

mod call;
mod clock;
mod context;
mod device;
mod driver;
mod event;
mod kernel;
mod memory;
mod module;
mod stream;

use falx_plugin::{Device, Plugin, Result};

/// The plugin. It loads nothing until it is asked for its devices.
#[derive(Clone, Copy, Debug, Default)]
pub struct LevelZero;

impl Plugin for LevelZero {
    fn name(&self) -> &'static str {
        "level_zero"
    }

    fn devices(&self) -> Result<Vec<Result<Box<dyn Device>>>> {
        let mut devices = Vec::new();
        for handle in driver::handles()? {
            match driver::Driver::query(handle).and_then(|driver| driver.devices()) {
                Ok(found) => devices.extend(found.into_iter().map(|device| Ok(Box::new(device?) as Box<dyn Device>))),
                Err(error) => devices.push(Err(error)),
            }
        }
        Ok(devices)
    }
}
