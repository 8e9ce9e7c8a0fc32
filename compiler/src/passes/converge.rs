//! Keeps the items of a group together, in kernels with barriers or shuffles.
//!
//! A failed item cannot leave, or the others would wait for it. It is marked *dead* and runs on with its memory accesses
//! switched off. The next barrier tells the group, which is then dead as a whole and leaves each loop together.
//!
//! A branch that decides whether a barrier is reached must go one way for all. Where that is not certain, the group
//! votes, and disagreement is a failure:
//!
//! ```text
//! if c { barrier }   →   flags[c] = round; barrier; if both flags are set { fail }; if flags[true] { barrier }
//! ```
//!
//! Shuffles get the same within a sub-group. A kernel with no checks left and no doubtful branch is not changed.

use rustc_hash::FxHashMap;

use super::failures::{Pending, user_ids};
use super::shape::flat_local;
use crate::analysis::Varying;
use crate::facts::Space;
use crate::ir::rewrite::{Copier, Item, Rule};
use crate::ir::{
    Binary, Block, Builder, Compare, Function, Id, Label, Memory, Op, Origin, Region, SiteId, Stmt, Value, Var,
};
use crate::types::{Scalar, Type};

/// Flags in one round of votes: dead, false, true. Rounds alternate between two sets.
const FLAGS: usize = 3;

/// Who must arrive together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meeting {
    Nobody,
    SubGroup(SiteId),
    Group(SiteId),
}

impl Meeting {
    fn rank(self) -> u8 {
        match self {
            Self::Nobody => 0,
            Self::SubGroup(_) => 1,
            Self::Group(_) => 2,
        }
    }

    fn within(f: &Function, block: &[Stmt]) -> Self {
        let meetings = f.within(block).map(|(_, instruction)| match instruction.op {
            Op::Barrier(site) => Self::Group(site),
            Op::Shuffle(site) | Op::Ballot(site) => Self::SubGroup(site),
            _ => Self::Nobody,
        });
        meetings.max().unwrap_or(Self::Nobody)
    }
}

struct Converge<'a> {
    pending: &'a mut Pending,
    axes: usize,
    /// Within a group, and within a sub-group.
    varying: [Varying; 2],
    /// Whether an item can die at all.
    is_mortal: bool,
    dead: Var,
    /// The whole group knows that it is dead.
    stopped: Var,
    round: Var,
    flags: Memory,
    has_polled: bool,
    has_voted: bool,
    /// For each label around this point, the meeting that a jump to it would skip.
    skips: Vec<(Label, Meeting)>,
    /// Jumps that only set a flag and leave a wrapper, after which the flag is voted on.
    deferred: FxHashMap<Label, (Var, Label)>,
}

pub(super) fn converge(copier: &mut Copier<'_>, b: &mut Builder, pending: &mut Pending, axes: usize) {
    let f = copier.from;
    let region = Region { space: Space::Local, element: Type::Scalar(Scalar::U64), origin: Origin::Fixed(2 * FLAGS) };
    let (dead, stopped, round) = (b.var(Scalar::Bool), b.var(Scalar::Bool), b.var(Scalar::U64));
    let (flags, mut is_mortal) = (b.memory(region), f.uses(|op| matches!(op, Op::Check(_))));
    let (body, has_polled) = loop {
        let varying = [false, true].map(|within_sub_group| Varying::of(f, is_mortal, within_sub_group));
        let (skips, deferred) = Default::default();
        let mut rule = Converge {
            pending,
            axes,
            varying,
            is_mortal,
            dead,
            stopped,
            round,
            flags,
            has_polled: false,
            has_voted: false,
            skips,
            deferred,
        };
        let body = b.nested(|b| rule.block(copier, b, &f.body));
        // A vote can fail, so a kernel that needs one is mortal after all.
        if is_mortal || !rule.has_voted {
            break (body, rule.has_polled);
        }
        is_mortal = true;
    };
    let (Meeting::Group(site), true) = (Meeting::within(f, &f.body), has_polled) else { return b.splice(body) };
    let (index, _) = flat_local(b);
    let is_first = b.compare_with(Compare::Eq, index, 0);
    b.when(is_first, |b| {
        for k in 0..2 * FLAGS {
            let (k, zero) = (b.usize(k), b.usize(0));
            b.store(flags, k, zero);
        }
    });
    b.emit(Op::Barrier(site), Scalar::Bool, &[]);
    b.splice(body);
}

