//! The macros of falx. Use them through the `falx` crate, where they are documented with examples.
//!
//! A macro sees no types, so each writes a *shadow* of the user's code beside its syntax tree: a copy that never runs,
//! in which literals, constants and calls pass through zero-sized slots. Rustc infers each slot's type, and generic
//! code reads it off the slot.
#![forbid(unsafe_code)]

mod body;
mod derive;
mod derived;
mod device;
mod kernel;
mod names;
mod redirect;
mod source;
mod tokens;
mod unmarked;

use proc_macro::TokenStream;

/// This macro is defined in `falx-macros`; use it through `falx`.
#[proc_macro]
pub fn kernel(input: TokenStream) -> TokenStream {
    kernel::expand(input.into()).unwrap_or_else(tokens::failed_expression).into()
}

/// This macro is defined in `falx-macros`; use it through `falx`.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    device::expand(options.into(), item.into()).into()
}

/// This macro is defined in `falx-macros`; use it through `falx`.
#[proc_macro_derive(DeviceCopy)]
pub fn derive_device_copy(input: TokenStream) -> TokenStream {
    derive::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
