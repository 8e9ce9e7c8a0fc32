//! Mutable storage. A cell is a tree of IR variables that takes its shape from what is stored in it.
//!
//! `let mut best = None` has no room for a payload until `best = Some(k)` is lowered. If a loop read the cell before
//! it grew, the loop is lowered again.

use std::sync::Arc;

use super::place::Place;
use super::value::{Kind, SMALL_ARRAY, Value};
use super::{Flow, Lowerer, Stop};
use crate::ir::{self, Var, Variable};
use crate::types::{Scalar, Type};

/// The most elements in one private array.
const MAX_ELEMENTS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct CellId(usize);

#[derive(Clone)]
pub(super) enum Content {
    Empty,
    Scalar(Var),
    /// The elements' cell holds all of them, row after row.
    Array(usize, CellId),
    /// A variable that tells the shape, and the shapes.
    Shapes(Var, Vec<Shape>),
}

#[derive(Clone)]
pub(super) struct Shape {
    pub key: u32,
    pub kind: Kind,
    pub fields: Vec<CellId>,
}

struct Cell {
    /// How many values it holds, if it lies in an array.
    len: Option<usize>,
    content: Content,
    is_table: bool,
    born: usize,
    last_read: usize,
}

#[derive(Default)]
pub(super) struct Cells {
    cells: Vec<Cell>,
    /// Counts the loops entered.
    clock: usize,
    /// For each loop being lowered, when it began and whether it has used a shape that is now outdated.
    loops: Vec<(usize, bool)>,
}

impl Cells {
    pub(super) fn add(&mut self, len: Option<usize>) -> CellId {
        self.cells.push(Cell { len, content: Content::Empty, is_table: false, born: self.clock, last_read: 0 });
        CellId(self.cells.len() - 1)
    }

    pub(super) fn read(&mut self, id: CellId) -> Content {
        self.cells[id.0].last_read = self.clock;
        self.cells[id.0].content.clone()
    }

    fn is_empty(&self, id: CellId) -> bool {
        matches!(self.cells[id.0].content, Content::Empty)
    }

    fn grow(&mut self, id: CellId, content: Content) {
        let cell = &mut self.cells[id.0];
        cell.content = content;
        for (start, outdated) in &mut self.loops {
            *outdated |= cell.born < *start && *start <= cell.last_read;
        }
    }

    /// A cell inside `parent`, which is as old as its parent.
    fn child(&mut self, parent: CellId, len: Option<usize>) -> CellId {
        let child = self.add(len);
        self.cells[child.0].born = self.cells[parent.0].born;
        child
    }

    pub(super) fn enter_loop(&mut self) {
        self.clock += 1;
        self.loops.push((self.clock, false));
    }

    /// Whether the loop must be lowered again.
    pub(super) fn leave_loop(&mut self) -> bool {
        self.loops.pop().is_some_and(|(_, outdated)| outdated)
    }
}

