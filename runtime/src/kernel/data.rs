//! The types that devices can hold.

use std::alloc::Layout;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use falx_compiler::failure::Words;
use falx_compiler::types::{Declaration, Field, Nominal, Record, Scalar, Type};
use half::f16;
use smallvec::SmallVec;

/// The leaves of values, one to a word.
pub type Leaves = SmallVec<[u64; 8]>;

/// Plain data: a type that can be a buffer's element, a capture, or the result of a reduction.
///
/// Numbers, `bool`, [`half::f16`], and arrays, tuples and `Option`s of such types have it. Derive it for a struct or an
/// enum of your own, and wrap another crate's type in [`Plain`]. An enum needs a `#[repr]` to be a buffer's element.
///
/// ```
/// #[derive(Clone, Copy, falx::DeviceCopy)]
/// #[repr(u8)]
/// enum Shape {
///     Circle { radius: f32 },
///     Square(f32),
/// }
/// ```
///
/// # Safety
/// Do not implement it by hand: the hidden items must describe the type exactly.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot go to a device",
    label = "not plain data",
    note = "derive `DeviceCopy` for a struct or enum; references and pointers mean nothing on a device"
)]
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {
    /// Whether all-zero bytes are a valid value.
    const ZEROABLE: bool;
    #[doc(hidden)]
    const LEAVES: usize;
    /// Whether Rust tells how it lies in memory.
    #[doc(hidden)]
    const HAS_LAYOUT: bool = true;
    #[doc(hidden)]
    fn device_type() -> Type;
    #[doc(hidden)]
    fn write_leaves(&self, out: &mut Leaves);
    /// Gives a valid value whatever the words are.
    #[doc(hidden)]
    fn read_leaves(words: &mut Words<'_>) -> Self;
}

/// A struct or an enum whose names a device knows.
#[diagnostic::on_unimplemented(
    message = "device code does not know the type `{Self}`",
    note = "add `#[derive(DeviceCopy)]` to it, or `#[device]` if it holds references or is not `Copy`"
)]
pub trait Declared {
    /// Its names.
    const DECLARATION: &'static Declaration;
    /// Std's types are known to the compiler by name.
    const IS_STD: bool = false;
    /// The position of this value's variant.
    fn variant(&self) -> usize;
}

pub(super) fn nominal_of<T: Declared>() -> Nominal {
    Nominal { declaration: T::DECLARATION, id: (!T::IS_STD).then(typeid::of::<T>) }
}

/// A type that literals and casts can have on a device.
#[diagnostic::on_unimplemented(message = "a device has no `{Self}`", note = "its numbers have at most 64 bits")]
pub trait Primitive {
    /// Which it is.
    const SCALAR: Scalar;
}

macro_rules! scalars {
    ($($ty:ty: $scalar:ident, $to_word:expr, $from_word:expr;)*) => {
        $(
            impl Primitive for $ty {
                const SCALAR: Scalar = Scalar::$scalar;
            }

            // SAFETY: a scalar is its own one leaf, and zero is a value of each.
            unsafe impl DeviceCopy for $ty {
                const ZEROABLE: bool = true;
                const LEAVES: usize = 1;

                fn device_type() -> Type {
                    Type::Scalar(Scalar::$scalar)
                }

                #[inline]
                fn write_leaves(&self, out: &mut Leaves) {
                    out.push($to_word(*self) as u64);
                }

                fn read_leaves(words: &mut Words<'_>) -> Self {
                    $from_word(words.word() as _)
                }
            }
        )*

        /// The type and the leaves of `value` if it is a scalar, for generic code that has no bound to say so.
        pub(super) fn as_scalar<T: ?Sized>(value: Option<&T>) -> Option<(Scalar, Leaves)> {
            let mut leaves = Leaves::new();
            $(if typeid::of::<T>() == typeid::of::<$ty>() {
                // SAFETY: `T` is this type.
                value.inspect(|&value| unsafe { &*std::ptr::from_ref(value).cast::<$ty>() }.write_leaves(&mut leaves));
                return Some((Scalar::$scalar, leaves));
            })*
            None
        }
    };
}

scalars! {
    u8: U8, u8::from, <u8 as From<u8>>::from;
    u16: U16, u16::from, <u16 as From<u16>>::from;
    u32: U32, u32::from, <u32 as From<u32>>::from;
    u64: U64, u64::from, <u64 as From<u64>>::from;
    usize: U64, usize::from, <usize as From<usize>>::from;
    i8: I8, i8::cast_unsigned, u8::cast_signed;
    i16: I16, i16::cast_unsigned, u16::cast_signed;
    i32: I32, i32::cast_unsigned, u32::cast_signed;
    i64: I64, i64::cast_unsigned, u64::cast_signed;
    isize: I64, isize::cast_unsigned, usize::cast_signed;
    f16: F16, f16::to_bits, f16::from_bits;
    f32: F32, f32::to_bits, f32::from_bits;
    f64: F64, f64::to_bits, f64::from_bits;
    bool: Bool, u8::from, is_set;
}

