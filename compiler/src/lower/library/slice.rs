//! The methods of arrays, slices, buffers and views.

use super::{Adapter, Call, changes_receiver};
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare};
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, SMALL_ARRAY, Value};
use crate::lower::{Flow, Lowerer};

impl Lowerer<'_> {
    pub(super) fn slice_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let this = if changes_receiver(call.name) { self.mutable(call.place.clone())? } else { call.this.clone() };
        let (len, zero) = (self.len(&this)?, self.b.usize(0));
        let is_array = matches!(self.form(&this)?, Form::Array(_));
        // A place knows no mutability, so the two forms of a method are one.
        Ok(Some(match (call.name.trim_end_matches("_mut"), call.args) {
            ("len", []) => len.into(),
            ("is_empty", []) => self.b.compare(Compare::Eq, len, zero).into(),
            ("as_slice" | "as_mut_slice", []) => Value::reference(this),
            ("iter", []) => self.iterate(Value::reference(this))?,
            ("into_iter", []) => {
                let whole = if call.by_ref { Value::reference(this) } else { self.load(&this)? };
                self.iterate(whole)?
            }
            ("get" | "get_unchecked", [index]) => {
                let selection = self.selection(index, len)?;
                let select = |cx: &mut Self| cx.select_unchecked(&this, &selection).map(Value::reference);
                if call.name.starts_with("get_unchecked") {
                    select(self)?
                } else {
                    let is_within = self.is_within(&selection, len);
                    self.branch(is_within, |cx| select(cx).map(Value::some), |_| Ok(Value::NONE))?
                }
            }
            (name @ ("first" | "last" | "split_first" | "split_last"), []) => {
                let (has_any, last) = (self.b.lt(zero, len), self.b.binary_with(Binary::Sub, len, 1));
                let (index, rest) = if name.ends_with("first") { (zero, self.b.usize(1)) } else { (last, zero) };
                let some = |cx: &mut Self| {
                    let element = Value::reference(cx.element(&this, index)?);
                    if !name.starts_with("split") {
                        return Ok(Value::some(element));
                    }
                    Ok(Value::some(Value::tuple([element, Value::reference(cx.sub_slice(&this, rest, last)?)])))
                };
                self.branch(has_any, some, |_| Ok(Value::NONE))?
            }
            ("split_at", [middle]) => {
                let middle = self.scalar(middle)?;
                let (fits, rest) = (self.b.compare(Compare::Le, middle, len), self.b.sub(len, middle));
                self.check(fits, Check::Index, "mid > len", &[])?;
                let halves = [self.sub_slice(&this, zero, middle)?, self.sub_slice(&this, middle, rest)?];
                Value::tuple(halves.map(Value::reference))
            }
            (name @ ("chunks" | "chunks_exact" | "windows"), [size]) => self.pieces(name, &this, size)?,
            ("atomic", [index]) => Value::Node(Kind::Atomic, vec![Value::reference(self.index_slice(&this, index)?)]),
            ("swap", [a, b]) => {
                let (a, b) = (self.index_slice(&this, a)?, self.index_slice(&this, b)?);
                self.swap(&a, &b).map(|()| Value::UNIT)?
            }
            ("fill", [value]) => {
                let value = self.derived_clone(value.clone())?;
                self.counted(len, |cx, k| cx.element(&this, k).and_then(|element| cx.store(&element, value.clone())))?;
                Value::UNIT
            }
            ("reverse", []) => self.reverse(&this, zero, len)?,
            (name @ ("rotate_left" | "rotate_right"), [amount]) => {
                let (this, amount, is_left) = (self.mutable(this)?, self.scalar(amount)?, name == "rotate_left");
                let (fits, rest) = (self.b.compare(Compare::Le, amount, len), self.b.sub(len, amount));
                let message =
                    if is_left { "assertion failed: mid <= self.len()" } else { "assertion failed: k <= self.len()" };
                self.check(fits, Check::Panic, message, &[])?;
                let middle = if is_left { amount } else { rest };
                self.reverse(&this, zero, middle)?;
                self.reverse(&this, middle, len)?;
                self.reverse(&this, zero, len)?
            }
            ("copy_from_slice", [source]) => {
                let source = self.target(source.clone())?;
                let source_len = self.len(&source)?;
                let fits = self.b.compare(Compare::Eq, len, source_len);
                let message = "copy_from_slice: source slice length ({}) does not match destination slice length ({})";
                self.check(fits, Check::Index, message, &[source_len, len])?;
                self.copy_slice(&this, &source, len).map(|()| Value::UNIT)?
            }
            (name @ ("starts_with" | "ends_with"), [part]) => {
                let part = self.target(part.clone())?;
                let count = self.len(&part)?;
                let (fits, rest) = (self.b.compare(Compare::Le, count, len), self.b.sub(len, count));
                let is_there = self.and_then(fits, |cx| {
                    let own = cx.sub_slice(&this, if name == "ends_with" { rest } else { zero }, count)?;
                    cx.same_structure(own, part, true)
                });
                is_there?.into()
            }
            ("contains", [wanted]) => {
                let (this, yes, no) = (self.whole_slice(&this)?, self.b.bool(true), self.b.bool(false));
                self.labelled(|cx, end| {
                    cx.counted(len, |cx, k| {
                        let element = cx.element(&this, k)?;
                        let is_it = cx.same_structure(element, Place::Temp(wanted.clone()), true)?;
                        cx.jump_if(is_it, end, yes.into())
                    })?;
                    Ok(no.into())
                })?
            }
            ("__falx_map_words", [change]) => {
                let (ty, only) = (self.result_type(call.callee)?, self.element(&this, zero)?);
                self.map_words(&ty, only, change)?
            }
            ("map", [f]) if is_array => {
                let (array, f) = (Place::Temp(self.load(&this)?), self.spill(f.clone())?);
                let len = self.array_len(&array)?;
                self.generate(len, |cx, k| {
                    let element = cx.element(&array, k).and_then(|element| cx.load(&element))?;
                    cx.apply(&f, vec![element])
                })?
            }
            _ => return self.order_method(&this, len, call),
        }))
    }

    /// Reverses the elements in `start..end`.
    fn reverse(&mut self, slice: &Place, start: ir::Value, end: ir::Value) -> Flow {
        let (len, last) = (self.b.sub(end, start), self.b.binary_with(Binary::Sub, end, 1));
        let half = self.b.binary_with(Binary::Div, len, 2);
        self.counted(half, |cx, k| {
            let (front, back) = (cx.b.add(start, k), cx.b.sub(last, k));
            let (a, b) = (cx.element(slice, front)?, cx.element(slice, back)?);
            cx.swap(&a, &b)
        })?;
        Ok(Value::UNIT)
    }

    /// An array of `len` elements from `element`.
    pub(super) fn generate(&mut self, len: usize, mut element: impl FnMut(&mut Self, ir::Value) -> Flow) -> Flow {
        if len <= SMALL_ARRAY {
            let indices: Vec<_> = (0..len).map(|k| self.b.usize(k)).collect();
            return Ok(Value::Node(Kind::Array, indices.into_iter().map(|k| element(self, k)).collect::<Flow<_>>()?));
        }
        let (cell, count) = (self.cells.add(None), self.b.usize(len));
        self.shape_array(cell, len)?;
        self.counted(count, |cx, k| {
            let (value, place) = (element(cx, k)?, cx.element(&Place::Cell(cell, None), k)?);
            cx.store(&place, value)
        })?;
        Ok(Value::Stored(cell))
    }

    fn pieces(&mut self, name: &str, slice: &Place, size: &Value) -> Flow {
        let (slice, size) = (self.whole_slice(slice)?, self.scalar(size)?);
        let (len, is_nonzero) = (self.len(&slice)?, self.b.compare_with(Compare::Ne, size, 0));
        let message = if name == "windows" { "window size must be non-zero" } else { "chunk size must be non-zero" };
        self.check(is_nonzero, Check::Panic, message, &[])?;
        let (adapter, step, count) = match name {
            "chunks" => (Adapter::Chunks, size, self.div_ceil(len, size)),
            "chunks_exact" => (Adapter::Windows, size, self.b.binary(Binary::Div, len, size)),
            _ => {
                let overlap = self.b.binary_with(Binary::Sub, size, 1);
                (Adapter::Windows, self.b.usize(1), self.saturating_sub(len, overlap))
            }
        };
        Ok(self.indexed(adapter.of([Value::reference(slice), size.into(), step.into()]), count))
    }

    pub(super) fn grid_method(&mut self, axes: usize, call: &Call<'_>) -> Flow<Option<Value>> {
        let (data, shape) = self.grid_parts(&call.this, axes)?;
        Ok(Some(match (call.name.trim_end_matches("_mut"), call.args) {
            ("shape", []) => Value::Node(Kind::Array, shape.iter().map(|[len, _]| Value::Scalar(*len)).collect()),
            ("atomic", [index]) => {
                Value::Node(Kind::Atomic, vec![Value::reference(self.index_grid(&call.this, axes, index)?)])
            }
            ("get", [index]) => {
                let (coordinates, mut is_within) = (self.coordinates(index, axes)?, self.b.bool(true));
                for ([len, _], &k) in shape.iter().zip(&coordinates) {
                    let fits = self.b.lt(k, *len);
                    is_within = self.b.and(is_within, fits);
                }
                let offset = self.grid_offset(&shape, &coordinates);
                let some =
                    |cx: &mut Self| cx.element(&data, offset).map(|element| Value::some(Value::reference(element)));
                self.branch(is_within, some, |_| Ok(Value::NONE))?
            }
            ("row", [y]) if axes == 2 => {
                let y = self.scalar(y)?;
                self.check_index(y, shape[0][0])?;
                let start = self.grid_offset(&shape, &[y]);
                Value::reference(self.sub_slice(&data, start, shape[1][0])?)
            }
            _ => return Ok(None),
        }))
    }
}
