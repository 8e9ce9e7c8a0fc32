//! Writes a function of scalars as a library, for other modules to link with.

use rspirv::binary::Assemble;
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, FunctionControl, LinkageType, Op as Spv};

use super::{Emitter, ambient};
use crate::ir::{Function, Op};

/// A module that exports `f`, which has one result, as `symbol`. Its parameters are the inputs that it uses.
pub(crate) fn export(f: &Function, symbol: &str) -> Vec<u32> {
    let mut e = Emitter::new(f);
    let (mut inputs, constants): (Vec<_>, _) = ambient(f).into_iter().partition(|&x| matches!(f[x].op, Op::Input(_)));
    inputs.sort_by_key(|&x| if let Op::Input(k) = f[x].op { k } else { 0 });
    let parameters: Vec<_> = inputs.iter().map(|&x| (e.m.b.id(), e.m.scalar(f[x].ty))).collect();
    e.values.extend(inputs.into_iter().zip(parameters.iter().map(|(id, _)| *id)));

    let result = e.m.scalar(f[f.results[0]].ty);
    let id = e.m.begin(result, &parameters);
    e.declare_variables();
    constants.into_iter().for_each(|value| e.instruction(value));
    e.block(&f.body);
    e.m.effect(Spv::ReturnValue, [Operand::IdRef(e.values[&f.results[0]])]);

    let mut b = e.m.finish();
    let linkage = [Operand::LiteralString(symbol.into()), Operand::LinkageType(LinkageType::Export)];
    b.decorate(id, Decoration::LinkageAttributes, linkage);
    // A driver vectorises a kernel only with this inlined.
    if let Some(header) = b.module_mut().functions.last_mut().and_then(|function| function.def.as_mut()) {
        header.operands[0] = Operand::FunctionControl(FunctionControl::INLINE);
    }
    b.module().assemble()
}
