//! The passes, and the order in which they run.

mod blur;
mod converge;
mod divide;
mod failures;
mod forward;
pub(crate) mod fuse;
mod hoist;
mod legalise;
pub(crate) mod privatise;
mod prune;
pub(crate) mod reduce;
mod relax;
mod resume;
mod segments;
pub(crate) mod shape;
pub(crate) mod specialise;
mod speculate;
pub(crate) mod strips;
mod tidy;
mod veil;
pub(crate) mod vote;
pub(crate) mod widen;

use crate::error::Error;
use crate::ir::Function;
use crate::ir::verify::verify;
use crate::lockstep::Batch;
use crate::target::Target;

/// Runs `passes` in turn. Builds with debug assertions verify the IR after each.
fn run(f: Function, passes: &[&dyn Fn(Function) -> Function]) -> Result<Function, Error> {
    passes.iter().try_fold(f, |f, pass| {
        let f = pass(f);
        if cfg!(debug_assertions) { verify(&f).map(|()| f) } else { Ok(f) }
    })
}

/// The passes that keep a function's meaning and need to know nothing of the launch or the device.
pub(crate) fn simplify(f: Function) -> Result<Function, Error> {
    use self::{forward::forward, prune::prune, tidy::tidy};
    run(f, &[&prune, &tidy, &forward, &prune, &tidy, &forward, &prune, &tidy, &prune])
}

/// Leaves only what the emitter can write for `target`.
pub(crate) fn finish(f: Function, axes: usize, target: &Target) -> Result<Function, Error> {
    let f = run(
        f,
        &[
            &|f| relax::relax(f, target),
            &|f| if target.unrolls_loops { speculate::speculate(f) } else { f },
            &|f| if target.has_aligned_buffers { strips::aligned_strips(&f) } else { f },
            &|f| legalise::legalise(f, target),
            &|f| if target.divides_in_f64 { divide::divide(&f, true) } else { f },
            &|f| if target.miscounts_loops { veil::veil(f) } else { f },
            &|f| if target.folds_wrongly { blur::blur(f) } else { f },
            &|f| failures::report(f, axes, target),
            &prune::prune,
        ],
    )?;
    verify(&f).map(|()| f)
}

/// The same for a function that has no check and runs on every device. It keeps its results.
pub(crate) fn finish_export(f: Function) -> Result<Function, Error> {
    run(f, &[&|f| legalise::legalise(f, &Target::default()), &prune::prune])
}

/// Leaves only what lockstep code has, arrays aside. Each work-item is a sub-group, as in the code that rustc compiles.
pub(crate) fn for_lockstep(f: Function, batch: Batch) -> Result<Function, Error> {
    let target = Target { adds_f32_atomically: true, adds_f64_atomically: true, ..Target::default() };
    run(
        f,
        &[
            &|f| legalise::legalise(f, &target),
            &|f| divide::divide(&f, false),
            &|f| shape::batch(&f, batch),
            &prune::prune,
        ],
    )
}

/// `f` with the invariants of its loops before them, for lockstep code.
pub(crate) fn hoisted(f: Function) -> Result<Function, Error> {
    run(f, &[&prune::prune, &hoist::hoist])
}
