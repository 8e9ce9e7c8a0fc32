//! A kernel's captures, as the function's parameters and memories.

use std::rc::Rc;

use super::place::{Layout, Place};
use super::value::{Code, Kind, Value};
use super::{Flow, Lowerer};
use crate::facts::{Capture, Kernel, Space};
use crate::ir::{self, Compare, Origin, Region};
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    /// The kernel as a closure.
    pub(super) fn bind_kernel(&mut self, kernel: Kernel) -> Flow {
        let captures = kernel.captures.into_iter().map(|capture| self.capture(capture)).collect::<Flow<_>>()?;
        let instance = Rc::new(kernel.instance);
        // Tables are found by their instance's address, which must therefore stay taken.
        self.instances.insert(Rc::as_ptr(&instance) as usize, instance.clone());
        Ok(Value::Node(Kind::Closure(Code { syntax: &instance.syntax.code, instance }), captures))
    }

    fn capture(&mut self, capture: Capture) -> Flow {
        match capture {
            Capture::Value(ty) => self.assemble_with(&ty, |cx, _, leaf| cx.leaf_param(leaf)),
            Capture::Table(ty) => {
                let region = Region { space: Space::Global, element: ty.clone(), origin: Origin::Argument(None) };
                let layout = Layout { memory: self.b.memory(region), unit: ty.size(), ty };
                Ok(Value::Node(Kind::Table, vec![Value::reference(Place::Memory(layout, self.b.usize(0)))]))
            }
            Capture::Reference(data) => Ok(match self.capture(*data)? {
                Value::Node(Kind::Table, mut reference) => reference.remove(0),
                value => value.borrowed(),
            }),
            Capture::Slice(space, element) => self.slice_argument(space, element),
            Capture::Promised(space, element) => {
                let len = self.b.param(Scalar::U64);
                let memory = self.memory_for(Region { space, element, origin: Origin::Promised })?;
                Ok(self.memory_slice(memory, len))
            }
            Capture::Grid(element, axes) => {
                let mut fields = vec![self.slice_argument(Space::Global, element)?];
                fields.extend((1..2 * axes).map(|_| Value::Scalar(self.b.param(Scalar::U64))));
                fields.push(self.b.usize(1).into());
                Ok(Value::Node(Kind::Grid(axes), fields).borrowed())
            }
            Capture::Reduced(ty) => {
                let element = Type::Scalar(Scalar::U64);
                let memory = self.b.memory(Region { space: Space::Global, element, origin: Origin::Argument(None) });
                let value = self.assemble_with(&ty, |cx, k, leaf| {
                    let k = cx.b.usize(k);
                    let word = cx.b.load(memory, Scalar::U64, k);
                    cx.b.unword(word, leaf)
                });
                value.map(Value::borrowed)
            }
            Capture::Kernel(kernel) => self.bind_kernel(*kernel),
            Capture::Function(item) => Ok(Value::Node(Kind::Function(item), Vec::new())),
        }
    }

    fn assemble_with(&mut self, ty: &Type, mut leaf: impl FnMut(&mut Self, usize, Scalar) -> ir::Value) -> Flow {
        let leaves: Vec<_> = ty.leaves().into_iter().enumerate().map(|(k, ty)| leaf(self, k, ty)).collect();
        self.assemble(ty, &mut leaves.into_iter())
    }

    /// A parameter cannot be a `bool`.
    fn leaf_param(&mut self, ty: Scalar) -> ir::Value {
        if ty != Scalar::Bool {
            return self.b.param(ty);
        }
        let byte = self.b.param(Scalar::U8);
        self.b.compare_with(Compare::Ne, byte, 0)
    }

    fn slice_argument(&mut self, space: Space, element: Type) -> Flow {
        let origin = Origin::Argument(Some(self.b.f.params.len() as u32));
        let len = self.b.param(Scalar::U64);
        let memory = self.memory_for(Region { space, element, origin })?;
        Ok(self.memory_slice(memory, len))
    }

    pub(super) fn memory_for(&mut self, region: Region) -> Flow<ir::Memory> {
        if let Some(name) = region.element.without_layout() {
            return Err(self.refuse(format!(
                "Rust does not tell the layout of `{name}`, so a device cannot keep it in memory; use an enum with \
                 `#[repr(u8)]`, or another integer"
            )));
        }
        Ok(self.b.memory(region))
    }

    pub(super) fn memory_slice(&mut self, memory: ir::Memory, len: ir::Value) -> Value {
        let ty = self.b.f[memory].element.clone();
        let first = Place::Memory(Layout { memory, unit: ty.size(), ty }, self.b.usize(0));
        Value::reference(Place::Slice(Box::new(first), len))
    }
}
