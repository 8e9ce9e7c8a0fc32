//! Appends instructions to a function, folding constants and sharing equal pure ones.

use rustc_hash::FxHashMap;

use super::fold::{Folded, fold};
use super::{
    Binary, Block, Compare, Function, Id, Instruction, Label, Memory, Op, Region, SiteId, Stmt, Unary, Value, Var,
    Variable,
};
use crate::failure::Site;
use crate::types::Scalar;

pub(crate) struct Builder {
    pub f: Function,
    /// The blocks around the current one.
    outer: Vec<Block>,
    visible: FxHashMap<Instruction, Value>,
}

impl Builder {
    pub(crate) fn new(f: Function) -> Self {
        Self { f, outer: Vec::new(), visible: FxHashMap::default() }
    }

    pub(crate) fn finish(self) -> Function {
        self.f
    }

    /// Starts a block inside the current one.
    pub(crate) fn open(&mut self) {
        self.outer.push(std::mem::take(&mut self.f.body));
    }

    /// Ends the block that `open` started. The caller puts it in a statement.
    pub(crate) fn close(&mut self) -> Block {
        let block = std::mem::replace(&mut self.f.body, self.outer.pop().unwrap_or_default());
        for stmt in &block {
            if let Stmt::Do(value) = stmt {
                self.visible.remove(&self.f[*value]);
            }
        }
        block
    }

