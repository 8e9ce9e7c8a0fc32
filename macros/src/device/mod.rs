//! `#[device]`: leaves an item as it is, and puts its description and its companions beside it.

mod function;
mod overload;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, TraitItem, Visibility};

use self::function::Function;
use crate::body::Owner;
use crate::names::{self, Companion};
use crate::redirect;
use crate::tokens::{name_of, private, quiet};

pub fn expand(options: TokenStream, original: TokenStream) -> TokenStream {
    let mut errors = Vec::new();
    if !options.is_empty() {
        errors.push(syn::Error::new_spanned(options, "`#[device]` takes no options"));
    }
    let expanded = syn::parse2(original.clone()).and_then(|item| match item {
        Item::Fn(function) => free_function(function, &mut errors),
        Item::Impl(block) => implementation(block, &mut errors),
        Item::Trait(declaration) => Ok(declare_trait(declaration, &mut errors)),
        Item::Struct(_) | Item::Enum(_) => {
            crate::derive::declare(&syn::parse2(original.clone())?).map(|more| quote!(#original #more))
        }
        other => {
            Err(syn::Error::new_spanned(other, "`#[device]` goes on a function, an impl, a trait, a struct or an enum"))
        }
    });
    let expanded = expanded.unwrap_or_else(|error| {
        errors.push(error);
        original
    });
    errors.into_iter().map(syn::Error::into_compile_error).chain([expanded]).collect()
}

/// The host's copy of a kernel is vectorised only if what it calls is inlined, from other crates too.
fn allow_inlining(attrs: &mut Vec<Attribute>) {
    if !attrs.iter().any(|attribute| attribute.path().is_ident("inline")) {
        attrs.push(syn::parse_quote!(#[inline]));
    }
}

/// A number that no other device function in the program has.
fn unique_number(function: &ItemFn) -> u64 {
    static EXPANDED: AtomicU64 = AtomicU64::new(0);
    let mut hasher = DefaultHasher::new();
    let package = ["CARGO_CRATE_NAME", "CARGO_PKG_VERSION"].map(std::env::var_os);
    let place = function.sig.ident.span().file();
    (package, place, function.sig.to_token_stream().to_string(), EXPANDED.fetch_add(1, Ordering::Relaxed))
        .hash(&mut hasher);
    hasher.finish()
}

/// The companion of a free function is reached through a macro of the function's name. A type of that name would clash
/// with a module, as in `mod blur; pub use blur::blur;`. The macro knows no path, so it finds the companion by a number.
fn free_function(mut item: ItemFn, errors: &mut Vec<syn::Error>) -> syn::Result<TokenStream> {
    let (p, quiet, ident, number) = (private(), quiet(), item.sig.ident.clone(), unique_number(&item));
    if let Some(receiver) = item.sig.receiver() {
        return Err(syn::Error::new_spanned(receiver, "put `#[device]` on the whole impl"));
    } else if names::is_std_macro(&name_of(&ident)) {
        let message = "a device function cannot have the name of one of std's macros; rename it, or make it a method";
        return Err(syn::Error::new(ident.span(), message));
    }
    let function = Function::new(&item.attrs, &item.sig);
    let describer = function.describer(
        &Companion::Describer.of(&ident),
        Owner::Function(ident.clone()),
        &quote!(#ident),
        &item.block,
        errors,
    );
    let companion =
        function.companion(&format_ident!("companion"), Some(quote!(self)), &Visibility::Public(Default::default()));
    let registration = function.is_concrete().then(|| {
        let describe = Companion::Describer.of(&ident);
        quote!(#p::submit!(#p::Registration::Function(|| (#p::type_id_of(&#ident), __FalxFunction::#describe)));)
    });
    let (vis, finder) = (item.vis.clone(), format_ident!("__falx_{}_{:x}", ident, number));
    let export = matches!(vis, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    allow_inlining(&mut item.attrs);
    redirect::function(&item.sig, &mut item.block);
    Ok(quote! {
        #item
        #quiet #[doc(hidden)] #export
        macro_rules! #finder {
            ($name:ident $($call:tt)*) => { #p::find::<#number, _>().companion $($call)* };
        }
        #quiet #[doc(hidden)] #vis use #finder as #ident;
        #quiet
        const _: () = {
            pub struct __FalxFunction;
            impl #p::Numbered<__FalxFunction> for #p::Number<#number> {}
            impl __FalxFunction { #describer #companion }
            #registration
        };
    })
}

/// The method that an impl of a `#[device]` trait gets from its own `#[device]`, so that an unmarked one is an error.
fn mark() -> Ident {
    format_ident!("mark_this_impl_with_device")
}

fn takes_reference_by_value(self_ty: &syn::Type, sig: &syn::Signature) -> bool {
    let is_by_value = sig.receiver().is_some_and(|receiver| !matches!(receiver.kind, syn::ReceiverKind::Reference(..)));
    is_by_value && matches!(self_ty, syn::Type::Reference(_))
}

fn implementation(mut block: ItemImpl, errors: &mut Vec<syn::Error>) -> syn::Result<TokenStream> {
    let implemented = block.trait_.as_ref().map(|(path, _)| path.clone());
    let trait_name = implemented.as_ref().and_then(|path| path.segments.last()).map(|last| last.ident.to_string());
    let overloaded = trait_name.as_deref().and_then(names::overloaded_method);
    if let Some(path) = implemented.as_ref().filter(|_| trait_name.as_deref().is_some_and(names::is_host_trait)) {
        let message = "a device cannot call this trait; remove `#[device]`, and give kernels a method of your own";
        return Err(syn::Error::new_spanned(path, message));
    }
    let mut added = Vec::new();
    let outside = match (&implemented, overloaded) {
        (Some(path), Some(method)) => overload::expand(&block, path, method, errors)?,
        _ => TokenStream::new(),
    };
    let is_ours = overloaded.is_none() && !trait_name.as_deref().is_some_and(names::is_passive_trait);
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let (ident, function) = (&method.sig.ident, Function::new(&method.attrs, &method.sig));
        let name = Companion::Describer.of(ident);
        match &implemented {
            _ if !is_ours => {}
            Some(_) if takes_reference_by_value(&block.self_ty, &method.sig) => {
                let message = "a device looks methods up behind references; implement the trait for the type itself, with `&self` or `&mut self`";
                errors.push(syn::Error::new_spanned(&block.self_ty, message));
            }
            Some(path) => added.push(function.describer(
                &name,
                Owner::Trait,
                &quote!(<Self as #path>::#ident),
                &method.block,
                errors,
            )),
            None => added.extend([
                function.describer(&name, Owner::Inherent(ident.clone()), &quote!(Self::#ident), &method.block, errors),
                function.companions(&method.vis),
            ]),
        }
        allow_inlining(&mut method.attrs);
        redirect::function(&method.sig, &mut method.block);
    }
    if is_ours && implemented.is_some() {
        let mark = mark();
        added.push(quote!(fn #mark() {}));
    }
    block.items.extend(added.into_iter().map(ImplItem::Verbatim));
    Ok(quote!(#block #outside))
}

fn declare_trait(mut declaration: ItemTrait, errors: &mut Vec<syn::Error>) -> TokenStream {
    let (name, (_, arguments, _), mark) = (&declaration.ident, declaration.generics.split_for_impl(), mark());
    let mut added = vec![quote!(#[doc(hidden)] fn #mark() where Self: ::core::marker::Sized;)];
    for item in &mut declaration.items {
        let TraitItem::Fn(method) = item else { continue };
        let ident = &method.sig.ident;
        let function = Function::new(&method.attrs, &method.sig).in_trait();
        // Each marked impl replaces the describer of a method that has no body here.
        let unwritten = syn::parse_quote!({ loop {} });
        let (body, path) = (method.default.as_ref().unwrap_or(&unwritten), quote!(<Self as #name #arguments>::#ident));
        added.push(function.describer(&Companion::Describer.of(ident), Owner::Trait, &path, body, errors));
        added.push(function.companions(&Visibility::Inherited));
        if let Some(body) = &mut method.default {
            allow_inlining(&mut method.attrs);
            redirect::function(&method.sig, body);
        }
    }
    declaration.items.extend(added.into_iter().map(TraitItem::Verbatim));
    declaration.into_token_stream()
}
