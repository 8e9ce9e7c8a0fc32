//! Decides which engine runs a launch on the host, and on how many threads.
//!
//! Threads share compiled code only where the proof shows that no item touches what another writes. Lockstep code may
//! race, so they can share that in any launch.

use falx_compiler::Sharing;

use super::contest::Side;
use super::job::Lockstep;
use super::lockstep::Launch;
use crate::kernel::capture::Memory;
use crate::kernel::launch::Bound;
use crate::{HostEngine, Result, Settings};

/// A cheap kernel whose atomics aim at less memory than this runs on one thread, where they cost nothing.
const CONTENDED_BYTES: usize = 1 << 20;
/// The least speed-up to hope for from sharing lockstep code, over one thread of compiled code.
const WORTH_THREADS: f32 = 1.3;
/// The work, in nanoseconds, that is enough to time.
const TRIAL_NANOS: f32 = 4_000.0;

pub(super) struct Plan {
    pub parallel: bool,
    /// The fewest units that run at full speed.
    pub grain: usize,
    pub lockstep: Option<Box<Lockstep>>,
}

/// Whether threads would spend more on taking turns at atomics than they save.
fn is_contended(bound: &Bound<'_>) -> bool {
    let is_small = |memory: &Memory<'_>| memory.storage().is_some_and(|storage| storage.bytes() < CONTENDED_BYTES);
    let mut memories = bound.proof.sharing.iter().zip(&bound.arguments.memories);
    bound.prepared.cost < 100.0 && memories.any(|(sharing, memory)| *sharing == Sharing::Atomic && is_small(memory))
}

impl Plan {
    /// For a launch in units of `unit` items. `is_serial` keeps it on one thread.
    #[inline]
    pub(super) fn new(
        settings: &Settings,
        bound: &Bound<'_>,
        unit: usize,
        unit_nanos: f32,
        is_serial: bool,
    ) -> Result<Self> {
        let (units, may_share) = (bound.items.div_ceil(unit), !is_serial && !is_contended(bound));
        let may_race = bound.proof.sharing.contains(&Sharing::Any);
        let Some(program) = bound.prepared.programs.choose(settings, bound, units as f32 * unit_nanos)? else {
            return Ok(Self { parallel: may_share && !may_race, grain: 1, lockstep: None });
        };
        let (threads, batch) = (falx_host::threads(), program.batch().div_ceil(unit));
        let gains_by_threads = program.contest.ratio().is_some_and(|ratio| ratio * threads as f32 > WORTH_THREADS);
        let competes = settings.host_engine == HostEngine::Auto && !(may_share && may_race && gains_by_threads);
        let parallel = may_share && !(may_race && competes);
        let is_ahead = !competes || program.contest.leader() == Side::Lockstep;
        let enough = ((TRIAL_NANOS / unit_nanos) as usize).max(1).next_power_of_two();
        let (trial, launch) = (competes.then_some([enough, enough.max(batch)]), Launch::new(program, bound, parallel));
        let grain = if is_ahead { batch.min(units.div_ceil(threads)) } else { 1 };
        Ok(Self { parallel, grain, lockstep: Some(Box::new(Lockstep { launch, trial })) })
    }
}
