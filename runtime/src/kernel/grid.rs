//! Views of a buffer with two or three axes.

use std::ops::{Index, IndexMut};

use falx_compiler::facts;

use super::capture::{Arguments, Attachments, Capture, Open, Slice, SliceView, Source, Undecidable, Writable};
use super::view::{Raw, ReadWrite};
use super::{Atomic, AtomicNumber, DeviceCopy, Input};
use crate::{Buffer, Error, Result};

/// The length of each axis, and the elements from one step on it to the next.
#[derive(Clone, Copy)]
pub struct Axes<const N: usize> {
    shape: [usize; N],
    strides: [usize; N],
}

impl<const N: usize> Axes<N> {
    /// `padded` is the shape of what the buffer holds; its first axis does not matter.
    fn new(shape: [usize; N], padded: [usize; N], len: usize) -> Result<Self> {
        const { assert!(N == 2 || N == 3, "a view has two or three axes") };
        if (1..N).any(|axis| padded[axis] < shape[axis]) {
            return Err(Error::InvalidArgument(format!(
                "a view of shape {shape:?} does not fit rows of {:?}",
                &padded[1..]
            )));
        }
        let strides =
            std::array::from_fn(|axis| padded[axis + 1..].iter().fold(1, |all: usize, &each| all.saturating_mul(each)));
        let last = shape
            .iter()
            .zip(strides)
            .fold(0, |sum: usize, (len, stride)| sum.saturating_add(len.saturating_sub(1).saturating_mul(stride)));
        let count = if shape.contains(&0) { 0 } else { last.saturating_add(1) };
        if count > len { Err(Error::OutOfRange { start: 0, count, len }) } else { Ok(Self { shape, strides }) }
    }

    #[inline(always)]
    fn contains(&self, index: [usize; N]) -> bool {
        (0..N).all(|axis| index[axis] < self.shape[axis])
    }

    /// The element at `index`, whose last axes may be missing.
    #[inline(always)]
    #[track_caller]
    fn locate<T>(&self, raw: &Raw<T>, index: &[usize]) -> *mut T {
        let mut offset = 0;
        for (axis, &k) in index.iter().enumerate() {
            raw.check(k, self.shape[axis]);
            offset += if axis == N - 1 { k } else { k * self.strides[axis] };
        }
        raw.first.as_ptr().wrapping_add(offset)
    }
}

/// A buffer with `N` axes, for a kernel to capture and read as `image[[y, x]]`. Each axis is checked.
///
/// ```
/// # use falx::prelude::*;
/// # fn main() -> falx::Result<()> {
/// let (matrix, mut transposed) = (Buffer::from(vec![1, 2, 3, 4, 5, 6]), Buffer::<i32>::zeroed(6)?);
/// let (from, mut to) = (matrix.view([2, 3])?, transposed.view_mut([3, 2])?);
/// Queue::new()?.parallel_for([3, 2], kernel!(|[y, x]| to[[y, x]] = from[[x, y]]))?;
/// assert_eq!(transposed.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T: DeviceCopy, const N: usize>(&'a Buffer<T>, Axes<N>);

/// A [`View`] that a kernel can write.
pub struct ViewMut<'a, T: DeviceCopy, const N: usize>(&'a mut Buffer<T>, Axes<N>);

impl<T: DeviceCopy> Buffer<T> {
    /// The buffer as rows, or as planes of rows. The last axis varies fastest.
    ///
    /// # Errors
    /// If the buffer is too short.
    pub fn view<const N: usize>(&self, shape: [usize; N]) -> Result<View<'_, T, N>> {
        self.pitched_view(shape, shape)
    }

    /// [`view`](Self::view), to write.
    ///
    /// # Errors
    /// If the buffer is too short.
    pub fn view_mut<const N: usize>(&mut self, shape: [usize; N]) -> Result<ViewMut<'_, T, N>> {
        self.pitched_view_mut(shape, shape)
    }

    /// The corner of shape `shape` of a buffer that is laid out as `padded`, such as `[h, w]` of `[h, pitch]`.
    ///
    /// # Errors
    /// If the buffer is too short, or `shape` is wider than `padded`.
    pub fn pitched_view<const N: usize>(&self, shape: [usize; N], padded: [usize; N]) -> Result<View<'_, T, N>> {
        Ok(View(self, Axes::new(shape, padded, self.len())?))
    }

    /// [`pitched_view`](Self::pitched_view), to write.
    ///
    /// # Errors
    /// If the buffer is too short, or `shape` is wider than `padded`.
    pub fn pitched_view_mut<const N: usize>(
        &mut self,
        shape: [usize; N],
        padded: [usize; N],
    ) -> Result<ViewMut<'_, T, N>> {
        let axes = Axes::new(shape, padded, self.len())?;
        Ok(ViewMut(self, axes))
    }
}

/// A slice with axes: as a holder, and as its view.
#[derive(Clone, Copy)]
pub struct WithAxes<S, const N: usize>(S, Axes<N>);

