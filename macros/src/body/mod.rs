//! Translates the body of a kernel or device function.
//!
//! One walk does two things: it returns the syntax tree, and it rewrites the code in place. For the shadow it adds the
//! slots; for the host's copy of a kernel it only renames captured fields.

mod call;
mod capture;
mod expr;
mod format;
mod loose;
mod pattern;
mod rivals;
mod scope;

use std::collections::BTreeMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::Visit;
use syn::{Expr, Pat, ReturnType, Stmt};

pub use self::capture::{Access, Capture};
use self::scope::Scope;
use crate::tokens::{ends, hidden, option, private, quiet};

/// Which copy of the code is being made.
#[derive(Clone, Copy, PartialEq)]
pub enum Copy {
    Shadow,
    Host,
}

/// What the body belongs to.
pub enum Owner {
    /// Its free variables are captures.
    Kernel,
    /// A free function, which must not call its own name.
    Function(Ident),
    /// A method of an inherent impl, likewise.
    Inherent(Ident),
    /// A method of a trait, whose name may also be that of an inherent method.
    Trait,
}

pub struct Translator {
    copy: Copy,
    owner: Owner,

    scope: Scope,
    pub captures: Vec<Capture>,
    slots: usize,
    /// The expression that reads each fact off its slots.
    facts: Vec<TokenStream>,
    /// For each method called, its companion for types that have none; `None` where that would not fit.
    fallbacks: BTreeMap<String, Option<TokenStream>>,
    method_calls: Vec<rivals::MethodCall>,
    /// The constants of patterns, which the shadow evaluates before the statement that they are in.
    hoisted: Vec<TokenStream>,
    /// The file and line of the enclosing node.
    position: (String, usize),
    /// Inside an index, operators are taken to be those of integers until lowering finds otherwise.
    is_in_index: bool,
    returns_primitive: bool,
    errors: Vec<syn::Error>,
}

/// The facts about a function that its body does not show.
pub struct Header {
    pub span: Span,
    pub tracks_caller: bool,
    pub receiver: Option<Ident>,
    /// An expression for its name.
    pub name: TokenStream,
}

impl Translator {
    pub fn new(copy: Copy, owner: Owner, start: Span) -> Self {
        Self {
            copy,
            owner,
            scope: Scope::default(),
            captures: Vec::new(),
            slots: 0,
            facts: Vec::new(),
            fallbacks: BTreeMap::new(),
            method_calls: Vec::new(),
            hoisted: Vec::new(),
            position: (start.file(), start.start().line),
            is_in_index: false,
            returns_primitive: false,
            errors: Vec::new(),
        }
    }

