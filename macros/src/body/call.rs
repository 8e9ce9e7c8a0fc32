//! Calls. The shadow makes the real call, and then calls a companion, whose result type names the device function with
//! its generic arguments filled in.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprCall, ExprMethodCall, ExprPath};

use super::capture::Usage;
use super::loose::{has_closure, is_plain};
use super::rivals::MethodCall;
use super::scope::Meaning;
use super::{Copy, Owner, Translator};
use crate::names::{self, Companion};
use crate::tokens::{ends, hidden, name_of, private};
use crate::unmarked;

const RECURSION: &str = "a device has no stack, so a function cannot call itself; write it as a loop";
const ALLOCATION: &str = "a device cannot allocate; use an array of fixed length, or make a `Buffer` on the host";

fn unwrapped(expr: &mut Expr) -> &mut Expr {
    if let Expr::Group(group) = expr { unwrapped(&mut group.expr) } else { expr }
}

/// The name of the type or trait that a path goes through: `Point` in `Point::new`.
fn qualifier(path: &ExprPath) -> Option<String> {
    let before_last = path.path.segments.iter().rev().nth(1).map(|segment| name_of(&segment.ident));
    match &path.qself {
        Some(qself) => before_last.or_else(|| Some(qself.ty.to_token_stream().to_string())),
        None => before_last.filter(|name| names::is_capitalised(name) || names::is_primitive(name)),
    }
}

