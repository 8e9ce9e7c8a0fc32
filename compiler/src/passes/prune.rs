//! Removes what has no effect: unused values, variables that nothing reads, and a store that the next one overwrites.
//!
//! ```text
//! store m[i], a; v = add a, b; store m[i], v   →   v = add a, b; store m[i], v
//! ```

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Op, Stmt};

pub(super) fn prune(mut f: Function) -> Function {
    let effects = f.instructions().filter(|(_, each)| each.op.has_effect() && !matches!(each.op, Op::Set(_)));
    let live = f.sources(effects.map(|(value, _)| value).chain(f.conditions()).chain(f.results.iter().copied()));
    let mut body = std::mem::take(&mut f.body);
    sweep(&f, &mut body, &live);
    Function { body, ..f }
}

fn sweep(f: &Function, block: &mut Block, live: &[bool]) {
    // For each memory, the place that is stored to later with nothing in between that could see it.
    let mut overwritten = FxHashMap::default();
    block.reverse();
    block.retain_mut(|stmt| {
        match stmt {
            Stmt::Do(value) if !live[value.index()] => return false,
            Stmt::Do(value) => match (f[*value].op, &f[*value].args[..]) {
                (Op::Store(memory), &[index, _]) => {
                    return overwritten.insert(memory, (f[*value].ty, index)) != Some((f[*value].ty, index));
                }
                (Op::Load(memory, _), _) => drop(overwritten.remove(&memory)),
                (Op::Set(_), _) => {}
                (op, _) if op.has_effect() => overwritten.clear(),
                _ => {}
            },
            Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|arm| sweep(f, arm, live)),
            Stmt::Block(_, body) | Stmt::Loop(_, body) => sweep(f, body, live),
            Stmt::Break(_) => {}
        }
        if !matches!(stmt, Stmt::Do(_)) {
            overwritten.clear();
        }
        true
    });
    block.reverse();
}
