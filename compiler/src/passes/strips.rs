//! Has a work-item that walks along its own row take a strip of elements at a time.
//!
//! ```text
//! for k in 0..n { s += a[i * n + k] }   →   while 8 are left { [x0, …, x7] = a[i * n + k..]; s += x0; …; s += x7 }
//!                                           the loop as it was, for the rest
//! ```
//!
//! A CPU's compiler then transposes whole strips, where it would gather each element. The operations keep their order.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Counted, Strides};
use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Binary, Builder, Compare, Function, Memory, Op, Stmt, Value};
use crate::types::Scalar;

const STRIP: usize = 8;
/// The most instructions of a round that is copied.
const MAX_ROUND: usize = 48;

/// `None` if no loop walks along a row.
pub(crate) fn strips(f: &Function) -> Option<Function> {
    let mut rule = Strips { strides: Strides::of(f), has_found: false };
    let f = rewrite(f, &mut rule);
    rule.has_found.then_some(f)
}

struct Strips<'a> {
    strides: Strides<'a>,
    has_found: bool,
}

/// A memory, the index that moves along it, and the type of its elements.
type Row = (Memory, Value, Scalar);

fn row_of(f: &Function, access: Value) -> Option<Row> {
    Some((f[access].op.memory()?, f[access].args[0], f[access].ty))
}

impl Strips<'_> {
    /// The rows that every round reaches, one element further each time, and that nothing else in it can disturb.
    fn rows(&self, f: &Function, counted: &Counted<'_>) -> Vec<Row> {
        let (mut changing, mut moving) = (FxHashSet::from_iter([counted.k]), FxHashSet::from_iter([counted.k]));
        for (value, each) in f.within(counted.round) {
            let changes: Vec<_> = each.args.iter().filter(|arg| changing.contains(*arg)).collect();
            let is_sum = each.op == Op::Binary(Binary::Add) && each.ty == Scalar::U64;
            if counted.is_counter(f, value)
                || is_sum && matches!(changes[..], [only] if moving.contains(only) && f[*only].ty.size() == 8)
            {
                moving.insert(value);
            }
            changing.extend((!each.op.is_pure() || !changes.is_empty()).then_some(value));
        }
        let all: Vec<_> =
            f.within(counted.round).filter_map(|(value, each)| Some((row_of(f, value)?, each.op))).collect();
        let is_undisturbed = |row: &Row| {
            let mut same_memory = all.iter().filter(|(other, _)| other.0 == row.0);
            same_memory.clone().all(|(_, op)| matches!(op, Op::Load(..))) || same_memory.all(|(other, _)| other == row)
        };
        let is_own =
            |&(_, index, _): &Row| moving.contains(&index) && !matches!(self.strides.stride(index), Some(-1..=1));
        let mut rows: Vec<_> =
            all.iter().map(|&(row, _)| row).filter(|row| is_own(row) && is_undisturbed(row)).collect();
        rows.sort_unstable_by_key(|&(memory, index, ty)| (memory, index, ty as u8));
        rows.dedup();
        rows
    }
}

impl Rule for &mut Strips<'_> {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        let f = copier.from;
        let is_plain = |stmt: &Stmt| matches!(*stmt, Stmt::Do(value) if !f[value].op.has_effect() || matches!(f[value].op, Op::Set(_) | Op::Store(_)));
        if let Stmt::Loop(label, body) = stmt
            && let Some(counted) = Counted::of(f, *label, body)
            && counted.round.len() <= MAX_ROUND
            && counted.round.iter().all(is_plain)
            && let rows @ [_, ..] = &self.rows(f, &counted)[..]
        {
            self.has_found = true;
            whole_strips(copier, b, &counted, rows);
        }
        copier.statement(self, b, stmt);
    }
}

fn whole_strips(copier: &mut Copier<'_>, b: &mut Builder, counted: &Counted<'_>, rows: &[Row]) {
    let (f, mut keep) = (copier.from, |b: &mut Builder, item: Item| item.keep(b));
    let end = copier.value(&mut keep, b, counted.end);
    b.repeat(|b, done| {
        let k = b.get(counted.counter);
        let (is_past, left) = (b.compare(Compare::Le, end, k), b.sub(end, k));
        let is_short = b.compare_with(Compare::Lt, left, STRIP as i128);
        let stops = b.or(is_past, is_short);
        b.break_if(stops, done);
        // For each row, its first index and its elements.
        let mut strips = FxHashMap::<Row, (Value, Vec<Value>)>::default();
        for round in 0..STRIP {
            let k = b.binary_with(Binary::Add, k, round as i128);
            copier.define(counted.k, k);
            for (value, _) in f.within(counted.round) {
                let item = copier.item(&mut keep, b, value);
                let copy = match row_of(f, value).filter(|row| rows.contains(row)) {
                    Some(row) => {
                        let (_, elements) =
                            strips.entry(row).or_insert_with(|| (item.args[0], load(b, row, item.args[0])));
                        elements[round] = item.args.get(1).copied().unwrap_or(elements[round]);
                        elements[round]
                    }
                    None => item.keep(b),
                };
                copier.define(value, copy);
            }
        }
        for row @ &(memory, _, ty) in
            rows.iter().filter(|row| f.within(counted.round).any(|(_, each)| each.op == Op::Store(row.0)))
        {
            b.emit(Op::Store(memory), ty, &[&[strips[row].0], &strips[row].1[..]].concat());
        }
    });
}

/// A row that is only written has no use for these, and they are pruned.
fn load(b: &mut Builder, (memory, _, ty): Row, first: Value) -> Vec<Value> {
    let whole = b.emit(Op::Load(memory, STRIP as u8), ty, &[first]);
    (0..STRIP as u8).map(|k| b.emit(Op::Element(k), ty, &[whole])).collect()
}