impl Converge<'_> {
    fn varying(&self, meeting: Meeting) -> &Varying {
        &self.varying[usize::from(matches!(meeting, Meeting::SubGroup(_)))]
    }

    fn is_dead(&self, b: &mut Builder) -> Value {
        if self.is_mortal { b.get(self.dead) } else { b.bool(false) }
    }

    fn if_alive(&mut self, b: &mut Builder, condition: Value, then: impl FnOnce(&mut Self, &mut Builder)) {
        let is_dead = self.is_dead(b);
        let is_alive = b.not(is_dead);
        let condition = b.and(is_alive, condition);
        b.when(condition, |b| then(self, b));
    }

    fn die(&mut self, b: &mut Builder, condition: Value, site: SiteId, words: &[Value]) {
        self.if_alive(b, condition, |this, b| {
            let yes = b.bool(true);
            this.pending.note(b, site, words);
            b.set(this.dead, yes);
        });
    }

    /// A barrier after which the group is dead if one of it is dead. Gives whether any said no, and any yes.
    fn poll(&mut self, b: &mut Builder, site: SiteId, answer: Option<Value>) -> [Value; 2] {
        self.has_polled = true;
        let last = b.get(self.round);
        let round = b.binary_with(Binary::Add, last, 1);
        b.set(self.round, round);
        let parity = b.binary_with(Binary::And, round, 1);
        let first = b.binary_with(Binary::Mul, parity, FLAGS as i128);
        let [dead, no, yes] = [0, 1, 2].map(|k| b.binary_with(Binary::Add, first, k));
        let (is_dead, flags) = (self.is_dead(b), self.flags);
        let tell = |b: &mut Builder| {
            if let Some(answer) = answer {
                let flag = b.select(answer, yes, no);
                b.store(flags, flag, round);
            }
        };
        b.either(is_dead, |b| b.store(flags, dead, round), tell);
        b.emit(Op::Barrier(site), Scalar::Bool, &[]);
        let [any_dead, any_no, any_yes] = [dead, no, yes].map(|flag| {
            let written = b.load(flags, Scalar::U64, flag);
            b.compare(Compare::Eq, written, round)
        });
        b.set(self.stopped, any_dead);
        b.set(self.dead, any_dead);
        [any_no, any_yes]
    }

    /// Makes a whole sub-group dead if one lane is, and says so.
    fn spread_death(&self, b: &mut Builder) -> Value {
        let is_dead = b.get(self.dead);
        let any_dead = b.emit(Op::AnyLane, Scalar::Bool, &[is_dead]);
        b.set(self.dead, any_dead);
        any_dead
    }

    /// `condition`, made the same for all who are to meet.
    fn vote(&mut self, b: &mut Builder, condition: Value, meeting: Meeting) -> Value {
        let (site, [any_no, any_yes]) = match meeting {
            Meeting::Nobody => return condition,
            Meeting::Group(site) => (site, self.poll(b, site, Some(condition))),
            Meeting::SubGroup(site) => {
                self.spread_death(b);
                (site, [b.not(condition), condition].map(|answer| b.emit(Op::AnyLane, Scalar::Bool, &[answer])))
            }
        };
        let (disagree, ids) = (b.and(any_no, any_yes), user_ids(b, self.axes, Id::Global));
        self.die(b, disagree, site, &ids);
        self.has_voted = true;
        any_yes
    }

    /// Appends a loop's body, with a way out for the dead. It shares the loop's own exit where there is one.
    fn leave_if_dead(&self, b: &mut Builder, meeting: Meeting, label: Label, mut body: Block) {
        let is_exit = |arm: &Block| matches!(arm[..], [Stmt::Break(target)] if target == label);
        let exit = body.iter().enumerate().find_map(|(position, stmt)| match stmt {
            Stmt::If(condition, then, otherwise) if is_exit(then) && otherwise.is_empty() => {
                Some((position, *condition, true))
            }
            Stmt::If(condition, then, otherwise) if then.is_empty() && is_exit(otherwise) => {
                Some((position, *condition, false))
            }
            _ => None,
        });
        let rest = body.split_off(exit.map_or(0, |(position, ..)| position));
        b.splice(body);
        let mut leaves = match meeting {
            Meeting::Nobody => b.get(self.dead),
            Meeting::SubGroup(_) => self.spread_death(b),
            Meeting::Group(_) => b.get(self.stopped),
        };
        if let Some((_, condition, truth)) = exit {
            let is_done = if truth { condition } else { b.not(condition) };
            leaves = b.or(leaves, is_done);
        }
        b.break_if(leaves, label);
        b.splice(rest.into_iter().skip(exit.iter().len()).collect());
    }

    /// The labels outside `stmt` that it jumps to, each with what the jump skips if `later` follows the statement.
    fn escapes(&self, stmt: &Stmt, later: Meeting) -> Vec<(Label, Meeting)> {
        let escapes = self.skips.iter().filter(|(label, _)| stmt.breaks_to(*label));
        escapes.map(|&(label, skipped)| (label, skipped.max(later))).collect()
    }

    /// Copies `stmt` with its jumps put off until the group, or sub-group, has agreed on them.
    fn defer(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt, mut escapes: Vec<(Label, Meeting)>) {
        let (wrapper, no) = (b.label(), b.bool(false));
        let (outer_skips, outer_deferred) = (self.skips.clone(), self.deferred.clone());
        escapes.sort_by_key(|(_, skipped)| std::cmp::Reverse(*skipped));
        let flags: Vec<_> = escapes.iter().map(|_| b.var_from(no)).collect();
        self.deferred.extend(escapes.iter().zip(&flags).map(|((label, _), &flag)| (*label, (flag, wrapper))));
        self.skips.iter_mut().for_each(|(_, skipped)| *skipped = Meeting::Nobody);
        let body = b.nested(|b| self.statement(copier, b, stmt));
        b.push(Stmt::Block(wrapper, body));
        (self.skips, self.deferred) = (outer_skips, outer_deferred);
        for ((label, skipped), flag) in escapes.into_iter().zip(flags) {
            let wants = b.get(flag);
            let agreed = self.vote(b, wants, skipped);
            b.when(agreed, |b| self.statement(copier, b, &Stmt::Break(label)));
        }
    }
}

