//! Keeps the shadow from repeating a type error in other words.
//!
//! Rustc drops an error only if it is an exact copy of another, and one about `slot.tag(1)` is no copy of one about `1`.
//! So where no coercion can apply, the shadow gives the context a value of whatever type it wants, and afterwards makes
//! that the expression's type if it can. If it cannot, the user's own copy of the code has the error.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Lit, Stmt, Type};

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
        Expr::MethodCall(call) => match name_of(&call.method).as_str() {
            "min" | "max" | "clamp" => is_plain(&call.receiver) || call.args.iter().any(is_plain),
            name => names::is_number_method(name) || matches!(name, "len" | "count" | "sum" | "product"),
        },
        other => outcomes(other).into_iter().any(is_plain),
    }
}

/// The expressions of which one gives the value of a block, an `if` or a `match`.
fn outcomes(expr: &Expr) -> Vec<&Expr> {
    fn tail(block: &syn::Block) -> Option<&Expr> {
        if let Stmt::Expr(tail, None) = block.stmts.last()? { Some(tail) } else { None }
    }
    match expr {
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            Vec::from_iter(tail(block))
        }
        Expr::If(branch) => tail(&branch.then_branch)
            .into_iter()
            .chain(branch.else_branch.as_ref().map(|(_, other)| &**other))
            .collect(),
        Expr::Match(choice) => choice.arms.iter().map(|arm| &*arm.body).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn is_primitive(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if path.path.get_ident().is_some_and(|name| names::is_primitive(&name_of(name))))
}

/// Whether the type that the context expects may reach a closure, whose parameters may need it.
pub(super) fn has_closure<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> bool {
    exprs.into_iter().any(|expr| match expr {
        Expr::Closure(_) | Expr::Loop(_) | Expr::Block(syn::ExprBlock { label: Some(_), .. }) => true,
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Repeat(syn::ExprRepeat { expr, .. })
        | Expr::Binary(syn::ExprBinary { right: expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. }) => has_closure([&**expr]),
        Expr::Call(syn::ExprCall { args: parts, .. })
        | Expr::MethodCall(syn::ExprMethodCall { args: parts, .. })
        | Expr::Tuple(syn::ExprTuple { elems: parts, .. })
        | Expr::Array(syn::ExprArray { elems: parts, .. }) => has_closure(parts.iter().collect::<Vec<_>>()),
        Expr::Struct(literal) => has_closure(literal.fields.iter().map(|field| &field.expr).collect::<Vec<_>>()),
        other => has_closure(outcomes(other)),
    })
}

/// Whether `expr` can be checked without its context; `is_uncoerced` tells that the context's type takes no coercion.
pub(super) fn stands_alone(expr: &Expr, is_uncoerced: bool) -> bool {
    (is_uncoerced || is_plain(expr)) && !has_closure([expr])
}

/// Whether `expr` has branches or elements of one type, which is a number's.
pub(super) fn has_plain_parts(expr: &Expr) -> bool {
    let parts = match expr {
        Expr::If(_) | Expr::Match(_) => outcomes(expr),
        Expr::Array(array) => array.elems.iter().collect(),
        _ => Vec::new(),
    };
    parts.iter().copied().any(is_plain) && !has_closure(parts)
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

    /// Loosens the translated branches or elements of `expr`, which are numbers, from each other.
    pub(super) fn loosen_parts(&mut self, expr: &mut Expr) {
        let mut joins = TokenStream::new();
        match expr {
            _ if self.copy == Copy::Host => {}
            Expr::If(syn::ExprIf { then_branch, else_branch: Some((_, otherwise)), .. }) => {
                let mut then = Expr::Verbatim(then_branch.to_token_stream());
                joins.extend([self.loosen(&mut then), self.loosen(otherwise)]);
                then_branch.stmts = vec![Stmt::Expr(then, None)];
                **otherwise = Expr::Verbatim(quote!({ #otherwise }));
            }
            Expr::Match(choice) => joins.extend(choice.arms.iter_mut().map(|arm| self.loosen(&mut arm.body))),
            Expr::Array(array) => joins.extend(array.elems.iter_mut().map(|element| self.loosen(element))),
            _ => {}
        }
        self.then_join(expr, &joins);
    }

    /// A translated `value` as the result of its function or closure, which it is loosened from.
    pub(super) fn loose_return(&mut self, value: &mut Expr) {
        let joins = self.loosen(value);
        self.shadow(value, |value| quote!(({ if false { return #value } #joins loop {} })));
    }

    /// Has `joins` follow `expr`, which must not need its own context's type.
    pub(super) fn then_join(&self, expr: &mut Expr, joins: &TokenStream) {
        if !joins.is_empty() {
            let value = crate::tokens::hidden("value");
            self.shadow(expr, |expr| quote!(({ let #value = #expr; #joins #value })));
        }
    }
}
