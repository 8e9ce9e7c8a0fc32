//! Gives each group its own copy of a small buffer that is only added to atomically, as in a histogram.
//!
//! ```text
//! atomic add bins[k], 1   →   copy = 0; for each of the group's indices { copy[k] += 1 }; atomic add bins[..], copy[..]
//! ```
//!
//! It applies to integer operations whose old value is unused, since only those cannot tell. A group of one item needs
//! no atomic operation on its copy at all.

use super::segments::Segments;
use super::shape::with_ids;
use crate::facts::Space;
use crate::failure::Site;
use crate::ir::rewrite::{Copier, Item, blank};
use crate::ir::{Atomic, Binary, Builder, Compare, Function, Id, Memory, Op, Origin, Region, Value};
use crate::types::{Scalar, Type};

/// The buffers that could have private copies, each with its operation and its type.
pub(crate) fn tallies(f: &Function) -> Vec<(Memory, Binary, Scalar)> {
    let used: Vec<_> = f.instructions().flat_map(|(_, each)| each.args.clone()).chain(f.conditions()).collect();
    let tallies = f.all_memories().filter_map(|(memory, region)| {
        let mut accesses = f.instructions().filter(|(_, each)| each.op.memory() == Some(memory)).peekable();
        let (&(_, first), &Type::Scalar(ty)) = (accesses.peek()?, &region.element) else { return None };
        let Op::Atomic(Atomic::Apply(op), _) = first.op else { return None };
        let is_blind = accesses.all(|(value, each)| each.op == first.op && !used.contains(&value));
        (is_blind && ty.is_integer() && matches!(region.origin, Origin::Argument(Some(_)))).then_some((memory, op, ty))
    });
    tallies.collect()
}

/// What a copy of a tally starts as, and the operation that adds it to the buffer.
pub(crate) fn merging(op: Binary, ty: Scalar) -> (i128, Binary) {
    match op {
        Binary::Min => (ty.max(), op),
        Binary::Max => (ty.min(), op),
        Binary::And => (-1, op),
        Binary::Sub => (0, Binary::Add),
        _ => (0, op),
    }
}

/// After the body's memories comes a local copy of each of `tallies`; after its parameters, those of [`Segments`].
pub(crate) fn privatise(f: &Function, tallies: &[(Memory, Binary, Scalar)], axes: usize, group: usize) -> Function {
    let mut b = blank(f);
    let (mut copier, segments) = (Copier::new(f, &mut b), Segments::new(&mut b, axes, group));
    let local = |ty| Region { space: Space::Local, element: Type::Scalar(ty), origin: Origin::Argument(None) };
    let copies: Vec<_> = tallies.iter().map(|&(.., ty)| b.memory(local(ty))).collect();
    let (site, lane, stride) = (b.site(Site::meeting(f.location)), b.id(Id::Local(0)), b.usize(group));
    let meet = |b: &mut Builder| (group > 1).then(|| b.emit(Op::Barrier(site), Scalar::Bool, &[]));
    // Calls `visit` for each element of each copy, with the buffer's own operation and its identity.
    let each_element = |b: &mut Builder, visit: &dyn Fn(&mut Builder, Op, Memory, Value, Value)| {
        for (&(memory, op, ty), &copy) in tallies.iter().zip(&copies) {
            let Origin::Argument(Some(len)) = f[memory].origin else { continue };
            let (identity, op) = merging(op, ty);
            let (len, identity) = (b.emit(Op::Param(len), Scalar::U64, &[]), b.number(ty, identity));
            b.count([lane, len, stride], |b, k| visit(b, Op::Atomic(Atomic::Apply(op), memory), copy, k, identity));
        }
    };

    each_element(&mut b, &|b, _, copy, k, identity| b.store(copy, k, identity));
    meet(&mut b);
    segments.walk(&mut b, f, |b, index| {
        let mut rule = |b: &mut Builder, item: Item| {
            let copy = tallies.iter().position(|(memory, ..)| item.op.memory() == Some(*memory)).map(|k| copies[k]);
            match (item.op, copy) {
                (Op::Id(Id::Global(axis)), _) => index[usize::from(axis)],
                (Op::Atomic(Atomic::Apply(op), _), Some(copy)) if group == 1 => {
                    let old = b.load(copy, item.ty, item.args[0]);
                    let new = b.binary(op, old, item.args[1]);
                    b.store(copy, item.args[0], new);
                    old
                }
                (op, Some(copy)) => Item { op: op.with_memory(|_| copy), ..item }.keep(b),
                (_, None) => with_ids(b, item, index),
            }
        };
        copier.run(&mut rule, b);
    });
    meet(&mut b);
    each_element(&mut b, &|b, op, copy, k, identity| {
        let value = b.load(copy, b.ty(identity), k);
        let has_changed = b.compare(Compare::Ne, value, identity);
        b.when(has_changed, |b| _ = b.emit(op, b.ty(value), &[k, value]));
    });
    b.finish()
}
