//! Proves checks from the values of one launch: its range, its buffers' lengths and its scalars.
//!
//! It runs the IR on intervals, narrowing them at branches and widening them round loops. A wrong proof here lets a
//! kernel out of its buffers, so nothing is assumed: a value that may wrap has its type's whole range, and an overflow
//! check narrows nothing, since the host's copy may have been compiled without it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::{Rounds, cost_with};
use super::interval::Interval;
use super::linear::{Atom, Linear};
use super::sharing::{Access, Sharing, sharing};
use crate::failure::Kind;
use crate::ir::{Binary, Compare, Function, Id, Label, Op, Origin, SiteId, Stmt, Unary, Value, Var};
use crate::types::Scalar;

/// How far a value is traced back to see what a branch has taught about its sources.
const DEPTH: u32 = 7;
/// Loops nested deeper than this are not iterated: what they change is unknown at once.
const MAX_ITERATED: usize = 4;

/// The indices of a launch, in the user's order of axes. An unused axis has length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The number of items on each axis; none is zero.
    pub global: [usize; 3],
    /// The size of a group, where the user chose one.
    pub local: Option<[usize; 3]>,
}

/// What holds for one launch. The default claims only that no check can fail.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proof {
    /// The checks that may fail, in order.
    pub(crate) open: Vec<SiteId>,
    /// The slow divisions whose operands fit a `u32`, in order.
    pub(crate) narrow: Vec<Value>,
    /// For each memory, who may touch an element that another writes.
    pub sharing: Vec<Sharing>,
    /// A guess at the instructions that one index runs, with the loops as long as this launch makes them.
    pub cost: f32,
}

impl Proof {
    /// The number of checks that may fail.
    pub fn open_checks(&self) -> usize {
        self.open.len()
    }

    /// Whether this proves at least what `other` does of checks and divisions.
    pub fn covers(&self, other: &Self) -> bool {
        self.open.iter().all(|site| other.open.binary_search(site).is_ok())
            && other.narrow.iter().all(|division| self.narrow.binary_search(division).is_ok())
    }
}

/// The parameters whose values can change a proof.
pub(crate) fn relevant_params(f: &Function) -> Vec<usize> {
    let tested = f.instructions().filter(|(_, each)| matches!(each.op, Op::Check(_)) || each.op.memory().is_some());
    let divided = f.instructions().filter(|(value, _)| f.is_slow_division(*value)).map(|(value, _)| value);
    let reached = f.sources(tested.map(|(_, each)| each.args[0]).chain(divided).chain(f.conditions()));
    let params = f.values.iter().zip(reached).filter_map(|(instruction, is_reached)| match instruction.op {
        Op::Param(k) if is_reached && instruction.ty.is_integer() => Some(k as usize),
        _ => None,
    });
    params.collect()
}

pub(crate) fn prove(f: &Function, extent: &Extent, params: &[u64]) -> Proof {
    let ambient = |op, ty: Scalar| match op {
        Op::Const(bits) if !ty.is_float() => Interval::point(ty.integer(bits)),
        Op::Param(k) if ty.is_integer() => Interval::point(ty.integer(params[k as usize])),
        Op::Id(id) => extent.range_of(id),
        _ => Interval::of(ty),
    };
    let mut prover = Prover {
        f,
        extent,
        ranges: f.values.iter().map(|instruction| ambient(instruction.op, instruction.ty)).collect(),
        undo: Vec::new(),
        exits: FxHashMap::default(),
        loops: 0,
        rounds: Rounds::default(),
        open: Vec::new(),
        wide: FxHashSet::default(),
        is_written: f.all_memories().map(|(memory, _)| f.writes(memory)).collect(),
        accesses: vec![FxHashMap::default(); f.memories.len()],
    };
    prover.block(&f.body, Vars::default());
    let Prover { mut open, wide, accesses, rounds, .. } = prover;
    open.sort_unstable();
    open.dedup();
    let divisions = f.instructions().map(|(value, _)| value).filter(|&value| f.is_slow_division(value));
    let mut narrow: Vec<_> = divisions.filter(|value| !wide.contains(value)).collect();
    narrow.sort_unstable();
    let sharing = accesses.iter().zip(&f.memories).map(|(each, region)| match region.origin {
        Origin::Promised => Sharing::Promised,
        _ => sharing(each.values(), region.space, extent),
    });
    Proof { open, narrow, sharing: sharing.collect(), cost: cost_with(f, &rounds) }
}

