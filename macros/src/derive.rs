//! `#[derive(DeviceCopy)]`, and the names that `#[device]` declares for a type that only lives inside kernels.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, Member, Type};

use crate::names::is_primitive;
use crate::tokens::{member_name, name_of, private, quiet};

/// A struct, or a variant of an enum.
struct Variant<'a> {
    ident: &'a Ident,
    path: TokenStream,
    members: Vec<Member>,
    types: Vec<&'a Type>,
    discriminant: TokenStream,
}

/// What `#[repr]` says.
#[derive(Default)]
struct Repr {
    integer: Option<Ident>,
    is_c: bool,
}

fn repr(input: &DeriveInput) -> syn::Result<Repr> {
    let mut repr = Repr::default();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let hints =
            attribute.parse_args_with(syn::punctuated::Punctuated::<syn::Meta, syn::Token![,]>::parse_terminated)?;
        for hint in hints.iter().filter_map(|hint| hint.path().get_ident()) {
            match hint.to_string().as_str() {
                "packed" => {
                    return Err(syn::Error::new(hint.span(), "a device reads aligned fields only; remove `packed`"));
                }
                "C" => repr.is_c = true,
                name if is_primitive(name) => repr.integer = Some(hint.clone()),
                _ => {}
            }
        }
    }
    Ok(repr)
}