    /// Translates the whole function, and gives its `Closure` node.
    pub fn function(&mut self, params: &mut [Pat], output: &ReturnType, body: &mut Expr) -> TokenStream {
        self.returns_primitive = matches!(output, ReturnType::Type(_, ty) if loose::is_primitive(ty));
        let mut refused = Refused(&mut self.errors);
        params.iter().for_each(|param| refused.visit_pat(param));
        refused.visit_expr(body);
        // As a `return`, the result can be loosened.
        if let (Copy::Shadow, true, Expr::Block(block)) = (self.copy, self.returns_primitive, &mut *body)
            && let Some(Stmt::Expr(tail, None)) = block.block.stmts.last_mut()
            && (loose::is_plain(tail) || matches!(tail, Expr::Binary(_) | Expr::Call(_) | Expr::MethodCall(_)))
        {
            let value = Some(Box::new(std::mem::replace(tail, Expr::PLACEHOLDER)));
            *tail = Expr::Return(syn::ExprReturn { attrs: Vec::new(), return_token: Default::default(), expr: value });
        }
        let params: Vec<_> = params.iter_mut().map(|param| self.irrefutable(param)).collect();
        let ends_early =
            matches!(&*body, Expr::Block(block) if matches!(block.block.stmts.last(), Some(Stmt::Expr(_, Some(_)))));
        let code = self.expr(body);
        // If such a body does reach its end, the user's own copy has the error.
        if ends_early && matches!(output, ReturnType::Type(..)) {
            self.shadow(body, |body| quote!({ #body; loop {} }));
        }
        let captures = self.captures.iter().map(|capture| capture.local);
        quote!(Closure { captures: &[#(#captures),*], by_move: true, params: &[#(#params),*], body: #code })
    }

    pub fn errors(&mut self) -> syn::Result<()> {
        let all = self.errors.drain(..).reduce(|mut all, next| {
            all.combine(next);
            all
        });
        all.map_or(Ok(()), Err)
    }

    /// A block that type-checks `shadow`, which must be a closure that never runs, and gives the `Instance`.
    pub fn describer(&self, header: &Header, code: &TokenStream, shadow: &TokenStream) -> TokenStream {
        let (p, quiet, facts) = (private(), quiet(), &self.facts);
        let Header { span, tracks_caller, receiver, name } = header;
        let (file, line, receiver) =
            (span.file(), span.start().line as u32, option(receiver.as_ref().map(|mode| quote!(Receiver::#mode))));
        let slots = (0..self.slots).map(slot_name);
        let (fallbacks, rivals) = (self.fallbacks.values().flatten(), rivals::probes(&self.method_calls));
        let instance = hidden("instance");
        quote! {{
            #quiet
            let #instance = {
                use #p::probes::*;
                trait __FalxUnmarked { #(#fallbacks)* }
                impl<T: ?::core::marker::Sized> __FalxUnmarked for T {}
                #(let #slots = #p::Slot::new();)*
                let _ = #shadow;
                let _ = #rivals;
                #p::Instance {
                    name: #name,
                    syntax: {
                        use ::core::option::Option::{None, Some};
                        use #p::syntax::*;
                        const SYNTAX: &Function = &Function {
                            file: #file,
                            line: #line,
                            tracks_caller: #tracks_caller,
                            debug_assertions: ::core::cfg!(debug_assertions),
                            receiver: #receiver,
                            code: #code,
                        };
                        SYNTAX
                    },
                    facts: ::std::vec![#(#facts),*],
                }
            };
            #instance
        }}
    }

    /// A new slot, which errors show at `span`.
    pub fn slot(&mut self, span: Span) -> Ident {
        self.slots += 1;
        let mut slot = slot_name(self.slots - 1);
        slot.set_span(span.resolved_at(Span::call_site()));
        slot
    }

    fn fact(&mut self, read: TokenStream) -> usize {
        self.facts.push(read);
        self.facts.len() - 1
    }

    /// Replaces `expr` in the shadow by what `wrap` makes of it.
    fn shadow(&self, expr: &mut Expr, wrap: impl FnOnce(&Expr) -> TokenStream) {
        if self.copy == Copy::Shadow {
            *expr = Expr::Verbatim(wrap(expr));
        }
    }

    /// Passes `expr` through `slot`.
    fn tag(&self, expr: &mut Expr, slot: &Ident) {
        let (_, last) = ends(expr);
        self.shadow(expr, |expr| quote_spanned!(last=> #slot.tag(#expr)));
    }

    /// Gives a new slot the type of `expr`, which stays a place.
    fn tag_place(&mut self, expr: &mut Expr) -> Ident {
        let (first, last) = ends(expr);
        let slot = self.slot(first);
        let star = quote_spanned!(first=> *);
        self.shadow(expr, |expr| quote_spanned!(last=> #star #slot.place(&(#expr))));
        slot
    }

    /// Reports code that a device cannot run, and gives a node to stand for it.
    fn refuse(&mut self, tokens: &impl ToTokens, message: &str) -> TokenStream {
        self.errors.push(syn::Error::new_spanned(tokens, message));
        quote!(Expr::Discard)
    }
}

fn slot_name(number: usize) -> Ident {
    Ident::new(&format!("__falx_slot{number}"), Span::call_site())
}

/// Finds what is refused wherever it stands.
struct Refused<'a>(&'a mut Vec<syn::Error>);

impl Visit<'_> for Refused<'_> {
    fn visit_type_trait_object(&mut self, object: &syn::TypeTraitObject) {
        let message = "a device cannot call through `dyn`; use a generic parameter, or an enum and `match`";
        self.0.push(syn::Error::new_spanned(object, message));
    }

    fn visit_type_ptr(&mut self, pointer: &syn::TypePtr) {
        self.0.push(syn::Error::new_spanned(pointer, "device code has no raw pointers; use an index into a slice"));
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        if attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr") {
            self.0.push(syn::Error::new_spanned(attribute, "device code cannot hold `#[cfg]`; write `if cfg!(…)`"));
        }
    }

    /// An item is not part of the body, and is device code only if it is marked itself.
    fn visit_item(&mut self, _: &syn::Item) {}
}
