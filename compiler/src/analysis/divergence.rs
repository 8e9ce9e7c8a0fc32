//! Finds what the items that run side by side have in common, counting only those that are running.
//!
//! Items *wait* while others run the other arm of a branch, or the rest of a block that they have left. A variable
//! differs between items if it is given differing values, or is assigned while an item that will read it waits.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Function, Id, Label, Op, Stmt, Value, Var};

pub(crate) type Vars = FxHashSet<Var>;

/// The variables that may be read before they are assigned again.
#[derive(Default)]
pub(crate) struct Live {
    pub at_head: FxHashMap<Label, Vars>,
    after: FxHashMap<Label, Vars>,
    /// For each branch: at the start of its second arm, and after it.
    around: FxHashMap<*const Stmt, [Vars; 2]>,
    has_grown: bool,
}

impl Live {
    fn of(f: &Function) -> Self {
        let mut live = Self { has_grown: true, ..Self::default() };
        while std::mem::take(&mut live.has_grown) {
            live.block(f, &f.body, Vars::default());
        }
        live
    }

    /// Those at the start of `block`, from those at its end.
    fn block(&mut self, f: &Function, block: &[Stmt], mut vars: Vars) -> Vars {
        for stmt in block.iter().rev() {
            match stmt {
                Stmt::Do(value) => match f[*value].op {
                    Op::Get(var) => _ = vars.insert(var),
                    Op::Set(var) if f[var].len.is_none() => _ = vars.remove(&var),
                    _ => {}
                },
                Stmt::If(_, then, otherwise) => {
                    let after = vars.clone();
                    let second = self.block(f, otherwise, after.clone());
                    vars = self.block(f, then, vars);
                    vars.extend(&second);
                    self.around.insert(stmt, [second, after]);
                }
                Stmt::Block(label, body) => {
                    self.after.insert(*label, vars.clone());
                    vars = self.block(f, body, vars);
                }
                Stmt::Loop(label, body) => {
                    self.after.insert(*label, vars);
                    let known = self.at_head.remove(label).unwrap_or_default();
                    let count = known.len();
                    vars = self.block(f, body, known);
                    self.has_grown |= vars.len() > count;
                    self.at_head.insert(*label, vars.clone());
                }
                Stmt::Break(label) => vars = self.after[label].clone(),
            }
        }
        vars
    }
}

pub(crate) struct Divergence {
    pub live: Live,
    /// The values and the variables that may differ between running items.
    values: Vec<bool>,
    pub vars: Vec<bool>,
    /// The blocks and loops that some items may leave before others.
    pub parted: Vec<bool>,
    /// The assignments that must spare the values of waiting items.
    pub partial: FxHashSet<Value>,
}

/// A statement around the current one.
enum Scope<'a> {
    Labelled(Label),
    /// An arm that only some items take, with what the others will read.
    Arm(&'a Vars),
}

impl Divergence {
    /// `is_own` tells the ids that differ between them.
    pub(crate) fn of(f: &Function, is_own: impl Fn(Id) -> bool) -> Self {
        let live = Live::of(f);
        let is_own = |op| matches!(op, Op::Id(id) if is_own(id));
        let mut found = Self {
            live: Live::default(),
            values: f.values.iter().map(|instruction| is_own(instruction.op)).collect(),
            vars: vec![false; f.vars.len()],
            parted: vec![false; f.labels],
            partial: FxHashSet::default(),
        };
        while found.block(f, &live, &f.body, &mut Vec::new()) {}
        Self { live, ..found }
    }

    pub(crate) fn varies(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    fn waiting<'a>(&self, live: &'a Live, scope: &Scope<'a>) -> Option<&'a Vars> {
        match scope {
            Scope::Labelled(label) => self.parted[label.index()].then(|| &live.after[label]),
            Scope::Arm(vars) => Some(vars),
        }
    }

    /// Whether it has learnt something that earlier statements depend on.
    fn block<'a>(&mut self, f: &Function, live: &'a Live, block: &[Stmt], scopes: &mut Vec<Scope<'a>>) -> bool {
        let mut has_learnt = false;
        for stmt in block {
            let mut inside = |this: &mut Self, scope: Option<Scope<'a>>, body| {
                let depth = scopes.len();
                scopes.extend(scope);
                has_learnt |= this.block(f, live, body, scopes);
                scopes.truncate(depth);
            };
            match stmt {
                Stmt::Do(value) => {
                    let differs = f[*value].args.iter().any(|arg| self.values[arg.index()]);
                    self.values[value.index()] = match f[*value].op {
                        Op::Get(var) => differs || self.vars[var.index()],
                        Op::Set(var) => {
                            let mut waiting = scopes.iter().filter_map(|scope| self.waiting(live, scope));
                            let is_partial = waiting.any(|vars| vars.contains(&var));
                            self.partial.extend(is_partial.then_some(*value));
                            has_learnt |=
                                (differs || is_partial) && !std::mem::replace(&mut self.vars[var.index()], true);
                            false
                        }
                        op => differs || matches!(op, Op::Atomic(..)),
                    };
                }
                Stmt::If(condition, then, otherwise) => {
                    for (arm, vars) in [then, otherwise].into_iter().zip(&live.around[&std::ptr::from_ref(stmt)]) {
                        inside(self, self.values[condition.index()].then_some(Scope::Arm(vars)), arm);
                    }
                }
                Stmt::Block(label, body) | Stmt::Loop(label, body) => inside(self, Some(Scope::Labelled(*label)), body),
                Stmt::Break(label) => {
                    let mut left =
                        scopes.iter().rev().take_while(|scope| !matches!(scope, Scope::Labelled(own) if own == label));
                    let others_wait = left.any(|scope| self.waiting(live, scope).is_some());
                    has_learnt |= others_wait && !std::mem::replace(&mut self.parted[label.index()], true);
                }
            }
        }
        has_learnt
    }
}
