//! A module in memory.
//!
//! rspirv supplies the opcodes and the grammar. Its own data representation is not used, because its parser panics on
//! some malformed input, takes the literals of `OpenCL.std` for ids, and refuses the constant access chains that
//! llvm-spirv emits.

mod code;
mod globals;

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType};

pub use code::Id;
pub(crate) use code::{Arg, Block, Function, Inst};
pub(crate) use globals::{Globals, Layout, Type};

/// How deep types, constants and calls may nest. It bounds the stack of every pass.
pub(crate) const MAX_DEPTH: usize = 128;

/// A checked Kernel SPIR-V module. Debug information and optimisation hints for loops are not kept.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) version: (u8, u8),
    /// The language and version of the source, which a driver may choose its built-in library by.
    pub(crate) source: Option<[u32; 2]>,
    pub(crate) capabilities: BTreeSet<Capability>,
    pub(crate) extensions: BTreeSet<String>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) names: BTreeMap<Id, String>,
    pub(crate) linkage: BTreeMap<Id, Linkage>,
    pub(crate) decorations: BTreeMap<Id, Vec<(Decoration, Vec<u32>)>>,
    pub(crate) globals: Globals,
    pub(crate) functions: BTreeMap<Id, Function>,
    pub(crate) bound: u32,
}

/// A kernel's entry point.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    pub function: Id,
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
}

impl Entry {
    pub fn mode(&self, wanted: ExecutionMode) -> Option<&[u32]> {
        self.modes.iter().find(|(mode, _)| *mode == wanted).map(|(_, words)| &words[..])
    }
}

/// The name under which other modules see a function or variable.
#[derive(Clone, Debug)]
pub(crate) struct Linkage {
    pub name: String,
    pub kind: LinkageType,
}

impl Default for Module {
    /// A SPIR-V 1.0 module with nothing in it.
    fn default() -> Self {
        Module {
            version: (1, 0),
            source: None,
            capabilities: BTreeSet::new(),
            extensions: BTreeSet::new(),
            entries: Vec::new(),
            names: BTreeMap::new(),
            linkage: BTreeMap::new(),
            decorations: BTreeMap::new(),
            globals: Globals::default(),
            functions: BTreeMap::new(),
            bound: Id::OPENCL_STD.0 + 1,
        }
    }
}

impl Module {
    /// The major and minor version of SPIR-V that the module is written in.
    pub fn version(&self) -> (u8, u8) {
        self.version
    }

    pub(crate) fn fresh_id(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    /// The id of a type or constant, which is added unless the module has it.
    pub(crate) fn intern(&mut self, inst: Inst) -> Id {
        self.globals.find(&inst).unwrap_or_else(|| {
            let id = self.fresh_id();
            self.globals.push(Inst { id, ..inst }, Sharing::Shared);
            id
        })
    }

    /// Adds a global whose decorations are already recorded.
    pub(crate) fn push_global(&mut self, inst: Inst) {
        let sharing = self.sharing(&inst, inst.id);
        self.globals.push(inst, sharing);
    }

    /// Whether `inst`, decorated as `id` is, may stand for every equal instruction.
    pub(crate) fn sharing(&self, inst: &Inst, id: Id) -> Sharing {
        use rspirv::spirv::Op;
        if self.is_decorated(id, Decoration::CPacked) {
            Sharing::Packed
        } else if matches!(inst.op, Op::Variable | Op::TypeForwardPointer) || self.is_decorated(id, Decoration::SpecId)
        {
            Sharing::Unique
        } else {
            Sharing::Shared
        }
    }

    pub(crate) fn decorations(&self, id: Id, wanted: Decoration) -> impl Iterator<Item = u32> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter(move |(kind, _)| *kind == wanted).map(|(_, words)| words.first().copied().unwrap_or(0))
    }

    pub(crate) fn decoration(&self, id: Id, wanted: Decoration) -> Option<u32> {
        self.decorations(id, wanted).next()
    }

    pub(crate) fn is_decorated(&self, id: Id, wanted: Decoration) -> bool {
        self.decoration(id, wanted).is_some()
    }

    pub(crate) fn has_attribute(&self, parameter: Id, attribute: FunctionParameterAttribute) -> bool {
        self.decorations(parameter, Decoration::FuncParamAttr).any(|word| word == attribute as u32)
    }

    pub(crate) fn built_in(&self, id: Id) -> Option<BuiltIn> {
        self.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32)
    }

    /// The symbol that `id` imports. Built-in variables are imports only in form, and do not count.
    pub(crate) fn import_name(&self, id: Id) -> Option<&str> {
        let linkage = self.linkage.get(&id)?;
        (linkage.kind == LinkageType::Import && self.built_in(id).is_none()).then_some(&linkage.name)
    }

    pub(crate) fn import_id(&self, name: &str) -> Option<Id> {
        self.linkage.keys().copied().find(|id| self.import_name(*id) == Some(name))
    }

    /// Gives `to` the name and the decorations of `from`.
    pub(crate) fn copy_annotations(&mut self, from: Id, to: Id) {
        if let Some(decorations) = self.decorations.get(&from).cloned() {
            self.decorations.insert(to, decorations);
        }
        if let Some(name) = self.names.get(&from).cloned() {
            self.names.insert(to, name);
        }
    }

    /// Every type, constant, variable and instruction.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Inst> {
        self.globals.iter().chain(self.functions.values().flat_map(Function::instructions))
    }

    /// The globals and functions that `roots` refer to, directly or not, with the roots themselves.
    pub(crate) fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let mut seen = BTreeSet::new();
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if let Some(global) = self.globals.get(id) {
                if seen.insert(id) {
                    pending.extend(global.references());
                }
            } else if let Some(function) = self.functions.get(&id)
                && seen.insert(id)
            {
                pending.extend(function.instructions().flat_map(Inst::references));
            }
        }
        seen
    }

    /// The functions that hold an instruction that passes `test`, or call a function that does.
    pub(crate) fn functions_reaching(&self, test: impl Fn(&Inst) -> bool) -> BTreeSet<Id> {
        let mut callers = BTreeMap::<Id, Vec<Id>>::new();
        let mut pending = Vec::new();
        for (&id, function) in &self.functions {
            function.callees().for_each(|callee| callers.entry(callee).or_default().push(id));
            if function.instructions().any(&test) {
                pending.push(id);
            }
        }
        let mut found = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(callers.remove(&id).unwrap_or_default());
            }
        }
        found
    }
}

/// Whether equal definitions of a global are the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sharing {
    Shared,
    /// A struct without padding, which equals only other such structs.
    Packed,
    /// A variable or a specialisation constant.
    Unique,
}
