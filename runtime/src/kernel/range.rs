//! The indices that a launch runs over.
#![allow(missing_docs)]

use falx_compiler::{Argument, Extent};

use super::NdItem;
use super::host::Runner;

/// What a launch runs over: `n`, `[h, w]`, `[d, h, w]`, or an [`NdRange`]. The last axis varies fastest.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot run over a `{Self}`",
    note = "use a `usize`, an array of one to three, or an `NdRange`"
)]
pub trait Range: Copy {
    /// What the kernel is called with: a `usize`, an array of them, or an [`NdItem`].
    type Index: Runner;
    #[doc(hidden)]
    const AXES: usize;
    #[doc(hidden)]
    const ARGUMENT: Argument;
    #[doc(hidden)]
    fn extent(self) -> Extent;
}

/// A range without work-groups.
pub trait PlainRange: Range<Index: Point> {}

/// The index of a [`PlainRange`].
pub trait Point: Copy {
    const AXES: usize;
    fn at(index: [usize; 3]) -> Self;
}

fn padded<const N: usize>(sizes: [usize; N]) -> [usize; 3] {
    const { assert!(N >= 1 && N <= 3, "a range has one to three axes") };
    std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))
}

impl Range for usize {
    type Index = usize;
    const AXES: usize = 1;
    const ARGUMENT: Argument = Argument::Index;

    fn extent(self) -> Extent {
        [self].extent()
    }
}

impl PlainRange for usize {}

impl Point for usize {
    const AXES: usize = 1;

    #[inline(always)]
    fn at(index: [usize; 3]) -> Self {
        index[0]
    }
}

impl<const N: usize> Range for [usize; N] {
    type Index = Self;
    const AXES: usize = N;
    const ARGUMENT: Argument = Argument::Indices(N);

    fn extent(self) -> Extent {
        Extent { global: padded(self), local: None }
    }
}

impl<const N: usize> PlainRange for [usize; N] {}

impl<const N: usize> Point for [usize; N] {
    const AXES: usize = N;

    #[inline(always)]
    fn at(index: [usize; 3]) -> Self {
        std::array::from_fn(|axis| index[axis])
    }
}

/// A range that is cut into work-groups, whose items share [`Local`](crate::Local) memory and can wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange<const N: usize> {
    pub(crate) global: [usize; N],
    pub(crate) local: [usize; N],
}

impl<const N: usize> NdRange<N> {
    /// `global` items in groups of `local`. A launch is refused unless each axis is a whole number of groups.
    pub fn new(global: [usize; N], local: [usize; N]) -> Self {
        Self { global, local }
    }

    /// The fewest groups of `local` that hold `items`. The kernel must pass over the items that are too many.
    pub fn covering(items: [usize; N], local: [usize; N]) -> Self {
        let round = |axis: usize| items[axis].checked_next_multiple_of(local[axis]).unwrap_or(items[axis]);
        Self { global: std::array::from_fn(round), local }
    }
}

impl<const N: usize> Range for NdRange<N> {
    type Index = NdItem<N>;
    const AXES: usize = N;
    const ARGUMENT: Argument = Argument::Item(N);

    fn extent(self) -> Extent {
        Extent { global: padded(self.global), local: Some(padded(self.local)) }
    }
}
