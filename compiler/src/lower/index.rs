//! Elements and sub-slices of arrays, slices and views, with Rust's checks.

use super::cell::Content;
use super::place::{Form, Layout, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::failure::Kind as Check;
use crate::ir::{self, Binary, Compare};
use crate::syntax::Limit;
use crate::types::{Nominal, Type};

const OUT_OF_BOUNDS: &str = "index out of bounds: the len is {} but the index is {}";

/// The start and the end of a range, where it has them.
type Ends = (Option<Value>, Option<(Value, Limit)>);

/// What an index selects, before it is checked.
pub(super) enum Selection {
    Element(ir::Value),
    Range(ir::Value, ir::Value, Limit),
}

impl Lowerer<'_> {
    pub(super) fn array_len(&mut self, place: &Place) -> Flow<usize> {
        match self.form(place)? {
            Form::Array(len) => Ok(len),
            _ => Err(self.bug("an array was expected")),
        }
    }

    /// The length of an array or slice.
    pub(super) fn len(&mut self, place: &Place) -> Flow<ir::Value> {
        match place {
            Place::Slice(_, len) => Ok(*len),
            Place::Choice(selector, options) => {
                let len = self.each(*selector, options.clone(), |cx, option| Ok(cx.len(&option)?.into()))?;
                self.scalar(&len)
            }
            array => self.array_len(array).map(|len| self.b.usize(len)),
        }
    }

    /// Element `k` of an array or slice, unchecked.
    pub(super) fn element(&mut self, place: &Place, k: ir::Value) -> Flow<Place> {
        match (place, self.b.f.constant(k)) {
            (Place::Temp(Value::Node(Kind::Repeat(_), value)), _) => Ok(Place::Temp(value[0].clone())),
            (Place::Temp(Value::Node(Kind::Array, elements)), Some(k)) => {
                elements.get(k as usize).cloned().map(Place::Temp).ok_or(Stop::Diverged)
            }
            _ => self.run_from(place, k),
        }
    }

    /// Element `k`, as a place from which the later elements can be reached.
    fn run_from(&mut self, place: &Place, k: ir::Value) -> Flow<Place> {
        match place {
            Place::Temp(Value::Stored(cell)) => self.run_from(&Place::Cell(*cell, None), k),
            Place::Temp(array) => {
                let copy = self.spill(array.clone())?;
                self.run_from(&copy, k)
            }
            Place::Cell(cell, index) => {
                let Content::Array(len, elements) = self.cells.read(*cell) else { return Err(Stop::Diverged) };
                let (len, zero) = (self.b.usize(len), self.b.usize(0));
                Ok(Place::Cell(elements, Some(self.b.mul_add(index.unwrap_or(zero), len, k))))
            }
            Place::Memory(layout @ Layout { ty: Type::Array(element, _), .. }, index) => {
                Ok(self.offset((layout, *index), element, k, element.size()))
            }
            Place::Memory(..) => Err(self.bug("an array was expected")),
            Place::Slice(first, _) => self.advance(first, k),
            Place::Choice(selector, options) => self.map_options(*selector, options, |cx, each| cx.run_from(each, k)),
        }
    }

    fn advance(&mut self, first: &Place, k: ir::Value) -> Flow<Place> {
        match first {
            Place::Cell(cell, Some(index)) => Ok(Place::Cell(*cell, Some(self.b.add(*index, k)))),
            Place::Memory(layout, index) => Ok(self.offset((layout, *index), &layout.ty, k, layout.ty.size())),
            Place::Choice(selector, options) => self.map_options(*selector, options, |cx, each| cx.advance(each, k)),
            _ => Err(self.bug("a slice starts outside an array")),
        }
    }

    /// `len` elements from `start`, unchecked.
    pub(super) fn sub_slice(&mut self, place: &Place, start: ir::Value, len: ir::Value) -> Flow<Place> {
        Ok(Place::Slice(Box::new(self.run_from(place, start)?), len))
    }

    /// The whole of an array or slice.
    pub(super) fn whole_slice(&mut self, place: &Place) -> Flow<Place> {
        let (zero, len) = (self.b.usize(0), self.len(place)?);
        self.sub_slice(place, zero, len)
    }

    /// The ends of a range.
    pub(super) fn ends(&mut self, range: &Value) -> Flow<Option<Ends>> {
        let (has_start, limit, fields) = match self.plain(range.clone())? {
            Value::Node(Kind::Variant(nominal, _), fields) if nominal == Nominal::RANGE => {
                (true, Some(Limit::Open), fields)
            }
            Value::Node(Kind::Range { start, end }, fields) => (start, end, fields),
            _ => return Ok(None),
        };
        Ok(Some((fields.first().cloned().filter(|_| has_start), fields.last().cloned().zip(limit))))
    }

    pub(super) fn selection(&mut self, index: &Value, len: ir::Value) -> Flow<Selection> {
        let Some((start, end)) = self.ends(index)? else { return Ok(Selection::Element(self.scalar(index)?)) };
        let start = start.unwrap_or(self.b.usize(0).into());
        let (end, limit) = end.unwrap_or((len.into(), Limit::Open));
        Ok(Selection::Range(self.scalar(&start)?, self.scalar(&end)?, limit))
    }

    /// Whether `selection` lies within `len` elements.
    pub(super) fn is_within(&mut self, selection: &Selection, len: ir::Value) -> ir::Value {
        match *selection {
            Selection::Element(k) => self.b.lt(k, len),
            Selection::Range(start, end, limit) => {
                let fits = self.b.compare(if limit == Limit::Open { Compare::Le } else { Compare::Lt }, end, len);
                let end = self.open_end(end, limit);
                let is_ordered = self.b.compare(Compare::Le, start, end);
                self.b.and(fits, is_ordered)
            }
        }
    }

    fn open_end(&mut self, end: ir::Value, limit: Limit) -> ir::Value {
        self.b.binary_with(Binary::Add, end, (limit == Limit::Closed).into())
    }

    pub(super) fn select_unchecked(&mut self, place: &Place, selection: &Selection) -> Flow<Place> {
        match *selection {
            Selection::Element(k) => self.element(place, k),
            Selection::Range(start, end, limit) => {
                let end = self.open_end(end, limit);
                let len = self.b.sub(end, start);
                self.sub_slice(place, start, len)
            }
        }
    }

    pub(super) fn check_index(&mut self, k: ir::Value, len: ir::Value) -> Flow<()> {
        let is_within = self.b.lt(k, len);
        self.check(is_within, Check::Index, OUT_OF_BOUNDS, &[len, k])
    }

    /// `place[index]` for an array or slice.
    pub(super) fn index_slice(&mut self, place: &Place, index: &Value) -> Flow<Place> {
        let len = self.len(place)?;
        let selection = self.selection(index, len)?;
        match selection {
            Selection::Element(k) => self.check_index(k, len)?,
            Selection::Range(start, end, limit) => {
                let starts = self.b.compare(Compare::Le, start, len);
                let message = "range start index {} out of range for slice of length {}";
                self.check(starts, Check::Index, message, &[start, len])?;
                let ends = self.b.compare(if limit == Limit::Open { Compare::Le } else { Compare::Lt }, end, len);
                self.check(ends, Check::Index, "range end index {} out of range for slice of length {}", &[end, len])?;
                let end = self.open_end(end, limit);
                let is_ordered = self.b.compare(Compare::Le, start, end);
                self.check(is_ordered, Check::Index, "slice index starts at {} but ends at {}", &[start, end])?;
            }
        }
        self.select_unchecked(place, &selection)
    }

    /// A view's slice, and the length and stride of each axis.
    pub(super) fn grid_parts(&mut self, grid: &Place, axes: usize) -> Flow<(Place, Vec<[ir::Value; 2]>)> {
        let data = self.field(grid, 0, 0)?;
        let mut number = |k| self.field(grid, 0, k).and_then(|field| self.load_scalar(&field));
        let axes = (1..=axes).map(|axis| Ok([number(axis)?, number(axes + axis)?])).collect::<Flow<_>>()?;
        Ok((self.settle(data)?, axes))
    }

    /// The numbers in an index such as `[y, x]`.
    pub(super) fn coordinates(&mut self, index: &Value, axes: usize) -> Flow<Vec<ir::Value>> {
        let (index, mut coordinates) = (Place::Temp(index.clone()), Vec::new());
        self.flatten(&Type::Array(Type::Scalar(crate::types::Scalar::U64).into(), axes), index, &mut coordinates)?;
        Ok(coordinates)
    }

    /// The element at `coordinates`, which are taken to be within their axes. Missing ones are zero.
    pub(super) fn grid_offset(&mut self, axes: &[[ir::Value; 2]], coordinates: &[ir::Value]) -> ir::Value {
        let zero = self.b.usize(0);
        axes.iter().zip(coordinates).fold(zero, |sum, ([_, stride], &k)| self.b.mul_add(k, *stride, sum))
    }

    /// `grid[[y, x]]`. The view was checked against its buffer when it was made.
    pub(super) fn index_grid(&mut self, grid: &Place, axes: usize, index: &Value) -> Flow<Place> {
        let coordinates = self.coordinates(index, axes)?;
        let (data, axes) = self.grid_parts(grid, axes)?;
        for ([len, _], &k) in axes.iter().zip(&coordinates) {
            self.check_index(k, *len)?;
        }
        let offset = self.grid_offset(&axes, &coordinates);
        self.element(&data, offset)
    }
}
