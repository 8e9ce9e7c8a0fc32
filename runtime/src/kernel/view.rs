//! A buffer as a kernel sees it. The code here is what the host runs; a device has its own for each method.

use std::ops::{Deref, Index, IndexMut, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};
use std::ptr::{NonNull, slice_from_raw_parts_mut};
use std::slice::{Iter, SliceIndex};

use super::capture::{Attachments, Open, SliceView};
use super::{Atomic, AtomicNumber, DeviceCopy};

/// A memory's address and length, and what the launch has proved.
pub struct Raw<T> {
    pub(super) first: NonNull<T>,
    len: usize,
    pub(super) is_checked: bool,
    pub(super) is_serial: bool,
}

impl<T> Clone for Raw<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Raw<T> {}

impl<T> Raw<T> {
    pub(super) fn unattached(len: usize) -> Self {
        Self { first: NonNull::dangling(), len, is_checked: true, is_serial: false }
    }

    #[inline(always)]
    pub(super) fn attach(&mut self, memories: &mut Attachments<'_>) {
        self.first = NonNull::new(memories.next().cast()).unwrap_or(NonNull::dangling());
        (self.is_checked, self.is_serial) = (memories.is_checked, memories.is_serial);
    }

    /// Panics as a slice of `len` elements would, unless the launch has proved that it would not.
    #[inline(always)]
    #[track_caller]
    pub(super) fn check<I: SliceIndex<[()]>>(&self, index: I, len: usize) {
        if self.is_checked {
            let _ = &units(len)[index];
        }
    }

    #[inline(always)]
    #[track_caller]
    fn select<P: Position<T>>(&self, position: P) -> *mut P::Selected {
        self.check(position.clone(), self.len);
        position.locate(self.first.as_ptr(), self.len)
    }
}

#[inline(always)]
fn units(len: usize) -> &'static [()] {
    &[(); usize::MAX][..len]
}

/// A buffer that the kernel only reads. It derefs to a slice, so a device function takes it as `&[T]`.
pub struct Input<T>(pub(super) Raw<T>);

/// A buffer or local memory that the kernel writes. A device function takes it as `&mut Shared<T>`.
///
/// All work-items share it, so it is no `&mut [T]`. Borrow an element or a range of it instead.
pub struct Shared<T>(pub(super) Raw<T>);

/// Opens as a [`Shared`], which is not `Copy`.
pub struct ReadWrite<T>(pub(super) Raw<T>);

macro_rules! views {
    ($($view:ident),*) => {$(
        impl<T> Clone for $view<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $view<T> {}

        impl<T: DeviceCopy> SliceView for $view<T> {
            type Element = T;

            fn from_raw(raw: Raw<T>) -> Self {
                Self(raw)
            }

            #[inline(always)]
            fn raw(&mut self) -> &mut Raw<T> {
                &mut self.0
            }
        }
    )*};
}

views!(Input, ReadWrite);

impl<T> Open for Input<T> {
    type Opened<'v>
        = &'v Self
    where
        T: 'v;

    #[inline(always)]
    fn open(&self) -> &Self {
        self
    }
}

impl<T> Open for ReadWrite<T> {
    type Opened<'v>
        = Shared<T>
    where
        T: 'v;

    #[inline(always)]
    fn open(&self) -> Shared<T> {
        Shared(self.0)
    }
}

impl<T> Deref for Input<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: a body runs only with attached views, and nothing writes this memory while it does.
        unsafe { std::slice::from_raw_parts(self.0.first.as_ptr(), self.0.len) }
    }
}

impl<T, I: SliceIndex<[T]>> Index<I> for Input<T> {
    type Output = I::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &I::Output {
        // SAFETY: the view is unchecked only where the launch has proved every index.
        if self.0.is_checked { &(**self)[index] } else { unsafe { self.get_unchecked(index) } }
    }
}

macro_rules! iterable {
    ($($reference:ty),*) => {$(
        impl<'a, T> IntoIterator for $reference {
            type Item = &'a T;
            type IntoIter = Iter<'a, T>;

            #[inline(always)]
            fn into_iter(self) -> Iter<'a, T> {
                self.iter()
            }
        }
    )*};
}

iterable!(&'a Input<T>, &&'a Input<T>);

