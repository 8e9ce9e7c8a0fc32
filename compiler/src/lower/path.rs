//! Place expressions: the way from a variable through fields, indices and dereferences.

use super::expr::field_position;
use super::pattern::bindings;
use super::place::{Form, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::facts::{Fact, TypeKey};
use crate::syntax::{Binding, Expr, Pat, Slot};

/// What a place is wanted for, which chooses between `Index` and `IndexMut`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    Write,
}

/// How many references the type of this name starts with.
pub(super) fn reference_depth(type_name: &str) -> usize {
    type_name.strip_prefix('&').map_or(0, |target| 1 + reference_depth(target.strip_prefix("mut ").unwrap_or(target)))
}

impl Lowerer<'_> {
    pub(super) fn place(&mut self, expr: &'static Expr) -> Flow<Place> {
        self.place_for(Purpose::Read, expr)
    }

    pub(super) fn place_for(&mut self, purpose: Purpose, expr: &'static Expr) -> Flow<Place> {
        match *expr {
            Expr::At(line, inner) => self.at(line, |cx| cx.place_for(purpose, inner)),
            Expr::In(file, inner) => self.in_file(file, |cx| cx.place_for(purpose, inner)),
            Expr::Local(local) => self.frame().locals.get(&local).cloned().ok_or(Stop::Diverged),
            Expr::Deref(inner, slot) => self.place_for(purpose, inner).and_then(|place| self.star(place, slot)),
            Expr::Discard => Ok(Place::Cell(self.cells.add(None), None)),
            Expr::Field(base, name) => {
                let base = self.place_for(purpose, base).and_then(|base| self.settle(base))?;
                let k = match self.form(&base)? {
                    Form::Node(Kind::Tuple) => name.parse().ok(),
                    Form::Node(Kind::Variant(nominal, _)) => field_position(nominal, 0, name),
                    _ => None,
                };
                let k = k.ok_or_else(|| self.refuse(format!("a device cannot reach `{name}` through `Deref`")))?;
                self.field(&base, 0, k)
            }
            Expr::Index(base, index, slots) => {
                let base = self.place_for(purpose, base).and_then(|base| self.settle(base))?;
                let index = self.expr(index)?;
                let is_by_own_type = matches!(self.key(&index)?, TypeKey::Nominal(_));
                match self.form(&base)? {
                    Form::Array(_) | Form::Slice if !is_by_own_type => self.index_slice(&base, &index),
                    Form::Node(Kind::Grid(axes)) => self.index_grid(&base, axes, &index),
                    _ => {
                        let (method, base) = match purpose {
                            Purpose::Read => ("index", base),
                            Purpose::Write => ("index_mut", self.mutable(base)?),
                        };
                        let slot = slots.map(|slots| slots[purpose as usize]);
                        let element = self.call_overload(method, vec![Value::reference(base), index], slot)?;
                        self.deref(Place::Temp(element))
                    }
                }
            }
            _ => self.expr(expr).map(Place::Temp),
        }
    }

    /// The place that `pats` are matched against.
    pub(super) fn scrutinee(
        &mut self,
        expr: &'static Expr,
        pats: impl IntoIterator<Item = &'static Pat>,
    ) -> Flow<Place> {
        let mut variables = Vec::new();
        pats.into_iter().for_each(|pat| bindings(pat, &mut variables));
        if variables.iter().any(|(_, binding)| *binding == Binding::MutableReference) {
            return self.place_for(Purpose::Write, expr).and_then(|place| self.mutable(place));
        }
        self.place(expr)
    }

    /// `*operand`, given the slot of the operand's type.
    fn star(&mut self, operand: Place, slot: Slot) -> Flow<Place> {
        let ty = self.fact(slot, |fact| if let Fact::TypeName(name) = fact { Some(*name) } else { None })?;
        let depth = reference_depth(ty);
        let target = self.deref_to(operand.clone(), depth.saturating_sub(1))?;
        match self.form(&target)? {
            Form::Node(Kind::Variant(..)) if depth == 0 => {
                Err(self.refuse(format!("a device cannot call `Deref` for `{ty}`; name the field instead")))
            }
            // The inner reference has stood for the outer one, and is itself the result.
            form if form != Form::Ref && depth > 1 && !ty.starts_with("&mut ") => Ok(operand),
            _ => Ok(target),
        }
    }

    /// What `reference` leads to, whose type starts with `depth` references. Any more are those that a coercion removed.
    pub(super) fn deref_to(&mut self, reference: Place, depth: usize) -> Flow<Place> {
        self.deref(reference).and_then(|target| self.at_depth(target, depth))
    }

    /// Follows references until at most `depth` of them are left.
    pub(super) fn at_depth(&mut self, place: Place, depth: usize) -> Flow<Place> {
        if depth == 0 {
            return self.settle(place);
        }
        let inner = (0..depth).try_fold(place.clone(), |place, _| self.deref(place))?;
        if self.form(&inner)? == Form::Ref { self.deref_to(place, depth) } else { Ok(place) }
    }

    pub(super) fn reborrow(&mut self, value: Value) -> Flow {
        if value.is_reference() { self.target(value).map(Value::reference) } else { Ok(value) }
    }

    /// Assigns to a place, or to a tuple or array of places.
    pub(super) fn destructure(&mut self, target: &'static Expr, value: Value) -> Flow {
        match *target {
            Expr::Tuple(targets) | Expr::Array(targets) => {
                let whole = self.target(value)?;
                for (k, part) in targets.iter().enumerate() {
                    let index = self.b.usize(k);
                    let is_tuple = matches!(target, Expr::Tuple(_));
                    let place = if is_tuple { self.field(&whole, 0, k)? } else { self.element(&whole, index)? };
                    let value = self.load(&place)?;
                    self.destructure(part, value)?;
                }
            }
            _ => self.place_for(Purpose::Write, target).and_then(|place| self.store(&place, value))?,
        }
        Ok(Value::UNIT)
    }
}
