//! A guess at how long a body runs.

use crate::ir::{Function, Op, Stmt};

/// The rounds that a loop is taken to run.
const ROUNDS: f32 = 64.0;

/// The instructions that one index runs, roughly.
pub(crate) fn cost(f: &Function) -> f32 {
    block(f, &f.body)
}

fn block(f: &Function, stmts: &[Stmt]) -> f32 {
    let costs = stmts.iter().map(|stmt| match stmt {
        Stmt::Do(value) if matches!(f[*value].op, Op::Math(_) | Op::Atomic(..) | Op::Barrier(_)) => 16.0,
        Stmt::Do(_) | Stmt::Break(_) => 1.0,
        Stmt::If(_, then, otherwise) => block(f, then).max(block(f, otherwise)),
        Stmt::Block(_, body) => block(f, body),
        Stmt::Loop(_, body) => ROUNDS * block(f, body),
    });
    costs.sum()
}
