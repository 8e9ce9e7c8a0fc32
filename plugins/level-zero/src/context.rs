//! An opened device.

use crate::call::{Handle, Owned, get, loader, ze};
use crate::clock::Clock;
use crate::device::Device;
use crate::event::Events;
use crate::memory::Memory;
use crate::module::Module;
use crate::stream::Stream;
use falx_level_zero_sys::*;
use falx_plugin::{self as plugin, BuildOptions, Code, Error, ErrorKind, MemoryKind, NativeHandle, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};

/// What every object of a context keeps alive. The events are declared first so that they are destroyed first.
pub struct Shared {
    pub events: Events,
    pub context: Arc<Owned>,
    pub device: Device,
    pub clock: Mutex<Clock>,
    lost: OnceLock<Error>,
}

impl Shared {
    /// Passes `result` on, and remembers it if it says that the device is lost.
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if error.kind() == ErrorKind::DeviceLost {
                self.lost.get_or_init(|| error.clone());
            }
        })
    }

    /// Fails if any call has found the device lost.
    pub fn not_lost(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }
}

/// The one context of all of a driver's devices. Host memory may be used only in the context that allocated it, and a
/// buffer that is pinned for one device may be sent to another.
fn context_of(driver: Handle) -> Result<Arc<Owned>> {
    static CONTEXTS: Mutex<BTreeMap<usize, Weak<Owned>>> = Mutex::new(BTreeMap::new());
    let mut contexts = CONTEXTS.lock();
    let known = contexts.entry(driver.0.addr()).or_default();
    if let Some(context) = known.upgrade() {
        return Ok(context);
    }
    // SAFETY: the handle is a driver's, and every user of the context holds a `Shared`.
    let context = Arc::new(unsafe {
        let handle = get(|out| ze!(zeContextCreate(driver.0, &ze_context_desc_t::default(), out)))?;
        Owned::new(handle, loader().zeContextDestroy)
    });
    *known = Arc::downgrade(&context);
    Ok(context)
}

pub struct Context(Arc<Shared>);

impl Context {
    pub fn open(device: Device) -> Result<Self> {
        let context = context_of(device.driver)?;
        let clock = Mutex::new(Clock::new(device.clock));
        Ok(Self(Arc::new(Shared { events: Events::default(), context, device, clock, lost: OnceLock::new() })))
    }
}

impl plugin::Context for Context {
    fn stream(&self, options: plugin::StreamOptions) -> Result<Box<dyn plugin::Stream>> {
        Ok(Box::new(Stream::new(&self.0, options)?))
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn plugin::Memory>> {
        Ok(Box::new(Memory::allocate(&self.0, kind, bytes)?))
    }

    unsafe fn part(
        &self,
        whole: &dyn plugin::Memory,
        offset: usize,
        _: usize,
    ) -> Result<Option<Box<dyn plugin::Memory>>> {
        Ok(plugin::downcast::<Memory>(whole).part(offset).map(|part| Box::new(part) as _))
    }

    fn build(&self, code: Code<'_>, options: &BuildOptions) -> Result<Box<dyn plugin::Program>> {
        Ok(Box::new(Module::build(&self.0, code, options)?))
    }

    fn native(&self) -> plugin::NativeContext {
        let Shared { device, context, .. } = &*self.0;
        plugin::NativeContext {
            platform: NativeHandle(device.driver.0),
            device: NativeHandle(device.handle.0),
            context: context.native(),
        }
    }
}
