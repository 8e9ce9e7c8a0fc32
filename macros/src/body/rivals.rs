//! The decoys by which rustc tells whether another method comes before the one that a device will run. The runtime's
//! module of this name explains them.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::names::{self, Companion};
use crate::tokens::{name_of, private};
use crate::unmarked;

/// A method call, with the slots of its companion, its result and its receiver.
pub(super) struct MethodCall {
    /// What the decoys are called, and how many arguments they take.
    method: Ident,
    arity: usize,
    kind: TokenStream,
    slots: [Ident; 3],
}

impl MethodCall {
    /// Rustc would offer a decoy as the cure for a misspelt method. So it has the method's own name only where an unmarked
    /// trait is known to have that. Marked rivals answer to the name of a companion.
    pub(super) fn new(call: &syn::ExprMethodCall, slots: [Ident; 3]) -> Self {
        let name = name_of(&call.method);
        let (method, arity) = match names::is_in_prelude_by_value(&name) || unmarked::is_in_trait(&name) {
            true => (call.method.clone(), call.args.len()),
            false => (Companion::Borrow.of(&call.method), 0),
        };
        Self { method, arity, kind: kind_of_name(&name), slots }
    }
}

fn kind_of_name(name: &str) -> TokenStream {
    match name {
        "min" | "max" | "clamp" => quote!(Extreme),
        "clone" => quote!(Clone),
        "total_cmp" | "as_ref" | "as_mut" => quote!(Other),
        _ if name.starts_with("__falx") || name.contains("_ascii") => quote!(Other),
        _ if names::is_trait_method(name) || names::is_array_method(name) || !names::is_std_method(name) => {
            quote!(Other)
        }
        _ => quote!(Inherent),
    }
}

/// A closure that never runs, and compiles only if no call has a rival.
pub(super) fn probes(calls: &[MethodCall]) -> TokenStream {
    let mut by_arity = BTreeMap::<_, Vec<_>>::new();
    calls.iter().for_each(|call| by_arity.entry(call.arity).or_default().push(call));
    let (p, blocks) = (private(), by_arity.iter().map(|(&arity, calls)| probes_of_arity(arity, calls)));
    quote!(|| { use #p::rivals::ladder::*; loop {} #(#blocks)* })
}

fn probes_of_arity(arity: usize, calls: &[&MethodCall]) -> TokenStream {
    let (p, params) = (private(), vec![quote!(_: ()); arity]);
    let methods: BTreeMap<_, _> = calls.iter().map(|call| (name_of(&call.method), &call.method)).collect();
    let decoys = |this: &TokenStream| -> TokenStream {
        let decoy = |name| quote!(fn #name(#this, #(#params),*) -> #p::rivals::Decoy { loop {} });
        methods.values().map(decoy).collect()
    };
    let turns: Vec<_> = (0..calls.len()).map(|k| format_ident!("__falx_turns{k}")).collect();
    let lookups = calls.iter().map(|MethodCall { kind, slots: [callee, result, receiver], .. }| {
        quote!(#result.pass(&&&&&#p::rivals::Lookup(#callee, #p::rivals::named::#kind, #receiver, #receiver.peel().peel())))
    });
    let ways = [(quote!(self), quote!(Sized)), (quote!(&self), quote!()), (quote!(&mut self), quote!())];
    let probes = ways.iter().enumerate().map(|(way, (this, bound))| {
        let (way, decoys, args) = (syn::Index::from(way), decoys(this), vec![quote!(#p::any()); arity]);
        let calls = calls.iter().zip(&turns).map(|(MethodCall { method, .. }, turns)| {
            quote_spanned!(method.span()=> #p::rivals::unrivalled((*#turns.#way.lend()).#method(#(#args),*));)
        });
        let is_unsized = bound.is_empty().then(|| quote!(?Sized));
        quote!({
            trait call_this_method_by_its_path: #bound { #decoys }
            impl<T: #is_unsized> call_this_method_by_its_path for T {}
            #(#calls)*
        })
    });
    let inert = decoys(&ways[0].0);
    quote!({
        struct __FalxInert;
        impl __FalxInert { #inert }
        #(let #turns = #lookups.earlier_turns(__FalxInert);)*
        #(#probes)*
    })
}
