//! What a module's kernels take, and what it imports.

use std::collections::HashMap;
use std::fmt;

use rspirv::spirv::{AccessQualifier, Dim, ExecutionMode, FunctionParameterAttribute as Attribute, StorageClass};

use crate::ir::{Entry, Id, Inst, Module, Type};
use crate::usage::Usage;
use crate::{Error, Result};

/// A number or a truth value. SPIR-V's integers have no sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// A truth value.
    Bool,
    /// An integer of this many bits.
    Int(u32),
    /// A float of this many bits.
    Float(u32),
}

impl Scalar {
    /// The width in bits, as stored.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 8,
            Scalar::Int(bits) | Scalar::Float(bits) => bits,
        }
    }

    /// The words of a literal of this type.
    pub(crate) fn literal(self, bits: u64) -> impl Iterator<Item = u32> {
        let bits = bits & (u64::MAX >> (64 - self.bits().clamp(1, 64)));
        [bits as u32, (bits >> 32) as u32].into_iter().take(self.bits().div_ceil(32) as usize)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Bool => f.write_str("bool"),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Float(bits) => write!(f, "f{bits}"),
        }
    }
}

/// The type of a value or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// One number.
    Scalar(Scalar),
    /// A vector with this many lanes. Three lanes take the room of four.
    Vector(Scalar, u32),
    /// A struct or an array of this many bytes.
    Aggregate(u64),
    /// A type of unknown size, such as `void`.
    Opaque,
}

impl DataType {
    /// The size in bytes, where it is known.
    pub fn size(self) -> Option<u64> {
        match self {
            DataType::Scalar(scalar) => Some(u64::from(scalar.bits() / 8)),
            DataType::Vector(lane, lanes) => Some(u64::from(lane.bits() / 8) * u64::from(lanes).next_power_of_two()),
            DataType::Aggregate(size) => Some(size),
            DataType::Opaque => None,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DataType::Scalar(scalar) => write!(f, "{scalar}"),
            DataType::Vector(lane, lanes) => write!(f, "{lane}x{lanes}"),
            DataType::Aggregate(size) => write!(f, "struct of {size} bytes"),
            DataType::Opaque => f.write_str("void"),
        }
    }
}

/// Where a pointer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// One work-item's memory.
    Private,
    /// One work-group's memory.
    Local,
    /// A buffer.
    Global,
    /// A read-only buffer or table.
    Constant,
}

impl Space {
    /// The space of a storage class. Generic pointers and built-in variables have none.
    pub(crate) fn of(class: StorageClass) -> Option<Space> {
        match class {
            StorageClass::Function => Some(Space::Private),
            StorageClass::Workgroup => Some(Space::Local),
            StorageClass::CrossWorkgroup => Some(Space::Global),
            StorageClass::UniformConstant => Some(Space::Constant),
            _ => None,
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Space::Private => "private",
            Space::Local => "local",
            Space::Global => "global",
            Space::Constant => "constant",
        })
    }
}

/// What a kernel may do to an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It only reads.
    Read,
    /// It only writes.
    Write,
    /// It does both.
    ReadWrite,
}

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageShape {
    /// `image2d_t`.
    Flat,
    /// `image3d_t`.
    Volume,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterKind {
    /// A scalar, vector or struct, by value.
    Value(DataType),
    /// A pointer to global, constant or local memory.
    Pointer {
        /// The memory that it points to.
        space: Space,
        /// The type that it points to.
        element: DataType,
        /// The alignment in bytes that the kernel relies on, which a cast can raise above that of `element`.
        align: u64,
        /// Whether the kernel has code that writes through it. A pointer that is kept in a struct is not followed.
        is_written: bool,
    },
    /// An image.
    Image(ImageShape, Access),
    /// A sampler.
    Sampler,
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ParameterKind::Value(ty) => write!(f, "{ty}"),
            ParameterKind::Pointer { space, element, .. } => write!(f, "{space} pointer to {element}"),
            ParameterKind::Image(shape, access) => {
                let access = match access {
                    Access::Read => "read-only",
                    Access::Write => "write-only",
                    Access::ReadWrite => "read-write",
                };
                write!(f, "{access} {}-D image", if *shape == ImageShape::Flat { 2 } else { 3 })
            }
            ParameterKind::Sampler => f.write_str("sampler"),
        }
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name in the source, if the compiler kept that.
    pub name: Option<String>,
    /// What it takes.
    pub kind: ParameterKind,
}

/// A kernel's signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The entry point's name.
    pub name: String,
    /// The parameters in order.
    pub parameters: Vec<Parameter>,
    /// The only work-group size that it may run with, first OpenCL dimension first.
    pub required_group_size: Option<[u32; 3]>,
    /// The only sub-group size that it may run with.
    pub required_sub_group_size: Option<u32>,
}

/// A function or variable that the module uses and does not define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// The symbol.
    pub name: String,
    /// The storage class of each parameter that is a pointer, in order.
    pub pointers: Vec<StorageClass>,
}

