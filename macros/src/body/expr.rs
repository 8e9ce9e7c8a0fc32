//! Expressions and statements.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{BinOp, Block, Expr, Lit, Stmt, UnOp};

use super::capture::Usage;
use super::loose::{has_closure, has_plain_parts, is_plain, is_primitive, stands_alone};
use super::scope::Meaning;
use super::{Copy, Translator};
use crate::names;
use crate::tokens::{ends, hidden, member_name, option, private};

/// An operator's name in the syntax tree, and the method of its trait.
fn operator(op: &BinOp) -> Option<(&'static str, &'static str)> {
    Some(match op.to_token_stream().to_string().as_str() {
        "+" => ("Add", "add"),
        "-" => ("Sub", "sub"),
        "*" => ("Mul", "mul"),
        "/" => ("Div", "div"),
        "%" => ("Rem", "rem"),
        "&" => ("BitAnd", "bitand"),
        "|" => ("BitOr", "bitor"),
        "^" => ("BitXor", "bitxor"),
        "<<" => ("Shl", "shl"),
        ">>" => ("Shr", "shr"),
        "==" => ("Eq", "eq"),
        "!=" => ("Ne", "eq"),
        "<" => ("Lt", "partial_cmp"),
        "<=" => ("Le", "partial_cmp"),
        ">" => ("Gt", "partial_cmp"),
        ">=" => ("Ge", "partial_cmp"),
        _ => return None,
    })
}

/// The operator of `+=` and its kin.
fn assigned_operator(op: &BinOp) -> Option<(&'static str, &'static str)> {
    operator(&syn::parse_str(op.to_token_stream().to_string().strip_suffix('=')?).ok()?)
}

/// The first token of an expression, found without printing all of it.
fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(syn::ExprBinary { left: inner, .. })
        | Expr::Assign(syn::ExprAssign { left: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::Cast(syn::ExprCast { expr: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: inner, .. }) => start(inner),
        other => ends(other).0,
    }
}

