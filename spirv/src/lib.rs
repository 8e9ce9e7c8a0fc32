//! Reads, reflects and links Kernel SPIR-V, and translates it to OpenCL C for drivers that take no SPIR-V.
//!
//! A [`Module`] is read from bytes or words and checked on the way in. [`link`] joins modules and drops what no kernel
//! uses, [`status::instrument`] lets the kernels report failures, and [`opencl_c::translate`] writes the result as source.
#![forbid(unsafe_code)]

mod builder;
mod cfg;
mod error;
mod features;
mod fields;
mod global_id;
mod inline;
mod ir;
mod link;
pub mod opencl_c;
mod pin;
mod read;
mod reflect;
mod specialize;
pub mod status;
mod usage;
mod version;
mod write;

pub use builder::{Builder, Value};
pub use error::{Error, Result};
pub use features::Feature;
pub use fields::{Field, MAX_FIELDS};
pub use ir::{Id, Module};
pub use link::link;
pub use read::MAX_MODULE_BYTES;
pub use reflect::{Access, DataType, ImageShape, Import, Kernel, Parameter, ParameterKind, Scalar, Space};
pub use rspirv::spirv;
pub use specialize::SpecConstant;
