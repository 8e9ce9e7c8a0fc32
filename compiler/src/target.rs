//! What the compiler needs to know of a device.

use crate::types::Scalar;

/// The facts of a device that change the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(clippy::struct_excessive_bools)]
pub struct Target {
    /// It computes in `f64`.
    pub has_f64: bool,
    /// It has 64-bit atomics.
    pub has_atomics_64: bool,
    /// It has sub-groups with shuffles. Otherwise each work-item is one.
    pub has_sub_groups: bool,
    /// Its compiler cannot take a barrier under a branch. It must then have no sub-groups either.
    pub needs_plain_barriers: bool,
    /// Its sub-groups have at most 32 lanes, and take a ballot in one instruction.
    pub has_ballot: bool,
    /// Its compiler ends a loop early if the loop compares `x + j` with `x`.
    pub miscounts_loops: bool,
    /// Its compiler makes the mistakes of Intel's for CPUs: in signs, private arrays and loops.
    pub folds_wrongly: bool,
    /// Its compiler unrolls a loop with one exit, and gains much by it.
    pub unrolls_loops: bool,
    /// It runs work-items in the lanes of a CPU's vectors, and can be told how many: one, or 64.
    pub takes_lane_hints: bool,
    /// It is a GPU, and every buffer of the launch is aligned to [`WIDE_BYTES`](crate::WIDE_BYTES).
    pub has_aligned_buffers: bool,
    /// It does not vectorise across work-items that a branch may switch off.
    pub shuns_guards: bool,
    /// Its vectors divide `f64` much faster than integers.
    pub divides_in_f64: bool,
    /// Its `native_` functions are fast, and good to a few units in the last place.
    pub has_native_math: bool,
    /// A fused multiply-add is one instruction.
    pub has_fast_fma: bool,
    /// It adds `f32` atomically, in global and local memory.
    pub adds_f32_atomically: bool,
    /// It adds `f64` atomically, in global and local memory.
    pub adds_f64_atomically: bool,
}

impl Target {
    pub(crate) fn adds_atomically(&self, ty: Scalar) -> bool {
        if ty == Scalar::F32 { self.adds_f32_atomically } else { self.adds_f64_atomically }
    }
}
