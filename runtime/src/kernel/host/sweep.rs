//! The loops over a range, compiled once for each kernel and each width of vector.
#![allow(missing_docs)]

use std::ops::Range;

use super::{Context, group, tuned};
use crate::kernel::range::Point;
use crate::kernel::{Kernel, NdItem};

/// An argument that the host can run a kernel over.
pub trait Runner: Sized {
    /// # Safety
    /// The context's code was made with this kernel's views.
    unsafe fn run<K: Kernel<Self>>(context: &Context<'_>, units: Range<usize>);
}

/// The index that is running. It lives in registers, and is written out only by a panic.
pub(in crate::kernel) struct Cursor<'a> {
    index: [usize; 3],
    context: &'a Context<'a>,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(in crate::kernel) fn new(context: &'a Context<'a>, index: [usize; 3]) -> Self {
        Self { index, context }
    }

    /// Moves along the last axis.
    #[inline(always)]
    pub(in crate::kernel) fn at<P: Point>(&mut self, x: usize) -> P {
        self.index[P::AXES - 1] = x;
        P::at(self.index)
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.context.at.set([self.index, [0; 3]]);
    }
}

/// Cuts `items`, which count through the range with the last axis fastest, into parts of rows.
#[inline(always)]
pub(in crate::kernel) fn rows<P: Point>(
    context: &Context<'_>,
    items: Range<usize>,
    mut row: impl FnMut(Cursor<'_>, Range<usize>),
) {
    let extent = context.extent().global;
    let (width, mut next) = (extent[P::AXES - 1], items.start);
    while next < items.end {
        let (number, x) = if P::AXES == 1 { (0, next) } else { (next / width, next % width) };
        let index = if P::AXES == 3 { [number / extent[1], number % extent[1], 0] } else { [number, 0, 0] };
        let end = width.min(x + (items.end - next));
        row(Cursor::new(context, index), x..end);
        next += end - x;
    }
}

impl<P: Point> Runner for P {
    unsafe fn run<K: Kernel<Self>>(context: &Context<'_>, units: Range<usize>) {
        tuned(
            context.is_checked(),
            #[inline(always)]
            |is_checked| {
                // SAFETY: the caller's promise; a kernel without groups has no memory but its buffers.
                let views = unsafe { context.views::<K::Captures>(context.buffers, is_checked) };
                rows::<P>(
                    context,
                    units,
                    #[inline(always)]
                    |mut cursor, columns| {
                        for x in columns {
                            K::run(&views, cursor.at(x));
                        }
                    },
                );
            },
        );
    }
}

impl<const N: usize> Runner for NdItem<N> {
    unsafe fn run<K: Kernel<Self>>(context: &Context<'_>, units: Range<usize>) {
        let mut memories = group::Memories::new(context);
        // SAFETY: the caller's promise; the local memories outlive the views.
        let views = unsafe { context.views::<K::Captures>(&memories.pointers, context.is_checked()) };
        group::run(context, &mut memories, units, &|seat| K::run(&views, NdItem(seat)));
    }
}