impl Rule for Converge<'_> {
    fn instruction(&mut self, b: &mut Builder, mut item: Item) -> Value {
        let yes = b.bool(true);
        match (item.op, &item.args[..]) {
            _ if !self.is_mortal => item.keep(b),
            (Op::Check(site), &[holds, ref words @ ..]) => {
                let fails = b.not(holds);
                self.die(b, fails, site, words);
                fails
            }
            (Op::Barrier(site), _) => self.poll(b, site, None)[0],
            (Op::Binary(Binary::Div | Binary::Rem), &[x, divisor]) if item.ty.is_integer() => {
                let mut is_bad = b.compare_with(Compare::Eq, divisor, 0);
                if item.ty.is_signed() {
                    let (is_min, flips) =
                        (b.compare_with(Compare::Eq, x, item.ty.min()), b.compare_with(Compare::Eq, divisor, -1));
                    let overflows = b.and(is_min, flips);
                    is_bad = b.or(is_bad, overflows);
                }
                let one = b.like(x, 1);
                item.args[1] = b.select(is_bad, one, divisor);
                item.keep(b)
            }
            (Op::Store(_), _) | (Op::Set(_), [_, _]) => {
                self.if_alive(b, yes, |_, b| _ = item.keep(b));
                yes
            }
            (Op::Load(..) | Op::Atomic(..), _) | (Op::Get(_), [_]) => {
                let zero = b.constant(item.ty, 0);
                let result = b.var_from(zero);
                self.if_alive(b, yes, |_, b| {
                    let value = item.keep(b);
                    b.set(result, value);
                });
                b.get(result)
            }
            _ => item.keep(b),
        }
    }

    fn block(&mut self, copier: &mut Copier<'_>, b: &mut Builder, block: &[Stmt]) {
        // Backwards, since a vote on a jump is itself a meeting that earlier jumps may skip.
        let (mut later, mut plan) = (Meeting::Nobody, Vec::new());
        for stmt in block.iter().rev() {
            let (own, escapes) = (Meeting::within(copier.from, std::slice::from_ref(stmt)), self.escapes(stmt, later));
            let skipped = escapes.iter().map(|(_, skipped)| *skipped).max().unwrap_or(Meeting::Nobody);
            let is_doubtful = skipped.rank() > own.rank() && self.varying(skipped).decides(stmt);
            plan.push((stmt, later, is_doubtful.then_some(escapes)));
            later = later.max(own).max(skipped);
        }
        for (stmt, later, doubtful) in plan.into_iter().rev() {
            let outer = self.skips.clone();
            self.skips.iter_mut().for_each(|(_, skipped)| *skipped = later.max(*skipped));
            match doubtful {
                Some(escapes) => self.defer(copier, b, stmt, escapes),
                None => self.statement(copier, b, stmt),
            }
            self.skips = outer;
        }
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        let own = Meeting::within(copier.from, std::slice::from_ref(stmt));
        match stmt {
            Stmt::If(source, then, otherwise) => {
                let condition = copier.value(self, b, *source);
                let condition = if self.varying(own).value(*source) { self.vote(b, condition, own) } else { condition };
                let arms = [then, otherwise].map(|arm| b.nested(|b| self.block(copier, b, arm)));
                let [then, otherwise] = arms;
                b.push(Stmt::If(condition, then, otherwise));
            }
            Stmt::Block(label, body) => {
                self.skips.push((*label, Meeting::Nobody));
                let body = b.nested(|b| self.block(copier, b, body));
                b.push(Stmt::Block(*label, body));
                self.skips.pop();
            }
            Stmt::Loop(label, body) => {
                let outer = self.skips.clone();
                self.skips.push((*label, own));
                self.skips.iter_mut().for_each(|(_, skipped)| *skipped = own.max(*skipped));
                let mut body = b.nested(|b| self.block(copier, b, body));
                if self.is_mortal {
                    body = b.nested(|b| self.leave_if_dead(b, own, *label, body));
                }
                b.push(Stmt::Loop(*label, body));
                self.skips = outer;
            }
            Stmt::Break(label) => match self.deferred.get(label) {
                Some(&(flag, wrapper)) => {
                    let yes = b.bool(true);
                    b.set(flag, yes);
                    b.push(Stmt::Break(wrapper));
                }
                None => b.push(Stmt::Break(*label)),
            },
            Stmt::Do(_) => copier.statement(self, b, stmt),
        }
    }
}
