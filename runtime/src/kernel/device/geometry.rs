//! How a range is cut into groups and dispatches.

use std::ops::Range;

use falx_compiler::WIDEST_LANES;
use smallvec::SmallVec;

use crate::kernel::launch::Bound;
use crate::kernel::prepared::Prepared;
use crate::seam::Grid;
use crate::{DeviceFacts, DeviceKind, KernelFacts, Limit, Result};

/// The most items of one dispatch along the fastest axis; some drivers count them in 32 bits.
const MAX_ITEMS: usize = 1 << 31;
/// The most groups of one dispatch along another axis, on NVIDIA's GPUs.
const MAX_ROWS: usize = 65_535;
const GPU_GROUP: usize = 256;
const CPU_GROUP: usize = 4096;
/// The `f32`s in a CPU's widest vector.
const CPU_LANES: usize = 16;
/// A body of more instructions than this is not bound by memory.
pub(super) const COSTLY: f32 = 100.0;
/// The most lengths of a group that are tried for an exact fit.
const MAX_TRIES: usize = 48;
/// An item that runs by itself loses as much time as a guard does on this many.
const STRAY_ITEM: usize = 40;

/// How a driver likes its work.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) enum Style {
    /// Groups of one size, with the items past the end switched off.
    Gpu,
    /// Intel's CPU runtime vectorises across a group, and takes any size of group at no cost. A guard slows it, so as a
    /// rule the groups fit the range exactly, and a remainder is a dispatch of its own. The items of a row that do not
    /// fill a vector then run one by one.
    ExactCpu,
    /// PoCL and others compile a kernel again for each size of group, so they get one size and a guard.
    GuardedCpu,
}

impl Style {
    pub(in crate::kernel) fn of(facts: &DeviceFacts) -> Self {
        match facts.kind {
            _ if facts.is_intel_cpu_runtime() => Self::ExactCpu,
            DeviceKind::Cpu => Self::GuardedCpu,
            _ => Self::Gpu,
        }
    }
}

/// Whether a launch's groups may reach past the end of its range.
pub(super) fn is_guarded(facts: &DeviceFacts, bound: &Bound<'_>) -> bool {
    let (len, body) = (bound.extent.global[bound.axes - 1], bound.prepared);
    Style::of(facts) != Style::ExactCpu || body.cost > COSTLY && len % cpu_lanes(facts, body) * STRAY_ITEM > len
}

fn grid(axes: usize, global: [usize; 3], group: [usize; 3]) -> Grid {
    let flip = |sizes: [usize; 3]| std::array::from_fn(|k| if k < axes { sizes[axes - 1 - k] } else { 1 });
    Grid { dimensions: axes as _, global: flip(global), group: Some(flip(group)) }
}

/// Refuses a group that the device cannot run, before a kernel is built for its size.
pub(in crate::kernel) fn check_group(facts: &DeviceFacts, size: [usize; 3], axes: usize) -> Result<()> {
    Limit::GroupSize.check(size.iter().fold(1, |all: usize, &len| all.saturating_mul(len)), facts.max_group_size)?;
    (0..axes).try_for_each(|axis| Limit::GroupExtent.check(size[axis], facts.max_group_extent[axes - 1 - axis]))
}

/// A length of at most `limit` to cut an axis into. A multiple of `unit` that leaves no remainder saves a dispatch.
fn exact_part(len: usize, limit: usize, unit: usize) -> usize {
    let mut parts = (limit.div_ceil(4 * unit)..=limit / unit).rev().take(MAX_TRIES).map(|units| units * unit);
    if len <= limit { len } else { parts.find(|&part| len.is_multiple_of(part)).unwrap_or(limit) }
}

/// The size of a group on each of the user's axes.
fn group_for(facts: &DeviceFacts, kernel: &KernelFacts, bound: &Bound<'_>) -> [usize; 3] {
    let (style, extent, axes) = (Style::of(facts), bound.extent.global, bound.axes);
    let share = bound.items / (8 * facts.compute_units.max(1) as usize);
    let is_light = bound.items as f32 * bound.prepared.cost < 1e5;
    let mut room = match style {
        Style::Gpu => GPU_GROUP,
        Style::ExactCpu if is_light => CPU_GROUP,
        Style::ExactCpu => 1 << share.clamp(WIDEST_LANES, CPU_GROUP).ilog2(),
        Style::GuardedCpu => {
            if share >= CPU_GROUP {
                CPU_GROUP / 4
            } else {
                4 * CPU_LANES
            }
        }
    }
    .min(kernel.max_group_size);
    let mut group = [1; 3];
    for axis in (0..axes).rev() {
        let (len, limit) = (extent[axis], room.min(facts.max_group_extent[axes - 1 - axis]).max(1));
        group[axis] = match style {
            Style::ExactCpu if axis + 1 < axes && room < CPU_LANES => 1,
            Style::ExactCpu if !is_guarded(facts, bound) => {
                exact_part(len, limit, if axis + 1 == axes { WIDEST_LANES } else { 1 })
            }
            Style::ExactCpu => {
                // Even parts waste the fewest items past the end.
                let even = len.div_ceil(len.div_ceil(limit));
                let lanes = if axis + 1 == axes { cpu_lanes(facts, bound.prepared) } else { 1 };
                even.next_multiple_of(lanes).min(limit)
            }
            _ if axes == 1 => 1 << limit.ilog2(),
            Style::Gpu if axis + 1 == axes && extent[axis - 1] >= 4 => {
                len.next_power_of_two().min(1 << (limit / 4).max(1).ilog2())
            }
            // The last group of a row runs slowly, so it should be short.
            Style::GuardedCpu if axis + 1 == axes => len.next_power_of_two().min(1 << limit.min(WIDEST_LANES).ilog2()),
            _ => len.next_power_of_two().min(1 << limit.ilog2()),
        };
        room /= group[axis];
    }
    group
}

