//! The work-items that share a tile.

use crate::{DeviceCopy, NdItem, NdRange, Shared, device};

pub(super) const LANES: u32 = 32;
pub(super) const LANE_BITS: u32 = LANES.ilog2();
/// The most elements that one work-item holds.
pub(super) const MOST_ITEMS: usize = 48;

/// Calls `body` for each number below `count`, a constant of at most [`MOST_ITEMS`], with no loop. Arrays that are
/// indexed by that number then stay in registers.
#[device]
pub(super) fn unrolled(count: u32, mut body: impl FnMut(u32)) {
    let mut one = |k: u32| {
        if k < count {
            body(k);
        }
    };
    let mut four = |k: u32| (one(k), one(k + 1), one(k + 2), one(k + 3));
    let mut sixteen = |k: u32| (four(k), four(k + 4), four(k + 8), four(k + 12));
    sixteen(0);
    sixteen(16);
    sixteen(32);
}

/// One work-item's view of its group, and the constants that a kernel is tuned by.
#[device]
pub(in crate::algorithms) trait Team: Copy {
    const WARPS: u32;
    /// The bytes of the input that one work-item takes.
    const BYTES: u32;
    /// The earlier tiles that are read at a time.
    const WINDOW: u32;
    /// How often an earlier tile is polled before its work is done again: some milliseconds' worth.
    const PATIENCE: u32;
    const SIZE: u32 = LANES * Self::WARPS;

    fn of(item: NdItem<1>) -> Self;

    fn item(self) -> NdItem<1>;

    /// Whether this warp looks at earlier tiles for the group. The first one does.
    fn is_scout(self) -> bool;

    /// A bit for each lane of the warp whose `condition` holds.
    fn votes(self, condition: bool) -> u32;

    /// The `value` of a lane of the warp, counted round and round.
    fn read_lane<T: DeviceCopy>(self, value: T, lane: u32) -> T;

    fn member(self) -> u32 {
        self.item().local_index() as u32
    }

    /// How many of `lanes` come before this one.
    fn count_before(self, lanes: u32) -> u32 {
        (lanes & !(u32::MAX << (self.member() % LANES))).count_ones()
    }

    /// Where in the tile this member's `k`th of `items` elements is, if each warp takes a stretch and its lanes take turns.
    fn in_turn(self, items: u32, k: u32) -> usize {
        (self.member() / LANES * LANES * items + self.member() % LANES) as usize + (k * LANES) as usize
    }

    /// Reads this member's elements of `tile`. Where the tile ends before one, `own` is left as it was.
    fn fetch<T: DeviceCopy>(self, tile: &[T], items: u32, own: &mut [T; MOST_ITEMS]) {
        unrolled(items, |k| {
            let at = self.in_turn(items, k);
            if (at as u32) < tile.len() as u32 {
                // SAFETY: the index is below the length.
                own[k as usize] = unsafe { *tile.get_unchecked(at) };
            }
        });
    }

    /// The values of the lanes up to and with this one, combined.
    fn scan_lanes<T: DeviceCopy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let (lane, mut sum) = (self.member() % LANES, value);
        unrolled(LANE_BITS, |step| {
            let earlier = self.read_lane(sum, lane.wrapping_sub(1 << step));
            if lane >= 1 << step {
                sum = combine(earlier, sum);
            }
        });
        sum
    }

    /// The values of the members before this one combined, and those of all.
    ///
    /// `totals` has an element for each warp, and may be used again after a barrier.
    fn scan_members<T: DeviceCopy>(
        self,
        totals: &mut Shared<T>,
        value: T,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> (T, T) {
        let (warp, lane, sum) = (self.member() / LANES, self.member() % LANES, self.scan_lanes(value, combine));
        if lane == LANES - 1 {
            totals[warp as usize] = sum;
        }
        let in_warp = self.read_lane(sum, lane.wrapping_sub(1));
        self.item().barrier();
        let (mut before, mut total) = (identity, identity);
        unrolled(Self::WARPS, |other| {
            if other == warp {
                before = total;
            }
            total = combine(total, totals[other as usize]);
        });
        (if lane == 0 { before } else { combine(before, in_warp) }, total)
    }
}

/// A team of the device's own warps.
#[device]
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Warps<const WARPS: u32, const BYTES: u32, const WINDOW: u32>(NdItem<1>);

#[device]
impl<const WARPS: u32, const BYTES: u32, const WINDOW: u32> Team for Warps<WARPS, BYTES, WINDOW> {
    const WARPS: u32 = WARPS;
    const BYTES: u32 = BYTES;
    const WINDOW: u32 = WINDOW;
    const PATIENCE: u32 = 1 << 14;

    fn of(item: NdItem<1>) -> Self {
        Warps(item)
    }

    fn item(self) -> NdItem<1> {
        self.0
    }

    fn is_scout(self) -> bool {
        self.0.sub_group().id() == 0
    }

    fn votes(self, condition: bool) -> u32 {
        self.0.sub_group().ballot(condition) as u32
    }

    fn read_lane<T: DeviceCopy>(self, value: T, lane: u32) -> T {
        self.0.sub_group().shuffle(value, (lane % LANES) as usize)
    }
}

/// The elements of type `T` that one member takes. Smaller ones fill a register all the same.
#[device]
pub(super) fn items_of<G: Team, T>() -> u32 {
    (G::BYTES / (size_of::<T>() as u32).max(4)).max(1)
}

/// The elements of `input` from `start` on, up to `len` of them.
#[device]
pub(super) fn tile_at<T>(input: &[T], start: usize, len: u32) -> &[T] {
    let start = start.min(input.len());
    // SAFETY: both ends are at most the length, and in order.
    unsafe { input.get_unchecked(start..start + (input.len() - start).min(len as usize)) }
}

/// The tiles that cover `len` elements; at least one.
pub(super) fn tiles_for<G: Team>(len: usize, items: u32) -> usize {
    len.div_ceil((G::SIZE * items) as usize).max(1)
}

pub(super) fn range_of<G: Team>(groups: usize) -> NdRange<1> {
    NdRange::new([groups * G::SIZE as usize], [G::SIZE as usize])
}
