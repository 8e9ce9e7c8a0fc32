//! What is generated for one function: its describer, and the companions that calls go to.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Expr, FnArg, GenericParam, Generics, Pat, ReceiverKind, ReturnType, Signature, Type, Visibility,
};

use crate::body::{Copy, Header, Owner, Translator};
use crate::names::Companion;
use crate::tokens::{hidden, private, quiet};

pub(super) struct Function {
    /// The signature, with a named type parameter for each `impl Trait` argument.
    sig: Signature,
    /// The signature as it is written.
    written: Signature,
    /// The generic arguments that the function itself takes.
    own_arguments: Vec<Ident>,

    /// The `#[cfg]` attributes, and those that hide generated code.
    attrs: TokenStream,
    tracks_caller: bool,
    is_in_trait: bool,
}

fn arguments(generics: &Generics) -> Vec<Ident> {
    let named = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(param.ident.clone()),
        GenericParam::Const(param) => Some(param.ident.clone()),
        GenericParam::Lifetime(_) => None,
    });
    named.collect()
}

/// Replaces each `impl Trait` by a new type parameter.
struct NameImplTraits<'a>(&'a mut Generics);

impl VisitMut for NameImplTraits<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        syn::visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = ty {
            let name = format_ident!("__FalxImpl{}", self.0.params.len());
            self.0.params.push(syn::parse_quote!(#name: #bounds));
            *ty = syn::parse_quote!(#name);
        }
    }
}

/// Finds a type that cannot be written in a closure's signature.
struct Unnameable(bool);

impl Visit<'_> for Unnameable {
    fn visit_type(&mut self, ty: &Type) {
        self.0 |= matches!(ty, Type::ImplTrait(_) | Type::Never(_));
        syn::visit::visit_type(self, ty);
    }
}

