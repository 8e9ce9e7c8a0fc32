//! A function's signature, values and control flow.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};

use rspirv::spirv::{ExecutionMode, FunctionParameterAttribute as Attribute, Op, OpenclStd100Op, StorageClass};

use super::choice::Case;
use super::constant::literal;
use super::spaces::Openness;
use super::tagged::Tags;
use super::types::Number;
use super::{Unit, blame, kernel_name, overflow, refuse, spaces};
use crate::error::invalid;
use crate::ir::{Arg, Block, Entry, Function, Id, Inst, Layout, Type};
use crate::{Error, Result, Scalar, Space};

/// A SPIR-V value in the C.
#[derive(Clone)]
pub(super) struct Value {
    /// An expression without effects that needs no parentheses as an operand.
    pub text: String,
    pub ty: Id,
    /// Where it points, if it is a pointer and that is known.
    pub space: Option<Space>,
    pub form: Form,
}

/// What more is known of a value.
#[derive(Clone)]
pub(super) enum Form {
    Plain,
    /// It points to the variable of this name, which has the pointee's own type.
    Variable(String),
    /// It is, or points to, a vector whose lanes this function gives.
    BuiltInVector(&'static str),
    /// It points to the built-in that its text gives.
    BuiltInScalar,
    /// It is an image or sampler that is [chosen](super::choice) from these.
    Chosen(Vec<Case>),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Translates one function.
pub(super) struct Writer<'u, 'm> {
    pub unit: &'u mut Unit<'m>,
    pub defs: HashMap<Id, &'m Inst>,
    pub values: HashMap<Id, Value>,
    /// Which pointers carry a tag, if any do.
    pub tags: Option<Tags>,
    pub overflow_tests: HashSet<Id>,
    /// The parameters and the constant samplers.
    pub handles: Vec<&'m Inst>,
    spaces: HashMap<Id, Space>,
    labels: HashMap<Id, usize>,
    /// For each edge, the phis at its end and the value that each takes.
    edges: HashMap<(Id, Id), Vec<(Id, Id)>>,
    /// The variable that carries each phi's value along an edge.
    carriers: HashMap<Id, String>,
    declared: HashSet<String>,
    declarations: String,
    body: String,
    names: usize,
}

/// Appends the translation of `function` to `code`.
pub(super) fn write<'m>(unit: &mut Unit<'m>, function: &'m Function, code: &mut String) -> Result<()> {
    let (module, openness) = (unit.module, Openness::of(unit.module));
    let has_open = || function.instructions().any(|inst| openness.is_open(module, inst.ty));
    match spaces::infer(module, function).and_then(|spaces| write_as(unit, function, spaces, None, code)) {
        Err(Error::Untranslatable { .. }) if has_open() && openness.allows_tags(module) => {
            write_as(unit, function, HashMap::new(), Some(Tags::of(module, function, openness)), code)
        }
        outcome => outcome,
    }
}

fn write_as<'m>(
    unit: &mut Unit<'m>,
    function: &'m Function,
    spaces: HashMap<Id, Space>,
    tags: Option<Tags>,
    code: &mut String,
) -> Result<()> {
    let module = unit.module;
    let mut writer = Writer {
        defs: function.instructions().map(|inst| (inst.id, inst)).collect(),
        values: HashMap::new(),
        tags,
        handles: function.parameters.iter().chain(unit.samplers.iter().copied()).collect(),
        overflow_tests: if unit.hides_overflow { overflow::tests(function) } else { HashSet::new() },
        spaces,
        labels: function.blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect(),
        edges: HashMap::new(),
        carriers: HashMap::new(),
        declared: HashSet::new(),
        declarations: String::new(),
        body: String::new(),
        names: 0,
        unit,
    };
    let entry = module.entries.iter().find(|entry| entry.function == function.def.id);
    let signature = writer.signature(function, entry).map_err(|error| blame(error, || function.def.name()))?;
    function
        .blocks
        .iter()
        .try_for_each(|block| writer.carry_phis(block))
        .map_err(|error| blame(error, || "OpPhi".into()))?;
    for (index, block) in function.blocks.iter().enumerate() {
        if index > 0 {
            _ = writeln!(writer.body, "b{index}:;");
        }
        for inst in &block.insts {
            writer.instruction(inst, block.label, function).map_err(|error| blame(error, || describe(inst)))?;
            writer.unit.check_size(&writer.body)?;
        }
    }
    _ = write!(code, "\n{signature} {{\n{}{}}}\n", writer.declarations, writer.body);
    unit.check_size(code)
}

