//! Runs a kernel with barriers as a state machine, for drivers that cannot take barriers under branches.
//!
//! ```text
//! A; barrier 1; B   →   loop {
//!                           block pause { if at == 0 { A; at = 1; break pause }; at = 0; B; at = END }
//!                           barrier; whoever has failed, or is not where item 0 is, says so; barrier
//!                           if anyone has, or at == END { break }
//!                       }
//! ```
//!
//! PoCL copies the rest of a kernel for each way past a barrier, which takes minutes and loses divergent branches. Here
//! it sees two barriers in one loop. The price is that the items are not vectorised.

use rustc_hash::FxHashMap;

use super::failures::{Pending, user_ids};
use super::shape::flat_local;
use crate::analysis::Varying;
use crate::facts::Space;
use crate::ir::rewrite::{Copier, Item, Rule};
use crate::ir::{Builder, Compare, Function, Id, Label, Op, Origin, Region, SiteId, Stmt, Value, Var};
use crate::types::{Scalar, Type};

/// The most loops with barriers that a kernel may have and still be left as it is.
const MAX_PLAIN_LOOPS: usize = 3;
/// The state of an item that has run to its end, or failed. That of one that waits is its barrier's number, from 1.
const END: i128 = u32::MAX as i128;

fn barriers(f: &Function, stmt: &Stmt) -> usize {
    f.within(std::slice::from_ref(stmt)).filter(|(_, each)| matches!(each.op, Op::Barrier(_))).count()
}

/// Whether nothing can fail, and the barriers stand only in a few loops, none inside another, that all items leave at one place.
pub(super) fn is_plain(f: &Function) -> bool {
    let (varying, mut loops, mut is_plain) =
        (Varying::of(f, false, false), 0, !f.uses(|op| matches!(op, Op::Check(_))));
    for stmt in &f.body {
        stmt.walk(&mut |stmt| match stmt {
            Stmt::Loop(label, body) if barriers(f, stmt) > 0 => {
                let exits: Vec<_> = body.iter().filter(|inner| inner.breaks_to(*label)).collect();
                is_plain &= matches!(exits[..], [exit @ Stmt::If(..)] if !varying.decides(exit));
                is_plain &= body.iter().all(|inner| matches!(inner, Stmt::Do(_)) || barriers(f, inner) == 0);
                loops += 1;
            }
            Stmt::If(..) | Stmt::Block(..) => is_plain &= barriers(f, stmt) == 0,
            _ => {}
        });
    }
    is_plain && loops <= MAX_PLAIN_LOOPS
}

struct Resume<'a> {
    pending: &'a mut Pending,
    /// The barrier to go on from; zero once the item is running.
    at: Var,
    failed: Var,
    pause: Label,
    /// The site of each barrier so far.
    sites: Vec<SiteId>,
    /// Where values are kept between the stretches of code.
    homes: FxHashMap<Value, Var>,
}

pub(super) fn resume(copier: &mut Copier<'_>, b: &mut Builder, pending: &mut Pending, axes: usize) {
    let (at, failed, pause) = (b.var(Scalar::U32), b.var(Scalar::Bool), b.label());
    let mut rule = Resume { pending, at, failed, pause, sites: Vec::new(), homes: FxHashMap::default() };
    let board = b.memory(Region { space: Space::Local, element: Type::Scalar(Scalar::U32), origin: Origin::Fixed(2) });
    let (leader, trouble, (index, _)) = (b.usize(0), b.usize(1), flat_local(b));
    let (is_leader, [no, yes, end]) =
        (b.compare_with(Compare::Eq, index, 0), [0, 1, END].map(|n| b.number(Scalar::U32, n)));
    b.when(is_leader, |b| b.store(board, trouble, no));
    b.repeat(|b, done| {
        let body = b.nested(|b| {
            rule.stretches(copier, b, &copier.from.body);
            b.set(at, end);
        });
        b.push(Stmt::Block(pause, body));
        let (own, meet) = (b.get(at), Op::Barrier(rule.sites[0]));
        b.when(is_leader, |b| b.store(board, leader, own));
        b.emit(meet, Scalar::Bool, &[]);
        let (theirs, has_failed) = (b.load(board, Scalar::U32, leader), b.get(failed));
        let differs = b.compare(Compare::Ne, own, theirs);
        let objects = b.or(differs, has_failed);
        b.when(objects, |b| {
            // A failure outranks the divergence that it causes.
            let gravity = b.convert(has_failed, Scalar::U32);
            let gravity = b.add(gravity, yes);
            b.emit(
                Op::Atomic(crate::ir::Atomic::Apply(crate::ir::Binary::Max), board),
                Scalar::U32,
                &[trouble, gravity],
            );
        });
        b.emit(meet, Scalar::Bool, &[]);
        let verdict = b.load(board, Scalar::U32, trouble);
        let (has_parted, ids) = (b.compare(Compare::Eq, verdict, yes), user_ids(b, axes, Id::Global));
        for (number, &site) in (1..).zip(&rule.sites) {
            let is_here = b.compare_with(Compare::Eq, own, number);
            let reports = b.and(has_parted, is_here);
            b.when(reports, |b| rule.pending.note(b, site, &ids));
        }
        let (is_troubled, has_ended) = (b.compare(Compare::Ne, verdict, no), b.compare(Compare::Eq, own, end));
        let leaves = b.or(is_troubled, has_ended);
        b.break_if(leaves, done);
    });
}