impl Module {
    /// The names of the kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.name)
    }

    /// The signature of every kernel.
    ///
    /// # Errors
    /// Fails if a kernel has a parameter that no argument fits, such as a pipe.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let usages = self.pointer_usage();
        self.entries.iter().map(|entry| self.reflect(entry, &usages)).collect()
    }

    /// The signature of the kernel `name`.
    ///
    /// # Errors
    /// Fails if there is no such kernel, and as [`Module::kernels`] does.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.reflect(self.entry(name)?, &self.pointer_usage())
    }

    /// What the module imports, built-in variables aside.
    pub fn imports(&self) -> Vec<Import> {
        let imports = self.linkage.keys().filter_map(|id| {
            let parameters = self.functions.get(id).into_iter().flat_map(|function| &function.parameters);
            let pointers = parameters.filter_map(|parameter| match self.globals.ty(parameter.ty) {
                Type::Pointer(class, _) => Some(class),
                _ => None,
            });
            Some(Import { name: self.import_name(*id)?.into(), pointers: pointers.collect() })
        });
        imports.collect()
    }

    fn reflect(&self, entry: &Entry, usages: &HashMap<Id, Usage>) -> Result<Kernel> {
        let parameters = self.functions[&entry.function].parameters.iter().enumerate().map(|(index, parameter)| {
            let kind = self
                .parameter_kind(parameter, usages.get(&parameter.id).copied().unwrap_or_default())
                .ok_or_else(|| {
                    let ty = self.globals.get(parameter.ty).map(Inst::name).unwrap_or_default();
                    Error::Unsupported(format!("no argument fits parameter {index} of `{}` ({ty})", entry.name))
                })?;
            Ok(Parameter { name: self.names.get(&parameter.id).cloned(), kind })
        });
        Ok(Kernel {
            name: entry.name.clone(),
            parameters: parameters.collect::<Result<_>>()?,
            required_group_size: entry.mode(ExecutionMode::LocalSize).and_then(|size| size.try_into().ok()),
            required_sub_group_size: entry.mode(ExecutionMode::SubgroupSize).and_then(|size| size.first().copied()),
        })
    }

    fn parameter_kind(&self, parameter: &Inst, usage: Usage) -> Option<ParameterKind> {
        Some(match self.globals.ty(parameter.ty) {
            Type::Pointer(StorageClass::Function, pointee) if self.has_attribute(parameter.id, Attribute::ByVal) => {
                ParameterKind::Value(self.data_type(pointee))
            }
            Type::Pointer(class, pointee) => {
                let space = Space::of(class).filter(|space| *space != Space::Private)?;
                // Bytes stand for `void`, and since LLVM 17 for any type that llvm-spirv could not work out.
                let is_unknown = self.globals.ty(pointee) == Type::Int(8) && !usage.has_bytes;
                let element = if is_unknown { DataType::Opaque } else { self.data_type(pointee) };
                let align = self.globals.layout(pointee).align.max(usage.align.into());
                ParameterKind::Pointer { space, element, align, is_written: usage.is_written }
            }
            Type::Image(image) => {
                let shape = match (Dim::from_u32(image.word(1))?, image.word(2), image.word(3)) {
                    (Dim::Dim2D, 0, 0) => ImageShape::Flat,
                    (Dim::Dim3D, 0, 0) => ImageShape::Volume,
                    _ => return None,
                };
                ParameterKind::Image(shape, image_access(image))
            }
            Type::Sampler => ParameterKind::Sampler,
            Type::Int(_) | Type::Float(_) | Type::Vector(..) | Type::Struct(_) => {
                ParameterKind::Value(self.data_type(parameter.ty))
            }
            _ => return None,
        })
    }

    pub(crate) fn scalar(&self, ty: Id) -> Option<Scalar> {
        match self.globals.ty(ty) {
            Type::Bool => Some(Scalar::Bool),
            Type::Int(bits) => Some(Scalar::Int(bits)),
            Type::Float(bits) => Some(Scalar::Float(bits)),
            _ => None,
        }
    }

    pub(crate) fn data_type(&self, ty: Id) -> DataType {
        match self.globals.ty(ty) {
            Type::Vector(lane, lanes) => self.scalar(lane).map_or(DataType::Opaque, |it| DataType::Vector(it, lanes)),
            Type::Array(..) | Type::Struct(_) => DataType::Aggregate(self.globals.layout(ty).size),
            _ => self.scalar(ty).map_or(DataType::Opaque, DataType::Scalar),
        }
    }
}

/// The access qualifier of an `OpTypeImage`.
pub(crate) fn image_access(image: &Inst) -> Access {
    match AccessQualifier::from_u32(image.word(7)) {
        Some(AccessQualifier::WriteOnly) => Access::Write,
        Some(AccessQualifier::ReadWrite) => Access::ReadWrite,
        _ => Access::Read,
    }
}
