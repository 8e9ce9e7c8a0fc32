//! A work-item in a group, its sub-group, and the memory that the group shares.

use std::marker::PhantomData;
use std::panic::Location;

use super::DeviceCopy;
use super::host::Seat;

/// A work-item of an [`NdRange`](crate::NdRange). Ids and sizes are in the range's order of axes.
///
/// ```
/// # use falx::prelude::*;
/// # fn main() -> falx::Result<()> {
/// let mut data = Buffer::from(vec![1u32, 2, 3, 4]);
/// let mut tile = Local::<u32>::new(2);
/// Queue::new()?.parallel_for(NdRange::new([4], [2]), kernel!(|item| {
///     let ([global], [local]) = (item.global_id(), item.local_id());
///     tile[local] = data[global];
///     item.barrier();
///     data[global] = tile[1 - local];
/// }))?;
/// assert_eq!(data.to_vec()?, [2, 1, 4, 3]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct NdItem<const N: usize>(pub(super) Seat);

macro_rules! per_axis {
    ($($(#[$doc:meta])* $name:ident = |$seat:ident, $axis:ident| $value:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self) -> [usize; N] {
            let $seat = self.0;
            std::array::from_fn(|$axis| $value)
        }
    )*};
}

impl<const N: usize> NdItem<N> {
    per_axis! {
        /// Its place in the whole range.
        global_id = |seat, axis| seat.group[axis] * seat.size[axis] + seat.local[axis];
        /// Its place in its group.
        local_id = |seat, axis| seat.local[axis];
        /// Its group's place among the groups.
        group_id = |seat, axis| seat.group[axis];
        /// The size of the whole range.
        global_range = |seat, axis| seat.groups[axis] * seat.size[axis];
        /// The size of a group.
        local_range = |seat, axis| seat.size[axis];
        /// The number of groups.
        group_range = |seat, axis| seat.groups[axis];
    }

    /// Its place in its group as one number, with the last axis fastest.
    #[inline(always)]
    pub fn local_index(self) -> usize {
        self.0.index
    }

    /// The number of items in a group.
    #[inline(always)]
    pub fn local_len(self) -> usize {
        self.0.size.iter().product()
    }

    /// Waits for the rest of the group. What they wrote before it, to local memory or to buffers, can be read after it.
    ///
    /// The launch fails if only some of the group come here.
    #[inline(always)]
    #[track_caller]
    pub fn barrier(self) {
        self.0.wait(Location::caller());
    }

    /// Its sub-group.
    #[inline(always)]
    pub fn sub_group(self) -> SubGroup {
        SubGroup { id: self.local_index(), count: self.local_len() }
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn __falx_exchange<T: DeviceCopy>(self, value: T, from: usize) -> T {
        self.0.exchange(value, from)
    }
}

/// The items of a group that run in step: a warp on NVIDIA's GPUs, and a single item where the device has no such thing.
///
/// Its size is the device's choice, so a kernel should give the same result for any.
#[derive(Clone, Copy)]
pub struct SubGroup {
    id: usize,
    count: usize,
}

impl SubGroup {
    /// Its place among its group's sub-groups.
    #[inline(always)]
    pub fn id(self) -> usize {
        self.id
    }

    /// The number of sub-groups in the group.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    /// The number of its items. The last sub-group of a group may be smaller than the others.
    #[inline(always)]
    pub fn size(self) -> usize {
        1
    }

    /// This item's place in it.
    #[inline(always)]
    pub fn lane(self) -> usize {
        0
    }

    /// A bit for each lane whose `condition` holds, with lane 0 lowest.
    ///
    /// The launch fails if only some of the sub-group come here.
    #[inline(always)]
    pub fn ballot(self, condition: bool) -> u64 {
        condition.into()
    }

    /// The `value` of the item in `lane`, or the caller's own if there is no such lane. Each item may name another.
    ///
    /// The launch fails if only some of the sub-group come here.
    #[inline(always)]
    pub fn shuffle<T: DeviceCopy>(self, value: T, lane: usize) -> T {
        let _ = lane;
        value
    }
}

/// Memory that the items of one work-group share. A kernel captures it like a buffer; each group has its own, of zeros.
pub struct Local<T>(usize, PhantomData<T>);

impl<T: DeviceCopy> Local<T> {
    /// `len` elements for each group.
    pub fn new(len: usize) -> Self {
        const { assert!(T::ZEROABLE, "local memory starts as zeros, which are no value of this type") };
        Self(len, PhantomData)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }
}
