//! Takes the exits out of a counted loop that only reads, so that a GPU's compiler unrolls it and overlaps its loads.
//!
//! ```text
//! for k in a..b { check k < len; j = c[k]; check j < n; s += x[j] }
//!   →   if b <= len { for k in a..b { j = c[k]; ok &= j < n; s += if ok { x[j] } }; if ok { done } else { undo } }
//!       the loop as it was
//! ```
//!
//! A loop in which a check fails runs again in its first form, and fails there as it would have.

use super::forward::assigned;
use crate::analysis::Counted;
use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Builder, Compare, Function, Label, Op, Origin, Stmt, Value, Var};
use crate::types::{Scalar, Type};

/// The most rounds that may be run before a failure is noticed.
const MAX_ROUNDS: i128 = 1 << 20;

pub(super) fn speculate(f: Function) -> Function {
    if f.uses(|op| matches!(op, Op::Barrier(_) | Op::Shuffle(_))) { f } else { rewrite(&f, Speculate) }
}

struct Speculate;

/// The loop's counter, if it has checks, and no effect but on single variables.
fn counted<'a>(f: &Function, label: Label, body: &'a [Stmt]) -> Option<Counted<'a>> {
    let is_harmless = |stmt: &Stmt| match *stmt {
        Stmt::Do(value) => match (f[value].op, &f[value].args[..]) {
            (Op::Set(_), [_]) | (Op::Load(_, 1) | Op::Math(_) | Op::Check(_), _) => true,
            _ => f[value].is_speculable(f),
        },
        _ => false,
    };
    let has_check = |round| f.within(round).any(|(_, each)| matches!(each.op, Op::Check(_)));
    Counted::of(f, label, body).filter(|counted| counted.round.iter().all(is_harmless) && has_check(counted.round))
}

impl Counted<'_> {
    /// The length below which the counter must stay for this check to hold, or for this load to be in its buffer.
    fn limit(&self, f: &Function, value: Value) -> Option<Op> {
        let is_counter = |index| self.is_counter(f, index);
        let first = *f[value].args.first()?;
        match (f[value].op, f[first].op, &f[first].args[..]) {
            (Op::Load(memory, _), ..) if is_counter(first) && f[memory].element == Type::Scalar(f[value].ty) => {
                if let Origin::Argument(Some(len)) = f[memory].origin {
                    Some(Op::Param(len))
                } else {
                    None
                }
            }
            (Op::Check(_), Op::Compare(Compare::Lt), &[index, len])
                if is_counter(index) && f[len].ty == Scalar::U64 =>
            {
                Some(f[len].op).filter(|op| matches!(op, Op::Param(_) | Op::Const(_)))
            }
            _ => None,
        }
    }
}

impl Rule for Speculate {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        let f = copier.from;
        let Stmt::Loop(label, body) = stmt else { return copier.statement(self, b, stmt) };
        let Some(counted) = counted(f, *label, body) else { return copier.statement(self, b, stmt) };
        let (end, start) = (copier.value(self, b, counted.end), b.get(counted.counter));
        let [start, end] = [start, end].map(|each| b.convert(each, Scalar::U64));
        let rounds = b.sub(end, start);
        let mut is_safe = b.compare_with(Compare::Le, rounds, MAX_ROUNDS);
        for limit in f.within(body).filter_map(|(value, _)| counted.limit(f, value)) {
            let limit = b.emit(limit, Scalar::U64, &[]);
            let fits = b.compare(Compare::Le, end, limit);
            is_safe = b.and(is_safe, fits);
        }
        let done = b.label();
        let both = b.nested(|b| {
            b.when(is_safe, |b| {
                let (before, yes): (Vec<_>, _) =
                    (assigned(f, body).into_iter().map(|var| (var, b.get(var))).collect(), b.bool(true));
                let ok = b.var_from(yes);
                let fast = b.nested(|b| body.iter().for_each(|stmt| unchecked(copier, b, stmt, &counted, ok)));
                b.push(Stmt::Loop(*label, fast));
                let has_held = b.get(ok);
                b.break_if(has_held, done);
                before.into_iter().for_each(|(var, value)| b.set(var, value));
            });
            copier.statement(self, b, stmt);
        });
        b.push(Stmt::Block(done, both));
    }
}

/// Copies a statement of the loop, noting in `ok` whether all checks have held, and loading only while they have.
fn unchecked(copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt, counted: &Counted<'_>, ok: Var) {
    let is_covered = matches!(*stmt, Stmt::Do(value) if counted.limit(copier.from, value).is_some());
    let mut rule = |b: &mut Builder, item: Item| match item.op {
        Op::Check(_) if is_covered => item.args[0],
        Op::Check(_) => {
            let so_far = b.get(ok);
            let holds = b.and(so_far, item.args[0]);
            b.set(ok, holds);
            holds
        }
        Op::Load(..) if !is_covered => {
            let (zero, holds) = (b.constant(item.ty, 0), b.get(ok));
            let result = b.var_from(zero);
            b.when(holds, |b| {
                let value = item.keep(b);
                b.set(result, value);
            });
            b.get(result)
        }
        _ => item.keep(b),
    };
    copier.statement(&mut rule, b, stmt);
}