fn variants(input: &DeriveInput) -> syn::Result<Vec<Variant<'_>>> {
    fn variant<'a>(ident: &'a Ident, path: TokenStream, fields: &'a Fields, discriminant: TokenStream) -> Variant<'a> {
        Variant {
            ident,
            path,
            members: fields.members().collect(),
            types: fields.iter().map(|field| &field.ty).collect(),
            discriminant,
        }
    }
    match &input.data {
        Data::Struct(data) => Ok(vec![variant(&input.ident, quote!(Self), &data.fields, quote!(0))]),
        Data::Enum(data) if !data.variants.is_empty() => {
            let integer = repr(input)?.integer.unwrap_or_else(|| format_ident!("isize"));
            let mut discriminant = quote!(-1);
            let variants = data.variants.iter().map(|syn::Variant { ident, fields, discriminant: given, .. }| {
                discriminant = match given {
                    Some((_, given)) => quote!(::core::convert::identity::<#integer>(#given) as i128),
                    None => quote!(#discriminant + 1),
                };
                variant(ident, quote!(Self::#ident), fields, discriminant.clone())
            });
            Ok(variants.collect())
        }
        _ => Err(syn::Error::new(input.ident.span(), "a device holds structs, and enums that have a variant")),
    }
}

/// The impl of `Declared`.
pub fn declare(input: &DeriveInput) -> syn::Result<TokenStream> {
    let (p, quiet, ident, variants) = (private(), quiet(), &input.ident, variants(input)?);
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let (name, is_enum) = (name_of(ident), matches!(input.data, Data::Enum(_)));
    let (derived, unmarked) = (crate::derived::methods(&input.attrs), crate::unmarked::methods(&name).into_iter());
    let declared = variants.iter().map(|Variant { ident, members, discriminant, .. }| {
        let (name, fields) = (name_of(ident), members.iter().map(member_name));
        quote!(#p::Variant { name: #name, discriminant: #discriminant, fields: &[#(#fields),*] })
    });
    let (paths, positions) = (variants.iter().map(|variant| &variant.path), 0..variants.len());
    Ok(quote! {
        #quiet #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #generics #p::Declared for #ident #arguments #bounds {
            const DECLARATION: &'static #p::Declaration = &#p::Declaration {
                name: #name,
                is_enum: #is_enum,
                derived: &[#(#derived),*],
                unmarked: &[#(#unmarked),*],
                variants: &[#(#declared),*],
            };

            fn variant(&self) -> usize {
                match self { #(#paths { .. } => #positions,)* }
            }
        }
    })
}

/// The expression for the `Type`, and the one that tells whether zeros are a value.
fn layout(input: &DeriveInput, variants: &[Variant<'_>]) -> syn::Result<(TokenStream, TokenStream)> {
    let (p, Repr { integer, is_c }) = (private(), repr(input)?);
    let zeroable = variants.iter().map(|Variant { types, discriminant, .. }| {
        quote!((#discriminant == 0 #(&& <#types as ::falx::DeviceCopy>::ZEROABLE)*))
    });
    let zeroable = quote!(#(#zeroable)||*);
    if let (Data::Struct(_), [Variant { members, types, .. }]) = (&input.data, variants) {
        return Ok((
            quote!(#p::struct_type::<Self>(&[#(#p::field::<#types>(::core::mem::offset_of!(Self, #members))),*])),
            zeroable,
        ));
    }
    let tag = integer.map(|integer| quote!(#integer)).or_else(|| is_c.then(|| quote!(::core::ffi::c_int)));
    let fields = variants.iter().map(|Variant { types, .. }| quote!(&[#(#p::member::<#types>()),*]));
    let (has_layout, tag) = (tag.is_some(), crate::tokens::option(tag.map(|tag| quote!(#p::member::<#tag>()))));
    Ok((
        quote!(#p::enum_type::<Self>(::core::option::Option::#tag, #is_c, &[#(#fields),*])),
        quote!(#has_layout && (#zeroable)),
    ))
}

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    let (p, quiet, ident, variants, declared) = (private(), quiet(), &input.ident, variants(&input)?, declare(&input)?);
    let mut generics = input.generics.clone();
    // With a bound for each field, one that is no plain data gets a single error.
    let fields: Vec<_> = variants.iter().flat_map(|variant| &variant.types).collect();
    let params = input.generics.type_params().map(|param| &param.ident).map(|ident| quote!(#ident));
    let bounded = params.chain(fields.iter().map(|ty| quote!(#ty)));
    let bound =
        |ty: TokenStream| -> syn::WherePredicate { syn::parse_quote_spanned!(ty.span()=> #ty: ::falx::DeviceCopy) };
    generics.make_where_clause().predicates.extend(bounded.map(bound));
    let (generics, arguments, bounds) = generics.split_for_impl();
    let (ty, zeroable) = layout(&input, &variants)?;
    let (is_enum, copy) = (matches!(input.data, Data::Enum(_)), quote!(::falx::DeviceCopy));

    let has_layout = !is_enum || repr(&input).map(|repr| repr.is_c || repr.integer.is_some())?;
    let counts: Vec<_> = variants
        .iter()
        .map(|Variant { types, .. }| {
            let counts = types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #copy>::LEAVES));
            quote!((0 #(+ #counts)*))
        })
        .collect();
    let writes = variants.iter().zip(&counts).map(|(Variant { path, members, .. }, count)| {
        let names: Vec<_> = (0..members.len()).map(|k| format_ident!("field{k}")).collect();
        quote!(match self { #path { #(#members: #names),* } => { #(#copy::write_leaves(#names, out);)* } _ => #p::pad(out, #count) })
    });
    let values: Vec<_> = (0..variants.len()).map(|k| format_ident!("variant{k}")).collect();
    let reads =
        variants.iter().map(|Variant { path, members, .. }| quote!(#path { #(#members: #copy::read_leaves(words)),* }));
    let (positions, first) = (0..variants.len() as u64, &values[0]);
    Ok(quote! {
        #declared
        // SAFETY: each field is `DeviceCopy`, and the type and the leaves list all of them.
        #quiet #[automatically_derived]
        unsafe impl #generics #copy for #ident #arguments #bounds {
            const ZEROABLE: bool = #zeroable;
            const HAS_LAYOUT: bool = #has_layout #(&& <#fields as #copy>::HAS_LAYOUT)*;
            const LEAVES: usize = #is_enum as usize #(+ #counts)*;

            fn device_type() -> #p::Type { #ty }

            #[inline]
            fn write_leaves(&self, out: &mut #p::Leaves) {
                if #is_enum { out.push(#p::Declared::variant(self) as u64); }
                #(#writes)*
            }

            fn read_leaves(words: &mut #p::Words<'_>) -> Self {
                let position = if #is_enum { words.word() } else { 0 };
                #(let #values = #reads;)*
                match position { #(#positions => #values,)* _ => #first }
            }
        }
    })
}
