//! The steps that steer: jumps, masks and checks.

use falx_compiler::lockstep::{Action, LANES, Register, Step};

use super::frame::{Code, Frame, by_lane, operands};

pub(super) fn jump_if(step: &Step, wanted: bool) -> Option<Code> {
    let (_, [condition]) = operands(step)?;
    Some(Box::new(move |frame| (frame.registers.get::<u8>(condition, 0)[0] != 0) == wanted))
}

pub(super) fn keep(step: &Step, wanted: bool) -> Option<Code> {
    if wanted {
        by_lane!(step, |mask, holds: u8| mask & holds)
    } else {
        by_lane!(step, |mask, holds: u8| mask & !holds)
    }
}

pub(super) fn focus(step: &Step, depth: usize, within: usize) -> Option<Code> {
    let (_, [mask]) = operands(step)?;
    Some(Box::new(move |frame| {
        let (mut vectors, has_items) =
            (frame.regions[within].clone(), |vector: &usize| frame.registers.mask(mask, *vector) != 0);
        let Some(first) = vectors.find(has_items) else { return true };
        frame.focus = first..vectors.rfind(has_items).unwrap_or(first) + 1;
        frame.regions[depth] = frame.focus.clone();
        false
    }))
}

/// The position of the first item of the mask whose condition does not hold.
pub(super) fn first_failure(frame: &Frame, mask: Register, holds: Register) -> Option<usize> {
    frame.focus.clone().find_map(|vector| {
        let failed = frame.registers.mask(mask, vector) & !frame.registers.mask(holds, vector);
        (failed != 0).then(|| vector * LANES + failed.trailing_zeros() as usize / 8)
    })
}

/// A check, or a barrier, which is the step with this number.
pub(super) fn check(step: &Step, number: usize) -> Option<Code> {
    let ([(mask, _), (holds, _)], is_barrier) = (*step.args.first_chunk()?, matches!(step.action, Action::Barrier(_)));
    Some(Box::new(move |frame| {
        let has_failed = is_barrier && frame.focus != frame.regions[0]
            || mask != holds && first_failure(frame, mask, holds).is_some();
        frame.failed = has_failed.then_some(number);
        has_failed
    }))
}