impl Translator {
    pub(super) fn call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Call(call) = expr else { return self.expr(expr) };
        let path = match unwrapped(&mut call.func) {
            Expr::Path(path) => Some(path.clone()),
            _ => None,
        };
        let is_variable = |f: &Ident| match self.scope.meaning(f) {
            Meaning::Local(_) => true,
            Meaning::Free => matches!(self.owner, Owner::Kernel) && crate::source::is_variable(f),
            Meaning::Item => false,
        };
        let is_local = |path: &ExprPath| path.path.get_ident().is_some_and(is_variable);
        let Some((path, last)) =
            path.as_ref().filter(|path| !is_local(path)).and_then(|path| Some((path, path.path.segments.last()?)))
        else {
            let (callee, args) = (self.expr(&mut call.func), self.exprs(&mut call.args));
            return quote!(Expr::Apply(&#callee, #args));
        };
        let (name, owner) = (name_of(&last.ident), qualifier(path));
        let is_recursive = match &self.owner {
            Owner::Function(own) => path.path.segments.len() == 1 && last.ident == *own,
            Owner::Inherent(own) => owner.as_deref() == Some("Self") && last.ident == *own,
            Owner::Kernel | Owner::Trait => false,
        };
        if is_recursive {
            self.refuse(&call.func, RECURSION)
        } else if owner.as_deref().is_some_and(names::is_allocating_type) {
            self.refuse(&call.func, ALLOCATION)
        } else if names::is_capitalised(&name) {
            let (may, mut joins) = (!has_closure(&call.args), TokenStream::new());
            let fields: Vec<_> =
                call.args.iter_mut().map(|arg| self.loose_expr(arg, may && is_plain(arg), &mut joins)).collect();
            let (positions, fact) = ((0..fields.len()).map(|k| k.to_string()), self.constructed(expr, &joins));
            quote!(Expr::Construct(#fact, #name, &[#((#positions, #fields)),*], None))
        } else if call.args.is_empty() && (name == "default" && owner.is_some() || names::is_constant_function(&name)) {
            self.constant(expr)
        } else {
            let (node, shadow) = self.path_call(call, path, &last.ident, owner.as_deref());
            self.shadow(expr, |_| shadow);
            node
        }
    }

    fn path_call(
        &mut self,
        call: &mut ExprCall,
        path: &ExprPath,
        ident: &Ident,
        owner: Option<&str>,
    ) -> (TokenStream, TokenStream) {
        let (p, at, name) = (private(), ident.span(), name_of(ident));
        let (may, mut joins) = (!has_closure(&call.args), TokenStream::new());
        let args: Vec<_> = call
            .args
            .iter_mut()
            .map(|arg| self.loose_expr(arg, may && (self.is_element(arg) || is_plain(arg)), &mut joins))
            .collect();
        let (function, result, callee) = (self.slot(ends(path).0), self.slot(ends(path).0), self.slot(at));
        let formals: Vec<_> = call.args.iter().map(|_| self.slot(at)).collect();
        let formal_args = quote!((#(#formals.get()),*));
        let is_conversion = matches!(name.as_str(), "from" | "try_from") && formals.len() == 1 && owner.is_some();
        let companion = match owner {
            Some(owner)
                if is_conversion
                    || names::is_primitive(owner) && (names::is_std_method(&name) || names::is_constructor(&name))
                    || owner == "Float" && names::is_number_method(&name) && !unmarked::is_declared(owner)
                    || names::is_std_type(owner)
                    || names::overloaded_method(owner).is_some() =>
            {
                quote!(#p::Unmarked)
            }
            Some(_) => {
                let mut companion = path.clone();
                companion
                    .path
                    .segments
                    .iter_mut()
                    .last()
                    .into_iter()
                    .for_each(|last| last.ident = Companion::Path.of(ident));
                // The type may be an alias of a number, or a parameter that `Float` bounds.
                let is_numeric = names::is_number_method(&name) || names::is_constructor(&name);
                let (method, params) =
                    (Companion::Path.of(ident), formals.iter().map(|_| quote!(impl ::core::marker::Sized)));
                let traits = is_numeric.then(|| {
                    quote! {
                        trait __FalxNumber { fn #method(#(_: #params),*) -> #p::Unmarked { #p::Unmarked } }
                        impl<T: __FalxBuiltin> __FalxNumber for T {}
                    }
                });
                let operator = names::operator_trait(&name).map(|operator| {
                    let operator = Ident::new(operator, at);
                    quote! {
                        trait __FalxOperator<W>: Sized { fn #method(_: Self, _: W) -> #p::Unmarked { #p::Unmarked } }
                        impl<T: ::core::ops::#operator<W>, W> __FalxOperator<W> for T {}
                    }
                });
                quote!(({ #traits #operator #companion #formal_args }))
            }
            None => free_companion(path, ident, &formal_args),
        };
        let marked = match &formals[..] {
            [source] if is_conversion => self.overload(&name, &converted(&result, &name), source),
            _ => quote!(#p::marked(#callee)),
        };
        let is_typed = is_conversion || name.starts_with("from_") || names::is_typed_by_result(&name);
        let typed = result_type(&result, &name, is_typed);
        let fact = self.fact(quote!(#p::path_call(#function, #marked, #typed)));
        self.tag(&mut call.func, &function);
        // With the macro's own span, the block is no use of `unsafe` in the user's crate.
        let typed_call = quote!(unsafe { #function.get() #formal_args });
        let shadow = quote_spanned! {call.paren_token.span.close()=>
            #result.after(#call, { #joins #typed_call; #result.set(#companion.finish(#callee)) })
        };
        (quote!(Expr::Call(#fact, &[#(#args),*])), shadow)
    }

    pub(super) fn method(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::MethodCall(call) = expr else { return self.expr(expr) };
        let (p, at, name) = (private(), call.method.span(), name_of(&call.method));
        let is_on_self = matches!(&*call.receiver, Expr::Path(path) if path.path.is_ident("self"));
        if is_on_self && matches!(&self.owner, Owner::Inherent(own) if *own == call.method) {
            return self.refuse(&call.method, RECURSION);
        } else if names::is_allocating_method(&name) {
            return self.refuse(&call.method, ALLOCATION);
        }
        let end = ends(&call.receiver).1;
        let mut nodes = vec![self.used(&mut call.receiver, Usage::of_receiver(&call.method))];
        let (result, callee) = (self.slot(ends(&call.receiver).0), self.slot(at));
        let receiver = self.tag_place(&mut call.receiver);
        self.shadow(&mut call.receiver, |receiver| quote_spanned!(end=> (#receiver)));
        let mut joins = TokenStream::new();
        let stand_ins = self.method_args(call, &name, &mut nodes, &mut joins);
        let companion = self.method_companion(call, &name);
        let target = quote!(#receiver.peel().peel());
        let kind = match name.as_str() {
            _ if names::is_trait_method(&name) => quote!(#p::Possible),
            _ if names::is_array_method(&name) => quote!((&&&&#target).receiver_kind()),
            _ if names::is_std_method(&name) => quote!((&&&&&#target).receiver_kind()),
            _ => quote!(#p::Foreign),
        };
        let mut marked = quote_spanned!(at=> #p::marked_method(#callee, #kind));
        if let "into" | "try_into" = name.as_str() {
            let from = name.replace("into", "from");
            let conversion = self.overload(&from, &converted(&result, &name), &receiver);
            marked = quote!(#marked.or_marked(#conversion));
        }
        let typed = result_type(&result, &name, names::is_typed_by_result(&name));
        let is_unwrap = matches!(name.as_str(), "unwrap" | "expect");
        let error =
            if is_unwrap { quote!((&&&#target).error_formatter()) } else { quote!(::core::option::Option::None) };
        // An operator's own trait may not be in scope, and then nothing is ambiguous.
        let is_operator = names::operator_trait(&name).is_some() || matches!(name.as_str(), "neg" | "not");
        let hiding = if is_operator && unmarked::is_in_trait(&name) {
            quote!(&[#name])
        } else {
            quote!((&&#target).unmarked_methods())
        };
        let fact = self.fact(quote!(#marked.fact(#typed, #error, #hiding)));
        self.method_calls.push(MethodCall::new(call, [&callee, &result, &receiver].map(Ident::clone)));
        let close = call.paren_token.span.close();
        self.shadow(expr, |call| quote_spanned! {close=>
            #result.after(#call, {
                #joins
                #result.set((*#result.pass(#receiver).peel().peel().lend()).#companion(#(#stand_ins),*).finish(#callee))
            })
        });
        quote!(Expr::Method(#name, #fact, &[#(#nodes),*]))
    }

    /// Adds the arguments' nodes, and gives what the companion takes in their place.
    fn method_args(
        &mut self,
        call: &mut ExprMethodCall,
        name: &str,
        nodes: &mut Vec<TokenStream>,
        joins: &mut TokenStream,
    ) -> Vec<TokenStream> {
        if let (Copy::Shadow, Some(arity), Some(last)) = (self.copy, names::callback_arity(name), call.args.last_mut())
        {
            as_closure(last, arity, name.starts_with("map"));
        }
        let may_loosen = !has_closure(&call.args);
        let stand_ins = call.args.iter_mut().map(|arg| {
            if let Expr::Closure(closure) = unwrapped(arg) {
                let (node, stand_in) = self.closure(closure);
                nodes.push(node);
                return stand_in;
            }

            nodes.push(self.loose_expr(arg, may_loosen && (self.is_element(arg) || is_plain(arg)), joins));
            if names::is_number_method(name) {
                let p = private();
                return quote!(#p::any());
            }
            let slot = self.slot(ends(arg).0);
            self.tag(arg, &slot);
            quote!(#slot.get())
        });
        stand_ins.collect()
    }

    /// The companion's name and generic arguments. It also declares the companion that unmarked types get.
    fn method_companion(&mut self, call: &ExprMethodCall, name: &str) -> TokenStream {
        let (p, companion) = (private(), Companion::Method(call.args.len()).of(&call.method));
        let turbofish = call.turbofish.as_ref().filter(|_| !names::is_std_method(name));
        let param = if names::is_number_method(name) { quote!(()) } else { quote!(impl ::core::marker::Sized) };
        let params = call.args.iter().map(|_| &param);
        // Method lookup tries `&mut self` last, so a real companion, which takes `&self`, comes first.
        let fallback = quote!(fn #companion(&mut self, #(_: #params),*) -> #p::Unmarked { #p::Unmarked });
        let known = self.fallbacks.entry(companion.to_string()).or_insert(Some(fallback));
        known.take_if(|_| turbofish.is_some());
        quote!(#companion #turbofish)
    }
}

/// The slot of the type that a conversion gives, without the `Result` of a fallible one.
fn converted(result: &Ident, name: &str) -> TokenStream {
    if name.starts_with("try_") { quote!(#result.success()) } else { quote!(#result) }
}

fn result_type(result: &Ident, name: &str, is_needed: bool) -> TokenStream {
    let result = converted(result, name);
    if is_needed { quote!((&&#result).known_type()) } else { quote!(::core::option::Option::None) }
}

/// `#[device]` gives a function a macro of the same name, which `use` imports with it, under any name. Where there is
/// none, the outer import stands in.
fn free_companion(path: &ExprPath, ident: &Ident, args: &TokenStream) -> TokenStream {
    let (p, mut plain) = (private(), path.path.clone());
    let generics = plain.segments.iter_mut().last().map(|last| std::mem::take(&mut last.arguments));
    let fallback =
        if names::is_std_function(&name_of(ident)) { quote!(std_function) } else { quote!(unmarked_function) };
    quote_spanned! {ident.span()=>
        ({ use #p::#fallback as __falx_callee; { use #plain as __falx_callee; __falx_callee!(#ident #generics #args) } })
    }
}

/// Writes `.map(Point::length)` as `.map(|x| Point::length(x))`, since only a call has a companion.
fn as_closure(arg: &mut Expr, arity: usize, may_construct: bool) {
    let Expr::Path(path) = unwrapped(arg).clone() else { return };
    let name = path.path.segments.last().map(|last| name_of(&last.ident)).unwrap_or_default();
    let is_function = match names::is_capitalised(&name) {
        true => may_construct && name.contains(char::is_lowercase),
        false => path.path.get_ident().is_none(),
    };
    if is_function {
        let params: Vec<_> = (0..arity).map(|k| hidden(&format!("item{k}"))).collect();
        *arg = syn::parse_quote_spanned!(ends(&path).0=> |#(#params),*| #path(#(#params),*));
    }
}
