//! Straightens control flow.
//!
//! ```text
//! block L { if c { A; break L }; B }   →   if c { A } else { B }
//! if c { A } else { B; break M }       →   if c {} else { B; break M }; A
//! ```
//!
//! The first undoes the jumps that `match` and `return` are lowered to. The second makes the values of `A` visible to
//! what follows. Statements after a jump, empty branches and unused blocks go too.

use crate::ir::{Block, Function, Label, Stmt};

pub(super) fn tidy(mut f: Function) -> Function {
    let body = std::mem::take(&mut f.body);
    f.body = block(&f, body, &[]);
    f
}

/// `ends` are the labels that lead to the end of this block.
fn block(f: &Function, stmts: Block, ends: &[Label]) -> Block {
    let jumps_to_end = |arm: &Block| matches!(arm.last(), Some(Stmt::Break(label)) if ends.contains(label));
    let (mut done, mut stmts) = (Vec::new(), stmts.into_iter());
    while let Some(mut stmt) = stmts.next() {
        if let Stmt::If(_, then, otherwise) = &mut stmt {
            if jumps_to_end(then) {
                otherwise.extend(stmts.by_ref());
            } else if jumps_to_end(otherwise) {
                then.extend(stmts.by_ref());
            }
        }
        let inner_ends = if stmts.as_slice().is_empty() { ends } else { &[] };
        match stmt {
            Stmt::Break(label) if ends.contains(&label) => break,
            Stmt::Do(_) | Stmt::Break(_) => done.push(stmt),
            Stmt::If(condition, then, otherwise) => {
                let (mut then, mut otherwise) = (block(f, then, inner_ends), block(f, otherwise, inner_ends));
                let after = match (f.diverges(&then), f.diverges(&otherwise)) {
                    (true, _) => std::mem::take(&mut otherwise),
                    (false, true) => std::mem::take(&mut then),
                    (false, false) => Vec::new(),
                };
                if !then.is_empty() || !otherwise.is_empty() {
                    done.push(Stmt::If(condition, then, otherwise));
                }
                done.extend(after);
            }
            Stmt::Block(label, body) => {
                let body = block(f, body, &[inner_ends, &[label]].concat());
                if body.iter().any(|stmt| stmt.breaks_to(label)) {
                    done.push(Stmt::Block(label, body))
                } else {
                    done.extend(body)
                }
            }
            Stmt::Loop(label, body) => done.push(Stmt::Loop(label, block(f, body, &[]))),
        }
        if f.diverges(&done) {
            break;
        }
    }
    done
}
