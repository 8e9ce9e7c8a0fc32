//! Brings a module into the form that the translator takes.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::spirv::{FunctionParameterAttribute as Attribute, Op};

use super::spaces::Openness;
use crate::ir::{Function, Id, Inst, Module, Type};
use crate::{Error, Result};

/// Inlines into the kernels every function that C cannot express alone: those with local variables or work-group
/// collectives, with pointers whose space depends on the caller, or with structs passed by value through a pointer.
pub(super) fn prepare(module: &Module) -> Result<Module> {
    let mut module = module.clone();
    module.strip();
    if let Some(import) = module.imports().into_iter().next() {
        return Err(Error::Unresolved(import.name));
    }
    let openness = Openness::of(&module);
    // Integers that may become generic pointers must be made where their tags are known.
    let has_tagged_integers =
        module.instructions().any(|inst| inst.op == Op::ConvertUToPtr && openness.is_open(&module, inst.ty));
    let mut inlined = module.kernel_bodies();
    inlined.extend(module.functions_reaching(|inst| {
        openness.is_open(&module, inst.ty)
            || (has_tagged_integers && matches!(inst.op, Op::ConvertPtrToU | Op::ConvertUToPtr))
            || module.has_attribute(inst.id, Attribute::ByVal)
            || (inst.op != Op::ControlBarrier && module.is_group_wide(inst))
    }));
    module.flatten_kernels(&inlined, |_, _, _| ())?;
    let mut functions = std::mem::take(&mut module.functions);
    for function in functions.values_mut() {
        forward_handles(&module, function);
        compute_constants(&module, function);
    }
    module.functions = functions;
    Ok(module)
}

/// Images and samplers cannot be kept in variables, as unoptimised code does. A load from a variable that is written
/// once becomes the value that was written.
fn forward_handles(module: &Module, function: &mut Function) {
    let holds_handle = |inst: &&Inst| match module.globals.ty(inst.ty) {
        Type::Pointer(_, pointee) => {
            matches!(module.globals.ty(pointee), Type::Image(_) | Type::Sampler | Type::SampledImage(_))
        }
        _ => false,
    };
    let variables = function.body().filter(|inst| inst.op == Op::Variable).filter(holds_handle);
    let mut stored: HashMap<Id, Vec<Id>> = variables.map(|inst| (inst.id, Vec::new())).collect();
    for store in function.body().filter(|inst| inst.op == Op::Store) {
        stored.entry(store.arg(0)).and_modify(|values| values.push(store.arg(1)));
    }
    for inst in function.body_mut() {
        match (inst.op, stored.get(&inst.arg(0)).map(Vec::as_slice)) {
            (Op::Store, Some([_])) => *inst = Inst::effect(Op::Nop, &[]),
            (Op::Load, Some([value])) => {
                *inst = Inst { ty: inst.ty, id: inst.id, ..Inst::effect(Op::CopyObject, &[*value]) }
            }
            _ => {}
        }
    }
}

/// Turns the constant expressions that a function uses into instructions at its start.
fn compute_constants(module: &Module, function: &mut Function) {
    let mut needed = BTreeSet::new();
    let mut pending: Vec<Id> = function.body().flat_map(|inst| inst.ids_from(0)).collect();
    while let Some(id) = pending.pop() {
        if let Some(inst) = as_instruction(module, id)
            && needed.insert((module.globals.depth(id), id))
        {
            pending.extend(inst.ids_from(0));
        }
    }
    let computed = needed.into_iter().filter_map(|(_, id)| as_instruction(module, id));
    function.blocks[0].insts.splice(..0, computed);
}

/// The instruction that computes a constant expression.
pub(super) fn as_instruction(module: &Module, id: Id) -> Option<Inst> {
    let inst = module.globals.get(id)?;
    let is_literal = |part| module.globals.bits(part).is_some();
    match inst.op {
        Op::SpecConstantOp if !is_literal(id) => {
            Some(Inst::new(Op::from_u32(inst.word(0))?, inst.ty, id, inst.args[1..].iter().copied()))
        }
        Op::ConstantComposite | Op::SpecConstantComposite
            if matches!(module.globals.ty(inst.ty), Type::Vector(..)) && !inst.ids_from(0).all(is_literal) =>
        {
            Some(Inst { op: Op::CompositeConstruct, ..inst.clone() })
        }
        _ => None,
    }
}

/// The functions, each after those that it calls.
pub(super) fn callees_first(module: &Module) -> Vec<Id> {
    fn visit(module: &Module, id: Id, seen: &mut HashSet<Id>, order: &mut Vec<Id>) {
        if let Some(function) = module.functions.get(&id).filter(|_| seen.insert(id)) {
            function.callees().for_each(|callee| visit(module, callee, seen, order));
            order.push(id);
        }
    }
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    module.entries.iter().for_each(|entry| visit(module, entry.function, &mut seen, &mut order));
    order
}
