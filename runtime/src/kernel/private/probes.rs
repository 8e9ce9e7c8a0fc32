//! Asks rustc what holds for a slot's type.
//!
//! Each question is a ladder of traits with one method name, on ever fewer references. Method lookup takes the first
//! whose bounds hold where the question is asked, so generic code gets the answer that its own bounds allow.

use std::any::type_name;
use std::array::TryFromSliceError;
use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::num::TryFromIntError;
use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};
use std::sync::Arc;

use falx_compiler::facts::{Constant, Describe, Fact, Overload as Registered, TypeKey};
use falx_compiler::failure::{Formatter, Words};
use falx_compiler::types::Type;

use super::{
    ConstantOf, Foreign, ImplFor, Implementor, Known, Link, Operands, Overload, Possible, Slot, function_item,
};
use crate::kernel::data::{Declared, Leaves, Primitive, as_scalar, field, nominal_of, struct_type};
use crate::kernel::{Atomic, DeviceCopy, Input, InputView, NdItem, Shared, SharedView, SubGroup};

/// The types whose methods the compiler knows by name.
pub trait __FalxBuiltin {}

macro_rules! builtin {
    ($([$($generics:tt)*] $ty:ty),* $(,)?) => {$(impl<$($generics)*> __FalxBuiltin for $ty {})*};
}

builtin! {
    [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32, [] i64, [] isize, [] half::f16, [] f32, [] f64,
    [] bool, [] Ordering, [T] Option<T>, [T, E] Result<T, E>, [T] [T], [T, const N: usize] [T; N], [T] Range<T>,
    [T] RangeInclusive<T>, [T] RangeFrom<T>, [T] RangeTo<T>, [T] RangeToInclusive<T>, [T] Input<T>, [T] Shared<T>,
    [T, const N: usize] InputView<T, N>, [T, const N: usize] SharedView<T, N>, [T] Atomic<'_, T>,
    [const N: usize] NdItem<N>, [] SubGroup,
}

/// A value that a message can hold.
#[diagnostic::on_unimplemented(
    message = "a device cannot print a `{Self}`",
    note = "it prints strings and `DeviceCopy` values; in generic code, add that bound"
)]
pub trait __FalxPrintable: Sized {
    /// `None` for a string.
    fn ty() -> Option<Type>;
    fn read(words: &mut Words<'_>) -> Self;
}

impl<T: DeviceCopy> __FalxPrintable for T {
    fn ty() -> Option<Type> {
        Some(T::device_type())
    }

    fn read(words: &mut Words<'_>) -> Self {
        T::read_leaves(words)
    }
}

macro_rules! printable {
    ($($ty:ty: $device:expr, $read:expr;)*) => {$(
        impl __FalxPrintable for $ty {
            fn ty() -> Option<Type> {
                $device
            }

            fn read(words: &mut Words<'_>) -> Self {
                $read(words)
            }
        }
    )*};
}

printable! {
    &'static str: None, Words::text;
    TryFromIntError: <()>::ty(), |_| u8::try_from(-1).expect_err("-1 is no u8");
    TryFromSliceError: <()>::ty(), |_| <[u8; 1]>::try_from(&[][..]).expect_err("the slice is empty");
}

impl Slot<str> {
    pub fn decode(&self, words: &mut Words<'_>) -> &'static str {
        words.text()
    }

    pub fn printed_type(&self) -> Option<Type> {
        None
    }
}

const EXCERPT: usize = 8;

/// What a message holds of a slice: its length and its first elements.
pub struct Excerpt<T>((usize, [T; EXCERPT]));

impl<T: Debug> Debug for Excerpt<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            (len, first) if *len <= first.len() => first[..*len].fmt(f),
            (_, first) => f.debug_list().entries(first).finish_non_exhaustive(),
        }
    }
}

impl<T: DeviceCopy> Slot<[T]> {
    pub fn decode(&self, words: &mut Words<'_>) -> Excerpt<T> {
        Excerpt(DeviceCopy::read_leaves(words))
    }

    pub fn printed_type(&self) -> Option<Type> {
        <(usize, [T; EXCERPT])>::ty()
    }
}

