//! Calls. Each is inlined, or handed to the library of std's functions.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::library::{Call, changes_receiver};
use super::path::{Purpose, reference_depth};
use super::place::{Form, Place};
use super::value::{Code, Kind, Value};
use super::{Flow, Frame, Lowerer};
use crate::facts::{Callee, Describe, Fact, FunctionItem, Instance};
use crate::failure::Location;
use crate::syntax::{Expr, Local, Receiver, Slot};

/// How often a function may be inside itself, as it is when it calls a closure that calls it, or itself at another type.
const MAX_NESTING: usize = 12;

const PRIMITIVES: &str = "u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64 bool char";

/// A path without its generic arguments.
pub(super) fn without_generics(path: &str) -> &str {
    let mut depth = 0;
    for (at, character) in path.char_indices().rev() {
        match character {
            '>' if !path[..at].ends_with('-') => depth += 1,
            '<' if depth == 1 => return path[..at].trim_end_matches(':'),
            '<' => depth -= 1,
            _ if depth == 0 => break,
            _ => {}
        }
    }
    path
}

/// The name of a function of std, of `half` or of `falx::Float`, whose path this is.
fn library_name(path: &'static str) -> Option<&'static str> {
    let (owner, name) = without_generics(path).rsplit_once("::")?;
    // A method of a trait belongs to the trait's crate.
    let owner = owner.strip_prefix('<').map_or(owner, |inner| inner.rsplit_once(" as ").map_or(inner, |parts| parts.1));
    let is_library = match owner.split_once("::") {
        Some(("falx", _)) => owner.ends_with("::Float>"),
        Some((krate, _)) => matches!(krate, "core" | "std" | "half"),
        // A primitive type, or a crate with this function at its root.
        None => owner.contains(['[', '<', '>', '&']) || PRIMITIVES.split(' ').any(|primitive| primitive == owner),
    };
    is_library.then_some(name)
}

impl Lowerer<'_> {
    /// Inlines `code` with its captured variables at `captures`.
    fn inline(&mut self, code: &Code, captures: FxHashMap<Local, Place>, args: Vec<Value>) -> Flow {
        let function = code.instance.syntax;
        let is_whole = std::ptr::eq(code.syntax, &function.code);
        let nesting = self.frames.iter().filter(|frame| std::ptr::eq(frame.code, code.syntax)).count();
        if nesting > MAX_NESTING {
            let name = code.instance.name;
            return Err(self.refuse(format!("`{name}` calls itself, and a device has no stack; write it as a loop")));
        }
        let (outer, tracks_caller) = (self.location, function.tracks_caller && is_whole);
        if !tracks_caller {
            self.location = Location { file: function.file, line: function.line, function: code.instance.name };
        }
        let result = self.labelled(|cx, exit| {
            let (instance, labels) = (code.instance.clone(), FxHashMap::default());
            cx.frames.push(Frame { instance, code: code.syntax, locals: captures, labels, exit, tracks_caller });
            let mut params = code.syntax.params.iter().zip(args);
            let bound = params.try_for_each(|(pat, arg)| cx.bind(pat, Place::Temp(arg)));
            let result = bound.and_then(|()| cx.expr(&code.syntax.body));
            cx.frames.pop();
            result
        });
        self.location = outer;
        result
    }

    pub(super) fn call_function(&mut self, describe: Describe, args: Vec<Value>) -> Flow {
        let instance = self.instance(describe);
        self.inline(&Code { syntax: &instance.syntax.code, instance }, FxHashMap::default(), args)
    }

    /// Calls a kernel, whose parameters come as one value: a tuple of them if there are several.
    pub(super) fn call_kernel(&mut self, kernel: Value, argument: Value) -> Flow {
        let args = match (self.form_of(&kernel)?, self.plain(argument)?) {
            (Form::Node(Kind::Closure(code)), Value::Node(Kind::Tuple, args)) if code.syntax.params.len() != 1 => args,
            (_, argument) => vec![argument],
        };
        self.apply(&Place::Temp(kernel), args)
    }

    pub(super) fn apply_expr(&mut self, callee: &'static Expr, args: &'static [Expr]) -> Flow {
        let callee = self.place(callee)?;
        let args = self.exprs(args)?;
        self.apply(&callee, args)
    }

    /// Calls the closure or function at `callee`.
    pub(super) fn apply(&mut self, callee: &Place, args: Vec<Value>) -> Flow {
        let mut callee = self.settle(callee.clone())?;
        if let Place::Choice(selector, options) = callee {
            return self.each(selector, options, |cx, option| cx.apply(&option, args.clone()));
        }
        if let Value::Choice(selector, options) = self.load(&callee)? {
            return self.each(selector, options, |cx, option| cx.apply(&Place::Temp(option), args.clone()));
        }
        match self.form(&callee)? {
            Form::Node(Kind::Function(item)) => self.call_item(item, args),
            Form::Node(Kind::Closure(code)) => {
                let is_kernel = std::ptr::eq(code.syntax, &code.instance.syntax.code);
                if code.syntax.by_move && !is_kernel {
                    callee = self.mutable(callee)?;
                }
                let mut captures = FxHashMap::default();
                for (k, &local) in code.syntax.captures.iter().enumerate() {
                    let field = self.field(&callee, 0, k)?;
                    let place = match self.form(&field)? {
                        Form::Node(Kind::Table) => self.field(&field, 0, 0).and_then(|table| self.deref(table))?,
                        _ if code.syntax.by_move => field,
                        _ => self.deref(field)?,
                    };
                    captures.insert(local, place);
                }
                self.inline(&code, captures, args)
            }
            _ => Err(self.refuse("a device can call closures and `#[device]` functions only")),
        }
    }

    fn call_item(&mut self, item: FunctionItem, args: Vec<Value>) -> Flow {
        match (item.describe, library_name(item.path)) {
            (Some(describe), _) => self.call_function(describe, args),
            (None, Some(name)) => self.call_library(name, &Callee::default(), args),
            (None, None) => Err(self.refuse(format!(
                "`{}` is not known as a device function; mark it `#[device]`, and if it is generic or a method, call \
                 it from a closure",
                item.path
            ))),
        }
    }

    fn with_callee(&mut self, slot: Slot, lower: impl FnOnce(&mut Self, &Callee) -> Flow) -> Flow {
        let instance: Rc<Instance> = self.frame().instance.clone();
        match instance.facts.get(slot) {
            Some(Fact::Callee(callee)) => lower(self, callee),
            _ => Err(self.bug("a call has no callee")),
        }
    }

    pub(super) fn call(&mut self, slot: Slot, args: &'static [Expr]) -> Flow {
        let args = self.exprs(args)?;
        self.with_callee(slot, |cx, callee| {
            let path = callee.path.unwrap_or_default();
            match (library_name(path), callee.marked) {
                (Some(name), _) => cx.call_library(name, callee, args),
                // An unmarked function can hide a marked one of the same name.
                (None, Some(describe)) if cx.instance(describe).name == path => cx.call_function(describe, args),
                _ => Err(cx.refuse(format!("`{path}` is not a device function; mark it `#[device]`"))),
            }
        })
    }

    pub(super) fn method(&mut self, name: &'static str, slot: Slot, args: &'static [Expr]) -> Flow {
        let (receiver, args) = args.split_first().ok_or_else(|| self.bug("a method has no receiver"))?;
        self.with_callee(slot, |cx, callee| {
            let is_inherent = callee.marked.is_some_and(|describe| !cx.instance(describe).name.starts_with('<'));
            if callee.unmarked.contains(&name) && !is_inherent {
                return Err(cx.refuse(format!(
                    "Rust may take the method `{name}` in an impl that is not marked; \
                     mark that impl `#[device]`, or write `Trait::{name}(…)`"
                )));
            }
            let mode = callee.marked.and_then(|describe| cx.instance(describe).syntax.receiver);
            let changes = mode.map_or(changes_receiver(name), |mode| mode == Receiver::Mutable);
            let outer = cx.place_for(if changes { Purpose::Write } else { Purpose::Read }, receiver)?;
            let (place, by_ref) = (cx.settle(outer.clone())?, cx.form(&outer)? == Form::Ref);
            // A receiver that is passed by value is read before the arguments, which may change it.
            let is_small = matches!(cx.form(&place)?, Form::Scalar(_) | Form::Node(Kind::Variant(..) | Kind::Iter(_)));
            let is_read = mode.map_or(is_small, |mode| mode == Receiver::Value);
            let this = if is_read { Place::Temp(cx.load(&place)?) } else { place.clone() };
            let args = cx.exprs(args)?;
            // A number's own methods take it by value, so on a reference a trait's `&self` comes first.
            let is_nearer = by_ref && mode == Some(Receiver::Shared) && matches!(cx.form(&place)?, Form::Scalar(_));
            if callee.marked.is_none() || callee.std_receiver && !is_nearer {
                let call = Call { name, this: this.clone(), place: place.clone(), by_ref, args: &args, callee };
                if let Some(value) = cx.library_method(&call)? {
                    return Ok(value);
                }
            }
            let describe = callee.marked.ok_or_else(|| cx.unknown_method(name))?;
            // In generic code, `Self` may be a reference.
            let depth = cx.instance(describe).name.strip_prefix('<').map_or(0, reference_depth);
            let this = if depth == 0 { this } else { cx.at_depth(outer, depth)? };
            let this = match mode {
                Some(Receiver::Shared) => Value::reference(this),
                Some(Receiver::Mutable) => Value::reference(cx.mutable(this)?),
                _ => cx.load(&this)?,
            };
            cx.call_function(describe, std::iter::once(this).chain(args).collect())
        })
    }

    pub(super) fn import(&mut self, name: &'static str, args: &'static [Expr]) -> Flow {
        let args = args.iter().map(|arg| self.scalar_expr(arg)).collect::<Flow<Vec<_>>>()?;
        Ok(self.b.math(name, &args).into())
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::library_name;

    #[test]
    fn this_compilers_paths_are_understood() {
        trait Own {
            fn sqrt(self) -> Self;
        }
        impl Own for f32 {
            fn sqrt(self) -> Self {
                self
            }
        }
        assert_eq!(library_name(type_name_of_val(&f32::sqrt)), Some("sqrt"));
        assert_eq!(library_name(type_name_of_val(&u8::count_ones)), Some("count_ones"));
        assert_eq!(library_name(type_name_of_val(&std::cmp::min::<(u8, fn() -> u8)>)), Some("min"));
        assert_eq!(library_name(type_name_of_val(&<u32 as From<u8>>::from)), Some("from"));
        assert_eq!(library_name(type_name_of_val(&<i32 as Ord>::max)), Some("max"));
        assert_eq!(library_name(type_name_of_val(&Option::<u8>::is_some)), Some("is_some"));
        assert_eq!(library_name(type_name_of_val(&<f32 as Own>::sqrt)), None);
        assert_eq!(library_name(type_name_of_val(&library_name)), None);
    }
}

#[test]
fn a_function_at_the_root_of_a_crate_is_not_taken_for_one_of_std() {
    let paths = ["demo::sqrt", "demo::blur<f32>", "f32::sqrt", "std::f32::<impl f32>::sqrt", "core::cmp::max<u8>"];
    assert_eq!(paths.map(library_name), [None, None, Some("sqrt"), Some("sqrt"), Some("max")]);
}
