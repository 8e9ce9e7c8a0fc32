//! The plugins of the process, and the discovery of their devices.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use falx_plugin::Plugin;
use parking_lot::Mutex;

use super::{Device, DeviceFilter};
use crate::{DeviceKind, Error, Result};

struct Entry {
    plugin: Box<dyn Plugin>,
    found: OnceLock<Discovery>,
}

impl Entry {
    fn new(plugin: impl Plugin) -> Arc<Self> {
        Arc::new(Self { plugin: Box::new(plugin), found: OnceLock::new() })
    }
}

/// In order of preference, which decides through which plugin a GPU is used that two of them list.
static PLUGINS: LazyLock<Mutex<Vec<Arc<Entry>>>> =
    LazyLock::new(|| Mutex::new(vec![Entry::new(falx_level_zero::LevelZero), Entry::new(falx_opencl::OpenCl)]));

pub(super) fn names() -> Vec<&'static str> {
    std::iter::once(falx_host::NAME).chain(PLUGINS.lock().iter().map(|entry| entry.plugin.name())).collect()
}

/// Closes the listed devices that no queue, buffer, event or built kernel uses.
pub(crate) fn close_unused() {
    let plugins = PLUGINS.lock().clone();
    let found = plugins.iter().filter_map(|entry| entry.found.get());
    found.flat_map(|found| &found.devices).for_each(Device::close_if_unused);
}

/// Adds a plugin to those whose devices are listed and chosen from. `FALX_DEVICE` then knows its name.
///
/// # Errors
/// If its name is taken.
pub fn register_plugin(plugin: impl Plugin) -> Result<()> {
    let (name, mut plugins) = (plugin.name(), PLUGINS.lock());
    if name == falx_host::NAME || plugins.iter().any(|entry| entry.plugin.name() == name) {
        return Err(Error::InvalidArgument(format!("a plugin named `{name}` is already registered")));
    }
    plugins.push(Entry::new(plugin));
    Ok(())
}

/// A driver or device that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The name of its plugin.
    pub plugin: &'static str,
    /// The device's name, if it got as far as being listed.
    pub device: Option<String>,
    /// What went wrong, and where that is known, what to install.
    pub reason: Error,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.device {
            Some(device) => write!(f, "{} ({device}): {}", self.plugin, self.reason),
            None => write!(f, "{}: {}", self.plugin, self.reason),
        }
    }
}

/// The devices that a search found, and what it could not use.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// The devices, best first: GPUs, then drivers' CPU devices, then the host, then the rest, and with them
    /// rusticl's CPU device, which miscompiles some kernels.
    pub devices: Vec<Device>,
    /// The drivers and devices that failed.
    pub skipped: Vec<Skipped>,
}

/// Mesa's rusticl gives wrong results for ordinary code on its CPU device, so the host comes before that.
fn miscompiles(device: &Device) -> bool {
    device.facts().driver == crate::Driver::Rusticl && device.name().starts_with("llvmpipe")
}

impl Discovery {
    /// Lists the devices that `filter` admits. Each plugin is loaded once, when first admitted.
    pub fn new(filter: DeviceFilter) -> Self {
        let plugins = PLUGINS.lock().clone();
        let mut all = Self::default();
        for entry in plugins.iter().filter(|entry| filter.admits_plugin(entry.plugin.name())) {
            let found = entry.found.get_or_init(|| Self::from_plugin(&*entry.plugin));
            all.devices.extend_from_slice(&found.devices);
            all.skipped.extend_from_slice(&found.skipped);
        }
        all.devices.push(Device::host());
        all.devices.retain(|device| filter.admits(device));
        all.devices.sort_by_key(|device| {
            Reverse(match device.kind() {
                _ if miscompiles(device) => 0,
                DeviceKind::Gpu => 3,
                DeviceKind::Cpu if !device.is_host() => 2,
                DeviceKind::Cpu => 1,
                DeviceKind::Other => 0,
            })
        });
        all
    }

    /// Lists a plugin's devices, in its own order, without registering it.
    pub fn from_plugin(plugin: &dyn Plugin) -> Self {
        let _span = tracing::debug_span!("discover", plugin = plugin.name()).entered();
        let mut found = Self::default();
        for device in plugin.devices().unwrap_or_else(|error| vec![Err(error)]) {
            match device {
                Ok(device) => found.devices.push(Device::listed(plugin.name(), found.devices.len(), device)),
                Err(error) => {
                    tracing::debug!(%error, "passed over");
                    found.skipped.push(Skipped { plugin: plugin.name(), device: None, reason: error.into() });
                }
            }
        }
        found
    }

    /// The devices, with one that several plugins list kept only the first time.
    pub fn distinct(&self) -> Vec<Device> {
        let twins = |a: &Device, b: &Device| {
            a.plugin() != b.plugin() && a.facts().uuid.is_some() && a.facts().uuid == b.facts().uuid
        };
        let mut distinct = Vec::new();
        for device in &self.devices {
            if !distinct.iter().any(|kept| twins(kept, device)) {
                distinct.push(device.clone());
            }
        }
        distinct
    }
}
