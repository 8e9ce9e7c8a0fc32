//! Runs a kernel for hundreds of work-items at a time, one operation after another, as a GPU's warp would.
//!
//! That uses the processor's vectors where rustc's code does not: across items that have loops, barriers or checks.

mod arithmetic;
mod batch;
mod control;
mod frame;
mod memory;
mod native;

use std::sync::Arc;

use falx_compiler::Proof;
use falx_compiler::lockstep::{Action, Batch, LANES, Listing, Step};
use parking_lot::Mutex;

pub(super) use self::batch::{Launch, Machine};
use self::frame::{Code, Frame, by_lane, typed};
use self::native::Native;
use super::contest::Contest;
use crate::kernel::launch::Bound;
use crate::kernel::prepared::compile;
use crate::{HostEngine, Result, Settings};

/// The programs that a kernel keeps.
const PROGRAMS: usize = 4;
/// A program is made once launches that lack one have had this much work, in nanoseconds of vectorised code.
const WORTH_A_PROGRAM: f32 = 100_000.0;
/// A launch with less work or fewer items than this is not worth a look.
const LEAST_NANOS: f32 = 2_000.0;
const LEAST_ITEMS: usize = 2 * LANES;
/// A row of this many items is worth batches of its own, in which they share more.
const LONG_ROW: usize = 8 * LANES;

/// A listing with the code of each step.
pub(super) struct Program {
    listing: Listing,
    code: Vec<Code>,
    native: Option<Native>,
    pub contest: Contest,
}

/// The code of the step with this number.
fn code(step: &Step, number: usize) -> Option<Code> {
    let (first, last) = (step.args.first().map(|&(_, ty)| ty), step.args.last().map(|&(_, ty)| ty));
    let result = step.result.map(|(_, ty)| ty);
    match step.action {
        Action::Unary(op) => arithmetic::unary(step, op, first?),
        Action::Binary(op) => arithmetic::binary(step, op, first?),
        Action::Compare(op) => arithmetic::compare(step, op, first?),
        Action::Select => typed!(T = bits result?, arithmetic::select::<T>(step)),
        Action::Convert => arithmetic::convert(step, first?, result?),
        Action::Move => typed!(T = bits result?, by_lane!(step, |a: T| a)),
        Action::Math(name) => arithmetic::math(step, name, result?),
        Action::Classify => memory::classify(step),
        Action::Load(memory) => typed!(T = bits result?, memory::load::<T>(step, memory)),
        Action::Store(memory) => typed!(T = bits last?, memory::store::<T>(step, memory)),
        Action::Atomic(op, memory) => memory::atomic(step, op, memory),
        Action::Check(_) | Action::Barrier(_) => control::check(step, number),
        Action::Jump => Some(Box::new(|_| true)),
        Action::JumpIf(wanted) => control::jump_if(step, wanted),
        Action::Keep(wanted) => control::keep(step, wanted),
        Action::Focus { depth, within } => control::focus(step, depth, within),
    }
}

impl Program {
    /// `None` if there is no code for some step.
    fn new(listing: Listing, optimise: bool) -> Option<Self> {
        let code = listing.steps.iter().enumerate().map(|(number, step)| code(step, number)).collect::<Option<_>>()?;
        let native = optimise.then(|| Native::new(&listing)).flatten();
        let repeats =
            listing.steps.iter().enumerate().any(|(at, step)| step.action == Action::Jump && step.target <= at);
        Some(Self { listing, code, native, contest: Contest::new(repeats) })
    }

    /// Runs one batch, up to its end or its first failure.
    fn run(&self, frame: &mut Frame) {
        let mut at = 0;
        while let Some(step) = self.listing.steps.get(at) {
            at = match self.native.as_ref().and_then(|native| native.run(at, frame)) {
                Some(next) => next,
                None if !self.code[at](frame) => at + 1,
                None if step.may_jump() => step.target,
                None => return,
            };
        }
    }

    /// The items in a whole batch.
    pub(super) fn batch(&self) -> usize {
        self.listing.vectors * LANES
    }
}

/// The launches that a program is for: what they prove, if it relies on that, and how they are batched.
type Key = (Option<Arc<Proof>>, Batch);

/// The programs of one kernel, with `None` where it has turned out to have none.
#[derive(Default)]
pub(in crate::kernel) struct Programs(Mutex<State>);

#[derive(Default)]
struct State {
    made: Vec<(Key, Option<Arc<Program>>)>,
    nanos_without: f32,
}

impl Programs {
    /// The program for a launch with about this much work, if it is to have one.
    #[inline]
    pub(super) fn choose(&self, settings: &Settings, bound: &Bound<'_>, nanos: f32) -> Result<Option<Arc<Program>>> {
        let may_pay =
            !cfg!(debug_assertions) && settings.optimize && nanos >= LEAST_NANOS && bound.items >= LEAST_ITEMS;
        match settings.host_engine {
            HostEngine::Lockstep => self.find(bound, settings.optimize, f32::INFINITY),
            HostEngine::Auto if may_pay => self.find(bound, true, nanos),
            _ => Ok(None),
        }
    }

    fn find(&self, bound: &Bound<'_>, optimise: bool, nanos: f32) -> Result<Option<Arc<Program>>> {
        let has_long_rows = bound.axes == 1 || bound.extent.global[bound.axes - 1] >= LONG_ROW;
        let plain = if has_long_rows { Batch::Row(bound.axes as u8 - 1) } else { Batch::Items };
        let (mut state, proof, batch) =
            (self.0.lock(), optimise.then_some(&bound.proof), bound.extent.local.map_or(plain, Batch::Group));
        let is_for_this = |(needed, own): &Key| match (needed, proof) {
            (Some(needed), Some(proof)) => *own == batch && proof.covers(needed) && needed.covers(proof),
            (needed, proof) => *own == batch && needed.is_none() && proof.is_none(),
        };
        if let Some((_, program)) = state.made.iter().find(|(key, _)| is_for_this(key)) {
            return Ok(program.clone());
        }
        state.nanos_without += nanos;
        if state.nanos_without < WORTH_A_PROGRAM {
            return Ok(None);
        }
        let (plain, work) = (&bound.prepared.plain, &bound.prepared.work);
        let listing =
            compile(|| proof.map_or_else(|| plain.lockstep(batch), |proof| work.specialise(proof)?.lockstep(batch)))?;
        let program = listing.and_then(|listing| Program::new(listing, optimise)).map(Arc::new);
        let steps = program.as_ref().map(|program| program.code.len());
        tracing::debug!(target: "falx::lockstep", kernel = bound.prepared.name, steps, "listed");
        if state.made.len() == PROGRAMS {
            state.made.remove(0);
        }
        state.made.push(((proof.cloned(), batch), program.clone()));
        state.nanos_without = 0.0;
        Ok(program)
    }
}
