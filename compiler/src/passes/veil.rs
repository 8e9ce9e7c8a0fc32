//! Hides from NVIDIA's compiler the comparisons by which it miscounts a loop. It ends a loop after one round if the loop
//! is left when `x + j < x`, where `j` counts up. That is the test for overflow of `x + j`.
//!
//! ```text
//! loop { if x + j < x { … } }   →   loop { if the top bit of borrow(x + j, x) { … } }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Binary, Builder, Compare, Function, Op, Stmt, Unary, Value, Var};

pub(super) fn veil(f: Function) -> Function {
    let stored = f.stored();
    // A comparison that must hold for the loop to go on, with the counter on its lesser side, is counted rightly.
    let checks = f.instructions().filter(|(_, each)| matches!(each.op, Op::Check(_)));
    let mut upper_bounds: FxHashSet<_> = checks.map(|(_, check)| check.args[0]).collect();
    let mut compared = FxHashSet::default();
    for stmt in &f.body {
        stmt.walk(&mut |stmt| {
            let Stmt::Loop(_, body) = stmt else { return };
            upper_bounds.extend(leading_bound(&f, body));
            let is_ordering = |op| matches!(op, Op::Compare(Compare::Lt | Compare::Le));
            compared.extend(f.within(body).filter(|(_, each)| is_ordering(each.op)).map(|(value, _)| value));
        });
    }
    compared.retain(|&value| {
        let [left, right] = [0, 1].map(|k| f[value].args[k]);
        f[left].ty.is_integer()
            && !(f[value].op == Op::Compare(Compare::Lt) && upper_bounds.contains(&value))
            && !terms(&f, &stored, left).is_disjoint(&terms(&f, &stored, right))
    });
    if compared.is_empty() { f } else { rewrite(&f, Veil(compared)) }
}

/// The condition of a loop that begins as `while condition`.
fn leading_bound(f: &Function, body: &[Stmt]) -> Option<Value> {
    match body.iter().find(|stmt| !matches!(stmt, Stmt::Do(_)))? {
        Stmt::If(not, then, _) if f[*not].op == Op::Unary(Unary::Not) && matches!(then[..], [Stmt::Break(_)]) => {
            Some(f[*not].args[0])
        }
        _ => None,
    }
}

/// The values, constants aside, of which `value` is a polynomial.
fn terms(f: &Function, stored: &FxHashMap<Var, Vec<Value>>, value: Value) -> FxHashSet<Value> {
    let (mut seen, mut open, mut found) = (FxHashSet::default(), vec![value], FxHashSet::default());
    while let Some(value) = open.pop() {
        if !seen.insert(value) {
            continue;
        }
        match f[value].op {
            Op::Const(_) => {}
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) | Op::Convert => {
                open.extend(&f[value].args);
            }
            Op::Get(var) => open.extend(stored.get(&var).into_iter().flatten()),
            _ => drop(found.insert(value)),
        }
    }
    found
}

struct Veil(FxHashSet<Value>);

impl Rule for Veil {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        match *stmt {
            Stmt::Do(value) if self.0.contains(&value) => {
                let Item { op, args, .. } = copier.item(self, b, value);
                let (x, y, sense) = match op {
                    Op::Compare(Compare::Lt) => (args[0], args[1], Compare::Ne),
                    _ => (args[1], args[0], Compare::Eq),
                };
                let is_less = less_bit(b, x, y);
                let answer = b.compare_with(sense, is_less, 0);
                copier.define(value, answer);
            }
            _ => copier.statement(self, b, stmt),
        }
    }
}

/// Nonzero if `x < y`. Where their top bits are the same, that of the difference tells.
fn less_bit(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let (difference, unlike) = (b.sub(x, y), b.binary(Binary::Xor, x, y));
    let change = b.binary(Binary::Xor, difference, if ty.is_signed() { x } else { y });
    let change = b.and(change, unlike);
    let bits = b.binary(Binary::Xor, difference, change);
    b.binary_with(Binary::Shr, bits, (ty.bits() - 1).into())
}
