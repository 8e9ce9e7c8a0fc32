//! What the items of a work-group or a sub-group compute together, written once for both as device code.

use super::{DeviceCopy, NdItem, Operation, SubGroup};
use crate::device;

/// Operations that all items of a work-group ([`NdItem`]) or of a [`SubGroup`] call together.
///
/// The launch fails if only some of them do. Values are combined in the order of the items' ranks.
///
/// ```
/// # use falx::prelude::*;
/// # fn main() -> falx::Result<()> {
/// let mut data = Buffer::from(vec![3u32, 1, 4, 1]);
/// Queue::new()?.parallel_for(NdRange::new([4], [4]), kernel!(|item| {
///     let [i] = item.global_id();
///     data[i] = item.exclusive_scan(data[i], Sum);
/// }))?;
/// assert_eq!(data.to_vec()?, [0, 3, 4, 8]);
/// # Ok(()) }
/// ```
#[device]
pub trait Collective: Copy {
    /// This item's place among the members.
    fn rank(self) -> usize;

    /// The number of members.
    fn members(self) -> usize;

    /// The `value` of the member with rank `from`. Each member may name another.
    #[track_caller]
    fn exchange<T: DeviceCopy>(self, value: T, from: usize) -> T;

    /// The `value` of the member with rank `from`, which all name.
    #[track_caller]
    fn broadcast<T: DeviceCopy>(self, value: T, from: usize) -> T {
        self.exchange(value, from)
    }

    /// The values of the members up to and with this one, combined.
    #[track_caller]
    fn inclusive_scan<T: DeviceCopy, O: Operation<T>>(self, value: T, operation: O) -> T {
        let (rank, mut total, mut distance) = (self.rank(), value, 1);
        while distance < self.members() {
            let before = self.exchange(total, rank.max(distance) - distance);
            if rank >= distance {
                total = operation.combine(before, total);
            }
            distance *= 2;
        }
        total
    }

    /// The values of the members before this one, combined; the identity for the first.
    #[track_caller]
    fn exclusive_scan<T: DeviceCopy, O: Operation<T>>(self, value: T, operation: O) -> T {
        let before = self.exchange(self.inclusive_scan(value, operation), self.rank().max(1) - 1);
        if self.rank() == 0 { operation.identity() } else { before }
    }

    /// The values of all members, combined.
    #[track_caller]
    fn reduce<T: DeviceCopy, O: Operation<T>>(self, value: T, operation: O) -> T {
        self.exchange(self.inclusive_scan(value, operation), self.members() - 1)
    }

    /// Whether `condition` holds for any member.
    #[track_caller]
    fn any(self, condition: bool) -> bool {
        self.reduce(condition as u32, super::Max) == 1
    }

    /// Whether `condition` holds for all members.
    #[track_caller]
    fn all(self, condition: bool) -> bool {
        !self.any(!condition)
    }
}

#[device]
impl<const N: usize> Collective for NdItem<N> {
    fn rank(self) -> usize {
        self.local_index()
    }

    fn members(self) -> usize {
        self.local_len()
    }

    #[track_caller]
    fn exchange<T: DeviceCopy>(self, value: T, from: usize) -> T {
        self.__falx_exchange(value, from)
    }
}

#[device]
impl Collective for SubGroup {
    fn rank(self) -> usize {
        self.lane()
    }

    fn members(self) -> usize {
        self.size()
    }

    #[track_caller]
    fn exchange<T: DeviceCopy>(self, value: T, from: usize) -> T {
        self.shuffle(value, from)
    }
}
