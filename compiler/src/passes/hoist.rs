//! Moves what every round of a loop would compute alike to before the loop.
//!
//! ```text
//! loop { x = a[4 * i]; … }   →   x = a[4 * i]; loop { … }
//! ```
//!
//! A load or a division may then run where its check would have stopped it, which only lockstep code allows.

use rustc_hash::FxHashSet;

use super::forward::assigned;
use crate::ir::{Block, Function, Op, Stmt, Value, Var};

pub(super) fn hoist(mut f: Function) -> Function {
    let is_written: Vec<_> = f.all_memories().map(|(memory, _)| f.writes(memory)).collect();
    let body = std::mem::take(&mut f.body);
    f.body = block(&f, &is_written, body);
    f
}

fn block(f: &Function, is_written: &[bool], stmts: Block) -> Block {
    let mut done = Vec::new();
    for stmt in stmts {
        let inner = |body| block(f, is_written, body);
        let stmt = match stmt {
            Stmt::If(condition, then, otherwise) => Stmt::If(condition, inner(then), inner(otherwise)),
            Stmt::Block(label, body) => Stmt::Block(label, inner(body)),
            Stmt::Loop(label, body) => {
                let mut body = inner(body);
                let inside = f.within(&body).map(|(value, _)| value).collect();
                Invariants { f, is_written, assigned: assigned(f, &body), inside, before: &mut done }.take(&mut body);
                Stmt::Loop(label, body)
            }
            Stmt::Do(_) | Stmt::Break(_) => stmt,
        };
        done.push(stmt);
    }
    done
}

struct Invariants<'a> {
    f: &'a Function,
    is_written: &'a [bool],
    assigned: Vec<Var>,
    /// The values that are still defined in the loop.
    inside: FxHashSet<Value>,
    before: &'a mut Block,
}

impl Invariants<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        let is_steady = match self.f[value].op {
            Op::Get(var) => self.f[var].len.is_none() && !self.assigned.contains(&var),
            Op::Load(memory, _) => !self.is_written[memory.index()],
            op => op.is_pure(),
        };
        is_steady && !self.f[value].args.iter().any(|arg| self.inside.contains(arg))
    }

    fn take(&mut self, block: &mut Block) {
        let f = self.f;
        block.retain_mut(|stmt| {
            match stmt {
                Stmt::Do(value) if self.is_invariant(*value) => {
                    self.inside.remove(value);
                    self.before.push(Stmt::Do(*value));
                    return false;
                }
                // An arm that leaves the loop runs once at most.
                Stmt::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().filter(|arm| !f.diverges(arm)).for_each(|arm| self.take(arm));
                }
                Stmt::Block(_, body) => self.take(body),
                Stmt::Do(_) | Stmt::Loop(..) | Stmt::Break(_) => {}
            }
            true
        });
    }
}