/// The shadow cannot name `impl Fn(u32)` as its result, so a closure that is returned gets the parameter types itself.
fn annotate_returned_closure(output: &ReturnType, body: &mut Block) {
    if let (ReturnType::Type(_, ty), Some(syn::Stmt::Expr(Expr::Closure(closure), None))) =
        (output, body.stmts.last_mut())
        && let Type::ImplTrait(opaque) = &**ty
        && let Some(syn::TypeParamBound::Trait(bound)) = opaque.bounds.first()
        && let Some(syn::PathArguments::Parenthesized(signature)) =
            bound.path.segments.last().map(|last| &last.arguments)
    {
        for (param, input) in
            closure.inputs.iter_mut().zip(&signature.inputs).filter(|(param, _)| !matches!(param, Pat::Type(_)))
        {
            let (pat, ty) = (param.clone().into(), syn::parse_quote!(#input));
            *param = Pat::Type(syn::PatType { attrs: Vec::new(), pat, colon_token: Default::default(), ty });
        }
    }
}

impl Function {
    pub(super) fn new(attrs: &[Attribute], sig: &Signature) -> Self {
        let written = sig.clone();
        let (mut sig, own_arguments, quiet) = (sig.clone(), arguments(&sig.generics), quiet());
        sig.inputs.iter_mut().for_each(|input| NameImplTraits(&mut sig.generics).visit_fn_arg_mut(input));
        let cfgs = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        Self {
            sig,
            written,
            own_arguments,
            is_in_trait: false,
            attrs: quote!(#(#cfgs)* #[doc(hidden)] #quiet),
            tracks_caller: attrs.iter().any(|attribute| attribute.path().is_ident("track_caller")),
        }
    }

    /// Keeps the generated methods out of `dyn Trait`, which stays usable on the host.
    pub(super) fn in_trait(mut self) -> Self {
        self.sig.generics.make_where_clause().predicates.push(syn::parse_quote!(Self: ::core::marker::Sized));
        Self { is_in_trait: true, ..self }
    }

    pub(super) fn is_concrete(&self) -> bool {
        arguments(&self.sig.generics).is_empty()
    }

    /// The result's type, if it can be named.
    fn result(&self) -> Option<TokenStream> {
        let ReturnType::Type(_, ty) = &self.sig.output else { return Some(quote!(())) };
        let mut unnameable = Unnameable(false);
        unnameable.visit_type(ty);
        (!unnameable.0).then(|| ty.to_token_stream())
    }

    /// The parameters as typed patterns, and how `self` is taken.
    fn params(&self) -> (Vec<Pat>, Option<Ident>) {
        let mut mode = None;
        let params = self.sig.inputs.iter().map(|input| match input {
            FnArg::Typed(typed) => Pat::Type(typed.clone()),
            FnArg::Receiver(receiver) => {
                let ty = match &receiver.kind {
                    ReceiverKind::Reference(_, lifetime, mutability) => syn::parse_quote!(&#lifetime #mutability Self),
                    ReceiverKind::Typed(_, ty) => (**ty).clone(),
                    _ => syn::parse_quote!(Self),
                };
                mode = Some(match &ty {
                    Type::Reference(reference) if reference.mutability.is_some() => format_ident!("Mutable"),
                    Type::Reference(_) => format_ident!("Shared"),
                    _ => format_ident!("Value"),
                });
                let (ident, mutability) = (Ident::new("self", receiver.self_token.span), receiver.mutability);
                let pat =
                    Pat::Ident(syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None });
                Pat::Type(syn::PatType {
                    attrs: Vec::new(),
                    pat: pat.into(),
                    colon_token: Default::default(),
                    ty: ty.into(),
                })
            }
        });
        (params.collect(), mode)
    }

    /// `fn name() -> Instance`, for the function that `path` names.
    pub(super) fn describer(
        &self,
        name: &Ident,
        owner: Owner,
        path: &TokenStream,
        body: &Block,
        errors: &mut Vec<syn::Error>,
    ) -> TokenStream {
        let (p, span, attrs, own_arguments) = (private(), self.sig.ident.span(), &self.attrs, &self.own_arguments);
        if let Some(asyncness) = self.sig.asyncness {
            errors.push(syn::Error::new(
                asyncness.span,
                "a work-item cannot be suspended, so a device function cannot be `async`",
            ));
        }
        let mut translator = Translator::new(Copy::Shadow, owner, span);
        let (mut params, receiver) = self.params();
        let mut block = body.clone();
        annotate_returned_closure(&self.sig.output, &mut block);
        let mut body = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
        let (code, item) = (translator.function(&mut params, &self.sig.output, &mut body), translator.slot(span));
        let (generics, bounds) = (&self.sig.generics, &self.sig.generics.where_clause);
        if let Err(error) = translator.errors() {
            errors.push(error);
            return quote!(#attrs fn #name #generics() -> #p::Instance #bounds { #p::any() });
        }
        let types = params.iter().filter_map(|param| if let Pat::Type(typed) = param { Some(&typed.ty) } else { None });
        let (result, values) = (self.result().into_iter(), (0..params.len()).map(|k| hidden(&format!("argument{k}"))));
        let values: Vec<_> = values.collect();
        let body = if let syn::Safety::Unsafe(_) = self.sig.safety { quote!(unsafe { #body }) } else { quote!(#body) };
        let shadow = quote!(|| #(-> #result)* {
            loop {}
            #(let #values: #types = #p::any();)*
            unsafe { #item.tag(#path::<#(#own_arguments),*>)(#(#values),*) };
            #(let #params = #values;)*
            #body
        });
        let header = Header { span, tracks_caller: self.tracks_caller, receiver, name: quote!(#item.type_name()) };
        let describer = translator.describer(&header, &code, &shadow);
        quote!(#attrs fn #name #generics() -> #p::Instance #bounds #describer)
    }

    /// A function that takes what this one does, and whose result type names it.
    pub(super) fn companion(&self, name: &Ident, receiver: Option<TokenStream>, vis: &Visibility) -> TokenStream {
        let (p, attrs, bounds) = (private(), &self.attrs, &self.sig.generics.where_clause);
        let (kind, result) = self.result().map_or((quote!(Loose), None), |ty| (quote!(Callee), Some(ty)));
        let inputs = self.sig.inputs.iter().filter(|input| matches!(input, FnArg::Typed(_)));
        let names: Vec<_> = (0..inputs.count()).map(|k| hidden(&format!("argument{k}"))).collect();
        let takes = self.params().1.unwrap_or_else(|| format_ident!("Value"));
        let define = |name: &Ident, Signature { generics, inputs, .. }: &Signature, body| {
            let types =
                inputs.iter().filter_map(|input| if let FnArg::Typed(typed) = input { Some(&typed.ty) } else { None });
            let receiver = receiver.iter();
            quote! {
                #attrs #vis fn #name #generics(#(#receiver,)* #(#names: #types),*) -> #p::#kind<#p::rivals::takes::#takes, impl #p::Describer, #result>
                #bounds { #body }
            }
        };
        let (describer, arguments) = (Companion::Describer.of(&self.sig.ident), arguments(&self.sig.generics));
        let body = quote!(#p::#kind::of(|| Self::#describer::<#(#arguments),*>()));
        let (own, unnamed) = (&self.own_arguments, arguments.len() - self.own_arguments.len());
        if own.is_empty() || unnamed == 0 {
            return define(name, &self.sig, body);
        }
        // A caller's `::<…>` leaves out the parameters that stand for `impl Trait`.
        let (inner, inferred) = (format_ident!("__falx_named_{name}"), vec![quote!(_); unnamed]);
        let this = receiver
            .as_ref()
            .and_then(|receiver| receiver.clone().into_iter().find(|token| token.to_string() == "self"));
        let call = quote!(Self::#inner::<#(#own,)* #(#inferred),*>);
        let this = this.iter();
        [define(&inner, &self.sig, body), define(name, &self.written, quote!(#call(#(#this,)* #(#names),*)))]
            .into_iter()
            .collect()
    }

    /// The companions of a method or an associated function.
    pub(super) fn companions(&self, vis: &Visibility) -> TokenStream {
        let (ident, attrs, receiver) = (&self.sig.ident, &self.attrs, self.sig.receiver());
        let by_path = self.companion(&Companion::Path.of(ident), receiver.map(ToTokens::to_token_stream), vis);
        let Some(receiver) = receiver else { return by_path };
        let as_method =
            self.companion(&Companion::Method(self.sig.inputs.len() - 1).of(ident), Some(quote!(&self)), vis);
        let this = match receiver.kind {
            ReceiverKind::Reference(_, _, mutability) => quote!(&#mutability self),
            _ => quote!(self),
        };
        let (borrow, sized) =
            (Companion::Borrow.of(ident), self.is_in_trait.then(|| quote!(where Self: ::core::marker::Sized)));
        quote!(#by_path #as_method #attrs #vis fn #borrow(#this) #sized {})
    }
}
