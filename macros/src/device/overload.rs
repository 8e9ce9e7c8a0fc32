//! Impls of std's traits, which have no room for a companion.
//!
//! Each gets a twin impl of `Overload`, which the shadow finds wherever the operands' types are known well enough. Behind
//! a bare type parameter they are not, so the impl is also registered, for lowering to look up by type.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{GenericParam, ImplItem, ItemImpl, Path, PathArguments};

use super::function::Function;
use crate::body::Owner;
use crate::names;
use crate::tokens::{private, quiet, replace_self};

pub(super) fn expand(
    block: &ItemImpl,
    path: &Path,
    method: &str,
    errors: &mut Vec<syn::Error>,
) -> syn::Result<TokenStream> {
    let (p, quiet, number, self_ty) = (private(), quiet(), names::overload_number(method), &block.self_ty);
    let mut functions =
        block.items.iter().filter_map(|item| if let ImplItem::Fn(function) = item { Some(function) } else { None });
    if let Some(other) =
        functions.clone().find(|function| function.sig.ident != method && function.sig.ident != "size_hint")
    {
        let message = format!("a device derives the rest of this trait from `{method}`; remove this method");
        return Err(syn::Error::new_spanned(&other.sig.ident, message));
    }
    let Some(function) = functions.find(|function| function.sig.ident == method) else { return Ok(TokenStream::new()) };
    let with = match path.segments.last().map(|last| &last.arguments) {
        Some(PathArguments::AngleBracketed(arguments)) => arguments.args.to_token_stream(),
        _ if function.sig.inputs.len() == 2 => quote!(Self),
        _ => quote!(()),
    };
    let ident = &function.sig.ident;
    let describer = Function::new(&[], &function.sig).describer(
        &format_ident!("describe"),
        Owner::Trait,
        &quote!(<Self as #path>::#ident),
        &function.block,
        errors,
    );
    // In the twin, `Self::Output` must say which trait it means.
    let is_associated =
        |name: &_| block.items.iter().any(|item| matches!(item, ImplItem::Type(ty) if ty.ident == *name));
    let describer =
        replace_self(describer, &|member| member.is_some_and(is_associated).then(|| quote!(<Self as #path>)));
    let (generics, _, bounds) = block.generics.split_for_impl();

    let params: Vec<_> =
        block.generics.params.iter().filter(|param| !matches!(param, GenericParam::Lifetime(_))).collect();
    let (param, instances) = match params[..] {
        [] => (quote!(()), quote!(())),
        [GenericParam::Type(param)] => {
            (param.ident.to_token_stream(), quote!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64))
        }
        _ => (TokenStream::new(), TokenStream::new()),
    };
    let registration = (!param.is_empty()).then(|| {
        let registration = quote! {
            struct __FalxImpl;
            impl #generics #p::ImplFor<#param> for __FalxImpl #bounds {
                fn overload() -> #p::RegisteredOverload {
                    use #p::probes::*;
                    #p::RegisteredOverload {
                        method: #method,
                        on: (&&#p::Slot::<Self>::new().peel().peel()).type_key(),
                        with: (&&#p::Slot::<#with>::new().peel().peel()).type_key(),
                        describe: <Self as #p::Overload<#number, #with>>::describe,
                    }
                }
            }
            #p::register_overloads!(__FalxImpl: #instances);
        };
        replace_self(registration, &|_| Some(self_ty.to_token_stream()))
    });
    Ok(quote! {
        #quiet
        const _: () = {
            impl #generics #p::Overload<#number, #with> for #self_ty #bounds { #describer }
            #registration
        };
    })
}
