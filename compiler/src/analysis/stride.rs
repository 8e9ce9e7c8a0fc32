//! How values differ between work-items in the lanes of one vector or warp: neighbours on the fastest axis.

use super::Divergence;
use crate::ir::{Binary, Function, Id, Op, Value};

/// How far a value is traced back.
const DEPTH: u32 = 8;

pub(crate) struct Strides<'a> {
    f: &'a Function,
    pub divergence: Divergence,
}

impl<'a> Strides<'a> {
    /// For a body in the user's axes, of which the last is the fastest.
    pub(crate) fn of(f: &'a Function) -> Self {
        let axis = |op| if let Op::Id(Id::Global(axis) | Id::Local(axis)) = op { axis } else { 0 };
        Self::along(f, f.values.iter().map(|each| axis(each.op)).max().unwrap_or(0))
    }

    pub(crate) fn along(f: &'a Function, axis: u8) -> Self {
        Self { f, divergence: Divergence::of(f, |id| id == Id::Global(axis) || id == Id::Local(axis)) }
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