fn is_set(word: u64) -> bool {
    word != 0
}

// SAFETY: an array is its elements.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const ZEROABLE: bool = T::ZEROABLE;
    const LEAVES: usize = N * T::LEAVES;
    const HAS_LAYOUT: bool = T::HAS_LAYOUT;

    fn device_type() -> Type {
        Type::Array(Arc::new(T::device_type()), N)
    }

    fn write_leaves(&self, out: &mut Leaves) {
        self.iter().for_each(|element| element.write_leaves(out));
    }

    fn read_leaves(words: &mut Words<'_>) -> Self {
        std::array::from_fn(|_| T::read_leaves(words))
    }
}

fn record<T>(nominal: Option<Nominal>, tag: Option<Scalar>, variants: Vec<Vec<Field>>) -> Type {
    Type::Record(Arc::new(Record { nominal, size: size_of::<T>(), tag, variants }))
}

/// A field of type `T`.
pub fn field<T: DeviceCopy>(offset: usize) -> Field {
    Field { offset, ty: T::device_type() }
}

/// The type of a struct.
pub fn struct_type<T: Declared>(fields: &[Field]) -> Type {
    record::<T>(Some(nominal_of::<T>()), None, vec![fields.to_vec()])
}

/// A field of an enum, whose offset is still to be found.
pub fn member<T: DeviceCopy>() -> (Type, Layout) {
    (T::device_type(), Layout::new::<T>())
}

/// The type of an enum, laid out as the Reference says for `repr(u8)` and, with `is_c`, for `repr(C)` and `repr(C, u8)`.
pub fn enum_type<T: Declared>(tag: Option<(Type, Layout)>, is_c: bool, variants: &[&[(Type, Layout)]]) -> Type {
    let tag = tag.and_then(|(ty, _)| if let Type::Scalar(scalar) = ty { Some(scalar) } else { None });
    let union_align = variants.iter().copied().flatten().map(|(_, layout)| layout.align()).max().unwrap_or(1);
    let start = tag.map_or(0, Scalar::size).next_multiple_of(if is_c { union_align } else { 1 });
    let variants = variants.iter().map(|members| {
        let mut end = start;
        let fields = members.iter().map(|(ty, layout)| {
            let offset = end.next_multiple_of(layout.align());
            end = offset + layout.size();
            Field { offset, ty: ty.clone() }
        });
        fields.collect()
    });
    record::<T>(Some(nominal_of::<T>()), tag, variants.collect())
}

/// Appends the leaves of a variant that a value is not.
pub fn pad(out: &mut Leaves, count: usize) {
    out.extend(std::iter::repeat_n(0, count));
}

macro_rules! tuples {
    ($(($($position:tt $field:ident),*))*) => {$(
        // SAFETY: a tuple is its fields, at the offsets that rustc tells.
        #[allow(unused_variables, clippy::unused_unit)]
        unsafe impl<$($field: DeviceCopy),*> DeviceCopy for ($($field,)*) {
            const ZEROABLE: bool = true $(&& $field::ZEROABLE)*;
            const LEAVES: usize = 0 $(+ $field::LEAVES)*;
            const HAS_LAYOUT: bool = true $(&& $field::HAS_LAYOUT)*;

            fn device_type() -> Type {
                record::<Self>(None, None, vec![vec![$(field::<$field>(offset_of!(Self, $position))),*]])
            }

            fn write_leaves(&self, out: &mut Leaves) {
                $(self.$position.write_leaves(out);)*
            }

            fn read_leaves(words: &mut Words<'_>) -> Self {
                ($($field::read_leaves(words),)*)
            }
        }
    )*};
}