impl Lowerer<'_> {
    pub(super) fn cell_with(&mut self, value: Value) -> Flow<CellId> {
        let cell = self.cells.add(None);
        self.store_cell(cell, None, value)?;
        Ok(cell)
    }

    /// A place that holds `value` and may be changed.
    pub(super) fn spill(&mut self, value: Value) -> Flow<Place> {
        Ok(Place::Cell(self.cell_with(value)?, None))
    }

    /// A constant cell with one value of type `ty` for each row of leaves.
    pub(super) fn table(&mut self, ty: &Type, rows: &[&[u64]], len: Option<usize>) -> CellId {
        let column = |cx: &mut Self, ty, bits: Arc<[u64]>| cx.b.declare(Variable { ty, len, table: Some(bits) });
        let first_leaves = || rows.iter().map(|row| row[0]).collect();
        let content = match ty {
            Type::Scalar(ty) => Content::Scalar(column(self, *ty, first_leaves())),
            Type::Array(element, count) => {
                let width = element.leaves().len();
                let rows: Vec<_> = rows.iter().flat_map(|row| (0..*count).map(move |k| &row[k * width..])).collect();
                Content::Array(*count, self.table(element, &rows, Some(rows.len())))
            }
            Type::Record(record) => {
                let keys = if record.is_enum() { first_leaves() } else { vec![0; rows.len()].into() };
                let selector = column(self, Scalar::U32, keys);
                let mut offset = usize::from(record.is_enum());
                let mut shapes = Vec::new();
                for (position, fields) in record.variants.iter().enumerate() {
                    let mut cells = Vec::new();
                    for field in fields {
                        let rows: Vec<_> = rows.iter().map(|row| &row[offset..]).collect();
                        cells.push(self.table(&field.ty, &rows, len));
                        offset += field.ty.leaves().len();
                    }
                    shapes.push(Shape { key: position as u32, kind: Kind::of(record, position), fields: cells });
                }
                Content::Shapes(selector, shapes)
            }
        };
        let cell = self.cells.add(len);
        self.cells.cells[cell.0].is_table = true;
        self.cells.cells[cell.0].content = content;
        cell
    }

    pub(super) fn get(&mut self, var: Var, index: Option<ir::Value>) -> ir::Value {
        match &self.b.f[var] {
            Variable { ty, len: None, table: Some(table) } => self.b.constant(*ty, table[0]),
            _ => self.b.get_at(var, index),
        }
    }

    pub(super) fn load_cell(&mut self, cell: CellId, index: Option<ir::Value>) -> Flow {
        match self.cells.read(cell) {
            // Rustc has proved that nothing is read before it is written.
            Content::Empty => Err(Stop::Diverged),
            Content::Scalar(var) => Ok(self.get(var, index).into()),
            Content::Array(..) if self.cells.cells[cell.0].is_table && index.is_none() => Ok(Value::Stored(cell)),
            Content::Array(len, _) => self.load_array(&Place::Cell(cell, index), len),
            Content::Shapes(selector, shapes) => {
                let mut options = Vec::new();
                for shape in shapes {
                    let fields = shape.fields.iter().map(|&field| self.load_cell(field, index)).collect::<Flow<_>>()?;
                    options.push((shape.key, self.unpack(shape.kind, fields)?));
                }
                Ok(if options.len() == 1 {
                    options.swap_remove(0).1
                } else {
                    Value::Choice(self.get(selector, index), options)
                })
            }
        }
    }

    pub(super) fn load_array(&mut self, place: &Place, len: usize) -> Flow {
        if len > SMALL_ARRAY {
            let copy = self.cells.add(None);
            self.shape_array(copy, len)?;
            self.copy_elements(&Place::Cell(copy, None), place, len)?;
            return Ok(Value::Stored(copy));
        }
        let mut elements = Vec::new();
        for k in 0..len {
            let k = self.b.usize(k);
            let element = self.element(place, k)?;
            elements.push(self.load(&element)?);
        }
        Ok(Value::Node(Kind::Array, elements))
    }

    /// Makes `cell` an array of `len` elements, if it has no shape yet.
    pub(super) fn shape_array(&mut self, cell: CellId, len: usize) -> Flow<()> {
        if self.cells.is_empty(cell) {
            let total = self.cells.cells[cell.0].len.unwrap_or(1).saturating_mul(len);
            if total > MAX_ELEMENTS {
                return Err(self.refuse(format!(
                    "this array has {total} elements, and a work-item's own may have {MAX_ELEMENTS}; use a buffer"
                )));
            }
            let elements = self.cells.child(cell, Some(total));
            self.cells.grow(cell, Content::Array(len, elements));
        }
        Ok(())
    }

    pub(super) fn store_cell(&mut self, cell: CellId, index: Option<ir::Value>, value: Value) -> Flow<()> {
        let Cell { len, ref content, .. } = self.cells.cells[cell.0];
        let content = content.clone();
        // A shared reference and its target stand for each other, and the first to arrive decides which is kept.
        let value = match content {
            Content::Empty => value,
            Content::Shapes(_, ref shapes) if shapes[0].kind.is_reference() => value.borrowed(),
            _ if value.is_reference() => self.plain(value)?,
            _ => value,
        };
        let (kind, fields) = match value {
            Value::Scalar(scalar) => {
                let var = match content {
                    Content::Scalar(var) => var,
                    Content::Empty => self.b.declare(Variable { ty: self.b.ty(scalar), len, table: None }),
                    _ => return Err(self.bug("a number is stored over another shape")),
                };
                if let Content::Empty = content {
                    self.cells.grow(cell, Content::Scalar(var));
                }
                self.b.set_at(var, index, scalar);
                return Ok(());
            }
            Value::Choice(selector, options) => {
                let store = |cx: &mut Self, option| cx.store_cell(cell, index, option).map(|()| Value::UNIT);
                return self.each(selector, options, store).map(drop);
            }
            Value::Stored(_) | Value::Node(Kind::Array | Kind::Repeat(_), _) => {
                let len = self.array_len(&Place::Temp(value.clone()))?;
                self.shape_array(cell, len)?;
                return self.store_array(&Place::Cell(cell, index), value, len);
            }
            Value::Node(kind, fields) => (kind, fields),
            Value::Ref(place) => pack(*place),
        };
        let (selector, mut shapes) = match content {
            Content::Shapes(selector, shapes) => (selector, shapes),
            Content::Empty => (self.b.declare(Variable { ty: Scalar::U32, len, table: None }), Vec::new()),
            _ => return Err(self.bug("a record is stored over another shape")),
        };
        let found = shapes.iter().position(|shape| shape.kind == kind).unwrap_or(shapes.len());
        if found == shapes.len() {
            let key = if let Kind::Variant(_, position) = kind { position } else { found } as u32;
            shapes.push(Shape { key, kind, fields: fields.iter().map(|_| self.cells.child(cell, len)).collect() });
            self.cells.grow(cell, Content::Shapes(selector, shapes.clone()));
        }
        let key = self.b.constant(Scalar::U32, shapes[found].key.into());
        self.b.set_at(selector, index, key);
        shapes[found].fields.iter().zip(fields).try_for_each(|(&field, value)| self.store_cell(field, index, value))
    }

    /// The value that a cell keeps as `kind` and `fields`.
    fn unpack(&mut self, kind: Kind, mut fields: Vec<Value>) -> Flow {
        let index = if let Some(Value::Scalar(last)) = fields.last() { Some(*last) } else { None };
        Ok(Value::reference(match (kind, index) {
            (Kind::RefTemp, _) => Place::Temp(fields.swap_remove(0)),
            (Kind::RefCell(cell), index) => Place::Cell(cell, index),
            (Kind::RefMemory(layout), Some(index)) => Place::Memory(layout, index),
            (Kind::RefSlice, Some(len)) => Place::Slice(Box::new(self.deref(Place::Temp(fields.swap_remove(0)))?), len),
            (kind, _) => return Ok(Value::Node(kind, fields)),
        }))
    }
}

/// A reference as a kind and fields that a cell can keep.
fn pack(place: Place) -> (Kind, Vec<Value>) {
    match place {
        Place::Temp(value) => (Kind::RefTemp, vec![value]),
        Place::Cell(cell, index) => (Kind::RefCell(cell), index.map(Value::Scalar).into_iter().collect()),
        Place::Memory(layout, index) => (Kind::RefMemory(layout), vec![index.into()]),
        Place::Slice(first, len) => (Kind::RefSlice, vec![Value::reference(*first), len.into()]),
        // `Value::reference` turns these into a choice of references.
        choice @ Place::Choice(..) => (Kind::RefTemp, vec![Value::reference(choice)]),
    }
}