/// What a [`Shared`] is indexed by: a `usize`, or a range with at least one end.
#[diagnostic::on_unimplemented(
    message = "a buffer that the kernel writes cannot be indexed by `{Self}`",
    note = "use a `usize`, or the range of this work-item's own elements; for `[y, x]`, capture a `view_mut` of it"
)]
pub trait Position<T>: SliceIndex<[()]> + Clone {
    /// An element, or a slice of them.
    type Selected: ?Sized;
    #[doc(hidden)]
    fn locate(self, first: *mut T, len: usize) -> *mut Self::Selected;
}

impl<T> Position<T> for usize {
    type Selected = T;

    #[inline(always)]
    fn locate(self, first: *mut T, _: usize) -> *mut T {
        first.wrapping_add(self)
    }
}

macro_rules! ranges {
    ($($range:ident),*) => {$(
        impl<T> Position<T> for $range<usize> {
            type Selected = [T];

            #[inline(always)]
            fn locate(self, first: *mut T, len: usize) -> *mut [T] {
                use std::ops::Bound::{Excluded, Included, Unbounded};
                let start = if let Included(&start) = self.start_bound() { start } else { 0 };
                let end = match self.end_bound() {
                    Included(&last) => last.wrapping_add(1),
                    Excluded(&end) => end,
                    Unbounded => len,
                };
                slice_from_raw_parts_mut(first.wrapping_add(start), end.wrapping_sub(start))
            }
        }
    )*};
}

ranges!(Range, RangeInclusive, RangeFrom, RangeTo, RangeToInclusive);

impl<T, P: Position<T>> Index<P> for Shared<T> {
    type Output = P::Selected;

    #[inline(always)]
    #[track_caller]
    fn index(&self, position: P) -> &P::Selected {
        // SAFETY: the position is in range. Threads run side by side only where they are proved to keep apart.
        unsafe { &*self.0.select(position) }
    }
}

impl<T, P: Position<T>> IndexMut<P> for Shared<T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, position: P) -> &mut P::Selected {
        // SAFETY: as for `index`, and this work-item has only this one `Shared` of the memory.
        unsafe { &mut *self.0.select(position) }
    }
}

impl<T> Shared<T> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// All its elements.
    #[inline(always)]
    pub fn iter(&self) -> Iter<'_, T> {
        self[0..].iter()
    }

    /// An element or a range, if it is in bounds.
    #[inline(always)]
    pub fn get<P: Position<T>>(&self, position: P) -> Option<&P::Selected> {
        units(self.len()).get(position.clone()).map(|_| &self[position])
    }

    /// An element or a range to change, if it is in bounds.
    #[inline(always)]
    pub fn get_mut<P: Position<T>>(&mut self, position: P) -> Option<&mut P::Selected> {
        units(self.len()).get(position.clone()).map(|_| &mut self[position])
    }

    /// An element or a range, with no check.
    ///
    /// # Safety
    /// The position is in bounds.
    #[inline(always)]
    pub unsafe fn get_unchecked<P: Position<T>>(&self, position: P) -> &P::Selected {
        // SAFETY: the caller vouches for the position.
        unsafe { &*position.locate(self.0.first.as_ptr(), self.0.len) }
    }

    /// An element or a range to change, with no check.
    ///
    /// # Safety
    /// The position is in bounds.
    #[inline(always)]
    pub unsafe fn get_unchecked_mut<P: Position<T>>(&mut self, position: P) -> &mut P::Selected {
        // SAFETY: the caller vouches for the position.
        unsafe { &mut *position.locate(self.0.first.as_ptr(), self.0.len) }
    }

    /// Exchanges two elements.
    #[inline(always)]
    #[track_caller]
    pub fn swap(&mut self, a: usize, b: usize)
    where
        T: Copy,
    {
        let (first, second) = (self[a], self[b]);
        (self[a], self[b]) = (second, first);
    }

    /// An element for atomic operations.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(&mut self, index: usize) -> Atomic<'_, T>
    where
        T: AtomicNumber,
    {
        // SAFETY: the index is in range, and the borrow keeps this work-item from any other use of the memory.
        unsafe { Atomic::new(self.0.select(index), self.0.is_serial) }
    }
}
