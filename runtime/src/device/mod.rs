//! Devices: finding them, and what they are.

mod filter;
mod opened;
mod registry;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use falx_plugin::NativeContext;
use parking_lot::Mutex;

pub use filter::DeviceFilter;
pub(crate) use opened::{Allocation, MemoryRef, Opened};
pub(crate) use registry::close_unused;
pub use registry::{Discovery, Skipped, register_plugin};

use crate::{DeviceFacts, DeviceKind, Error, Result, Settings};

/// Something that runs kernels: a GPU, a driver's CPU device, or the host. Cloning is cheap.
///
/// ```
/// for device in falx::Device::all()? {
///     println!("{device}: {} compute units", device.facts().compute_units);
/// }
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    plugin: &'static str,
    index: usize,
    facts: Arc<DeviceFacts>,
    /// `None` for the host.
    listed: Option<Box<dyn falx_plugin::Device>>,
    opened: Mutex<Option<Arc<Opened>>>,
    targets: Mutex<Vec<(Settings, TargetId)>>,
}

/// Stands for a device and the settings that shape its programs. Queues with the same id can share built kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TargetId(u32);

impl Device {
    fn new(
        plugin: &'static str,
        index: usize,
        facts: DeviceFacts,
        listed: Option<Box<dyn falx_plugin::Device>>,
    ) -> Self {
        let (opened, targets) = Default::default();
        Self(Arc::new(Inner { plugin, index, facts: facts.into(), listed, opened, targets }))
    }

    fn listed(plugin: &'static str, index: usize, device: Box<dyn falx_plugin::Device>) -> Self {
        Self::new(plugin, index, device.facts().clone(), Some(device))
    }

    /// The host device, which needs no driver and loads none.
    pub fn host() -> Self {
        static HOST: LazyLock<Device> = LazyLock::new(|| Device::new(falx_host::NAME, 0, falx_host::facts(), None));
        HOST.clone()
    }

    /// The devices that `FALX_DEVICE` admits, best first. A GPU that two plugins list is there twice; [`Discovery`]
    /// can leave such twins out, and tells which drivers failed.
    ///
    /// # Errors
    /// If `FALX_DEVICE` cannot be understood.
    pub fn all() -> Result<Vec<Self>> {
        Ok(Discovery::new(DeviceFilter::from_env()?).devices)
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.0.facts.name
    }

    /// GPU, CPU or other.
    pub fn kind(&self) -> DeviceKind {
        self.0.facts.kind
    }

    /// What the device is and can do.
    pub fn facts(&self) -> &DeviceFacts {
        &self.0.facts
    }

    /// The name of its plugin, as in `FALX_DEVICE`.
    pub fn plugin(&self) -> &'static str {
        self.0.plugin
    }

    /// Its place among its plugin's devices, as in `FALX_DEVICE`.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// Whether this is the host device.
    pub fn is_host(&self) -> bool {
        self.0.listed.is_none()
    }

    /// Whether kernels work on buffers in the host's memory, so that nothing is copied. Opens the device.
    ///
    /// # Errors
    /// If the device cannot be opened.
    pub fn shares_host_memory(&self) -> Result<bool> {
        Ok(self.open()?.is_none_or(|opened| opened.shares_host_memory))
    }

    /// The driver's handles, for calling other OpenCL or Level Zero libraries. Opens the device.
    ///
    /// # Errors
    /// If the device cannot be opened, or is the host.
    pub fn native(&self) -> Result<NativeContext> {
        Ok(self.open()?.ok_or_else(|| self.unsupported("native handles"))?.context.native())
    }

    /// Frees the memory that is kept for reuse, on this device and on the host.
    pub fn trim(&self) {
        if let Some(opened) = &*self.0.opened.lock() {
            opened.trim();
        }
        crate::memory::trim_host();
    }

    /// The opened device; `None` for the host. A failure is not remembered, since it may pass.
    pub(crate) fn open(&self) -> Result<Option<Arc<Opened>>> {
        let Some(listed) = &self.0.listed else { return Ok(None) };
        let mut opened = self.0.opened.lock();
        if opened.is_none() {
            let _span = tracing::debug_span!("open", device = %self).entered();
            *opened = Some(Opened::new(listed.open()?, self.0.facts.clone()));
        }
        Ok(opened.clone())
    }

    /// Lets go of the opened device, unless something else holds it.
    fn close_if_unused(&self) {
        let unused = self.0.opened.lock().take_if(|opened| Arc::strong_count(opened) == 1);
        drop(unused);
    }

    pub(crate) fn target(&self, settings: &Settings) -> TargetId {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let key = Settings { timeline: None, profiling: false, ..settings.clone() };
        let mut targets = self.0.targets.lock();
        targets.iter().find(|(known, _)| *known == key).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = TargetId(NEXT.fetch_add(1, Ordering::Relaxed));
            targets.push((key, id));
            id
        })
    }

    pub(crate) fn unsupported(&self, feature: impl ToString) -> Error {
        Error::Unsupported { device: self.name().into(), feature: feature.to_string() }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// The value of `FALX_DEVICE` that picks the device, and its name.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {}", self.plugin(), self.index(), self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