impl Extent {
    pub(super) fn range_of(&self, id: Id) -> Interval {
        let local = self.local.unwrap_or([1; 3]);
        let size = |sizes: [usize; 3], axis: u8| sizes[usize::from(axis)] as i128;
        let (below, group_len) = (|end: i128| Interval::new(0, end - 1), local.iter().product::<usize>() as i128);
        match id {
            Id::Global(axis) => below(size(self.global, axis)),
            Id::Local(axis) => below(size(local, axis)),
            Id::Group(axis) => below(size(self.global, axis) / size(local, axis)),
            Id::GlobalSize(axis) => Interval::point(size(self.global, axis)),
            Id::LocalSize(axis) => Interval::point(size(local, axis)),
            Id::GroupCount(axis) => Interval::point(size(self.global, axis) / size(local, axis)),
            Id::SubGroup | Id::Lane => below(group_len),
            Id::SubGroupCount | Id::SubGroupSize => Interval::new(1, group_len),
            Id::Zero => Interval::new(0, 0),
        }
    }
}

/// The ranges of the variables. One that is missing may hold anything.
type Vars = FxHashMap<Var, Interval>;

/// The variables where two paths meet; `None` is a path that is never taken.
fn join(a: Option<Vars>, b: Option<Vars>) -> Option<Vars> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.into_iter().filter_map(|(var, x)| Some((var, x.join(*b.get(&var)?)))).collect()),
        (a, b) => a.or(b),
    }
}

struct Prover<'a> {
    f: &'a Function,
    extent: &'a Extent,
    ranges: Vec<Interval>,
    /// The ranges that narrowing has replaced.
    undo: Vec<(Value, Interval)>,
    exits: FxHashMap<Label, Vars>,
    loops: usize,
    rounds: Rounds,
    open: Vec<SiteId>,
    /// The slow divisions whose operands may not fit a `u32`.
    wide: FxHashSet<Value>,
    is_written: Vec<bool>,
    /// The last visit of an access covers all earlier ones.
    accesses: Vec<FxHashMap<Value, Access>>,
}

