//! Small pieces that every expansion uses.

use proc_macro2::{Delimiter, Group, Ident, LineColumn, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

/// The module that expansions call into.
pub fn private() -> TokenStream {
    quote!(::falx::__private)
}

/// Turns off every lint that generated code could set off; the user's own copy of the code still gets them.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(
            warnings, unused, unreachable_code, unreachable_pub, unsafe_op_in_unsafe_fn, missing_docs, nonstandard_style,
            non_local_definitions, overflowing_literals, private_interfaces, private_bounds, deprecated,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

/// A variable that the user's code cannot name.
pub fn hidden(name: &str) -> Ident {
    Ident::new(&format!("__falx_{name}"), Span::mixed_site())
}

/// An identifier's text, without `r#`.
pub fn name_of(ident: &Ident) -> String {
    syn::ext::IdentExt::unraw(ident).to_string()
}

pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(ident) => name_of(ident),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

/// Errors in the place of an expression. It has no type, so nothing else is reported about it.
pub fn failed_expression(error: syn::Error) -> TokenStream {
    let errors = error.into_iter().map(|each| {
        let message = each.to_string();
        quote_spanned!(each.span()=> ::core::compile_error!(#message))
    });
    quote!({ #(#errors);* })
}

/// The spans of the first and the last token.
pub fn ends(tokens: &impl ToTokens) -> (Span, Span) {
    let mut tokens = tokens.to_token_stream().into_iter().map(|token| token.span());
    let first = tokens.next().unwrap_or_else(Span::call_site);
    (first, tokens.last().unwrap_or(first))
}

/// The text of `tokens` on one line, spaced as in the source.
pub fn source_text(tokens: TokenStream) -> String {
    fn put(text: &mut String, end: &mut Option<LineColumn>, span: Span, piece: &str) {
        if end.replace(span.end()).is_some_and(|end| end != span.start()) {
            text.push(' ');
        }
        text.push_str(piece);
    }
    fn write(text: &mut String, end: &mut Option<LineColumn>, tokens: TokenStream) {
        let mut is_joined = false;
        for token in tokens {
            let span = token.span();
            match &token {
                TokenTree::Group(group) if group.delimiter() == Delimiter::None => write(text, end, group.stream()),
                TokenTree::Group(group) => {
                    let marks = Group::new(group.delimiter(), TokenStream::new()).to_string();
                    // A group that syn has printed no longer knows where its delimiters are, but only its whole span.
                    let padding = if group.delimiter() == Delimiter::Brace { " " } else { "" };
                    put(text, end, span, &marks[..1]);
                    text.push_str(padding);
                    write(text, &mut None, group.stream());
                    text.extend([padding, &marks[marks.len() - 1..]]);
                    *end = Some(span.end());
                }
                _ if is_joined => put(text, &mut None, span, &token.to_string()),
                _ => put(text, end, span, &token.to_string()),
            }
            *end = if matches!(token, TokenTree::Group(_)) { *end } else { Some(span.end()) };
            is_joined = matches!(&token, TokenTree::Punct(mark) if mark.spacing() == proc_macro2::Spacing::Joint);
        }
    }
    let mut text = String::new();
    write(&mut text, &mut None, tokens);
    text
}

/// `tokens` with each `Self` replaced by what `replace` makes of it and the name after it, as in `Self::Output`.
pub fn replace_self(tokens: TokenStream, replace: &impl Fn(Option<&Ident>) -> Option<TokenStream>) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let replaced = tokens.iter().enumerate().map(|(at, token)| match token {
        TokenTree::Ident(ident) if ident == "Self" => {
            let member = match tokens.get(at + 1..at + 4) {
                Some([TokenTree::Punct(a), TokenTree::Punct(_), TokenTree::Ident(name)]) if a.as_char() == ':' => {
                    Some(name)
                }
                _ => None,
            };
            replace(member).unwrap_or_else(|| token.to_token_stream())
        }
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), replace_self(group.stream(), replace));
            inner.set_span(group.span());
            inner.to_token_stream()
        }
        other => other.to_token_stream(),
    });
    replaced.collect()
}

#[cfg(test)]
mod tests {
    use super::source_text;

    #[test]
    fn text_keeps_the_users_spacing() {
        let text = "a[i + 1] >= -0.5 && f(x, \"é {}\").len()\n    != 3";
        let printed = quote::ToTokens::into_token_stream(syn::parse_str::<syn::Expr>(text).unwrap());
        assert_eq!(source_text(printed), "a[i + 1] >= -0.5 && f(x, \"é {}\").len() != 3");
    }
}
