//! Computes the global id from the group's and the local one.
//!
//! ```text
//! id = load GlobalInvocationId   =>   id = load WorkgroupId * load WorkgroupSize + load LocalInvocationId
//! ```

use rspirv::spirv::{BuiltIn, Decoration, LinkageType, Op, StorageClass};

use crate::builder::{Builder, Value};
use crate::ir::{Arg, Id, Inst, Linkage, Module, Type};

impl Module {
    /// Makes the kernels independent of the driver's global id, for launches with whole groups and no offset.
    ///
    /// PoCL 7.1 gives the first work-item of each group a wrong global id in a kernel with a barrier under a condition.
    /// No kernel is safe from that, since PoCL adds barriers to loops by itself.
    pub fn derive_global_id(&mut self) {
        let Some(global) = self.built_in_variable(BuiltIn::GlobalInvocationId) else { return };
        let parts = [BuiltIn::WorkgroupId, BuiltIn::WorkgroupSize, BuiltIn::LocalInvocationId];
        let parts =
            parts.map(|part| self.built_in_variable(part).unwrap_or_else(|| self.add_built_in(part, global.ty)));
        Builder::new(self).rewrite_all(|b, inst| {
            if inst.op != Op::Load || inst.arg(0) != global.id {
                return b.push(inst);
            }
            let Type::Vector(lane, axes) = b.module.globals.ty(inst.ty) else { return b.push(inst) };
            // Axis by axis, since PoCL does not vectorise across work-items whose ids have been through a vector sum.
            let vectors = parts.map(|variable| b.load(variable));
            let ids = (0..axes).map(|axis| {
                let [group, size, local] =
                    vectors.map(|all| b.emit(Op::CompositeExtract, lane, [Arg::Id(all.id), Arg::Word(axis)]));
                let first = b.binary(Op::IMul, group, size);
                Arg::Id(b.binary(Op::IAdd, first, local).id)
            });
            let ids: Vec<_> = ids.collect();
            b.push(Inst::new(Op::CompositeConstruct, inst.ty, inst.id, ids));
        });
        self.strip();
    }

    fn built_in_variable(&self, wanted: BuiltIn) -> Option<Value> {
        self.globals.iter().find(|inst| self.built_in(inst.id) == Some(wanted)).map(Value::of)
    }

    fn add_built_in(&mut self, built_in: BuiltIn, ty: Id) -> Value {
        let id = self.fresh_id();
        self.decorations.insert(id, vec![(Decoration::BuiltIn, vec![built_in as u32]), (Decoration::Constant, vec![])]);
        self.linkage.insert(id, Linkage { name: format!("__spirv_BuiltIn{built_in:?}"), kind: LinkageType::Import });
        self.push_global(Inst::new(Op::Variable, ty, id, [Arg::Word(StorageClass::Input as u32)]));
        Value { id, ty }
    }
}
