//! The numbers that a parameter's data consists of.

use crate::ir::{Id, Module, Type};
use crate::{DataType, Scalar};

/// The most numbers of one type that are listed.
pub const MAX_FIELDS: usize = 4096;

/// One number in a struct, array or vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its distance from the start, in bytes.
    pub offset: u64,
    /// Its type.
    pub ty: Scalar,
}

impl DataType {
    /// The numbers of a scalar or vector. Those of a struct are known to its module: see [`Module::fields`].
    pub fn fields(self) -> Vec<Field> {
        let (ty, lanes) = match self {
            DataType::Scalar(ty) => (ty, 1),
            DataType::Vector(ty, lanes) => (ty, lanes),
            _ => return Vec::new(),
        };
        (0..lanes).map(|lane| Field { offset: (lane * ty.bits() / 8).into(), ty }).collect()
    }
}

impl Module {
    /// The first [`MAX_FIELDS`] numbers in what the parameter `index` of `kernel` holds or points to.
    ///
    /// Unions, pointers and arrays of bytes, which clang also pads with, say nothing of their content and are left out.
    pub fn fields(&self, kernel: &str, index: usize) -> Vec<Field> {
        let parameter = self.entry(kernel).ok().and_then(|entry| self.functions[&entry.function].parameters.get(index));
        let (mut fields, mut room) = (Vec::new(), MAX_FIELDS);
        if let Some(parameter) = parameter {
            let ty = if let Type::Pointer(_, pointee) = self.globals.ty(parameter.ty) { pointee } else { parameter.ty };
            self.list_fields(ty, 0, &mut fields, &mut room);
        }
        fields
    }

    /// Each part that has no parts takes one of `room`, whether it is listed or not.
    fn list_fields(&self, ty: Id, offset: u64, fields: &mut Vec<Field>, room: &mut usize) {
        let is_bytes = matches!(self.globals.ty(ty), Type::Array(item, _) if self.globals.ty(item) == Type::Int(8));
        if is_bytes || self.is_union(ty) || self.globals.part(ty, 0).is_none() {
            fields.extend(self.scalar(ty).map(|ty| Field { offset, ty }));
            *room -= 1;
            return;
        }
        for (part, start) in (0..).map_while(|index| self.globals.part(ty, index)) {
            if *room == 0 {
                return;
            }
            self.list_fields(part, offset.saturating_add(start), fields, room);
        }
    }

    /// Only its name tells a union from a struct of its largest member.
    pub(crate) fn is_union(&self, ty: Id) -> bool {
        self.names.get(&ty).is_some_and(|name| name.starts_with("union."))
    }
}
