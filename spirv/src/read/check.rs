//! The rules that every [`Module`] obeys, and that the linker and the translator rely on:
//!
//! - A global refers only to earlier globals, or to a pointer type that was announced, and nests to a bounded depth.
//! - Numbers have widths, and vectors lengths, that OpenCL knows.
//! - A function uses only globals and values that it has defined on every path, branches only to its own blocks, and matches its type.
//! - Calls, returns, loads, stores and phis agree with the types of their operands.
//! - No function calls itself, directly or not.
//! - Each capability that falx asks a device about is declared where it is used.
//!
//! This is less than full validation, which is the feature `spirv-tools`.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Op;

use crate::cfg::Dominators;
use crate::error::invalid;
use crate::ir::{Function, Id, Inst, MAX_DEPTH, Module, Type};
use crate::{Error, Result};

pub(super) const MAX_KERNELS: usize = 4096;

pub(super) fn check(module: &Module) -> Result<()> {
    globals(module)?;
    module.functions.values().try_for_each(|function| check_function(module, function))?;
    module.check_calls()?;
    let mut names = HashSet::new();
    for entry in &module.entries {
        let function = module.functions.get(&entry.function).filter(|function| !function.blocks.is_empty());
        if function.is_none_or(|function| module.globals.ty(function.def.ty) != Type::Void) {
            invalid!("the kernel `{}` is not a function with a body that returns nothing", entry.name);
        }
        if !names.insert(&entry.name) {
            return Err(Error::Clash(entry.name.clone()));
        }
    }
    for (id, linkage) in &module.linkage {
        if !module.functions.contains_key(id) && module.globals.variable_class(*id).is_none() {
            invalid!("the symbol `{}` is neither a function nor a global variable", linkage.name);
        }
    }
    module.check_capabilities()
}

fn is_type(module: &Module, id: Id) -> bool {
    module.globals.get(id).is_some_and(|inst| inst.op.is_type())
}

fn globals(module: &Module) -> Result<()> {
    let globals = &module.globals;
    let mut known = HashSet::new();
    let mut announced = HashSet::new();
    for inst in globals.iter() {
        let is_pointer = |ty| matches!(globals.ty(ty), Type::Pointer(..));
        if inst.op == Op::TypeForwardPointer && is_pointer(inst.arg(0)) {
            announced.insert(inst.arg(0));
        }
        let may_look_ahead = matches!(inst.op, Op::TypeStruct | Op::TypeArray | Op::TypeForwardPointer);
        if !inst.references().all(|id| known.contains(&id) || (may_look_ahead && announced.contains(&id))) {
            invalid!("{} refers to an id that is not defined before it", inst.name());
        }
        known.insert(inst.id);
        if globals.depth(inst.id) > MAX_DEPTH {
            return Err(Error::TooLarge { what: "the nesting of types and constants", limit: MAX_DEPTH });
        }
        let is_valid = match globals.ty(inst.id) {
            Type::Int(8 | 16 | 32 | 64) => true,
            Type::Float(16 | 32 | 64) => inst.args.len() == 1,
            Type::Int(bits) | Type::Float(bits) => return Err(Error::Unsupported(format!("{bits}-bit numbers"))),
            Type::Vector(lane, 2 | 3 | 4 | 8 | 16) => {
                matches!(globals.ty(lane), Type::Bool | Type::Int(_) | Type::Float(_))
            }
            Type::Vector(_, lanes) => return Err(Error::Unsupported(format!("vectors of {lanes} lanes"))),
            Type::Array(item, _) => is_type(module, item) && globals.bits(inst.arg(1)).is_some(),
            Type::Struct(members) => members.ids_from(0).all(|member| is_type(module, member)),
            Type::Pointer(_, pointee) => is_type(module, pointee),
            _ => match inst.op {
                Op::TypePointer => false,
                Op::TypeFunction => inst.ids_from(0).all(|part| is_type(module, part)),
                Op::Variable => variable_fits(module, inst, globals.get(inst.arg(1)).map(|value| value.ty)),
                Op::Constant | Op::SpecConstant => {
                    matches!(globals.ty(inst.ty), Type::Int(bits) | Type::Float(bits)
                        if inst.args.len() == bits.div_ceil(32) as usize)
                }
                Op::ConstantComposite | Op::SpecConstantComposite => {
                    let part = |index| globals.part(inst.ty, index as u64).map(|(ty, _)| ty);
                    let fits = |(index, id)| globals.get(id).is_some_and(|value| Some(value.ty) == part(index));
                    inst.ids_from(0).enumerate().all(fits) && part(inst.args.len()).is_none()
                }
                _ => inst.ty == Id::NONE || is_type(module, inst.ty),
            },
        };
        if !is_valid {
            invalid!("the operands of {} do not fit it", inst.name());
        }
    }
    Ok(())
}

fn variable_fits(module: &Module, inst: &Inst, initializer: Option<Id>) -> bool {
    matches!(module.globals.ty(inst.ty), Type::Pointer(class, pointee)
        if class as u32 == inst.word(0) && initializer.is_none_or(|ty| ty == pointee))
}

