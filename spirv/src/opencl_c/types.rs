//! The names of types in the C.

use std::fmt;

use rspirv::spirv::Dim;

use super::{Unit, refuse};
use crate::ir::{Id, Layout, Type};
use crate::reflect::image_access;
use crate::{Access, DataType, Error, Result, Scalar, Space};

/// The largest struct or array.
const MAX_OBJECT_BYTES: usize = 1 << 30;

/// A scalar or vector type of OpenCL C. A vector of truth values is a `char` mask, as comparisons give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    pub lane: Scalar,
    pub lanes: u32,
    pub is_signed: bool,
}

impl Number {
    pub const fn scalar(lane: Scalar) -> Number {
        Number { lane, lanes: 1, is_signed: false }
    }

    pub fn signed(self) -> Number {
        Number { is_signed: self.is_int(), ..self }
    }

    pub fn with_lane(self, lane: Scalar) -> Number {
        Number { lane, is_signed: false, ..self }
    }

    /// The type of one lane.
    pub fn lane_type(self) -> Number {
        Number {
            lanes: 1,
            ..if self.lane == Scalar::Bool && self.is_vector() { self.as_bits().signed() } else { self }
        }
    }

    /// The unsigned integers of the same width.
    pub fn as_bits(self) -> Number {
        self.with_lane(Scalar::Int(self.lane.bits()))
    }

    pub fn is_int(self) -> bool {
        matches!(self.lane, Scalar::Int(_))
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// `value`, which has the same size, with its bits taken as this type.
    pub fn reinterpret(self, from: Number, value: &str) -> String {
        match (from, self) {
            _ if from == self => value.into(),
            _ if from.is_int() && self.is_int() && from.lanes == 1 && self.lanes == 1 => format!("({self}){value}"),
            _ => format!("as_{self}({value})"),
        }
    }

    /// `value` converted to this type, lane by lane.
    pub fn convert(self, value: &str) -> String {
        if self.is_vector() { format!("convert_{self}({value})") } else { format!("({self})({value})") }
    }

    /// The unsigned type of `bytes` bytes, a power of two up to 128.
    pub fn of_size(bytes: u64) -> Number {
        match bytes {
            ..=8 => Number::scalar(Scalar::Int(8 * bytes as u32)),
            9..=64 => Number { lanes: bytes as u32 / 4, ..Number::scalar(Scalar::Int(32)) },
            _ => Number { lanes: 16, ..Number::scalar(Scalar::Int(64)) },
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.lane {
            Scalar::Bool if !self.is_vector() => "bool",
            Scalar::Bool | Scalar::Int(8) => "char",
            Scalar::Int(16) => "short",
            Scalar::Int(32) => "int",
            Scalar::Int(_) => "long",
            Scalar::Float(16) => "half",
            Scalar::Float(32) => "float",
            Scalar::Float(_) => "double",
        };
        write!(f, "{}{name}", if self.is_int() && !self.is_signed { "u" } else { "" })?;
        if self.is_vector() { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}

/// Declares `name` as an array that has at least this size and alignment.
pub(super) fn storage(name: &str, Layout { size, align }: Layout) -> Result<String> {
    if size > MAX_OBJECT_BYTES as u64 {
        return Err(Error::TooLarge { what: "the bytes of one struct or array", limit: MAX_OBJECT_BYTES });
    }
    if !align.is_power_of_two() {
        return refuse(format!("the alignment {align} is not a power of two"));
    }
    let unit = align.min(128);
    let aligned = if align > unit { format!(" __attribute__((aligned({align})))") } else { String::new() };
    Ok(format!("{} {name}[{}]{aligned}", Number::of_size(unit), size.div_ceil(unit).max(1)))
}

impl Unit<'_> {
    pub(super) fn as_number(&self, ty: Id) -> Option<Number> {
        match self.module.data_type(ty) {
            DataType::Scalar(lane) => Some(Number::scalar(lane)),
            DataType::Vector(lane, lanes) => Some(Number { lanes, ..Number::scalar(lane) }),
            _ => None,
        }
    }

    pub(super) fn number(&self, ty: Id) -> Result<Number> {
        self.as_number(ty).map_or_else(|| refuse("it is given something other than a scalar or vector"), Ok)
    }

    /// What a pointer to `ty` points to in the C: the same number, or else bytes.
    pub(super) fn element(&self, ty: Id) -> Number {
        match self.as_number(ty) {
            Some(number) if number == Number::scalar(Scalar::Bool) => number.as_bits(),
            Some(number) if number.lane == Scalar::Float(16) && !self.has_half => number.as_bits(),
            Some(number) => number,
            None => Number::scalar(Scalar::Int(8)),
        }
    }

    /// The type of a value; `space` is where it points, if it is a pointer.
    pub(super) fn value_type(&mut self, ty: Id, space: Option<Space>) -> Result<String> {
        Ok(match self.module.globals.ty(ty) {
            Type::Void => "void".into(),
            Type::Pointer(_, pointee) => format!("{} {} *", space.unwrap_or(Space::Private), self.element(pointee)),
            Type::Array(..) | Type::Struct(_) => self.block(self.module.globals.layout(ty))?,
            // Copies between global and local memory are done at once, so an event says nothing.
            Type::Event => "ulong".into(),
            Type::Sampler => "sampler_t".into(),
            Type::Image(image) => {
                let access = match image_access(image) {
                    Access::Read => "read_only",
                    Access::Write => "write_only",
                    Access::ReadWrite => return refuse("an image is both read and written"),
                };
                format!("{access} image{}d_t", self.image_dimensions(ty)?)
            }
            Type::SampledImage(_) | Type::Other => {
                return refuse(format!(
                    "there is no {}",
                    self.module.globals.get(ty).map(|it| it.name()).unwrap_or_default()
                ));
            }
            _ => self.number(ty)?.to_string(),
        })
    }

    pub(super) fn image_dimensions(&self, ty: Id) -> Result<u32> {
        let Type::Image(image) = self.module.globals.ty(ty) else { return refuse("its operand is not an image") };
        match (Dim::from_u32(image.word(1)), image.word(2), image.word(3)) {
            (Some(Dim::Dim2D), 0, 0) => Ok(2),
            (Some(Dim::Dim3D), 0, 0) => Ok(3),
            _ => refuse("only plain 2-D and 3-D images are handled"),
        }
    }

    /// A struct type of exactly `layout.size` bytes, aligned to at most `layout.align`.
    pub(super) fn block(&mut self, Layout { size, align }: Layout) -> Result<String> {
        let align = align.min(1 << size.trailing_zeros().min(7));
        let member = storage("words", Layout { size, align })?;
        let declaration = |name: &str| format!("typedef struct __attribute__((may_alias)) {{ {member}; }} {name};");
        Ok(self.declare(format!("bytes{size}_a{align}"), declaration))
    }

    /// A name for `ty` that may alias every other type and has the alignment `align`.
    pub(super) fn aliasing(&mut self, stem: &str, ty: &str, align: u64) -> String {
        let declaration = |name: &str| format!("typedef {ty} {name} __attribute__((may_alias, aligned({align})));");
        self.declare(format!("{stem}_a{align}"), declaration)
    }
}
