//! Writes a function as steps over as many registers as it likes.
//!
//! An arm that only some items take, and a block that only some leave, is a *region* with a mask of its own:
//!
//! ```text
//! if c { A }   →   inner = keep outer, c; focus inner or go to end; A; end: focus outer
//! ```
//!
//! Cheap steps do no harm with too wide a focus, or with no item at all. So a focus is put off until a jump or a costly
//! step needs it, and a short arm has none.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Input, Step};
use crate::analysis::Divergence;
use crate::ir::{Binary, Function, Label, Op, Stmt, Unary, Value, Var};
use crate::types::Scalar;

/// The most instructions of an arm that is run whether or not any item takes it.
const SHORT_ARM: usize = 24;

/// A register that has no place yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub number: usize,
    pub is_uniform: bool,
    /// Whether only one step writes it.
    pub is_single: bool,
}

pub(super) type Operand = (Name, Scalar);

#[derive(Default)]
pub(super) struct Draft {
    pub steps: Vec<Step<Name>>,
    pub names: usize,
    pub depths: usize,
    pub inputs: Vec<(Input, Operand)>,
    pub results: Vec<Operand>,
    /// The steps of each loop, inner ones first, with the registers that go from one round to the next.
    pub loops: Vec<(Range<usize>, Vec<Name>)>,
}

/// A statement around the current one.
struct Scope {
    label: Option<Label>,
    /// Its own mask, if it is a region.
    mask: Option<Operand>,
    /// Whether the region is put in focus, and whether it has lost items since it last was.
    has_focus: bool,
    has_shrunk: bool,
    /// The steps that go to its end.
    exits: Vec<usize>,
}

struct Writer<'a> {
    f: &'a Function,
    divergence: &'a Divergence,
    draft: Draft,
    values: FxHashMap<Value, Operand>,
    vars: FxHashMap<Var, Operand>,
    inputs: FxHashMap<(Input, Scalar), Operand>,
    /// The patterns of the indices that the loops around do not change.
    patterns: FxHashMap<Name, Operand>,
    scopes: Vec<Scope>,
}

pub(super) fn write(f: &Function) -> Draft {
    let (divergence, (values, vars, inputs, patterns, scopes)) = (&super::divergence(f), Default::default());
    let mut w = Writer {
        f,
        divergence,
        draft: Draft { depths: 1, ..Draft::default() },
        values,
        vars,
        inputs,
        patterns,
        scopes,
    };
    let present = w.input(Input::Present, Scalar::Bool, false);
    w.scope(None, Some(present), |w| w.block(&f.body));
    w.draft.results = f.results.iter().map(|&result| w.value(result)).collect();
    w.draft
}

