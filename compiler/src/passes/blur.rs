//! Hides from Intel's compiler for CPUs the values that it gets wrong, by mixing in a zero that it does not know.
//!
//! - It takes the sign of `0 - x` to be `x > 0`, which is wrong for `MIN`. It reaches that form from many others.
//! - Where a private array, or a constant index into one, is chosen at run time, it gives all lanes the first lane's
//!   array. It makes such a choice from two branches, so the arrays that it could choose between are joined.
//! - Where it vectorises a loop, the last value of a narrowed counter can come out one round late.
//! - It overflows its stack on variables that pass constants round a loop, as Fibonacci's do.
//!
//! ```text
//! (a - b) >> 63                  →   ((a - b) ^ zero) >> 63
//! array[index]                   →   array[index ^ zero]
//! loop { last = k as u16 }       →   loop { last = k as u16 ^ (last & zero) }
//! loop { (a, b) = (b, a + b) }   →   loop { (a, b) = (b ^ (a & zero), a + b) }
//! ```

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Binary, Builder, Function, Id, Op, Stmt, Unary, Value, Var, Variable};
use crate::types::Scalar;

const SHIFT: Op = Op::Binary(Binary::Shr);

type Stored = FxHashMap<Var, Vec<Value>>;

pub(super) fn blur(f: Function) -> Function {
    let f = pool(f);
    let (stored, mut found) = (f.stored(), varying_indices(&f));
    for (value, each) in f.instructions() {
        match each.op {
            SHIFT => found.extend(shifts_of_negated_sign(&f, &stored, value).into_iter().map(|shift| (shift, 0))),
            Op::Set(var)
                if f[var].len.is_none()
                    && !stored[&var].iter().any(|&next| step(&f, var, next).is_some())
                    && is_narrowed_counter(&f, &stored, each.args[0]) =>
            {
                found.insert(value, 0);
            }
            Op::Set(var) if passes_constants_round(&f, &stored, var, each.args[0]) => {
                _ = found.entry(value).or_insert(0)
            }
            _ => {}
        }
    }
    if found.is_empty() { f } else { rewrite(&f, Blur(found)) }
}

/// The accesses to private arrays whose index may differ between lanes, each with the position of that argument.
fn varying_indices(f: &Function) -> FxHashMap<Value, usize> {
    let (stored, steady, found) = (&f.stored(), FxHashSet::default(), FxHashMap::default());
    let mut indices = Indices { f, stored, counters: Vec::new(), steady, found };
    indices.block(&f.body, &mut Vec::new());
    indices.found
}

/// Makes one array of those with such indices and elements of one size, so that no branch chooses between two of them.
fn pool(f: Function) -> Function {
    let accesses = varying_indices(&f).into_keys().map(|access| f[access].op);
    let arrays: BTreeSet<_> =
        accesses.filter_map(|op| if let Op::Get(var) | Op::Set(var) = op { Some(var) } else { None }).collect();
    let (mut lens, mut starts) = (FxHashMap::<usize, usize>::default(), FxHashMap::default());
    for var in arrays {
        let len = lens.entry(f[var].ty.size()).or_default();
        starts.insert(var, *len);
        *len += f[var].len.unwrap_or(0);
    }
    if starts.len() == lens.len() {
        return f;
    }
    let mut pools = FxHashMap::default();
    rewrite(&f, |b: &mut Builder, item: Item| {
        let (Op::Get(var) | Op::Set(var), Some(&index)) = (item.op, item.args.last()) else { return item.keep(b) };
        let Some(&start) = starts.get(&var) else { return item.keep(b) };
        let (size, index) = (f[var].ty.size(), b.binary_with(Binary::Add, index, start as i128));
        let ty = Scalar::unsigned_of(size);
        let pool =
            *pools.entry(size).or_insert_with(|| b.declare(Variable { ty, len: Some(lens[&size]), table: None }));
        if item.op == Op::Get(var) {
            let bits = b.get_at(pool, Some(index));
            return b.unword(bits, f[var].ty);
        }
        let word = b.word(item.args[0]);
        let bits = b.convert(word, ty);
        b.set_at(pool, Some(index), bits);
        bits
    })
}

/// What `next` adds to `var`, or takes from it.
fn step(f: &Function, var: Var, next: Value) -> Option<Value> {
    match (f[next].op, &f[next].args[..]) {
        (Op::Binary(Binary::Add | Binary::Sub), &[old, step]) if f[old].op == Op::Get(var) => Some(step),
        _ => None,
    }
}

/// Whether `value` is a polynomial of a counter that has been cut to fewer bits.
fn is_narrowed_counter(f: &Function, stored: &Stored, value: Value) -> bool {
    let (mut seen, mut open) = (FxHashSet::default(), vec![(value, false)]);
    while let Some((value, is_narrowed)) = open.pop() {
        let each = &f[value];
        match each.op {
            _ if !each.ty.is_integer() || !seen.insert((value, is_narrowed)) => {}
            Op::Convert => open.push((each.args[0], is_narrowed || each.ty.size() < f[each.args[0]].ty.size())),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) => {
                open.extend(each.args.iter().map(|&arg| (arg, is_narrowed)));
            }
            Op::Get(var) => {
                let held = stored.get(&var).into_iter().flatten();
                if is_narrowed && held.clone().any(|&next| step(f, var, next).is_some()) {
                    return true;
                }
                open.extend(held.map(|&held| (held, is_narrowed)));
            }
            _ => {}
        }
    }
    false
}

