//! OpenCL calls that return `Result`, and the queries' shared protocol.

use std::ffi::c_void;
use std::ptr::null_mut;

use cl3::OpenClRuntime;
use falx_plugin::{Error, ErrorKind, Result};
use opencl_sys::*;

const PLATFORM_NOT_FOUND: cl_int = -1001;

/// Calls a function that returns a status. cl3 declares them all safe, which they are not, so this needs `unsafe`.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::call::api().and_then(|api| {
            let _turn = $crate::quirks::turn();
            $crate::call::checked(stringify!($name), api.$name($($arg),*))
        })
    };
}

/// Calls a function that returns an object, and passes the place for its status as the last argument.
macro_rules! create {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::call::api().and_then(|api| {
            let (_turn, mut status) = ($crate::quirks::turn(), opencl_sys::CL_SUCCESS);
            let object = api.$name($($arg,)* &mut status);
            $crate::call::checked(stringify!($name), object.map(|_| status))?;
            Ok($crate::call::Handle(object.unwrap_or(std::ptr::null_mut())))
        })
    };
}

/// Makes a [`Query`] of a `clGet…Info` function and its leading arguments.
macro_rules! query {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::call::Query::new(|room, out, size| call!($name($($arg,)* room, out, size)))
    };
}

/// An OpenCL object or a pointer into OpenCL's memory.
#[derive(Clone, Copy)]
pub struct Handle(pub *mut c_void);

// SAFETY: OpenCL's calls are thread-safe, but for those that change a kernel, which take it by `&mut` here.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The loader's functions.
#[inline]
pub fn api() -> Result<&'static OpenClRuntime> {
    cl3::load_library().as_ref().map_err(|error| {
        Error::new(ErrorKind::NotInstalled, "loading OpenCL", error.to_string())
            .with_detail("Install an OpenCL loader (Debian: ocl-icd-libopencl1) and a driver.")
    })
}

/// Turns a status into a result; `None` means that the loader lacks the function.
///
/// # Safety
/// The call that gave `status` must have had valid arguments. The obligation is stated here so that each use of the
/// macros above has to stand in an `unsafe` block.
#[inline]
pub unsafe fn checked(call: &'static str, status: Option<cl_int>) -> Result<()> {
    match status {
        Some(CL_SUCCESS) => Ok(()),
        Some(status) => Err(failure(call, status)),
        None => Err(missing(call)),
    }
}

pub fn missing(call: &'static str) -> Error {
    Error::new(ErrorKind::Unsupported, call, "the driver lacks this function")
}

#[cold]
pub fn failure(call: &'static str, status: cl_int) -> Error {
    let kind = match status {
        PLATFORM_NOT_FOUND => ErrorKind::NotInstalled,
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
        CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BINARY | CL_INVALID_BUILD_OPTIONS => ErrorKind::Build,
        CL_IMAGE_FORMAT_NOT_SUPPORTED => ErrorKind::Unsupported,
        _ => ErrorKind::Other,
    };
    Error::new(kind, call, format!("{} ({status})", cl3::error_codes::error_text(status)))
}

/// A type that any bytes from a driver are a valid value of.
pub trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for [u8; 16] {}
impl Plain for [usize; 3] {}

/// One question to the driver, as a function of the room, the place for the answer and the place for its size.
pub struct Query<F>(F);

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<()>> Query<F> {
    pub fn new(ask: F) -> Self {
        Self(ask)
    }

    pub fn value<T: Plain>(self) -> Result<T> {
        let mut value = T::default();
        (self.0)(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
        Ok(value)
    }

    pub fn list<T: Plain>(self) -> Result<Vec<T>> {
        let mut bytes = 0;
        (self.0)(0, null_mut(), &mut bytes)?;
        let mut list = vec![T::default(); bytes.div_ceil(size_of::<T>())];
        if bytes > 0 {
            (self.0)(bytes, list.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(list)
    }

    pub fn text(self) -> Result<String> {
        Ok(text(&self.list()?))
    }
}

/// The text before the first NUL.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}
