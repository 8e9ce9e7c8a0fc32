//! Replaces `OpBitReverse`, which LLVM makes of the usual shifts and masks. It belongs to shaders, so llvm-spirv then
//! calls the whole module one, and drivers need not take it.
//!
//! ```text
//! y = reverse x   =>   x = (x >> 1) & 0x55… | (x & 0x55…) << 1; the same for pairs, nibbles, bytes, …
//! ```

use rspirv::spirv::Op;

use crate::builder::{Builder, Value};
use crate::error::invalid;
use crate::ir::{Arg, Id, Inst, Module};
use crate::{DataType, Result, Scalar};

pub(super) fn expand(module: &mut Module) -> Result<()> {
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
