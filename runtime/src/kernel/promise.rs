//! Memory for which the program promises what falx would otherwise prove or provide.

use std::marker::PhantomData;

use super::capture::{Slice, Writable};
use super::view::ReadWrite;
use super::{DeviceCopy, Local};
use crate::Buffer;

/// A buffer whose elements the work-items are promised to keep apart. See [`Buffer::disjoint`].
pub struct Disjoint<'a, T>(&'a mut Buffer<T>);

/// Local memory that is not cleared. See [`Local::uninit`].
pub struct UninitLocal<T>(usize, PhantomData<T>);

impl<T: DeviceCopy> Buffer<T> {
    /// The buffer, for a kernel that writes it at indices that falx cannot prove apart.
    ///
    /// The host then runs the kernel on all cores, and the elements may be enums with fields. Indices are still checked.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (places, mut out) = (Buffer::from(vec![2usize, 0, 1]), Buffer::<usize>::zeroed(3)?);
    /// // SAFETY: no two places are the same.
    /// let mut scattered = unsafe { out.disjoint() };
    /// Queue::new()?.parallel_for(3, kernel!(|i| scattered[places[i]] = i))?;
    /// assert_eq!(out.to_vec()?, [1, 2, 0]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Safety
    /// Within a launch, no work-item touches an element that another writes, unless both do so atomically, or a barrier
    /// of their group lies between.
    pub unsafe fn disjoint(&mut self) -> Disjoint<'_, T> {
        Disjoint(self)
    }
}

impl<T: DeviceCopy> Local<T> {
    /// `len` elements for each group, with whatever the memory held. This saves clearing it, and takes any type.
    ///
    /// # Safety
    /// Each group writes an element before it reads it, and keeps the promise of [`Buffer::disjoint`].
    pub unsafe fn uninit(len: usize) -> UninitLocal<T> {
        UninitLocal(len, PhantomData)
    }
}

impl<T: DeviceCopy> Writable for Disjoint<'_, T> {
    type Holder<'a>
        = Slice<'a, ReadWrite<T>, false, true>
    where
        Self: 'a;

    fn sink(&mut self) -> Self::Holder<'_> {
        Slice::of(self.0).promised()
    }
}

impl<T: DeviceCopy> Writable for UninitLocal<T> {
    type Holder<'a> = Slice<'a, ReadWrite<T>, true, true>;

    fn sink(&mut self) -> Self::Holder<'_> {
        Slice::local(self.0).promised()
    }
}