fn describe(inst: &Inst) -> String {
    match OpenclStd100Op::from_u32(inst.word(1)).filter(|_| inst.op == Op::ExtInst) {
        Some(function) => format!("OpExtInst {function:?}"),
        None => inst.name(),
    }
}

/// Values.
impl<'m> Writer<'_, 'm> {
    pub fn ty(&self, id: Id) -> Type<'m> {
        self.unit.module.globals.ty(id)
    }

    pub fn layout(&self, ty: Id) -> Layout {
        self.unit.module.globals.layout(ty)
    }

    pub fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, statement: impl fmt::Display) {
        _ = writeln!(self.body, "    {statement}");
    }

    /// Adds a declaration to the start of the function, unless it is there.
    pub fn declare(&mut self, declaration: String) {
        if !self.declared.contains(&declaration) {
            _ = writeln!(self.declarations, "    {declaration};");
            self.declared.insert(declaration);
        }
    }

    pub fn value(&mut self, id: Id) -> Result<Value> {
        if let Some(value) = self.values.get(&id) {
            return Ok(value.clone());
        }
        match self.unit.module.globals.get(id).filter(|global| global.ty != Id::NONE) {
            Some(variable) if variable.op == Op::Variable => self.global_variable(variable)?,
            Some(constant) => {
                let text = self.unit.constant(constant)?;
                self.alias(constant, text, Form::Plain);
            }
            None => invalid!("a value is used where it is not defined"),
        }
        Ok(self.values[&id].clone())
    }

    /// The operand at `index`, with its type, which must be a scalar or vector.
    pub fn numeric(&mut self, inst: &Inst, index: usize) -> Result<(String, Number)> {
        let value = self.value(inst.arg(index))?;
        Ok((value.text, self.unit.number(value.ty)?))
    }

    /// The operand at `index`, as a signed number if it is an integer.
    pub fn signed(&mut self, inst: &Inst, index: usize) -> Result<String> {
        let (text, number) = self.numeric(inst, index)?;
        Ok(number.signed().reinterpret(number, &text))
    }

    /// Where the result of `inst` points.
    pub fn space_of(&self, inst: &Inst) -> Option<Space> {
        match (self.spaces.get(&inst.id), self.ty(inst.ty)) {
            (Some(space), _) => Some(*space),
            _ if self.is_tagged(inst.ty) => Some(Space::Global),
            (_, Type::Pointer(StorageClass::CrossWorkgroup, _)) if inst.op == Op::Variable => Some(Space::Constant),
            (_, Type::Pointer(class, _)) => Space::of(class),
            _ => None,
        }
    }

    pub fn type_of(&mut self, inst: &Inst) -> Result<String> {
        self.unit.value_type(inst.ty, self.space_of(inst))
    }

    /// Makes `text` stand for the result of `inst` wherever that is used.
    pub fn alias(&mut self, inst: &Inst, text: String, form: Form) {
        self.values.insert(inst.id, Value { text, ty: inst.ty, space: self.space_of(inst), form });
    }

    /// Computes the result of `inst` into a new variable, and returns that variable's name.
    pub fn assign(&mut self, inst: &Inst, expression: impl fmt::Display) -> Result<String> {
        if matches!(self.ty(inst.ty), Type::Image(_) | Type::Sampler | Type::Void) {
            return refuse("an image or sampler is kept in memory or returned");
        }
        let (ty, name) = (self.type_of(inst)?, self.fresh_name("v"));
        self.line(format_args!("{} = {expression};", declarator(&ty, &name)));
        self.alias(inst, name.clone(), Form::Plain);
        Ok(name)
    }

    pub fn define(&mut self, inst: &Inst, expression: impl fmt::Display) -> Result<()> {
        self.assign(inst, expression).map(drop)
    }
}

fn declarator(ty: &str, name: &str) -> String {
    format!("{ty}{}{name}", if ty.ends_with('*') { "" } else { " " })
}

