//! The part of Level Zero's C interface that falx uses, under its C names, loaded at run time.
//!
//! A test compares every size, offset and constant with the installed `ze_api.h`. Items that are newer than
//! specification 1.4 follow the header of 1.12, and are compared where the installed one is new enough.

#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
#[cfg(test)]
mod header;
mod structs;

pub use constants::*;
pub use functions::{LOADER, Loader};
pub use structs::*;

/// Any of the `ze_…_handle_t` types, which are all opaque pointers.
pub type ze_handle_t = *mut std::ffi::c_void;

/// What every function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct ze_result_t(pub u32);

/// A version as Level Zero encodes it: `ZE_MAKE_VERSION`.
pub const fn make_version(major: u16, minor: u16) -> u32 {
    (major as u32) << 16 | minor as u32
}
