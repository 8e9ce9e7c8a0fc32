//! What can be passed to a precompiled kernel.

use std::any::TypeId;
use std::fmt;

use falx_compiler::types::Type;
use falx_plugin::{ImageDesc, ImageExtent};
use falx_spirv::{DataType, Scalar};
use smallvec::SmallVec;

use super::{Image, Sampler};
use crate::seam::{Access, Storage, Use};
use crate::{Buffer, DeviceCopy, Local};

/// One argument of [`Queue::launch`](crate::Queue::launch). A tuple's elements become arguments by `From`; a vector of
/// these serves where the parameters are known only at run time.
///
/// | parameter | argument |
/// |---|---|
/// | `global T *`, `constant T *` | `&Buffer<T>`, or `&mut Buffer<T>` if the kernel writes it |
/// | `local T *` | [`Local<T>`] or `&mut` to one; its contents start undefined |
/// | `int`, `float4`, a struct | `i32`, `[f32; 4]`, a `#[repr(C)]` [`DeviceCopy`] type with the same fields |
/// | `read_only image2d_t`, `write_only image3d_t` | `&Image<T>`, `&mut Image<T>` |
/// | `sampler_t` | [`Sampler`] |
pub struct Argument<'a>(pub(super) Kind<'a>);

pub(super) enum Kind<'a> {
    Buffer(Use<'a>, Element),
    Image(Use<'a>, ImageDesc),
    Value(SmallVec<[u8; 16]>, Element),
    Local(usize, Element),
    Sampler(Sampler),
}

/// A Rust type as OpenCL C would see it.
#[derive(Clone, Copy)]
pub(super) struct Element {
    /// [`DataType::Opaque`] fits everything.
    pub ty: DataType,
    /// Unlike OpenCL's vectors of three, Rust's arrays have no padding.
    pub size: usize,
    pub id: TypeId,
    pub describe: fn() -> Type,
}

impl Element {
    #[inline]
    fn of<T: DeviceCopy>() -> Self {
        let ty = None
            .or_else(|| numbers::<T, f32>(Scalar::Float(32)))
            .or_else(|| numbers::<T, f64>(Scalar::Float(64)))
            .or_else(|| integers::<T, u8, i8>())
            .or_else(|| integers::<T, u16, i16>())
            .or_else(|| integers::<T, u32, i32>())
            .or_else(|| integers::<T, u64, i64>())
            .or_else(|| integers::<T, usize, isize>());
        let ty = ty.unwrap_or(DataType::Aggregate(size_of::<T>() as u64));
        Self { ty, size: size_of::<T>(), id: TypeId::of::<T>(), describe: T::device_type }
    }
}

#[inline]
fn integers<T: 'static, Unsigned: 'static, Signed: 'static>() -> Option<DataType> {
    let scalar = Scalar::Int(8 * size_of::<Signed>() as u32);
    numbers::<T, Unsigned>(scalar).or_else(|| numbers::<T, Signed>(scalar))
}

/// The type of `T`, if it is `S` or an array of as many `S` as a vector can have.
#[inline]
fn numbers<T: 'static, S: 'static>(scalar: Scalar) -> Option<DataType> {
    let vectors = [
        TypeId::of::<[S; 2]>(),
        TypeId::of::<[S; 3]>(),
        TypeId::of::<[S; 4]>(),
        TypeId::of::<[S; 8]>(),
        TypeId::of::<[S; 16]>(),
    ];
    if TypeId::of::<T>() == TypeId::of::<S>() {
        return Some(DataType::Scalar(scalar));
    }
    vectors.contains(&TypeId::of::<T>()).then(|| DataType::Vector(scalar, (size_of::<T>() / size_of::<S>()) as u32))
}

impl Argument<'_> {
    /// This argument with its type left unchecked, as for a `void *`. A value must still have the parameter's size.
    #[must_use]
    pub fn untyped(mut self) -> Self {
        if let Kind::Buffer(_, element) | Kind::Local(_, element) | Kind::Value(_, element) = &mut self.0 {
            element.ty = DataType::Opaque;
        }
        self
    }
}

