//! A guess at how long a body runs.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Label, Op, Stmt};

/// The rounds of the loops whose length is known.
pub(super) type Rounds = FxHashMap<Label, f32>;

/// The rounds that any other loop is taken to run.
pub(super) const ROUNDS: f32 = 64.0;

/// The instructions that one index runs, roughly.
pub(crate) fn cost(f: &Function) -> f32 {
    cost_with(f, &Rounds::default())
}

pub(super) fn cost_with(f: &Function, rounds: &Rounds) -> f32 {
    block(f, rounds, &f.body).clamp(1.0, f32::MAX)
}

fn block(f: &Function, rounds: &Rounds, stmts: &[Stmt]) -> f32 {
    let costs = stmts.iter().map(|stmt| match stmt {
        Stmt::Do(value) if matches!(f[*value].op, Op::Math(_) | Op::Atomic(..) | Op::Barrier(_)) => 16.0,
        Stmt::Do(_) | Stmt::Break(_) => 1.0,
        Stmt::If(_, then, otherwise) => block(f, rounds, then).max(block(f, rounds, otherwise)),
        Stmt::Block(_, body) => block(f, rounds, body),
        Stmt::Loop(label, body) => rounds.get(label).unwrap_or(&ROUNDS) * block(f, rounds, body),
    });
    costs.sum()
}
