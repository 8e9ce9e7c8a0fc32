//! Finds the values that may differ between the items of a group, or of a sub-group.

use crate::ir::{Function, Id, Label, Op, Stmt, Value};

pub(crate) struct Varying {
    values: Vec<bool>,
    vars: Vec<bool>,
    /// The blocks and loops that some items may have left while others go on.
    parted: Vec<bool>,
    around: Vec<Label>,
    has_changed: bool,
    is_mortal: bool,
    within_sub_group: bool,
}

impl Varying {
    /// With `is_mortal`, a failed item may leave any loop in which the items do not meet.
    pub(crate) fn of(f: &Function, is_mortal: bool, within_sub_group: bool) -> Self {
        let is_own = |op| match op {
            Op::Id(Id::SubGroup | Id::SubGroupSize) => !within_sub_group,
            _ => matches!(op, Op::Id(Id::Global(_) | Id::Local(_) | Id::Lane)),
        };
        let mut varying = Self {
            values: f.values.iter().map(|instruction| is_own(instruction.op)).collect(),
            vars: vec![false; f.vars.len()],
            parted: vec![false; f.labels],
            around: Vec::new(),
            has_changed: true,
            is_mortal,
            within_sub_group,
        };
        while std::mem::take(&mut varying.has_changed) {
            varying.block(f, &f.body, &[]);
        }
        varying
    }

    fn is_meeting(&self, op: Op) -> bool {
        matches!(op, Op::Barrier(_)) || self.within_sub_group && matches!(op, Op::Shuffle(_) | Op::Ballot(_))
    }

    pub(crate) fn value(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    /// Whether items may take different ways through `stmt`.
    pub(crate) fn decides(&self, stmt: &Stmt) -> bool {
        let mut found = false;
        stmt.walk(&mut |inner| {
            found |= match inner {
                Stmt::If(condition, ..) => self.value(*condition),
                Stmt::Loop(label, _) => self.parted[label.index()],
                _ => false,
            }
        });
        found
    }

    /// `forks` holds, for each varying branch around the block, how many labels are around that branch.
    fn block(&mut self, f: &Function, block: &[Stmt], forks: &[usize]) {
        for stmt in block {
            let is_parted = !forks.is_empty() || self.around.iter().any(|label| self.parted[label.index()]);
            match stmt {
                Stmt::Do(value) => {
                    let instruction = &f[*value];
                    let from_args = instruction.args.iter().any(|&arg| self.value(arg));
                    self.values[value.index()] |= match instruction.op {
                        Op::Get(var) => self.vars[var.index()] || !instruction.args.is_empty(),
                        Op::Set(var) if from_args || is_parted => {
                            self.has_changed |= !std::mem::replace(&mut self.vars[var.index()], true);
                            true
                        }
                        Op::Ballot(_) => !self.within_sub_group,
                        op => from_args || !op.is_pure(),
                    };
                }
                Stmt::If(condition, then, otherwise) => {
                    let fork = self.value(*condition).then_some(self.around.len());
                    let forks: Vec<_> = forks.iter().copied().chain(fork).collect();
                    self.block(f, then, &forks);
                    self.block(f, otherwise, &forks);
                }
                Stmt::Block(label, body) | Stmt::Loop(label, body) => {
                    let is_loop = matches!(stmt, Stmt::Loop(..));
                    let was_parted = is_loop
                        && (self.parted[label.index()]
                            || self.is_mortal && !f.within(body).any(|(_, each)| self.is_meeting(each.op)));
                    self.parted[label.index()] = was_parted;
                    self.around.push(*label);
                    self.block(f, body, forks);
                    self.around.pop();
                    self.has_changed |= is_loop && !was_parted && self.parted[label.index()];
                }
                Stmt::Break(label) => {
                    let target = self.around.iter().position(|each| each == label).unwrap_or(0);
                    let left = &self.around[target..];
                    if forks.iter().any(|&fork| fork > target) || left.iter().any(|each| self.parted[each.index()]) {
                        left.iter().for_each(|each| self.parted[each.index()] = true);
                    }
                }
            }
        }
    }
}
