//! The driver. One lock, [`state::lock`], guards all of it; builds and commands run outside that lock.

#[macro_use]
mod entry;

mod control;
mod device;
mod engine;
mod event;
mod kernel;
mod list;
mod memory;
mod module;
mod opencl;
mod reflect;
mod state;
mod tables;

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unused, non_camel_case_types, non_upper_case_globals)]
mod ze {
    include!(concat!(env!("OUT_DIR"), "/ze.rs"));
}
