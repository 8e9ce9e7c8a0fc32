//! What std's methods and functions mean on a device. Each file gives `None` for a name that its type does not have.

mod adapter;
mod ascii;
mod compare;
mod consume;
mod convert;
mod float;
mod group;
mod integer;
mod iterator;
mod option;
mod order;
mod slice;

pub(super) use self::iterator::Adapter;
use super::call::without_generics;
use super::path::reference_depth;
use super::place::{Form, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::facts::Callee;
use crate::ir;
use crate::syntax::Operator;
use crate::types::{Nominal, Scalar, Type};

/// A call of a method.
pub(super) struct Call<'a> {
    pub name: &'static str,
    /// The receiver as it was before the arguments ran.
    pub this: Place,
    /// Where the receiver lives.
    pub place: Place,
    /// The receiver was given as a reference.
    pub by_ref: bool,
    pub args: &'a [Value],
    pub callee: &'a Callee,
}

/// Whether std's method of this name borrows its receiver mutably.
pub(super) fn changes_receiver(name: &str) -> bool {
    name.ends_with("_mut")
        || name.starts_with("sort")
        || name.starts_with("get_or_insert")
        || matches!(name, "as_mut_slice" | "fill" | "swap" | "reverse" | "copy_from_slice" | "take" | "replace")
}

