//! Writes functions into a module.

use rspirv::spirv::{FunctionControl, LinkageType, MemoryAccess, Op, OpenclStd100Op, StorageClass};

use crate::Scalar;
use crate::ir::{Arg, Block, Function, Id, Inst, Linkage, Module, Type};

/// A value and its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub(crate) id: Id,
    /// The value's type.
    pub ty: Id,
}

impl Value {
    pub(crate) fn of(inst: &Inst) -> Value {
        Value { id: inst.id, ty: inst.ty }
    }
}

/// Writes functions into a module, one instruction at a time. It does not check types: the caller must get them right.
///
/// ```
/// use falx_spirv::{Builder, Module, Scalar, spirv::Op};
///
/// let mut module = Module::default();
/// let mut b = Builder::new(&mut module);
/// let int = b.scalar(Scalar::Int(32));
/// b.export("twice", int, &[int], |b, parameters| Some(b.binary(Op::IAdd, parameters[0], parameters[0])));
/// assert!(Module::from_words(&module.to_words()).is_ok());
/// ```
pub struct Builder<'m> {
    pub(crate) module: &'m mut Module,
    variables: Vec<Inst>,
    blocks: Vec<Block>,
}

/// Types and constants.
impl<'m> Builder<'m> {
    /// A builder that adds to `module`.
    pub fn new(module: &'m mut Module) -> Self {
        Builder { module, variables: Vec::new(), blocks: Vec::new() }
    }

    fn intern_type(&mut self, op: Op, args: impl IntoIterator<Item = Arg>) -> Id {
        self.module.intern(Inst::new(op, Id::NONE, Id::NONE, args))
    }

    /// The type of no value.
    pub fn void(&mut self) -> Id {
        self.intern_type(Op::TypeVoid, [])
    }

    /// A scalar type.
    pub fn scalar(&mut self, scalar: Scalar) -> Id {
        match scalar {
            Scalar::Bool => self.intern_type(Op::TypeBool, []),
            Scalar::Int(bits) => self.intern_type(Op::TypeInt, [Arg::Word(bits), Arg::Word(0)]),
            Scalar::Float(bits) => self.intern_type(Op::TypeFloat, [Arg::Word(bits)]),
        }
    }

    pub(crate) fn vector(&mut self, lane: Id, lanes: u32) -> Id {
        self.intern_type(Op::TypeVector, [Arg::Id(lane), Arg::Word(lanes)])
    }

    /// A struct type.
    pub fn structure(&mut self, members: &[Id]) -> Id {
        self.intern_type(Op::TypeStruct, members.iter().copied().map(Arg::Id))
    }

    /// A pointer type.
    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern_type(Op::TypePointer, [Arg::Word(class as u32), Arg::Id(pointee)])
    }

    /// An integer constant, cut to `bits` bits.
    pub fn int(&mut self, bits: u32, value: u64) -> Value {
        let ty = self.scalar(Scalar::Int(bits));
        let words = Scalar::Int(bits).literal(value).map(Arg::Word);
        Value { id: self.module.intern(Inst::new(Op::Constant, ty, Id::NONE, words)), ty }
    }

    /// The zero or null of any type.
    pub fn zero(&mut self, ty: Id) -> Value {
        // Some builds of llvm-spirv, which drivers read modules with, abort on a null integer.
        if let Type::Int(bits) = self.module.globals.ty(ty) {
            return self.int(bits, 0);
        }
        Value { id: self.module.intern(Inst::new(Op::ConstantNull, ty, Id::NONE, [])), ty }
    }
}

