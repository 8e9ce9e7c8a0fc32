//! What the front ends (Rust kernels and precompiled modules) use of the runtime.

#![allow(unused_imports, reason = "each front end uses a part")]

pub(crate) use falx_plugin::Grid;

pub(crate) use crate::device::TargetId;
pub(crate) use crate::event::Promise;
pub(crate) use crate::memory::{Access, Storage, Use};
pub(crate) use crate::program::{Arg, DeviceKernel, DeviceSampler, Program};
pub(crate) use crate::queue::{Dispatch, HostJob, HostLaunch, Launch};
pub(crate) use crate::sched::{Batch, Describe, Epilogue, Origin};