impl Resume<'_> {
    fn is_running(&self, b: &mut Builder) -> Value {
        let at = b.get(self.at);
        b.compare_with(Compare::Eq, at, 0)
    }

    /// Whether the item goes on from one of the next `count` barriers.
    fn resumes_within(&self, b: &mut Builder, count: usize) -> Value {
        let at = b.get(self.at);
        b.compare_with(Compare::Le, at, (self.sites.len() + count) as i128)
    }

    fn stop(&self, b: &mut Builder, state: i128) {
        let state = b.number(Scalar::U32, state);
        b.set(self.at, state);
        b.push(Stmt::Break(self.pause));
    }

    fn recall(&self, copier: &mut Copier<'_>, b: &mut Builder, values: impl IntoIterator<Item = Value>) {
        for (value, &home) in values.into_iter().filter_map(|value| Some((value, self.homes.get(&value)?))) {
            copier.define(value, b.get(home));
        }
    }

    /// Copies a block that has barriers. Earlier barriers cannot be resumed from here, so `at` is zero or a later one.
    fn stretches(&mut self, copier: &mut Copier<'_>, b: &mut Builder, block: &[Stmt]) {
        let f = copier.from;
        for stretch in block.chunk_by(|first, second| barriers(f, first) + barriers(f, second) == 0) {
            let count = barriers(f, &stretch[0]);
            let is_due = if count == 0 { self.is_running(b) } else { self.resumes_within(b, count) };
            b.when(is_due, |b| match &stretch[0] {
                _ if count == 0 => self.stretch(copier, b, stretch),
                Stmt::If(source, then, otherwise) => {
                    self.recall(copier, b, [*source]);
                    let (condition, is_running) = (copier.value(self, b, *source), self.is_running(b));
                    let is_inside = self.resumes_within(b, then.iter().map(|stmt| barriers(f, stmt)).sum());
                    let condition = b.select(is_running, condition, is_inside);
                    let [then, otherwise] = [then, otherwise].map(|arm| b.nested(|b| self.stretches(copier, b, arm)));
                    b.push(Stmt::If(condition, then, otherwise));
                }
                stmt @ (Stmt::Block(label, body) | Stmt::Loop(label, body)) => {
                    let body = b.nested(|b| self.stretches(copier, b, body));
                    b.push(if let Stmt::Loop(..) = stmt {
                        Stmt::Loop(*label, body)
                    } else {
                        Stmt::Block(*label, body)
                    });
                }
                barrier => {
                    let sites = f.within(std::slice::from_ref(barrier)).filter_map(|(_, each)| each.op.site());
                    self.sites.extend(sites);
                    let (is_running, zero) = (self.is_running(b), b.number(Scalar::U32, 0));
                    b.when(is_running, |b| self.stop(b, self.sites.len() as i128));
                    b.set(self.at, zero);
                }
            });
        }
    }

    /// Copies statements without a barrier, and keeps their values for later ones.
    fn stretch(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stretch: &[Stmt]) {
        let f = copier.from;
        let used: Vec<_> =
            f.within(stretch).flat_map(|(_, each)| each.args.clone()).chain(Stmt::conditions(stretch)).collect();
        self.recall(copier, b, used);
        for stmt in stretch {
            copier.statement(self, b, stmt);
            if let Stmt::Do(source) = *stmt
                && !matches!(f[source].op, Op::Set(_) | Op::Store(_) | Op::Check(_))
            {
                let copy = copier.value(self, b, source);
                self.homes.insert(source, b.var_from(copy));
            }
        }
    }
}

impl Rule for Resume<'_> {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        let Op::Check(site) = item.op else { return item.keep(b) };
        let fails = b.not(item.args[0]);
        b.when(fails, |b| {
            self.pending.note(b, site, &item.args[1..]);
            b.set(self.failed, fails);
            self.stop(b, END);
        });
        fails
    }
}