impl<T> Slot<T> {
    pub fn decode(&self, words: &mut Words<'_>) -> T
    where
        T: __FalxPrintable,
    {
        T::read(words)
    }

    pub fn printed_type(&self) -> Option<Type>
    where
        T: __FalxPrintable,
    {
        T::ty()
    }
}

/// Data that a constant reference can lead to.
pub trait __FalxConstant {
    fn constant(&self) -> Constant;
}

impl<T: DeviceCopy> __FalxConstant for T {
    fn constant(&self) -> Constant {
        let mut leaves = Leaves::new();
        self.write_leaves(&mut leaves);
        Constant::Data(T::device_type(), leaves.into_vec())
    }
}

impl<T: DeviceCopy> __FalxConstant for [T] {
    fn constant(&self) -> Constant {
        let mut leaves = Leaves::new();
        self.iter().for_each(|element| element.write_leaves(&mut leaves));
        Constant::Data(Type::Array(Arc::new(T::device_type()), self.len()), leaves.into_vec())
    }
}

fn range_constant<T: DeviceCopy>(Range { start, end }: Range<T>) -> Constant {
    let (mut leaves, ends) = (Leaves::new(), [field::<T>(0), field::<T>(size_of::<T>())]);
    [start, end].write_leaves(&mut leaves);
    Constant::Data(struct_type::<Range<T>>(&ends), leaves.into_vec())
}

/// A constant about whose type nothing is known: a number behind a type parameter, or a function.
fn unbounded_constant<T>(value: &T) -> Constant {
    match (as_scalar(Some(value)), size_of::<T>()) {
        (Some((ty, leaves)), _) => Constant::Data(Type::Scalar(ty), leaves.into_vec()),
        (None, 0) => Constant::Function(function_item::<T>()),
        (None, _) => Constant::Unsupported(type_name::<T>()),
    }
}

fn scalar_type<T: ?Sized>() -> Option<falx_compiler::types::Scalar> {
    as_scalar::<T>(None).map(|(ty, _)| ty)
}

macro_rules! rungs {
    ($($rung:ident [$($generics:tt)*] $ty:ty { $method:ident($this:ident) -> $answer:ty = $body:expr })*) => {$(
        pub trait $rung {
            fn $method(self) -> $answer;
        }

        impl<$($generics)*> $rung for $ty {
            fn $method($this) -> $answer {
                $body
            }
        }
    )*};
}

/// What is not a reference peels to itself.
pub trait __FalxPeel: Copy {
    fn peel(&self) -> Self {
        *self
    }
}
impl<T: ?Sized> __FalxPeel for Slot<T> {}

rungs! {
    __FalxData [F: Fn() -> T + Copy, T: DeviceCopy] &&&&&Slot<ConstantOf<F, T>> {
        constant_fact(self) -> Fact = Fact::Constant(self.evaluate().constant())
    }
    __FalxText [F: Fn() -> &'static str + Copy] &&&&Slot<ConstantOf<F, &'static str>> {
        constant_fact(self) -> Fact = Fact::Constant(Constant::Text(self.evaluate()))
    }
    __FalxRange [F: Fn() -> Range<T> + Copy, T: DeviceCopy] &&&&Slot<ConstantOf<F, Range<T>>> {
        constant_fact(self) -> Fact = Fact::Constant(range_constant(self.evaluate()))
    }
    __FalxReference ['a, F: Fn() -> &'a T + Copy, T: __FalxConstant + ?Sized] &&&Slot<ConstantOf<F, &'a T>> {
        constant_fact(self) -> Fact = Fact::Constant(Constant::Reference(Box::new(T::constant(self.evaluate()))))
    }
    __FalxUnit [F: Fn() -> T + Copy, T: Declared] &&Slot<ConstantOf<F, T>> {
        constant_fact(self) -> Fact = Fact::Constant(Constant::Unit(nominal_of::<T>(), self.evaluate().variant()))
    }
    __FalxUnbounded [F: Fn() -> T + Copy, T] &Slot<ConstantOf<F, T>> {
        constant_fact(self) -> Fact = Fact::Constant(unbounded_constant(&self.evaluate()))
    }

    // Operands whose types are still unknown take the first rung, and are most often numbers.
    __FalxNumbers [const M: usize, On: Primitive, With: Primitive] &&&Operands<M, On, With> {
        overload(self) -> Option<Describe> = None
    }
    __FalxOverloaded [const M: usize, On: Overload<M, With> + ?Sized, With: ?Sized] &&Operands<M, On, With> {
        overload(self) -> Option<Describe> = Some(On::describe)
    }
    __FalxNotOverloaded [const M: usize, On: ?Sized, With: ?Sized] &Operands<M, On, With> {
        overload(self) -> Option<Describe> = None
    }

    __FalxMismatch [Found, Wanted] Link<Found, Wanted> { join(self) -> () = () }

    __FalxArray [T, const N: usize] &&&&&Slot<[T; N]> { receiver_kind(self) -> Possible = Possible }
    __FalxKnown [T: __FalxBuiltin + ?Sized] &&&&Slot<T> { receiver_kind(self) -> Known = Known }
    __FalxIterator [T: Iterator + ?Sized] &&&Slot<T> { receiver_kind(self) -> Possible = Possible }
    __FalxOrd [T: Ord + ?Sized] &&Slot<T> { receiver_kind(self) -> Possible = Possible }
    __FalxForeign [T: ?Sized] &Slot<T> { receiver_kind(self) -> Foreign = Foreign }

    __FalxTyped [T: DeviceCopy] &&Slot<T> { known_type(self) -> Option<Type> = Some(T::device_type()) }
    __FalxUntyped [T] &Slot<T> { known_type(self) -> Option<Type> = scalar_type::<T>().map(Type::Scalar) }

    __FalxError [T, E: __FalxPrintable + Debug] &&&Slot<Result<T, E>> {
        error_formatter(self) -> Option<Formatter> =
            Some(Formatter { types: || vec![E::ty()], print: |words| format!("{:?}", E::read(words)) })
    }
    __FalxNoError [T: ?Sized] &&Slot<T> { error_formatter(self) -> Option<Formatter> = None }

    __FalxDeclared [T: Declared] &&Slot<T> { unmarked_methods(self) -> &'static [&'static str] = T::DECLARATION.unmarked }
    __FalxUndeclared [T: ?Sized] &Slot<T> { unmarked_methods(self) -> &'static [&'static str] = &[] }

    __FalxNominalKey [T: Declared] &&Slot<T> {
        type_key(self) -> TypeKey = nominal_of::<T>().id.map_or(TypeKey::Other, TypeKey::Nominal)
    }
    __FalxOtherKey [T: ?Sized] &Slot<T> {
        type_key(self) -> TypeKey = scalar_type::<T>().map_or(TypeKey::Other, TypeKey::Scalar)
    }

    __FalxImplemented [I: ImplFor<T>, T] &&Implementor<I, T> { registered(self) -> Option<Registered> = Some(I::overload()) }
    __FalxNotImplemented [I, T] &Implementor<I, T> { registered(self) -> Option<Registered> = None }
}
