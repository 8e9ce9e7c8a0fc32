//! Slots: zero-sized values that take the types of the expressions that pass through them.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use falx_compiler::facts::{Callee, Describe, Fact};
use falx_compiler::failure::{Formatter, Words};
use falx_compiler::types::Type;

use super::conjure;
use crate::kernel::data::{Declared, Primitive, nominal_of};

/// A value of any type, for code that never runs.
pub fn any<T>() -> T {
    unreachable!("a shadow is only type-checked")
}

pub fn type_id_of<T>(_: &T) -> TypeId {
    typeid::of::<T>()
}

pub struct Slot<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

impl<T: ?Sized> Slot<T> {
    #[allow(clippy::new_without_default)]
    #[inline(always)]
    pub const fn new() -> Self {
        Self(PhantomData)
    }

    pub fn place(self, place: &T) -> &T {
        place
    }

    pub fn lend<'a>(self) -> &'a T {
        any()
    }

    /// `value`, unless this slot's type is an error: then so is the result, and nothing more is reported.
    pub fn pass<U>(self, value: U) -> U {
        value
    }

    pub fn type_name(self) -> &'static str {
        type_name::<T>()
    }
}

impl<T> Slot<T> {
    pub fn tag(self, value: T) -> T {
        value
    }

    /// Tags `value`, and has `_then` checked afterwards.
    pub fn after(self, value: T, _then: ()) -> T {
        value
    }

    pub fn get(self) -> T {
        any()
    }

    pub fn set(self, _: T) {}
}

impl<T: ?Sized> Slot<&T> {
    pub fn peel(self) -> Slot<T> {
        Slot::new()
    }
}

impl<T: ?Sized> Slot<&mut T> {
    pub fn peel(self) -> Slot<T> {
        Slot::new()
    }
}

impl<T, E> Slot<Result<T, E>> {
    pub fn success(self) -> Slot<T> {
        Slot::new()
    }
}

/// The type that an expression has, and the one that its context wants.
pub struct Link<Found, Wanted>(PhantomData<(Found, Wanted)>);

impl<Found, Wanted> Slot<Link<Found, Wanted>> {
    pub fn loosen(self, _: Found) -> Wanted {
        any()
    }

    pub fn link(self) -> Link<Found, Wanted> {
        any()
    }
}

/// Method lookup takes this if the two types can be made one, and else the trait's `join`, which does nothing.
impl<T> Link<T, T> {
    pub fn join(self) {}
}

/// The closure that gives a constant, and the constant's type.
pub struct ConstantOf<F, T>(F, T);

impl<F: Fn() -> T + Copy, T> Slot<ConstantOf<F, T>> {
    pub fn constant(self, value: F) -> T {
        value()
    }

    pub(super) fn evaluate(self) -> T {
        conjure::<F>()()
    }
}

/// The closures that apply a format string and list its arguments' types.
pub struct FormatOf<P, T>(P, T);

impl<P: Fn(&mut Words<'_>) -> String + Copy, T: Fn() -> Vec<Option<Type>> + Copy> Slot<FormatOf<P, T>> {
    pub fn format(self, _print: P, _types: T) {}
}

pub fn formatter<P, T>(_: Slot<FormatOf<P, T>>) -> Fact
where
    P: Fn(&mut Words<'_>) -> String + Copy,
    T: Fn() -> Vec<Option<Type>> + Copy,
{
    Fact::Formatter(Formatter { types: || conjure::<T>()(), print: |words| conjure::<P>()(words) })
}

pub fn scalar<T: Primitive>(_: Slot<T>) -> Fact {
    Fact::Scalar(T::SCALAR)
}

pub fn length<T, const N: usize>(_: Slot<[T; N]>) -> Fact {
    Fact::Length(N)
}

pub fn nominal<T: Declared>(_: Slot<T>) -> Fact {
    const { assert!(!std::mem::needs_drop::<T>(), "a device runs no `Drop`; use a type without one") };
    Fact::Nominal(nominal_of::<T>())
}

/// The operand of `?`.
pub trait Branch {
    type Output;
    type Residual;
    fn branch(self) -> Result<Self::Output, Self::Residual>;
}

impl<T> Branch for Option<T> {
    type Output = T;
    type Residual = Option<()>;

    fn branch(self) -> Result<T, Option<()>> {
        self.ok_or(None)
    }
}

impl<T, E> Branch for Result<T, E> {
    type Output = T;
    type Residual = Result<(), E>;

    fn branch(self) -> Result<T, Result<(), E>> {
        self.map_err(Err)
    }
}

/// The result of a function that uses `?`, which turns an error of type `From` into a `To`.
pub trait Resume<Residual, From, To>: Sized {
    fn resume(_: Residual, _: Slot<From>, _: Slot<To>) -> Self {
        any()
    }
}

impl<T> Resume<Option<()>, (), ()> for Option<T> {}
impl<T, E, F> Resume<Result<(), E>, E, F> for Result<T, F> where F: From<E> {}

pub fn conversion<From, To>(_: Slot<From>, _: Slot<To>, marked: Option<Describe>, result: Option<Type>) -> Fact {
    let changes = typeid::of::<From>() != typeid::of::<To>();
    Fact::Conversion(changes.then(|| Callee { marked, result, ..Callee::default() }))
}
