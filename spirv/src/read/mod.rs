//! From bytes to a checked [`Module`].

mod check;
mod decode;
mod repair;
#[cfg(any(feature = "spirv-tools", feature = "spirv-tools-installed"))]
mod validate;

use std::collections::{HashMap, HashSet};

use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, LinkageType, MAGIC_NUMBER, MemoryModel, Op,
};

use crate::error::invalid;
use crate::ir::{Block, Entry, Function, Id, Inst, Linkage, Module, Type};
use crate::{Error, Result};
use decode::{Decoder, string};

/// The largest module that is read.
pub const MAX_MODULE_BYTES: usize = 64 << 20;

const HEADER_WORDS: usize = 5;

impl Module {
    /// Reads a SPIR-V binary of either byte order.
    ///
    /// # Errors
    /// Fails unless the bytes are a well-formed module for 64-bit OpenCL devices, of at most [`MAX_MODULE_BYTES`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Module> {
        check_size(bytes.len())?;
        let (words, rest) = bytes.as_chunks::<4>();
        let word = match words.first() {
            Some(first) if u32::from_le_bytes(*first) == MAGIC_NUMBER => u32::from_le_bytes,
            Some(first) if u32::from_be_bytes(*first) == MAGIC_NUMBER => u32::from_be_bytes,
            _ => return Err(Error::NotSpirv { found: bytes.iter().copied().take(4).collect() }),
        };
        if !rest.is_empty() {
            return Err(Error::Truncated(format!("inside a word, after {} bytes", bytes.len())));
        }
        Module::from_words(&words.iter().copied().map(word).collect::<Vec<_>>())
    }

    /// Reads a SPIR-V binary from words in the host's byte order, as [`Module::from_bytes`] does from bytes.
    pub fn from_words(words: &[u32]) -> Result<Module> {
        check_size(size_of_val(words))?;
        if words[0] != MAGIC_NUMBER {
            return Err(Error::NotSpirv { found: words[0].to_le_bytes().to_vec() });
        }
        let Some((header, mut rest)) = words.split_at_checked(HEADER_WORDS) else {
            return Err(Error::Truncated("inside its header".into()));
        };
        let mut reader = Reader::default();
        reader.module.version = match header[1].to_be_bytes() {
            [0, 1, minor @ 0..=6, 0] => (1, minor),
            [_, major, minor, _] => return Err(Error::Unsupported(format!("version {major}.{minor}"))),
        };
        let mut decoder = Decoder::default();
        while let Some(first) = rest.first() {
            let position = words.len() - rest.len();
            let operands = match rest.split_off(..(first >> 16) as usize) {
                Some([_, operands @ ..]) => operands,
                Some([]) => invalid!("the instruction at word {position} has a length of zero"),
                None => return Err(Error::Truncated(format!("inside the instruction at word {position}"))),
            };
            let opcode = first & 0xffff;
            if opcode == Op::ExtInst as u32 && operands.get(2).is_some_and(|set| reader.debug_sets.contains(&Id(*set)))
            {
                continue;
            }
            let inst = decoder.decode(opcode, operands, |selector| reader.literal_words(selector))?;
            reader.instruction(inst)?;
        }
        let module = reader.finish()?;
        #[cfg(any(feature = "spirv-tools", feature = "spirv-tools-installed"))]
        validate::validate(&module)?;
        Ok(module)
    }
}

fn check_size(bytes: usize) -> Result<()> {
    match bytes {
        0 => Err(Error::Empty),
        1..=MAX_MODULE_BYTES => Ok(()),
        _ => Err(Error::TooLarge { what: "bytes", limit: MAX_MODULE_BYTES }),
    }
}

/// Sorts instructions into a module. Ids are numbered afresh, so the header's bound is never trusted.
#[derive(Default)]
struct Reader {
    module: Module,
    ids: HashMap<Id, Id>,
    defined: HashSet<Id>,
    /// The values that are 64-bit integers.
    wide: HashSet<Id>,
    /// Instruction sets that only describe the source.
    debug_sets: HashSet<Id>,
    function: Option<Function>,
    block: Option<Block>,
    has_memory_model: bool,
}

