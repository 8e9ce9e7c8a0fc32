//! Replaces a read by the value that is known to be there.
//!
//! ```text
//! set x, a; if c { set x, b }; v = get x     →   v = select c, b, a
//! store m[i], a; v = load m[i]               →   v = a
//! check c; …; check c                        →   check c; …
//! ```
//!
//! A short branch that only computes and assigns becomes straight code. Private arrays are left to the driver.

use rustc_hash::FxHashMap;

use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Block, Builder, Function, Memory, Op, Stmt, Value, Var};
use crate::types::Scalar;

/// The most instructions that are run for nothing to save a branch.
const MAX_SPECULATED: usize = 12;

pub(super) fn forward(f: Function) -> Function {
    rewrite(&f, Forward { versions: vec![0; f.memories.len()], ..Forward::default() })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Var(Var),
    /// An element, in one version of its memory.
    Element(Memory, u32, Scalar, Value),
    Condition(Value),
}

#[derive(Default)]
struct Forward {
    known: FxHashMap<Key, Value>,
    /// What each change replaced.
    undo: Vec<(Key, Option<Value>)>,
    versions: Vec<u32>,
}

/// A finished block, and the variables that it sets, each with its value at the end if that is known.
struct Arm {
    block: Block,
    sets: Vec<(Var, Option<Value>)>,
}

/// The single variables that `block` sets.
pub(super) fn assigned(f: &Function, block: &[Stmt]) -> Vec<Var> {
    let sets = f.within(block).filter_map(|(_, instruction)| match (instruction.op, instruction.args.len()) {
        (Op::Set(var), 1) => Some(var),
        _ => None,
    });
    let mut vars: Vec<_> = sets.collect();
    vars.sort_unstable();
    vars.dedup();
    vars
}

impl Forward {
    fn learn(&mut self, key: Key, value: Option<Value>) {
        let old = match value {
            Some(value) => self.known.insert(key, value),
            None => self.known.remove(&key),
        };
        self.undo.push((key, old));
    }

    fn assume(&mut self, b: &mut Builder, condition: Value, truth: bool) {
        let truth = b.bool(truth);
        self.learn(Key::Condition(condition), Some(truth));
    }

    fn condition(&self, condition: Value) -> Value {
        self.known.get(&Key::Condition(condition)).copied().unwrap_or(condition)
    }

    fn element(&self, memory: Memory, ty: Scalar, index: Value) -> Key {
        Key::Element(memory, self.versions[memory.index()], ty, index)
    }

    /// Notes that `op` may have changed memory.
    fn touch(&mut self, op: Op) {
        match op {
            Op::Store(memory) | Op::Atomic(_, memory) => self.versions[memory.index()] += 1,
            Op::Barrier(_) => self.versions.iter_mut().for_each(|version| *version += 1),
            _ => {}
        }
    }

    fn arm(&mut self, b: &mut Builder, fill: impl FnOnce(&mut Self, &mut Builder)) -> Arm {
        let mark = self.undo.len();
        let block = b.nested(|b| fill(self, b));
        let sets =
            assigned(&b.f, &block).into_iter().map(|var| (var, self.known.get(&Key::Var(var)).copied())).collect();
        for (key, old) in self.undo.drain(mark..).rev() {
            match old {
                Some(old) => self.known.insert(key, old),
                None => self.known.remove(&key),
            };
        }
        Arm { block, sets }
    }

    fn read(&mut self, b: &mut Builder, var: Var) -> Value {
        self.known.get(&Key::Var(var)).copied().unwrap_or_else(|| {
            let value = b.get(var);
            self.learn(Key::Var(var), Some(value));
            value
        })
    }