impl<V: SliceView, const N: usize> Capture for WithAxes<Slice<'_, V>, N> {
    type View = WithAxes<V, N>;

    fn describe(into: &mut Vec<facts::Capture>) {
        into.push(facts::Capture::Grid(V::Element::device_type(), N));
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        self.0.bind(arguments);
        arguments.params.extend(self.1.shape.iter().chain(&self.1.strides[..N - 1]).map(|&each| each as u64));
    }

    fn view(&self) -> Self::View {
        WithAxes(self.0.view(), self.1)
    }

    #[inline(always)]
    unsafe fn attach(view: &mut Self::View, memories: &mut Attachments<'_>) {
        view.0.raw().attach(memories);
    }
}

/// A view inside a kernel that only reads it. A device function takes it as `&InputView<T, N>`.
pub struct InputView<T, const N: usize>(Raw<T>, Axes<N>);

/// A view inside a kernel that writes it. A device function takes it as `&mut SharedView<T, N>`.
pub struct SharedView<T, const N: usize>(Raw<T>, Axes<N>);

macro_rules! views {
    ($($outside:ident, $raw:ident, $inside:ident;)*) => {$(
        impl<T: DeviceCopy, const N: usize> $outside<'_, T, N> {
            /// The length of each axis.
            pub fn shape(&self) -> [usize; N] {
                self.1.shape
            }
        }

        impl<T: DeviceCopy, const N: usize> Source for $outside<'_, T, N> {
            type Holder<'a> = WithAxes<Slice<'a, Input<T>>, N> where Self: 'a;

            fn source(&self) -> Self::Holder<'_> {
                WithAxes(Slice::of(self.0), self.1)
            }
        }

        impl<T: DeviceCopy, const N: usize> Undecidable for $outside<'_, T, N> {
            type Holder = WithAxes<Slice<'static, $raw<T>>, N>;

            fn detach(&self) -> Self::Holder {
                WithAxes(Slice::of(self.0).detached(), self.1)
            }
        }

        impl<T, const N: usize> Open for WithAxes<$raw<T>, N> {
            type Opened<'v> = $inside<T, N> where T: 'v;

            #[inline(always)]
            fn open(&self) -> $inside<T, N> {
                $inside(self.0.0, self.1)
            }
        }

        impl<T, const N: usize> Index<[usize; N]> for $inside<T, N> {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: [usize; N]) -> &T {
                // SAFETY: each axis is in range, and the axes were checked against the buffer.
                unsafe { &*self.1.locate(&self.0, &index) }
            }
        }

        impl<T, const N: usize> $inside<T, N> {
            /// The length of each axis.
            #[inline(always)]
            pub fn shape(&self) -> [usize; N] {
                self.1.shape
            }

            /// An element, if it is within each axis.
            #[inline(always)]
            pub fn get(&self, index: [usize; N]) -> Option<&T> {
                self.1.contains(index).then(|| &self[index])
            }
        }

        impl<T> $inside<T, 2> {
            /// One row.
            #[inline(always)]
            #[track_caller]
            pub fn row(&self, y: usize) -> &[T] {
                // SAFETY: as for `index`.
                unsafe { std::slice::from_raw_parts(self.1.locate(&self.0, &[y]), self.1.shape[1]) }
            }
        }
    )*};
}

views! {
    View, Input, InputView;
    ViewMut, ReadWrite, SharedView;
}

impl<T: DeviceCopy, const N: usize> Writable for ViewMut<'_, T, N> {
    type Holder<'a>
        = WithAxes<Slice<'a, ReadWrite<T>>, N>
    where
        Self: 'a;

    fn sink(&mut self) -> Self::Holder<'_> {
        WithAxes(Slice::of(self.0), self.1)
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for SharedView<T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        // SAFETY: as for `index`. Threads run side by side only where they are proved to keep apart.
        unsafe { &mut *self.1.locate(&self.0, &index) }
    }
}

impl<T, const N: usize> SharedView<T, N> {
    /// An element to change, if it is within each axis.
    #[inline(always)]
    pub fn get_mut(&mut self, index: [usize; N]) -> Option<&mut T> {
        self.1.contains(index).then(|| &mut self[index])
    }

    /// An element for atomic operations.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(&mut self, index: [usize; N]) -> Atomic<'_, T>
    where
        T: AtomicNumber,
    {
        // SAFETY: the element is in range, and the borrow keeps this work-item from any other use of the memory.
        unsafe { Atomic::new(self.1.locate(&self.0, &index), self.0.is_serial) }
    }
}

impl<T> SharedView<T, 2> {
    /// One row, to change.
    #[inline(always)]
    #[track_caller]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        // SAFETY: as for `index_mut`.
        unsafe { std::slice::from_raw_parts_mut(self.1.locate(&self.0, &[y]), self.1.shape[1]) }
    }
}