impl Prover<'_> {
    /// The range of `value`, recomputed from its sources down to `depth`.
    fn range(&self, value: Value, depth: u32) -> Interval {
        let known = self.ranges[value.index()];
        if depth == 0 || known.value().is_some() {
            return known;
        }
        let fresh = self.compute(value, depth - 1).meet(known);
        // Nothing fits only where control never comes, and there any range is right.
        if fresh.is_empty() { known } else { fresh }
    }

    /// The result of an operation before it wraps.
    fn unwrapped(&self, op: Binary, args: &[Value], depth: u32) -> Option<Interval> {
        Interval::apply(op, self.range(args[0], depth), self.range(args[1], depth))
    }

    fn compute(&self, value: Value, depth: u32) -> Interval {
        let (ty, args) = (self.f[value].ty, &self.f[value].args);
        let is_tracked = |value: Value| self.f[value].ty.is_integer() || self.f[value].ty == Scalar::Bool;
        let range = |k: usize| self.range(args[k], depth);
        let result = match self.f[value].op {
            _ if !is_tracked(value) || !args.iter().all(|&arg| is_tracked(arg)) => None,
            Op::Binary(Binary::And) if ty == Scalar::Bool => self.unwrapped(Binary::Min, args, depth),
            Op::Binary(op) => self.unwrapped(op, args, depth),
            Op::Convert => Some(range(0)),
            Op::Unary(Unary::Not) => Interval::apply(Binary::Sub, Interval::point(ty.max() + ty.min()), range(0)),
            Op::Unary(_) => Some(Interval::new(0, ty.bits().into())),
            Op::Select => {
                Some(range(0).value().map_or_else(|| range(1).join(range(2)), |truth| range(2 - truth as usize)))
            }
            Op::Compare(op) => {
                self.unwrapped(Binary::Sub, args, depth).map(|difference| Interval::compare(op, difference))
            }
            Op::Overflows(op) => {
                self.unwrapped(op, args, depth).map(|exact| Interval::truth(false, exact.fits(self.f[args[0]].ty)))
            }
            Op::Get(var) => self.f[var]
                .table
                .as_deref()
                .and_then(|table| table.iter().map(|&bits| Interval::point(ty.integer(bits))).reduce(Interval::join)),
            _ => None,
        };
        result.filter(|range| range.fits(ty)).unwrap_or(Interval::of(ty))
    }

    fn linear(&self, value: Value, depth: u32) -> Linear {
        let instruction = &self.f[value];
        let range = self.range(value, depth.min(2));
        let atom = if let Op::Id(id) = instruction.op { Atom::Id(id) } else { Atom::Value(value) };
        let expanded = || {
            let part = |k: usize| self.linear(instruction.args[k], depth - 1);
            let constant = |k: usize| self.ranges[instruction.args[k].index()].value();
            let scaled = |factor, k| Linear::default().plus(factor, &part(k));
            match instruction.op {
                Op::Id(Id::Global(axis)) => {
                    let size = self.extent.local?[usize::from(axis)] as i128;
                    let id = |id| Linear::atom(Atom::Id(id), self.extent.range_of(id));
                    id(Id::Local(axis)).plus(size, &id(Id::Group(axis)))
                }
                _ if depth == 0 => None,
                Op::Binary(Binary::Add) => part(0).plus(1, &part(1)),
                Op::Binary(Binary::Sub) => part(0).plus(-1, &part(1)),
                Op::Binary(Binary::Mul) => {
                    constant(1).map_or_else(|| scaled(constant(0)?, 1), |factor| scaled(factor, 0))
                }
                Op::Binary(Binary::Shl) => scaled(1 << (constant(1)? & 63), 0),
                Op::Convert if self.f[instruction.args[0]].ty.is_integer() => Some(part(0)),
                _ => None,
            }
        };
        // A wrapped result is congruent to the sum, and so equal to it wherever the sum fits the type.
        match expanded().filter(|sum| sum.range().is_some_and(|range| range.fits(instruction.ty))) {
            Some(sum) => sum,
            None => range.value().map_or_else(|| Linear::atom(atom, range), Linear::constant),
        }
    }

    /// What is known of a condition, with more effort than `range`.
    fn truth(&self, condition: Value) -> Interval {
        let (known, instruction) = (self.range(condition, DEPTH), &self.f[condition]);
        match (instruction.op, &instruction.args[..]) {
            _ if known.value().is_some() => known,
            (Op::Compare(op), &[a, b]) if self.f[a].ty.is_integer() => {
                let difference = self.linear(a, DEPTH).plus(-1, &self.linear(b, DEPTH)).and_then(|sum| sum.range());
                difference.map_or(known, |difference| Interval::compare(op, difference))
            }
            _ => known,
        }
    }

    /// Learns that `value` lies in `range`, and what follows for its sources. `None` if it cannot.
    fn narrow(&mut self, value: Value, range: Interval, depth: u32) -> Option<()> {
        let (f, old) = (self.f, self.ranges[value.index()]);
        let new = Some(old.meet(range)).filter(|new| !new.is_empty())?;
        self.undo.push((value, old));
        self.ranges[value.index()] = new;
        let Some(depth) = depth.checked_sub(1) else { return Some(()) };
        let (ty, args) = (f[value].ty, &f[value].args[..]);
        match (f[value].op, args, new.value()) {
            (Op::Unary(Unary::Not), &[a], Some(truth)) if ty == Scalar::Bool => {
                self.narrow(a, Interval::point(1 - truth), depth)
            }
            (Op::Binary(Binary::And), &[a, b], Some(1)) | (Op::Binary(Binary::Or), &[a, b], Some(0))
                if ty == Scalar::Bool =>
            {
                self.narrow(a, new, depth).and_then(|()| self.narrow(b, new, depth))
            }
            (Op::Compare(op), &[a, b], Some(truth)) if f[a].ty.is_integer() => match (op, truth == 1) {
                (Compare::Lt, true) => self.order(a, b, 1, depth),
                (Compare::Le, true) => self.order(a, b, 0, depth),
                (Compare::Lt, false) => self.order(b, a, 0, depth),
                (Compare::Le, false) => self.order(b, a, 1, depth),
                (Compare::Eq, true) | (Compare::Ne, false) => {
                    self.order(a, b, 0, depth).and_then(|()| self.order(b, a, 0, depth))
                }
                _ => match Interval::apply(Binary::Sub, self.range(a, 2), self.range(b, 2))? {
                    Interval { low: 0, .. } => self.order(b, a, 1, depth),
                    Interval { high: 0, .. } => self.order(a, b, 1, depth),
                    _ => Some(()),
                },
            },
            (Op::Convert, &[a], _) if f[a].ty.is_integer() && self.range(a, 2).fits(ty) => self.narrow(a, new, depth),
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, b], _)
                if self.unwrapped(op, args, 2).is_some_and(|exact| exact.fits(ty)) =>
            {
                let (x, y) = (self.range(a, 2), self.range(b, 2));
                let (a_range, b_range) = match op {
                    Binary::Add => (Interval::apply(Binary::Sub, new, y)?, Interval::apply(Binary::Sub, new, x)?),
                    _ => (Interval::apply(Binary::Add, new, y)?, Interval::apply(Binary::Sub, x, new)?),
                };
                self.narrow(a, a_range, depth).and_then(|()| self.narrow(b, b_range, depth))
            }
            _ => Some(()),
        }
    }

    /// Learns that `a + gap <= b`.
    fn order(&mut self, a: Value, b: Value, gap: i128, depth: u32) -> Option<()> {
        let (x, y) = (self.range(a, DEPTH), self.range(b, DEPTH));
        self.narrow(a, Interval::new(x.low, x.high.min(y.high - gap)), depth)?;
        self.narrow(b, Interval::new(y.low.max(x.low + gap), y.high), depth)
    }

    /// Runs `body`, and forgets what it has learnt about earlier values.
    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.undo.len();
        let result = body(self);
        for (value, old) in self.undo.drain(mark..).rev() {
            self.ranges[value.index()] = old;
        }
        result
    }

    /// The variables at the end of `block`, if control gets there.
    fn block(&mut self, block: &[Stmt], vars: Vars) -> Option<Vars> {
        block.iter().try_fold(vars, |vars, stmt| self.statement(stmt, vars))
    }

    fn statement(&mut self, stmt: &Stmt, vars: Vars) -> Option<Vars> {
        match stmt {
            Stmt::Do(value) => self.instruction(*value, vars),
            Stmt::If(condition, then, otherwise) => {
                let truth = self.truth(*condition);
                let [then, otherwise] = [(then, Interval::TRUE), (otherwise, Interval::FALSE)].map(|(arm, assumed)| {
                    self.scoped(|this| {
                        this.narrow(*condition, assumed.meet(truth), DEPTH)?;
                        this.block(arm, vars.clone())
                    })
                });
                if then.is_some() != otherwise.is_some() {
                    self.narrow(*condition, Interval::point(then.is_some().into()), DEPTH)?;
                }
                join(then, otherwise)
            }
            Stmt::Block(label, body) => {
                let end = self.scoped(|this| this.block(body, vars));
                join(end, self.exits.remove(label))
            }
            Stmt::Loop(label, body) => {
                self.loops += 1;
                self.iterate(body, vars);
                self.loops -= 1;
                self.rounds.extend(self.most_rounds(body).map(|rounds| (*label, rounds)));
                self.exits.remove(label)
            }
            Stmt::Break(label) => {
                let all = join(self.exits.remove(label), Some(vars))?;
                self.exits.insert(*label, all);
                None
            }
        }
    }

    /// The rounds of a loop that starts by comparing a counter with a limit, if that limit is known.
    fn most_rounds(&self, body: &[Stmt]) -> Option<f32> {
        let (_, test) = self.f.within(body).find(|(_, each)| matches!(each.op, Op::Compare(_)))?;
        let [counter, limit] = [0, 1].map(|k| self.ranges[test.args[k].index()]);
        let is_known = self.f[test.args[1]].ty.is_integer() && limit.high < self.f[test.args[1]].ty.max() / 2;
        (test.op == Op::Compare(Compare::Lt) && is_known && counter.low >= 0)
            .then(|| (limit.high - counter.low).max(1) as f32)
    }

    /// Runs a loop's body until the variables at its start hold for every round.
    fn iterate(&mut self, body: &[Stmt], mut start: Vars) {
        if self.loops > MAX_ITERATED {
            for (_, instruction) in self.f.within(body) {
                if let Op::Set(var) = instruction.op {
                    start.remove(&var);
                }
            }
        }
        while let Some(end) = self.scoped(|this| this.block(body, start.clone())) {
            let mut has_grown = false;
            for (var, range) in &mut start {
                let all = Interval::of(self.f[*var].ty);
                let next = end.get(var).copied().unwrap_or(all);
                let low = if next.low < range.low { all.low } else { range.low };
                let widened = Interval::new(low, if next.high > range.high { all.high } else { range.high });
                has_grown |= std::mem::replace(range, widened) != widened;
            }
            if !has_grown {
                break;
            }
        }
    }

    fn instruction(&mut self, value: Value, mut vars: Vars) -> Option<Vars> {
        let (f, instruction) = (self.f, &self.f[value]);
        self.ranges[value.index()] = match (instruction.op, &instruction.args[..]) {
            (Op::Get(var), []) => vars.get(&var).copied().unwrap_or(Interval::of(instruction.ty)),
            (Op::Select, &[condition, then, otherwise]) if instruction.ty.is_integer() => {
                let arms = [(then, Interval::TRUE), (otherwise, Interval::FALSE)].map(|(arm, assumed)| {
                    self.scoped(|this| this.narrow(condition, assumed, DEPTH).map(|()| this.range(arm, DEPTH)))
                });
                arms.into_iter().flatten().reduce(Interval::join)?
            }
            _ => self.compute(value, 0),
        };
        match (instruction.op, &instruction.args[..]) {
            (Op::Set(var), &[stored]) if !instruction.ty.is_float() => {
                vars.insert(var, self.range(stored, DEPTH));
            }
            (Op::Check(site), &[holds, ..]) if self.truth(holds) != Interval::TRUE => {
                self.open.push(site);
                if f[site].kind != Kind::Overflow {
                    self.narrow(holds, Interval::TRUE, DEPTH)?;
                }
            }
            (_, operands) if f.is_slow_division(value) => {
                let is_narrow = operands.iter().all(|&operand| self.range(operand, DEPTH).fits(Scalar::U32));
                self.wide.extend((!is_narrow).then_some(value));
            }
            (op, &[index, ..]) => {
                if let Some(memory) = op.memory().filter(|memory| self.is_written[memory.index()]) {
                    let (index, size) = (self.linear(index, 2 * DEPTH), instruction.ty.size());
                    self.accesses[memory.index()]
                        .insert(value, Access { index, size, is_atomic: matches!(op, Op::Atomic(..)) });
                }
            }
            _ => {}
        }
        Some(vars)
    }
}
