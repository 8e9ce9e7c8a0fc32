//! Kernels written in Rust: what they capture, how they are prepared, and how they are launched.

mod atomic;
mod batch;
mod capture;
mod closure;
mod collective;
mod data;
mod device;
mod explain;
mod grid;
mod host;
mod item;
mod launch;
mod number;
mod operation;
mod prepared;
pub mod private;
mod range;
mod reduce;
mod task;
mod view;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber};
pub(crate) use batch::Open as OpenBatch;
pub use closure::{Kernel, KernelRef};
pub use collective::Collective;
pub use data::{DeviceCopy, Plain};
pub use explain::{Check, Explanation};
pub use grid::{InputView, SharedView, View, ViewMut};
pub use item::{Local, NdItem, SubGroup};
pub use number::{Float, Number};
pub use operation::{Max, Min, Operation, Product, Sum};
pub(crate) use prepared::compile;
pub use range::{NdRange, PlainRange, Range};
pub use reduce::{Fold, Reduced, Reduction};
pub use view::{Input, Position, Shared};
