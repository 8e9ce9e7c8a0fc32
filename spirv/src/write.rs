//! From a [`Module`] to words.

use std::collections::HashSet;

use rspirv::spirv::{AddressingModel, Decoration, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op, StorageClass};

use crate::ir::{Arg, Id, Inst, Module};

impl Module {
    /// The module as a SPIR-V binary, in words. Equal modules give equal words.
    pub fn to_words(&self) -> Vec<u32> {
        let (major, minor) = self.version;
        let mut out = Words(vec![MAGIC_NUMBER, u32::from_be_bytes([0, major, minor, 0]), 0, self.bound, 0]);
        self.write_preamble(&mut out);
        self.write_annotations(&mut out);
        self.globals.iter().for_each(|inst| out.inst(inst));
        let (declarations, definitions): (Vec<_>, Vec<_>) =
            self.functions.values().partition(|function| function.blocks.is_empty());
        for function in declarations.into_iter().chain(definitions) {
            out.inst(&function.def);
            function.parameters.iter().for_each(|parameter| out.inst(parameter));
            for block in &function.blocks {
                out.push(Op::Label, [block.label.0]);
                block.insts.iter().for_each(|inst| out.inst(inst));
            }
            out.push(Op::FunctionEnd, []);
        }
        out.0
    }

    /// The module as a little-endian SPIR-V binary.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_words().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn write_preamble(&self, out: &mut Words) {
        let (capabilities, extensions) = self.declarations();
        capabilities.into_iter().for_each(|capability| out.push(Op::Capability, [capability as u32]));
        extensions.into_iter().for_each(|extension| out.push(Op::Extension, string(extension)));
        out.push(Op::ExtInstImport, [Id::OPENCL_STD.0].into_iter().chain(string("OpenCL.std")));
        out.push(Op::MemoryModel, [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]);
        for entry in &self.entries {
            // From version 1.4 on, the interface lists every variable and not only the inputs.
            let is_listed = |class| class == StorageClass::Input || self.version >= (1, 4);
            let used = self.reachable([entry.function]).into_iter();
            let interface = used.filter(|id| self.globals.variable_class(*id).is_some_and(is_listed));
            let head = [ExecutionModel::Kernel as u32, entry.function.0].into_iter().chain(string(&entry.name));
            out.push(Op::EntryPoint, head.chain(interface.map(|id| id.0)));
        }
        for entry in &self.entries {
            for (mode, words) in &entry.modes {
                out.push(Op::ExecutionMode, [entry.function.0, *mode as u32].into_iter().chain(words.iter().copied()));
            }
        }
    }

    fn write_annotations(&self, out: &mut Words) {
        self.source.into_iter().for_each(|source| out.push(Op::Source, source));
        let defined: HashSet<Id> = self.instructions().map(|inst| inst.id).collect();
        for (id, name) in self.names.iter().filter(|(id, _)| defined.contains(id)) {
            out.push(Op::Name, [id.0].into_iter().chain(string(name)));
        }
        for (id, linkage) in &self.linkage {
            let head = [id.0, Decoration::LinkageAttributes as u32].into_iter();
            out.push(Op::Decorate, head.chain(string(&linkage.name)).chain([linkage.kind as u32]));
        }
        for (id, decorations) in self.decorations.iter().filter(|(id, _)| defined.contains(id)) {
            for (kind, words) in decorations {
                out.push(Op::Decorate, [id.0, *kind as u32].into_iter().chain(words.iter().copied()));
            }
        }
    }
}

struct Words(Vec<u32>);

impl Words {
    fn push(&mut self, op: Op, operands: impl IntoIterator<Item = u32>) {
        let start = self.0.len();
        self.0.push(op as u32);
        self.0.extend(operands);
        self.0[start] |= ((self.0.len() - start) as u32) << 16;
    }

    fn inst(&mut self, inst: &Inst) {
        let results = [inst.ty, inst.id].into_iter().filter(|id| *id != Id::NONE).map(|id| id.0);
        self.push(inst.op, results.chain(inst.args.iter().map(|(Arg::Id(Id(word)) | Arg::Word(word))| *word)));
    }
}

/// The words of a string, with the zero that ends it.
fn string(text: &str) -> impl Iterator<Item = u32> {
    let byte = |index| text.as_bytes().get(index).copied().unwrap_or(0);
    (0..=text.len() / 4).map(move |word| u32::from_le_bytes(std::array::from_fn(|index| byte(4 * word + index))))
}
