//! Mends what llvm-spirv makes of two of LLVM's intrinsics.

use rspirv::spirv::{Op, OpenclStd100Op as Std};

use crate::builder::{Builder, Value};
use crate::error::invalid;
use crate::ir::{Arg, Id, Inst, Module};
use crate::{DataType, Result, Scalar};

/// Replaces `OpBitReverse`, which LLVM makes of the usual shifts and masks, with them again. It belongs to shaders, and
/// drivers need not take it.
pub(super) fn bit_reversals(module: &mut Module) -> Result<()> {
    let shape = |module: &Module, ty| match module.data_type(ty) {
        DataType::Scalar(Scalar::Int(bits)) => Some((bits, 1)),
        DataType::Vector(Scalar::Int(bits), lanes) => Some((bits, lanes as usize)),
        _ => None,
    };
    let types: Vec<Id> = module.instructions().filter(|inst| inst.op == Op::BitReverse).map(|inst| inst.ty).collect();
    if types.iter().any(|ty| shape(module, *ty).is_none()) {
        invalid!("OpBitReverse gives something other than integers");
    }
    if types.is_empty() {
        return Ok(());
    }
    Builder::new(module).rewrite_all(|b, inst| {
        let Some((bits, lanes)) = shape(b.module, inst.ty).filter(|_| inst.op == Op::BitReverse) else {
            return b.push(inst);
        };
        let mut x = Value { id: inst.arg(0), ty: inst.ty };
        for width in (0..bits.ilog2()).map(|step| 1u64 << step) {
            let [shift, mask] = [width, u64::MAX / ((1 << width) + 1)].map(|number| {
                let lane = b.int(bits, number);
                let all = Inst::new(Op::ConstantComposite, inst.ty, Id::NONE, vec![Arg::Id(lane.id); lanes]);
                if lanes == 1 { lane } else { Value { id: b.module.intern(all), ty: inst.ty } }
            });
            let (high, low) = (b.binary(Op::ShiftRightLogical, x, shift), b.binary(Op::BitwiseAnd, x, mask));
            let (high, low) = (b.binary(Op::BitwiseAnd, high, mask), b.binary(Op::ShiftLeftLogical, low, shift));
            x = b.binary(Op::BitwiseOr, high, low);
        }
        b.push(Inst::new(Op::CopyObject, inst.ty, inst.id, [Arg::Id(x.id)]));
    });
    Ok(())
}

/// LLVM turns tests such as `a > MAX / b` into an intrinsic, for which llvm-spirv writes a function that gives
/// `a != a * b / a`. That is the wrong test, and divides by zero. It becomes `mul_hi(a, b) != 0`.
pub(super) fn overflowing_products(module: &mut Module) {
    let helpers: Vec<Id> = module
        .names
        .iter()
        .filter(|(_, name)| name.starts_with("spirv.llvm_umul_with_overflow_i"))
        .map(|(id, _)| *id)
        .collect();
    for id in helpers {
        let Some(mut function) = module.functions.remove(&id) else { continue };
        let ops: Vec<Op> = function.body().map(|inst| inst.op).take(3).collect();
        if let ([a, b], [Op::IMul, Op::UDiv, Op::INotEqual]) = (&function.parameters[..], &ops[..]) {
            let factors = [a, b].map(Value::of);
            Builder::new(module).rewrite(&mut function, |b, inst| match inst.op {
                Op::UDiv => b.push(Inst::new(Op::CopyObject, inst.ty, inst.id, [Arg::Id(inst.arg(0))])),
                Op::INotEqual => {
                    let (high, zero) = (b.opencl(Std::u_mul_hi, factors[0].ty, &factors), b.zero(factors[0].ty));
                    b.push(Inst::new(inst.op, inst.ty, inst.id, [high.id, zero.id].map(Arg::Id)));
                }
                _ => b.push(inst),
            });
        }
        module.functions.insert(id, function);
    }
}
