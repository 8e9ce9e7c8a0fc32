//! Keeps masks out of a CPU's vector code while all checks hold.
//!
//! ```text
//! check c; A   →   if no lane has !c { A } else { check c; A }
//! ```
//!
//! It applies to the checks that every item reaches before it has any effect, so that the body can start again.

use crate::ir::rewrite::{Copier, Item, blank};
use crate::ir::{Builder, Function, Op, Stmt};
use crate::types::Scalar;

/// A longer body would gain little, and take twice as long to build.
const MAX_INSTRUCTIONS: usize = 120;

/// All items of a sub-group must run the body.
pub(crate) fn vote(f: Function) -> Function {
    let is_harmless = |stmt: &&Stmt| match **stmt {
        Stmt::Do(value) => !f[value].op.has_effect() || matches!(f[value].op, Op::Check(_) | Op::Set(_)),
        _ => false,
    };
    // An assert with a message is a branch to a check that always fails.
    let failure = |stmt: &Stmt| match stmt {
        Stmt::Do(value) if matches!(f[*value].op, Op::Check(_)) => Some((f[*value].args[0], false)),
        Stmt::If(condition, then, otherwise)
            if otherwise.is_empty() && f.diverges(then) && then.iter().all(|stmt| is_harmless(&stmt)) =>
        {
            Some((*condition, true))
        }
        _ => None,
    };
    let (early, rest) =
        f.body.split_at(f.body.iter().take_while(|stmt| is_harmless(stmt) || failure(stmt).is_some()).count());
    if f.instructions().count() > MAX_INSTRUCTIONS || early.iter().all(|stmt| failure(stmt).is_none()) {
        return f;
    }
    let mut b = blank(&f);
    let (mut copier, mut keep) = (Copier::new(&f, &mut b), |b: &mut Builder, item: Item| item.keep(b));
    let (done, again) = (b.label(), b.label());
    let both = b.nested(|b| {
        let fast = b.nested(|b| {
            for stmt in early {
                let Some((condition, fails_if)) = failure(stmt) else {
                    copier.statement(&mut keep, b, stmt);
                    continue;
                };
                let condition = copier.value(&mut keep, b, condition);
                let fails = if fails_if { condition } else { b.not(condition) };
                let any_fails = b.emit(Op::AnyLane, Scalar::Bool, &[fails]);
                b.break_if(any_fails, again);
            }
            rest.iter().for_each(|stmt| copier.statement(&mut keep, b, stmt));
            b.push(Stmt::Break(done));
        });
        b.push(Stmt::Block(again, fast));
        copier.run(&mut keep, b);
    });
    b.push(Stmt::Block(done, both));
    b.finish()
}
