//! What the macros' expansions use. None of it is part of the API.
#![allow(missing_docs)]

mod callee;
pub mod probes;
mod registry;
pub mod rivals;
mod slot;

pub use falx_compiler::facts::{Fact, Instance, Overload as RegisteredOverload};
pub use falx_compiler::failure::Words;
pub use falx_compiler::syntax;
pub use falx_compiler::types::{Declaration, Type, Variant};
pub use inventory::submit;

pub use self::callee::*;
pub use self::registry::{ImplFor, Implementor, Registration};
pub(super) use self::registry::{function_item, overloads};
pub use self::slot::*;
pub use super::capture::{AnyIndex, Open, Reborrow, read, undecided, write};
pub use super::closure::Signature;
pub use super::data::{Declared, Leaves, enum_type, field, member, pad, struct_type};
pub use crate::math::redirect::{IsFloat, IsOther, Redirected};
pub use crate::{
    __falx_register_overloads as register_overloads, __falx_std_function as std_function,
    __falx_unmarked_function as unmarked_function,
};

/// A closure or function item that captures nothing, made from its type alone.
pub(super) fn conjure<F: Copy>() -> F {
    const {
        assert!(
            size_of::<F>() == 0,
            "device code takes a name in capitals for a constant; write a captured variable in lower case"
        );
    }
    // SAFETY: it has no bytes, and the callers' bounds make it a function, which has no invariant.
    unsafe { std::mem::zeroed() }
}
