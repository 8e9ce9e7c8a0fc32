//! `kernel!`: the captures, the host's copy of the body, and its description.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Expr, ExprClosure, Pat, Token};

use crate::body::{Access, Capture, Copy, Header, Owner, Translator};
use crate::tokens::{ends, hidden, private, quiet};

struct Input {
    fast_math: bool,
    closure: ExprClosure,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let fast_math = input.peek(syn::Ident) && input.peek2(Token![,]);
        if fast_math {
            let (option, _): (Ident, Token![,]) = (input.parse()?, input.parse()?);
            if option != "fast_math" {
                return Err(syn::Error::new(option.span(), "the only option of a kernel is `fast_math`"));
            }
        }
        let mut expr = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        while let Expr::Group(group) = expr {
            expr = *group.expr;
        }
        match expr {
            Expr::Closure(closure) if closure.asyncness.is_none() => Ok(Self { fast_math, closure }),
            other => Err(syn::Error::new_spanned(other, "`kernel!` takes a closure, such as `|i| b[i] = a[i]`")),
        }
    }
}

/// One copy of the closure, translated.
struct Translated {
    translator: Translator,
    code: TokenStream,
    /// The parameters as one pattern, with its type.
    argument: TokenStream,
    body: Expr,
}

fn translate(closure: &ExprClosure, copy: Copy) -> syn::Result<Translated> {
    let mut translator = Translator::new(copy, Owner::Kernel, closure.inputs_begin.span);
    let (mut params, body): (Vec<_>, _) = (closure.inputs.iter().cloned().collect(), &closure.body);
    let mut body = if let Expr::Block(_) = **body { (**body).clone() } else { syn::parse_quote!({ #body }) };
    let code = translator.function(&mut params, &closure.output, &mut body);
    translator.errors()?;
    if copy == Copy::Host {
        crate::redirect::kernel(&mut body);
    }
    let (pats, types): (Vec<_>, Vec<_>) = params
        .iter()
        .map(|param| match param {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(#ty)),
            other => (other, quote!(_)),
        })
        .unzip();
    let argument = if let [only] = &params[..] { quote!(#only) } else { quote!((#(#pats),*): (#(#types),*)) };
    Ok(Translated { translator, code, argument, body })
}

/// The expression that holds a capture outside the kernel.
fn holder(capture: &Capture) -> TokenStream {
    let (p, source, witnesses) = (private(), &capture.source, &capture.witnesses);
    let (at, quiet, witness) = (ends(source).0, quiet(), hidden("witness"));
    match capture.access() {
        Access::Read => quote_spanned!(at=> #p::read(&#source)),
        Access::Write => quote_spanned!(at=> #p::write(#source.__falx_reborrow())),
        Access::Undecided => quote_spanned! {at=>
            #p::undecided(&#source).with({ #quiet let #witness = || { loop {} #(#witnesses;)* }; #witness })
        },
    }
}

/// Statements that give each capture its name inside the kernel.
fn bindings(captures: &[Capture], views: &Ident) -> TokenStream {
    let (p, mut rest) = (private(), quote!(#views));
    let bindings = captures.iter().map(|capture| {
        let name = &capture.name;
        let view = quote!(#p::Open::open(&#rest.0));
        rest = quote!(#rest.1);
        match capture.access() {
            Access::Read => quote!(let #name = #view;),
            Access::Undecided => quote!(#[allow(unused_mut)] let mut #name = #view;),
            Access::Write => quote!(#[allow(unused_mut)] let mut #name = &mut #view;),
        }
    });
    bindings.collect()
}

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let Input { fast_math, closure } = syn::parse2(input)?;
    let (host, shadow) = (translate(&closure, Copy::Host)?, translate(&closure, Copy::Shadow)?);
    let [signature, views, input, parts] = ["signature", "views", "input", "parts"].map(hidden);
    let (p, captures, returns) = (private(), &host.translator.captures, &closure.output);
    let holders = captures.iter().rev().map(holder).fold(quote!(()), |rest, first| quote!((#first, #rest)));
    let bindings = bindings(captures, &views);

    let Translated { translator, code, argument, body } = &shadow;
    let shadow = quote!(|| #returns {
        loop {}
        let #views = #input.lend();
        #bindings
        let #argument = #signature.argument();
        if false { return #signature.result(); }
        #body
    });
    let header = Header { span: closure.inputs_begin.span, tracks_caller: false, receiver: None, name: quote!("") };
    let describer = translator.describer(&header, code, &shadow);

    let (Translated { argument, body, .. }, label) = (&host, syn::Lifetime::new("'__falx_kernel", parts.span()));
    let stmts = if let Expr::Block(block) = body
        && block.label.is_none()
    {
        &block.block.stmts[..]
    } else {
        &[]
    };
    let body = if stmts.is_empty() { quote!(#body) } else { quote!(#(#stmts)*) };
    // The early `break` tells rustc the kernel's type, and so the closure's parameter types, before it checks the body.
    Ok(quote!(#label: {
        use #p::Reborrow as _;
        let #signature = #p::Signature::new();
        if false { break #label #signature.expected(); }
        #[allow(clippy::needless_borrow, reason = "a captured buffer is a reference only inside the kernel")]
        let #parts = #signature.parts(
            #holders,
            #[inline(always)] |#views, #argument| #returns { #bindings #body },
            |#signature, #input| (#describer, #fast_math),
        );
        // SAFETY: the two closures are the same code.
        unsafe { #parts.finish() }
    }))
}
