//! How values differ between work-items that a CPU runs in the lanes of one vector: neighbours on the last axis.

use super::Divergence;
use crate::ir::{Binary, Function, Id, Op, Value};

/// How far a value is traced back.
const DEPTH: u32 = 8;

pub(crate) struct Strides<'a> {
    f: &'a Function,
    pub divergence: Divergence,
}

impl<'a> Strides<'a> {
    pub(crate) fn of(f: &'a Function) -> Self {
        let axis = |id| if let Id::Global(axis) | Id::Local(axis) = id { Some(axis) } else { None };
        let last = f.values.iter().filter_map(|each| if let Op::Id(id) = each.op { axis(id) } else { None }).max();
        Self { f, divergence: Divergence::of(f, |id| axis(id).is_some() && axis(id) == last) }
    }

    /// How much a value grows from one lane to the next, if that is a constant. It guides choices, and proves nothing.
    pub(crate) fn stride(&self, value: Value) -> Option<i128> {
        self.traced(value, DEPTH)
    }

    fn traced(&self, value: Value, depth: u32) -> Option<i128> {
        let stride = |value| self.traced(value, depth.checked_sub(1)?);
        let constant = |value| self.f.constant(value).map(|bits| self.f[value].ty.integer(bits));
        match (self.f[value].op, &self.f[value].args[..]) {
            _ if !self.divergence.varies(value) => Some(0),
            (Op::Id(_), _) => Some(1),
            (Op::Convert, &[x]) if self.f[x].ty.is_integer() => stride(x),
            (Op::Binary(Binary::Add), &[x, y]) => stride(x)?.checked_add(stride(y)?),
            (Op::Binary(Binary::Sub), &[x, y]) => stride(x)?.checked_sub(stride(y)?),
            (Op::Binary(Binary::Mul), &[x, y]) => match constant(x) {
                Some(factor) => stride(y)?.checked_mul(factor),
                None => constant(y)?.checked_mul(stride(x)?),
            },
            _ => None,
        }
    }
}
