//! Variables, pointers, loads and stores.

use rspirv::spirv::{Decoration, MemoryAccess, MemorySemantics, Op, StorageClass};

use super::function::{Form, Value, Writer};
use super::tagged::with_tag;
use super::types::{Number, storage};
use super::{Unit, refuse};
use crate::ir::{Id, Inst, Layout, Type};
use crate::{Result, Space};

/// An address, and how it is accessed.
pub(super) struct Place {
    /// A pointer of any type, which needs no parentheses.
    pub address: String,
    pub space: Space,
    pub align: u64,
    pub is_volatile: bool,
}

impl Place {
    pub fn new(address: String, space: Space, align: u64) -> Place {
        Place { address, space, align, is_volatile: false }
    }

    /// The place `offset` bytes on.
    pub fn at(&self, offset: u64) -> Place {
        let address = format!("(({} uchar *){} + {offset})", self.space, self.address);
        Place { address, align: self.align.min(1 << offset.trailing_zeros().min(31)), ..*self }
    }

    fn as_type(&self, ty: &str) -> String {
        format!("*({}{} {ty} *){}", if self.is_volatile { "volatile " } else { "" }, self.space, self.address)
    }
}

/// An access chain as a sum: a number of bytes, and indices that are each multiplied by a number of bytes.
pub(super) struct Chain {
    pub offset: u64,
    pub steps: Vec<(Id, u64)>,
}

impl Unit<'_> {
    /// Works out the access chain `inst`, whose base has the type `base`.
    pub(super) fn chain(&self, inst: &Inst, base: Id) -> Result<Chain> {
        let globals = &self.module.globals;
        let Type::Pointer(_, mut ty) = globals.ty(base) else { return refuse("its base is not a pointer") };
        let has_element = match inst.op {
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => true,
            Op::AccessChain | Op::InBoundsAccessChain => false,
            _ => return refuse("it is not an access chain"),
        };
        let mut chain = Chain { offset: 0, steps: Vec::new() };
        for (position, index) in inst.ids_from(1).enumerate() {
            let known = globals.bits(index).zip(globals.get(index)).map(|(bits, constant)| {
                let unused = 64 - 8 * globals.layout(constant.ty).size.clamp(1, 8);
                ((bits << unused) as i64 >> unused) as u64
            });
            match globals.ty(ty) {
                _ if has_element && position == 0 => {}
                Type::Array(item, _) | Type::Vector(item, _) => ty = item,
                _ => {
                    let Some((member, offset)) = known.and_then(|index| globals.part(ty, index)) else {
                        return refuse("an index names no member");
                    };
                    (ty, chain.offset) = (member, chain.offset.wrapping_add(offset));
                    continue;
                }
            }
            let stride = globals.layout(ty).size;
            match known {
                Some(index) => chain.offset = chain.offset.wrapping_add(index.wrapping_mul(stride)),
                None => chain.steps.push((index, stride)),
            }
        }
        Ok(chain)
    }
}

