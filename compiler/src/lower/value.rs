//! Values as the lowering sees them, and their flat form as leaves.

use std::rc::Rc;

use super::cell::CellId;
use super::library::Adapter;
use super::place::{Layout, Place};
use super::{Flow, Lowerer};
use crate::facts::{FunctionItem, Instance};
use crate::ir;
use crate::syntax::{Closure, Limit};
use crate::types::{Nominal, Scalar, Type};

/// Arrays longer than this are kept in memory and copied by loops.
pub(super) const SMALL_ARRAY: usize = 4;

#[derive(Clone)]
pub(super) enum Value {
    Scalar(ir::Value),
    Node(Kind, Vec<Value>),
    /// An array in a cell that no longer changes.
    Stored(CellId),
    Ref(Box<Place>),
    /// One of several shapes, chosen at run time by a `u32`. The keys of an enum are its variants' positions.
    Choice(ir::Value, Vec<(u32, Value)>),
}

/// The part of a value that is known when it is lowered.
#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Tuple,
    /// A struct, or one variant of an enum.
    Variant(Nominal, usize),
    Array,
    /// `[x; N]`
    Repeat(usize),
    Text(&'static str),
    /// Any range but `a..b`, which is a struct; it holds the ends that it has.
    Range {
        start: bool,
        end: Option<Limit>,
    },
    /// It holds its captures.
    Closure(Code),
    Function(FunctionItem),
    Iter(Adapter),
    Item(usize),
    SubGroup,
    /// A view with this many axes: a slice, the length of each axis, and the stride of each.
    Grid(usize),
    /// A captured value that lies in memory. It holds a reference to it.
    Table,
    /// It holds a reference to an element.
    Atomic,
    /// The kinds that a reference takes inside a cell.
    RefTemp,
    RefCell(CellId),
    RefMemory(Layout),
    RefSlice,
}

#[derive(Clone)]
pub(super) struct Code {
    pub syntax: &'static Closure,
    pub instance: Rc<Instance>,
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.syntax, other.syntax) && Rc::ptr_eq(&self.instance, &other.instance)
    }
}

impl From<ir::Value> for Value {
    fn from(value: ir::Value) -> Self {
        Self::Scalar(value)
    }
}

impl Value {
    pub(super) const UNIT: Self = Self::Node(Kind::Tuple, Vec::new());
    pub(super) const NONE: Self = Self::Node(Kind::Variant(Nominal::OPTION, 0), Vec::new());

    pub(super) fn tuple(fields: impl Into<Vec<Self>>) -> Self {
        Self::Node(Kind::Tuple, fields.into())
    }

    pub(super) fn some(value: impl Into<Self>) -> Self {
        Self::Node(Kind::Variant(Nominal::OPTION, 1), vec![value.into()])
    }

    pub(super) fn ok(value: impl Into<Self>) -> Self {
        Self::Node(Kind::Variant(Nominal::RESULT, 0), vec![value.into()])
    }

    pub(super) fn err(value: impl Into<Self>) -> Self {
        Self::Node(Kind::Variant(Nominal::RESULT, 1), vec![value.into()])
    }

    pub(super) fn reference(place: Place) -> Self {
        match place {
            Place::Choice(selector, options) => {
                Self::Choice(selector, options.into_iter().map(|(key, place)| (key, Self::reference(place))).collect())
            }
            place => Self::Ref(Box::new(place)),
        }
    }

    /// A shared reference to this value.
    pub(super) fn borrowed(self) -> Self {
        if self.is_reference() { self } else { Self::reference(Place::Temp(self)) }
    }

    pub(super) fn is_reference(&self) -> bool {
        match self {
            Self::Choice(_, options) => options.first().is_some_and(|(_, option)| option.is_reference()),
            other => matches!(other, Self::Ref(_)),
        }
    }
}

