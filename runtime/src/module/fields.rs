//! Compares the numbers in a struct with those in a Rust type.

use std::fmt;

use falx_compiler::types::{self, Type};
use falx_spirv::{Field, MAX_FIELDS, Scalar};

/// What a Rust type has at one offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Number(Scalar),
    /// The middle of a number.
    Part(Scalar),
    Padding,
    /// Bytes of no certain type: those of a byte array, an enum's fields, an `f16` or a [`Plain`](crate::Plain).
    Bytes,
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(scalar) => write!(f, "{scalar}"),
            Self::Part(scalar) => write!(f, "part of an {scalar}"),
            Self::Padding => f.write_str("padding"),
            Self::Bytes => f.write_str("bytes"),
        }
    }
}

/// The first of `fields`, which repeat every `size` bytes, where `given` has something else. The smaller type is repeated
/// to fill the larger.
pub(super) fn first_difference(fields: &[Field], size: u64, given: &Type) -> Option<(Field, Content)> {
    let given_size = given.size() as u64;
    if fields.is_empty() || given_size == 0 || is_byte(given) {
        return None;
    }
    let starts = (0..given_size.div_ceil(size)).map(|index| index * size);
    let repeated =
        starts.flat_map(|start| fields.iter().map(move |field| Field { offset: start + field.offset, ..*field }));
    repeated
        .take(MAX_FIELDS)
        .map(|field| (field, content(given, (field.offset % given_size) as usize)))
        .find(|(field, found)| ![Content::Bytes, Content::Number(field.ty)].contains(found))
}

fn is_byte(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(types::Scalar::U8 | types::Scalar::I8))
}

fn content(ty: &Type, offset: usize) -> Content {
    match ty {
        Type::Scalar(types::Scalar::F16) => Content::Bytes,
        Type::Scalar(scalar) => {
            let is_float = matches!(scalar, types::Scalar::F32 | types::Scalar::F64);
            let number = (if is_float { Scalar::Float } else { Scalar::Int })(8 * scalar.size() as u32);
            if offset == 0 { Content::Number(number) } else { Content::Part(number) }
        }
        Type::Array(element, _) if is_byte(element) => Content::Bytes,
        Type::Array(element, _) => content(element, offset % element.size()),
        Type::Record(record) => match (record.tag, record.nominal.map(|nominal| nominal.declaration)) {
            (Some(tag), _) if offset < tag.size() => content(&Type::Scalar(tag), offset),
            (_, Some(declared)) if declared.is_enum || declared.variants[0].fields == [crate::kernel::PLAIN_FIELD] => {
                Content::Bytes
            }
            _ => {
                let mut fields = record.variants.iter().flatten();
                let field = fields.find(|field| (field.offset..field.offset + field.ty.size()).contains(&offset));
                field.map_or(Content::Padding, |field| content(&field.ty, offset - field.offset))
            }
        },
    }
}