fn check_function(module: &Module, function: &Function) -> Result<()> {
    let name = module.function_name(function.def.id);
    let signature = module.globals.get(function.def.arg(1)).filter(|ty| ty.op == Op::TypeFunction);
    let declared = std::iter::once(&function.def).chain(&function.parameters).map(|inst| inst.ty);
    if signature.is_none_or(|signature| !signature.ids_from(0).eq(declared)) {
        invalid!("the parameters of {name} do not match its type");
    }
    if function.blocks.is_empty() != module.import_name(function.def.id).is_some() {
        invalid!("{name} must have either a body or an import's name");
    }
    let labels: HashSet<Id> = function.blocks.iter().map(|block| block.label).collect();
    let locals = function.parameters.iter().chain(function.body());
    let locals: HashMap<Id, Id> = locals.filter(|inst| inst.ty != Id::NONE).map(|inst| (inst.id, inst.ty)).collect();
    let type_of = |id: Id| {
        let global = || module.globals.get(id).map(|inst| inst.ty).filter(|ty| *ty != Id::NONE);
        locals.get(&id).copied().or_else(global)
    };
    let pointee = |id| match module.globals.ty(type_of(id)?) {
        Type::Pointer(_, pointee) => Some(pointee),
        _ => None,
    };
    for block in &function.blocks {
        if block.successors().any(|target| !labels.contains(&target) || target == function.blocks[0].label) {
            invalid!("a branch in {name} has no valid target");
        }
        let phis = block.phis().count();
        for (position, inst) in block.insts.iter().enumerate() {
            let are_values = |start| inst.ids_from(start).all(|id| type_of(id).is_some());
            let fits = match inst.op {
                Op::Branch => true,
                Op::BranchConditional => type_of(inst.arg(0)).is_some_and(|ty| module.globals.ty(ty) == Type::Bool),
                Op::Switch => type_of(inst.arg(0)).is_some_and(|ty| matches!(module.globals.ty(ty), Type::Int(_))),
                Op::Phi => {
                    position < phis
                        && inst
                            .incoming()
                            .all(|(value, from)| type_of(value) == Some(inst.ty) && labels.contains(&from))
                }
                Op::FunctionCall => module.functions.get(&inst.arg(0)).is_some_and(|callee| {
                    let expected = callee.parameters.iter().map(|parameter| Some(parameter.ty));
                    callee.def.ty == inst.ty && inst.ids_from(1).map(type_of).eq(expected)
                }),
                Op::Return => module.globals.ty(function.def.ty) == Type::Void,
                Op::ReturnValue => type_of(inst.arg(0)) == Some(function.def.ty),
                Op::Load => pointee(inst.arg(0)) == Some(inst.ty),
                Op::Store => are_values(0) && pointee(inst.arg(0)) == type_of(inst.arg(1)),
                Op::Variable => are_values(0) && variable_fits(module, inst, type_of(inst.arg(1))),
                Op::ExtInst => inst.arg(0) == Id::OPENCL_STD && are_values(1),
                // Instructions that enqueue kernels take functions as operands.
                _ => inst.ids_from(0).all(|id| type_of(id).is_some() || module.functions.contains_key(&id)),
            };
            if !fits || (inst.ty != Id::NONE && !is_type(module, inst.ty)) {
                invalid!("an operand of {} in {name} is undefined or of the wrong type", inst.name());
            }
        }
    }
    if !definitions_come_first(function) {
        invalid!("{name} uses a value before it is defined, or has a phi that lacks a predecessor");
    }
    Ok(())
}

fn definitions_come_first(function: &Function) -> bool {
    let dominators = Dominators::new(&function.blocks);
    let mut places = HashMap::new();
    for (index, block) in function.blocks.iter().enumerate() {
        places.extend(block.insts.iter().enumerate().map(|(position, inst)| (inst.id, (index, position))));
    }
    let is_defined_at = |id: Id, block: usize, position: usize| {
        let precedes = |(home, at): &(usize, usize)| {
            if *home == block { *at < position } else { dominators.dominates(*home, block) }
        };
        places.get(&id).is_none_or(precedes)
    };
    function.blocks.iter().enumerate().all(|(index, block)| {
        let predecessors: HashSet<usize> = dominators.predecessors[index].iter().copied().collect();
        block.insts.iter().enumerate().all(|(position, inst)| {
            if inst.op != Op::Phi {
                return inst.ids_from(0).all(|id| is_defined_at(id, index, position));
            }
            let sources: HashSet<usize> = inst.incoming().map(|(_, from)| dominators.indices[&from]).collect();
            index > 0
                && sources == predecessors
                && inst.incoming().all(|(value, from)| is_defined_at(value, dominators.indices[&from], usize::MAX))
        })
    })
}

impl Module {
    /// Refuses recursion and very deep calls, which linking can bring about too.
    pub(crate) fn check_calls(&self) -> Result<()> {
        let mut depths = HashMap::new();
        self.functions.keys().try_for_each(|id| call_depth(self, *id, 0, &mut depths).map(drop))
    }

    /// How messages refer to a function.
    pub(crate) fn function_name(&self, id: Id) -> String {
        let entry = || self.entries.iter().find(|entry| entry.function == id).map(|entry| &entry.name);
        let name = self.names.get(&id).or_else(|| self.linkage.get(&id).map(|linkage| &linkage.name)).or_else(entry);
        name.map_or_else(|| "a function without a name".into(), |name| format!("`{name}`"))
    }
}

/// The longest chain of calls from `id`. A function whose depth is still being found is recorded as `None`.
fn call_depth(module: &Module, id: Id, level: usize, depths: &mut HashMap<Id, Option<usize>>) -> Result<usize> {
    let depth = match depths.get(&id) {
        Some(Some(depth)) => *depth,
        Some(None) => invalid!("{} is recursive, which OpenCL forbids", module.function_name(id)),
        None if level > MAX_DEPTH => 0,
        None => {
            depths.insert(id, None);
            let mut depth = 0;
            for callee in module.functions.get(&id).into_iter().flat_map(Function::callees) {
                depth = depth.max(1 + call_depth(module, callee, level + 1, depths)?);
            }
            depths.insert(id, Some(depth));
            depth
        }
    };
    if level + depth > MAX_DEPTH {
        return Err(Error::TooLarge { what: "the nesting of calls", limit: MAX_DEPTH });
    }
    Ok(depth)
}
