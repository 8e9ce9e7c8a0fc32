//! Calls into the loader, as `Result`s, and handles that destroy themselves.

use falx_level_zero_sys::*;
use falx_plugin::{Error, ErrorKind, NativeHandle, Result};
use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::OnceLock;

pub const ADVICE: &str = "Level Zero is for Intel GPUs. Install its loader and Intel's driver \
    (Debian and Ubuntu: libze1 and libze-intel-gpu1), and make sure that you may open /dev/dri/renderD*.";

/// The system's loader, loaded on first use.
pub fn load() -> Result<&'static Loader> {
    static LOADED: OnceLock<Result<Loader>> = OnceLock::new();
    let missing = |error: &dyn std::error::Error| {
        let cause = error.source().unwrap_or(error).to_string();
        Error::new(ErrorKind::NotInstalled, "loading the Level Zero loader", cause).with_detail(ADVICE)
    };
    LOADED.get_or_init(|| Loader::load().map_err(|error| missing(&error))).as_ref().map_err(Error::clone)
}

/// The loader, for code that holds a handle and so knows that it is there.
pub fn loader() -> &'static Loader {
    load().expect("handles come from the loader")
}

/// Calls one of the loader's functions, and turns what it returns into a `Result`. It needs an `unsafe` block.
macro_rules! ze {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::call::check(stringify!($function), ($crate::call::loader().$function)($($argument),*))
    };
}
pub(crate) use ze;

pub fn check(call: &'static str, result: ze_result_t) -> Result<()> {
    let kind = match result {
        ZE_RESULT_SUCCESS => return Ok(()),
        ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => ErrorKind::DeviceLost,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => ErrorKind::OutOfMemory,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        | ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED
        | ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => ErrorKind::Build,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ZE_RESULT_ERROR_UNSUPPORTED_VERSION => ErrorKind::Unsupported,
        _ => ErrorKind::Other,
    };
    let status = result.name().map_or_else(|| Cow::Owned(format!("{:#x}", result.0)), Cow::Borrowed);
    Err(Error::new(kind, call, status))
}

/// Like [`check`], for the functions that may answer "not ready", which is `false`.
pub fn ready(call: &'static str, result: ze_result_t) -> Result<bool> {
    if result == ZE_RESULT_NOT_READY { Ok(false) } else { check(call, result).map(|()| true) }
}

/// Runs a call that fills in one value.
pub fn get<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}

/// Runs a call that gives a count when the array is null, and then the array.
pub fn list<N, T>(call: impl Fn(*mut N, *mut T) -> Result<()>) -> Result<Vec<T>>
where
    N: Copy + Default + TryInto<usize>,
    T: Clone + Default,
{
    let mut count = N::default();
    call(&raw mut count, std::ptr::null_mut())?;
    let mut items = vec![T::default(); count.try_into().unwrap_or(0)];
    if !items.is_empty() {
        call(&raw mut count, items.as_mut_ptr())?;
        items.truncate(count.try_into().unwrap_or(0));
    }
    Ok(items)
}

/// The text in a character array, up to its terminator if it has one.
pub fn text(array: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(array).map_or(array, CStr::to_bytes)).trim().to_owned()
}

/// A handle or a device address, which any thread may hold.
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub ze_handle_t);

// SAFETY: Level Zero's objects belong to no thread. Where it forbids simultaneous calls, the owner holds a lock.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// A handle that is destroyed on drop.
pub struct Owned {
    handle: Handle,
    destroy: unsafe extern "C" fn(ze_handle_t) -> ze_result_t,
}

impl Owned {
    /// # Safety
    /// `destroy` must be the function for this live handle, and nothing may use the handle once the result is dropped.
    pub unsafe fn new(handle: ze_handle_t, destroy: unsafe extern "C" fn(ze_handle_t) -> ze_result_t) -> Self {
        Self { handle: Handle(handle), destroy }
    }

    pub fn raw(&self) -> ze_handle_t {
        self.handle.0
    }

    pub fn native(&self) -> NativeHandle {
        NativeHandle(self.raw())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: promised to `new`.
        log_failure(check("destroying a handle", unsafe { (self.destroy)(self.raw()) }));
    }
}

/// Logs what failed in a drop, which has nobody to return it to.
pub fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "a Level Zero object could not be released");
    }
}
