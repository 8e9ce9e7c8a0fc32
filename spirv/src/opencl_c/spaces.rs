//! Finds the address space of each pointer whose type leaves it open.
//!
//! Pointers that flow into each other, directly or through memory, form a class, and a class must have one space.
//! Memory is told apart by variable, and by struct member while no such pointer is stored anywhere else.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::{blame, refuse};
use crate::ir::{Function, Id, Inst, Module, Type};
use crate::{Result, Space};

/// Which pointer types do not tell their space in the C.
#[derive(Clone, Copy)]
pub(super) struct Openness {
    /// Global variables become constant tables, so a pointer to global memory may be a constant one.
    pub has_tables: bool,
}

impl Openness {
    pub fn of(module: &Module) -> Self {
        let is_table = |inst: &Inst| module.globals.variable_class(inst.id) == Some(StorageClass::CrossWorkgroup);
        Openness { has_tables: module.globals.iter().any(is_table) }
    }

    /// Whether open pointers can carry [tags](super::tagged). No table can hold one, and with them it is unknown which
    /// stores go to a table, so there must be none that may.
    pub fn allows_tags(self, module: &Module) -> bool {
        let is_writable = |inst: &Inst| {
            module.globals.variable_class(inst.id) == Some(StorageClass::CrossWorkgroup)
                && !module.is_decorated(inst.id, Decoration::Constant)
        };
        !module.globals.iter().any(is_writable) && !self.is_in_tables(module)
    }

    /// Whether a constant holds an open pointer.
    fn is_in_tables(self, module: &Module) -> bool {
        let is_open = |part: &Inst| self.is_open(module, part.ty) && !matches!(part.op, Op::ConstantNull | Op::Undef);
        let constants = module.globals.iter().filter(|inst| inst.ty != Id::NONE && inst.op != Op::SpecConstantOp);
        constants.flat_map(|inst| inst.ids_from(0)).any(|part| module.globals.get(part).is_some_and(is_open))
    }

    pub fn is_open(self, module: &Module, ty: Id) -> bool {
        match module.globals.ty(ty) {
            Type::Pointer(StorageClass::Generic, _) => true,
            Type::Pointer(StorageClass::CrossWorkgroup, _) => self.has_tables,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Id),
    /// The content of a variable that is only loaded and stored.
    Variable(Id),
    /// That member of every struct of that type.
    Member(Id, u64),
    /// All other memory.
    Memory,
    Known(Space),
}

/// The spaces of a function's open pointers. One that is read from memory that nothing is seen to write is absent.
pub(super) fn infer(module: &Module, function: &Function) -> Result<HashMap<Id, Space>> {
    let openness = Openness::of(module);
    if !function.instructions().any(|inst| openness.is_open(module, inst.ty)) {
        return Ok(HashMap::new());
    }
    let defs = function.instructions().map(|inst| (inst.id, inst)).collect();
    let mut classes = Classes {
        module,
        openness,
        defs,
        escaped: escaped(function),
        parents: HashMap::new(),
        members: Vec::new(),
        uses_memory: false,
    };
    for inst in function.parameters.iter().chain(function.body()) {
        classes.visit(inst).map_err(|error| blame(error, || inst.name()))?;
    }
    classes.join_memory().map_err(|error| blame(error, || "OpStore".into()))?;
    let members = std::mem::take(&mut classes.members).into_iter().chain([Node::Memory]);
    let in_memory: HashSet<Node> = members.map(|member| classes.root(member)).collect();
    let mut spaces = HashMap::new();
    for inst in function.instructions().filter(|inst| openness.is_open(module, inst.ty)) {
        let space = match classes.root(Node::Value(inst.id)) {
            Node::Known(space) => space,
            root if in_memory.contains(&root) => continue,
            // Only null flows into it, so any space will do.
            _ => Space::Private,
        };
        spaces.insert(inst.id, space);
    }
    Ok(spaces)
}

/// The ids that are used other than as the address of a load or store, or to mark a lifetime.
fn escaped(function: &Function) -> HashSet<Id> {
    let direct = |inst: &Inst| matches!(inst.op, Op::Load | Op::Store | Op::LifetimeStart | Op::LifetimeStop);
    let mut escaped: HashSet<Id> = HashSet::new();
    let is_cast = |inst: &&Inst| inst.op == Op::Bitcast;
    escaped.extend(function.body().filter(|inst| !is_cast(inst)).flat_map(|inst| inst.ids_from(direct(inst).into())));
    let is_lifetime = |inst: &&Inst| matches!(inst.op, Op::LifetimeStart | Op::LifetimeStop);
    let used: HashSet<Id> = function.body().filter(|inst| !is_lifetime(inst)).flat_map(|it| it.ids_from(0)).collect();
    escaped.extend(function.body().filter(is_cast).filter(|cast| used.contains(&cast.id)).map(|cast| cast.arg(0)));
    escaped
}

struct Classes<'m> {
    module: &'m Module,
    openness: Openness,
    defs: HashMap<Id, &'m Inst>,
    escaped: HashSet<Id>,
    parents: HashMap<Node, Node>,
    members: Vec<Node>,
    uses_memory: bool,
}