/// Whether `value` is computed from `var` by way of another variable or element, and from nothing that tells items apart.
fn passes_constants_round(f: &Function, stored: &Stored, var: Var, value: Value) -> bool {
    let (mut seen, mut open, mut is_cycle) = (FxHashSet::default(), vec![(value, f[var].len.is_some())], false);
    while let Some((value, is_indirect)) = open.pop() {
        match f[value].op {
            _ if !seen.insert((value, is_indirect)) => {}
            Op::Id(Id::Global(0) | Id::Local(0) | Id::Lane) => return false,
            Op::Get(held) => {
                is_cycle |= held == var && is_indirect;
                let is_indirect = is_indirect || held != var;
                open.extend(stored.get(&held).into_iter().flatten().map(|&each| (each, is_indirect)));
            }
            _ => open.extend(f[value].args.iter().map(|&arg| (arg, is_indirect))),
        }
    }
    is_cycle
}

/// If `shift` may leave nothing but the sign of a negation, it and the shifts that lead to it, which could be joined.
fn shifts_of_negated_sign(f: &Function, stored: &Stored, shift: Value) -> Vec<Value> {
    // Each value comes with the lowest of its bits that reaches the result.
    let (mut seen, mut open, mut is_negated) = (FxHashSet::default(), vec![(shift, 0)], false);
    while let Some((value, lowest)) = open.pop() {
        let (each, lowest) = (&f[value], u64::min(lowest, 64));
        let is_sign = lowest + 1 >= each.ty.bits().into();
        match each.op {
            _ if !seen.insert((value, lowest)) => {}
            // Unrolling may make a constant of any amount.
            SHIFT => {
                let amount = f.constant(each.args[1]).unwrap_or(if each.ty.is_signed() { 64 } else { 0 });
                open.push((each.args[0], lowest + amount));
            }
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl | Binary::Xor) | Op::Unary(Unary::Not) => {
                is_negated |= is_sign;
            }
            Op::Load(memory, _) => is_negated |= is_sign && f.writes(memory),
            Op::Get(var) => open.extend(stored.get(&var).into_iter().flatten().map(|&held| (held, lowest))),
            Op::Binary(_) | Op::Convert | Op::Select => {
                open.extend(each.args.iter().filter(|&&arg| f[arg].ty.is_integer()).map(|&arg| (arg, lowest)));
            }
            _ => {}
        }
    }
    seen.into_iter().map(|(value, _)| value).filter(|&value| is_negated && f[value].op == SHIFT).collect()
}

/// Finds the indices that may differ between lanes. The others are left to be seen, since unrolling makes constants of
/// them and then registers of the array.
struct Indices<'a> {
    f: &'a Function,
    stored: &'a Stored,
    /// The variables that count the rounds of the loops around.
    counters: Vec<Var>,
    /// The values that are computed from counters, constants and parameters alone.
    steady: FxHashSet<Value>,
    found: FxHashMap<Value, usize>,
}

impl Indices<'_> {
    fn is_steady(&self, value: Value) -> bool {
        matches!(self.f[value].op, Op::Const(_) | Op::Param(_)) || self.steady.contains(&value)
    }

    /// Whether each round of `body` adds the same to `var`, and nothing else changes it after its start.
    fn counts(&self, var: Var, body: &[Stmt]) -> bool {
        let f = self.f;
        let steps = |next| step(f, var, next).is_some_and(|step| self.is_steady(step));
        let is_step =
            |stmt: &Stmt| matches!(*stmt, Stmt::Do(set) if f[set].op == Op::Set(var) && steps(f[set].args[0]));
        self.stored[&var].len() == 2 && body.iter().any(is_step)
    }

    /// `started` holds the variables that have been given a steady value since the last branch or loop began.
    fn block(&mut self, block: &[Stmt], started: &mut Vec<Var>) {
        let f = self.f;
        for stmt in block {
            match stmt {
                Stmt::Do(value) => match (f[*value].op, &f[*value].args[..]) {
                    (Op::Get(var) | Op::Set(var), args @ &[.., index])
                        if f[var].len.is_some() && f[var].table.is_none() && !self.is_steady(index) =>
                    {
                        self.found.insert(*value, args.len() - 1);
                    }
                    (Op::Set(var), &[start]) if self.is_steady(start) => started.push(var),
                    (Op::Get(var), _) if self.counters.contains(&var) => _ = self.steady.insert(*value),
                    (op, args) if op.is_pure() && args.iter().all(|&arg| self.is_steady(arg)) => {
                        self.steady.insert(*value);
                    }
                    _ => {}
                },
                Stmt::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm, &mut Vec::new()));
                }
                Stmt::Block(_, body) => self.block(body, started),
                Stmt::Loop(_, body) => {
                    let outer = self.counters.len();
                    let own: Vec<_> = started.iter().copied().filter(|&var| self.counts(var, body)).collect();
                    self.counters.extend(own);
                    self.block(body, &mut Vec::new());
                    self.counters.truncate(outer);
                }
                Stmt::Break(_) => {}
            }
        }
    }
}

/// For each instruction, the argument to hide.
struct Blur(FxHashMap<Value, usize>);

impl Rule for Blur {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        match *stmt {
            Stmt::Do(value) if let Some(&k) = self.0.get(&value) => {
                let mut item = copier.item(self, b, value);
                let (ty, mut zero) = (b.ty(item.args[k]), b.id(Id::Zero));
                // What does not depend on the round before would be moved out of the loop.
                if let (Op::Set(var), [_]) = (item.op, &item.args[..]) {
                    let before = b.get(var);
                    let before = b.word(before);
                    zero = b.and(before, zero);
                }
                let word = b.word(item.args[k]);
                let word = b.binary(Binary::Xor, word, zero);
                item.args[k] = b.unword(word, ty);
                copier.define(value, item.keep(b));
            }
            _ => copier.statement(self, b, stmt),
        }
    }
}
