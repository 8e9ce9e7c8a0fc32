//! Finds out whether a kernel runs faster as compiled code or in lockstep, by timing both on neighbouring work-items.
//!
//! Both give the same results, so a trial is part of the launch, and costs only what the slower one loses.

use std::ops::Range;
use std::time::Instant;

use parking_lot::Mutex;

/// The share of a kernel's time that trials may lose.
const TRIAL_SHARE: f32 = 0.01;
/// The trials that are run whatever they lose, unless that is more than this many nanoseconds.
const FIRST_CREDIT: f32 = 20_000.0;
/// How much of its weight a trial keeps at each later one.
const MEMORY: f32 = 0.9;
/// One call runs at most so many trials, each followed by at least `STINT` times its length.
const MAX_TRIALS: usize = 8;
const STINT: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Compiled,
    Lockstep,
}

pub(super) struct Contest(Mutex<Standing>);

#[derive(Clone, Copy)]
struct Standing {
    /// Above zero where lockstep is ahead. Over `weight`, it is the logarithm of by how much.
    lead: f32,
    weight: f32,
    /// The nanoseconds that trials may still lose.
    credit: f32,
}

/// Takes up to `len` from the start of `units`.
fn take(units: &mut Range<usize>, len: usize) -> Range<usize> {
    let end = units.start + len.min(units.len());
    std::mem::replace(&mut units.start, end)..end
}

impl Contest {
    pub(super) fn new(expects_lockstep: bool) -> Self {
        Self(Mutex::new(Standing {
            lead: if expects_lockstep { f32::MIN_POSITIVE } else { 0.0 },
            weight: 0.0,
            credit: FIRST_CREDIT,
        }))
    }

    pub(super) fn leader(&self) -> Side {
        if self.0.lock().lead > 0.0 { Side::Lockstep } else { Side::Compiled }
    }

    /// The speed of lockstep code over that of compiled code, from a third to three; `None` before the first trial.
    pub(super) fn ratio(&self) -> Option<f32> {
        let Standing { lead, weight, .. } = *self.0.lock();
        (weight > 0.0).then(|| (lead / weight).exp())
    }

    /// Has `run` do each of `units` once. A trial gives each side the number of units that `trial` has for it.
    pub(super) fn run<E>(
        &self,
        mut units: Range<usize>,
        trial: [usize; 2],
        mut run: impl FnMut(Side, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut timed = |side, units| {
            let start = Instant::now();
            run(side, units).map(|()| start.elapsed().as_nanos().max(1) as f32)
        };
        let stint = (units.len() / MAX_TRIALS).max(STINT * trial[1]);
        while !units.is_empty() {
            if self.0.lock().credit > 0.0 && units.len() >= 2 * trial[0] {
                // Setting up is no part of the trial.
                timed(Side::Lockstep, 0..0)?;
                let parts = trial.map(|len| take(&mut units, len));
                let (lens, [compiled, lockstep]) = (parts.clone().map(|part| part.len() as f32), parts);
                self.record(
                    [timed(Side::Compiled, compiled)? / lens[0], timed(Side::Lockstep, lockstep)? / lens[1]],
                    lens,
                );
            }
            let nanos = timed(self.leader(), take(&mut units, stint))?;
            self.0.lock().credit += TRIAL_SHARE * nanos;
        }
        Ok(())
    }

    /// Notes the nanoseconds that a unit took each side, and how many each ran.
    fn record(&self, [compiled, lockstep]: [f32; 2], lens: [f32; 2]) {
        let (mut standing, least) = (self.0.lock(), compiled.min(lockstep));
        // Costly items count for more. The bound keeps a trial that was interrupted from outweighing the others.
        standing.lead = MEMORY * standing.lead + least * (compiled / lockstep).ln().clamp(-1.0, 1.0);
        standing.weight = MEMORY * standing.weight + least;
        standing.credit -= (compiled - least) * lens[0] + (lockstep - least) * lens[1];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_runs_once() {
        let contest = Contest::new(false);
        for (len, trial) in [(0, [1, 1]), (1, [1, 8]), (2, [1, 8]), (100, [16, 32]), (40, [16, 32])] {
            let mut seen = Vec::new();
            contest.0.lock().credit = 1.0;
            contest
                .run(5..5 + len, trial, |_, units| {
                    seen.extend(units);
                    Ok::<_, ()>(())
                })
                .unwrap();
            assert_eq!(seen, Vec::from_iter(5..5 + len));
        }
    }

    #[test]
    fn one_interrupted_trial_does_not_decide() {
        let contest = Contest::new(false);
        for times in [[30.0, 10.0], [30.0, 10.0], [30.0, 1e7]] {
            contest.record(times, [1.0; 2]);
        }
        contest.record([30.0, 10.0], [1.0; 2]);
        contest.record([30.0, 10.0], [1.0; 2]);
        assert!(contest.leader() == Side::Lockstep);
    }
}
