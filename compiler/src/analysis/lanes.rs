//! How many work-items a CPU's compiler should run side by side.

use super::Varying;
use crate::ir::{Function, Op, Stmt};

/// A body longer than this has enough independent work of its own, and would only run out of registers.
const LONG_BODY: usize = 400;

/// A departure from the driver's own choice, which is one vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lanes {
    /// Items that walk through memory by themselves, each as far as its data says, as in a sparse matrix's rows. Lanes
    /// would gather every element and idle behind the longest.
    One,
    /// Long chains of dependent arithmetic, which several vectors overlap, and bytes, which do not fill one.
    SeveralVectors,
}

pub(crate) fn lanes(f: &Function) -> Option<Lanes> {
    let has_arrays = f.uses(|op| matches!(op, Op::Set(var) if f[var].len.is_some()));
    if f.uses(|op| matches!(op, Op::Barrier(_) | Op::Shuffle(_))) {
        return None;
    }
    let (varying, mut has_loop, mut walks, mut is_gathering) = (Varying::of(f, false, false), false, false, false);
    for stmt in &f.body {
        stmt.walk(&mut |stmt| {
            if let Stmt::Loop(_, body) = stmt {
                let gathers =
                    f.within(body).filter(|(_, each)| matches!(each.op, Op::Load(..)) && varying.value(each.args[0]));
                let (gathers, len) = (gathers.count(), f.within(body).count());
                has_loop = true;
                walks |= varying.decides(stmt) && 16 * gathers >= len;
                is_gathering |= gathers > 0;
            }
        });
    }
    let is_narrow = f.instructions().any(|(_, each)| each.op.memory().is_some() && each.ty.size() < 4);
    let is_routine = |op| matches!(op, Op::Math(name) if !matches!(name, "fma" | "fmin" | "fmax" | "fabs"));
    let has_math = f.uses(is_routine);
    // The driver's own routines for these take up to 1.6 times as long on several vectors.
    let has_wide_math = f.instructions().any(|(_, each)| {
        matches!(each.op, Op::Math("sin" | "cos" | "tan")) || (is_routine(each.op) && each.ty.size() == 8)
    });
    if walks && !has_math {
        Some(Lanes::One)
    } else if has_wide_math && !has_loop {
        None
    } else {
        ((has_loop || has_math || is_narrow) && !is_gathering && !has_arrays && f.instructions().count() <= LONG_BODY)
            .then_some(Lanes::SeveralVectors)
    }
}
