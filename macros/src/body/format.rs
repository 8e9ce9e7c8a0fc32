//! The macros that device code may call: the assert family, `panic!` and its kin, printing, and `matches!`.
//!
//! A device formats nothing. It hands the values back, and a closure in the shadow applies the user's own format string.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Lit, LitStr, Macro, Token};

use super::{Copy, Translator};
use crate::tokens::{ends, hidden, option, private, source_text};

/// The variables that a format string names, as in `{x}` and `{:width$}`.
fn inline_names(format: &str) -> Vec<String> {
    let is_name = |text: &&str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let unescaped = format.replace("{{", "");
    let mut names = Vec::new();
    for placeholder in unescaped.split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
        let (value, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let counts = spec.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        let counts = counts.filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        let found = counts.map(|count| count.trim_start_matches('0')).chain([value.trim()]).filter(is_name);
        names.extend(found.map(str::to_owned));
    }
    names
}

/// A `Format` node, and the statements that give its slots their types.
struct Formatted {
    node: TokenStream,
    shadow: TokenStream,
}

impl Translator {
    pub(super) fn macro_call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr else { return self.expr(expr) };
        let name = mac.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let translated = match name.as_str() {
            "cfg" | "line" | "column" | "file" | "concat" | "stringify" => return self.constant(expr),
            "matches" => return self.matches(expr),
            "__falx_import" => self.import(mac),
            "vec" | "format" => {
                Err(syn::Error::new_spanned(&mac, "a device cannot allocate; use an array of fixed length"))
            }
            _ => self.with_arguments(mac, &name),
        };
        match translated {
            Ok((node, shadow)) => {
                let at = ends(expr).1;
                self.shadow(expr, |_| quote_spanned!(at=> { #shadow }));
                node
            }
            Err(error) => {
                self.errors.push(error);
                quote!(Expr::Discard)
            }
        }
    }

    fn matches(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = &*expr else { return self.expr(expr) };
        let parsed = mac.parse_body_with(|input: ParseStream<'_>| {
            let (value, _, pat) = (
                input.parse::<Expr>()?,
                input.parse::<Token![,]>()?,
                input.call(syn::Pat::parse_multi_with_leading_vert)?,
            );
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?.into_iter();
            input.parse::<Option<Token![,]>>()?;
            syn::parse2(quote!((match (#value) { #pat #(if #guard)* => true, _ => false })))
        });
        match parsed {
            Ok(parsed) => {
                *expr = parsed;
                self.expr(expr)
            }
            Err(error) => self.refuse(expr, &error.to_string()),
        }
    }

    /// `__falx_import!("c_name", [arguments], what the host runs)`, by which `falx::math` reaches the math library.
    fn import(&mut self, call: &Macro) -> syn::Result<(TokenStream, TokenStream)> {
        let mut parts = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter();
        let (Some(name), Some(Expr::Array(mut args))) = (parts.next(), parts.next()) else {
            return Err(syn::Error::new_spanned(call, "expected a name and an array"));
        };
        let nodes = self.exprs(&mut args.elems);
        let args = args.elems.iter();
        Ok((quote!(Expr::Import(#name, #nodes)), quote!((#(#args,)*).0)))
    }

    fn with_arguments(&mut self, call: &mut Macro, name: &str) -> syn::Result<(TokenStream, TokenStream)> {
        let (opening, stream) = match name {
            "panic" => ("explicit panic", None),
            "unreachable" => ("internal error: entered unreachable code", None),
            "todo" => ("not yet implemented", None),
            "unimplemented" => ("not implemented", None),
            "print" | "println" => ("", Some(quote!(Out))),
            "eprint" | "eprintln" => ("", Some(quote!(Err))),
            _ if matches!(name.trim_start_matches("debug_"), "assert" | "assert_eq" | "assert_ne") => ("", None),
            _ => {
                let message = "device code cannot see into this macro; make it a `#[device]` function, or put the whole \
                               kernel inside the macro";
                return Err(syn::Error::new_spanned(&call.path, message));
            }
        };
        let mut args: Vec<_> =
            call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect();
        let translated = if let Some(stream) = stream {
            let mut nothing = [syn::parse_quote!("")];
            let format = if args.is_empty() { &mut nothing[..] } else { &mut args[..] };
            let Formatted { node, shadow } = self.format(format, if name.ends_with("ln") { "\n" } else { "" })?;
            (quote!(Expr::Print(Stream::#stream, #node)), shadow)
        } else if opening.is_empty() {
            self.assert(call, name, &mut args)?
        } else if args.is_empty() {
            (quote!(Expr::Panic(#opening, None)), quote!(loop {}))
        } else {
            let Formatted { node, shadow } = self.format(&mut args, "")?;
            let opening = if name == "panic" { String::new() } else { format!("{opening}: ") };
            (quote!(Expr::Panic(#opening, Some(#node))), quote!(#shadow loop {}))
        };
        if self.copy == Copy::Host {
            call.tokens = quote!(#(#args),*);
        }
        Ok(translated)
    }

    fn assert(&mut self, call: &Macro, name: &str, args: &mut [Expr]) -> syn::Result<(TokenStream, TokenStream)> {
        let (p, at, debug_only) = (private(), ends(&call.path).0, name.starts_with("debug_"));
        let comparison =
            [("_eq", "Eq", "=="), ("_ne", "Ne", "!=")].into_iter().find(|(suffix, ..)| name.ends_with(suffix));
        let (tested, message) = args
            .split_at_mut_checked(if comparison.is_some() { 2 } else { 1 })
            .ok_or_else(|| syn::Error::new_spanned(call, "this assert needs more arguments"))?;
        let texts: Vec<_> = tested.iter().map(|side| source_text(side.to_token_stream())).collect();
        let (text, test, test_shadow) = if let Some((_, op, sign)) = comparison {
            let mut sides: Vec<_> = tested.iter_mut().map(|side| (None, side)).collect();
            let (Formatted { node, shadow }, slots) =
                self.values(&LitStr::new("\n  left: {:?}\n right: {:?}", at), &mut sides, "");
            let (op, left, right) = (format_ident!("{op}"), &slots[0], &slots[1]);
            let overload = self.overload("eq", left, right);
            let fact = self.fact(quote!(#p::Fact::Overload(#overload)));
            let path = &call.path;
            let shadow = quote!(#path!(#(#tested),*); #shadow);
            (texts.join(&format!(" {sign} ")), quote!(Test::Compare(Operator::#op, Some(#fact), #node)), shadow)
        } else {
            let (node, path) = (self.expr(&mut tested[0]), &call.path);
            (texts.concat(), quote!(Test::Holds(#node)), quote!(#path!(#(#tested)*, "");))
        };
        let message = if message.is_empty() { None } else { Some(self.format(message, "")?) };
        let (node, shadow) =
            (option(message.as_ref().map(|message| &message.node)), message.map(|message| message.shadow));
        let column = at.start().column as u32 + 1;
        let assert =
            quote!(Assert { test: #test, text: #text, column: #column, debug_only: #debug_only, message: #node });
        Ok((quote!(Expr::Assert(&#assert)), quote!(#test_shadow #shadow)))
    }

    /// A format string and its arguments.
    fn format(&mut self, args: &mut [Expr], ending: &str) -> syn::Result<Formatted> {
        let (mut first, given) =
            args.split_first_mut().ok_or_else(|| syn::Error::new(Span::call_site(), "no format"))?;
        while let Expr::Group(group) = first {
            first = &mut group.expr;
        }
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(format), .. }) = first else {
            return Err(syn::Error::new_spanned(first, "in device code, a format string must be a literal"));
        };
        let mut values: Vec<(Option<String>, &mut Expr)> = given
            .iter_mut()
            .map(|arg| match arg {
                Expr::Assign(named) => (Some(named.left.to_token_stream().to_string()), &mut *named.right),
                other => (None, other),
            })
            .collect();
        let mut inline = Vec::<(String, Expr)>::new();
        for name in inline_names(&format.value()) {
            let is_known =
                values.iter().any(|(own, _)| own.as_ref() == Some(&name)) || inline.iter().any(|(own, _)| *own == name);
            // Rustc reports a placeholder that is no name.
            if let (false, Ok(mut ident)) = (is_known, syn::parse_str::<Ident>(&name)) {
                ident.set_span(format.span());
                inline.push((name, syn::parse_quote!(#ident)));
            }
        }
        values.extend(inline.iter_mut().map(|(name, value)| (Some(name.clone()), value)));
        let (Formatted { node, shadow }, _) = self.values(format, &mut values, ending);
        let values = values.iter().map(|(_, value)| value);
        Ok(Formatted { node, shadow: quote!(#(let _ = &#values;)* #shadow) })
    }

    /// Tags the values of a format, and gives their slots too. The caller puts the values themselves in the shadow.
    fn values(
        &mut self,
        format: &LitStr,
        values: &mut [(Option<String>, &mut Expr)],
        ending: &str,
    ) -> (Formatted, Vec<Ident>) {
        let (p, words, formatter) = (private(), hidden("words"), self.slot(format.span()));
        let nodes: Vec<_> = values.iter_mut().map(|(_, value)| self.expr(value)).collect();
        let slots: Vec<_> = values.iter_mut().map(|(_, value)| self.tag_place(value)).collect();
        let peeled: Vec<_> = slots.iter().map(|slot| quote_spanned!(slot.span()=> #slot.peel().peel())).collect();
        let args = values.iter().zip(&slots).zip(&peeled).map(|(((name, _), slot), peeled)| {
            let name = name.iter().map(|name| Ident::new(name.trim_start_matches("r#"), format.span()));
            quote_spanned!(slot.span()=> #(#name =)* (&#peeled).decode(#words))
        });
        let shadow = quote! {
            #formatter.format(
                move |#words| ::std::format!(#format, #(#args),*) + #ending,
                move || ::std::vec![#((&#peeled).printed_type()),*],
            );
        };
        let fact = self.fact(quote!(#p::formatter(#formatter)));
        (Formatted { node: quote!(Format { formatter: #fact, args: &[#(#nodes),*] }), shadow }, slots)
    }
}

#[cfg(test)]
mod tests {
    use super::inline_names;

    #[test]
    fn names_are_found_in_values_widths_and_precisions() {
        assert_eq!(inline_names("{} {0} {{x}} {größe:>0w$.p$e} {{{y:?}}} {:1$}"), ["w", "p", "größe", "y"]);
    }
}
