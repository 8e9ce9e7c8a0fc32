//! Runs Rust closures on GPUs and CPUs, from one source file, on stable Rust.
//!
//! A [`Queue`] submits work to a [`Device`]. Data lives in [`Buffer`]s, which belong to no device and move when needed.
//! Submitting is asynchronous and returns an [`Event`]; results are as if everything ran in the order of submission.

// The macros write paths that start with `::falx`, here too.
extern crate self as falx;

mod algorithms;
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

pub use algorithms::SortKey;
pub use buffer::{Buffer, ReadGuard, Usm, WriteGuard};
pub use device::{Device, DeviceFilter, Discovery, Skipped, register_plugin};
pub use error::{Error, Limit, Result};
pub use event::{Event, EventFuture, Fusion, Profile};
pub use failure::{Failure, FailureKind};
pub use falx_devicelib as devicelib;
/// Makes a struct or an enum usable as a buffer's element, a capture and a variable in kernels.
///
/// A struct keeps the host's layout, padding included. An enum needs a `#[repr]` to be a buffer's element. Derived
/// `Default`, `PartialEq`, `PartialOrd` and `Ord` work in kernels.
///
/// ```
/// use falx::prelude::*;
///
/// #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
/// #[repr(u8)]
/// enum Cell {
///     Empty,
///     Alive { age: u16 },
/// }
///
/// let mut cells = Buffer::from([Cell::Empty, Cell::Alive { age: 1 }]);
/// Queue::new()?.parallel_for(2, kernel!(|i| {
///     if let Cell::Alive { age } = &mut cells[i] {
///         *age += 1;
///     }
/// }))?;
/// assert_eq!(cells.to_vec()?, [Cell::Empty, Cell::Alive { age: 2 }]);
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::DeviceCopy;
/// Makes a function, an impl, a trait, a struct or an enum usable in kernels.
///
/// The item stays ordinary Rust that the host can call. It may be generic, and come from another crate. Mark a trait
/// and each of its impls; of std's traits, mark the impls of operators, comparisons, `From`, `Index`, `Iterator` and
/// `Clone`. A struct or enum takes `#[device]` in place of [`DeviceCopy`](macro@DeviceCopy) if it holds references or is
/// not `Copy`.
///
/// Every call is inlined, so a function cannot call itself.
///
/// ```
/// use falx::prelude::*;
///
/// #[device]
/// fn largest<T: PartialOrd + Copy>(values: &[T]) -> Option<T> {
///     values.iter().copied().reduce(|a, b| if b > a { b } else { a })
/// }
///
/// let (rows, mut out) = (Buffer::from([3, 1, 4, 1, 5, 9]), Buffer::zeroed(2)?);
/// Queue::new()?.parallel_for(2, kernel!(|i| out[i] = largest(&rows[3 * i..][..3]).unwrap_or(0)))?;
/// assert_eq!(out.to_vec()?, [4, 9]);
/// assert_eq!(largest(&[0.5, 2.0]), Some(2.0));
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::device;
/// Makes a [`Kernel`] from a closure.
///
/// The closure means on every device what it means to rustc: indices and divisions are checked, `as` saturates, and
/// overflow checks follow `debug_assertions`. A failure comes back as an [`Error`] from a wait or a read.
///
/// Its free variables are its arguments. It borrows a [`Buffer`] mutably if it writes to it, and copies
/// [`DeviceCopy`](trait@DeviceCopy) values, which it cannot assign to. It may call closures of its own,
/// [`#[device]`](macro@device) functions, and most methods of numbers, slices, `Option`, `Result` and iterators.
///
/// `kernel!(fast_math, |i| …)` lets the device contract, reorder and approximate float operations.
///
/// ```
/// use falx::prelude::*;
///
/// let queue = Queue::new()?;
/// let (a, x, mut y) = (2.0, Buffer::from([1.0f32, 2.0]), Buffer::from([10.0f32, 20.0]));
/// queue.parallel_for(y.len(), kernel!(|i| y[i] += a * x[i]))?;
/// assert_eq!(y.to_vec()?, [12.0, 24.0]);
///
/// let past_the_end = queue.parallel_for(y.len(), kernel!(|i| y[i] = x[i + 1]))?.wait().unwrap_err();
/// assert!(past_the_end.to_string().contains("the len is 2 but the index is 2"));
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::kernel;
pub use falx_plugin as plugin;
pub use falx_plugin::{DeviceFacts, DeviceKind, Driver, KernelFacts};
pub use falx_spirv as spirv;
pub use half::f16;
#[doc(hidden)]
pub use kernel::private as __private;
pub use kernel::{
    Atomic, AtomicInteger, AtomicNumber, Check, Collective, DeviceCopy, Explanation, Float, Fold, Input, InputView,
    Kernel, KernelRef, Local, Max, Min, NdItem, NdRange, Number, Operation, Plain, PlainRange, Position, Product,
    Range, Reduced, Reduction, Shared, SharedView, SubGroup, Sum, View, ViewMut,
};
pub use kernel::{Disjoint, UninitLocal, map_words};
pub use module::{Argument, Arguments, Image, LaunchRange, Module, ModuleKernel, Sampler, SpecValue};
pub use program::{CacheUsage, ProgramCache};
pub use queue::{NativeQueue, Queue, QueueBuilder, TaskBuffers};
pub use settings::{HostEngine, Settings};

/// What most programs need: `use falx::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Buffer, Collective, Device, DeviceCopy, Event, Fold, Kernel, Local, Max, Min, Module, NdItem, NdRange, Product,
        Queue, Shared, Sum, device, kernel,
    };
}
