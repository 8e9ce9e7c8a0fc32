//! Branches, loops and jumps, and the values that come out of them.

use super::cell::CellId;
use super::value::{SMALL_ARRAY, Value};
use super::{Flow, Lowerer, Stop};
use crate::ir::{self, Binary, Compare, Label, Stmt};

/// The most instructions in one kernel, with its calls inlined.
const MAX_INSTRUCTIONS: usize = 2_000_000;

#[derive(Clone, Copy)]
pub(super) struct JoinId(usize);

/// The point after a block or loop.
pub(super) struct Join {
    label: Label,
    /// The value that arrives, once something does.
    cell: CellId,
    is_reached: bool,
}

/// Treats divergence as an outcome like any other.
fn arrived<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Lowerer<'_> {
    fn join(&mut self) -> JoinId {
        self.joins.push(Join { label: self.b.label(), cell: self.cells.add(None), is_reached: false });
        JoinId(self.joins.len() - 1)
    }

    fn deliver(&mut self, join: JoinId, value: Value) -> Flow<()> {
        self.store_cell(self.joins[join.0].cell, None, value)?;
        self.joins[join.0].is_reached = true;
        Ok(())
    }

    fn delivered(&mut self, join: JoinId) -> Flow {
        if self.b.f.values.len() > MAX_INSTRUCTIONS {
            return Err(self.refuse(format!(
                "this kernel has over {MAX_INSTRUCTIONS} instructions with its calls inlined; split it, or use a loop"
            )));
        }
        let Join { cell, is_reached, .. } = self.joins[join.0];
        if is_reached { self.load_cell(cell, None) } else { Err(Stop::Diverged) }
    }

    /// Leaves for `join` with `value`.
    pub(super) fn jump<T>(&mut self, join: JoinId, value: Value) -> Flow<T> {
        self.deliver(join, value)?;
        self.b.push(Stmt::Break(self.joins[join.0].label));
        Err(Stop::Diverged)
    }

    pub(super) fn jump_if(&mut self, condition: ir::Value, join: JoinId, value: Value) -> Flow<()> {
        self.when(condition, |cx| cx.jump(join, value))
    }

    pub(super) fn jump_unless(&mut self, condition: ir::Value, join: JoinId) -> Flow<()> {
        let fails = self.b.not(condition);
        self.jump_if(fails, join, Value::UNIT)
    }

    /// A block that `body` may leave early with a value.
    pub(super) fn labelled(&mut self, body: impl FnOnce(&mut Self, JoinId) -> Flow) -> Flow {
        let join = self.join();
        self.b.open();
        let value = arrived(body(self, join))?;
        if !self.joins[join.0].is_reached {
            let block = self.b.close();
            self.b.splice(block);
            return value.ok_or(Stop::Diverged);
        }
        if let Some(value) = value {
            arrived(self.deliver(join, value))?;
        }
        let block = self.b.close();
        self.b.push(Stmt::Block(self.joins[join.0].label, block));
        self.delivered(join)
    }

    /// Runs `attempt`, which may give up by a jump; then `otherwise` gives the value.
    pub(super) fn attempt(
        &mut self,
        attempt: impl FnOnce(&mut Self, JoinId) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.labelled(|cx, done| {
            cx.labelled(|cx, give_up| {
                let value = attempt(cx, give_up)?;
                cx.jump(done, value)
            })?;
            otherwise(cx)
        })
    }

    /// Repeats `body` until it jumps out.
    pub(super) fn looping(&mut self, mut body: impl FnMut(&mut Self, JoinId) -> Flow<()>) -> Flow {
        let join = self.join();
        loop {
            self.cells.enter_loop();
            self.b.open();
            arrived(body(self, join))?;
            let block = self.b.close();
            if !self.cells.leave_loop() {
                self.b.push(Stmt::Loop(self.joins[join.0].label, block));
                return self.delivered(join);
            }
        }
    }

    /// `for k in 0..count`
    pub(super) fn counted(
        &mut self,
        count: ir::Value,
        mut body: impl FnMut(&mut Self, ir::Value) -> Flow<()>,
    ) -> Flow<()> {
        if let Some(count) = self.b.f.constant(count).filter(|&count| count <= SMALL_ARRAY as u64) {
            return (0..count as usize).try_for_each(|k| {
                let k = self.b.usize(k);
                body(self, k)
            });
        }
        let zero = self.b.usize(0);
        let counter = self.b.var_from(zero);
        self.looping(|cx, done| {
            let k = cx.b.get(counter);
            let is_due = cx.b.lt(k, count);
            cx.jump_unless(is_due, done)?;
            let next = cx.b.binary_with(Binary::Add, k, 1);
            cx.b.set(counter, next);
            body(cx, k)
        })
        .map(drop)
    }

    pub(super) fn branch(
        &mut self,
        condition: ir::Value,
        then: impl FnOnce(&mut Self) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if let Some(truth) = self.b.f.constant(condition) {
            return if truth != 0 { then(self) } else { otherwise(self) };
        }
        let join = self.join();
        let (then, otherwise) = (self.arm(join, then)?, self.arm(join, otherwise)?);
        self.b.push(Stmt::If(condition, then, otherwise));
        self.delivered(join)
    }

    fn arm(&mut self, join: JoinId, body: impl FnOnce(&mut Self) -> Flow) -> Flow<ir::Block> {
        self.b.open();
        arrived(body(self).and_then(|value| self.deliver(join, value)))?;
        Ok(self.b.close())
    }

    pub(super) fn when(&mut self, condition: ir::Value, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        self.branch(condition, |cx| then(cx).map(|()| Value::UNIT), |_| Ok(Value::UNIT)).map(drop)
    }

    /// `first && second`, where `second` runs only if `first` holds.
    pub(super) fn and_then(
        &mut self,
        first: ir::Value,
        second: impl FnOnce(&mut Self) -> Flow<ir::Value>,
    ) -> Flow<ir::Value> {
        if let Some(truth) = self.b.f.constant(first) {
            return if truth != 0 { second(self) } else { Ok(first) };
        }
        self.b.open();
        let second = arrived(second(self))?;
        let block = self.b.close();
        // What can do no harm is computed either way, which keeps the condition one expression.
        let is_harmless = |stmt: &Stmt| match stmt {
            Stmt::Do(value) => self.b.f[*value].is_speculable(&self.b.f),
            _ => false,
        };
        if let Some(second) = second.filter(|_| block.iter().all(is_harmless)) {
            self.b.splice(block);
            return Ok(self.b.and(first, second));
        }
        let no = self.b.bool(false);
        let result = self.b.var_from(no);
        let block = self.b.nested(|b| {
            b.splice(block);
            second.inspect(|&second| b.set(result, second));
        });
        self.b.push(Stmt::If(first, block, Vec::new()));
        Ok(self.b.get(result))
    }

    /// `first || second`, where `second` runs only if `first` does not hold.
    pub(super) fn or_else(
        &mut self,
        first: ir::Value,
        second: impl FnOnce(&mut Self) -> Flow<ir::Value>,
    ) -> Flow<ir::Value> {
        let not_first = self.b.not(first);
        let neither = self.and_then(not_first, |cx| second(cx).map(|second| cx.b.not(second)))?;
        Ok(self.b.not(neither))
    }

    /// Runs `body` on the option that `selector` picks.
    pub(super) fn each<T>(
        &mut self,
        selector: ir::Value,
        mut options: Vec<(u32, T)>,
        mut body: impl FnMut(&mut Self, T) -> Flow,
    ) -> Flow {
        let (_, last) = options.pop().ok_or(Stop::Diverged)?;
        self.labelled(|cx, done| {
            for (key, option) in options {
                let is_this = cx.b.compare_with(Compare::Eq, selector, key.into());
                cx.when(is_this, |cx| body(cx, option).and_then(|value| cx.jump(done, value)))?;
            }
            body(cx, last)
        })
    }
}
