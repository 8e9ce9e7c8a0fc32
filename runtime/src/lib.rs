//! Runs Rust closures on GPUs and CPUs, from one source file, on stable Rust.
//!
//! A [`Queue`] submits work to a [`Device`]. Data lives in [`Buffer`]s, which belong to no device and move when needed.
//! Submitting is asynchronous and returns an [`Event`]; results are as if everything ran in the order of submission.

#![allow(dead_code, reason = "the front ends that use the seam are not here yet")]

// The macros write paths that start with `::falx`, here too.
extern crate self as falx;

mod buffer;
mod device;
mod error;
mod event;
mod failure;
mod kernel;
pub mod math;
mod memory;
mod module;
mod program;
mod queue;
mod sched;
mod seam;
mod settings;
pub mod testing;
mod timeline;

pub use buffer::{Buffer, ReadGuard, Usm, WriteGuard};
pub use device::{Device, DeviceFilter, Discovery, Skipped, register_plugin};
pub use error::{Error, Limit, Result};
pub use event::{Event, EventFuture, Fusion, Profile};
pub use failure::{Failure, FailureKind};
pub use falx_devicelib as devicelib;
pub use falx_macros::{DeviceCopy, device, kernel};
pub use falx_plugin as plugin;
pub use falx_plugin::{DeviceFacts, DeviceKind, KernelFacts};
pub use falx_spirv as spirv;
pub use half::f16;
#[doc(hidden)]
pub use kernel::private as __private;
pub use kernel::{
    Atomic, AtomicInteger, AtomicNumber, Check, Collective, DeviceCopy, Explanation, Float, Fold, Input, InputView,
    Kernel, KernelRef, Local, Max, Min, NdItem, NdRange, Number, Operation, Plain, PlainRange, Position, Product,
    Range, Reduced, Reduction, Shared, SharedView, SubGroup, Sum, View, ViewMut,
};
pub use module::{Argument, Arguments, Image, LaunchRange, Module, ModuleKernel, Sampler, SpecValue};
pub use program::{CacheUsage, ProgramCache};
pub use queue::{NativeQueue, Queue, QueueBuilder, TaskBuffers};
pub use settings::Settings;

/// What most programs need: `use falx::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Buffer, Collective, Device, DeviceCopy, Event, Fold, Kernel, Local, Max, Min, Module, NdItem, NdRange, Product,
        Queue, Shared, Sum, device, kernel,
    };
}
