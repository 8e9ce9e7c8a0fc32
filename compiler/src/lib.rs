//! Turns the typed syntax of a kernel into SPIR-V.
//!
//! The macros write a [`syntax`] tree, and rustc fills in its [`facts`]. [`Work::new`] lowers the two to a structured
//! IR. At a launch, [`Work::prove`] finds the checks that cannot fail, [`Work::specialise`] removes them, and
//! [`Work::compile`] gives the module for one launch [`Shape`] and one [`Target`].
#![forbid(unsafe_code)]

mod analysis;
mod emit;
mod error;
pub mod facts;
pub mod failure;
mod ir;
pub mod lockstep;
mod lower;
mod passes;
pub mod syntax;
mod target;
pub mod types;
mod work;

pub use analysis::{Extent, Proof, Sharing};
pub use emit::{ENTRY, Parameter, WIDEST_LANES};
pub use error::Error;
pub use lower::{Argument, LOG_WORDS};
pub use passes::fuse::step_words;
pub use passes::widen::WIDE_BYTES;
pub use target::Target;
pub use work::{MemoryInfo, MemoryRole, Program, Shape, Work};
