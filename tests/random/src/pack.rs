//! Many kernel bodies behind one `match`, so that a driver builds them at once.

#![allow(dead_code, unused_imports, unused_macros, reason = "a set may have no kernels")]

use falx::prelude::*;
use fastrand::Rng;

use crate::Tally;
use crate::fixtures::Shape;
use crate::oracle::{Panic, catch};

const ITEMS: usize = 48;
/// The case of an item that does nothing.
pub(crate) const IDLE: u32 = u32::MAX;

/// Writes the body twice: in a kernel, and untouched in a closure.
macro_rules! pack {
    ($cases:expr, $has_f64:expr, |$case:ident, $i:ident, $x:ident, $y:ident, $z:ident, $ints:ident, $shapes:ident| $body:expr) => {
        pub(super) fn check(queue: &Queue, tally: &mut $crate::Tally) -> falx::Result<()> {
            if queue.device().facts().driver == falx::Driver::Rusticl {
                return falx::testing::skip(queue, "the driver miscompiles about one kernel in fifty");
            } else if $has_f64 && queue.device().facts().f64.is_none() {
                return falx::testing::skip(queue, "no f64");
            }
            let (scalars, ints, shapes) = $crate::pack::inputs();
            let on_device = (Buffer::from(scalars.clone()), Buffer::from(ints.clone()), Buffer::from(shapes.clone()));
            let plain = |$case: u32, $i: usize| -> u64 {
                let (($x, $y, $z), $ints, $shapes) = (scalars[$i], &ints[..], &shapes[..]);
                $body
            };
            $crate::pack::compare($cases, tally, &plain, &|cases, out| {
                let (scalars, ints, shapes) = &on_device;
                queue.parallel_for(
                    out.len(),
                    kernel!(|$i| {
                        let ($case, ($x, $y, $z), $ints, $shapes) = (cases[$i], scalars[$i], &ints[..], &shapes[..]);
                        if $case != $crate::pack::IDLE {
                            out[$i] = $body;
                        }
                    }),
                )
            })
        }
    };
}
pub(crate) use pack;

type Inputs = (Vec<(u64, i32, f32)>, Vec<i32>, Vec<Shape>);

/// Small numbers, which seldom fail, and the edges of every type.
pub(crate) fn inputs() -> Inputs {
    let mut rng = Rng::with_seed(1);
    let mut word = || match rng.u32(..8) {
        0 => rng.u64(..),
        1 | 2 => (1u64 << [7, 8, 15, 16, 31, 32, 63][rng.usize(..7)]) - rng.u64(..2),
        3 => rng.i64(-3..0) as u64,
        _ => rng.u64(..10),
    };
    let edges =
        [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 0.0, 3e9, -3e9, 1e19, 2.5, -0.5, 255.9, 0.499_999_97];
    let float = |k: usize| edges.get(k).copied().unwrap_or(k as f32 * 0.7 - 15.0);
    let scalars = (0..ITEMS).map(|k| (word(), word() as i32, float(k))).collect();
    let ints = (0..ITEMS).map(|_| word() as i32).collect();
    let shape = |k: usize| {
        [Shape::Line(word() as u8, word()), Shape::Tile { side: k as u8, depth: float(k) }, Shape::Dot][k % 3]
    };
    (scalars, ints, (0..ITEMS).map(shape).collect())
}

type Launch<'a> = &'a dyn Fn(&Buffer<u32>, &mut Buffer<u64>) -> falx::Result<Event>;

/// For each case, one launch runs the items that should succeed, and one more runs an item for each distinct failure.
pub(crate) fn compare(
    cases: u32,
    tally: &mut Tally,
    plain: &dyn Fn(u32, usize) -> u64,
    launch: Launch<'_>,
) -> falx::Result<()> {
    for case in 0..cases {
        let expected: Vec<_> = (0..ITEMS).map(|item| catch(|| plain(case, item))).collect();
        let run = |is_active: &dyn Fn(usize) -> bool| {
            let cases: Vec<_> = (0..ITEMS).map(|item| if is_active(item) { case } else { IDLE }).collect();
            let mut out = Buffer::zeroed(ITEMS)?;
            launch(&Buffer::from(cases), &mut out).map(|_| out.to_vec())
        };
        tally.kernels += 1;
        tally.values += expected.iter().flatten().count();
        let fault = match run(&|item| expected[item].is_ok())? {
            Ok(found) => (0..ITEMS)
                .find(|&item| expected[item].as_ref().is_ok_and(|value| *value != found[item]))
                .map(|item| format!("item {item} gave {}, not {:?}", found[item], expected[item])),
            Err(error) => Some(format!("no failure was due, but: {error}")),
        };
        tally.faults.extend(fault.map(|fault| format!("case {case}: {fault}")));
        let mut seen = Vec::new();
        for (item, panic) in expected.iter().enumerate().filter_map(|(item, each)| Some((item, each.as_ref().err()?))) {
            let kind = (panic.line, panic.message.replace(|c: char| c.is_ascii_digit(), ""));
            if seen.contains(&kind) {
                continue;
            }
            seen.push(kind);
            tally.failures += 1;
            let error = run(&|other| other == item)?.err();
            let found = error.as_ref().and_then(falx::Error::failure).filter(|found| found.global_id[0] == item as u64);
            if found
                .map(|found| Panic { line: panic.line.and(Some(found.line)), message: found.message.clone() })
                .as_ref()
                != Some(panic)
            {
                tally.faults.push(format!("case {case}: item {item} gave {error:?}, not {panic:?}"));
            }
        }
    }
    Ok(())
}