impl Writer<'_> {
    fn fresh(&mut self, ty: Scalar, is_uniform: bool, is_single: bool) -> Operand {
        self.draft.names += 1;
        (Name { number: self.draft.names - 1, is_uniform, is_single }, ty)
    }

    fn input(&mut self, input: Input, ty: Scalar, is_uniform: bool) -> Operand {
        if !self.inputs.contains_key(&(input, ty)) {
            let operand = self.fresh(ty, is_uniform, true);
            self.inputs.insert((input, ty), operand);
            self.draft.inputs.push((input, operand));
        }
        self.inputs[&(input, ty)]
    }

    fn is_uniform(&self, value: Value) -> bool {
        !self.divergence.varies(value)
    }

    fn value(&mut self, value: Value) -> Operand {
        let (ty, is_uniform) = (self.f[value].ty, self.is_uniform(value));
        match self.f[value].op {
            Op::Const(bits) => self.input(Input::Const(bits), ty, is_uniform),
            Op::Param(k) => self.input(Input::Param(k as usize), ty, is_uniform),
            Op::Id(id) => self.input(Input::Id(id), ty, is_uniform),
            _ => {
                let known = self.values.get(&value).copied();
                let operand = known.unwrap_or_else(|| self.fresh(ty, is_uniform, true));
                *self.values.entry(value).or_insert(operand)
            }
        }
    }

    fn var(&mut self, var: Var) -> Operand {
        let known = self.vars.get(&var).copied();
        let operand = known.unwrap_or_else(|| self.fresh(self.f[var].ty, !self.divergence.vars[var.index()], false));
        *self.vars.entry(var).or_insert(operand)
    }

    fn push(&mut self, action: Action, result: Option<Operand>, args: &[Operand]) {
        self.draft.steps.push(Step { action, result, args: args.into(), target: 0, needed_until: 0 });
    }

    /// A step that may go to the end of the scope at `depth`.
    fn exit(&mut self, depth: usize, action: Action, args: &[Operand]) {
        self.scopes[depth].exits.push(self.draft.steps.len());
        self.push(action, None, args);
    }

    /// The depth and the mask of each region around, from the innermost.
    fn regions(&self) -> impl Iterator<Item = (usize, Operand)> {
        self.scopes.iter().enumerate().rev().filter_map(|(depth, scope)| Some((depth, scope.mask?)))
    }

    fn region(&self) -> (usize, Operand) {
        self.regions().next().expect("the whole body is a region")
    }

    /// Puts the innermost region in focus again.
    fn focus(&mut self) {
        let (depth, mask) = self.region();
        self.scopes[depth].has_shrunk = false;
        self.exit(depth, Action::Focus { depth, within: depth }, &[mask]);
    }

    /// Does the focus that was put off, if any.
    fn settle(&mut self) {
        if let Scope { has_focus: true, has_shrunk: true, .. } = self.scopes[self.region().0] {
            self.focus();
        }
    }

    /// Takes the items for which `condition` is `wanted` out of the region at `depth`.
    fn remove(&mut self, (depth, mask): (usize, Operand), condition: Operand, wanted: bool) {
        self.scopes[depth].has_shrunk = true;
        self.push(Action::Keep(!wanted), Some(mask), &[mask, condition]);
    }

    fn scope(&mut self, label: Option<Label>, mask: Option<Operand>, body: impl FnOnce(&mut Self)) {
        self.scopes.push(Scope { label, mask, has_focus: true, has_shrunk: false, exits: Vec::new() });
        body(self);
        if mask.is_none() {
            self.settle();
        }
        let end = self.draft.steps.len();
        for exit in self.scopes.pop().into_iter().flat_map(|scope| scope.exits) {
            self.draft.steps[exit].target = end;
        }
    }

    /// A region of the running items whose `condition` is `wanted`.
    fn narrowed(
        &mut self,
        label: Option<Label>,
        (condition, wanted): (Operand, bool),
        has_focus: bool,
        body: impl FnOnce(&mut Self),
    ) {
        let ((within, outer), depth, mask) = (self.region(), self.scopes.len(), self.fresh(Scalar::Bool, false, false));
        self.draft.depths = self.draft.depths.max(depth + 1);
        self.push(Action::Keep(wanted), Some(mask), &[outer, condition]);
        self.scope(label, Some(mask), |w| {
            w.scopes[depth].has_focus = has_focus;
            if has_focus {
                w.exit(depth, Action::Focus { depth, within }, &[mask]);
            }
            body(w);
        });
        if has_focus {
            self.focus();
        }
    }

    /// A condition, and the value that it has where `value` holds.
    fn condition(&mut self, value: Value) -> (Operand, bool) {
        match self.f[value].op {
            Op::Unary(Unary::Not) => (self.value(self.f[value].args[0]), false),
            _ => (self.value(value), true),
        }
    }

    fn depth_of(&self, label: Label) -> usize {
        self.scopes.iter().rposition(|scope| scope.label == Some(label)).expect("a break is inside its label")
    }

    fn is_costly(&self, value: Value) -> bool {
        match self.f[value].op {
            Op::Math(name) => !matches!(name, "fabs" | "fmin" | "fmax" | "fma" | "sqrt" | "floor"),
            Op::Binary(Binary::Div | Binary::Rem) => self.f[value].ty.is_integer(),
            op => matches!(op, Op::Atomic(..) | Op::Barrier(_)),
        }
    }

    /// Whether an arm can do without a focus.
    fn is_short(&self, arm: &[Stmt]) -> bool {
        let mut is_plain = self.f.within(arm).count() <= SHORT_ARM;
        for stmt in arm {
            stmt.walk(&mut |stmt| {
                is_plain &= match stmt {
                    Stmt::Do(value) => !self.is_costly(*value),
                    Stmt::If(condition, ..) => !self.is_uniform(*condition),
                    Stmt::Block(..) | Stmt::Loop(..) => false,
                    Stmt::Break(_) => true,
                }
            });
        }
        is_plain
    }

    fn block(&mut self, block: &[Stmt]) {
        for (stmt, left) in block.iter().zip((0..block.len()).rev()) {
            match stmt {
                Stmt::Do(value) => self.instruction(*value),
                Stmt::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
                Stmt::Block(label, body) => self.labelled(*label, |w| w.block(body)),
                Stmt::Loop(label, body) => self.labelled(*label, |w| w.repeat(*label, body)),
                Stmt::Break(label) => {
                    let (target, (depth, leaving)) = (self.depth_of(*label), self.region());
                    let regions: Vec<_> = self.regions().skip(1).take_while(|&(depth, _)| depth >= target).collect();
                    regions.into_iter().for_each(|region| self.remove(region, leaving, true));
                    let is_at_its_end =
                        left == 0 && depth + 1 == self.scopes.len() && self.scopes[depth].label.is_none();
                    if target > depth {
                        self.settle();
                    }
                    if !is_at_its_end {
                        self.exit(depth.max(target), Action::Jump, &[]);
                    }
                }
            }
        }
    }

    fn labelled(&mut self, label: Label, body: impl FnOnce(&mut Self)) {
        if self.divergence.parted[label.index()] {
            self.narrowed(Some(label), (self.region().1, true), true, body);
        } else {
            self.settle();
            self.scope(Some(label), None, body);
        }
    }

    fn repeat(&mut self, label: Label, body: &[Stmt]) {
        let (f, known) = (self.f, self.patterns.clone());
        let inside: FxHashSet<_> = f.within(body).map(|(value, _)| value).collect();
        for (_, access) in f.within(body).filter(|(_, each)| matches!(each.op, Op::Load(..) | Op::Store(_))) {
            let own = self.parts(access.args[0]).0;
            let index = self.value(own);
            if !inside.contains(&own) && !index.0.is_uniform && !self.patterns.contains_key(&index.0) {
                let pattern = self.fresh(Scalar::U8, false, true);
                self.push(Action::Classify, Some(pattern), &[index]);
                self.patterns.insert(index.0, pattern);
            }
        }
        let head = self.draft.steps.len();
        self.block(body);
        self.settle();
        let jump = self.draft.steps.len();
        self.push(Action::Jump, None, &[]);
        (self.draft.steps[jump].target, self.patterns) = (head, known);
        let carried = self.divergence.live.at_head[&label].iter().filter_map(|var| self.vars.get(var));
        self.draft.loops.push((head..jump + 1, carried.map(|(name, _)| *name).collect()));
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let ((condition, taken), (depth, mask)) = (self.condition(condition), self.region());
        let left = if let ([Stmt::Break(label)], []) = (then, otherwise) { Some(self.depth_of(*label)) } else { None };
        if condition.0.is_uniform {
            self.settle();
        }
        match (left, condition.0.is_uniform) {
            (Some(target), true) if target >= depth => self.exit(target, Action::JumpIf(taken), &[condition]),
            (Some(target), false) if target == depth => self.remove((depth, mask), condition, taken),
            (_, true) => self.scope(None, None, |w| {
                let end = w.scopes.len() - 1;
                w.scope(None, None, |w| {
                    w.exit(end + 1, Action::JumpIf(!taken), &[condition]);
                    w.block(then);
                    w.settle();
                    otherwise.first().into_iter().for_each(|_| w.exit(end, Action::Jump, &[]));
                });
                w.block(otherwise);
            }),
            (_, false) => {
                for (arm, wanted) in [(then, taken), (otherwise, !taken)].into_iter().filter(|(arm, _)| !arm.is_empty())
                {
                    self.narrowed(None, (condition, wanted), !self.is_short(arm), |w| w.block(arm));
                }
            }
        }
    }

    /// An index as a sum, whose second part is the same for all items.
    fn parts(&self, index: Value) -> (Value, Option<Value>) {
        match (self.f[index].op, &self.f[index].args[..]) {
            (Op::Binary(Binary::Add), &[own, shared]) if self.is_uniform(shared) => (own, Some(shared)),
            _ => (index, None),
        }
    }

    /// The mask, index, offset and pattern of an access.
    fn address(&mut self, index: Value) -> [Operand; 4] {
        let (own, shared) = self.parts(index);
        let (own, zero) = (self.value(own), self.input(Input::Const(0), Scalar::U64, true));
        let pattern = self.patterns.get(&own.0).copied().unwrap_or(zero);
        [self.region().1, own, shared.map_or(zero, |shared| self.value(shared)), pattern]
    }

    fn instruction(&mut self, value: Value) {
        if self.is_costly(value) {
            self.settle();
        }
        let (instruction, mask) = (&self.f[value], self.region().1);
        let mut args: Vec<_> = instruction.args.iter().map(|&arg| self.value(arg)).collect();
        if instruction.op.memory().is_some() {
            args.splice(..1, self.address(instruction.args[0]));
        }
        let action = match instruction.op {
            Op::Unary(op) => Action::Unary(op),
            Op::Binary(op) => Action::Binary(op),
            Op::Compare(op) => Action::Compare(op),
            Op::Select => Action::Select,
            Op::Convert if args[0].1.is_float() || instruction.ty.is_float() => Action::Convert,
            Op::Convert | Op::Bitcast if args[0].1.size() == instruction.ty.size() => Action::Move,
            Op::Convert | Op::Truncate => Action::Convert,
            Op::Math(name) => Action::Math(name),
            Op::Load(memory, _) => Action::Load(memory.index()),
            Op::Atomic(op, memory) => Action::Atomic(op, memory.index()),
            Op::Get(var) => {
                args.push(self.var(var));
                Action::Move
            }
            Op::Set(var) => {
                let var = self.var(var);
                return match self.divergence.partial.contains(&value) {
                    true => self.push(Action::Select, Some(var), &[mask, args[0], var]),
                    false => self.push(Action::Move, Some(var), &args),
                };
            }
            Op::Store(memory) => return self.push(Action::Store(memory.index()), None, &args),
            Op::Check(site) => return self.push(Action::Check(site.index()), None, &[&[mask], &args[..]].concat()),
            Op::Barrier(site) => {
                let present = self.input(Input::Present, Scalar::Bool, false);
                return self.push(Action::Barrier(site.index()), None, &[present, mask]);
            }
            op => unreachable!("the passes have removed {op:?}"),
        };
        let result = self.value(value);
        self.push(action, Some(result), &args);
    }
}