/// Functions and control flow.
impl Builder<'_> {
    /// Adds a private function. `body` gets the parameters and returns the result, if there is one.
    pub fn function(
        &mut self,
        result: Id,
        parameters: &[Id],
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Option<Value>,
    ) -> Id {
        let mut function = self.declare(result, parameters);
        let mut inner = Builder::new(self.module);
        inner.fresh_block();
        match body(&mut inner, &function.parameters.iter().map(Value::of).collect::<Vec<_>>()) {
            Some(value) => inner.effect(Op::ReturnValue, &[value.id]),
            None => inner.effect(Op::Return, &[]),
        }
        function.blocks = inner.take_blocks();
        self.add(function)
    }

    /// Adds a function that other modules can import as `name`.
    pub fn export(
        &mut self,
        name: &str,
        result: Id,
        parameters: &[Id],
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Option<Value>,
    ) {
        let id = self.function(result, parameters, body);
        self.module.linkage.insert(id, Linkage { name: name.into(), kind: LinkageType::Export });
    }

    /// Declares a function that another module or the driver defines.
    pub fn import(&mut self, name: &str, result: Id, parameters: &[Id]) -> Id {
        let function = self.declare(result, parameters);
        self.module.linkage.insert(function.def.id, Linkage { name: name.into(), kind: LinkageType::Import });
        self.add(function)
    }

    pub(crate) fn declare(&mut self, result: Id, parameters: &[Id]) -> Function {
        let ty = self.intern_type(Op::TypeFunction, [result].iter().chain(parameters).copied().map(Arg::Id));
        let control = Arg::Word(FunctionControl::NONE.bits());
        let def = Inst::new(Op::Function, result, self.module.fresh_id(), [control, Arg::Id(ty)]);
        let parameters = parameters.iter().map(|ty| Inst::new(Op::FunctionParameter, *ty, self.module.fresh_id(), []));
        Function { def, parameters: parameters.collect(), blocks: Vec::new() }
    }

    pub(crate) fn add(&mut self, function: Function) -> Id {
        let id = function.def.id;
        self.module.functions.insert(id, function);
        id
    }

    /// Calls a function of this module.
    pub fn call(&mut self, function: Id, arguments: &[Value]) -> Value {
        let ty = self.module.functions[&function].def.ty;
        self.emit(Op::FunctionCall, ty, [function].into_iter().chain(ids(arguments)).map(Arg::Id))
    }

    /// Runs `body` if `condition` holds.
    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let [then, after] = [(); 2].map(|()| self.module.fresh_id());
        self.effect(Op::BranchConditional, &[condition.id, then, after]);
        self.start(then);
        body(self);
        self.effect(Op::Branch, &[after]);
        self.start(after);
    }

    /// Runs `body` with a 64-bit index from zero up, until `count` is reached or `body` returns false.
    pub fn repeat(&mut self, count: Value, body: impl FnOnce(&mut Self, Value) -> Option<Value>) {
        let [head, pass, after] = [(); 3].map(|()| self.module.fresh_id());
        let [zero, one] = [0, 1].map(|value| self.int(64, value));
        let counter = self.variable(zero.ty);
        self.store(counter, zero);
        self.effect(Op::Branch, &[head]);
        self.start(head);
        let index = self.load(counter);
        let is_inside = self.compare(Op::ULessThan, index, count);
        self.effect(Op::BranchConditional, &[is_inside.id, pass, after]);
        self.start(pass);
        let goes_on = body(self, index);
        let next = self.binary(Op::IAdd, index, one);
        self.store(counter, next);
        match goes_on {
            Some(condition) => self.effect(Op::BranchConditional, &[condition.id, head, after]),
            None => self.effect(Op::Branch, &[head]),
        }
        self.start(after);
    }

    pub(crate) fn start(&mut self, label: Id) {
        self.blocks.push(Block { label, insts: Vec::new() });
    }

    pub(crate) fn fresh_block(&mut self) -> Id {
        let label = self.module.fresh_id();
        self.start(label);
        label
    }

    /// The label of the block being written.
    pub(crate) fn here(&self) -> Id {
        self.blocks.last().map_or(Id::NONE, |block| block.label)
    }

    /// Adds to the current block. Variables go to the start of the function, where SPIR-V wants them.
    pub(crate) fn push(&mut self, inst: Inst) {
        match self.blocks.last_mut() {
            Some(block) if inst.op != Op::Variable => block.insts.push(inst),
            _ => self.variables.push(inst),
        }
    }

    /// Writes the body of every function again, with `replace` in charge of each instruction.
    pub(crate) fn rewrite_all(&mut self, mut replace: impl FnMut(&mut Self, Inst)) {
        let mut functions = std::mem::take(&mut self.module.functions);
        functions.values_mut().for_each(|function| self.rewrite(function, &mut replace));
        self.module.functions = functions;
    }

    /// Writes a function's body again, after any blocks that are already begun.
    pub(crate) fn rewrite(&mut self, function: &mut Function, mut replace: impl FnMut(&mut Self, Inst)) {
        for block in function.blocks.drain(..) {
            self.start(block.label);
            block.insts.into_iter().for_each(|inst| replace(self, inst));
        }
        function.blocks = self.take_blocks();
    }

    pub(crate) fn take_blocks(&mut self) -> Vec<Block> {
        if let Some(first) = self.blocks.first_mut() {
            first.insts.splice(..0, self.variables.drain(..));
        }
        std::mem::take(&mut self.blocks)
    }
}

