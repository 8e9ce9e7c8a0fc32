//! Expressions and statements.

use std::rc::Rc;

use super::control::JoinId;
use super::path::Purpose;
use super::pattern::ways;
use super::place::Place;
use super::value::{Code, Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::facts::{Constant, Fact};
use crate::failure::Location;
use crate::ir;
use crate::syntax::{Arm, Closure, Expr, Label, Limit, Literal, Pat, Slot, Stmt};
use crate::types::{Nominal, Scalar};

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, expr: &'static Expr) -> Flow {
        let value = self.evaluate(expr)?;
        if let Value::Scalar(scalar) = value
            && self.b.ty(scalar) == Scalar::F64
            && self.b.f.constant(scalar).is_none()
        {
            self.b.f.first_f64.get_or_insert(self.location);
        }
        Ok(value)
    }

    pub(super) fn exprs(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Value>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn scalar_expr(&mut self, expr: &'static Expr) -> Flow<ir::Value> {
        let value = self.expr(expr)?;
        self.scalar(&value)
    }

    fn optional(&mut self, expr: Option<&'static Expr>) -> Flow {
        expr.map_or(Ok(Value::UNIT), |expr| self.expr(expr))
    }

    pub(super) fn at<T>(&mut self, line: u32, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.located(Location { line, ..self.location }, lower)
    }

    pub(super) fn in_file<T>(&mut self, file: &'static str, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.located(Location { file, ..self.location }, lower)
    }

    fn located<T>(&mut self, location: Location, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = self.location;
        if !self.frame().tracks_caller {
            self.location = location;
        }
        let result = lower(self);
        self.location = outer;
        result
    }

    fn evaluate(&mut self, expr: &'static Expr) -> Flow {
        match *expr {
            Expr::At(line, inner) => self.at(line, |cx| cx.expr(inner)),
            Expr::In(file, inner) => self.in_file(file, |cx| cx.expr(inner)),
            Expr::Int(number, literal) => self.integer_literal(number.into(), literal),
            Expr::Float(text, Literal::Inferred(slot) | Literal::Cast(slot)) => {
                self.scalar_fact(slot).and_then(|ty| self.float_literal(text, ty))
            }
            Expr::Bool(truth) => Ok(self.b.bool(truth).into()),
            Expr::Text(text) => Ok(Value::Node(Kind::Text(text), Vec::new())),
            Expr::Constant(slot) => self.constant(slot),
            Expr::None => Ok(Value::NONE),
            Expr::Local(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(..) | Expr::Discard => {
                self.place(expr).and_then(|place| self.load(&place))
            }
            Expr::Tuple(fields) => self.exprs(fields).map(Value::tuple),
            Expr::Array(elements) => self.exprs(elements).and_then(|elements| self.array(elements)),
            Expr::Repeat(element, slot) => self.repeat(element, slot),
            Expr::Construct(slot, name, fields, rest) => self.construct(slot, name, fields, rest),
            Expr::Range(start, end, limit) => self.range(start, end, limit),
            Expr::Borrow(inner) => self.place(inner).and_then(|place| self.borrow(place)),
            Expr::BorrowMut(inner) => {
                self.place_for(Purpose::Write, inner).and_then(|place| self.mutable(place)).map(Value::reference)
            }

            Expr::Cast(inner, slot) => self.cast(inner, slot),
            Expr::Neg(inner, slot) => self.negate(inner, slot),
            Expr::Not(inner, slot) => self.expr(inner).and_then(|value| self.inverted(value, slot)),
            Expr::Binary(op, left, right, slot) => self.binary_expr(op, left, right, slot),
            Expr::And(left, right) => {
                self.scalar_expr(left).and_then(|left| self.and_then(left, |cx| cx.scalar_expr(right))).map(Into::into)
            }
            Expr::Or(left, right) => {
                self.scalar_expr(left).and_then(|left| self.or_else(left, |cx| cx.scalar_expr(right))).map(Into::into)
            }
            Expr::Assign(left, right) => self.expr(right).and_then(|value| self.destructure(left, value)),
            Expr::AssignWith(op, left, right, slot) => self.assign_with(op, left, right, slot),
            Expr::Block(stmts, tail) => {
                stmts.iter().try_for_each(|stmt| self.stmt(stmt)).and_then(|()| self.optional(tail))
            }
            Expr::Labelled(label, body) => self.labelled(|cx, end| {
                cx.frame().labels.insert(label, (end, None));
                cx.expr(body)
            }),
            Expr::If(condition, then, otherwise) => self.if_expr(condition, then, otherwise),
            Expr::Let(..) => Err(self.bug("`let` stands outside a condition")),
            Expr::Match(scrutinee, arms) => self.match_expr(scrutinee, arms),
            Expr::Loop(label, body) => self.looping(|cx, end| cx.loop_body(label, end, body)),
            Expr::While(label, condition, body) => self.looping(|cx, end| {
                cx.condition(condition, end)?;
                cx.loop_body(label, end, body)
            }),
            Expr::For(label, pat, iterable, body) => self.for_expr(label, pat, iterable, body),
            Expr::Break(label, value) => self.optional(value).and_then(|value| {
                let (end, _) = self.targets(label)?;
                self.jump(end, value)
            }),
            Expr::Continue(label) => {
                self.targets(label).and_then(|(end, next)| self.jump(next.unwrap_or(end), Value::UNIT))
            }
            Expr::Return(value) => self.optional(value).and_then(|value| self.leave(value)),
            Expr::Try(inner, slot) => self.expr(inner).and_then(|value| self.question_mark(value, slot)),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Apply(callee, args) => self.apply_expr(callee, args),
            Expr::Call(slot, args) => self.call(slot, args),
            Expr::Method(name, slot, args) => self.method(name, slot, args),
            Expr::Import(name, args) => self.import(name, args),
            Expr::Assert(assert) => self.assert(assert),
            Expr::Panic(opening, ref message) => self.panic(opening, message.as_ref()),
            Expr::Print(stream, ref format) => self.print(stream, format),
        }
    }

    pub(super) fn integer_literal(&mut self, number: i128, literal: Literal) -> Flow {
        let ty = match literal {
            Literal::Inferred(slot) => self.scalar_fact(slot)?,
            Literal::Cast(slot) => Some(self.scalar_fact(slot)?).filter(|ty| ty.is_integer()).unwrap_or(Scalar::I32),
        };
        Ok(self.b.number(ty, number).into())
    }

    pub(super) fn float_literal(&mut self, text: &str, ty: Scalar) -> Flow {
        let constant = match ty {
            Scalar::F32 => text.parse().map(|x: f32| self.b.constant(Scalar::F32, x.to_bits().into())),
            _ => text.parse().map(|x: f64| self.b.constant(Scalar::F64, x.to_bits())),
        };
        constant.map(Value::Scalar).map_err(|_| self.bug("a float literal does not parse"))
    }

    fn constant(&mut self, slot: Slot) -> Flow {
        let instance = self.frame().instance.clone();
        let key = (Rc::as_ptr(&instance), slot);
        if let Some(table) = self.tables.get(&key) {
            return Ok(table.clone());
        }
        let Some(Fact::Constant(constant)) = instance.facts.get(slot) else { return Err(self.bug("no constant")) };
        let value = self.constant_value(constant)?;
        if let Value::Stored(_) = value {
            self.tables.insert(key, value.clone());
        }
        Ok(value)
    }

    fn constant_value(&mut self, constant: &Constant) -> Flow {
        match constant {
            Constant::Data(ty, leaves) => self.constant_data(ty, leaves),
            Constant::Reference(inner) => self.constant_value(inner).map(Value::borrowed),
            Constant::Text(text) => Ok(Value::Node(Kind::Text(text), Vec::new())),
            Constant::Function(item) => Ok(Value::Node(Kind::Function(*item), Vec::new())),
            Constant::Unit(nominal, k) if nominal.declaration.variants[*k].fields.is_empty() => {
                Ok(Value::Node(Kind::Variant(*nominal, *k), Vec::new()))
            }
            &Constant::Unit(Nominal { declaration: &crate::types::Declaration { name, .. }, .. }, _)
            | &Constant::Unsupported(name) => Err(self.refuse(format!(
                "a device cannot hold this constant of type `{name}`; derive `DeviceCopy` for the type, \
                 and in generic code add that bound"
            ))),
        }
    }

    fn repeat(&mut self, element: &'static Expr, slot: Slot) -> Flow {
        let len = self.fact(slot, |fact| if let Fact::Length(len) = fact { Some(*len) } else { None })?;
        Ok(Value::Node(Kind::Repeat(len), vec![self.expr(element)?]))
    }

    /// The position of the variant called `name`. A struct has one, whatever it is called here.
    pub(super) fn variant_named(&self, nominal: Nominal, name: &str) -> Flow<usize> {
        let declaration = nominal.declaration;
        let found = declaration.variants.iter().position(|variant| variant.name == name || !declaration.is_enum);
        found.ok_or_else(|| {
            self.refuse(format!(
                "`{}` has no variant `{name}`; in device code, call a variant by its own name, write a constant in \
                 capitals, and start a function's name in lower case",
                declaration.name
            ))
        })
    }

    fn construct(
        &mut self,
        slot: Slot,
        name: &str,
        given: &'static [(&str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow {
        let nominal = self.fact(slot, |fact| if let Fact::Nominal(nominal) = fact { Some(*nominal) } else { None })?;
        let variant = self.variant_named(nominal, name)?;
        let is_call = given.first().is_some_and(|(field, _)| *field == "0");
        if is_call && name != "Self" && name != nominal.declaration.variants[variant].name {
            return Err(self.refuse(format!(
                "device code takes `{name}` for a constructor; call a struct by its own name, and start a function's \
                 name in lower case"
            )));
        }
        let mut fields = vec![None; nominal.declaration.variants[variant].fields.len()];
        for (field, expr) in given {
            let k = field_position(nominal, variant, field).ok_or_else(|| self.bug("a field is unknown"))?;
            fields[k] = Some(self.expr(expr)?);
        }
        let rest = rest.map(|rest| self.place(rest).and_then(|rest| self.settle(rest))).transpose()?;
        let fields = fields.into_iter().enumerate().map(|(k, field)| match (field, &rest) {
            (Some(field), _) => Ok(field),
            (None, Some(rest)) => self.load_field(rest, variant, k),
            (None, None) => Err(self.bug("a field is missing")),
        });
        Ok(Value::Node(Kind::Variant(nominal, variant), fields.collect::<Flow<_>>()?))
    }

    fn range(&mut self, start: Option<&'static Expr>, end: Option<&'static Expr>, limit: Limit) -> Flow {
        let ends = start.into_iter().chain(end).map(|end| self.expr(end)).collect::<Flow<Vec<_>>>()?;
        let kind = match (ends.len(), limit) {
            (2, Limit::Open) => Kind::Variant(Nominal::RANGE, 0),
            _ => Kind::Range { start: start.is_some(), end: end.map(|_| limit) },
        };
        Ok(Value::Node(kind, ends))
    }

    fn stmt(&mut self, stmt: &'static Stmt) -> Flow<()> {
        match stmt {
            Stmt::Expr(expr) => self.place(expr).map(drop),
            Stmt::Declare(locals) => {
                for &local in *locals {
                    let cell = Place::Cell(self.cells.add(None), None);
                    self.frame().locals.insert(local, cell);
                }
                Ok(())
            }
            Stmt::Let(pat, init, otherwise) => {
                let place = self.scrutinee(init, [pat])?;
                if let Some(otherwise) = otherwise {
                    let matches = self.test(pat, &place)?;
                    let fails = self.b.not(matches);
                    self.when(fails, |cx| cx.expr(otherwise).map(drop))?;
                }
                self.bind(pat, place)
            }
        }
    }

    /// Goes on where a condition holds, with the variables of its `let`s bound, and else jumps to `fail`.
    fn condition(&mut self, condition: &'static Expr, fail: JoinId) -> Flow<()> {
        match *condition {
            Expr::At(line, inner) => self.at(line, |cx| cx.condition(inner, fail)),
            Expr::In(file, inner) => self.in_file(file, |cx| cx.condition(inner, fail)),
            Expr::And(left, right) => self.condition(left, fail).and_then(|()| self.condition(right, fail)),
            Expr::Let(pat, scrutinee) => {
                let place = self.scrutinee(scrutinee, [pat])?;
                let matches = self.test(pat, &place)?;
                self.jump_unless(matches, fail)?;
                self.bind(pat, place)
            }
            _ => self.scalar_expr(condition).and_then(|holds| self.jump_unless(holds, fail)),
        }
    }

    fn if_expr(&mut self, condition: &'static Expr, then: &'static Expr, otherwise: Option<&'static Expr>) -> Flow {
        if has_let(condition) {
            let then = |cx: &mut Self, fail| cx.condition(condition, fail).and_then(|()| cx.expr(then));
            return self.attempt(then, |cx| cx.optional(otherwise));
        }
        let holds = self.scalar_expr(condition)?;
        self.branch(holds, |cx| cx.expr(then), |cx| cx.optional(otherwise))
    }

    fn match_expr(&mut self, scrutinee: &'static Expr, arms: &'static [Arm]) -> Flow {
        let place = self.scrutinee(scrutinee, arms.iter().map(|arm| &arm.pat))?;
        // The arms must agree on one value, even if another work-item writes it meanwhile.
        let tested = match place {
            Place::Memory(super::place::Layout { ty: crate::types::Type::Scalar(_), .. }, _) => {
                Place::Temp(self.load(&place)?)
            }
            _ => place.clone(),
        };
        self.labelled(|cx, end| {
            let (last, arms) = arms.split_last().ok_or(Stop::Diverged)?;
            for arm in arms {
                // A guard is tried again for each alternative that matches.
                for way in if arm.guard.is_some() { ways(&arm.pat) } else { vec![Vec::new()] } {
                    cx.choices = way;
                    let matches = cx.test(&arm.pat, &tested)?;
                    cx.when(matches, |cx| {
                        cx.bind(&arm.pat, place.clone())?;
                        cx.choices.clear();
                        let body = |cx: &mut Self, next| {
                            arm.guard.iter().try_for_each(|guard| cx.condition(guard, next))?;
                            cx.expr(&arm.body).and_then(|value| cx.jump(end, value))
                        };
                        cx.labelled(body).map(drop)
                    })?;
                }
            }
            cx.choices.clear();
            // Rustc has proved that the arms without a guard cover everything.
            if last.guard.is_some() {
                return Err(Stop::Diverged);
            }
            cx.bind(&last.pat, place.clone())?;
            cx.expr(&last.body)
        })
    }

    fn targets(&mut self, label: Label) -> Flow<(JoinId, Option<JoinId>)> {
        let targets = self.frame().labels.get(&label).copied();
        targets.ok_or_else(|| self.refuse("a device cannot jump from a loop's condition"))
    }

    fn loop_body(&mut self, label: Label, end: JoinId, body: &'static Expr) -> Flow<()> {
        let body = |cx: &mut Self, next| {
            cx.frame().labels.insert(label, (end, Some(next)));
            let result = cx.expr(body);
            cx.frame().labels.remove(&label);
            result
        };
        self.labelled(body).map(drop)
    }

    fn for_expr(&mut self, label: Label, pat: &'static Pat, iterable: &'static Expr, body: &'static Expr) -> Flow {
        let iterable = self.expr(iterable)?;
        let iterator = self.iterate(iterable)?;
        let iterator = self.spill(iterator)?;
        self.looping(|cx, end| {
            let item = cx.next(&iterator, end)?;
            cx.bind(pat, Place::Temp(item))?;
            cx.loop_body(label, end, body)
        })
    }

    pub(super) fn leave<T>(&mut self, value: Value) -> Flow<T> {
        let exit = self.frame().exit;
        self.jump(exit, value)
    }

    fn closure(&mut self, syntax: &'static Closure) -> Flow {
        let mut captures = Vec::new();
        for local in syntax.captures {
            let place = self.frame().locals.get(local).cloned().ok_or(Stop::Diverged)?;
            captures.push(match place {
                _ if syntax.by_move => self.load(&place)?,
                // A closure that is stored keeps a copy of a temporary that it refers to, but only the name of a cell.
                Place::Temp(Value::Stored(array)) => Value::reference(Place::Cell(array, None)),
                _ => Value::reference(place),
            });
        }
        Ok(Value::Node(Kind::Closure(Code { syntax, instance: self.frame().instance.clone() }), captures))
    }
}

pub(super) fn field_position(nominal: Nominal, variant: usize, name: &str) -> Option<usize> {
    nominal.declaration.variants[variant].fields.iter().position(|field| *field == name)
}

fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::At(_, inner) | Expr::In(_, inner) => has_let(inner),
        Expr::And(left, right) => has_let(left) || has_let(right),
        other => matches!(other, Expr::Let(..)),
    }
}
