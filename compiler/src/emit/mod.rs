//! Writes a finished function as a SPIR-V 1.0 kernel. The device libraries and the status protocol stay imports.

mod export;
mod instruction;
mod memory;
mod module;

use rspirv::binary::Assemble;
use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op as Spv, StorageClass, Word,
};
use rustc_hash::FxHashMap;

pub(crate) use self::export::export;
use self::module::Module;
use crate::analysis::Lanes;
use crate::facts::Space;
use crate::ir::{Function, Label, Memory, Op, Origin, Stmt, Value, Var};
use crate::types::Scalar;

/// The name of the entry point.
pub const ENTRY: &str = "falx_kernel";

/// The most work-items that a CPU is asked to run side by side.
pub const WIDEST_LANES: usize = 64;
/// Four components of type 5, `float`.
const FLOAT4_HINT: u32 = 4 << 16 | 5;

/// A parameter of the entry point, by its number in the function. Those that are not used are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A buffer or a piece of local memory.
    Memory(usize),
    /// A scalar, and its size in bytes.
    Scalar(usize, usize),
}

struct Emitter<'a> {
    f: &'a Function,
    m: Module,
    values: FxHashMap<Value, Word>,
    vars: FxHashMap<Var, Word>,
    /// Each memory's pointer, and the type that it points to.
    memories: FxHashMap<Memory, (Word, Scalar)>,
    params: FxHashMap<u32, Word>,
    labels: FxHashMap<Label, Word>,
    /// The loads that must be made exactly once.
    volatile: Vec<bool>,
    /// What a barrier orders.
    fences: u32,
}

/// The module's words, and the entry point's parameters. `group` is the only size of group that it will be run with.
pub(crate) fn emit(f: &Function, group: Option<[usize; 3]>, lanes: Option<Lanes>) -> (Vec<u32>, Vec<Parameter>) {
    let (mut e, ambient) = (Emitter::new(f), ambient(f));
    let (entry, parameters) = e.signature(&ambient);
    e.declare_variables();
    for value in ambient {
        e.instruction(value);
    }
    e.block(&f.body);
    e.m.effect(Spv::Return, []);
    let interface = e.m.interface();
    let mut b = e.m.finish();
    b.entry_point(ExecutionModel::Kernel, entry, ENTRY, interface);
    if !f.fast_math {
        b.execution_mode(entry, ExecutionMode::ContractionOff, []);
    }
    if let Some(size) = group {
        b.execution_mode(entry, ExecutionMode::LocalSize, size.map(|len| len as u32));
    }
    match lanes {
        // A kernel that says it is written in vectors is not vectorised again.
        Some(Lanes::One) => b.execution_mode(entry, ExecutionMode::VecTypeHint, [FLOAT4_HINT]),
        Some(Lanes::SeveralVectors) => {
            b.set_version(1, 1);
            b.capability(Capability::SubgroupDispatch);
            b.execution_mode(entry, ExecutionMode::SubgroupSize, [WIDEST_LANES as u32]);
        }
        None => {}
    }
    (b.module().assemble(), parameters)
}

/// The values that `f` uses and no statement defines.
fn ambient(f: &Function) -> Vec<Value> {
    let mut ambient: Vec<_> = f.instructions().flat_map(|(_, each)| each.args.clone()).chain(f.conditions()).collect();
    ambient.retain(|&value| f[value].op.is_ambient());
    ambient.sort_unstable();
    ambient.dedup();
    ambient
}

