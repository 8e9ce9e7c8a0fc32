//! Regroups each index as a part that differs between items plus a part that they share.
//!
//! ```text
//! a[(y + dy) * w + x + dx]   →   a[(y * w + x) + (dy * w + dx)]
//! ```
//!
//! In a loop the first part is then often invariant, and so is whether it names neighbouring elements.

use crate::analysis::Divergence;
use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Binary, Builder, Function, Op, Stmt, Value};

/// How far an index is taken apart.
const DEPTH: u32 = 6;

pub(super) fn regroup(f: &Function) -> Function {
    rewrite(f, Regroup(super::divergence(f)))
}

struct Regroup(Divergence);

impl Regroup {
    /// The two parts. Since integers wrap, their sum is always the value.
    fn split(&mut self, copier: &mut Copier<'_>, b: &mut Builder, value: Value, depth: u32) -> [Value; 2] {
        let (instruction, whole, zero) = (&copier.from[value], copier.value(self, b, value), b.usize(0));
        match (instruction.op, &instruction.args[..]) {
            _ if !self.0.varies(value) => [zero, whole],
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[x, y]) if depth > 0 => {
                let [x, y] = [x, y].map(|each| self.split(copier, b, each, depth - 1));
                [0, 1].map(|part| b.binary(op, x[part], y[part]))
            }
            (Op::Binary(Binary::Mul), &[x, y]) if depth > 0 && self.0.varies(x) != self.0.varies(y) => {
                let (own, factor) = if self.0.varies(x) { (x, y) } else { (y, x) };
                let factor = copier.value(self, b, factor);
                self.split(copier, b, own, depth - 1).map(|part| b.mul(part, factor))
            }
            _ => [whole, zero],
        }
    }
}

impl Rule for Regroup {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        let f = copier.from;
        match *stmt {
            Stmt::Do(access) if f[access].op.memory().is_some() && self.0.varies(f[access].args[0]) => {
                let ([own, shared], mut item) =
                    (self.split(copier, b, f[access].args[0], DEPTH), copier.item(self, b, access));
                item.args[0] = b.add(own, shared);
                copier.define(access, item.keep(b));
            }
            _ => copier.statement(self, b, stmt),
        }
    }
}