impl Translator {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> TokenStream {
        self.used(expr, Usage::Read)
    }

    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let nodes: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#nodes),*])
    }

    fn child(&mut self, expr: Option<&mut Expr>) -> TokenStream {
        option(expr.map(|expr| self.expr(expr)).map(|node| quote!(&#node)))
    }

    pub(super) fn used(&mut self, expr: &mut Expr, usage: Usage) -> TokenStream {
        // Rust's panics name the line of a method's name, and otherwise the line where the expression starts.
        let at = match &*expr {
            Expr::MethodCall(call) => Some(call.method.span()),
            Expr::Binary(_) | Expr::Index(_) | Expr::Unary(_) | Expr::Call(_) | Expr::Macro(_) | Expr::Cast(_) => {
                Some(start(expr))
            }
            _ => None,
        };
        let outer = at.map(|at| std::mem::replace(&mut self.position, (at.file(), at.start().line)));
        let has_plain_parts = has_plain_parts(expr);
        let node = if self.is_capture(expr) { self.capture(expr, usage) } else { self.node(expr, usage) };
        if has_plain_parts {
            self.loosen_parts(expr);
        }
        let Some(outer) = outer else { return node };
        let (file, line) = std::mem::replace(&mut self.position, outer);
        let number = line as u32;
        let node = if line == self.position.1 { node } else { quote!(Expr::At(#number, &#node)) };
        if file == self.position.0 { node } else { quote!(Expr::In(#file, &#node)) }
    }

    fn node(&mut self, expr: &mut Expr, usage: Usage) -> TokenStream {
        match expr {
            Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) => {
                self.used(inner, usage)
            }
            Expr::Struct(_) | Expr::Call(_) | Expr::Range(_) if matches!(usage, Usage::Assign) => {
                self.refuse(expr, "device code assigns to places, and to whole tuples and arrays of them; use `let`")
            }
            Expr::Lit(_) => self.literal(expr, None),
            Expr::Path(_) => self.path(expr),
            Expr::Const(_) => self.constant(expr),
            Expr::Infer(_) => quote!(Expr::Discard),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                let usage = if matches!(usage, Usage::Assign) { usage } else { Usage::Read };
                let nodes: Vec<_> = elems.iter_mut().map(|each| self.used(each, usage.clone())).collect();
                let kind = if matches!(expr, Expr::Tuple(_)) { quote!(Tuple) } else { quote!(Array) };
                quote!(Expr::#kind(&[#(#nodes),*]))
            }
            Expr::Repeat(repeat) => {
                let element = self.expr(&mut repeat.expr);
                let fact = self.tagged(expr, "length");
                quote!(Expr::Repeat(&#element, #fact))
            }
            Expr::Struct(literal) => {
                let name = literal.path.segments.last().map(|last| last.ident.to_string());
                let (may, mut joins) =
                    (!has_closure(literal.fields.iter().map(|field| &field.expr)), TokenStream::new());
                let fields: Vec<_> =
                    literal.fields.iter_mut().map(|field| self.field_value(field, may, &mut joins)).collect();
                let (rest, fact) = (self.child(literal.rest.as_deref_mut()), self.constructed(expr, &joins));
                quote!(Expr::Construct(#fact, #name, &[#(#fields),*], #rest))
            }
            Expr::Range(range) => {
                let (start, end) = (self.child(range.start.as_deref_mut()), self.child(range.end.as_deref_mut()));
                let limit = limit(&range.limits);
                quote!(Expr::Range(#start, #end, #limit))
            }
            Expr::Field(field) => {
                // What a call gives is no capture, and its fields can be assigned.
                let usage = if matches!(*field.base, Expr::Call(_)) { Usage::Read } else { usage };
                let (base, name) =
                    (self.used(&mut field.base, usage.through_field(&field.member)), member_name(&field.member));
                quote!(Expr::Field(&#base, #name))
            }
            Expr::Index(index) => self.index(index, usage),
            Expr::Reference(reference) if reference.mutability.is_some() => {
                let place = self.used(&mut reference.expr, Usage::BorrowMut);
                quote!(Expr::BorrowMut(&#place))
            }
            Expr::Reference(reference) => {
                let place = self.expr(&mut reference.expr);
                quote!(Expr::Borrow(&#place))
            }
            Expr::Unary(unary) => self.unary(unary, usage),
            Expr::Cast(cast) => {
                let slot = self.slot(start(&cast.expr));
                let (p, at) = (private(), ends(&cast.ty).0);
                let fact = self.fact(quote_spanned!(at=> #p::scalar(#slot)));
                let inner = self.under_cast(&mut cast.expr, fact);
                self.tag(expr, &slot);
                quote!(Expr::Cast(&#inner, #fact))
            }
            Expr::Binary(binary) => {
                let mut joins = TokenStream::new();
                let node = self.binary(binary, &mut joins);
                self.then_join(expr, &joins);
                node
            }
            Expr::Assign(assign) => {
                let (may, mut joins) = (stands_alone(&assign.right, self.is_element(&assign.left)), TokenStream::new());
                let left = self.used(&mut assign.left, Usage::Assign);
                let right = self.loose_expr(&mut assign.right, may, &mut joins);
                self.then_join(expr, &joins);
                quote!(Expr::Assign(&#left, &#right))
            }
            Expr::Call(_) => self.call(expr),
            Expr::MethodCall(_) => self.method(expr),
            Expr::Closure(closure) => self.closure(closure).0,
            Expr::Macro(_) => self.macro_call(expr),
            Expr::Try(question) => {
                let (inner, p, at) = (self.expr(&mut question.expr), private(), question.question_token.span);
                let (operand, value) = (question.expr.clone(), hidden("value"));
                let (from, to) = (self.slot(at), self.slot(at));
                let marked = self.overload("from", &to, &from);
                let fact = self.fact(quote!(#p::conversion(#from, #to, #marked, (&&#to).known_type())));
                self.shadow(expr, |_| {
                    quote_spanned! {at=>
                        (match #p::Branch::branch(#operand) {
                            ::core::result::Result::Ok(#value) => #value,
                            ::core::result::Result::Err(#value) => return #p::Resume::resume(#value, #from, #to),
                        })
                    }
                });
                quote!(Expr::Try(&#inner, #fact))
            }
            Expr::Async(_) | Expr::Await(_) | Expr::Yield(_) | Expr::TryBlock(_) => {
                self.refuse(expr, "a work-item cannot be suspended; await the launch's event on the host instead")
            }
            Expr::RawAddr(_) => self.refuse(expr, "device code has no raw pointers; use an index into a slice"),
            _ => self.control(expr),
        }
    }

    fn control(&mut self, expr: &mut Expr) -> TokenStream {
        let mark = self.scope.mark();
        let node = match expr {
            Expr::Block(syn::ExprBlock { label: name @ Some(_), block, .. }) => {
                let (label, body) = self.jump_target(name.as_ref(), false, block);
                quote!(Expr::Labelled(#label, &#body))
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.block(block, None)
            }
            Expr::Let(test) => {
                let (scrutinee, pat) = (self.expr(&mut test.expr), self.refutable(&mut test.pat));
                // Its variables last to the end of the `if` or `while`.
                return quote!(Expr::Let(&#pat, &#scrutinee));
            }
            Expr::If(branch) => {
                let (condition, then) = (self.expr(&mut branch.cond), self.block(&mut branch.then_branch, None));
                self.scope.release(mark);
                let otherwise = self.child(branch.else_branch.as_mut().map(|(_, otherwise)| &mut **otherwise));
                quote!(Expr::If(&#condition, &#then, #otherwise))
            }
            Expr::Match(choice) => {
                let scrutinee = self.expr(&mut choice.expr);
                let arms: Vec<_> = choice.arms.iter_mut().map(|arm| self.arm(arm)).collect();
                quote!(Expr::Match(&#scrutinee, &[#(#arms),*]))
            }
            Expr::Loop(repeat) => {
                let (label, body) = self.jump_target(repeat.label.as_ref(), true, &mut repeat.body);
                quote!(Expr::Loop(#label, &#body))
            }
            Expr::While(repeat) => {
                let condition = self.expr(&mut repeat.cond);
                let (label, body) = self.jump_target(repeat.label.as_ref(), true, &mut repeat.body);
                quote!(Expr::While(#label, &#condition, &#body))
            }
            Expr::ForLoop(repeat) => {
                let (iterable, pat) = (self.expr(&mut repeat.expr), self.irrefutable(&mut repeat.pat));
                let (label, body) = self.jump_target(repeat.label.as_ref(), true, &mut repeat.body);
                quote!(Expr::For(#label, &#pat, &#iterable, &#body))
            }
            Expr::Break(jump) => {
                let (label, value) = (self.scope.target(jump.label.as_ref()), self.child(jump.expr.as_deref_mut()));
                quote!(Expr::Break(#label, #value))
            }
            Expr::Continue(jump) => {
                let label = self.scope.target(jump.label.as_ref());
                quote!(Expr::Continue(#label))
            }
            Expr::Return(jump) => {
                let is_uncoerced = self.returns_primitive && !self.scope.is_in_closure();
                let mut loose = jump.expr.take_if(|value| stands_alone(value, is_uncoerced));
                let value = self.child(loose.as_deref_mut().or(jump.expr.as_deref_mut()));
                match loose {
                    Some(mut value) if self.copy == Copy::Shadow => {
                        self.loose_return(&mut value);
                        *expr = *value;
                    }
                    Some(value) => jump.expr = Some(value),
                    None => {}
                }
                quote!(Expr::Return(#value))
            }
            _ => self.refuse(expr, "a device cannot run this expression"),
        };
        self.scope.release(mark);
        node
    }

    fn jump_target(&mut self, name: Option<&syn::Label>, is_loop: bool, body: &mut Block) -> (usize, TokenStream) {
        let label = self.scope.enter_target(name, is_loop);
        let body = self.block(body, None);
        self.scope.leave_target();
        (label, body)
    }

    fn arm(&mut self, arm: &mut syn::Arm) -> TokenStream {
        let mark = self.scope.mark();
        let (pat, guard) = match &mut arm.pat {
            syn::Pat::Guard(guarded) => (self.refutable(&mut guarded.pat), Some(self.expr(&mut guarded.guard))),
            pat => (self.refutable(pat), None),
        };
        let (guard, body) = (option(guard), self.expr(&mut arm.body));
        self.scope.release(mark);
        arm.comma.get_or_insert_default();
        quote!(Arm { pat: #pat, guard: #guard, body: #body })
    }

    /// `cast` is the fact of a cast that the block's value stands directly under.
    fn block(&mut self, block: &mut Block, cast: Option<usize>) -> TokenStream {
        let (mark, was_in_index) = (self.scope.mark(), std::mem::take(&mut self.is_in_index));
        let outer_hoisted = std::mem::take(&mut self.hoisted);
        let (mut nodes, mut tail, count) = (Vec::new(), None, block.stmts.len());
        for stmt in &mut block.stmts {
            match stmt {
                Stmt::Item(syn::Item::Fn(function)) => self.scope.declare_item(&function.sig.ident),
                Stmt::Macro(call) => {
                    let semicolon = call.semi_token;
                    *stmt = Stmt::Expr(
                        Expr::Macro(syn::ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() }),
                        semicolon,
                    );
                }
                _ => {}
            }
        }
        for (position, stmt) in block.stmts.iter_mut().enumerate() {
            match stmt {
                Stmt::Local(local) => {
                    let mut joins = TokenStream::new();
                    nodes.push(self.local(local, &mut joins));
                    if !joins.is_empty() {
                        *stmt = Stmt::Expr(Expr::Verbatim(quote!(#local #joins)), None);
                    }
                }
                Stmt::Expr(expr, None) if position + 1 == count => {
                    let node = if let Some(fact) = cast { self.under_cast(expr, fact) } else { self.expr(expr) };
                    tail = Some(quote!(&#node));
                }
                Stmt::Expr(expr, semicolon) => {
                    let node = self.expr(expr);
                    if self.copy == Copy::Shadow {
                        semicolon.get_or_insert_default();
                    }
                    nodes.push(quote!(Stmt::Expr(#node)));
                }
                Stmt::Item(_) | Stmt::Macro(_) => {}
            }
        }
        let hoisted = std::mem::replace(&mut self.hoisted, outer_hoisted);
        if self.copy == Copy::Shadow && !hoisted.is_empty() {
            block.stmts.insert(0, Stmt::Expr(Expr::Verbatim(quote!((#(#hoisted,)*))), Some(Default::default())));
        }
        self.scope.release(mark);
        self.is_in_index = was_in_index;
        let tail = option(tail);
        quote!(Expr::Block(&[#(#nodes),*], #tail))
    }

    fn local(&mut self, local: &mut syn::Local, joins: &mut TokenStream) -> TokenStream {
        let mark = self.scope.mark();
        let Some(init) = &mut local.init else {
            self.irrefutable(&mut local.pat);
            let locals = self.scope.since(mark);
            return quote!(Stmt::Declare(&[#(#locals),*]));
        };
        let may = matches!(&local.pat, syn::Pat::Type(typed) if stands_alone(&init.expr, is_primitive(&typed.ty)));
        let value = self.loose_expr(&mut init.expr, may, joins);
        let otherwise = init.diverge.as_mut().map(|(_, otherwise)| self.expr(otherwise));
        let pat = if otherwise.is_some() { self.refutable(&mut local.pat) } else { self.irrefutable(&mut local.pat) };
        let otherwise = option(otherwise);
        quote!(Stmt::Let(#pat, #value, #otherwise))
    }

    fn field_value(&mut self, field: &mut syn::FieldValue, may_loosen: bool, joins: &mut TokenStream) -> TokenStream {
        let may = may_loosen && is_plain(&field.expr);
        let (name, before) = (member_name(&field.member), field.expr.to_token_stream().to_string());
        let value = self.loose_expr(&mut field.expr, may, joins);
        if field.expr.to_token_stream().to_string() != before {
            field.colon_token.get_or_insert_default();
        }
        quote!((#name, #value))
    }

    /// Tags a struct or a variant, whose fields `joins` belong to, and gives the fact of its type.
    pub(super) fn constructed(&mut self, expr: &mut Expr, joins: &TokenStream) -> usize {
        let (p, first) = (private(), start(expr));
        let slot = self.slot(first);
        self.shadow(expr, |expr| quote_spanned!(slot.span()=> #slot.after(#expr, { #joins })));
        self.fact(quote_spanned!(first=> #p::nominal(#slot)))
    }

    /// Tags `expr`, and gives the fact that `reader` takes from its type.
    pub(super) fn tagged(&mut self, expr: &mut Expr, reader: &str) -> usize {
        let at = start(expr);
        let (p, slot, reader) = (private(), self.slot(at), Ident::new(reader, at));
        self.tag(expr, &slot);
        self.fact(quote_spanned!(at=> #p::#reader(#slot)))
    }

    /// A literal takes its type from a cast above it, and a slot between them would stop that.
    fn under_cast(&mut self, expr: &mut Expr, cast: usize) -> TokenStream {
        match expr {
            Expr::Lit(_) => self.literal(expr, Some(cast)),
            Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) => {
                self.under_cast(inner, cast)
            }
            Expr::Unary(syn::ExprUnary { op: op @ (UnOp::Neg(_) | UnOp::Not(_)), expr: inner, .. }) => {
                let kind = if matches!(op, UnOp::Neg(_)) { quote!(Neg) } else { quote!(Not) };
                let inner = self.under_cast(inner, cast);
                quote!(Expr::#kind(&#inner, None))
            }
            Expr::Block(syn::ExprBlock { label: None, block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.block(block, Some(cast))
            }
            _ => self.expr(expr),
        }
    }

    pub(super) fn literal(&mut self, expr: &mut Expr, cast: Option<usize>) -> TokenStream {
        let Expr::Lit(syn::ExprLit { lit, .. }) = &*expr else { return self.expr(expr) };
        let number = match lit {
            Lit::Bool(truth) => return quote!(Expr::Bool(#truth)),
            Lit::Str(text) => return quote!(Expr::Text(#text)),
            Lit::ByteStr(_) => return self.constant(expr),
            Lit::Byte(byte) => Ok(u64::from(byte.value())),
            Lit::Float(float) => Err(float.base10_digits().to_owned()),
            Lit::Int(int) if int.suffix().starts_with('f') => Err(int.base10_digits().to_owned()),
            Lit::Int(int) => match int.base10_parse() {
                Ok(number) => Ok(number),
                Err(_) => return self.refuse(expr, "a device's integers have at most 64 bits"),
            },
            _ => return self.refuse(expr, "device code has no `char` or C string; use a byte such as `b'a'`"),
        };
        let ty = match cast.filter(|_| lit.suffix().is_empty() && !matches!(lit, Lit::Byte(_))) {
            Some(fact) => quote!(Literal::Cast(#fact)),
            None => {
                let fact = self.tagged(expr, "scalar");
                quote!(Literal::Inferred(#fact))
            }
        };
        number.map_or_else(|text| quote!(Expr::Float(#text, #ty)), |number| quote!(Expr::Int(#number, #ty)))
    }

    fn path(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Path(path) = &*expr else { return self.constant(expr) };
        if let Some(ident) = path.path.get_ident().filter(|_| path.qself.is_none())
            && let Meaning::Local(local) = self.scope.meaning(ident)
        {
            self.scope.note_use(local, false);
            if ident == "self" {
                let renamed = Ident::new("__falx_self", ident.span());
                self.shadow(expr, |_| quote!(#renamed));
            }
            return quote!(Expr::Local(#local));
        }
        let mut segments = path.path.segments.iter().rev().map(|segment| &segment.ident);
        let is_none =
            segments.next().is_some_and(|last| last == "None") && segments.next().is_none_or(|ty| ty == "Option");
        if is_none { quote!(Expr::None) } else { self.constant(expr) }
    }

    /// An expression that runs once, on the host.
    pub(super) fn constant(&mut self, expr: &mut Expr) -> TokenStream {
        let (first, last) = ends(expr);
        let slot = self.slot(first);
        self.shadow(expr, |expr| quote_spanned!(last=> #slot.constant(|| #expr)));
        let fact = self.fact(quote!((&&&&&#slot).constant_fact()));
        quote!(Expr::Constant(#fact))
    }

    /// The fact that names the impl of `method` for two slots' types.
    pub(super) fn overload(&self, method: &str, on: &impl ToTokens, with: &impl ToTokens) -> TokenStream {
        let (p, number) = (private(), names::overload_number(method));
        quote!((&&&#p::Operands::<#number, _, _>(#on, #with)).overload())
    }

    fn operands(&mut self, method: &str, left: &mut Expr, right: Option<&mut Expr>) -> TokenStream {
        if self.is_in_index {
            return quote!(None);
        }
        let (p, on) = (private(), self.tag_place(left));
        let with = right.map_or_else(|| quote!(#p::Slot::<()>::new()), |right| self.tag_place(right).to_token_stream());
        let overload = self.overload(method, &on, &with);
        option(Some(self.fact(quote!(#p::Fact::Overload(#overload)))))
    }

    fn index(&mut self, index: &mut syn::ExprIndex, usage: Usage) -> TokenStream {
        let is_captured = self.is_capture(&index.expr);
        let base = self.used(&mut index.expr, usage.through_index());
        let was_in_index = std::mem::replace(&mut self.is_in_index, true);
        let position = self.expr(&mut index.index);
        self.is_in_index = was_in_index;
        if is_captured || was_in_index {
            return quote!(Expr::Index(&#base, &#position, None));
        }
        let (p, on, with) = (private(), self.tag_place(&mut index.expr), self.tag_place(&mut index.index));
        self.shadow(&mut index.expr, |base| quote!((#base)));
        let facts = ["index", "index_mut"].map(|method| {
            let overload = self.overload(method, &quote!(#on.peel().peel()), &with);
            self.fact(quote!(#p::Fact::Overload(#overload)))
        });
        quote!(Expr::Index(&#base, &#position, Some([#(#facts),*])))
    }

    fn unary(&mut self, unary: &mut syn::ExprUnary, usage: Usage) -> TokenStream {
        if let UnOp::Deref(_) = unary.op {
            let is_assigned = matches!(usage, Usage::Assign) && self.is_capture(&unary.expr);
            let inner = self.used(&mut unary.expr, if is_assigned { usage } else { Usage::Read });
            let (p, operand) = (private(), self.tag_place(&mut unary.expr));
            let fact = self.fact(quote!(#p::Fact::TypeName(#operand.type_name())));
            return quote!(Expr::Deref(&#inner, #fact));
        }
        let (kind, method) = if matches!(unary.op, UnOp::Neg(_)) { (quote!(Neg), "neg") } else { (quote!(Not), "not") };
        let is_literal = matches!(*unary.expr, Expr::Lit(_));
        let inner = self.expr(&mut unary.expr);
        let fact = if is_literal { quote!(None) } else { self.operands(method, &mut unary.expr, None) };
        quote!(Expr::#kind(&#inner, #fact))
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary, joins: &mut TokenStream) -> TokenStream {
        let (spans, is_literal) = (
            [ends(&binary.left), ends(&binary.right)],
            matches!(*binary.right, Expr::Lit(_)) && is_plain(&binary.right),
        );
        let (plain, assigned) = (operator(&binary.op), assigned_operator(&binary.op));
        let usage = if plain.is_none() && assigned.is_some() { Usage::Assign } else { Usage::Read };
        let (left, right) = (self.used(&mut binary.left, usage), self.expr(&mut binary.right));
        let (kind, op, method) = match (plain, assigned, binary.op) {
            (Some((op, method)), ..) => (quote!(Binary), op, method.to_owned()),
            (_, Some((op, method)), _) => (quote!(AssignWith), op, format!("{method}_assign")),
            (.., BinOp::And(_)) => return quote!(Expr::And(&#left, &#right)),
            _ => return quote!(Expr::Or(&#left, &#right)),
        };
        let (op, fact) = (format_ident!("{op}"), self.operands(&method, &mut binary.left, Some(&mut binary.right)));
        if is_literal && matches!(method.as_str(), "eq" | "partial_cmp") {
            self.loosen(&mut binary.right).to_tokens(joins);
        } else if !self.is_in_index {
            // With the spans of the user's operands, an error here is an exact copy of the one there.
            for (operand, (first, last)) in [&mut binary.left, &mut binary.right].into_iter().zip(spans) {
                let star = quote_spanned!(first=> *);
                self.shadow(operand, |operand| quote_spanned!(last=> #star (&#operand)));
            }
        }
        quote!(Expr::#kind(Operator::#op, &#left, &#right, #fact))
    }

    /// The node, and a closure of the same signature for a companion to take in its place.
    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure) -> (TokenStream, TokenStream) {
        let (mark, at) = (self.scope.mark(), closure.inputs_begin.span);
        self.scope.enter_closure();
        let params: Vec<_> = closure.inputs.iter_mut().map(|param| self.irrefutable(param)).collect();
        // A closure starts at its function's line, wherever it is called from.
        let (outer, body) = (std::mem::take(&mut self.position), &mut *closure.body);
        let may_loosen = stands_alone(body, self.is_element(body));
        let body = self.expr(body);
        if may_loosen {
            self.loose_return(&mut closure.body);
        }
        self.position = outer;
        let (captures, by_move) = (self.scope.leave_closure(), closure.capture.is_some());
        self.scope.release(mark);

        let names: Vec<_> = (0..params.len()).map(|k| hidden(&format!("param{k}"))).collect();
        let (slots, result): (Vec<_>, _) = (names.iter().map(|_| self.slot(at)).collect(), self.slot(at));
        if self.copy == Copy::Shadow {
            // Parameters are bound in code that cannot be reached, where rustc checks no borrows.
            let pats: Vec<_> = closure
                .inputs
                .iter_mut()
                .zip(&names)
                .map(|(param, name)| {
                    let pat = if let syn::Pat::Type(typed) = param { &mut *typed.pat } else { param };
                    std::mem::replace(pat, syn::Pat::Verbatim(quote!(#name)))
                })
                .collect();
            self.shadow(&mut closure.body, |body| {
                quote!({
                    loop {}
                    #(#slots.place(&#names); let #pats = #names;)*
                    if false { return #result.get(); }
                    #body
                })
            });
        }
        let node =
            quote!(Closure { captures: &[#(#captures),*], by_move: #by_move, params: &[#(#params),*], body: #body });
        (quote!(Expr::Closure(&#node)), quote!(|#(#names),*| { loop {} #(#slots.place(&#names);)* #result.get() }))
    }
}

pub(super) fn limit(limits: &syn::RangeLimits) -> TokenStream {
    if matches!(limits, syn::RangeLimits::Closed(_)) { quote!(Limit::Closed) } else { quote!(Limit::Open) }
}