impl Writer<'_, '_> {
    pub fn memory(&mut self, inst: &Inst) -> Option<Result<()>> {
        Some(match inst.op {
            Op::Variable => self.variable(inst, "").and_then(|()| match inst.arg(1) {
                Id::NONE => Ok(()),
                initial => self.store(&Inst::effect(Op::Store, &[inst.id, initial])),
            }),
            Op::Load => self.load(inst),
            Op::Store => self.store(inst),
            Op::CopyMemory | Op::CopyMemorySized => self.copy(inst),
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.access_chain(inst)
            }
            Op::Bitcast if !matches!(self.ty(inst.ty), Type::Pointer(..)) => return None,
            Op::Bitcast
            | Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::GenericCastToPtrExplicit
            | Op::ConvertUToPtr => self.pointer_cast(inst),
            Op::ConvertPtrToU => self.value(inst.arg(0)).and_then(|it| self.define(inst, format_args!("(ulong){it}"))),
            Op::PtrDiff => self.pointer_difference(inst),
            Op::PtrEqual | Op::PtrNotEqual => self.pointer_equality(inst, [inst.arg(0), inst.arg(1)]),
            Op::IEqual | Op::INotEqual => {
                self.pointer_equality(inst, [self.addressed(inst.arg(0))?, self.addressed(inst.arg(1))?])
            }
            Op::GenericPtrMemSemantics => self.target(inst.arg(0)).and_then(|(_, space, _)| {
                let semantics = match space {
                    Space::Local => MemorySemantics::WORKGROUP_MEMORY,
                    _ => MemorySemantics::CROSS_WORKGROUP_MEMORY,
                };
                self.define(inst, semantics.bits())
            }),
            _ => return None,
        })
    }

    /// The alignment of the variable or parameter `id`, which points to a `pointee`.
    pub fn alignment(&self, id: Id, pointee: Id) -> u64 {
        let declared = self.unit.module.decoration(id, Decoration::Alignment).filter(|align| align.is_power_of_two());
        self.layout(pointee).align.max(declared.unwrap_or(1).into())
    }

    pub fn global_variable(&mut self, inst: &Inst) -> Result<()> {
        match self.unit.module.globals.variable_class(inst.id) {
            Some(StorageClass::Workgroup) => self.variable(inst, "local "),
            Some(StorageClass::Input) => self.built_in(inst),
            Some(StorageClass::UniformConstant | StorageClass::CrossWorkgroup) => {
                let table = self.unit.table(inst.id)?;
                let address = if self.is_tagged(inst.ty) { with_tag(&table, Space::Constant) } else { table };
                let text = format!("(({}){address})", self.type_of(inst)?);
                self.alias(inst, text, Form::Plain);
                Ok(())
            }
            _ => refuse("it uses a global variable in a storage class that kernels do not have"),
        }
    }

    fn variable(&mut self, inst: &Inst, qualifier: &str) -> Result<()> {
        let Type::Pointer(_, pointee) = self.ty(inst.ty) else { return refuse("a variable is not a pointer") };
        let (name, natural) = (self.fresh_name("m"), self.layout(pointee));
        let align = self.alignment(inst.id, pointee);
        if self.unit.as_number(pointee).is_some() && align == natural.align {
            self.declare(format!("{qualifier}{} {name}", self.unit.element(pointee)));
            self.alias(inst, format!("(&{name})"), Form::Variable(name));
        } else {
            self.declare(format!("{qualifier}{}", storage(&name, Layout { align, ..natural })?));
            let text = format!("(({}){name})", self.type_of(inst)?);
            self.alias(inst, text, Form::Plain);
        }
        Ok(())
    }

    /// The pointer `id`, its space and its pointee.
    pub fn target(&mut self, id: Id) -> Result<(Value, Space, Id)> {
        let pointer = self.value(id)?;
        match (self.ty(pointer.ty), pointer.space) {
            (Type::Pointer(_, pointee), Some(space)) => Ok((pointer, space, pointee)),
            (Type::Pointer(..), None) => refuse("the address space of its generic pointer cannot be worked out"),
            _ => refuse("its operand is not a pointer"),
        }
    }

    /// As [`Writer::target`], for a pointer that is written through.
    pub fn writable_target(&mut self, id: Id) -> Result<(Value, Space, Id)> {
        match self.target(id)? {
            (_, Space::Constant, _) => refuse("it writes to a program-scope variable, and those are read-only there"),
            target => Ok(target),
        }
    }

    /// The place that a pointer names, under the memory operands of `inst` at `index`.
    fn place(&self, (pointer, space, pointee): &(Value, Space, Id), inst: &Inst, index: usize) -> Place {
        let access = MemoryAccess::from_bits_retain(inst.word(index));
        let is_aligned = access.contains(MemoryAccess::ALIGNED);
        let align = if is_aligned { inst.word(index + 1).into() } else { self.layout(*pointee).align };
        Place {
            is_volatile: access.contains(MemoryAccess::VOLATILE),
            ..Place::new(pointer.text.clone(), *space, align)
        }
    }

    /// The value of type `ty` at `place`, as an expression that can be assigned to. A pointer points to `space`.
    fn content(&mut self, place: &Place, ty: Id, space: Option<Space>) -> Result<String> {
        let name = match self.ty(ty) {
            Type::Pointer(..) => {
                let space = space.unwrap_or(Space::Private);
                self.unit.aliasing(&format!("{space}_pointer"), &format!("{space} uchar *"), place.align)
            }
            Type::Array(..) | Type::Struct(_) => self.unit.block(Layout { align: place.align, ..self.layout(ty) })?,
            Type::Event => self.unit.aliasing("ulong", "ulong", place.align),
            _ => {
                self.unit.number(ty)?;
                return Ok(self.number_at(place, self.unit.element(ty)));
            }
        };
        Ok(place.as_type(&name))
    }

    fn number_at(&mut self, place: &Place, number: Number) -> String {
        let name = number.to_string();
        place.as_type(&self.unit.aliasing(&name, &name, place.align))
    }

    /// The lanes of a vector of three. C would touch a fourth, which may belong to something else.
    fn three_lanes(&mut self, place: &Place, ty: Id) -> Option<[String; 3]> {
        let lane = self.unit.as_number(ty).filter(|number| number.lanes == 3)?.lane_type();
        Some([0, 1, 2].map(|index| self.number_at(&place.at(index * u64::from(lane.lane.bits() / 8)), lane)))
    }

    /// The vector of bytes to move a scalar as, if it lies in a packed struct. rusticl ignores a scalar's low alignment.
    fn loose_bytes(&self, place: &Place, ty: Id) -> Option<Number> {
        let size = self.unit.module.scalar(ty)?.bits() / 8;
        (place.align < size.into()).then_some(Number { lanes: size, ..Number::of_size(1) })
    }

    /// Defines the result of `inst` as what is at `place`.
    pub fn read(&mut self, inst: &Inst, place: &Place) -> Result<()> {
        let ty = self.type_of(inst)?;
        if let Some([x, y, z]) = self.three_lanes(place, inst.ty) {
            return self.define(inst, format_args!("({ty})({x}, {y}, {z})"));
        }
        if let Some(bytes) = self.loose_bytes(place, inst.ty) {
            let content = self.number_at(place, bytes);
            return self.define(inst, format_args!("as_{ty}({content})"));
        }
        let content = self.content(place, inst.ty, self.space_of(inst))?;
        match self.ty(inst.ty) {
            Type::Pointer(StorageClass::Generic, _)
                if self.tags.is_none() && matches!(place.space, Space::Global | Space::Local) =>
            {
                refuse("a generic pointer is loaded from shared memory, so its address space is unknown")
            }
            Type::Pointer(..) => self.define(inst, format_args!("({ty}){content}")),
            Type::Array(..) | Type::Struct(_) => {
                let own = Place::new(format!("&{}", self.assign(inst, "{0}")?), Space::Private, place.align);
                self.move_block(&own, place, self.layout(inst.ty))
            }
            _ => self.define(inst, content),
        }
    }

    pub fn write(&mut self, place: &Place, value: &Value) -> Result<()> {
        if let Some([x, y, z]) = self.three_lanes(place, value.ty) {
            self.line(format_args!("{x} = {value}.x; {y} = {value}.y; {z} = {value}.z;"));
            return Ok(());
        }
        if let Some(bytes) = self.loose_bytes(place, value.ty) {
            let content = self.number_at(place, bytes);
            self.line(format_args!("{content} = as_{bytes}({value});"));
            return Ok(());
        }
        let content = self.content(place, value.ty, value.space)?;
        match self.ty(value.ty) {
            Type::Pointer(..) => {
                self.line(format_args!("{content} = ({} uchar *){value};", value.space.unwrap_or(Space::Private)));
            }
            Type::Array(..) | Type::Struct(_) => {
                let own = self.in_memory(value)?;
                self.move_block(place, &own, self.layout(value.ty))?;
            }
            _ => self.line(format_args!("{content} = {value};")),
        }
        Ok(())
    }

    /// A private copy of a struct or array value.
    pub fn in_memory(&mut self, value: &Value) -> Result<Place> {
        let (ty, name) = (self.unit.value_type(value.ty, None)?, self.fresh_name("t"));
        self.line(format_args!("{ty} {name} = {value};"));
        Ok(Place::new(format!("&{name}"), Space::Private, self.layout(value.ty).align))
    }

    fn move_block(&mut self, to: &Place, from: &Place, Layout { size, align }: Layout) -> Result<()> {
        if size > 0 {
            let ty = self.unit.block(Layout { size, align: align.min(to.align).min(from.align) })?;
            self.line(format_args!("{} = {};", to.as_type(&ty), from.as_type(&ty)));
        }
        Ok(())
    }

    fn load(&mut self, inst: &Inst) -> Result<()> {
        let pointer = self.value(inst.arg(0))?;
        match &pointer.form {
            Form::BuiltInVector(_) if self.unit.number(inst.ty)?.is_vector() => {
                self.alias(inst, pointer.text, pointer.form);
                Ok(())
            }
            Form::BuiltInVector(function) => self.define(inst, format_args!("{function}(0)")),
            Form::BuiltInScalar => self.define(inst, pointer),
            Form::Variable(name) if inst.word(1) & MemoryAccess::VOLATILE.bits() == 0 => self.define(inst, name),
            _ => {
                let target = self.target(inst.arg(0))?;
                self.read(inst, &self.place(&target, inst, 1))
            }
        }
    }

    fn store(&mut self, inst: &Inst) -> Result<()> {
        let (target, value) = (self.writable_target(inst.arg(0))?, self.value(inst.arg(1))?);
        let place = self.place(&target, inst, 2);
        match &target.0.form {
            Form::Variable(name) if !place.is_volatile => self.line(format_args!("{name} = {value};")),
            _ => self.write(&place, &value)?,
        }
        Ok(())
    }

    fn copy(&mut self, inst: &Inst) -> Result<()> {
        let (target, source) = (self.writable_target(inst.arg(0))?, self.target(inst.arg(1))?);
        let first = if inst.op == Op::CopyMemory { 2 } else { 3 };
        let second = first + 1 + usize::from(inst.word(first) & MemoryAccess::ALIGNED.bits() != 0);
        let to = self.place(&target, inst, first);
        let from = self.place(&source, inst, if second < inst.args.len() { second } else { first });
        let whole = (inst.op == Op::CopyMemory).then(|| self.layout(target.2).size);
        if let Some(size) = whole.or_else(|| self.unit.module.globals.bits(inst.arg(2))) {
            return self.move_block(&to, &from, Layout { size, align: 16 });
        }
        let size = self.value(inst.arg(2))?;
        let [to, from] = [to, from].map(|place| format!("(&{})[i]", place.as_type("uchar")));
        self.line(format_args!("for (ulong i = 0; i < {size}; i++) {to} = {from};"));
        Ok(())
    }

    fn access_chain(&mut self, inst: &Inst) -> Result<()> {
        let base = self.value(inst.arg(0))?;
        if let Form::BuiltInVector(function) = base.form {
            let lane = self.value(inst.arg(inst.args.len() - 1))?;
            self.alias(inst, format!("{function}({lane})"), Form::BuiltInScalar);
            return Ok(());
        }
        let Type::Pointer(_, pointee) = self.ty(inst.ty) else { return refuse("its result is not a pointer") };
        let (Chain { offset, steps }, ty) = (self.unit.chain(inst, base.ty)?, self.type_of(inst)?);
        let element = if self.unit.as_number(pointee).is_some() { self.layout(pointee).size } else { 1 };
        let in_elements = steps.iter().map(|(_, stride)| stride).chain([&offset]).all(|bytes| bytes % element == 0);
        let unit = if in_elements { element } else { 1 };
        let mut sum = match (in_elements, base.ty == inst.ty && base.text != "0") {
            (true, true) => base.text,
            (true, false) => format!("({ty}){base}"),
            (false, _) => format!("({} uchar *){base}", base.space.unwrap_or(Space::Private)),
        };
        for (index, stride) in steps {
            let index = self.value(index)?;
            let number = self.unit.number(index.ty)?;
            sum += &format!(" + {}", number.signed().reinterpret(number, &index.text));
            if stride != unit {
                sum += &format!(" * {}l", stride / unit);
            }
        }
        if offset != 0 {
            sum += &format!(" + {}l", offset as i64 / unit as i64);
        }
        self.define(inst, if in_elements { sum } else { format!("({ty})({sum})") })
    }

    fn pointer_cast(&mut self, inst: &Inst) -> Result<()> {
        let (source, ty) = (self.value(inst.arg(0))?, self.type_of(inst)?);
        if matches!(source.form, Form::BuiltInVector(_) | Form::BuiltInScalar) && source.space.is_none() {
            self.alias(inst, source.text, source.form);
            return Ok(());
        }
        match self.unit.as_number(source.ty) {
            Some(number) if number.is_vector() => self.define(inst, format_args!("({ty})as_ulong({source})")),
            Some(_) => self.define(inst, format_args!("({ty})(ulong){source}")),
            None if source.space == self.space_of(inst) => self.define(inst, format_args!("({ty}){source}")),
            None if source.text == "0" => self.define(inst, "0"),
            None if source.space.is_none() || source.space == Some(Space::Constant) => {
                refuse("the address space of its generic pointer cannot be worked out")
            }
            None => self.define(inst, "0"),
        }
    }

    fn pointer_difference(&mut self, inst: &Inst) -> Result<()> {
        let (a, b) = (self.value(inst.arg(0))?, self.value(inst.arg(1))?);
        let Type::Pointer(_, pointee) = self.ty(a.ty) else { return refuse("its operand is not a pointer") };
        self.define(inst, format_args!("(long)((ulong){a} - (ulong){b}) / {}l", self.layout(pointee).size.max(1)))
    }

    /// The pointer whose whole address `id` is, which is how llvm-spirv compares pointers.
    fn addressed(&self, id: Id) -> Option<Id> {
        self.defs
            .get(&id)
            .filter(|def| def.op == Op::ConvertPtrToU && self.layout(def.ty).size == 8)
            .map(|def| def.arg(0))
    }

    /// Compares pointers as pointers: null need not be the address zero in local or private memory.
    fn pointer_equality(&mut self, inst: &Inst, [a, b]: [Id; 2]) -> Result<()> {
        let (a, b) = (self.value(a)?, self.value(b)?);
        let operator = if matches!(inst.op, Op::PtrEqual | Op::IEqual) { "==" } else { "!=" };
        let ty = match (a.space.filter(|_| a.text != "0"), b.space.filter(|_| b.text != "0")) {
            (Some(one), Some(other)) if one != other => "ulong".into(),
            (one, other) => format!("{} uchar *", one.or(other).unwrap_or(Space::Private)),
        };
        self.define(inst, format_args!("({ty}){a} {operator} ({ty}){b}"))
    }
}
