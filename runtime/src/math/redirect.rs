//! Where the host's copy of device code goes for `x.sin()` and its kin.
//!
//! In a release build, a launch calls the portable functions, which can be vectorised, as lockstep code does.
//! Otherwise device code calls std, as ordinary Rust does, except in a launch with `math=portable`.
#![allow(missing_docs)]

use std::cell::Cell;
use std::marker::PhantomData;

use falx_devicelib::{Choice, Library, Mode};

use super::by_precision;
use crate::Float;
use crate::kernel::private::{Slot, any};

const IN_EVERY_LAUNCH: bool = !cfg!(debug_assertions);

/// The precisions whose math must be portable.
#[derive(Clone, Copy)]
pub(crate) struct Portability {
    single: bool,
    double: bool,
}

thread_local! {
    /// That of the launch which this thread is running.
    static RUNNING: Cell<Option<Portability>> = const { Cell::new(None) };
}

impl Portability {
    pub fn of(choice: &Choice) -> Self {
        let [single, double] = [Library::Math, Library::MathFp64].map(|library| choice.mode(library) == Mode::Portable);
        Self { single, double }
    }

    /// Runs a part of a launch, which must not unwind.
    #[inline]
    pub fn during<R>(self, part: impl FnOnce() -> R) -> R {
        let outer = RUNNING.replace(Some(self));
        let result = part();
        RUNNING.set(outer);
        result
    }
}

#[inline]
fn must_be_portable<T>() -> bool {
    RUNNING.get().is_some_and(|asked| {
        IN_EVERY_LAUNCH || if size_of::<T>() == size_of::<f32>() { asked.single } else { asked.double }
    })
}

/// Keeps a portable function out of callers that seldom need it.
#[inline(never)]
fn outlined<T>(call: impl FnOnce() -> T) -> T {
    call()
}

/// A float whose methods are redirected.
#[derive(Clone, Copy)]
pub struct Redirected<T, const MAY_VECTORISE: bool>(pub T);

/// What stands in for it, in code that never runs, where the receiver is no float.
#[derive(Clone, Copy)]
pub struct NoFloat;

macro_rules! methods {
    ($($method:ident($($y:ident)?) = $function:ident;)*) => {
        impl<T: Float, const MAY_VECTORISE: bool> Redirected<T, MAY_VECTORISE> {$(
            #[inline(always)]
            pub fn $method(self $(, $y: T)?) -> T {
                if const { MAY_VECTORISE && IN_EVERY_LAUNCH } {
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

// Each method, and its portable function.
methods! {
    exp() = exp;
    exp2() = exp2;
    exp_m1() = expm1;
    ln() = log;
    log2() = log2;
    ln_1p() = log1p;
    powf(y) = pow;
    sin() = sin;
    cos() = cos;
    tan() = tan;
    atan2(x) = atan2;
    tanh() = tanh;
}

impl<T: Float, const MAY_VECTORISE: bool> Redirected<T, MAY_VECTORISE> {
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
    pub fn read<const MAY_VECTORISE: bool>(self, receiver: &T) -> Redirected<T, MAY_VECTORISE> {
        Redirected(*receiver)
    }
}

impl NoFloat {
    #[inline(always)]
    pub fn is_other(self) -> bool {
        true
    }

    pub fn read<const MAY_VECTORISE: bool>(self, _: &impl ?Sized) -> Self {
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