fn using(storage: &Storage, access: Access) -> Use<'_> {
    Use { storage, access }
}

impl<'a, T: DeviceCopy> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(Kind::Buffer(using(buffer.storage(), Access::Read), Element::of::<T>()))
    }
}

impl<'a, T: DeviceCopy> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self(Kind::Buffer(using(buffer.storage(), Access::Write), Element::of::<T>()))
    }
}

impl<'a, T: DeviceCopy> From<&'a Image<T>> for Argument<'a> {
    fn from(image: &'a Image<T>) -> Self {
        Self(Kind::Image(using(image.pixels.storage(), Access::Read), *image.desc()))
    }
}

impl<'a, T: DeviceCopy> From<&'a mut Image<T>> for Argument<'a> {
    fn from(image: &'a mut Image<T>) -> Self {
        Self(Kind::Image(using(image.pixels.storage(), Access::Write), *image.desc()))
    }
}

impl<T: DeviceCopy> From<&mut Local<T>> for Argument<'_> {
    fn from(local: &mut Local<T>) -> Self {
        Self(Kind::Local(local.len().saturating_mul(size_of::<T>()), Element::of::<T>()))
    }
}

impl<T: DeviceCopy> From<Local<T>> for Argument<'_> {
    fn from(mut local: Local<T>) -> Self {
        (&mut local).into()
    }
}

impl From<Sampler> for Argument<'_> {
    fn from(sampler: Sampler) -> Self {
        Self(Kind::Sampler(sampler))
    }
}

impl<T: DeviceCopy> From<T> for Argument<'_> {
    fn from(value: T) -> Self {
        let mut bytes = SmallVec::<[u8; 16]>::from_elem(0u8, size_of::<T>());
        // SAFETY: the bytes have room for the value. The empty assembly may have written to them, as far as the compiler
        // knows, so the value's padding counts as initialised afterwards.
        unsafe {
            bytes.as_mut_ptr().cast::<T>().write_unaligned(value);
            std::arch::asm!("/* {} */", in(reg) bytes.as_mut_ptr(), options(nostack, preserves_flags));
        }
        Self(Kind::Value(bytes, Element::of::<T>()))
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let borrow = |used: &Use<'_>| if used.access == Access::Read { "a shared" } else { "a mutable" };
        match &self.0 {
            Kind::Buffer(used, element) => write!(f, "{} buffer of {}", borrow(used), element.ty),
            Kind::Image(used, desc) => {
                write!(f, "{} {}-D image", borrow(used), if let ImageExtent::Flat(_) = desc.extent { 2 } else { 3 })
            }
            Kind::Value(bytes, Element { ty: DataType::Opaque, .. }) => write!(f, "a value of {} bytes", bytes.len()),
            Kind::Value(_, element) => write!(f, "{}", element.ty),
            Kind::Local(_, element) => write!(f, "local memory of {}", element.ty),
            Kind::Sampler(_) => f.write_str("a sampler"),
        }
    }
}

/// The arguments of a launch: a tuple of up to 24 values that convert to [`Argument`], or a vector of those.
pub trait Arguments<'a> {
    /// The arguments in order.
    fn into_list(self) -> impl AsRef<[Argument<'a>]>;
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn into_list(self) -> impl AsRef<[Argument<'a>]> {
        self
    }
}

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        #[allow(non_snake_case, reason = "each value is named after its type")]
        impl<'a $(, $first: Into<Argument<'a>> $(, $rest: Into<Argument<'a>>)*)?> Arguments<'a> for ($($first, $($rest,)*)?) {
            fn into_list(self) -> impl AsRef<[Argument<'a>]> {
                let ($($first, $($rest,)*)?) = self;
                [$($first.into(), $($rest.into(),)*)?]
            }
        }
        $(tuples!($($rest)*);)?
    };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);