impl Lowerer<'_> {
    pub(super) fn unknown_method(&self, name: &str) -> Stop {
        self.refuse(format!(
            "`{name}` cannot run on a device for this type; if it is yours, mark its impl `#[device]`, and if it is \
             std's, see the list of supported methods in the language guide"
        ))
    }

    pub(super) fn library_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let own = match self.form(&call.this)? {
            Form::Scalar(ty) => {
                let x = self.load_scalar(&call.this)?;
                match ty {
                    Scalar::Bool => self.bool_method(x, call),
                    Scalar::F16 => self.half_method(x, call),
                    Scalar::F32 | Scalar::F64 => self.float_method(x, call),
                    Scalar::U8 if call.name.contains("_ascii_") => {
                        Ok(self.ascii_method(x, call.name).map(Value::Scalar))
                    }
                    _ => self.integer_method(x, call),
                }
            }
            Form::Array(_) | Form::Slice => self.slice_method(call),
            Form::Node(Kind::Variant(nominal @ Nominal { id: None, .. }, _)) if nominal != Nominal::RANGE => {
                if nominal == Nominal::ORDERING {
                    self.ordering_method(call)
                } else {
                    self.option_method(nominal, call)
                }
            }
            Form::Node(Kind::Variant(Nominal { id: Some(id), .. }, _)) => {
                let is_iterator = self.registered("next", crate::facts::TypeKey::Nominal(id), None)?.is_some();
                match self.try_overload(call.name, &call.place, call.args)? {
                    None if is_iterator => self.iterator_method(call),
                    own => Ok(own),
                }
            }
            Form::Node(Kind::Variant(..) | Kind::Range { .. } | Kind::Iter(_)) => self.iterator_method(call),
            Form::Node(Kind::Grid(axes)) => self.grid_method(axes, call),
            Form::Node(Kind::Item(axes)) => self.item_method(axes, call),
            Form::Node(Kind::SubGroup) => self.sub_group_method(call),
            Form::Node(Kind::Atomic) => self.atomic_method(call),
            Form::Node(Kind::Closure(_)) if call.name == "call" => {
                let kernel = self.load(&call.this)?;
                self.call_kernel(kernel, call.args[0].clone()).map(Some)
            }
            _ => Ok(None),
        }?;
        let is_scalar = own.is_none() && matches!(self.form(&call.this)?, Form::Scalar(_));
        match (own, call.name, call.args) {
            (Some(own), ..) => Ok(Some(own)),
            // A marked method of this name comes before those of std's traits.
            _ if call.callee.marked.is_some() => Ok(None),
            (_, "clone", []) => self.load(&call.this).and_then(|this| self.derived_clone(this)).map(Some),
            (_, "into" | "try_into", []) => {
                let this = self.load(&call.this)?;
                self.conversion(call.name == "try_into", this, call.callee).map(Some)
            }
            (_, "neg", []) if is_scalar => self.load(&call.this).and_then(|this| self.negated(this, None)).map(Some),
            (_, "not", []) if is_scalar => self.load(&call.this).and_then(|this| self.inverted(this, None)).map(Some),
            (_, name, [other]) if is_scalar && let Some(op) = Operator::named(name) => {
                self.load(&call.this).and_then(|this| self.operator(op, this, other.clone(), None)).map(Some)
            }
            _ => self.comparison_method(call),
        }
    }

    /// A function of std that is called through a path.
    pub(super) fn call_library(&mut self, name: &'static str, callee: &Callee, args: Vec<Value>) -> Flow {
        // The functions of `mem` take a `&mut T`, and their path ends in `<T>`.
        let generics =
            callee.path.filter(|path| path.contains("mem::")).map(|path| &path[without_generics(path).len()..]);
        let depth = generics.map(|generics| reference_depth(generics.trim_start_matches([':', '<'])));
        let target = |cx: &mut Self, reference: &Value| cx.deref_to(Place::Temp(reference.clone()), depth.unwrap_or(0));
        match (name, &args[..]) {
            ("drop", [_]) => return Ok(Value::UNIT),
            ("once", [item]) => return Ok(Adapter::Once.of([Value::some(item.clone())])),
            ("repeat", [item]) if callee.path.is_some_and(|path| path.contains("iter::")) => {
                return self.derived_clone(item.clone()).map(|item| Adapter::Repeat.of([item]));
            }
            ("successors", [first, next]) => return Ok(Adapter::Successors.of([first.clone(), next.clone()])),
            ("zip", [first, second]) if callee.path.is_some_and(|path| path.contains("iter::")) => {
                return self
                    .iterate(first.clone())
                    .and_then(|first| Ok(Adapter::Zip.of([first, self.iterate(second.clone())?])));
            }
            ("identity" | "black_box", [value]) => return Ok(value.clone()),
            ("from" | "try_from", [value]) => return self.conversion(name == "try_from", value.clone(), callee),
            ("swap", [a, b]) => {
                let (a, b) = (target(self, a)?, target(self, b)?);
                return self.swap(&a, &b).map(|()| Value::UNIT);
            }
            ("replace", [place, value]) if depth.is_some() => {
                return target(self, place).and_then(|place| self.replace(place, value.clone()));
            }
            ("take", [place]) if depth.is_some() => {
                let (place, default) = (target(self, place)?, self.default_result(callee)?);
                return self.replace(place, default);
            }
            _ => {}
        }
        if let Some(value) = self.constructor(name, &args, callee)? {
            return Ok(value);
        }
        let (receiver, args) = args.split_first().ok_or_else(|| self.unknown_method(name))?;
        let place = self.target(receiver.clone())?;
        let callee = &Callee { marked: None, result: callee.result.clone(), ..*callee };
        let call = Call { name, this: place.clone(), place, by_ref: receiver.is_reference(), args, callee };
        self.library_method(&call)?.ok_or_else(|| self.unknown_method(name))
    }

    /// A clone of `value`, which is the value itself, unless some `Clone` in it is written by hand.
    fn derived_clone(&mut self, value: Value) -> Flow {
        let parts = match &value {
            Value::Node(Kind::Variant(Nominal { declaration, .. }, _), _)
                if !declaration.derived.contains(&"clone") =>
            {
                return Err(self.refuse(format!(
                    "a device calls the hand-written `Clone` of `{}` only if its impl is marked `#[device]`, and only by \
                     `clone` on that type itself; derive it, or use `copied` or `*`",
                    declaration.name
                )));
            }
            Value::Node(_, fields) => fields.clone(),
            Value::Choice(_, options) => options.iter().map(|(_, option)| option.clone()).collect(),
            Value::Stored(cell) if self.array_len(&Place::Cell(*cell, None))? > 0 => {
                let first = self.b.usize(0);
                vec![self.element(&Place::Cell(*cell, None), first).and_then(|first| self.load(&first))?]
            }
            Value::Stored(_) | Value::Scalar(_) | Value::Ref(_) => Vec::new(),
        };
        parts.into_iter().try_for_each(|part| self.derived_clone(part).map(drop))?;
        Ok(value)
    }

    fn swap(&mut self, a: &Place, b: &Place) -> Flow<()> {
        let (x, y) = (self.load(a)?, self.load(b)?);
        self.store(a, y)?;
        self.store(b, x)
    }

    fn replace(&mut self, place: Place, value: Value) -> Flow {
        let (place, old) = (self.mutable(place.clone())?, self.load(&place)?);
        self.store(&place, value).map(|()| old)
    }

    /// Calls a closure that std's method was given.
    fn invoke<const N: usize>(&mut self, closure: &Value, args: [Value; N]) -> Flow {
        self.apply(&Place::Temp(closure.clone()), args.into())
    }

    /// Calls a predicate.
    fn ask(&mut self, predicate: &Place, arg: Value) -> Flow<ir::Value> {
        let answer = self.apply(predicate, vec![arg])?;
        self.scalar(&answer)
    }

    /// The arguments, if all are scalars.
    fn scalar_args(&mut self, call: &Call<'_>) -> Flow<Option<Vec<ir::Value>>> {
        let mut scalars = Vec::new();
        for arg in call.args {
            let place = self.target(arg.clone())?;
            let Form::Scalar(_) = self.form(&place)? else { return Ok(None) };
            scalars.push(self.load_scalar(&place)?);
        }
        Ok(Some(scalars))
    }

    /// The default value of the callee's result type.
    fn default_result(&mut self, callee: &Callee) -> Flow {
        match self.result_type(callee)? {
            Type::Scalar(ty) => Ok(self.b.constant(ty, 0).into()),
            _ => Err(self
                .refuse("for a type that is no number, write `Default::default()` out, with `unwrap_or` or `replace`")),
        }
    }

    fn result_type(&self, callee: &Callee) -> Flow<Type> {
        let reason = "a device needs to know the type of this result; make it `DeviceCopy`, in generic code by a bound";
        callee.result.clone().ok_or_else(|| self.refuse(reason))
    }
}
