//! Sends `x.sin()` and its kin, in code that the host runs, to where falx chooses between std and its own versions.
//!
//! A macro cannot see whether `x` is a float. So the call stays, as one arm of an `if` whose condition rustc works out
//! from the receiver's type, and a user's own method of the same name is called just as it was written.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprMethodCall, Macro, Signature, Token};

use crate::tokens::{hidden, private, source_text};

const UNARY: [&str; 11] = ["exp", "exp2", "exp_m1", "ln", "log2", "ln_1p", "sin", "cos", "tan", "tanh", "sin_cos"];
const BINARY: [&str; 3] = ["powf", "atan2", "log"];
const SCALAR: [&str; 7] = ["sum", "product", "fold", "for_each", "global_id", "local_id", "atomic"];

/// How many arguments a redirected method takes after its receiver.
fn arity(method: &syn::Ident) -> Option<usize> {
    [&UNARY[..], &BINARY].iter().position(|names| names.iter().any(|name| method == name))
}

/// Rewrites the host's copy of a kernel.
pub fn kernel(body: &mut Expr) {
    let mut scalar = IsScalar(false);
    scalar.visit_expr(body);
    Redirector { may_vectorise: !scalar.0, count: 0 }.visit_expr_mut(body);
}

/// Finds what keeps rustc from vectorising a kernel across its indices: a loop, a work-group or an atomic.
struct IsScalar(bool);

impl Visit<'_> for IsScalar {
    fn visit_expr(&mut self, expr: &Expr) {
        self.0 |= match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => true,
            Expr::MethodCall(call) => SCALAR.iter().any(|name| call.method == name),
            _ => false,
        };
        syn::visit::visit_expr(self, expr);
    }
}

/// Rewrites the real body of a device function.
pub fn function(sig: &Signature, body: &mut Block) {
    if sig.constness.is_none() {
        Redirector { may_vectorise: false, count: 0 }.visit_block_mut(body);
    }
}

struct Redirector {
    may_vectorise: bool,
    /// The calls rewritten so far.
    count: usize,
}

fn may_be_place(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => may_be_place(expr),
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Deref(_)),
        other => matches!(other, Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Macro(_)),
    }
}

impl Redirector {
    fn method(&mut self, call: &mut ExprMethodCall) -> TokenStream {
        let (p, may_vectorise, before, is_value) =
            (private(), self.may_vectorise, self.count, !may_be_place(&call.receiver));
        let [value, slot, kind, argument] = ["value", "receiver", "kind", "argument"].map(hidden);
        self.visit_expr_mut(&mut call.receiver);
        // The receiver is written three times, so one with such calls inside it is given a name.
        let named = (is_value && self.count > before)
            .then(|| std::mem::replace(&mut *call.receiver, syn::parse_quote!(#value)));
        call.args.iter_mut().for_each(|arg| self.visit_expr_mut(arg));
        let (receiver, method, args) = (&call.receiver, &call.method, call.args.iter());
        let (args, declared) =
            (quote!(#(#argument.tag(#args))*), call.args.first().map(|_| quote!(let #argument = #p::Slot::new();)));
        let choice = quote!({
            let #slot = #p::Slot::new();
            #declared
            if false { #slot.place(&#receiver); }
            let #kind = {
                #[allow(unused_imports)]
                use #p::{IsFloat as _, IsOther as _, probes::__FalxPeel as _};
                (&#slot.peel().peel()).__falx_receiver()
            };
            if #kind.is_other() {
                #receiver.#method(#args)
            } else {
                #kind.read::<#may_vectorise>(&#receiver).#method(#args)
            }
        });
        match named {
            Some(receiver) => quote!((match #receiver { #[allow(unused_mut)] mut #value => #choice })),
            None => quote!((#choice)),
        }
    }

    /// `f32::sin` as a closure.
    fn path(&self, path: &syn::ExprPath) -> Option<TokenStream> {
        let segments: Vec<_> = path.path.segments.iter().map(|segment| &segment.ident).collect();
        let (ty, method) = match (&path.qself, &segments[..]) {
            (None, [.., ty, method]) => (ty.to_token_stream(), method),
            (Some(qself), [method]) => (qself.ty.to_token_stream(), method),
            _ => return None,
        };
        let arity = arity(method).filter(|_| matches!(ty.to_string().as_str(), "f32" | "f64"))?;
        let (p, may_vectorise, [x, y]) = (private(), self.may_vectorise, ["x", "y"].map(hidden));
        let y = &[y][..arity];
        Some(quote!((::core::convert::identity(
            #[inline(always)] |#x: #ty #(, #y: #ty)*| #p::Redirected::<#ty, #may_vectorise>(#x).#method(#(#y)*)
        ))))
    }
}

impl VisitMut for Redirector {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let replacement = match expr {
            // A closure that is written twice has two types, and is no float's argument anyway.
            Expr::MethodCall(call)
                if arity(&call.method) == Some(call.args.len())
                    && call.turbofish.is_none()
                    && !matches!(call.args.first(), Some(Expr::Closure(_))) =>
            {
                Some(self.method(call))
            }
            Expr::Path(path) => self.path(path),
            Expr::Const(_) => None,
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        if let Some(replacement) = replacement {
            self.count += 1;
            *expr = Expr::Verbatim(replacement);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let before = self.count;
        if name == "matches" {
            let split = |input: syn::parse::ParseStream<'_>| Ok((input.parse()?, input.parse::<TokenStream>()?));
            if let Ok((mut value, pattern)) = call.parse_body_with(split) {
                self.visit_expr_mut(&mut value);
                call.tokens = quote!(#value #pattern);
            }
        } else if name != "stringify"
            && let Ok(mut args) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        {
            // An assert without a message prints its condition, which must read as the user wrote it.
            let text = (name.ends_with("assert") && args.len() == 1).then(|| source_text(args[0].to_token_stream()));
            args.iter_mut().for_each(|arg| self.visit_expr_mut(arg));
            if self.count > before {
                let text = text.map(|text| format!("assertion failed: {}", text.replace('{', "{{").replace('}', "}}")));
                let args = args.iter().map(ToTokens::to_token_stream).chain(text.map(|text| quote!(#text)));
                call.tokens = quote!(#(#args),*);
            }
        }
    }

    /// An item is device code only if it is marked itself.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
