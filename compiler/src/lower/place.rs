//! Places: where a value lives, and how to reach its parts, read it and write it.
//!
//! A shared reference to a reference is the inner reference, and dereferencing what is no reference does nothing.
//! So the implicit borrows and dereferences of Rust need no types. Only an explicit `*` asks for one.

use super::cell::{CellId, Content};
use super::value::{Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::ir::{self, Binary, Compare, Memory};
use crate::types::{Record, Scalar, Type};

#[derive(Clone)]
pub(super) enum Place {
    /// A value that nothing can change.
    Temp(Value),
    /// A cell, and the position in it if it lies in an array.
    Cell(CellId, Option<ir::Value>),
    /// A place in memory, and its offset in the layout's units.
    Memory(Layout, ir::Value),
    /// The first element, and the length.
    Slice(Box<Place>, ir::Value),
    Choice(ir::Value, Vec<(u32, Place)>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    pub memory: Memory,
    pub ty: Type,
    /// The bytes that one step of the offset stands for.
    pub unit: usize,
}

/// What sort of value a place holds.
#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Scalar(Scalar),
    Array(usize),
    Slice,
    Ref,
    /// For an enum, any one of its variants.
    Node(Kind),
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Lowerer<'_> {
    pub(super) fn form(&mut self, place: &Place) -> Flow<Form> {
        Ok(match place {
            Place::Temp(value) => return self.form_of(value),
            Place::Cell(cell, _) => match self.cells.read(*cell) {
                Content::Empty => return Err(Stop::Diverged),
                Content::Scalar(var) => Form::Scalar(self.b.f[var].ty),
                Content::Array(len, _) => Form::Array(len),
                Content::Shapes(_, mut shapes) => match shapes.swap_remove(0).kind {
                    kind if kind.is_reference() => Form::Ref,
                    kind => Form::Node(kind),
                },
            },
            Place::Memory(layout, _) => match &layout.ty {
                Type::Scalar(ty) => Form::Scalar(*ty),
                Type::Array(_, len) => Form::Array(*len),
                Type::Record(record) => Form::Node(Kind::of(record, 0)),
            },
            Place::Slice(..) => Form::Slice,
            Place::Choice(_, options) => {
                let forms = options.iter().map(|(_, option)| self.form(option)).collect::<Flow<Vec<_>>>()?;
                // Arrays of different lengths meet only as slices.
                let mixed = matches!(forms[0], Form::Array(_)) && forms.iter().any(|form| *form != forms[0]);
                if mixed { Form::Slice } else { forms[0].clone() }
            }
        })
    }

    pub(super) fn form_of(&mut self, value: &Value) -> Flow<Form> {
        Ok(match value {
            Value::Scalar(scalar) => Form::Scalar(self.b.ty(*scalar)),
            Value::Node(Kind::Array, elements) => Form::Array(elements.len()),
            Value::Node(Kind::Repeat(len), _) => Form::Array(*len),
            Value::Node(kind, _) => Form::Node(kind.clone()),
            Value::Stored(cell) => return self.form(&Place::Cell(*cell, None)),
            Value::Ref(_) => Form::Ref,
            Value::Choice(_, options) => return self.form_of(&options.first().ok_or(Stop::Diverged)?.1),
        })
    }

    /// `*place`
    pub(super) fn deref(&mut self, place: Place) -> Flow<Place> {
        fn target(value: Value) -> Place {
            match value {
                Value::Ref(place) => *place,
                Value::Choice(selector, options) => {
                    Place::Choice(selector, options.into_iter().map(|(key, option)| (key, target(option))).collect())
                }
                other => Place::Temp(other),
            }
        }
        if let Place::Choice(selector, options) = place {
            return self.map_options(selector, &options, |cx, option| cx.deref(option.clone()));
        }
        if self.form(&place)? == Form::Ref { Ok(target(self.load(&place)?)) } else { Ok(place) }
    }

    /// The place behind all references.
    pub(super) fn settle(&mut self, mut place: Place) -> Flow<Place> {
        if let Place::Choice(selector, options) = place {
            return self.map_options(selector, &options, |cx, option| cx.settle(option.clone()));
        }
        if self.form(&place)? == Form::Ref {
            place = self.deref(place)?;
            return self.settle(place);
        }
        Ok(place)
    }

    /// The place that `value` is, or refers to.
    pub(super) fn target(&mut self, value: Value) -> Flow<Place> {
        self.settle(Place::Temp(value))
    }

    /// The value behind any references.
    pub(super) fn plain(&mut self, value: Value) -> Flow {
        let place = self.target(value)?;
        self.load(&place)
    }

    /// `&place`
    pub(super) fn borrow(&mut self, place: Place) -> Flow {
        if self.form(&place)? == Form::Ref { self.load(&place) } else { Ok(Value::reference(place)) }
    }

    /// `place`, or a copy that can be changed if it is a temporary.
    pub(super) fn mutable(&mut self, place: Place) -> Flow<Place> {
        if let Place::Temp(value) = place { self.spill(value) } else { Ok(place) }
    }

    pub(super) fn map_options(
        &mut self,
        selector: ir::Value,
        options: &[(u32, Place)],
        mut map: impl FnMut(&mut Self, &Place) -> Flow<Place>,
    ) -> Flow<Place> {
        let options = options.iter().map(|(key, option)| Ok((*key, map(self, option)?))).collect::<Flow<_>>()?;
        Ok(Place::Choice(selector, options))
    }

    /// The place of type `ty` that lies `count * stride` bytes after a place in memory.
    pub(super) fn offset(&mut self, at: (&Layout, ir::Value), ty: &Type, count: ir::Value, stride: usize) -> Place {
        let (layout, index) = at;
        let unit = gcd(layout.unit, stride).max(1);
        let base = self.b.binary_with(Binary::Mul, index, (layout.unit / unit) as i128);
        let step = self.b.binary_with(Binary::Mul, count, (stride / unit) as i128);
        Place::Memory(Layout { memory: layout.memory, ty: ty.clone(), unit }, self.b.add(base, step))
    }

    /// The index of a place in memory, counted in values of `ty`.
    pub(super) fn scalar_index(&mut self, layout: &Layout, index: ir::Value, ty: Scalar) -> ir::Value {
        self.b.binary_with(Binary::Mul, index, (layout.unit / ty.size()) as i128)
    }

    /// Field `k` of a variant. `None` if the place can never hold that variant.
    pub(super) fn field_of(&mut self, place: &Place, variant: usize, k: usize) -> Flow<Option<Place>> {
        fn of_value(value: &Value, variant: usize, k: usize) -> Option<&Value> {
            match value {
                Value::Node(kind, fields) if kind.position() == variant => fields.get(k),
                Value::Choice(_, options) => options.iter().find_map(|(_, option)| of_value(option, variant, k)),
                _ => None,
            }
        }
        Ok(match place {
            Place::Temp(value) => of_value(value, variant, k).cloned().map(Place::Temp),
            Place::Cell(cell, index) => {
                let Content::Shapes(_, shapes) = self.cells.read(*cell) else { return Ok(None) };
                let shape = shapes.iter().find(|shape| shape.kind.position() == variant);
                shape.and_then(|shape| shape.fields.get(k)).map(|&field| Place::Cell(field, *index))
            }
            Place::Memory(layout @ Layout { ty: Type::Record(record), .. }, index) => {
                let (field, one) = (&record.variants[variant][k], self.b.usize(1));
                Some(self.offset((layout, *index), &field.ty, one, field.offset))
            }
            Place::Choice(selector, options) => {
                let mut fields = Vec::new();
                for (key, option) in options {
                    fields.extend(self.field_of(option, variant, k)?.map(|field| (*key, field)));
                }
                (!fields.is_empty()).then_some(Place::Choice(*selector, fields))
            }
            Place::Memory(..) | Place::Slice(..) => None,
        })
    }

    /// Field `k` of the variant that the place is known to hold here.
    pub(super) fn field(&mut self, place: &Place, variant: usize, k: usize) -> Flow<Place> {
        self.field_of(place, variant, k)?.ok_or(Stop::Diverged)
    }

    pub(super) fn load_field(&mut self, place: &Place, variant: usize, k: usize) -> Flow {
        let field = self.field(place, variant, k)?;
        self.load(&field)
    }

    /// The position of the variant at `place`, as a `u32`.
    pub(super) fn selector(&mut self, place: &Place) -> Flow<ir::Value> {
        let known = match place {
            Place::Temp(Value::Choice(selector, _)) => return Ok(*selector),
            Place::Temp(Value::Node(kind, _)) => kind.position(),
            Place::Cell(cell, index) => match self.cells.read(*cell) {
                Content::Shapes(_, shapes) if shapes.len() == 1 => shapes[0].kind.position(),
                Content::Shapes(selector, _) => return Ok(self.get(selector, *index)),
                _ => return Err(Stop::Diverged),
            },
            Place::Memory(layout @ Layout { ty: Type::Record(record), .. }, index) => {
                return Ok(self.load_selector(layout, *index, record));
            }
            Place::Choice(selector, options) => {
                let found = self.each(*selector, options.clone(), |cx, option| Ok(cx.selector(&option)?.into()))?;
                return self.scalar(&found);
            }
            _ => 0,
        };
        Ok(self.b.constant(Scalar::U32, known as u64))
    }

    pub(super) fn is_variant(&mut self, place: &Place, variant: usize) -> Flow<ir::Value> {
        let selector = self.selector(place)?;
        Ok(self.b.compare_with(Compare::Eq, selector, variant as i128))
    }

    fn load_selector(&mut self, layout: &Layout, index: ir::Value, record: &Record) -> ir::Value {
        let mut selector = self.b.constant(Scalar::U32, 0);
        if let (Some(ty), Some(nominal)) = (record.tag, record.nominal) {
            let index = self.scalar_index(layout, index, ty);
            let tag = self.b.load(layout.memory, ty, index);
            let variants = nominal.declaration.variants.iter().zip(0..);
            if variants.clone().all(|(variant, position)| variant.discriminant == position) {
                return self.b.convert(tag, Scalar::U32);
            }
            for (variant, position) in variants.skip(1) {
                let is_this = self.b.compare_with(Compare::Eq, tag, variant.discriminant);
                let position = self.b.like(selector, position);
                selector = self.b.select(is_this, position, selector);
            }
        }
        selector
    }

    pub(super) fn load(&mut self, place: &Place) -> Flow {
        match place {
            Place::Temp(value) => Ok(value.clone()),
            Place::Cell(cell, index) => self.load_cell(*cell, *index),
            Place::Slice(..) => Ok(Value::reference(place.clone())),
            Place::Choice(..) if self.form(place)? == Form::Slice => Ok(Value::reference(place.clone())),
            Place::Choice(selector, options) => self.each(*selector, options.clone(), |cx, option| cx.load(&option)),
            Place::Memory(layout, index) => match &layout.ty {
                Type::Scalar(Scalar::Bool) => {
                    let index = self.scalar_index(layout, *index, Scalar::U8);
                    let byte = self.b.load(layout.memory, Scalar::U8, index);
                    Ok(self.b.compare_with(Compare::Ne, byte, 0).into())
                }
                Type::Scalar(ty) => {
                    let index = self.scalar_index(layout, *index, *ty);
                    Ok(self.b.load(layout.memory, *ty, index).into())
                }
                Type::Array(_, len) => self.load_array(place, *len),
                Type::Record(record) => {
                    let selector = record.is_enum().then(|| self.load_selector(layout, *index, record));
                    let one = self.b.usize(1);
                    self.record(record, selector, |cx, field| {
                        let field = cx.offset((layout, *index), &field.ty, one, field.offset);
                        cx.load(&field)
                    })
                }
            },
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: Value) -> Flow<()> {
        let (layout, index) = match place {
            Place::Cell(cell, index) => return self.store_cell(*cell, *index, value),
            Place::Memory(layout, index) => (layout, *index),
            Place::Choice(selector, options) => {
                let store = |cx: &mut Self, option| cx.store(&option, value.clone()).map(|()| Value::UNIT);
                return self.each(*selector, options.clone(), store).map(drop);
            }
            Place::Temp(_) | Place::Slice(..) => {
                return Err(self.refuse("this changes a temporary or a captured value; copy it to a `let mut` first"));
            }
        };
        match (&layout.ty, self.plain(value)?) {
            (Type::Scalar(_), Value::Scalar(scalar)) => self.store_scalar(layout, index, scalar),
            (Type::Array(_, len), value) => self.store_array(place, value, *len)?,
            (Type::Record(_), Value::Choice(selector, options)) => {
                self.each(selector, options, |cx, option| cx.store(place, option).map(|()| Value::UNIT))?;
            }
            (Type::Record(record), Value::Node(kind, fields)) => {
                if let (Some(ty), Kind::Variant(nominal, position)) = (record.tag, &kind) {
                    let tag = self.b.number(ty, nominal.declaration.variants[*position].discriminant);
                    self.store_scalar(layout, index, tag);
                }
                for (k, value) in fields.into_iter().enumerate() {
                    let field = self.field(place, kind.position(), k)?;
                    self.store(&field, value)?;
                }
            }
            _ => return Err(self.bug("a value does not fit its memory")),
        }
        Ok(())
    }

    fn store_scalar(&mut self, layout: &Layout, index: ir::Value, mut scalar: ir::Value) {
        if self.b.ty(scalar) == Scalar::Bool {
            scalar = self.b.convert(scalar, Scalar::U8);
        }
        let index = self.scalar_index(layout, index, self.b.ty(scalar));
        self.b.store(layout.memory, index, scalar);
    }

    pub(super) fn store_array(&mut self, place: &Place, array: Value, len: usize) -> Flow<()> {
        let Value::Node(Kind::Array, elements) = array else {
            return self.copy_elements(place, &Place::Temp(array), len);
        };
        for (k, value) in elements.into_iter().enumerate() {
            let k = self.b.usize(k);
            let element = self.element(place, k)?;
            self.store(&element, value)?;
        }
        Ok(())
    }

    pub(super) fn copy_elements(&mut self, to: &Place, from: &Place, len: usize) -> Flow<()> {
        let len = self.b.usize(len);
        self.copy_slice(to, from, len)
    }

    pub(super) fn copy_slice(&mut self, to: &Place, from: &Place, len: ir::Value) -> Flow<()> {
        self.counted(len, |cx, k| {
            let (to, from) = (cx.element(to, k)?, cx.element(from, k)?);
            let value = cx.load(&from)?;
            cx.store(&to, value)
        })
    }
}