/// Operations.
impl Builder<'_> {
    pub(crate) fn emit(&mut self, op: Op, ty: Id, args: impl IntoIterator<Item = Arg>) -> Value {
        let id = self.module.fresh_id();
        self.push(Inst::new(op, ty, id, args));
        Value { id, ty }
    }

    pub(crate) fn effect(&mut self, op: Op, operands: &[Id]) {
        self.push(Inst::effect(op, operands));
    }

    /// Any instruction that has a result and takes only values.
    pub fn op(&mut self, op: Op, ty: Id, operands: &[Value]) -> Value {
        self.emit(op, ty, ids(operands).map(Arg::Id))
    }

    /// An operation whose result has the type of `left`.
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, left.ty, &[left, right])
    }

    /// A comparison of scalars.
    pub fn compare(&mut self, op: Op, left: Value, right: Value) -> Value {
        let bool = self.scalar(Scalar::Bool);
        self.op(op, bool, &[left, right])
    }

    /// Whether an integer is not zero.
    pub fn is_nonzero(&mut self, value: Value) -> Value {
        let zero = self.zero(value.ty);
        self.compare(Op::INotEqual, value, zero)
    }

    /// A function of `OpenCL.std`.
    pub fn opencl(&mut self, function: OpenclStd100Op, ty: Id, operands: &[Value]) -> Value {
        let head = [Arg::Id(Id::OPENCL_STD), Arg::Word(function as u32)];
        self.emit(Op::ExtInst, ty, head.into_iter().chain(ids(operands).map(Arg::Id)))
    }

    /// A pointer to a new private variable.
    pub fn variable(&mut self, ty: Id) -> Value {
        let pointer = self.pointer(StorageClass::Function, ty);
        self.emit(Op::Variable, pointer, [Arg::Word(StorageClass::Function as u32)])
    }

    /// The storage class and pointee of a pointer.
    pub(crate) fn target(&self, pointer: Value) -> (StorageClass, Id) {
        match self.module.globals.ty(pointer.ty) {
            Type::Pointer(class, pointee) => (class, pointee),
            _ => (StorageClass::Function, Id::NONE),
        }
    }

    fn aligned(&self, ty: Id) -> [Arg; 2] {
        [MemoryAccess::ALIGNED.bits(), self.module.globals.layout(ty).align as u32].map(Arg::Word)
    }

    /// Reads through a pointer.
    pub fn load(&mut self, pointer: Value) -> Value {
        let (_, ty) = self.target(pointer);
        self.emit(Op::Load, ty, [Arg::Id(pointer.id)].into_iter().chain(self.aligned(ty)))
    }

    /// Writes through a pointer.
    pub fn store(&mut self, pointer: Value, value: Value) {
        let args = [pointer.id, value.id].map(Arg::Id).into_iter().chain(self.aligned(value.ty));
        self.push(Inst::new(Op::Store, Id::NONE, Id::NONE, args));
    }

    /// The pointer `index` elements after `pointer`.
    pub fn offset(&mut self, pointer: Value, index: Value) -> Value {
        self.op(Op::InBoundsPtrAccessChain, pointer.ty, &[pointer, index])
    }

    /// The same address as a pointer to `pointee`.
    pub fn cast(&mut self, pointer: Value, pointee: Id) -> Value {
        let ty = self.pointer(self.target(pointer).0, pointee);
        if ty == pointer.ty { pointer } else { self.op(Op::Bitcast, ty, &[pointer]) }
    }
}

fn ids(values: &[Value]) -> impl Iterator<Item = Id> {
    values.iter().map(|value| value.id)
}