impl Lowerer<'_> {
    /// `first` where `condition` holds, else `second`: two variants of one enum.
    pub(super) fn variant_if(&mut self, condition: ir::Value, first: Value, second: Value) -> Value {
        let key = |value: &Value| if let Value::Node(Kind::Variant(_, k), _) = value { *k as u32 } else { 0 };
        let keys = [key(&first), key(&second)];
        let [then, otherwise] = keys.map(|key| self.b.constant(Scalar::U32, key.into()));
        Value::Choice(self.b.select(condition, then, otherwise), keys.into_iter().zip([first, second]).collect())
    }

    pub(super) fn some_if(&mut self, condition: ir::Value, value: impl Into<Value>) -> Value {
        self.variant_if(condition, Value::some(value), Value::NONE)
    }

    pub(super) fn array(&mut self, elements: Vec<Value>) -> Flow {
        let is_small = elements.len() <= SMALL_ARRAY;
        let array = Value::Node(Kind::Array, elements);
        Ok(if is_small { array } else { Value::Stored(self.cell_with(array)?) })
    }

    /// The value of type `ty` with these leaves.
    pub(super) fn assemble(&mut self, ty: &Type, leaves: &mut dyn Iterator<Item = ir::Value>) -> Flow {
        match ty {
            Type::Scalar(_) => leaves.next().map(Value::Scalar).ok_or_else(|| self.bug("too few leaves")),
            Type::Array(element, len) => {
                let elements = (0..*len).map(|_| self.assemble(element, leaves)).collect::<Flow<_>>()?;
                self.array(elements)
            }
            Type::Record(record) => {
                let selector = if record.is_enum() { leaves.next() } else { None };
                self.record(record, selector, |cx, field| cx.assemble(&field.ty, leaves))
            }
        }
    }

    /// A tuple, struct or enum, with each field of each variant from `field`.
    pub(super) fn record(
        &mut self,
        record: &crate::types::Record,
        selector: Option<ir::Value>,
        mut field: impl FnMut(&mut Self, &crate::types::Field) -> Flow,
    ) -> Flow {
        let mut options = Vec::new();
        for (position, fields) in record.variants.iter().enumerate() {
            let fields = fields.iter().map(|each| field(self, each)).collect::<Flow<_>>()?;
            options.push((position as u32, Value::Node(Kind::of(record, position), fields)));
        }
        match selector.map(|selector| (selector, self.b.f.constant(selector))) {
            Some((selector, None)) => Ok(Value::Choice(selector, options)),
            Some((_, Some(known))) => Ok(options.swap_remove(known as usize).1),
            None => Ok(options.swap_remove(0).1),
        }
    }

    /// Appends the leaves of the value at `place`.
    pub(super) fn flatten(&mut self, ty: &Type, place: Place, leaves: &mut Vec<ir::Value>) -> Flow<()> {
        let place = self.settle(place)?;
        match ty {
            Type::Scalar(_) => leaves.push(self.load_scalar(&place)?),
            Type::Array(element, len) => {
                for k in 0..*len {
                    let k = self.b.usize(k);
                    let place = self.element(&place, k)?;
                    self.flatten(element, place, leaves)?;
                }
            }
            Type::Record(record) => {
                if record.is_enum() {
                    leaves.push(self.selector(&place)?);
                }
                for (position, fields) in record.variants.iter().enumerate() {
                    for (k, field) in fields.iter().enumerate() {
                        match self.field_of(&place, position, k)? {
                            Some(place) => self.flatten(&field.ty, place, leaves)?,
                            None => leaves.extend(field.ty.leaves().into_iter().map(|ty| self.b.constant(ty, 0))),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The value of type `ty` with these constant leaves.
    pub(super) fn constant_data(&mut self, ty: &Type, leaves: &[u64]) -> Flow {
        if ty.contains(&|ty| matches!(ty, Type::Array(_, len) if *len > 1)) {
            let table = self.table(ty, &[leaves], None);
            return match ty {
                Type::Array(..) => Ok(Value::Stored(table)),
                _ => self.load(&Place::Cell(table, None)),
            };
        }
        let leaves: Vec<_> = ty.leaves().into_iter().zip(leaves).map(|(ty, &bits)| self.b.constant(ty, bits)).collect();
        self.assemble(ty, &mut leaves.into_iter())
    }

    /// The scalar behind any references.
    pub(super) fn scalar(&mut self, value: &Value) -> Flow<ir::Value> {
        match value {
            Value::Scalar(scalar) => Ok(*scalar),
            other => {
                let place = self.settle(Place::Temp(other.clone()))?;
                self.load_scalar(&place)
            }
        }
    }

    pub(super) fn load_scalar(&mut self, place: &Place) -> Flow<ir::Value> {
        match self.load(place)? {
            Value::Scalar(scalar) => Ok(scalar),
            _ => Err(self.refuse("a device needs a number or a `bool` here")),
        }
    }
}

impl Kind {
    pub(super) fn of(record: &crate::types::Record, position: usize) -> Self {
        record.nominal.map_or(Self::Tuple, |nominal| Self::Variant(nominal, position))
    }

    pub(super) fn is_reference(&self) -> bool {
        matches!(self, Self::RefTemp | Self::RefCell(_) | Self::RefMemory(_) | Self::RefSlice)
    }

    /// Which variant this is; zero for what has only one.
    pub(super) fn position(&self) -> usize {
        if let Self::Variant(_, position) = self { *position } else { 0 }
    }
}
