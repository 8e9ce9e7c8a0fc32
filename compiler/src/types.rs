//! The types of data that cross between the host and a device.

use std::any::TypeId;
use std::sync::Arc;

/// A number or a truth value. `usize` and `isize` are the 64-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The size in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The unsigned integer of `size` bytes.
    pub const fn unsigned_of(size: usize) -> Self {
        match size {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    pub(crate) const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    pub(crate) const fn unsigned(self) -> Self {
        Self::unsigned_of(self.size())
    }

    pub(crate) const fn signed(self) -> Self {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    pub(crate) const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is a float that devices compute with; `f16` is only stored.
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) const fn is_integer(self) -> bool {
        !matches!(self, Self::Bool | Self::F16 | Self::F32 | Self::F64)
    }

    /// The least value of an integer or `bool`.
    pub(crate) const fn min(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer or `bool`.
    pub(crate) const fn max(self) -> i128 {
        match self {
            Self::Bool => 1,
            _ => self.min() + (1 << self.bits()) - 1,
        }
    }

    /// The bits of `number`, wrapped to this width.
    pub(crate) const fn wrap(self, number: i128) -> u64 {
        number as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The integer that `bits` stand for.
    pub(crate) const fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((bits << unused) as i64 >> unused) as i128 } else { bits as i128 }
    }

    /// The float that `bits` stand for.
    pub(crate) fn float(self, bits: u64) -> f64 {
        if self == Self::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of `number`, rounded to this float type.
    pub(crate) fn float_bits(self, number: f64) -> u64 {
        if self == Self::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
    }
}

/// The names in a struct or enum. A struct has one variant.
#[derive(Debug)]
pub struct Declaration {
    /// The type's name.
    pub name: &'static str,
    /// Whether it is an enum.
    pub is_enum: bool,
    /// Which of `clone`, `eq`, `partial_cmp` and `cmp` are derived, and so work field by field.
    pub derived: &'static [&'static str],
    /// The methods of its inherent impls that are not marked, which hide those of traits.
    pub unmarked: &'static [&'static str],
    /// The variants, in the order of the source.
    pub variants: &'static [Variant],
}

/// The names in one variant.
#[derive(Debug)]
pub struct Variant {
    /// The variant's name.
    pub name: &'static str,
    /// What `as` gives, and what memory holds.
    pub discriminant: i128,
    /// The fields' names; those of a tuple variant are numbers.
    pub fields: &'static [&'static str],
}

/// One instance of a struct or enum.
#[derive(Clone, Copy, Debug)]
pub struct Nominal {
    /// Its names.
    pub declaration: &'static Declaration,
    /// Its identity, by which trait impls are found. Std's own types need none.
    pub id: Option<TypeId>,
}

impl PartialEq for Nominal {
    /// Rustc has checked that values which meet have one type, so the name only guards against our own mistakes.
    fn eq(&self, other: &Self) -> bool {
        self.declaration.name == other.declaration.name && self.id.is_some() == other.id.is_some()
    }
}

macro_rules! std_types {
    ($($constant:ident = $name:ident, $is_enum:literal { $($variant:ident($($field:literal),*) = $tag:literal),* })*) => {
        impl Nominal {$(
            #[doc = concat!("Std's `", stringify!($name), "`.")]
            pub const $constant: Self = Self {
                declaration: &Declaration {
                    name: stringify!($name),
                    is_enum: $is_enum,
                    derived: &["clone", "eq", "partial_cmp", "cmp"],
                    unmarked: &[],
                    variants: &[$(Variant { name: stringify!($variant), discriminant: $tag, fields: &[$($field),*] }),*],
                },
                id: None,
            };
        )*}
    };
}

std_types! {
    OPTION = Option, true { None() = 0, Some("0") = 1 }
    RESULT = Result, true { Ok("0") = 0, Err("0") = 1 }
    ORDERING = Ordering, true { Less() = -1, Equal() = 0, Greater() = 1 }
    RANGE = Range, false { Range("start", "end") = 0 }
}

/// A field and its place in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Bytes from the start of the value.
    pub offset: usize,
    /// The field's type.
    pub ty: Type,
}

/// A tuple, struct or enum.
#[derive(Debug, PartialEq)]
pub struct Record {
    /// `None` for a tuple.
    pub nominal: Option<Nominal>,
    /// The size in bytes, with padding.
    pub size: usize,
    /// The integer at offset 0 that tells an enum's variant, where a `repr` fixes one.
    pub tag: Option<Scalar>,
    /// The fields of each variant.
    pub variants: Vec<Vec<Field>>,
}

impl Record {
    pub(crate) fn is_enum(&self) -> bool {
        self.nominal.is_some_and(|nominal| nominal.declaration.is_enum)
    }
}

/// The type of a capture, a constant or a buffer's element.
///
/// Outside memory, a value travels as its *leaves*: one word for each scalar, in order. An enum's leaves are the
/// position of its variant and then the leaves of every variant, with zeros for those it is not.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// One scalar.
    Scalar(Scalar),
    /// An array and its length.
    Array(Arc<Type>, usize),
    /// A tuple, struct or enum.
    Record(Arc<Record>),
}

impl Type {
    /// The size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Array(element, len) => element.size() * len,
            Self::Record(record) => record.size,
        }
    }

    /// The type of each leaf.
    pub fn leaves(&self) -> Vec<Scalar> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            Self::Array(element, len) => element.leaves().repeat(*len),
            Self::Record(record) => {
                let fields = record.variants.iter().flatten().flat_map(|field| field.ty.leaves());
                record.is_enum().then_some(Scalar::U32).into_iter().chain(fields).collect()
            }
        }
    }

    /// The scalar whose alignment is this type's.
    pub(crate) fn widest_scalar(&self) -> Scalar {
        match self {
            Self::Scalar(_) => self.stored_scalar(),
            Self::Array(element, _) => element.widest_scalar(),
            Self::Record(record) => {
                let fields = record.variants.iter().flatten().map(|field| field.ty.widest_scalar());
                Scalar::unsigned_of(fields.chain(record.tag).map(Scalar::size).max().unwrap_or(1))
            }
        }
    }

    /// The scalar that this type is an array of: bytes for all but numbers.
    pub(crate) fn stored_scalar(&self) -> Scalar {
        match self {
            Self::Scalar(Scalar::Bool) | Self::Record(_) => Scalar::U8,
            Self::Scalar(scalar) => *scalar,
            Self::Array(element, _) => element.stored_scalar(),
        }
    }

    /// Whether `test` holds for this type or one inside it.
    pub(crate) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Scalar(_) => false,
                Self::Array(element, _) => element.contains(test),
                Self::Record(record) => record.variants.iter().flatten().any(|field| field.ty.contains(test)),
            }
    }

    /// Whether racing writes could leave bits that are no value: a tag from one write beside fields from another.
    pub(crate) fn can_tear(&self) -> bool {
        self.contains(&|ty| matches!(ty, Self::Record(r) if r.is_enum() && r.variants.iter().any(|v| !v.is_empty())))
    }

    /// The name of an enum in this type whose layout Rust does not tell.
    pub(crate) fn without_layout(&self) -> Option<&'static str> {
        match self {
            Self::Scalar(_) => None,
            Self::Array(element, _) => element.without_layout(),
            Self::Record(record) if record.is_enum() && record.tag.is_none() => {
                record.nominal.map(|nominal| nominal.declaration.name)
            }
            Self::Record(record) => record.variants.iter().flatten().find_map(|field| field.ty.without_layout()),
        }
    }
}
