//! How a call finds the device function that it refers to.

use std::marker::PhantomData;

use falx_compiler::facts::{self, Describe, Fact, Instance};
use falx_compiler::failure::Formatter;
use falx_compiler::types::Type;

use super::{Slot, any, conjure};

/// A closure that captures nothing and describes one instance of a function.
pub trait Describer: Fn() -> Instance + Copy {}
impl<F: Fn() -> Instance + Copy> Describer for F {}

/// What a companion returns: `S` tells how the function takes `self`, `D` names it, and `R` is its result.
pub struct Callee<S, D, R>(PhantomData<(S, D, Slot<R>)>);

/// The same, for a function whose result cannot be named.
pub struct Loose<S, D>(PhantomData<(S, D)>);

/// Stands for the describer where there is none.
pub struct Unmarked;

pub struct Marked<D, S>(D, S);

impl<S, D: Describer, R> Callee<S, D, R> {
    pub fn of(_: D) -> Self {
        Self(PhantomData)
    }

    pub fn finish(self, _: Slot<Marked<D, S>>) -> R {
        any()
    }
}

impl<S, D: Describer> Loose<S, D> {
    pub fn of(_: D) -> Self {
        Self(PhantomData)
    }

    pub fn finish<R>(self, _: Slot<Marked<D, S>>) -> R {
        any()
    }
}

impl Unmarked {
    pub fn finish<R>(self, _: Slot<Self>) -> R {
        any()
    }
}

pub trait Resolved {
    const DESCRIBE: Option<Describe>;
}

impl Resolved for Unmarked {
    const DESCRIBE: Option<Describe> = None;
}

impl<D: Describer, S> Resolved for Marked<D, S> {
    const DESCRIBE: Option<Describe> = Some(|| conjure::<D>()());
}

pub fn marked<C: Resolved>(_: Slot<C>) -> Option<Describe> {
    C::DESCRIBE
}

pub fn path_call<F>(function: Slot<F>, marked: Option<Describe>, result: Option<Type>) -> Fact {
    Fact::Callee(facts::Callee { marked, path: Some(function.type_name()), result, ..facts::Callee::default() })
}

/// A receiver of one of std's or falx's types.
pub struct Known;
/// A receiver that has one of std's traits.
pub struct Possible;
/// Any other receiver, or any other method.
pub struct Foreign;

#[diagnostic::on_unimplemented(
    message = "this method cannot run on a device",
    label = "neither a device function nor a supported method of std",
    note = "if it is your own, put `#[device]` on its impl, and on its trait if it has one",
    note = "in code that is generic over floats, bound the type by `falx::Float`"
)]
pub trait Callable {
    const IS_STD: bool = false;
}

#[diagnostic::do_not_recommend]
impl<C> Callable for (C, Known) {
    const IS_STD: bool = true;
}
#[diagnostic::do_not_recommend]
impl<C> Callable for (C, Possible) {}
#[diagnostic::do_not_recommend]
impl<D, S> Callable for (Marked<D, S>, Foreign) {}

pub struct Method(facts::Callee);

pub fn marked_method<C: Resolved, K>(_: Slot<C>, _: K) -> Method
where
    (C, K): Callable,
{
    Method(facts::Callee { marked: C::DESCRIBE, std_receiver: <(C, K)>::IS_STD, ..facts::Callee::default() })
}

impl Method {
    pub fn or_marked(mut self, other: Option<Describe>) -> Self {
        self.0.marked = self.0.marked.or(other);
        self
    }

    pub fn fact(self, result: Option<Type>, error: Option<Formatter>, unmarked: &'static [&'static str]) -> Fact {
        Fact::Callee(facts::Callee { result, error, unmarked, ..self.0 })
    }
}

/// The twin of an impl of one of std's traits; `METHOD` is the macros' number for it.
pub trait Overload<const METHOD: usize, With: ?Sized> {
    fn describe() -> Instance;
}

pub struct Operands<const METHOD: usize, On: ?Sized, With: ?Sized>(pub Slot<On>, pub Slot<With>);

/// A free function's number, which has one impl of [`Numbered`]. Rustc infers the companion's type from that.
pub struct Number<const N: u64>;
pub trait Numbered<Companion> {}

pub fn find<const N: u64, Companion>() -> Companion
where
    Number<N>: Numbered<Companion>,
{
    any()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __falx_std_function {
    ($($call:tt)*) => {
        $crate::__private::Unmarked
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __falx_unmarked_function {
    ($name:ident $($call:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "`",
            ::core::stringify!($name),
            "` is not a device function; put `#[device]` on it. If it is a variable, write `(",
            ::core::stringify!($name),
            ")(…)`"
        ))
    };
}