    fn branch(&mut self, b: &mut Builder, condition: Value, first_inner: usize, arms: [Arm; 2]) {
        let is_assignment = |f: &Function, stmt: &Stmt| matches!(stmt, Stmt::Do(value) if matches!(f[*value].op, Op::Set(_)) && f[*value].args.len() == 1);
        let work: Vec<_> = arms.iter().flat_map(|arm| &arm.block).filter(|stmt| !is_assignment(&b.f, stmt)).collect();
        let is_straight = work.len() <= MAX_SPECULATED
            && work.iter().all(|stmt| matches!(stmt, Stmt::Do(value) if b.f[*value].is_speculable(&b.f)));
        let leaves = [0, 1].map(|k| b.f.diverges(&arms[k].block));
        if is_straight {
            b.splice(work.into_iter().cloned().collect());
        } else {
            b.push(Stmt::If(condition, arms[0].block.clone(), arms[1].block.clone()));
        }
        let mut vars: Vec<_> =
            (0..2).filter(|&k| !leaves[k]).flat_map(|k| &arms[k].sets).map(|(var, _)| *var).collect();
        vars.sort_unstable();
        vars.dedup();
        for var in vars {
            let [then, otherwise] = [0, 1].map(|k| match arms[k].sets.iter().find(|(each, _)| *each == var) {
                Some((_, value)) => value.filter(|v| is_straight || v.index() < first_inner || b.f[*v].op.is_ambient()),
                None if is_straight => Some(self.read(b, var)),
                None => self.known.get(&Key::Var(var)).copied(),
            });
            let merged = match leaves {
                [true, _] => otherwise,
                [_, true] => then,
                _ => then.zip(otherwise).map(|(then, otherwise)| b.select(condition, then, otherwise)),
            };
            if let Some(merged) = merged.filter(|_| is_straight) {
                b.set(var, merged);
            }
            self.learn(Key::Var(var), merged);
        }
        if leaves[0] != leaves[1] {
            self.assume(b, condition, leaves[1]);
        }
    }
}

impl Rule for Forward {
    fn instruction(&mut self, b: &mut Builder, mut item: Item) -> Value {
        self.touch(item.op);
        match (item.op, &item.args[..]) {
            (Op::Get(var), []) => return self.read(b, var),
            (Op::Set(var), &[value]) => self.learn(Key::Var(var), Some(value)),
            (Op::Store(memory), &[index, value]) => self.learn(self.element(memory, item.ty, index), Some(value)),
            (Op::Load(memory, 1), &[index]) => {
                let key = self.element(memory, item.ty, index);
                let value = self.known.get(&key).copied().unwrap_or_else(|| item.keep(b));
                self.learn(key, Some(value));
                return value;
            }
            (Op::Select, &[condition, ..]) => item.args[0] = self.condition(condition),
            (Op::Check(_), &[holds, ..]) => {
                if b.f.constant(self.condition(holds)) == Some(1) {
                    return holds;
                }
                if b.f.constant(holds).is_none() {
                    self.assume(b, holds, true);
                }
            }
            _ => {}
        }
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        match stmt {
            Stmt::If(condition, then, otherwise) => {
                let condition = copier.value(self, b, *condition);
                if let Some(truth) = b.f.constant(self.condition(condition)) {
                    return self.block(copier, b, if truth != 0 { then } else { otherwise });
                }
                let first_inner = b.f.values.len();
                let arms = [(then, true), (otherwise, false)].map(|(block, truth)| {
                    self.arm(b, |this, b| {
                        this.assume(b, condition, truth);
                        this.block(copier, b, block);
                    })
                });
                self.branch(b, condition, first_inner, arms);
            }
            Stmt::Block(label, body) | Stmt::Loop(label, body) => {
                let is_loop = matches!(stmt, Stmt::Loop(..));
                if is_loop {
                    copier.from.within(body).for_each(|(_, instruction)| self.touch(instruction.op));
                    assigned(copier.from, body).into_iter().for_each(|var| self.learn(Key::Var(var), None));
                }
                let Arm { block, sets } = self.arm(b, |this, b| this.block(copier, b, body));
                b.push(if is_loop { Stmt::Loop(*label, block) } else { Stmt::Block(*label, block) });
                sets.into_iter().for_each(|(var, _)| self.learn(Key::Var(var), None));
            }
            Stmt::Do(_) | Stmt::Break(_) => copier.statement(self, b, stmt),
        }
    }
}
