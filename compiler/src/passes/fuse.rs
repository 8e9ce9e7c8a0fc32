//! Joins several launches into one body.
//!
//! ```text
//! y[i] = 2 * x[i]  then  y[i] += 1   →   y[i] = 2 * x[i] + 1
//! ```
//!
//! Whether that keeps the meaning depends on the launch, and is the caller's to prove.

use crate::facts::Space;
use crate::failure::Site;
use crate::ir::rewrite::{Copier, Item};
use crate::ir::{Binary, Builder, Compare, Function, Id, Memory, Op, Origin, Region, Value};
use crate::types::{Scalar, Type};

/// A body, and the number that each of its memories has in the joined one. New numbers come in order.
pub(crate) type Part<'a> = (&'a Function, &'a [usize]);

fn joined(parts: &[Part<'_>]) -> Builder {
    let mut b = Builder::new(Function { fast_math: parts[0].0.fast_math, ..Function::new(parts[0].0.location) });
    for (region, &number) in parts.iter().flat_map(|(f, numbers)| f.memories.iter().zip(*numbers)) {
        if number == b.f.memories.len() {
            b.memory(Region { origin: Origin::Argument(None), ..region.clone() });
        }
    }
    b
}

/// Inlines a part. `ambient` may give a parameter or an id another value.
fn inline(b: &mut Builder, (f, numbers): Part<'_>, ambient: impl Fn(Op) -> Option<Value>) -> Vec<Value> {
    let mut rule = |b: &mut Builder, item: Item| {
        let op = item.op.with_memory(|memory| Memory::new(numbers[memory.index()]));
        ambient(op).unwrap_or_else(|| Item { op, ..item }.keep(b))
    };
    Copier::new(f, b).run(&mut rule, b)
}

/// Each body in turn for one index. It takes all their parameters, and gives the last one's results.
pub(crate) fn chain(parts: &[Part<'_>]) -> Function {
    let mut b = joined(parts);
    for &part in parts {
        let params: Vec<_> = part.0.params.iter().map(|&ty| b.param(ty)).collect();
        b.f.results = inline(&mut b, part, |op| if let Op::Param(k) = op { Some(params[k as usize]) } else { None });
    }
    b.finish()
}

/// One group that runs a list of launches of these bodies, with a barrier after each.
///
/// Its last memory is the list: for each launch the number of its body, of its indices, and its parameters, all as
/// words and padded to [`step_words`]. Its one parameter is the number of words.
pub(crate) fn steps(parts: &[Part<'_>]) -> Function {
    let mut b = joined(parts);
    let list =
        b.memory(Region { space: Space::Global, element: Type::Scalar(Scalar::U64), origin: Origin::Argument(None) });
    let (start, end, stride) =
        (b.usize(0), b.param(Scalar::U64), b.usize(step_words(parts.iter().map(|(f, _)| f.params.len()))));
    let (site, lane, group) = (b.site(Site::meeting(b.f.location)), b.id(Id::Local(0)), b.id(Id::LocalSize(0)));
    b.count([start, end, stride], |b, first| {
        let word = |b: &mut Builder, k| {
            let index = b.binary_with(Binary::Add, first, k);
            b.load(list, Scalar::U64, index)
        };
        let (body, len) = (word(b, 0), word(b, 1));
        for (number, &part) in (0..).zip(parts) {
            let is_this = b.compare_with(Compare::Eq, body, number);
            b.when(is_this, |b| {
                let params = (2..).zip(&part.0.params).map(|(k, &ty)| {
                    let word = word(b, k);
                    b.unword(word, ty)
                });
                let params: Vec<_> = params.collect();
                b.count([start, len, group], |b, base| {
                    let index = b.add(base, lane);
                    let ambient = |op| match op {
                        Op::Param(k) => Some(params[k as usize]),
                        op => matches!(op, Op::Id(_)).then_some(index),
                    };
                    let is_due = b.lt(index, len);
                    b.when(is_due, |b| drop(inline(b, part, ambient)));
                });
            });
        }
        b.emit(Op::Barrier(site), Scalar::Bool, &[]);
    });
    b.finish()
}

/// The words of one launch in the list of [`Work::steps`](crate::Work::steps), given each body's number of parameters.
pub fn step_words(params: impl Iterator<Item = usize>) -> usize {
    2 + params.max().unwrap_or(0)
}