    pub(crate) fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        self.open();
        fill(self);
        self.close()
    }

    pub(crate) fn push(&mut self, stmt: Stmt) {
        self.f.body.push(stmt);
    }

    /// Appends a closed block's statements to the current block.
    pub(crate) fn splice(&mut self, block: Block) {
        for stmt in block {
            if let Stmt::Do(value) = stmt
                && self.f[value].op.is_pure()
            {
                self.visible.insert(self.f[value].clone(), value);
            }
            self.push(stmt);
        }
    }

    pub(crate) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.either(condition, then, |_| {});
    }

    pub(crate) fn either(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        match self.f.constant(condition) {
            Some(0) => otherwise(self),
            Some(_) => then(self),
            None => {
                let (then, otherwise) = (self.nested(then), self.nested(otherwise));
                self.push(Stmt::If(condition, then, otherwise));
            }
        }
    }

    pub(crate) fn break_if(&mut self, condition: Value, label: Label) {
        self.when(condition, |b| b.push(Stmt::Break(label)));
    }

    /// A loop, whose body is given the label that leaves it.
    pub(crate) fn repeat(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let label = self.label();
        let body = self.nested(|b| body(b, label));
        self.push(Stmt::Loop(label, body));
    }

    /// `for k in (start..end).step_by(step)`
    pub(crate) fn count(&mut self, [start, end, step]: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let counter = self.var_from(start);
        self.repeat(|b, done| {
            let k = b.get(counter);
            let is_due = b.lt(k, end);
            let past = b.not(is_due);
            b.break_if(past, done);
            body(b, k);
            let next = b.add(k, step);
            b.set(counter, next);
        });
    }

    pub(crate) fn label(&mut self) -> Label {
        self.f.labels += 1;
        Label::new(self.f.labels - 1)
    }

    pub(crate) fn declare(&mut self, variable: Variable) -> Var {
        self.f.vars.push(variable);
        Var::new(self.f.vars.len() - 1)
    }

    pub(crate) fn var(&mut self, ty: Scalar) -> Var {
        self.declare(Variable { ty, len: None, table: None })
    }

    pub(crate) fn var_from(&mut self, value: Value) -> Var {
        let var = self.var(self.ty(value));
        self.set(var, value);
        var
    }

    pub(crate) fn memory(&mut self, region: Region) -> Memory {
        self.f.memories.push(region);
        Memory::new(self.f.memories.len() - 1)
    }

    pub(crate) fn site(&mut self, site: Site) -> SiteId {
        self.f.sites.0.push(site);
        SiteId::new(self.f.sites.0.len() - 1)
    }

    pub(crate) fn param(&mut self, ty: Scalar) -> Value {
        self.f.params.push(ty);
        self.emit(Op::Param(self.f.params.len() as u32 - 1), ty, &[])
    }

    pub(crate) fn ty(&self, value: Value) -> Scalar {
        self.f[value].ty
    }

    pub(crate) fn emit(&mut self, op: Op, ty: Scalar, args: &[Value]) -> Value {
        match fold(&self.f, op, ty, args) {
            Some(Folded::Bits(bits)) => return self.constant(ty, bits),
            Some(Folded::Same(value)) => return value,
            None => {}
        }
        if let Some(value) = self.compare_of_select(op, args) {
            return value;
        }
        let instruction = Instruction { op, ty, args: args.into() };
        if let Some(&value) = self.visible.get(&instruction) {
            return value;
        }
        let value = Value::new(self.f.values.len());
        if op.is_pure() {
            self.visible.insert(instruction.clone(), value);
        }
        self.f.values.push(instruction);
        if !op.is_ambient() {
            self.push(Stmt::Do(value));
        }
        value
    }

    /// `(if c { 1 } else { 0 }) == 1` is `c`: this is how a `match` finds the condition that made an `Option`.
    fn compare_of_select(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let (Op::Compare(Compare::Eq), &[select, wanted]) = (op, args) else { return None };
        let (Op::Select, &[condition, then, otherwise]) = (self.f[select].op, &self.f[select].args[..]) else {
            return None;
        };
        let wanted = self.f.constant(wanted).filter(|_| self.ty(select).is_integer())?;
        Some(match (self.f.constant(then)? == wanted, self.f.constant(otherwise)? == wanted) {
            (true, false) => condition,
            (false, true) => self.not(condition),
            (both, _) => self.bool(both),
        })
    }

    pub(crate) fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.emit(Op::Const(bits), ty, &[])
    }

    /// `number` as an integer, float or `bool`.
    pub(crate) fn number(&mut self, ty: Scalar, number: i128) -> Value {
        self.constant(ty, if ty.is_float() { ty.float_bits(number as f64) } else { ty.wrap(number) })
    }

    /// `number` in the type of `like`.
    pub(crate) fn like(&mut self, like: Value, number: i128) -> Value {
        self.number(self.ty(like), number)
    }

    pub(crate) fn float(&mut self, ty: Scalar, number: f64) -> Value {
        self.constant(ty, ty.float_bits(number))
    }

    pub(crate) fn usize(&mut self, number: usize) -> Value {
        self.constant(Scalar::U64, number as u64)
    }

    pub(crate) fn bool(&mut self, truth: bool) -> Value {
        self.constant(Scalar::Bool, truth.into())
    }

    pub(crate) fn id(&mut self, id: Id) -> Value {
        self.emit(Op::Id(id), Scalar::U64, &[])
    }

    pub(crate) fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), &[a])
    }

    pub(crate) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// `a op number`
    pub(crate) fn binary_with(&mut self, op: Binary, a: Value, number: i128) -> Value {
        let b = self.like(a, number);
        self.binary(op, a, b)
    }

    pub(crate) fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    pub(crate) fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    pub(crate) fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    /// `a * b + c`
    pub(crate) fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    pub(crate) fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub(crate) fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub(crate) fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub(crate) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), Scalar::Bool, &[a, b])
    }

    /// `a op number`
    pub(crate) fn compare_with(&mut self, op: Compare, a: Value, number: i128) -> Value {
        let b = self.like(a, number);
        self.compare(op, a, b)
    }

    pub(crate) fn lt(&mut self, a: Value, b: Value) -> Value {
        self.compare(Compare::Lt, a, b)
    }

    pub(crate) fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    pub(crate) fn convert(&mut self, value: Value, to: Scalar) -> Value {
        self.emit(Op::Convert, to, &[value])
    }

    pub(crate) fn bitcast(&mut self, value: Value, to: Scalar) -> Value {
        let both_integers = to.is_integer() && self.ty(value).is_integer();
        self.emit(if both_integers { Op::Convert } else { Op::Bitcast }, to, &[value])
    }

    pub(crate) fn math(&mut self, name: &'static str, args: &[Value]) -> Value {
        self.emit(Op::Math(name), self.ty(args[0]), args)
    }

    /// A scalar as the word that carries it to the host.
    pub(crate) fn word(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let bits = if ty == Scalar::Bool { value } else { self.bitcast(value, ty.unsigned()) };
        self.convert(bits, Scalar::U64)
    }

    /// The scalar that a word carries.
    pub(crate) fn unword(&mut self, word: Value, ty: Scalar) -> Value {
        if ty == Scalar::Bool {
            return self.compare_with(Compare::Ne, word, 0);
        }
        let bits = self.convert(word, ty.unsigned());
        self.bitcast(bits, ty)
    }

    pub(crate) fn get(&mut self, var: Var) -> Value {
        self.get_at(var, None)
    }

    pub(crate) fn get_at(&mut self, var: Var, index: Option<Value>) -> Value {
        self.emit(Op::Get(var), self.f[var].ty, index.as_slice())
    }

    pub(crate) fn set(&mut self, var: Var, value: Value) {
        self.set_at(var, None, value);
    }

    pub(crate) fn set_at(&mut self, var: Var, index: Option<Value>, value: Value) {
        let args = [value, index.unwrap_or(value)];
        self.emit(Op::Set(var), self.ty(value), &args[..1 + index.iter().len()]);
    }

    pub(crate) fn load(&mut self, memory: Memory, ty: Scalar, index: Value) -> Value {
        self.emit(Op::Load(memory, 1), ty, &[index])
    }

    pub(crate) fn store(&mut self, memory: Memory, index: Value, value: Value) {
        self.emit(Op::Store(memory), self.ty(value), &[index, value]);
    }
}
