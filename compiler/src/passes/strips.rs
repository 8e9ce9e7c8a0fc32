//! Has a work-item that walks along its own row take a strip of elements at a time.
//!
//! ```text
//! for k in 0..n { s += a[i * n + k] }   →   while 8 are left { [x0, …, x7] = a[i * n + k..]; s += x0; …; s += x7 }
//!                                           the loop as it was, for the rest
//! ```
//!
//! A CPU's compiler then transposes whole strips, where it would gather each element. A GPU needs its strips aligned, so
//! there the first and the last have rounds that are switched off. The operations keep their order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::widen::WIDE_BYTES;
use crate::analysis::{Counted, Strides};
use crate::facts::Space;
use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Binary, Builder, Compare, Function, Memory, Op, Origin, Region, Stmt, Value};
use crate::types::{Scalar, Type};

/// The elements of a CPU's strip.
const STRIP: usize = 8;
/// The most instructions of a round that is copied.
const MAX_ROUND: usize = 48;

/// For a CPU, from a body without a launch shape. `None` if no loop walks along a row.
pub(crate) fn strips(f: &Function) -> Option<Function> {
    let mut rule = Strips { strides: Strides::of(f), are_aligned: false, has_found: false };
    let f = rewrite(f, &mut rule);
    rule.has_found.then_some(f)
}

/// For a GPU, from a function in its launch shape. Every buffer must be aligned to [`WIDE_BYTES`].
pub(super) fn aligned_strips(f: &Function) -> Function {
    let mut rule = Strips { strides: Strides::along(f, 0), are_aligned: true, has_found: false };
    Function { has_aligned_vectors: true, ..rewrite(f, &mut rule) }
}

struct Strips<'a> {
    strides: Strides<'a>,
    are_aligned: bool,
    has_found: bool,
}

/// A memory, the index that moves along it, and the type of its elements.
type Row = (Memory, Value, Scalar);

fn row_of(f: &Function, access: Value) -> Option<Row> {
    Some((f[access].op.memory()?, f[access].args[0], f[access].ty))
}

impl Strips<'_> {
    /// The rows that rounds reach, one element further each time, and that nothing else in it can disturb.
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
        let is_plain = |op: Op| !op.has_effect() || matches!(op, Op::Set(_) | Op::Store(_));
        if let Stmt::Loop(label, body) = stmt
            && let Some(counted) = Counted::of(f, *label, body)
            && f.within(counted.round).count() <= MAX_ROUND
            && f.within(counted.round).all(|(_, each)| is_plain(each.op))
            && let rows @ [_, ..] = &self.rows(f, &counted)[..]
        {
            if self.are_aligned {
                // Where all rows are equally long, the driver's own unrolling keeps more loads in flight.
                let is_ragged = self.strides.divergence.varies(counted.end);
                masked_strips(copier, b, &counted, if is_ragged { rows } else { &[] });
            } else if counted.round.iter().all(|stmt| matches!(stmt, Stmt::Do(_))) {
                self.has_found = true;
                whole_strips(copier, b, &counted, rows);
            }
        }
        copier.statement(self, b, stmt);
    }
}

/// Takes the rows that are read from buffers of numbers at one index, as long as a strip is inside them all.
fn masked_strips(copier: &mut Copier<'_>, b: &mut Builder, counted: &Counted<'_>, rows: &[Row]) {
    let (f, mut keep) = (copier.from, |b: &mut Builder, item: Item| item.keep(b));
    let with_len = |&row @ (memory, _, ty): &Row| match f[memory] {
        Region { space: Space::Global, origin: Origin::Argument(Some(len)), ref element } => {
            (*element == Type::Scalar(ty) && ty.size() >= 4 && !f.writes(memory)).then_some((row, len))
        }
        _ => None,
    };
    let mut rows: Vec<_> = rows.iter().filter_map(with_len).collect();
    let Some(&((_, index, ty), _)) = rows.first() else { return };
    rows.retain(|&((_, own, other), _)| own == index && other.size() == ty.size());
    let (end, count) = (copier.value(&mut keep, b, counted.end), WIDE_BYTES / ty.size());
    b.repeat(|b, done| {
        let k = b.get(counted.counter);
        let is_past = b.compare(Compare::Le, end, k);
        b.break_if(is_past, done);
        copier.define(counted.k, k);
        let index = copier.value(&mut keep, b, index);
        let skipped = b.binary_with(Binary::And, index, count as i128 - 1);
        let (first, mut stops) = (b.sub(index, skipped), b.bool(false));
        for &(_, len) in &rows {
            let len = b.emit(Op::Param(len), Scalar::U64, &[]);
            let whole = b.binary_with(Binary::And, len, -(count as i128));
            let is_outside = b.compare(Compare::Le, whole, first);
            stops = b.or(stops, is_outside);
        }
        b.break_if(stops, done);
        let strips: Vec<_> = rows.iter().map(|&(row, _)| (row, load(b, row, first, count))).collect();
        let skipped = b.convert(skipped, Scalar::U32);
        for round in 0..count {
            let (k, has_started) = (b.get(counted.counter), b.compare_with(Compare::Le, skipped, round as i128));
            let is_within = b.lt(k, end);
            let is_due = b.and(has_started, is_within);
            copier.define(counted.k, k);
            b.when(is_due, |b| FromStrips { strips: &strips, round }.block(copier, b, counted.round));
        }
    });
}

/// Copies a round, whose loads from rows are done.
struct FromStrips<'a> {
    strips: &'a [(Row, Vec<Value>)],
    round: usize,
}

impl Rule for FromStrips<'_> {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        item.keep(b)
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        if let Stmt::Do(value) = *stmt
            && let Some((_, elements)) = self.strips.iter().find(|(row, _)| row_of(copier.from, value) == Some(*row))
        {
            return copier.define(value, elements[self.round]);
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
                            strips.entry(row).or_insert_with(|| (item.args[0], load(b, row, item.args[0], STRIP)));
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
fn load(b: &mut Builder, (memory, _, ty): Row, first: Value, count: usize) -> Vec<Value> {
    let whole = b.emit(Op::Load(memory, count as u8), ty, &[first]);
    (0..count as u8).map(|k| b.emit(Op::Element(k), ty, &[whole])).collect()
}
