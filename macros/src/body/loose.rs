//! Keeps the shadow from repeating a type error in other words.
//!
//! Rustc drops an error only if it is an exact copy of another, and one about `slot.tag(1)` is no copy of one about `1`.
//! So where no coercion can apply, the shadow gives the context a value of whatever type it wants, and afterwards makes
//! that the expression's type if it can. If it cannot, the user's own copy of the code has the error.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Expr, Lit, Type};

use super::{Copy, Translator};
use crate::names;
use crate::tokens::{name_of, private};

/// Whether the value is one that nothing coerces, by its syntax alone.
pub(super) fn is_plain(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(literal) => matches!(literal.lit, Lit::Int(_) | Lit::Float(_)),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => is_plain(expr),
        Expr::Cast(cast) => is_primitive(&cast.ty),
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)) && is_plain(&unary.expr),
        Expr::Binary(binary) => is_plain(&binary.left) || is_plain(&binary.right),
        _ => false,
    }
}

pub(super) fn is_primitive(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if path.path.get_ident().is_some_and(|name| names::is_primitive(&name_of(name))))
}

/// A closure's parameters may need the type that the context expects.
pub(super) fn has_closure<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_expr_closure(&mut self, _: &syn::ExprClosure) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    exprs.into_iter().for_each(|expr| finder.visit_expr(expr));
    finder.0
}

/// Whether `expr` can be checked without its context; `is_uncoerced` tells that the context's type takes no coercion.
pub(super) fn stands_alone(expr: &Expr, is_uncoerced: bool) -> bool {
    (is_uncoerced || is_plain(expr)) && !has_closure([expr])
}

impl Translator {
    /// Whether `expr` is an element of a capture, which is plain data.
    pub(super) fn is_element(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Index(element) if self.is_capture(&element.expr))
    }

    /// Cuts a translated `expr` loose from its context, and gives the statement that joins them again.
    pub(super) fn loosen(&mut self, expr: &mut Expr) -> TokenStream {
        if self.copy == Copy::Host {
            return TokenStream::new();
        }
        let (p, link) = (private(), self.slot(proc_macro2::Span::call_site()));
        self.shadow(expr, |expr| quote!(#link.loosen(#expr)));
        quote!(#p::Slot::link(#link).join();)
    }

    /// Translates `expr`, and loosens it if it `may` be. The statement that joins it is added to `joins`.
    pub(super) fn loose_expr(&mut self, expr: &mut Expr, may: bool, joins: &mut TokenStream) -> TokenStream {
        let node = self.expr(expr);
        if may {
            self.loosen(expr).to_tokens(joins);
        }
        node
    }

    /// Has `joins` follow `expr`, which must not need its own context's type.
    pub(super) fn then_join(&self, expr: &mut Expr, joins: &TokenStream) {
        if !joins.is_empty() {
            let value = crate::tokens::hidden("value");
            self.shadow(expr, |expr| quote!(({ let #value = #expr; #joins #value })));
        }
    }
}
