//! Copies a function with chosen calls replaced by the bodies of their callees.
//!
//! ```text
//! a: x = call f(1); use x        a: branch f0
//!                           =>   f0: ...; branch b
//!                                b: x = phi(result, f0); use x
//! ```

use std::collections::{BTreeSet, HashMap};

use rspirv::spirv::{Decoration, FunctionParameterAttribute as Attribute, Op};

use crate::builder::{Builder, Value};
use crate::ir::{Arg, Function, Id, Inst, Module};
use crate::{Error, Result, cfg};

/// The most words of code that inlining may write for one module. Calls can multiply code at every level.
const MAX_INLINED_WORDS: usize = 1 << 22;

/// Inlines a set of functions into others.
pub(crate) struct Inliner {
    callees: HashMap<Id, Function>,
    words: usize,
}

/// One body being copied.
struct Frame {
    /// The new id of each parameter, label and result.
    ids: HashMap<Id, Id>,
    /// The block that a return branches to; the outermost body has none and really returns.
    after: Option<Id>,
}

impl Inliner {
    pub fn new(module: &Module, callees: &BTreeSet<Id>) -> Self {
        let defined = callees.iter().filter_map(|id| module.functions.get(id)).filter(|it| !it.blocks.is_empty());
        Inliner { callees: defined.map(|function| (function.def.id, function.clone())).collect(), words: 0 }
    }

    /// A copy of `source` under new ids, with `extra` parameters after its own. It is not yet part of the module.
    pub fn flatten(&mut self, module: &mut Module, source: &Function, extra: &[Id]) -> Result<Function> {
        let mut b = Builder::new(module);
        let types: Vec<Id> = source.parameters.iter().map(|it| it.ty).chain(extra.iter().copied()).collect();
        let mut copy = b.declare(source.def.ty, &types);
        let pairs = source.parameters.iter().zip(&copy.parameters).map(|(old, new)| (old.id, new.id));
        let frame = Frame { ids: pairs.collect(), after: None };
        frame.ids.iter().for_each(|(old, new)| b.module.copy_annotations(*old, *new));
        b.fresh_block();
        let mut copier = Copier { b, callees: &self.callees, words: &mut self.words, exits: HashMap::new() };
        copier.body(source, frame)?;
        copy.blocks = copier.b.take_blocks();
        for phi in copy.body_mut().filter(|inst| inst.op == Op::Phi) {
            phi.map_operands(|id| copier.exits.get(&id).copied().unwrap_or(id));
        }
        cfg::sort(&mut copy);
        Ok(copy)
    }
}

impl Module {
    /// Inlines `functions` into the kernels among them, hands each of those to `edit` with its entry's index, and
    /// [strips](Module::strip) the module.
    pub(crate) fn flatten_kernels(
        &mut self,
        functions: &BTreeSet<Id>,
        mut edit: impl FnMut(&mut Module, usize, &mut Function),
    ) -> Result<()> {
        let mut inliner = Inliner::new(self, &(functions | &self.kernel_bodies()));
        for index in 0..self.entries.len() {
            let source = self.entries[index].function;
            if functions.contains(&source) {
                let source = self.functions[&source].clone();
                let mut kernel = inliner.flatten(self, &source, &[])?;
                edit(self, index, &mut kernel);
                self.entries[index].function = Builder::new(self).add(kernel);
            }
        }
        self.strip();
        Ok(())
    }
}

struct Copier<'a> {
    b: Builder<'a>,
    callees: &'a HashMap<Id, Function>,
    words: &'a mut usize,
    /// For a block that calls have split, the part that holds its terminator.
    exits: HashMap<Id, Id>,
}

impl Copier<'_> {
    /// Branches to a copy of the body, and returns the operands of a phi of its results.
    fn body(&mut self, source: &Function, mut frame: Frame) -> Result<Vec<Arg>> {
        let labels = source.blocks.iter().map(|block| block.label);
        for old in labels.chain(source.body().map(|inst| inst.id)).filter(|id| *id != Id::NONE) {
            let new = self.b.module.fresh_id();
            frame.ids.insert(old, new);
            if let Some(decorations) = self.b.module.decorations.get(&old).cloned() {
                *self.words += decorations.iter().map(|(_, words)| 3 + words.len()).sum::<usize>();
                self.b.module.decorations.insert(new, decorations);
            }
        }
        *self.words += source.instructions().map(|inst| 3 + inst.args.len()).sum::<usize>();
        if *self.words > MAX_INLINED_WORDS {
            return Err(Error::TooLarge { what: "words of code after inlining", limit: MAX_INLINED_WORDS });
        }
        let mut results = Vec::new();
        self.b.effect(Op::Branch, &[frame.ids[&source.blocks[0].label]]);
        for block in &source.blocks {
            let label = frame.ids[&block.label];
            self.b.start(label);
            for mut inst in block.insts.iter().cloned() {
                inst.map_ids(|id| frame.ids.get(&id).copied().unwrap_or(id));
                match (inst.op, frame.after, inst.callee().and_then(|callee| self.callees.get(&callee))) {
                    (_, _, Some(callee)) => self.call(&inst, callee)?,
                    (Op::Return | Op::ReturnValue, Some(after), _) => {
                        results.extend(inst.args.first().into_iter().flat_map(|it| [*it, Arg::Id(self.b.here())]));
                        self.b.effect(Op::Branch, &[after]);
                    }
                    // The variable moves to the start of the caller, but must be set on every call.
                    (Op::Variable, ..) if inst.args.len() > 1 => {
                        self.b.effect(Op::Store, &[inst.id, inst.arg(1)]);
                        inst.args.truncate(1);
                        self.b.push(inst);
                    }
                    _ => self.b.push(inst),
                }
            }
            self.exits.insert(label, self.b.here());
        }
        Ok(results)
    }

    fn call(&mut self, call: &Inst, callee: &Function) -> Result<()> {
        let mut ids = HashMap::new();
        for (parameter, mut argument) in callee.parameters.iter().zip(call.ids_from(1)) {
            let has = |attribute| self.b.module.has_attribute(parameter.id, attribute);
            if has(Attribute::ByVal) && !has(Attribute::NoWrite) {
                argument = self.private_copy(parameter, argument);
            }
            ids.insert(parameter.id, argument);
        }
        let after = self.b.module.fresh_id();
        let results = self.body(callee, Frame { ids, after: Some(after) })?;
        self.b.start(after);
        self.b.module.decorations.remove(&call.id);
        if !results.is_empty() {
            self.b.push(Inst::new(Op::Phi, call.ty, call.id, results));
        }
        Ok(())
    }

    /// Copies the argument of a parameter that is passed by value through a pointer.
    fn private_copy(&mut self, parameter: &Inst, argument: Id) -> Id {
        let (_, pointee) = self.b.target(Value::of(parameter));
        let copy = self.b.variable(pointee);
        if let Some(align) = self.b.module.decoration(parameter.id, Decoration::Alignment) {
            self.b.module.decorations.insert(copy.id, vec![(Decoration::Alignment, vec![align])]);
        }
        let value = self.b.load(Value { id: argument, ty: parameter.ty });
        self.b.store(copy, value);
        copy.id
    }
}