tuples! {
    () (0 A) (0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D) (0 A, 1 B, 2 C, 3 D, 4 E) (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G) (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
}

macro_rules! std_types {
    ($(<$($param:ident),*> $ty:ty = $nominal:ident, $variant:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($param),*> Declared for $ty {
            const DECLARATION: &'static Declaration = Nominal::$nominal.declaration;
            const IS_STD: bool = true;

            fn variant(&self) -> usize {
                $variant(self).into()
            }
        }
    )*};
}

std_types! {
    <T> Option<T> = OPTION, Option::is_some;
    <T, E> Result<T, E> = RESULT, Result::is_err;
    <> Ordering = ORDERING, |order: &Ordering| (*order as i8 + 1) as u8;
    <T> Range<T> = RANGE, |_| false;
}

// SAFETY: it is described as an enum whose layout is unknown, which only travels as leaves.
unsafe impl<T: DeviceCopy> DeviceCopy for Option<T> {
    const ZEROABLE: bool = false;
    const LEAVES: usize = 1 + T::LEAVES;
    const HAS_LAYOUT: bool = false;

    fn device_type() -> Type {
        enum_type::<Self>(None, false, &[&[], &[member::<T>()]])
    }

    fn write_leaves(&self, out: &mut Leaves) {
        self.map_or(Ok(()), Err).write_leaves(out);
    }

    fn read_leaves(words: &mut Words<'_>) -> Self {
        Result::<(), T>::read_leaves(words).err()
    }
}

// SAFETY: as for `Option`.
unsafe impl<T: DeviceCopy, E: DeviceCopy> DeviceCopy for Result<T, E> {
    const ZEROABLE: bool = false;
    const LEAVES: usize = 1 + T::LEAVES + E::LEAVES;
    const HAS_LAYOUT: bool = false;

    fn device_type() -> Type {
        enum_type::<Self>(None, false, &[&[member::<T>()], &[member::<E>()]])
    }

    fn write_leaves(&self, out: &mut Leaves) {
        out.push(self.is_err().into());
        match self {
            Ok(value) => (value.write_leaves(out), pad(out, E::LEAVES)),
            Err(error) => (pad(out, T::LEAVES), error.write_leaves(out)),
        };
    }

    fn read_leaves(words: &mut Words<'_>) -> Self {
        let (is_err, value, error) = <(bool, T, E)>::read_leaves(words);
        if is_err { Err(error) } else { Ok(value) }
    }
}

// SAFETY: it is `repr(i8)`, and zero is `Equal`.
unsafe impl DeviceCopy for Ordering {
    const ZEROABLE: bool = true;
    const LEAVES: usize = 1;

    fn device_type() -> Type {
        enum_type::<Self>(Some(member::<i8>()), false, &[&[], &[], &[]])
    }

    fn write_leaves(&self, out: &mut Leaves) {
        out.push(self.variant() as u64);
    }

    fn read_leaves(words: &mut Words<'_>) -> Self {
        words.word().cmp(&1)
    }
}

// SAFETY: it has no bytes, as `()`.
unsafe impl<T: ?Sized + Send + Sync + 'static> DeviceCopy for PhantomData<T> {
    const ZEROABLE: bool = true;
    const LEAVES: usize = 0;

    fn device_type() -> Type {
        <()>::device_type()
    }

    fn write_leaves(&self, _: &mut Leaves) {}

    fn read_leaves(_: &mut Words<'_>) -> Self {
        Self
    }
}

/// Another crate's [`bytemuck::Pod`] type, which kernels can store and copy but not look into.
///
/// ```
/// # use falx::prelude::*;
/// # fn main() -> falx::Result<()> {
/// let from = Buffer::from(vec![falx::Plain(7u128), falx::Plain(1 << 100)]);
/// let mut to = Buffer::zeroed(2)?;
/// Queue::new()?.parallel_for(2, kernel!(|i| to[i] = from[1 - i]))?;
/// assert_eq!(to.to_vec()?[0].0, 1 << 100);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Plain<T>(pub T);

impl<T> Plain<T> {
    /// The bytes in one leaf.
    const UNIT: usize = if align_of::<T>() > 8 { 8 } else { align_of::<T>() };
}

impl<T> Deref for Plain<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Plain<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// The name of the one field that a [`Plain`] is described with.
pub(crate) const PLAIN_FIELD: &str = "<words>";

// SAFETY: any bytes are a `Pod`, which has no padding. It is described as a struct with one hidden array of words.
unsafe impl<T: bytemuck::Pod + Send + Sync> DeviceCopy for Plain<T> {
    const ZEROABLE: bool = true;
    const LEAVES: usize = size_of::<T>() / Self::UNIT;

    fn device_type() -> Type {
        use falx_compiler::types::Variant;
        const VARIANT: Variant = Variant { name: "Plain", discriminant: 0, fields: &[PLAIN_FIELD] };
        let declaration =
            &Declaration { name: "Plain", is_enum: false, derived: &["clone"], unmarked: &[], variants: &[VARIANT] };
        let ty = Type::Array(Arc::new(Type::Scalar(Scalar::unsigned_of(Self::UNIT))), Self::LEAVES);
        record::<T>(
            Some(Nominal { declaration, id: Some(typeid::of::<Self>()) }),
            None,
            vec![vec![Field { offset: 0, ty }]],
        )
    }

    fn write_leaves(&self, out: &mut Leaves) {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        out.extend(bytemuck::bytes_of(&self.0).chunks(Self::UNIT).map(word));
    }

    fn read_leaves(words: &mut Words<'_>) -> Self {
        let mut value = T::zeroed();
        for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(Self::UNIT) {
            bytes.copy_from_slice(&words.word().to_le_bytes()[..Self::UNIT]);
        }
        Self(value)
    }
}
