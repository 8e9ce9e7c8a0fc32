//! Patterns.
//!
//! Syntax cannot tell a constant from a variable, so the case of a name decides. A wrong guess does not compile: the
//! shadow writes a variable as `x @ _`, which a constant cannot be, and evaluates a constant, which a variable cannot be.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Lit, Pat, Type};

use super::expr::limit;
use super::loose::is_primitive;
use super::{Copy, Translator};
use crate::names::is_capitalised;
use crate::tokens::{member_name, name_of, option};

#[derive(Clone, Copy)]
struct Context {
    /// Where the pattern's own variables start in the scope.
    mark: usize,
    is_refutable: bool,
}

/// Whether the references behind one of type `ty` can be skipped. Behind `&mut`, a name may stand for a reference that
/// is to be changed.
fn is_reborrowed(ty: &Type) -> bool {
    let Type::Reference(syn::TypeReference { mutability, elem, .. }) = ty else { return false };
    mutability.is_none() || is_primitive(elem) || matches!(**elem, Type::Slice(_) | Type::Array(_) | Type::Tuple(_))
}

impl Translator {
    pub(super) fn irrefutable(&mut self, pat: &mut Pat) -> TokenStream {
        self.pattern(pat, Context { mark: self.scope.mark(), is_refutable: false })
    }

    pub(super) fn refutable(&mut self, pat: &mut Pat) -> TokenStream {
        self.pattern(pat, Context { mark: self.scope.mark(), is_refutable: true })
    }

    fn patterns<'a>(&mut self, pats: impl IntoIterator<Item = &'a mut Pat>, context: Context) -> TokenStream {
        let nodes: Vec<_> = pats.into_iter().map(|pat| self.pattern(pat, context)).collect();
        quote!(&[#(#nodes),*])
    }

    fn pattern(&mut self, pat: &mut Pat, context: Context) -> TokenStream {
        let last_name = |path: &syn::Path| path.segments.last().map(|last| name_of(&last.ident));
        let (kind, inner) = match pat {
            Pat::Wild(_) => return quote!(Pat::Wild),
            Pat::Rest(_) => return quote!(Pat::Rest),
            Pat::Paren(paren) => return self.pattern(&mut paren.pat, context),
            Pat::Ident(binding) => return self.binding(binding, context),
            Pat::Path(path) => {
                return self.named_value(&Expr::Path(path.clone()), &last_name(&path.path).unwrap_or_default());
            }
            Pat::Type(typed) if !is_reborrowed(&typed.ty) => return self.pattern(&mut typed.pat, context),
            Pat::Type(syn::PatType { pat: inner, .. }) => (quote!(Reborrow), self.boxed(inner, context)),
            Pat::Reference(reference) => (quote!(Deref), self.boxed(&mut reference.pat, context)),
            Pat::Lit(literal) => (quote!(Value), self.known(&Expr::Lit(literal.clone()))),
            Pat::Or(or) => (quote!(Or), self.patterns(&mut or.cases, context)),
            Pat::Tuple(tuple) => (quote!(Tuple), self.patterns(&mut tuple.elems, context)),
            Pat::Slice(slice) => (quote!(Slice), self.patterns(&mut slice.elems, context)),
            Pat::Range(range) => {
                let [start, end] =
                    [&range.start, &range.end].map(|end| option(end.as_ref().map(|end| self.known(end))));
                let limit = limit(&range.limits);
                (quote!(Range), quote!(#start, #end, #limit))
            }
            Pat::TupleStruct(variant) => {
                let (name, fields) = (last_name(&variant.path), self.patterns(&mut variant.elems, context));
                (quote!(Positional), quote!(#name, #fields))
            }
            Pat::Struct(variant) => {
                let fields = variant.fields.iter_mut().map(|field| {
                    if self.copy == Copy::Shadow {
                        field.colon_token.get_or_insert_default();
                    }
                    let (name, pat) = (member_name(&field.member), self.pattern(&mut field.pat, context));
                    quote!((#name, #pat))
                });
                let (fields, name): (Vec<_>, _) = (fields.collect(), last_name(&variant.path));
                (quote!(Named), quote!(#name, &[#(#fields),*]))
            }
            _ => {
                self.refuse(pat, "a device cannot match this pattern; write it out, or name a `const`");
                return quote!(Pat::Wild);
            }
        };
        quote!(Pat::#kind(#inner))
    }

    fn boxed(&mut self, pat: &mut Pat, context: Context) -> TokenStream {
        let inner = self.pattern(pat, context);
        quote!(&#inner)
    }

    fn binding(&mut self, binding: &mut syn::PatIdent, context: Context) -> TokenStream {
        let (name, ident) = (name_of(&binding.ident), &binding.ident);
        let is_bare = binding.by_ref.is_none() && binding.mutability.is_none() && binding.subpat.is_none();
        if is_bare && context.is_refutable && is_capitalised(&name) {
            return self.named_value(&syn::parse_quote!(#ident), &name);
        }
        let local = self.scope.bind(ident, context.mark);
        let inner = option(binding.subpat.as_mut().map(|(_, inner)| self.boxed(inner, context)));
        if self.copy == Copy::Shadow && name == "self" {
            binding.ident = syn::Ident::new("__falx_self", binding.ident.span());
        } else if self.copy == Copy::Shadow && is_bare && context.is_refutable {
            binding.subpat = Some((Default::default(), Box::new(Pat::Verbatim(quote!(_)))));
        }
        let mode = match (binding.by_ref, binding.mutability) {
            (Some(_), None) => quote!(Reference),
            (Some(_), Some(_)) => quote!(MutableReference),
            (None, Some(_)) => quote!(Mutable),
            (None, None) => quote!(Value),
        };
        quote!(Pat::Bind(#local, Binding::#mode, #inner))
    }

    /// A unit variant, or a constant.
    fn named_value(&mut self, path: &Expr, name: &str) -> TokenStream {
        if is_capitalised(name) && name.contains(char::is_lowercase) {
            return quote!(Pat::Positional(#name, &[]));
        }
        let known = self.known(path);
        quote!(Pat::Value(#known))
    }

    fn known(&mut self, expr: &Expr) -> TokenStream {
        let (sign, magnitude) = match expr {
            Expr::Group(group) => return self.known(&group.expr),
            Expr::Unary(negated) => ("-", &*negated.expr),
            other => ("", other),
        };
        let mut copy = expr.clone();
        let Expr::Lit(syn::ExprLit { lit, .. }) = magnitude else {
            let node = self.constant(&mut copy);
            self.hoisted.push(copy.into_token_stream());
            return quote!(Known::Other(#node));
        };
        let text = match lit {
            Lit::Bool(truth) => return quote!(Known::Other(Expr::Bool(#truth))),
            Lit::Byte(byte) => byte.value().to_string(),
            Lit::Int(int) => format!("{sign}{}", int.base10_digits()),
            Lit::Float(float) => format!("{sign}{}", float.base10_digits()),
            _ => self
                .refuse(expr, "a device matches numbers, not text; use an enum, or bytes such as `b'a'`")
                .to_string(),
        };
        text.parse::<i128>().map_or_else(|_| quote!(Known::Float(#text)), |number| quote!(Known::Int(#number)))
    }
}
