//! The traits that a falx back end implements, and the facts that it reports.
//!
//! A plugin translates calls for one driver and holds no policy. The runtime checks arguments and limits, orders
//! work, pools memory, caches programs and skips arguments that did not change.
//!
//! ```text
//! Plugin ─► Device ─► Context ─┬─► Memory, Sampler
//!                              ├─► Program ─► Kernel
//!                              └─► Stream ─► Marker
//! ```
//!
//! Every object frees its driver handle when dropped, and keeps alive what that handle needs, so objects may be
//! dropped in any order. The runtime drops a [`Memory`], [`Sampler`], [`Kernel`], [`Stream`] or [`Marker`] only after
//! the work that uses it has ended, or after waiting for that work has failed. It passes an object only to objects of
//! the same [`Context`], so a plugin may [`downcast`] it to its own type.

mod error;
mod facts;
mod memory;
mod program;
mod stream;

use std::any::Any;
use std::ffi::c_void;
use std::ptr::NonNull;

pub use error::{Error, ErrorKind, Result};
pub use facts::{
    DeviceFacts, DeviceKind, Driver, Extensions, FloatAtomics, FloatConfig, FloatFacts, ImageLimits, Profile,
    QueueProperties, SubGroupKind, UsmSupport, Uuid, Version,
};
pub use memory::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDesc, ImageExtent, Memory, MemoryKind, Sampler, SamplerDesc,
};
pub use program::{Arg, BuildOptions, Code, Declaration, Kernel, KernelFacts, Program, Qualifier, SubGroupShape};
pub use stream::{Blocking, Grid, Marker, Stream, StreamOptions, Timestamps};

/// A back end: the way to one family of drivers. Making one must not load anything.
pub trait Plugin: Send + Sync + 'static {
    /// The name that `FALX_DEVICE` knows this plugin by, such as `opencl`.
    fn name(&self) -> &'static str;

    /// Loads the drivers and lists their devices. The runtime calls this once, and not at all if the plugin is
    /// filtered out.
    ///
    /// A missing loader or driver is an [`ErrorKind::NotInstalled`] that says what to install. A driver or device that
    /// fails while others work is an `Err` in the list.
    fn devices(&self) -> Result<Vec<Result<Box<dyn Device>>>>;
}

/// A device that has been listed, and not necessarily opened.
pub trait Device: Send + Sync + 'static {
    /// What the device is and can do.
    fn facts(&self) -> &DeviceFacts;

    /// Opens the device. The runtime keeps one context for each device.
    fn open(&self) -> Result<Box<dyn Context>>;
}

/// An opened device.
pub trait Context: Send + Sync + 'static {
    /// Makes an in-order stream.
    fn stream(&self, options: StreamOptions) -> Result<Box<dyn Stream>>;

    /// Allocates `bytes` bytes, at least one, aligned to 64 bytes or more. Their contents are unspecified.
    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>>;

    /// Whether the device works directly on ordinary host memory, so that [`Context::import`] is available.
    fn shares_host_memory(&self) -> bool {
        false
    }

    /// Lets kernels work in place on host memory of any alignment. Whenever no work that uses the memory is
    /// running, the host sees what kernels wrote and the other way round, with no further call.
    ///
    /// # Safety
    /// `bytes` bytes at `host`, at least one, must stay allocated until the result is dropped.
    unsafe fn import(&self, host: NonNull<u8>, bytes: usize) -> Result<Box<dyn Memory>> {
        let _ = (host, bytes);
        Err(Error::unsupported("import", "working on host memory"))
    }

    /// `bytes` bytes of `whole`, from `offset` on, as memory of their own; `None` if the driver cannot start a part there,
    /// and the runtime then copies them. Streams may write disjoint parts at once, while nothing uses `whole`.
    ///
    /// # Safety
    /// `whole` comes from [`Context::allocate`], is not pinned, and outlives the result. The range is not empty and lies
    /// inside it, and `offset` is a multiple of 64.
    unsafe fn part(&self, whole: &dyn Memory, offset: usize, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        let _ = (whole, offset, bytes);
        Ok(None)
    }

    /// Makes an image, within [`DeviceFacts::images`].
    fn image(&self, desc: &ImageDesc) -> Result<Box<dyn Memory>> {
        let _ = desc;
        Err(Error::unsupported("image", "images"))
    }

    /// Makes a sampler.
    fn sampler(&self, desc: &SamplerDesc) -> Result<Box<dyn Sampler>> {
        let _ = desc;
        Err(Error::unsupported("sampler", "samplers"))
    }

    /// Builds a program. A failure, an unresolved import included, is an [`ErrorKind::Build`] with the driver's log.
    fn build(&self, code: Code<'_>, options: &BuildOptions) -> Result<Box<dyn Program>>;

    /// The driver's handles of this device.
    fn native(&self) -> NativeContext;
}

/// A driver's own handle, such as a `cl_mem` or a `ze_command_list_handle_t`. It is borrowed, not retained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct NativeHandle(pub *mut c_void);

/// The driver's handles of an opened device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NativeContext {
    /// The `cl_platform_id` or `ze_driver_handle_t`.
    pub platform: NativeHandle,
    /// The `cl_device_id` or `ze_device_handle_t`.
    pub device: NativeHandle,
    /// The `cl_context` or `ze_context_handle_t`.
    pub context: NativeHandle,
}

/// Gets a plugin's own type back from a [`Memory`], [`Sampler`] or [`Marker`] that it made.
///
/// # Panics
/// If another plugin made the object, which the runtime never allows.
pub fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("the runtime passes objects only to the plugin that made them")
}

/// Like [`downcast`], for a [`Kernel`].
pub fn downcast_mut<T: Any>(object: &mut dyn Any) -> &mut T {
    object.downcast_mut().expect("the runtime passes objects only to the plugin that made them")
}