/// Signatures and control flow.
impl Writer<'_, '_> {
    fn signature(&mut self, function: &Function, entry: Option<&Entry>) -> Result<String> {
        let parameters = function.parameters.iter().map(|parameter| self.parameter(parameter, entry.is_some()));
        let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
        let parameters = if parameters.is_empty() { "void" } else { &parameters };
        let Some(entry) = entry else {
            let name = format!("f{}", self.unit.names.len());
            self.unit.names.insert(function.def.id, name.clone());
            // The optimiser would put the address of a kernel's local array into a static function, and there PoCL
            // gives all groups the same array.
            let linkage = if self.unit.dialect == super::Dialect::Nvidia { "static " } else { "" };
            return Ok(format!("{linkage}{}({parameters})", declarator(&self.type_of(&function.def)?, &name)));
        };
        let offered = self.unit.dialect.sub_group_size();
        if let Some([wanted]) = entry.mode(ExecutionMode::SubgroupSize).filter(|wanted| *wanted != [offered]) {
            return refuse(format!("the kernel needs sub-groups of {wanted}, and this device's hold {offered}"));
        }
        let size = match entry.mode(ExecutionMode::LocalSize) {
            Some([x, y, z]) => format!("__attribute__((reqd_work_group_size({x}, {y}, {z}))) "),
            _ => String::new(),
        };
        Ok(format!("kernel {size}void {}({parameters})", kernel_name(&entry.name)))
    }

    fn parameter(&mut self, inst: &Inst, is_kernel: bool) -> Result<String> {
        let (name, ty) = (self.fresh_name("a"), self.type_of(inst)?);
        let has = |attribute| self.unit.module.has_attribute(inst.id, attribute);
        let (Type::Pointer(_, pointee), Some(space), true) = (self.ty(inst.ty), self.space_of(inst), is_kernel) else {
            self.alias(inst, name.clone(), Form::Plain);
            return Ok(declarator(&ty, &name));
        };
        if has(Attribute::ByVal) {
            self.alias(inst, format!("(({ty})&{name})"), Form::Plain);
            return Ok(declarator(&self.unit.value_type(pointee, None)?, &name));
        }
        let constness = if has(Attribute::NoWrite) && space == Space::Global { "const " } else { "" };
        let restriction = if has(Attribute::NoAlias) { "restrict " } else { "" };
        // Drivers align local memory for the declared element, and the kernel may use it as something wider.
        let element = match space {
            Space::Local => Number::of_size(self.alignment(inst.id, pointee).clamp(16, 128)),
            _ => self.unit.element(pointee),
        };
        self.define(inst, format_args!("({ty}){name}"))?;
        Ok(format!("{space} {constness}{element} *{restriction}{name}"))
    }

    /// A variable for the result of `inst`, which any part of the function can set.
    pub fn carrier(&mut self, inst: &Inst) -> Result<String> {
        let ty = if self.is_handle(inst.ty) { "uint".into() } else { self.type_of(inst)? };
        let name = self.fresh_name("p");
        self.declare(declarator(&ty, &name));
        Ok(name)
    }

    fn carry_phis(&mut self, block: &Block) -> Result<()> {
        for phi in block.phis().filter(|phi| phi.args.len() > 2) {
            let name = self.carrier(phi)?;
            self.carriers.insert(phi.id, name);
            phi.incoming()
                .for_each(|(value, from)| self.edges.entry((from, block.label)).or_default().push((phi.id, value)));
        }
        Ok(())
    }

    /// The statements that take the edge from block `from` to block `to`.
    fn jump(&mut self, from: Id, to: Id, may_fall_through: bool) -> Result<String> {
        let mut statements = Vec::new();
        for (phi, value) in self.edges.get(&(from, to)).cloned().unwrap_or_default() {
            let value = self.storable(value)?;
            statements.push(format!("{} = {value};", self.carriers[&phi]));
        }
        if !(may_fall_through && self.labels[&to] == self.labels[&from] + 1) {
            statements.push(format!("goto b{};", self.labels[&to]));
        }
        Ok(statements.join(" "))
    }

    fn last_jump(&mut self, from: Id, to: Id) -> Result<()> {
        let statements = self.jump(from, to, true)?;
        if !statements.is_empty() {
            self.line(statements);
        }
        Ok(())
    }

