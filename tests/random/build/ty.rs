//! The types of generated expressions.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Int {
    pub name: &'static str,
    pub bits: u32,
}

pub const U8: Int = Int { name: "u8", bits: 8 };
pub const I32: Int = Int { name: "i32", bits: 32 };
pub const U32: Int = Int { name: "u32", bits: 32 };
pub const U64: Int = Int { name: "u64", bits: 64 };
pub const USIZE: Int = Int { name: "usize", bits: 64 };
pub const INTS: [Int; 10] = [
    U8,
    I32,
    U32,
    U64,
    USIZE,
    Int { name: "i8", bits: 8 },
    Int { name: "u16", bits: 16 },
    Int { name: "i16", bits: 16 },
    Int { name: "i64", bits: 64 },
    Int { name: "isize", bits: 64 },
];

impl Int {
    pub fn is_signed(self) -> bool {
        self.name.starts_with('i')
    }

    pub fn min(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }
}

#[derive(Clone, PartialEq)]
pub enum Ty {
    Int(Int),
    Float(&'static str),
    Bool,
    Tuple(Box<Ty>, Box<Ty>),
    Array(Box<Ty>, usize),
    Option(Box<Ty>),
    /// The generic struct among the fixtures.
    Pair(Box<Ty>),
    /// Their enum.
    Shape,
}

pub const F32: Ty = Ty::Float("f32");
pub const INDEX: Ty = Ty::Int(USIZE);

impl Ty {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(Int { name, .. }) | Self::Float(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Tuple(a, b) => write!(f, "({a}, {b})"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Pair(inner) => write!(f, "Pair<{inner}>"),
            Self::Shape => f.write_str("Shape"),
        }
    }
}
