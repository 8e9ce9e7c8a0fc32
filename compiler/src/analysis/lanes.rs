//! How many work-items a CPU's compiler should run side by side.

use super::Strides;
use super::cost::ROUNDS;
use crate::ir::{Function, Op, Stmt};

/// A body longer than this has enough independent work of its own, and would only run out of registers.
const LONG_BODY: usize = 400;
/// The cycles of a vector's gather, of one whose elements are so near that it is a few loads, and of a scatter.
const GATHER: f32 = 16.0;
const NEAR_GATHER: f32 = 8.0;
const SCATTER: f32 = 80.0;
/// The cycles that an instruction takes for a vector's worth of items, one after another.
const ONE_BY_ONE: f32 = 4.0;
/// The cycles of a math function that is no single instruction, for a vector and for its items one after another.
const MATH: [f32; 2] = [32.0, 500.0];

/// A departure from the driver's own choice, which is one vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lanes {
    /// Vectors would spend more on gathering and scattering than they save, as on structs or a sparse matrix's rows.
    One,
    /// Long chains of dependent arithmetic, which several vectors overlap, and bytes, which do not fill one.
    SeveralVectors,
}

struct Survey<'a> {
    f: &'a Function,
    strides: Strides<'a>,
    /// The cycles for a vector's worth of items: side by side, and one after another.
    cycles: [f32; 2],
    has_loop: bool,
    /// Whether a loop gathers or scatters.
    is_gathering: bool,
}

fn is_library_call(op: Op) -> bool {
    matches!(op, Op::Math(name) if !matches!(name, "fma" | "fmin" | "fmax" | "fabs"))
}

impl Survey<'_> {
    /// The block runs `rounds` times for an item, and `slack` times as often for a vector, whose lanes wait for each other.
    fn block(&mut self, block: &[Stmt], rounds: f32, slack: f32) {
        for stmt in block {
            match stmt {
                Stmt::Do(value) => {
                    let (op, args) = (self.f[*value].op, &self.f[*value].args);
                    let is_routine =
                        is_library_call(op) && !matches!(op, Op::Math("sqrt" | "floor" | "ceil" | "trunc" | "rint"));
                    let [work, one_by_one] = if is_routine { MATH } else { [1.0, ONE_BY_ONE] };
                    let in_vectors = match (op, op.memory().map(|_| self.strides.stride(args[0]))) {
                        (_, None | Some(Some(-1..=1))) => work,
                        (Op::Load(..), Some(Some(-8..=8))) => NEAR_GATHER,
                        (Op::Load(..), _) => GATHER,
                        _ => SCATTER,
                    };
                    self.is_gathering |= rounds > 1.0 && in_vectors > work;
                    self.cycles[0] += rounds * slack * in_vectors;
                    self.cycles[1] += rounds * one_by_one;
                }
                Stmt::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm, rounds, slack))
                }
                Stmt::Block(_, body) => self.block(body, rounds, slack),
                Stmt::Loop(label, body) => {
                    self.has_loop = true;
                    self.block(
                        body,
                        rounds * ROUNDS,
                        if self.strides.divergence.parted[label.index()] { 1.25 } else { slack },
                    );
                }
                Stmt::Break(_) => {}
            }
        }
    }
}

pub(crate) fn lanes(f: &Function) -> Option<Lanes> {
    if f.uses(|op| matches!(op, Op::Barrier(_) | Op::Shuffle(_))) || f.instructions().count() > LONG_BODY {
        return None;
    }
    let mut survey = Survey { f, strides: Strides::of(f), cycles: [0.0; 2], has_loop: false, is_gathering: false };
    survey.block(&f.body, 1.0, 1.0);
    if survey.cycles[1] < survey.cycles[0] {
        return Some(Lanes::One);
    }
    let is_narrow = f.instructions().any(|(_, each)| each.op.memory().is_some() && each.ty.size() < 4);
    let has_arrays = f.uses(|op| matches!(op, Op::Set(var) if f[var].len.is_some()));
    // The driver's own routines for these take up to 1.6 times as long on several vectors.
    let is_roomy = f.instructions().any(|(_, each)| {
        is_library_call(each.op) && (each.ty.size() == 8 || matches!(each.op, Op::Math("sin" | "cos" | "tan")))
    });
    let gains = survey.has_loop || !is_roomy && (f.uses(is_library_call) || is_narrow);
    (gains && !survey.is_gathering && !has_arrays).then_some(Lanes::SeveralVectors)
}
