//! Copies a function into a builder, letting a rule replace instructions on the way. Most passes are such a rule, and
//! so is inlining.

use super::{Args, Builder, Function, Label, Op, SiteId, Stmt, Value, Var};
use crate::types::Scalar;

/// An instruction of the source, with its arguments, variables and sites already those of the copy.
pub(crate) struct Item {
    pub op: Op,
    pub ty: Scalar,
    pub args: Args,
}

impl Item {
    /// Appends it unchanged.
    pub(crate) fn keep(&self, b: &mut Builder) -> Value {
        b.emit(self.op, self.ty, &self.args)
    }
}

/// The state of one copy.
pub(crate) struct Copier<'a> {
    pub from: &'a Function,
    values: Vec<Option<Value>>,
    /// Where the source's variables, labels and sites start in the copy.
    vars: usize,
    labels: usize,
    sites: usize,
}

pub(crate) trait Rule: Sized {
    /// Appends what stands for `item`, and gives its result. An effect may give any value.
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value;

    fn block(&mut self, copier: &mut Copier<'_>, b: &mut Builder, block: &[Stmt]) {
        for stmt in block {
            self.statement(copier, b, stmt);
        }
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        copier.statement(self, b, stmt);
    }
}

impl<F: FnMut(&mut Builder, Item) -> Value> Rule for F {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        self(b, item)
    }
}

impl<'a> Copier<'a> {
    /// Adds the variables, labels and sites of `from` to `b`. Parameters and memories are the rule's to map.
    pub(crate) fn new(from: &'a Function, b: &mut Builder) -> Self {
        let (vars, labels, sites) = (b.f.vars.len(), b.f.labels, b.f.sites.0.len());
        b.f.vars.extend_from_slice(&from.vars);
        b.f.labels += from.labels;
        b.f.sites.0.extend_from_slice(&from.sites.0);
        b.f.first_f64 = b.f.first_f64.or(from.first_f64);
        Self { from, values: vec![None; from.values.len()], vars, labels, sites }
    }

    pub(crate) fn label(&self, label: Label) -> Label {
        Label::new(label.index() + self.labels)
    }

    /// The copy of a value that is visible here.
    pub(crate) fn value(&mut self, rule: &mut impl Rule, b: &mut Builder, value: Value) -> Value {
        match self.values[value.index()] {
            Some(copy) => copy,
            None => {
                let item = self.item(rule, b, value);
                rule.instruction(b, item)
            }
        }
    }

    pub(crate) fn item(&mut self, rule: &mut impl Rule, b: &mut Builder, source: Value) -> Item {
        let instruction = &self.from[source];
        let args = instruction.args.iter().map(|&arg| self.value(rule, b, arg)).collect();
        let site = |site: SiteId| SiteId::new(site.index() + self.sites);
        let op = match instruction.op {
            Op::Get(var) => Op::Get(Var::new(var.index() + self.vars)),
            Op::Set(var) => Op::Set(Var::new(var.index() + self.vars)),
            Op::Check(at) => Op::Check(site(at)),
            Op::Barrier(at) => Op::Barrier(site(at)),
            Op::Shuffle(at) => Op::Shuffle(site(at)),
            Op::Ballot(at) => Op::Ballot(site(at)),
            op => op,
        };
        Item { op, ty: instruction.ty, args }
    }

    pub(crate) fn define(&mut self, source: Value, copy: Value) {
        self.values[source.index()] = Some(copy);
    }

    /// Copies one statement, applying `rule` to what is inside it.
    pub(crate) fn statement(&mut self, rule: &mut impl Rule, b: &mut Builder, stmt: &Stmt) {
        match stmt {
            Stmt::Do(value) => {
                let item = self.item(rule, b, *value);
                let copy = rule.instruction(b, item);
                self.define(*value, copy);
            }
            Stmt::If(condition, then, otherwise) => {
                let condition = self.value(rule, b, *condition);
                match b.f.constant(condition) {
                    Some(truth) => rule.block(self, b, if truth != 0 { then } else { otherwise }),
                    None => {
                        let then = b.nested(|b| rule.block(self, b, then));
                        let otherwise = b.nested(|b| rule.block(self, b, otherwise));
                        b.push(Stmt::If(condition, then, otherwise));
                    }
                }
            }
            Stmt::Block(label, body) => {
                let body = b.nested(|b| rule.block(self, b, body));
                b.push(Stmt::Block(self.label(*label), body));
            }
            Stmt::Loop(label, body) => {
                let body = b.nested(|b| rule.block(self, b, body));
                b.push(Stmt::Loop(self.label(*label), body));
            }
            Stmt::Break(label) => b.push(Stmt::Break(self.label(*label))),
        }
    }

    /// Copies the whole body, and gives the results. It may be called again, for another copy with the same sites.
    pub(crate) fn run(&mut self, rule: &mut impl Rule, b: &mut Builder) -> Vec<Value> {
        let from = self.from;
        rule.block(self, b, &from.body);
        from.results.iter().map(|&result| self.value(rule, b, result)).collect()
    }
}

/// A builder for a function with the parameters and memories of `from`, and nothing else.
pub(crate) fn blank(from: &Function) -> Builder {
    Builder::new(Function {
        fast_math: from.fast_math,
        has_aligned_vectors: from.has_aligned_vectors,
        params: from.params.clone(),
        memories: from.memories.clone(),
        ..Function::new(from.location)
    })
}

/// `from` with `rule` applied.
pub(crate) fn rewrite(from: &Function, mut rule: impl Rule) -> Function {
    let mut b = blank(from);
    b.f.results = Copier::new(from, &mut b).run(&mut rule, &mut b);
    b.finish()
}