impl Reader {
    fn literal_words(&self, selector: Id) -> usize {
        1 + usize::from(self.ids.get(&selector).is_some_and(|id| self.wide.contains(id)))
    }

    fn instruction(&mut self, mut inst: Inst) -> Result<()> {
        if inst.op == Op::ExtInstImport {
            return self.instruction_set(&inst);
        }
        inst.map_ids(|id| *self.ids.entry(id).or_insert_with(|| self.module.fresh_id()));
        if inst.id == Id::OPENCL_STD || (inst.id != Id::NONE && !self.defined.insert(inst.id)) {
            invalid!("{} defines an id that is already defined", inst.name());
        }
        if self.module.globals.ty(inst.ty) == Type::Int(64) {
            self.wide.insert(inst.id);
        }
        if self.annotation(&inst)? { Ok(()) } else { self.code(inst) }
    }

    fn instruction_set(&mut self, inst: &Inst) -> Result<()> {
        let (name, _) = string(inst, 0)?;
        if name == "OpenCL.std" {
            self.ids.insert(inst.id, Id::OPENCL_STD);
        } else if name.starts_with("NonSemantic.") || name.contains("DebugInfo") || name == "SPIRV.debug" {
            self.debug_sets.insert(inst.id);
        } else if name.starts_with("GLSL") {
            return Err(Error::Shader);
        } else {
            return Err(Error::Unsupported(format!("the instruction set {name:?}")));
        }
        Ok(())
    }

    /// Records an instruction that describes the module or one of its ids. Returns false for any other.
    fn annotation(&mut self, inst: &Inst) -> Result<bool> {
        let module = &mut self.module;
        let words_from = |start| (start..inst.args.len()).map(|index| inst.word(index)).collect::<Vec<_>>();
        let unknown = |what, word| Error::Unsupported(format!("unknown {what} {word}"));
        match inst.op {
            Op::Capability => match Capability::from_u32(inst.word(0)) {
                // llvm-spirv declares these for `OpBitReverse`. A real shader shows by its memory model.
                Some(Capability::Shader | Capability::Matrix) => {}
                Some(capability) => drop(module.capabilities.insert(capability)),
                None => return Err(unknown("capability", inst.word(0))),
            },
            Op::Extension => drop(module.extensions.insert(string(inst, 0)?.0)),
            Op::MemoryModel if inst.word(1) != MemoryModel::OpenCL as u32 => return Err(Error::Shader),
            Op::MemoryModel if inst.word(0) != AddressingModel::Physical64 as u32 => {
                return Err(Error::Unsupported("its pointers are not 64 bits wide; compile for spir64".into()));
            }
            Op::MemoryModel => self.has_memory_model = true,
            Op::EntryPoint if inst.word(0) != ExecutionModel::Kernel as u32 => return Err(Error::Shader),
            Op::EntryPoint if module.entries.len() == check::MAX_KERNELS => {
                return Err(Error::TooLarge { what: "kernels", limit: check::MAX_KERNELS });
            }
            Op::EntryPoint => {
                module.entries.push(Entry { name: string(inst, 2)?.0, function: inst.arg(1), modes: Vec::new() });
            }
            Op::ExecutionMode => {
                let mode = ExecutionMode::from_u32(inst.word(1)).ok_or_else(|| unknown("mode", inst.word(1)))?;
                for entry in module.entries.iter_mut().filter(|entry| entry.function == inst.arg(0)) {
                    entry.modes.retain(|(other, _)| *other != mode);
                    entry.modes.push((mode, words_from(2).into_iter().take(3).collect()));
                }
            }
            Op::Name => drop(module.names.insert(inst.arg(0), string(inst, 1)?.0)),
            Op::Decorate => match Decoration::from_u32(inst.word(1)) {
                Some(Decoration::LinkageAttributes) => {
                    let (name, end) = string(inst, 2)?;
                    let kind =
                        LinkageType::from_u32(inst.word(end)).ok_or_else(|| unknown("linkage", inst.word(end)))?;
                    module.linkage.insert(inst.arg(0), Linkage { name, kind });
                }
                Some(Decoration::UserSemantic) => {}
                Some(kind) => self.decorate(inst.arg(0), (kind, words_from(2)))?,
                None => return Err(unknown("decoration", inst.word(1))),
            },
            Op::GroupDecorate => {
                for decoration in module.decorations.get(&inst.arg(0)).cloned().unwrap_or_default() {
                    inst.ids_from(1).try_for_each(|target| self.decorate(target, decoration.clone()))?;
                }
            }
            Op::Nop | Op::Line | Op::NoLine | Op::String | Op::ModuleProcessed | Op::MemberName => {}
            Op::Source => module.source = Some([inst.word(0), inst.word(1)]),
            Op::SourceContinued | Op::SourceExtension => {}
            Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL => {}
            op => return Ok(op.is_annotation()),
        }
        Ok(true)
    }