impl<'m> Classes<'m> {
    fn def(&self, id: Id) -> Option<&'m Inst> {
        self.defs.get(&id).copied().or_else(|| self.module.globals.get(id))
    }

    fn type_of(&self, id: Id) -> Id {
        self.def(id).map_or(Id::NONE, |inst| inst.ty)
    }

    fn is_open(&self, ty: Id) -> bool {
        self.openness.is_open(self.module, ty)
    }

    fn root(&mut self, node: Node) -> Node {
        let mut root = node;
        while let Some(parent) = self.parents.get(&root) {
            root = *parent;
        }
        let mut next = node;
        while next != root {
            next = self.parents.insert(next, root).unwrap_or(root);
        }
        root
    }

    fn join(&mut self, a: Node, b: Node) -> Result<()> {
        match (self.root(a), self.root(b)) {
            (a, b) if a == b => {}
            (Node::Known(a), Node::Known(b)) => {
                return refuse(format!("a pointer may point to {a} or to {b} memory"));
            }
            (root @ Node::Known(_), other) | (other, root) => drop(self.parents.insert(other, root)),
        }
        Ok(())
    }

    /// Records that the pointer `source` flows into `target`. Null fits every space.
    fn flow(&mut self, source: Id, target: Node) -> Result<()> {
        let Some(def) = self.def(source) else { return Ok(()) };
        let source = match (def.op, self.module.globals.ty(def.ty)) {
            (Op::ConstantNull | Op::Undef, _) => return Ok(()),
            (Op::Variable, Type::Pointer(StorageClass::CrossWorkgroup, _)) => Node::Known(Space::Constant),
            _ if self.is_open(def.ty) => Node::Value(source),
            (_, Type::Pointer(class, _)) => Space::of(class).map_or(target, Node::Known),
            _ => return self.foreign(target),
        };
        self.join(source, target)
    }

    /// A pointer that comes from a number or from the host is global if its type says so.
    fn foreign(&mut self, target: Node) -> Result<()> {
        match target {
            Node::Value(id)
                if matches!(self.module.globals.ty(self.type_of(id)), Type::Pointer(StorageClass::Generic, _)) =>
            {
                refuse("a generic pointer is made from an integer, so its address space is unknown")
            }
            _ => self.join(target, Node::Known(Space::Global)),
        }
    }

    fn visit(&mut self, inst: &Inst) -> Result<()> {
        let result = Node::Value(inst.id);
        match inst.op {
            Op::Store if self.is_open(self.type_of(inst.arg(1))) => {
                let place = self.place(inst.arg(0));
                self.flow(inst.arg(1), place)
            }
            Op::CompositeInsert if self.is_open(self.type_of(inst.arg(0))) => {
                let place = self.member(inst.ty, (2..inst.args.len()).map(|index| inst.word(index).into()));
                self.flow(inst.arg(0), place)
            }
            Op::CompositeConstruct => (0..).zip(inst.ids_from(0)).try_for_each(|(index, part)| {
                if !self.is_open(self.type_of(part)) {
                    return Ok(());
                }
                let place = self.member(inst.ty, [index].into_iter());
                self.flow(part, place)
            }),
            _ if !self.is_open(inst.ty) => Ok(()),
            Op::Load => {
                let place = self.place(inst.arg(0));
                self.join(place, result)
            }
            Op::CompositeExtract => {
                let path = (1..inst.args.len()).map(|index| inst.word(index).into());
                let place = self.member(self.type_of(inst.arg(0)), path);
                self.join(place, result)
            }
            Op::Phi => inst.incoming().try_for_each(|(value, _)| self.flow(value, result)),
            Op::Select => inst.ids_from(1).try_for_each(|value| self.flow(value, result)),
            Op::FunctionParameter | Op::GenericCastToPtrExplicit => self.foreign(result),
            _ => self.flow(inst.arg(0), result),
        }
    }

    /// The memory that `address` points to.
    fn place(&mut self, mut address: Id) -> Node {
        let globals = &self.module.globals;
        if let Some(cast) = self.def(address).filter(|def| def.op == Op::PtrCastToGeneric) {
            address = cast.arg(0);
        }
        let (base, path) = match self.def(address) {
            Some(def)
                if def.op == Op::Variable && self.defs.contains_key(&address) && !self.escaped.contains(&address) =>
            {
                return Node::Variable(address);
            }
            Some(def) if matches!(def.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) => {
                (def.arg(0), def.ids_from(2))
            }
            Some(def) if matches!(def.op, Op::AccessChain | Op::InBoundsAccessChain) => (def.arg(0), def.ids_from(1)),
            _ => return self.member(Id::NONE, std::iter::empty()),
        };
        let whole = match globals.ty(self.type_of(base)) {
            Type::Pointer(_, pointee) => pointee,
            _ => Id::NONE,
        };
        self.member(whole, path.map(|index| globals.bits(index).unwrap_or(0)))
    }

    /// The innermost struct member on a path into `ty`.
    fn member(&mut self, mut ty: Id, path: impl Iterator<Item = u64>) -> Node {
        let mut node = Node::Memory;
        for index in path {
            if matches!(self.module.globals.ty(ty), Type::Struct(_)) {
                node = Node::Member(ty, index);
            }
            ty = self.module.globals.part(ty, index).map_or(Id::NONE, |(part, _)| part);
        }
        match node {
            Node::Memory => self.uses_memory = true,
            _ => self.members.push(node),
        }
        node
    }

    /// An access to unknown memory may reach any member, and tables hold pointers to other tables.
    fn join_memory(&mut self) -> Result<()> {
        if self.openness.is_in_tables(self.module) {
            self.uses_memory = true;
            self.join(Node::Memory, Node::Known(Space::Constant))?;
        }
        let members = if self.uses_memory { self.members.clone() } else { Vec::new() };
        members.into_iter().try_for_each(|member| self.join(member, Node::Memory))
    }
}
