//! The module being written: its types, constants and imports, each made once, and the blocks of its one function.

use rspirv::dr::{Block, Builder, Function, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, FunctionControl, LinkageType, MemoryModel, Op, OpenclStd100Op,
    StorageClass, Word,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::types::Scalar;

pub(super) struct Module {
    pub b: Builder,
    function: Function,
    /// The blocks that something branches to.
    reached: FxHashSet<Word>,
    /// Whether the last block can take more instructions. Code that cannot be reached is not written.
    is_open: bool,
    opencl: Word,
    scalars: FxHashMap<Scalar, Word>,
    pointers: FxHashMap<(StorageClass, Word), Word>,
    constants: FxHashMap<(Word, u64), Word>,
    imports: FxHashMap<String, Word>,
    built_ins: Vec<(BuiltIn, Word)>,
}

fn linkage(name: String) -> [Operand; 2] {
    [Operand::LiteralString(name), Operand::LinkageType(LinkageType::Import)]
}

impl Module {
    pub(super) fn new() -> Self {
        let mut b = Builder::new();
        b.set_version(1, 0);
        [Capability::Addresses, Capability::Linkage, Capability::Kernel]
            .into_iter()
            .for_each(|each| b.capability(each));
        b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let opencl = b.ext_inst_import("OpenCL.std");
        Self {
            b,
            function: Function::new(),
            reached: FxHashSet::default(),
            is_open: false,
            opencl,
            scalars: FxHashMap::default(),
            pointers: FxHashMap::default(),
            constants: FxHashMap::default(),
            imports: FxHashMap::default(),
            built_ins: Vec::new(),
        }
    }

    pub(super) fn require(&mut self, capability: Capability) {
        if self.b.module_ref().capabilities.iter().all(|each| each.operands != [Operand::Capability(capability)]) {
            self.b.capability(capability);
        }
    }

    pub(super) fn require_extension(&mut self, capability: Capability, extension: &str) {
        self.require(capability);
        if self.b.module_ref().extensions.iter().all(|each| each.operands != [extension.into()]) {
            self.b.extension(extension);
        }
    }

    /// Integers have no sign here, and `f16` is its bits.
    pub(super) fn scalar(&mut self, ty: Scalar) -> Word {
        if let Some(&id) = self.scalars.get(&ty) {
            return id;
        }
        match (ty, ty.size()) {
            (Scalar::F64, _) => self.require(Capability::Float64),
            (Scalar::Bool, _) | (_, 4) => {}
            (_, 1) => self.require(Capability::Int8),
            (_, 2) => self.require(Capability::Int16),
            _ => self.require(Capability::Int64),
        }
        let id = match ty {
            Scalar::Bool => self.b.type_bool(),
            Scalar::F32 | Scalar::F64 => self.b.type_float(ty.bits(), None),
            _ => self.b.type_int(ty.bits(), 0),
        };
        *self.scalars.entry(ty).or_insert(id)
    }

    /// `count` values of `ty`: the scalar itself, or a vector.
    pub(super) fn lanes(&mut self, ty: Scalar, count: usize) -> Word {
        let scalar = self.scalar(ty);
        if count > 4 {
            self.require(Capability::Vector16);
        }
        if count == 1 { scalar } else { self.b.type_vector(scalar, count as u32) }
    }

    pub(super) fn array(&mut self, ty: Scalar, len: usize) -> Word {
        let (element, len) = (self.scalar(ty), self.constant(Scalar::U64, len.max(1) as u64));
        self.b.type_array(element, len)
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        *self.pointers.entry((class, pointee)).or_insert_with(|| self.b.type_pointer(None, class, pointee))
    }

    pub(super) fn pointer_to(&mut self, class: StorageClass, ty: Scalar) -> Word {
        let pointee = self.scalar(ty);
        self.pointer(class, pointee)
    }

    pub(super) fn constant(&mut self, ty: Scalar, bits: u64) -> Word {
        let id = self.scalar(ty);
        *self.constants.entry((id, bits)).or_insert_with(|| match (ty, bits) {
            (Scalar::Bool, 0) => self.b.constant_false(id),
            (Scalar::Bool, _) => self.b.constant_true(id),
            _ if ty.size() == 8 => self.b.constant_bit64(id, bits),
            _ => self.b.constant_bit32(id, bits as u32),
        })
    }

    fn global(&mut self, class: StorageClass, ty: Word, contents: Option<Word>) -> Word {
        let (pointer, id) = (self.pointer(class, ty), self.b.id());
        let operands = [Operand::StorageClass(class)].into_iter().chain(contents.map(Operand::IdRef)).collect();
        self.b.module_mut().types_global_values.push(Instruction::new(Op::Variable, Some(pointer), Some(id), operands));
        if class != StorageClass::Workgroup {
            self.b.decorate(id, Decoration::Constant, []);
        }
        id
    }

    pub(super) fn global_array(&mut self, class: StorageClass, ty: Scalar, len: usize, table: Option<&[u64]>) -> Word {
        let array = self.array(ty, len);
        let contents = table.map(|table| {
            let padded = (0..len.max(1)).map(|k| table.get(k).copied().unwrap_or(0));
            let elements: Vec<_> = padded.map(|bits| self.constant(ty, bits)).collect();
            self.b.constant_composite(array, elements)
        });
        let id = self.global(class, array, contents);
        self.b.decorate(id, Decoration::Alignment, [Operand::LiteralBit32(ty.size() as u32)]);
        id
    }

    /// A pointer to the first byte of a C string.
    pub(super) fn string(&mut self, text: &str) -> Word {
        let bytes: Vec<_> = text.bytes().chain([0]).map(u64::from).collect();
        let array = self.global_array(StorageClass::UniformConstant, Scalar::U8, bytes.len(), Some(&bytes));
        let zero = self.constant(Scalar::U64, 0);
        self.element(StorageClass::UniformConstant, Scalar::U8, array, zero)
    }

    pub(super) fn element(&mut self, class: StorageClass, ty: Scalar, array: Word, index: Word) -> Word {
        let (pointer, zero) = (self.pointer_to(class, ty), self.constant(Scalar::U64, 0));
        self.op(Op::InBoundsPtrAccessChain, pointer, &[array, zero, index])
    }

    pub(super) fn built_in(&mut self, built_in: BuiltIn, ty: Word) -> Word {
        let known = self.built_ins.iter().find(|(each, _)| *each == built_in).map(|(_, id)| *id);
        let variable = known.unwrap_or_else(|| {
            let id = self.global(StorageClass::Input, ty, None);
            self.b.decorate(id, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
            self.b.decorate(id, Decoration::LinkageAttributes, linkage(format!("__spirv_BuiltIn{built_in:?}")));
            self.built_ins.push((built_in, id));
            id
        });
        self.op(Op::Load, ty, &[variable])
    }

    pub(super) fn interface(&self) -> Vec<Word> {
        self.built_ins.iter().map(|(_, id)| *id).collect()
    }

    /// A function with no body yet; each parameter comes with its type.
    fn header(&mut self, result: Word, parameters: &[(Word, Word)]) -> (Word, Function) {
        let (ty, id) = (self.b.type_function(result, parameters.iter().map(|(_, ty)| *ty)), self.b.id());
        let operands = vec![Operand::FunctionControl(FunctionControl::NONE), Operand::IdRef(ty)];
        let parameter = |&(id, ty)| Instruction::new(Op::FunctionParameter, Some(ty), Some(id), Vec::new());
        let function = Function {
            def: Some(Instruction::new(Op::Function, Some(result), Some(id), operands)),
            parameters: parameters.iter().map(parameter).collect(),
            end: Some(Instruction::new(Op::FunctionEnd, None, None, Vec::new())),
            blocks: Vec::new(),
        };
        (id, function)
    }

    /// Starts the function and its first block.
    pub(super) fn begin(&mut self, result: Word, parameters: &[(Word, Word)]) -> Word {
        let (label, (id, function)) = (self.b.id(), self.header(result, parameters));
        self.function = function;
        self.reached.insert(label);
        self.enter(label);
        id
    }

    /// Calls an imported function; each argument comes with its type.
    pub(super) fn call(&mut self, name: &str, result: Word, args: &[(Word, Word)]) -> Word {
        let callee = self.imports.get(name).copied().unwrap_or_else(|| {
            let parameters: Vec<_> = args.iter().map(|(_, ty)| (self.b.id(), *ty)).collect();
            let (id, declaration) = self.header(result, &parameters);
            self.b.module_mut().functions.push(declaration);
            self.b.decorate(id, Decoration::LinkageAttributes, linkage(name.to_owned()));
            *self.imports.entry(name.to_owned()).or_insert(id)
        });
        let operands: Vec<_> = std::iter::once(callee).chain(args.iter().map(|(id, _)| *id)).collect();
        self.op(Op::FunctionCall, result, &operands)
    }

    pub(super) fn opencl(&mut self, function: OpenclStd100Op, ty: Word, args: &[Word]) -> Word {
        self.opencl_with(function, ty, args, None)
    }

    /// The same, with a number after the arguments.
    pub(super) fn opencl_with(
        &mut self,
        function: OpenclStd100Op,
        ty: Word,
        args: &[Word],
        number: Option<u32>,
    ) -> Word {
        let head = [Operand::IdRef(self.opencl), Operand::LiteralExtInstInteger(function as u32)];
        self.value(
            Op::ExtInst,
            ty,
            head.into_iter().chain(args.iter().copied().map(Operand::IdRef)).chain(number.map(Operand::LiteralBit32)),
        )
    }

    pub(super) fn finish(mut self) -> Builder {
        self.b.module_mut().functions.push(self.function);
        self.b
    }

    fn push(&mut self, instruction: Instruction) {
        if let Some(block) = self.function.blocks.last_mut().filter(|_| self.is_open) {
            block.instructions.push(instruction);
        }
    }

    pub(super) fn value(&mut self, op: Op, ty: Word, operands: impl IntoIterator<Item = Operand>) -> Word {
        let id = self.b.id();
        self.push(Instruction::new(op, Some(ty), Some(id), operands.into_iter().collect()));
        id
    }

    pub(super) fn op(&mut self, op: Op, ty: Word, args: &[Word]) -> Word {
        self.value(op, ty, args.iter().copied().map(Operand::IdRef))
    }

    pub(super) fn effect(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        self.push(Instruction::new(op, None, None, operands.into_iter().collect()));
    }

    pub(super) fn variable(&mut self, ty: Word) -> Word {
        let pointer = self.pointer(StorageClass::Function, ty);
        self.value(Op::Variable, pointer, [Operand::StorageClass(StorageClass::Function)])
    }

    pub(super) fn enter(&mut self, label: Word) {
        self.is_open = self.reached.contains(&label);
        if self.is_open {
            let label = Some(Instruction::new(Op::Label, None, Some(label), Vec::new()));
            self.function.blocks.push(Block { label, instructions: Vec::new() });
        }
    }

    fn leave(&mut self, op: Op, condition: Option<Word>, targets: &[Word]) {
        self.effect(op, condition.iter().chain(targets).copied().map(Operand::IdRef));
        if std::mem::take(&mut self.is_open) {
            self.reached.extend(targets);
        }
    }

    pub(super) fn branch(&mut self, target: Word) {
        self.leave(Op::Branch, None, &[target]);
    }

    pub(super) fn branch_on(&mut self, condition: Word, targets: [Word; 2]) {
        self.leave(Op::BranchConditional, Some(condition), &targets);
    }
}
