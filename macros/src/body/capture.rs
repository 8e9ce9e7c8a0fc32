//! A kernel's captures, and whether it writes them.
//!
//! A capture is a free variable with the fields that follow it, such as `self.a.b`. It is written if the syntax shows
//! that. For `p[i].advance()` the syntax cannot, so a witness closure lets rustc choose the borrow. Any other wrong
//! guess leaves the host's copy with a read-only view, and fails to compile.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Expr;

use super::scope::{Meaning, context};
use super::{Owner, Translator};
use crate::names::{self, Companion};
use crate::tokens::{member_name, name_of, private};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    /// A user's method is called on an element.
    Undecided,
    Write,
}

pub struct Capture {
    /// The expression outside the kernel.
    pub source: Expr,
    /// Its name inside.
    pub name: Ident,
    pub local: usize,
    access: Access,
    /// It is used as a whole, as only a buffer that is not written can be.
    is_used_whole: bool,
    /// Expressions that borrow it as its undecided uses do.
    pub witnesses: Vec<TokenStream>,
}

impl Capture {
    pub fn access(&self) -> Access {
        if self.access == Access::Undecided && self.is_used_whole { Access::Read } else { self.access }
    }
}

/// What is done with a place.
#[derive(Clone)]
pub(super) enum Usage {
    Read,
    /// Only an element of it is read, or its length.
    Element,
    Assign,
    BorrowMut,
    /// A user's method is called on it: the way from here to that call, and whether it starts with an index.
    Method(TokenStream, bool),
}

impl Usage {
    pub(super) fn of_receiver(method: &Ident) -> Self {
        match name_of(method).as_str() {
            name if names::is_writing_method(name) => Self::BorrowMut,
            "len" | "is_empty" | "shape" => Self::Element,
            name if names::is_std_method(name) && name != "next" => Self::Read,
            _ => {
                let borrow = Companion::Borrow.of(method);
                Self::Method(quote!(.#borrow()), false)
            }
        }
    }

    pub(super) fn through_field(self, member: &syn::Member) -> Self {
        match self {
            Self::Method(rest, is_indexed) => Self::Method(Self::then(quote!(.#member), &rest, is_indexed), false),
            other => other,
        }
    }

    pub(super) fn through_index(self) -> Self {
        match self {
            Self::Method(rest, is_indexed) => Self::Method(Self::then(TokenStream::new(), &rest, is_indexed), true),
            Self::Assign => Self::BorrowMut,
            Self::Read => Self::Element,
            other => other,
        }
    }

    fn then(first: TokenStream, rest: &TokenStream, is_indexed: bool) -> TokenStream {
        if is_indexed { quote!(#first [0] #rest) } else { quote!(#first #rest) }
    }
}

/// The variable that a chain of fields starts at, and the fields' names.
fn root(expr: &Expr) -> Option<(&Ident, Vec<String>)> {
    match expr {
        Expr::Path(path) if path.qself.is_none() => Some((path.path.get_ident()?, Vec::new())),
        Expr::Group(group) => root(&group.expr),
        Expr::Field(field) => root(&field.base).map(|(ident, mut fields)| {
            fields.push(member_name(&field.member));
            (ident, fields)
        }),
        _ => None,
    }
}

impl Translator {
    pub(super) fn is_capture(&self, expr: &Expr) -> bool {
        matches!(self.owner, Owner::Kernel)
            && root(expr).is_some_and(|(ident, _)| {
                !names::is_capitalised(&name_of(ident)) && matches!(self.scope.meaning(ident), Meaning::Free)
            })
    }

    pub(super) fn capture(&mut self, expr: &mut Expr, usage: Usage) -> TokenStream {
        let Some((ident, fields)) = root(expr) else { return quote!(Expr::Discard) };
        let name = match name_of(ident) {
            name if fields.is_empty() && name != "self" => ident.clone(),
            name => {
                let at = Span::call_site().located_at(crate::tokens::ends(expr).0);
                Ident::new(&format!("__falx_{}", [vec![name], fields].concat().join("__")), at)
            }
        };
        let is_same = |capture: &Capture| capture.name == name && context(&capture.name) == context(&name);
        let position = self.captures.iter().position(is_same).unwrap_or_else(|| {
            let (source, local) = (expr.clone(), self.scope.new_local());
            self.captures.push(Capture {
                source,
                name: name.clone(),
                local,
                access: Access::Read,
                is_used_whole: false,
                witnesses: Vec::new(),
            });
            self.captures.len() - 1
        });
        let access = match usage {
            Usage::Assign => {
                let message = "a kernel cannot assign to a captured value, since each work-item has its own copy; \
                               write to a `Buffer`, or use `queue.reduce`";
                return self.refuse(expr, message);
            }
            Usage::BorrowMut => Access::Write,
            Usage::Method(rest, true) => {
                let (p, source) = (private(), expr.to_token_stream());
                self.captures[position].witnesses.push(quote!(#source[#p::AnyIndex] #rest));
                Access::Undecided
            }
            Usage::Element => Access::Read,
            Usage::Read | Usage::Method(..) => {
                self.captures[position].is_used_whole = true;
                Access::Read
            }
        };
        let capture = &mut self.captures[position];
        if access > capture.access {
            capture.access = access;
        }
        let local = capture.local;
        self.scope.note_use(local, true);
        *expr = Expr::Verbatim(name.into_token_stream());
        quote!(Expr::Local(#local))
    }
}
