//! Uses what a launch has proved: it drops checks, and divides in 32 bits where the operands fit.

use crate::analysis::Proof;
use crate::ir::rewrite::{Copier, Item, Rule, rewrite};
use crate::ir::{Builder, Function, Op, Stmt, Value};
use crate::types::Scalar;

pub(crate) fn specialise(f: &Function, proof: &Proof) -> Function {
    rewrite(f, Specialise(proof))
}

struct Specialise<'a>(&'a Proof);

impl Rule for Specialise<'_> {
    fn instruction(&mut self, b: &mut Builder, item: Item) -> Value {
        match item.op {
            Op::Check(site) if self.0.open.binary_search(&site).is_err() => item.args[0],
            _ => item.keep(b),
        }
    }

    fn statement(&mut self, copier: &mut Copier<'_>, b: &mut Builder, stmt: &Stmt) {
        match *stmt {
            Stmt::Do(value) if self.0.narrow.binary_search(&value).is_ok() => {
                let item = copier.item(self, b, value);
                let args = [0, 1].map(|k| b.convert(item.args[k], Scalar::U32));
                let result = b.emit(item.op, Scalar::U32, &args);
                copier.define(value, b.convert(result, item.ty));
            }
            _ => copier.statement(self, b, stmt),
        }
    }
}
