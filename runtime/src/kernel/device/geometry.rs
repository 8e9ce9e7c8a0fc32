//! How a range is cut into groups and dispatches.

use std::ops::Range;

use smallvec::SmallVec;

use crate::kernel::launch::Bound;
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

/// How a driver likes its work.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) enum Style {
    /// Groups of one size, with the items past the end switched off.
    Gpu,
    /// Intel's CPU runtime vectorises across a group, takes any size of group at no cost, and is slowed by a guard. So the
    /// groups fit the range exactly, and a remainder is a dispatch of its own.
    ExactCpu,
    /// PoCL and others compile a kernel again for each size of group, so they get one size and a guard.
    GuardedCpu,
}

impl Style {
    pub(in crate::kernel) fn of(facts: &DeviceFacts) -> Self {
        match facts.kind {
            DeviceKind::Cpu if facts.extensions.contains("cl_intel_vec_len_hint") => Self::ExactCpu,
            DeviceKind::Cpu => Self::GuardedCpu,
            _ => Self::Gpu,
        }
    }

    pub(super) fn is_guarded(self) -> bool {
        self != Self::ExactCpu
    }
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

/// The size of a group on each of the user's axes.
fn group_for(facts: &DeviceFacts, kernel: &KernelFacts, bound: &Bound<'_>) -> [usize; 3] {
    let (style, extent, axes) = (Style::of(facts), bound.extent.global, bound.axes);
    let share = bound.items / (8 * facts.compute_units.max(1) as usize);
    let is_light = bound.items as f32 * bound.prepared.cost < 1e5;
    let mut room = match style {
        Style::Gpu => GPU_GROUP,
        Style::ExactCpu if is_light => CPU_GROUP,
        Style::ExactCpu => 1 << share.clamp(CPU_LANES, CPU_GROUP).ilog2(),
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
            Style::ExactCpu => len.min(limit),
            _ if axes == 1 => 1 << limit.ilog2(),
            Style::Gpu if axis + 1 == axes && extent[axis - 1] >= 4 => {
                len.next_power_of_two().min(1 << (limit / 4).max(1).ilog2())
            }
            _ => len.next_power_of_two().min(1 << limit.ilog2()),
        };
        room /= group[axis];
    }
    group
}

/// Calls `dispatch` with the first index and the grid of each dispatch of a launch.
pub(super) fn cover(
    facts: &DeviceFacts,
    kernel: &KernelFacts,
    bound: &Bound<'_>,
    mut dispatch: impl FnMut([usize; 3], Grid),
) {
    let (extent, axes) = (bound.extent.global, bound.axes);
    match bound.extent.local {
        _ if bound.items == 0 => return,
        Some(group) => return dispatch([0; 3], grid(axes, extent, group)),
        None => {}
    }
    let (group, is_guarded) = (group_for(facts, kernel, bound), Style::of(facts).is_guarded());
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

/// How a reduction is dealt out. It depends on the device and the range alone.
pub(in crate::kernel) struct ReductionPlan {
    pub group: usize,
    pub groups: usize,
    pub segments: usize,
    pub segment_len: usize,
}

/// `leaves` is the number of words in one result.
pub(in crate::kernel) fn reduction_plan(facts: &DeviceFacts, bound: &Bound<'_>, leaves: usize) -> ReductionPlan {
    let units = facts.compute_units.max(1) as usize;
    let (group, most_groups, segment) = match Style::of(facts) {
        Style::Gpu => (GPU_GROUP, 8 * units, 8 * GPU_GROUP),
        Style::ExactCpu | Style::GuardedCpu => (CPU_LANES, 16 * units, 1 << 14),
    };
    let fitting = facts.local_memory as usize / (2 * size_of::<u64>() * leaves.max(1));
    let group = 1 << group.min(facts.max_group_size).min(fitting).max(1).ilog2();
    // A costly body is worth spreading over the device even where there are few indices.
    let worthwhile = (1e4 / bound.prepared.cost) as usize;
    let segment_len =
        (bound.items / most_groups).max(worthwhile).next_multiple_of(4 * group).clamp(group, segment.max(group));
    let width = bound.extent.global[bound.axes - 1];
    let segments = bound.items.checked_div(width).unwrap_or(0) * width.div_ceil(segment_len);
    ReductionPlan { group, groups: segments.clamp(1, most_groups), segments, segment_len }
}
