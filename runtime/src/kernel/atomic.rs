//! Atomic operations on one element.

use std::marker::PhantomData;
use std::ops::{Add, Sub};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Number;

/// An element of a buffer or of local memory, for atomic operations: `bins.atomic(k).fetch_add(1)`.
///
/// The operations are relaxed: each is whole, but they order nothing else. Those that change the element give its old
/// value, and integers wrap.
pub struct Atomic<'a, T> {
    element: *mut T,
    /// No other thread runs the launch, so plain operations will do.
    is_serial: bool,
    borrow: PhantomData<&'a mut T>,
}

/// A number that has atomic operations: a 32- or 64-bit integer or float.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic operations",
    note = "32- and 64-bit integers and floats do"
)]
pub trait AtomicNumber: Number {
    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;
    #[doc(hidden)]
    fn minus(self, other: Self) -> Self;
    /// Replaces the element by what `change` makes of it, if anything, and gives the old value.
    ///
    /// # Safety
    /// The pointer is valid, and other threads use it only atomically.
    #[doc(hidden)]
    unsafe fn update(element: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self;
}

/// An integer that has atomic operations.
pub trait AtomicInteger:
    AtomicNumber + std::ops::BitAnd<Output = Self> + std::ops::BitOr<Output = Self> + std::ops::BitXor<Output = Self>
{
}

macro_rules! numbers {
    ($($cell:ident: $($ty:ident)*, $plus:ident $minus:ident;)*) => {$($(
        impl AtomicNumber for $ty {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            #[inline(always)]
            unsafe fn update(element: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self {
                // SAFETY: the caller vouches for the pointer, and the cell has this type's size and alignment.
                let cell = unsafe { $cell::from_ptr(element.cast()) };
                let change = |bits| change(bytemuck::cast(bits)).map(bytemuck::cast);
                bytemuck::cast(cell.fetch_update(Relaxed, Relaxed, change).unwrap_or_else(|old| old))
            }
        }
    )*)*};
}

numbers! {
    AtomicU32: u32 i32, wrapping_add wrapping_sub;
    AtomicU64: u64 i64 usize isize, wrapping_add wrapping_sub;
    AtomicU32: f32, add sub;
    AtomicU64: f64, add sub;
}

impl AtomicInteger for u32 {}
impl AtomicInteger for i32 {}
impl AtomicInteger for u64 {}
impl AtomicInteger for i64 {}
impl AtomicInteger for usize {}
impl AtomicInteger for isize {}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident = $combine:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, value: T) -> T {
            self.update(|old| Some($combine(old, value)))
        }
    )*};
}

impl<T: AtomicNumber> Atomic<'_, T> {
    /// # Safety
    /// The pointer is valid for the lifetime, and unless `is_serial`, other threads use it only atomically.
    #[inline(always)]
    pub(super) unsafe fn new(element: *mut T, is_serial: bool) -> Self {
        Self { element, is_serial, borrow: PhantomData }
    }

    #[inline(always)]
    fn update(&self, change: impl Fn(T) -> Option<T>) -> T {
        // SAFETY: `new` requires this.
        unsafe {
            if self.is_serial {
                self.element.replace(change(*self.element).unwrap_or(*self.element))
            } else {
                T::update(self.element, change)
            }
        }
    }

    /// The element's value.
    #[inline(always)]
    pub fn load(&self) -> T {
        self.update(|_| None)
    }

    /// Sets the element.
    #[inline(always)]
    pub fn store(&self, value: T) {
        self.swap(value);
    }

    operations! {
        /// Sets the element.
        swap = |_, new| new;
        /// Adds to the element. For floats, the order of the additions, and so the rounding, differs from run to run.
        fetch_add = T::plus;
        /// Subtracts from the element.
        fetch_sub = T::minus;
        /// Keeps the lesser value. A NaN is ignored.
        fetch_min = T::lesser;
        /// Keeps the greater value. A NaN is ignored.
        fetch_max = T::greater;
    }
}

impl<T: AtomicInteger> Atomic<'_, T> {
    operations! {
        /// Keeps the bits that are set in both.
        fetch_and = |old, value| old & value;
        /// Sets the bits of `value`.
        fetch_or = |old, value| old | value;
        /// Flips the bits of `value`.
        fetch_xor = |old, value| old ^ value;
    }

    /// Sets the element to `new` if it is `current`.
    ///
    /// # Errors
    /// Gives the element's value if it is not `current`.
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        let old = self.update(|old| (old == current).then_some(new));
        if old == current { Ok(old) } else { Err(old) }
    }
}