/// Calls `dispatch` with the first index and the grid of each dispatch of a launch that has `extent` work-items.
pub(super) fn cover(
    facts: &DeviceFacts,
    kernel: &KernelFacts,
    bound: &Bound<'_>,
    mut extent: [usize; 3],
    mut dispatch: impl FnMut([usize; 3], Grid),
) {
    let axes = bound.axes;
    match bound.extent.local {
        _ if bound.items == 0 => return,
        Some(group) => return dispatch([0; 3], grid(axes, extent, group)),
        None => {}
    }
    let (group, is_guarded) = (group_for(facts, kernel, bound), is_guarded(facts, bound));
    if axes == 1 && extent[0] <= MAX_ITEMS && (is_guarded || extent[0] == group[0]) {
        extent[0] = extent[0].next_multiple_of(group[0]);
        return dispatch([0; 3], grid(axes, extent, group));
    }
    // The stretches of each axis, with the size of their groups.
    let [planes, rows, columns] = std::array::from_fn(|axis| {
        let (len, size) = (extent[axis], group[axis]);
        let end = if is_guarded { len.next_multiple_of(size) } else { len - len % size };
        let most = if axis + 1 == axes { MAX_ITEMS / size } else { MAX_ROWS } * size;
        let whole = (0..end).step_by(most).map(|start| (start..end.min(start + most), size));
        whole.chain((end < len).then(|| (end..len, len - end))).collect::<SmallVec<[(Range<usize>, usize); 2]>>()
    });
    for plane in &planes {
        for row in &rows {
            for column in &columns {
                let parts = [plane, row, column];
                dispatch(
                    parts.map(|part| part.0.start),
                    grid(axes, parts.map(|part| part.0.len()), parts.map(|part| part.1)),
                );
            }
        }
    }
}

/// The size of the one group that runs a list of small launches.
pub(in crate::kernel) fn step_group(facts: &DeviceFacts) -> usize {
    if Style::of(facts) == Style::GuardedCpu { 32 } else { GPU_GROUP }.min(facts.max_group_size)
}

/// The items that a CPU should run side by side.
fn cpu_lanes(facts: &DeviceFacts, body: &Prepared) -> usize {
    let gains = body.fills_several_vectors && body.cost > COSTLY && facts.sub_group_sizes.contains(&WIDEST_LANES);
    if gains { WIDEST_LANES } else { CPU_LANES }
}

/// The size of a group in a reduction whose values have `leaves` words.
pub(super) fn reduction_group(facts: &DeviceFacts, body: &Prepared, leaves: usize) -> usize {
    let group = if Style::of(facts) == Style::Gpu { GPU_GROUP } else { cpu_lanes(facts, body) };
    let fitting = facts.local_memory as usize / (2 * size_of::<u64>() * leaves.max(1));
    1 << group.min(facts.max_group_size).min(fitting).max(1).ilog2()
}

/// The size of a group that has its own copy of a buffer. On a CPU it is one item, which then needs no atomics,
/// unless the body's cost is such that vectors save more than atomics take.
pub(super) fn private_group(facts: &DeviceFacts, body: &Prepared) -> usize {
    let wanted = match Style::of(facts) {
        Style::Gpu => GPU_GROUP,
        Style::ExactCpu if body.cost > COSTLY => cpu_lanes(facts, body),
        _ => 1,
    };
    1 << wanted.min(facts.max_group_size).max(1).ilog2()
}

/// How a range is cut into segments for a fixed number of groups. It depends on the device and the range alone.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub group: usize,
    pub groups: usize,
    pub segments: usize,
    pub segment_len: usize,
}

impl Walk {
    pub(super) fn new(facts: &DeviceFacts, bound: &Bound<'_>, group: usize, cost: f32) -> Self {
        let units = facts.compute_units.max(1) as usize;
        let (most_groups, longest) =
            if Style::of(facts) == Style::Gpu { (8 * units, 32 * GPU_GROUP) } else { (8 * units, 1 << 15) };
        // A costly body is worth spreading over the device even where there are few indices.
        let worthwhile = (bound.items / most_groups).max((1e4 / cost) as usize);
        // Equal parts give all groups the same number of segments.
        let worthwhile = worthwhile.div_ceil(worthwhile.div_ceil(longest).max(1));
        let segment_len = worthwhile.next_multiple_of(4 * group).clamp(group, longest.max(group));
        let width = bound.extent.global[bound.axes - 1];
        let segments = bound.items.checked_div(width).unwrap_or(0) * width.div_ceil(segment_len);
        Self { group, groups: segments.clamp(1, most_groups), segments, segment_len }
    }

    pub(super) fn params(self, bound: &Bound<'_>) -> impl Iterator<Item = u64> + use<> {
        [self.segments, self.segment_len].into_iter().chain(bound.extent.global).map(|count| count as u64)
    }

    pub(super) fn grid(self) -> Grid {
        grid(1, [self.groups * self.group, 1, 1], [self.group, 1, 1])
    }
}