impl Emitter<'_> {
    fn new(f: &Function) -> Emitter<'_> {
        Emitter {
            f,
            m: Module::new(),
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
            memories: FxHashMap::default(),
            params: FxHashMap::default(),
            labels: FxHashMap::default(),
            volatile: memory::racing_indices(f),
            fences: memory::fences(f),
        }
    }

    fn signature(&mut self, ambient: &[Value]) -> (Word, Vec<Parameter>) {
        let f = self.f;
        let has_barrier = f.uses(|op| matches!(op, Op::Barrier(_)));
        let (mut parameters, mut declared) = (Vec::new(), Vec::new());
        for (memory, region) in f.all_memories().filter(|(memory, _)| f.uses(|op| op.memory() == Some(*memory))) {
            // Drivers align local memory by the type that its pointer is declared with.
            let widest = region.element.widest_scalar();
            if let Origin::Fixed(len) = region.origin {
                let pointer = self.m.global_array(StorageClass::Workgroup, widest, len, None);
                self.memories.insert(memory, (pointer, widest));
                continue;
            }
            let (id, ty) = (self.m.b.id(), self.m.pointer_to(memory::class(region.space), widest));
            // A buffer that is written is no other argument. Across a barrier, though, other items do write it.
            let is_atomic = f.uses(|op| matches!(op, Op::Atomic(_, each) if each == memory));
            let is_constant = !f.writes(memory) && !is_atomic;
            let is_alone = region.space == Space::Global && (is_constant || !(has_barrier || is_atomic));
            let attributes = [
                is_alone.then_some(FunctionParameterAttribute::NoAlias),
                is_constant.then_some(FunctionParameterAttribute::NoWrite),
            ];
            for attribute in attributes.into_iter().flatten() {
                self.m.b.decorate(id, Decoration::FuncParamAttr, [Operand::FunctionParameterAttribute(attribute)]);
            }
            self.memories.insert(memory, (id, widest));
            parameters.push(Parameter::Memory(memory.index()));
            declared.push((id, ty));
        }
        for &value in ambient {
            if let Op::Param(k) = f[value].op {
                let (id, ty) = (self.m.b.id(), self.m.scalar(f[value].ty));
                self.params.insert(k, id);
                parameters.push(Parameter::Scalar(k as usize, f[value].ty.size()));
                declared.push((id, ty));
            }
        }
        let void = self.m.b.type_void();
        (self.m.begin(void, &declared), parameters)
    }

    /// Single variables start as zero, so that an item that runs on after failing computes nothing undefined.
    fn declare_variables(&mut self) {
        let mut singles = Vec::new();
        for (_, instruction) in self.f.instructions() {
            let (Op::Get(var) | Op::Set(var)) = instruction.op else { continue };
            if self.vars.contains_key(&var) {
                continue;
            }
            let (variable, stored) = (&self.f[var], memory::stored(self.f[var].ty));
            let id = match (variable.len, &variable.table) {
                (Some(len), Some(table)) => {
                    self.m.global_array(StorageClass::UniformConstant, stored, len, Some(table))
                }
                (Some(len), None) => {
                    let array = self.m.array(stored, len);
                    self.m.variable(array)
                }
                (None, _) => {
                    let ty = self.m.scalar(variable.ty);
                    singles.extend((!self.f.unset.contains(&var)).then_some((var, variable.ty)));
                    self.m.variable(ty)
                }
            };
            self.vars.insert(var, id);
        }
        for (var, ty) in singles {
            let zero = self.m.constant(ty, 0);
            self.m.effect(Spv::Store, [self.vars[&var], zero].map(Operand::IdRef));
        }
        for (memory, region) in self.f.all_memories() {
            if let (Origin::Fixed(_), Some(&(array, ty))) = (region.origin, self.memories.get(&memory)) {
                let zero = self.m.constant(Scalar::U64, 0);
                let first = self.m.element(StorageClass::Workgroup, ty, array, zero);
                self.memories.insert(memory, (first, ty));
            }
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match stmt {
                Stmt::Do(value) => self.instruction(*value),
                Stmt::If(_, then, otherwise) if then.is_empty() && otherwise.is_empty() => {}
                Stmt::If(condition, then, otherwise) => {
                    let after = self.m.b.id();
                    let starts = [then, otherwise].map(|arm| if arm.is_empty() { after } else { self.m.b.id() });
                    self.m.branch_on(self.values[condition], starts);
                    for (arm, start) in [then, otherwise].into_iter().zip(starts).filter(|(arm, _)| !arm.is_empty()) {
                        self.m.enter(start);
                        self.block(arm);
                        self.m.branch(after);
                    }
                    self.m.enter(after);
                }
                Stmt::Block(label, body) | Stmt::Loop(label, body) => {
                    let (head, after) = (self.m.b.id(), self.m.b.id());
                    self.labels.insert(*label, after);
                    self.m.branch(head);
                    self.m.enter(head);
                    self.block(body);
                    self.m.branch(if matches!(stmt, Stmt::Loop(..)) { head } else { after });
                    self.m.enter(after);
                }
                Stmt::Break(label) => self.m.branch(self.labels[label]),
            }
        }
    }
}
