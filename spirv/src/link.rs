//! Joins modules, and drops what no kernel uses.

use std::collections::{BTreeMap, HashMap, HashSet};

use rspirv::spirv::{ExecutionMode, LinkageType, Op};

use crate::ir::{Entry, Id, Inst, Module};
use crate::{Error, Result};

/// Joins `modules` into one, in which each import that another module exports refers to that definition.
///
/// Other imports remain, for a later link or for the driver; [`Module::imports`] lists them.
///
/// # Errors
/// Fails if two modules define the same symbol or kernel, or if an import's type is not that of its definition.
pub fn link(modules: &[&Module]) -> Result<Module> {
    let mut linked = Module::default();
    modules.iter().try_for_each(|module| linked.append(module))?;
    linked.resolve()?;
    linked.check_calls()?;
    Ok(linked)
}

impl Module {
    /// A copy that holds one kernel and only what that kernel uses.
    ///
    /// # Errors
    /// Fails if there is no such kernel.
    pub fn only_kernel(&self, name: &str) -> Result<Module> {
        let mut module = self.clone();
        module.entries = vec![self.entry(name)?.clone()];
        module.strip();
        Ok(module)
    }

    /// Makes the module import `new` wherever it imports `old`.
    pub fn rename_import(&mut self, old: &str, new: &str) {
        let imports = self.linkage.values_mut().filter(|it| it.kind == LinkageType::Import && it.name == old);
        imports.for_each(|linkage| linkage.name = new.into());
    }

    /// Keeps drivers from fusing a product and a sum, in every kernel and all that is linked to it.
    pub fn forbid_contraction(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.mode(ExecutionMode::ContractionOff).is_none()) {
            entry.modes.push((ExecutionMode::ContractionOff, Vec::new()));
        }
    }

    pub(crate) fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(|| Error::NoKernel {
            name: name.into(),
            available: self.entries.iter().map(|entry| entry.name.clone()).collect(),
        })
    }

    /// Drops all that the kernels do not use, and makes every definition private.
    ///
    /// The functions lose their names too: some drivers replace the body of a function whose name they know.
    pub fn strip(&mut self) {
        let used = self.reachable(self.entries.iter().map(|entry| entry.function));
        let subject = |inst: &Inst| if inst.op == Op::TypeForwardPointer { inst.arg(0) } else { inst.id };
        self.globals.retain(|inst| used.contains(&subject(inst)));
        self.functions.retain(|id, _| used.contains(id));
        self.linkage.retain(|id, linkage| used.contains(id) && linkage.kind == LinkageType::Import);
        self.names.retain(|id, _| !self.functions.contains_key(id));
    }

    /// Adds everything in `other` under new ids. Equal types and constants become one.
    fn append(&mut self, other: &Module) -> Result<()> {
        self.version = self.version.max(other.version);
        self.source = self.source.max(other.source);
        self.capabilities.extend(&other.capabilities);
        self.extensions.extend(other.extensions.iter().cloned());
        let mut ids = HashMap::from([(Id::OPENCL_STD, Id::OPENCL_STD)]);
        for global in other.globals.iter() {
            let mut inst = Inst { id: Id::NONE, ..global.clone() };
            inst.map_ids(|id| *ids.entry(id).or_insert_with(|| self.fresh_id()));
            let sharing = other.sharing(global, global.id);
            if global.id != Id::NONE {
                let is_announced = ids.contains_key(&global.id);
                if let Some(equal) = self.globals.find_as(&inst, sharing).filter(|_| !is_announced) {
                    ids.insert(global.id, equal);
                    continue;
                }
                inst.id = *ids.entry(global.id).or_insert_with(|| self.fresh_id());
            }
            self.globals.push(inst, sharing);
        }
        for mut function in other.functions.values().cloned() {
            function.map_ids(|id| *ids.entry(id).or_insert_with(|| self.fresh_id()));
            self.functions.insert(function.def.id, function);
        }
        // A struct that has become one with a union may hold what the union does.
        for (id, name) in renumbered(&other.names, &ids) {
            if !self.is_union(id) {
                self.names.insert(id, name);
            }
        }
        self.linkage.extend(renumbered(&other.linkage, &ids));
        self.decorations.extend(renumbered(&other.decorations, &ids));
        for entry in &other.entries {
            if self.entry(&entry.name).is_ok() {
                return Err(Error::Clash(entry.name.clone()));
            }
            self.entries.push(Entry { function: ids[&entry.function], ..entry.clone() });
        }
        Ok(())
    }

    /// Makes each symbol one function or variable: its definition if there is one, else its first import.
    fn resolve(&mut self) -> Result<()> {
        let mut chosen = HashMap::<&str, Id>::new();
        for kind in [LinkageType::Export, LinkageType::LinkOnceODR, LinkageType::Import] {
            for (id, linkage) in self.linkage.iter().filter(|(_, linkage)| linkage.kind == kind) {
                if *chosen.entry(&linkage.name).or_insert(*id) != *id && kind == LinkageType::Export {
                    return Err(Error::Clash(linkage.name.clone()));
                }
            }
        }
        let type_of = |id: &Id| match self.functions.get(id) {
            Some(function) => Some(function.def.arg(1)),
            None => self.globals.get(*id).map(|variable| variable.ty),
        };
        let entries: HashSet<Id> = self.entries.iter().map(|entry| entry.function).collect();
        let mut replaced = HashMap::new();
        for (id, linkage) in &self.linkage {
            let Some(winner) = chosen.get(&*linkage.name).filter(|winner| *winner != id) else { continue };
            if type_of(id) != type_of(winner) {
                return Err(Error::Mismatch(linkage.name.clone()));
            }
            if entries.contains(id) {
                return Err(Error::Clash(linkage.name.clone()));
            }
            replaced.insert(*id, *winner);
        }
        if !replaced.is_empty() {
            self.replace(&replaced)?;
        }
        Ok(())
    }

    fn replace(&mut self, replaced: &HashMap<Id, Id>) -> Result<()> {
        let replace = |id| replaced.get(&id).copied().unwrap_or(id);
        self.linkage.retain(|id, _| !replaced.contains_key(id));
        self.functions.retain(|id, _| !replaced.contains_key(id));
        self.functions.values_mut().for_each(|function| function.map_ids(replace));
        self.globals.retain(|inst| {
            inst.map_operands(replace);
            !replaced.contains_key(&inst.id)
        });
        self.globals.sort()
    }
}

fn renumbered<T: Clone>(facts: &BTreeMap<Id, T>, ids: &HashMap<Id, Id>) -> impl Iterator<Item = (Id, T)> {
    facts.iter().filter_map(|(id, fact)| Some((*ids.get(id)?, fact.clone())))
}
