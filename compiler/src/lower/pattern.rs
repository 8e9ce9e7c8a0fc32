//! Patterns. Matching is two steps: a test, which binds nothing, and where it holds, the binding.

use super::expr::field_position;
use super::place::{Form, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer};
use crate::ir::{self, Compare};
use crate::syntax::{Binding, Known, Limit, Local, Operator, Pat};
use crate::types::Type;

type Parts = Vec<(&'static Pat, Place)>;

fn is_rest(pat: &Pat) -> bool {
    matches!(pat, Pat::Rest | Pat::Bind(_, _, Some(Pat::Rest)))
}

/// The variables that `pat` binds, and how.
pub(super) fn bindings(pat: &Pat, found: &mut Vec<(Local, Binding)>) {
    match *pat {
        Pat::Bind(local, binding, inner) => {
            found.push((local, binding));
            inner.inspect(|inner| bindings(inner, found));
        }
        Pat::Reborrow(inner) | Pat::Deref(inner) | Pat::Or([inner, ..]) => bindings(inner, found),
        Pat::Tuple(pats) | Pat::Slice(pats) | Pat::Positional(_, pats) => {
            pats.iter().for_each(|pat| bindings(pat, found));
        }
        Pat::Named(_, fields) => fields.iter().for_each(|(_, pat)| bindings(pat, found)),
        _ => {}
    }
}

/// For some or-patterns, the one alternative that is being tried.
pub(super) type Choices = Vec<(&'static Pat, &'static Pat)>;

/// The ways in which `pat` can bind its variables, in the order in which a guard is tried on them.
pub(super) fn ways(pat: &'static Pat) -> Vec<Choices> {
    let mut variables = Vec::new();
    bindings(pat, &mut variables);
    let parts: Vec<_> = match *pat {
        Pat::Or(alternatives) if !variables.is_empty() => {
            let chosen = |each| ways(each).into_iter().map(move |way| [way, vec![(pat, each)]].concat());
            return alternatives.iter().flat_map(chosen).collect();
        }
        Pat::Bind(_, _, Some(inner)) | Pat::Reborrow(inner) | Pat::Deref(inner) => vec![inner],
        Pat::Tuple(pats) | Pat::Slice(pats) | Pat::Positional(_, pats) => pats.iter().collect(),
        Pat::Named(_, fields) => fields.iter().map(|(_, pat)| pat).collect(),
        _ => Vec::new(),
    };
    parts.into_iter().map(ways).fold(vec![Vec::new()], |earlier, later| {
        earlier.iter().flat_map(|first| later.iter().map(move |second| [&first[..], second].concat())).collect()
    })
}

impl Lowerer<'_> {
    /// The alternative that is being tried in the place of `pat`, or else `pat`.
    fn chosen_for(&self, pat: &'static Pat) -> &'static Pat {
        self.choices.iter().find(|(whole, _)| std::ptr::eq(*whole, pat)).map_or(pat, |(_, each)| self.chosen_for(each))
    }

    /// Whether the value at `place` matches.
    pub(super) fn test(&mut self, pat: &'static Pat, place: &Place) -> Flow<ir::Value> {
        let pat = self.chosen_for(pat);
        match *pat {
            Pat::Wild | Pat::Rest | Pat::Bind(_, _, None) => Ok(self.b.bool(true)),
            Pat::Bind(_, _, Some(inner)) | Pat::Reborrow(inner) | Pat::Deref(inner) => self.test(inner, place),
            Pat::Or(alternatives) => {
                let none = self.b.bool(false);
                alternatives.iter().try_fold(none, |any, pat| self.or_else(any, |cx| cx.test(pat, place)))
            }
            Pat::Value(ref known) => {
                let expected = self.known(known, place)?;
                self.same_structure(place.clone(), Place::Temp(expected), false)
            }
            Pat::Range(ref start, ref end, limit) => {
                let (value, mut holds) = (Value::reference(place.clone()), self.b.bool(true));
                let below = if limit == Limit::Open { Operator::Lt } else { Operator::Le };
                for (bound, op) in [(start, Operator::Ge), (end, below)] {
                    let Some(bound) = bound else { continue };
                    let (value, bound) = (self.scalar(&value)?, self.known(bound, place)?);
                    let bound = self.scalar(&bound)?;
                    let within = self.scalar_operator(op, value, bound)?;
                    holds = self.b.and(holds, within);
                }
                Ok(holds)
            }
            Pat::Tuple(_) | Pat::Slice(_) | Pat::Positional(..) | Pat::Named(..) => {
                let place = self.settle(place.clone())?;
                let fits = self.fits(pat, &place)?;
                self.and_then(fits, |cx| {
                    let (parts, all) = (cx.parts(pat, &place)?, cx.b.bool(true));
                    parts.iter().try_fold(all, |all, (pat, part)| cx.and_then(all, |cx| cx.test(pat, part)))
                })
            }
        }
    }

    fn known(&mut self, known: &'static Known, place: &Place) -> Flow {
        let place = self.settle(place.clone())?;
        match (known, self.form(&place)?) {
            (Known::Other(expr), _) => self.expr(expr),
            (Known::Int(number), Form::Scalar(ty)) => Ok(self.b.number(ty, *number).into()),
            (Known::Float(text), Form::Scalar(ty)) => self.float_literal(text, ty),
            _ => Err(self.bug("a number is matched against something else")),
        }
    }

    /// Whether the value has the pattern's variant or length.
    fn fits(&mut self, pat: &Pat, place: &Place) -> Flow<ir::Value> {
        match (pat, self.form(place)?) {
            (Pat::Slice(pats), _) => {
                let (len, rests) = (self.len(place)?, pats.iter().filter(|pat| is_rest(pat)).count());
                let needed = self.b.usize(pats.len() - rests);
                Ok(self.b.compare(if rests == 0 { Compare::Eq } else { Compare::Le }, needed, len))
            }
            (Pat::Positional(name, _) | Pat::Named(name, _), Form::Node(Kind::Variant(nominal, _))) => {
                let variant = self.variant_named(nominal, name)?;
                self.is_variant(place, variant)
            }
            (Pat::Tuple(_), _) => Ok(self.b.bool(true)),
            _ => Err(self.refuse("this pattern names no variant; in device code, write a constant in capitals")),
        }
    }

    /// The inner patterns, each with its part of a value that fits.
    fn parts(&mut self, pat: &'static Pat, place: &Place) -> Flow<Parts> {
        let (variant, count, pats) = match (pat, self.form(place)?) {
            (Pat::Slice(pats), _) => return self.slice_parts(pats, place),
            (Pat::Tuple(pats), _) => (0, self.tuple_len(place)?, pats),
            (Pat::Positional(name, pats), Form::Node(Kind::Variant(nominal, _))) => {
                let variant = self.variant_named(nominal, name)?;
                (variant, nominal.declaration.variants[variant].fields.len(), pats)
            }
            (Pat::Named(name, fields), Form::Node(Kind::Variant(nominal, _))) => {
                let variant = self.variant_named(nominal, name)?;
                let parts = fields.iter().map(|(field, pat)| {
                    let k = field_position(nominal, variant, field).ok_or_else(|| self.bug("a field is unknown"))?;
                    Ok((pat, self.field(place, variant, k)?))
                });
                return parts.collect();
            }
            _ => return Ok(Vec::new()),
        };
        let rest = pats.iter().position(is_rest).unwrap_or(pats.len());
        let positions = pats.iter().enumerate().filter(|(k, _)| *k != rest);
        positions
            .map(|(k, pat)| Ok((pat, self.field(place, variant, if k < rest { k } else { count + k - pats.len() })?)))
            .collect()
    }

    pub(super) fn tuple_len(&mut self, place: &Place) -> Flow<usize> {
        match place {
            Place::Memory(super::place::Layout { ty: Type::Record(record), .. }, _) => Ok(record.variants[0].len()),
            Place::Choice(_, options) => self.tuple_len(&options[0].1),
            _ => {
                let mut len = 0;
                while self.field_of(place, 0, len)?.is_some() {
                    len += 1;
                }
                Ok(len)
            }
        }
    }

    fn slice_parts(&mut self, pats: &'static [Pat], place: &Place) -> Flow<Parts> {
        let (len, rest) = (self.len(place)?, pats.iter().position(is_rest).unwrap_or(pats.len()));
        let mut parts = Vec::new();
        for (k, pat) in pats.iter().enumerate() {
            let (from_start, from_end) = (self.b.usize(k), self.b.usize(pats.len() - k));
            let part = if k == rest {
                let others = self.b.usize(pats.len() - 1);
                let len = self.b.sub(len, others);
                self.sub_slice(place, from_start, len)?
            } else {
                let index = if k < rest { from_start } else { self.b.sub(len, from_end) };
                self.element(place, index)?
            };
            parts.push((pat, part));
        }
        Ok(parts)
    }

    /// Binds the variables of a pattern that is known to match.
    pub(super) fn bind(&mut self, pat: &'static Pat, place: Place) -> Flow<()> {
        self.bind_as(pat, place, false)
    }

    /// `by_ref` is Rust's default binding mode: the pattern has looked through a reference.
    fn bind_as(&mut self, pat: &'static Pat, place: Place, by_ref: bool) -> Flow<()> {
        let pat = self.chosen_for(pat);
        match *pat {
            Pat::Wild | Pat::Rest | Pat::Value(_) | Pat::Range(..) => Ok(()),
            Pat::Bind(local, binding, inner) => {
                let value = match binding {
                    Binding::Mutable => self.load(&place)?,
                    Binding::Value if !by_ref => self.load(&place)?,
                    _ => Value::reference(place.clone()),
                };
                self.define(local, binding, value)?;
                inner.map_or(Ok(()), |inner| self.bind_as(inner, place, by_ref))
            }
            Pat::Reborrow(inner) => {
                let value = self.load(&place)?;
                let value = self.reborrow(value)?;
                self.bind(inner, Place::Temp(value))
            }
            Pat::Deref(inner) => self.deref(place).and_then(|place| self.bind(inner, place)),
            Pat::Or(alternatives) => self.bind_first(alternatives, &place, by_ref),
            Pat::Tuple(_) | Pat::Slice(_) | Pat::Positional(..) | Pat::Named(..) => {
                let by_ref = by_ref || self.form(&place)? == Form::Ref;
                let place = self.settle(place)?;
                let is_array = matches!(self.form(&place)?, Form::Array(_));
                for (pat, part) in self.parts(pat, &place)? {
                    // The rest of an array that is taken by value is an array of its own.
                    let part = match (&part, pat) {
                        (Place::Slice(_, len), Pat::Bind(_, Binding::Value | Binding::Mutable, _))
                            if is_array && !by_ref =>
                        {
                            let len = self.b.f.constant(*len).unwrap_or(0) as usize;
                            Place::Temp(self.load_array(&part, len)?)
                        }
                        _ => part,
                    };
                    self.bind_as(pat, part, by_ref)?;
                }
                Ok(())
            }
        }
    }

    fn define(&mut self, local: Local, binding: Binding, value: Value) -> Flow<()> {
        let place = if binding == Binding::Mutable { self.spill(value)? } else { Place::Temp(value) };
        self.frame().locals.insert(local, place);
        Ok(())
    }

    /// Binds by the first alternative that matches.
    fn bind_first(&mut self, alternatives: &'static [Pat], place: &Place, by_ref: bool) -> Flow<()> {
        let mut variables = Vec::new();
        alternatives.first().inspect(|first| bindings(first, &mut variables));
        let Some((last, others)) = alternatives.split_last().filter(|_| !variables.is_empty()) else { return Ok(()) };
        let values_of = |cx: &mut Self, pat| {
            cx.bind_as(pat, place.clone(), by_ref)?;
            let values = variables.iter().map(|(local, _)| {
                let place = cx.frame().locals[local].clone();
                cx.load(&place)
            });
            values.collect::<Flow<Vec<_>>>().map(Value::tuple)
        };
        let values = self.labelled(|cx, end| {
            for pat in others {
                let matches = cx.test(pat, place)?;
                cx.when(matches, |cx| values_of(cx, pat).and_then(|values| cx.jump(end, values)))?;
            }
            values_of(cx, last)
        })?;
        let values = Place::Temp(values);
        for (k, &(local, binding)) in variables.iter().enumerate() {
            let value = self.load_field(&values, 0, k)?;
            self.define(local, binding, value)?;
        }
        Ok(())
    }
}