    fn decorate(&mut self, target: Id, decoration: (Decoration, Vec<u32>)) -> Result<()> {
        const LIMIT: usize = 64;
        let list = self.module.decorations.entry(target).or_default();
        if list.len() == LIMIT || decoration.1.len() > LIMIT {
            return Err(Error::TooLarge { what: "an id's decorations, and on a decoration's words", limit: LIMIT });
        }
        if !list.contains(&decoration) {
            list.push(decoration);
        }
        Ok(())
    }

    fn code(&mut self, inst: Inst) -> Result<()> {
        let is_global = inst.op.is_type() || inst.op.is_constant() || inst.op == Op::TypeForwardPointer;
        match (inst.op, &mut self.function, &mut self.block) {
            (Op::ExecutionModeId, ..) => return Err(Error::Unsupported(inst.name())),
            (Op::Variable | Op::Undef, None, _) => self.module.push_global(inst),
            (_, None, _) if is_global => self.module.push_global(inst),
            (Op::Function, None, _) => {
                self.function = Some(Function { def: inst, parameters: Vec::new(), blocks: Vec::new() });
            }
            (Op::FunctionParameter, Some(function), None) if function.blocks.is_empty() => {
                function.parameters.push(inst);
            }
            (Op::Label, Some(_), None) => self.block = Some(Block { label: inst.id, insts: Vec::new() }),
            (Op::FunctionEnd, Some(_), None) => {
                self.module.functions.extend(self.function.take().map(|function| (function.def.id, function)));
            }
            (op, Some(function), Some(block))
                if !is_global && !matches!(op, Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd) =>
            {
                block.insts.push(inst);
                if is_block_terminator(op) {
                    function.blocks.extend(self.block.take());
                }
            }
            _ => invalid!("{} is out of place", inst.name()),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Module> {
        if self.function.is_some() {
            return Err(Error::Truncated("inside a function".into()));
        }
        if !self.has_memory_model {
            return Err(Error::Truncated("before its OpMemoryModel".into()));
        }
        let module = &self.module;
        let named = module.entries.iter().map(|entry| (entry.function, &entry.name));
        let mut named = named.chain(module.linkage.iter().map(|(id, linkage)| (*id, &linkage.name)));
        if let Some((_, name)) = named.find(|(id, _)| !self.defined.contains(id)) {
            return Err(Error::Truncated(format!("before the definition of `{name}`")));
        }
        if module.entries.is_empty() && module.linkage.is_empty() {
            return Err(Error::Truncated("before any kernel or exported symbol".into()));
        }
        // Each module brings its own copy of C's inline functions and of llvm-spirv's helpers. They must not clash.
        let Module { linkage, functions, .. } = &mut self.module;
        linkage.retain(|id, linkage| {
            let is_own_copy = linkage.kind == LinkageType::Import || linkage.name.starts_with("spirv.llvm_");
            !is_own_copy || functions.get(id).is_none_or(|function| function.blocks.is_empty())
        });
        self.module.functions.values_mut().for_each(crate::cfg::sort);
        check::check(&self.module)?;
        self.module.separate_edges();
        repair::bit_reversals(&mut self.module)?;
        repair::overflowing_products(&mut self.module);
        Ok(self.module)
    }
}
