//! Makes sure that rustc's method lookup takes no other method than the one that a device will run.
//!
//! Lookup tries the receiver, `&` of it and `&mut` of it, and then does the same behind each `*`. So the shadow declares
//! decoys of the method's name, which take any type by `self`, `&self` and `&mut self`, and calls each on the type whose
//! turn comes before that of the expected method. If anything else answers, that is a rival.

use super::probes::__FalxBuiltin;
use super::{Marked, Slot, Unmarked};
use crate::kernel::Float;
use crate::kernel::data::{Declared, Primitive};

/// How a marked method takes `self`.
pub mod takes {
    pub struct Value;
    pub struct Shared;
    pub struct Mutable;
}

/// What std has of a method's name.
pub mod named {
    /// A method that numbers take by value, or that arrays leave to slices.
    pub struct Inherent;
    /// `min`, `max` or `clamp`, which all but floats have from `Ord`.
    pub struct Extreme;
    pub struct Clone;
    pub struct Other;
}

/// What a decoy gives.
pub struct Decoy;

#[diagnostic::on_unimplemented(
    message = "another method of this name comes before the one that a device would run",
    label = "Rust takes a trait's method here",
    note = "if you mean that one, mark its trait and its impl `#[device]`, and call it as `Trait::method(value)`",
    note = "if it only forwards from a reference, dereference the receiver"
)]
pub trait Unrivalled {}

#[diagnostic::do_not_recommend]
impl Unrivalled for Decoy {}

pub fn unrivalled(_: impl Unrivalled) {}

pub trait Reference {
    type Target: ?Sized;
}

impl<T: ?Sized> Reference for &T {
    type Target = T;
}

impl<T: ?Sized> Reference for &mut T {
    type Target = T;
}

/// The companion that was found, the kind of name, the receiver, and the receiver without its references.
pub struct Lookup<C, N, R: ?Sized, T: ?Sized>(pub Slot<C>, pub N, pub Slot<R>, pub Slot<T>);

/// A ladder, as in `probes`, that gives the type for each decoy. `I` has no method but the decoy.
macro_rules! turns {
    ($($rung:ident [$($generics:tt)*] $lookup:ty => $value:ty, $shared:ty, $mutable:ty;)*) => {$(
        pub trait $rung<I> {
            type Turns;
            fn earlier_turns(self, inert: I) -> Self::Turns;
        }

        impl<$($generics)*, I> $rung<I> for $lookup {
            type Turns = (Slot<$value>, Slot<$shared>, Slot<$mutable>);

            fn earlier_turns(self, _: I) -> Self::Turns {
                (Slot::new(), Slot::new(), Slot::new())
            }
        }
    )*};
}

/// The rungs, for a glob import.
pub mod ladder {
    use super::*;

    turns! {
        __FalxBehindTwo [D, S, N, R: Reference<Target: Reference>, T: ?Sized] &&&&&Lookup<Marked<D, S>, N, R, T> => I, I, R;
        __FalxValueBehindOne [D, N, R: Reference, T: ?Sized] &&&&Lookup<Marked<D, takes::Value>, N, R, T> => I, I, R;
        __FalxSharedBehindOne ['a, D, N, T: ?Sized] &&&&Lookup<Marked<D, takes::Shared>, N, &'a mut T, T> => I, I, &'a mut T;
        // Lowering knows when std's own method comes first.
        __FalxOnBuiltin [D, S, R: ?Sized, T: __FalxBuiltin + ?Sized] &&&Lookup<Marked<D, S>, named::Inherent, R, T> => I, I, I;
        __FalxOnFloat [D, S, R: ?Sized, T: Float] &&&Lookup<Marked<D, S>, named::Extreme, R, T> => I, I, I;
        __FalxShared [D, N, T] &&Lookup<Marked<D, takes::Shared>, N, T, T> => T, I, I;
        __FalxMutable [D, N, T] &&Lookup<Marked<D, takes::Mutable>, N, T, T> => I, T, I;

        __FalxSlice [R: ?Sized, E, const LEN: usize] &&&Lookup<Unmarked, named::Inherent, R, [E; LEN]> => I, I, [E; LEN];
        __FalxNumber [R: Reference, T: Primitive + 'static] &&Lookup<Unmarked, named::Inherent, R, T> => I, I, &'static T;
        __FalxExtreme [R: Reference, T: Float] &&Lookup<Unmarked, named::Extreme, R, T> => I, I, &'static T;
        __FalxClone [R: Reference<Target: Reference>, T: Declared] &&Lookup<Unmarked, named::Clone, R, T> => I, I, R;

        __FalxFirst [C, N, R: ?Sized, T: ?Sized] &Lookup<C, N, R, T> => I, I, I;
    }
}
