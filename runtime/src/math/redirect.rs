//! Where the host's copy of device code goes for `x.sin()` and its kin.
//!
//! A kernel's own body calls a portable function wherever that is faster once it is vectorised. All other device code
//! is ordinary Rust too, so it calls std, except on a thread that is running a launch with `math=portable`.
#![allow(missing_docs)]

use std::cell::Cell;
use std::marker::PhantomData;

use falx_devicelib::{Choice, Library, Mode};

use super::by_precision;
use crate::Float;
use crate::kernel::private::{Slot, any};

/// The precisions whose math must be portable.
#[derive(Clone, Copy)]
pub(crate) struct Portability {
    single: bool,
    double: bool,
}

thread_local! {
    static RUNNING: Cell<Portability> = const { Cell::new(Portability { single: false, double: false }) };
}

impl Portability {
    pub fn of(choice: &Choice) -> Self {
        let [single, double] = [Library::Math, Library::MathFp64].map(|library| choice.mode(library) == Mode::Portable);
        Self { single, double }
    }

    /// Runs a part of a launch, which must not unwind.
    #[inline]
    pub fn during<R>(self, part: impl FnOnce() -> R) -> R {
        let outer = RUNNING.replace(self);
        let result = part();
        RUNNING.set(outer);
        result
    }
}

#[inline]
fn must_be_portable<T>() -> bool {
    if size_of::<T>() == size_of::<f32>() { RUNNING.get().single } else { RUNNING.get().double }
}

/// Keeps a portable function out of callers that seldom need it.
#[inline(never)]
fn outlined<T>(call: impl FnOnce() -> T) -> T {
    call()
}

/// A float whose methods are redirected.
#[derive(Clone, Copy)]
pub struct Redirected<T, const IN_KERNEL: bool>(pub T);

/// What stands in for it, in code that never runs, where the receiver is no float.
#[derive(Clone, Copy)]
pub struct NoFloat;

macro_rules! methods {
    ($($method:ident($($y:ident)?) = $function:ident, inlined for $($fast:ty)|*;)*) => {
        impl<T: Float, const IN_KERNEL: bool> Redirected<T, IN_KERNEL> {$(
            #[inline(always)]
            pub fn $method(self $(, $y: T)?) -> T {
                if const { IN_KERNEL && !cfg!(debug_assertions) && (false $(|| size_of::<T>() == size_of::<$fast>())*) } {
                    super::$function(self.0 $(, $y)?)
                } else if must_be_portable::<T>() {
                    outlined(move || super::$function(self.0 $(, $y)?))
                } else {
                    by_precision!(T: f32::$method, f64::$method, (self.0 $(, $y)?))
                }
            }
        )*}

        impl NoFloat {$(
            pub fn $method<R>(self $(, $y: impl Sized)?) -> R {
                $(drop($y);)?
                any()
            }
        )*}
    };
}

methods! {
    exp() = exp, inlined for f32 | f64;
    exp2() = exp2, inlined for f32 | f64;
    exp_m1() = expm1, inlined for f32 | f64;
    ln() = log, inlined for f32 | f64;
    log2() = log2, inlined for f32 | f64;
    ln_1p() = log1p, inlined for f32 | f64;
    powf(y) = pow, inlined for f32 | f64;
    sin() = sin, inlined for f32 | f64;
    cos() = cos, inlined for f32 | f64;
    tan() = tan, inlined for f32 | f64;
    atan2(x) = atan2, inlined for f32 | f64;
    tanh() = tanh, inlined for f32 | f64;
}

impl<T: Float, const IN_KERNEL: bool> Redirected<T, IN_KERNEL> {
    #[inline(always)]
    pub fn sin_cos(self) -> (T, T) {
        (self.sin(), self.cos())
    }

    #[inline(always)]
    pub fn log(self, base: T) -> T {
        self.ln() / Self(base).ln()
    }
}

/// A method's receiver that is a `T`, or a reference to one.
#[derive(Clone, Copy)]
pub struct FloatReceiver<T>(PhantomData<T>);

impl<T: Float> FloatReceiver<T> {
    #[inline(always)]
    pub fn is_other(self) -> bool {
        false
    }

    #[inline(always)]
    pub fn read<const IN_KERNEL: bool>(self, receiver: &T) -> Redirected<T, IN_KERNEL> {
        Redirected(*receiver)
    }
}

impl NoFloat {
    #[inline(always)]
    pub fn is_other(self) -> bool {
        true
    }

    pub fn read<const IN_KERNEL: bool>(self, _: &impl ?Sized) -> Self {
        self
    }

    pub fn sin_cos<R>(self) -> R {
        any()
    }

    pub fn log<R>(self, _: impl Sized) -> R {
        any()
    }
}

/// Method lookup tries this first, as `(&slot).__falx_receiver()`.
pub trait IsFloat<T> {
    #[inline(always)]
    fn __falx_receiver(&self) -> FloatReceiver<T> {
        FloatReceiver(PhantomData)
    }
}

impl<T: Float> IsFloat<T> for Slot<T> {}

pub trait IsOther {
    #[inline(always)]
    fn __falx_receiver(&self) -> NoFloat {
        NoFloat
    }
}

impl<T: ?Sized> IsOther for &Slot<T> {}