    fn switch(&mut self, inst: &Inst, here: Id) -> Result<()> {
        let (selector, number) = self.numeric(inst, 0)?;
        self.line(format_args!("switch ({selector}) {{"));
        let words = number.lane.bits().div_ceil(32) as usize;
        let mut seen = HashSet::new();
        for start in (2..inst.args.len()).step_by(words + 1) {
            let high = if words == 2 { inst.word(start + 1) } else { 0 };
            let bits = (u64::from(high) << 32 | u64::from(inst.word(start))) & (u64::MAX >> (64 - number.lane.bits()));
            let (Some(Arg::Id(target)), true) = (inst.args.get(start + words), seen.insert(bits)) else {
                invalid!("the cases of an OpSwitch repeat, or do not fit its selector");
            };
            let statements = self.jump(here, *target, false)?;
            self.line(format_args!("case {}: {statements}", literal(Scalar::Int(32 * words as u32), bits)));
            self.unit.check_size(&self.body)?;
        }
        self.line("}");
        self.last_jump(here, inst.arg(1))
    }

    fn call(&mut self, inst: &Inst) -> Result<()> {
        let arguments = inst.ids_from(1).map(|id| self.value(id).map(|value| value.text));
        let arguments = arguments.collect::<Result<Vec<_>>>()?.join(", ");
        let Some(name) = self.unit.names.get(&inst.arg(0)) else { invalid!("a constant expression calls a function") };
        let call = format!("{name}({arguments})");
        if self.ty(inst.ty) == Type::Void {
            self.line(format_args!("{call};"));
            return Ok(());
        }
        self.define(inst, call)
    }

    fn instruction(&mut self, inst: &Inst, here: Id, function: &Function) -> Result<()> {
        match inst.op {
            Op::Nop | Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {}
            _ if inst.id == Id::NONE => return self.statement(inst, here, function),
            Op::Phi
                if self.is_handle(inst.ty)
                    && let Some(number) = self.carriers.get(&inst.id).cloned() =>
            {
                self.choose(inst, &number)?
            }
            Op::Phi if self.carriers.contains_key(&inst.id) => self.define(inst, self.carriers[&inst.id].clone())?,
            Op::Phi | Op::CopyObject | Op::ExpectKHR => {
                let value = self.value(inst.arg(0))?;
                self.alias(inst, value.text, value.form);
            }
            Op::Undef => {
                let text = self.unit.constant(inst)?;
                self.alias(inst, text, Form::Plain);
            }
            _ => self.operation(inst)?,
        }
        Ok(())
    }

    fn statement(&mut self, inst: &Inst, here: Id, function: &Function) -> Result<()> {
        match inst.op {
            Op::Branch => self.last_jump(here, inst.arg(0))?,
            Op::BranchConditional => {
                let is_next = self.labels[&inst.arg(1)] == self.labels[&here] + 1;
                let (not, first, second) = if is_next { ("!", 2, 1) } else { ("", 1, 2) };
                let (condition, statements) = (self.value(inst.arg(0))?, self.jump(here, inst.arg(first), false)?);
                self.line(format_args!("if ({not}{condition}) {{ {statements} }}"));
                self.last_jump(here, inst.arg(second))?;
            }
            Op::Switch => self.switch(inst, here)?,
            Op::ReturnValue => {
                let value = self.value(inst.arg(0))?;
                self.line(format_args!("return {value};"));
            }
            Op::Return | Op::Unreachable if self.ty(function.def.ty) == Type::Void => self.line("return;"),
            Op::Unreachable => {
                let ty = self.type_of(&function.def)?;
                self.line(format_args!("{{ {}; return any_value; }}", declarator(&ty, "any_value")));
            }
            _ => self.operation(inst)?,
        }
        Ok(())
    }

    pub fn operation(&mut self, inst: &Inst) -> Result<()> {
        self.chosen(inst).or_else(|| self.tagged(inst)).unwrap_or_else(|| self.plain_operation(inst))
    }

    /// Offers `inst` to each family of instructions. One that does not know it returns `None`.
    pub fn plain_operation(&mut self, inst: &Inst) -> Result<()> {
        if inst.op == Op::FunctionCall {
            return self.call(inst);
        }
        let families =
            [Self::memory, Self::arithmetic, Self::composite, Self::library, Self::atomic, Self::group, Self::image];
        families
            .into_iter()
            .find_map(|family| family(self, inst))
            .unwrap_or_else(|| refuse("it has no equivalent there"))
    }
}
