//! Checks the IR's invariants:
//!
//! 1. A value is used only after its definition and inside its block, and is defined once.
//! 2. `Break` names a block or loop around it.
//! 3. Conditions are `bool`, indices are `u64`, and the operands of an operation have one type.
//! 4. A variable is read and written in its own type, with an index exactly if it is an array. Tables are not written.

use super::{Function, Label, Op, Stmt, Value};
use crate::error::Error;
use crate::types::Scalar;

pub(crate) fn verify(f: &Function) -> Result<(), Error> {
    let mut verifier = Verifier { f, visible: vec![false; f.values.len()], labels: Vec::new() };
    verifier.block(&f.body, &f.results).map_err(|fault| Error::Internal(format!("{fault} in\n{f}")))
}

struct Verifier<'a> {
    f: &'a Function,
    visible: Vec<bool>,
    labels: Vec<Label>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Stmt], results: &[Value]) -> Result<(), String> {
        for stmt in block {
            match stmt {
                Stmt::Do(value) => {
                    self.used(&self.f[*value].args)?;
                    if std::mem::replace(&mut self.visible[value.index()], true) || !self.is_well_typed(*value) {
                        return Err(format!("{value:?} is ill-typed or defined twice"));
                    }
                }
                Stmt::If(condition, then, otherwise) => {
                    self.used(&[*condition])?;
                    if self.f[*condition].ty != Scalar::Bool {
                        return Err(format!("{condition:?} is no condition"));
                    }
                    self.block(then, &[])?;
                    self.block(otherwise, &[])?;
                }
                Stmt::Block(label, body) | Stmt::Loop(label, body) => {
                    self.labels.push(*label);
                    self.block(body, &[])?;
                    self.labels.pop();
                }
                Stmt::Break(label) if self.labels.contains(label) => {}
                Stmt::Break(label) => return Err(format!("{label:?} is not around its break")),
            }
        }
        self.used(results)?;
        for stmt in block {
            if let Stmt::Do(value) = stmt {
                self.visible[value.index()] = false;
            }
        }
        Ok(())
    }

    fn used(&self, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| !self.visible[value.index()] && !self.f[**value].op.is_ambient()) {
            Some(value) => Err(format!("{value:?} is used where it is not visible")),
            None => Ok(()),
        }
    }

    fn is_well_typed(&self, value: Value) -> bool {
        use Scalar::{Bool, U64};
        let (f, ty) = (self.f, self.f[value].ty);
        let args: Vec<_> = f[value].args.iter().map(|&arg| f[arg].ty).collect();
        let all = |args: &[Scalar]| args.iter().all(|&arg| arg == ty);
        let indexed = |var: super::Var, index: &[Scalar]| {
            f[var].ty == ty && if f[var].len.is_some() { index == [U64] } else { index.is_empty() }
        };
        match (f[value].op, &args[..]) {
            (Op::Math("ldexp"), [x, Scalar::I32]) => *x == ty,
            (Op::Unary(_) | Op::Element(_), [_]) | (Op::Binary(_), [_, _]) | (Op::Math(_), [_, ..]) => all(&args),
            (Op::Compare(_) | Op::Overflows(_), [a, b]) => a == b && ty == Bool,
            (Op::Select, [Bool, rest @ ..]) => all(rest),
            (Op::Convert, [from]) => ty != Bool && ty != Scalar::F16 && *from != Scalar::F16,
            (Op::Bitcast, [from]) => from.size() == ty.size(),
            (Op::Get(var), index) => indexed(var, index),
            (Op::Set(var), [stored, index @ ..]) => *stored == ty && indexed(var, index) && f[var].table.is_none(),
            (Op::Load(..) | Op::Store(_) | Op::Atomic(..), [U64, rest @ ..]) => all(rest) && ty != Bool,
            (Op::Check(_), [Bool, words @ ..]) => words.iter().all(|&word| word == U64),
            (Op::Shuffle(_), [shuffled, U64]) => *shuffled == ty,
            (Op::Record | Op::AssertFail(_), words) => words.iter().all(|&word| word == U64),
            (Op::Truncate, [from]) => from.is_float() && ty.is_integer(),
            (Op::Barrier(_) | Op::Claim, []) | (Op::AnyLane | Op::Ballot(_), [Bool]) => true,
            _ => false,
        }
    }
}
