//! The methods of `Option`, `Result` and `bool`, and the `?` operator.

use super::{Adapter, Call};
use crate::facts::Fact;
use crate::failure::Kind as Check;
use crate::ir;
use crate::lower::message::Message;
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::syntax::Slot;
use crate::types::Nominal;

/// An `Option` or a `Result` in a place.
struct Outcome<'a> {
    place: &'a Place,
    is_option: bool,
}

impl Outcome<'_> {
    /// The positions of `Some` and `None`, or of `Ok` and `Err`.
    fn variants(&self) -> (usize, usize) {
        if self.is_option { (1, 0) } else { (0, 1) }
    }

    fn good(&self, value: Value) -> Value {
        if self.is_option { Value::some(value) } else { Value::ok(value) }
    }

    /// `None`, or `Err` of the one value in `error`.
    fn bad(&self, mut error: Vec<Value>) -> Value {
        error.pop().map_or(Value::NONE, Value::err)
    }
}

impl Lowerer<'_> {
    /// Branches on an outcome. `bad` gets the error, or nothing for `None`.
    fn split(
        &mut self,
        outcome: &Outcome<'_>,
        good: impl FnOnce(&mut Self, Value) -> Flow,
        bad: impl FnOnce(&mut Self, Vec<Value>) -> Flow,
    ) -> Flow {
        let (place, (good_variant, bad_variant)) = (outcome.place, outcome.variants());
        let is_good = self.is_variant(place, good_variant)?;
        self.branch(
            is_good,
            |cx| cx.load_field(place, good_variant, 0).and_then(|value| good(cx, value)),
            |cx| {
                let error = if outcome.is_option { Vec::new() } else { vec![cx.load_field(place, bad_variant, 0)?] };
                bad(cx, error)
            },
        )
    }

    /// The payload of an `Option`; for `None`, what `none` gives.
    pub(super) fn payload_or(&mut self, option: Value, none: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let place = self.target(option)?;
        self.split(&Outcome { place: &place, is_option: true }, |_, value| Ok(value), |cx, _| none(cx))
    }

    pub(in crate::lower) fn question_mark(&mut self, value: Value, slot: Slot) -> Flow {
        let place = self.target(value)?;
        let is_option =
            matches!(self.form(&place)?, Form::Node(Kind::Variant(nominal, _)) if nominal == Nominal::OPTION);
        let outcome = Outcome { place: &place, is_option };
        let instance = self.frame().instance.clone();
        self.split(
            &outcome,
            |_, value| Ok(value),
            |cx, mut error| {
                if let (Some(Fact::Conversion(Some(from))), [error]) = (instance.facts.get(slot), &mut error[..]) {
                    *error = cx.conversion(false, error.clone(), from)?;
                }
                cx.leave(outcome.bad(error))
            },
        )
    }

    pub(super) fn option_method(&mut self, nominal: Nominal, call: &Call<'_>) -> Flow<Option<Value>> {
        let is_option = nominal == Nominal::OPTION;
        let this = &Outcome { place: &call.this, is_option };
        let apply = |cx: &mut Self, f: &Value, args| cx.apply(&Place::Temp(f.clone()), args);
        let same = |_: &mut Self, value| Ok(value);
        let still_good = |_: &mut Self, value| Ok(this.good(value));
        let still_bad = |_: &mut Self, error| Ok(this.bad(error));
        let (yes, no) = (Value::from(self.b.bool(true)), Value::from(self.b.bool(false)));
        match (call.name, call.args, is_option) {
            ("is_some", [], true) | ("is_err", [], false) => self.is_variant(&call.this, 1).map(Into::into),
            ("is_none", [], true) | ("is_ok", [], false) => self.is_variant(&call.this, 0).map(Into::into),
            ("is_some_and", [f], true) | ("is_ok_and", [f], false) => {
                self.split(this, |cx, value| cx.invoke(f, [value]), |_, _| Ok(no))
            }
            ("is_none_or", [f], true) => self.split(this, |cx, value| cx.invoke(f, [value]), |_, _| Ok(yes)),
            ("is_err_and", [f], false) => self.split(this, |_, _| Ok(no), |cx, error| apply(cx, f, error)),
            ("unwrap", [], _) | ("expect", [_], _) => {
                self.split(this, same, |cx, error| cx.unwrap_failed(call, &error))
            }
            ("get_or_insert" | "get_or_insert_with", [value], true) => {
                let (place, is_none) = (self.mutable(call.place.clone())?, self.is_variant(&call.this, 0)?);
                self.when(is_none, |cx| {
                    let value = if call.name.ends_with("with") { cx.invoke(value, [])? } else { value.clone() };
                    cx.store(&place, Value::some(value))
                })?;
                self.field(&place, 1, 0).map(Value::reference)
            }
            ("unwrap_or", [other], _) => self.split(this, same, |_, _| Ok(other.clone())),
            ("unwrap_or_else", [f], _) => self.split(this, same, |cx, error| apply(cx, f, error)),
            ("unwrap_or_default", [], _) => self.split(this, same, |cx, _| cx.default_result(call.callee)),
            ("map", [f], _) => self.split(this, |cx, value| cx.invoke(f, [value]).map(|x| this.good(x)), still_bad),
            ("map_err", [f], false) => self.split(this, still_good, |cx, error| apply(cx, f, error).map(Value::err)),
            ("map_or", [other, f], _) => self.split(this, |cx, value| cx.invoke(f, [value]), |_, _| Ok(other.clone())),
            ("map_or_else", [other, f], _) => {
                self.split(this, |cx, value| cx.invoke(f, [value]), |cx, error| apply(cx, other, error))
            }
            ("and", [other], _) => self.split(this, |_, _| Ok(other.clone()), still_bad),
            ("and_then", [f], _) => self.split(this, |cx, value| cx.invoke(f, [value]), still_bad),
            ("or", [other], _) => self.split(this, still_good, |_, _| Ok(other.clone())),
            ("or_else", [f], _) => self.split(this, still_good, |cx, error| apply(cx, f, error)),
            ("copied", [], _) => {
                self.split(this, |cx, value| cx.copied(value).map(|value| this.good(value)), still_bad)
            }
            ("cloned", [], _) => {
                self.split(this, |cx, value| cx.cloned(value).map(|value| this.good(value)), still_bad)
            }
            ("ok", [], false) => self.split(this, |_, value| Ok(Value::some(value)), |_, _| Ok(Value::NONE)),
            ("err", [], false) => self.split(this, |_, _| Ok(Value::NONE), |_, mut e| Ok(Value::some(e.remove(0)))),
            ("ok_or", [error], true) => self.split(this, |_, x| Ok(Value::ok(x)), |_, _| Ok(Value::err(error.clone()))),
            ("ok_or_else", [f], true) => {
                self.split(this, |_, x| Ok(Value::ok(x)), |cx, _| cx.invoke(f, []).map(Value::err))
            }
            ("iter" | "iter_mut", [], _) => self.iterate(Value::reference(call.place.clone())),
            ("into_iter", [], _) if call.by_ref => self.iterate(Value::reference(call.place.clone())),
            ("into_iter", [], _) => self.load(&call.this).and_then(|this| self.iterate(this)),
            ("flatten", [], _) => self.split(this, same, still_bad),
            ("filter", [f], true) => {
                let keep = |cx: &mut Self, value: Value| {
                    let keeps = cx.ask(&Place::Temp(f.clone()), value.clone().borrowed())?;
                    Ok(cx.some_if(keeps, value))
                };
                self.split(this, keep, still_bad)
            }
            ("zip" | "xor", [other], true) => {
                let other = &Outcome { place: &self.target(other.clone())?, is_option };
                let is_zip = call.name == "zip";
                let with_first = |cx: &mut Self, a: Value| {
                    let both = |_: &mut Self, b| {
                        Ok(if is_zip { Value::some(Value::tuple([a.clone(), b])) } else { Value::NONE })
                    };
                    cx.split(other, both, |_, _| Ok(if is_zip { Value::NONE } else { Value::some(a.clone()) }))
                };
                self.split(this, with_first, |cx, _| if is_zip { Ok(Value::NONE) } else { cx.load(other.place) })
            }
            ("take", [], true) => self.replace(call.place.clone(), Value::NONE),
            ("replace", [value], true) => self.replace(call.place.clone(), Value::some(value.clone())),
            ("as_ref" | "as_mut", [], _) => {
                let (place, (good, bad)) = (&call.place, this.variants());
                let borrow = |cx: &mut Self, variant| cx.field(place, variant, 0).map(Value::reference);
                let otherwise =
                    |cx: &mut Self, _| if is_option { Ok(Value::NONE) } else { borrow(cx, bad).map(Value::err) };
                self.split(this, |cx, _| borrow(cx, good).map(|value| this.good(value)), otherwise)
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// The value of a `Some` or an `Ok`, or a reference to it, as an iterator.
    pub(super) fn at_most_once(&mut self, place: &Place, is_option: bool, by_ref: bool) -> Flow {
        let outcome = &Outcome { place, is_option };
        let some = |cx: &mut Self, value| {
            Ok(Value::some(if by_ref { Value::reference(cx.field(place, outcome.variants().0, 0)?) } else { value }))
        };
        self.split(outcome, some, |_, _| Ok(Value::NONE)).map(|item| Adapter::Once.of([item]))
    }

    /// `*reference`
    pub(super) fn copied(&mut self, reference: Value) -> Flow {
        let place = self.deref(Place::Temp(reference))?;
        self.load(&place)
    }

    pub(super) fn cloned(&mut self, reference: Value) -> Flow {
        self.copied(reference).and_then(|value| self.derived_clone(value))
    }

    fn unwrap_failed(&mut self, call: &Call<'_>, error: &[Value]) -> Flow {
        let mut message = Message::default();
        match call.args {
            [text] => self.add_str(&mut message, text)?,
            _ if error.is_empty() => message.text("called `Option::unwrap()` on a `None` value"),
            _ => message.text("called `Result::unwrap()` on an `Err` value"),
        }
        if let Some(formatter) = call.callee.error.filter(|_| !error.is_empty()) {
            message.text(": ");
            self.add_formatted(&mut message, formatter, error)?;
        }
        self.fail(Check::Panic, message)
    }

    pub(super) fn bool_method(&mut self, holds: ir::Value, call: &Call<'_>) -> Flow<Option<Value>> {
        match (call.name, call.args) {
            ("then_some", [value]) => Ok(Some(self.some_if(holds, value.clone()))),
            ("then", [f]) => self.branch(holds, |cx| cx.invoke(f, []).map(Value::some), |_| Ok(Value::NONE)).map(Some),
            _ => Ok(None),
        }
    }
}
