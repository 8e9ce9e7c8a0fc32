//! Puts a kernel's body into a launch shape: which indices each work-item runs, and on which of the device's axes.
//!
//! The user's last axis is the device's first, so that neighbours in memory are neighbours in a group.

use std::cell::RefCell;

use super::failures::user_ids;
use crate::facts::Space;
use crate::ir::rewrite::{Copier, Item, blank, rewrite};
use crate::ir::{Binary, Builder, Compare, Function, Id, Memory, Op, Origin, Stmt, Value};
use crate::lockstep::Batch;
use crate::target::Target;
use crate::types::{Scalar, Type};

/// An item's position in its group, and the group's size.
pub(super) fn flat_local(b: &mut Builder) -> (Value, Value) {
    let start = (b.usize(0), b.usize(1));
    (0..3).rev().fold(start, |(index, len), axis| {
        let (id, size) = (b.id(Id::Local(axis)), b.id(Id::LocalSize(axis)));
        (b.mul_add(index, size, id), b.mul(len, size))
    })
}

/// `item`, where a check names the work-item `ids`.
pub(super) fn with_ids(b: &mut Builder, mut item: Item, ids: [Value; 3]) -> Value {
    if let Op::Check(_) = item.op {
        item.args.insert_from_slice(1, &ids);
    }
    item.keep(b)
}

/// Inlines a body for one index, and gives its results.
pub(super) fn run_at(copier: &mut Copier<'_>, b: &mut Builder, index: [Value; 3]) -> Vec<Value> {
    let mut rule = |b: &mut Builder, item: Item| match item.op {
        Op::Id(Id::Global(axis)) => index[usize::from(axis)],
        _ => with_ids(b, item, index),
    };
    copier.run(&mut rule, b)
}

/// A body longer than this is not copied for the groups that need no guard.
const MAX_COPIED: usize = 400;

/// One index for each work-item. It adds parameters: the first index on each axis and, if `guarded`, the end of each.
///
/// A target that shuns guards gets a second copy of the body, for the groups whose rows lie wholly in the range.
pub(crate) fn items(f: &Function, axes: usize, guarded: bool, target: &Target) -> Function {
    let mut b = blank(f);
    let (mut index, yes) = (user_ids(&mut b, axes, Id::Global), b.bool(true));
    let (firsts, mut are_due): (Vec<_>, _) = ((0..axes).map(|_| b.param(Scalar::U64)).collect(), [yes; 2]);
    let mut is_whole = b.bool(false);
    for (axis, first) in firsts.into_iter().enumerate() {
        index[axis] = b.add(index[axis], first);
        if !guarded {
            continue;
        }
        let is_split = axis + 1 == axes && target.shuns_guards && f.instructions().count() <= MAX_COPIED;
        let (end, part) = (b.param(Scalar::U64), usize::from(is_split));
        let is_within = b.lt(index[axis], end);
        are_due[part] = b.and(are_due[part], is_within);
        if is_split {
            let (group, size) = (b.id(Id::Group(0)), b.id(Id::LocalSize(0)));
            let next = b.binary_with(Binary::Add, group, 1);
            let past = b.mul_add(next, size, first);
            is_whole = b.compare(Compare::Le, past, end);
        }
    }
    let copier = RefCell::new(Copier::new(f, &mut b));
    let run = |b: &mut Builder| drop(run_at(&mut copier.borrow_mut(), b, index));
    b.when(are_due[0], |b| b.either(is_whole, run, |b| b.when(are_due[1], run)));
    b.finish()
}

/// As guarded [`items`], with `rows` neighbouring rows for each work-item, which keeps more loads in flight.
pub(crate) fn rows(f: &Function, axes: usize, rows: usize) -> Function {
    let mut b = blank(f);
    let (mut index, mut is_due, y) = (user_ids(&mut b, axes, Id::Global), b.bool(true), axes - 2);
    let [firsts, ends]: [Vec<_>; 2] = [(); 2].map(|()| (0..axes).map(|_| b.param(Scalar::U64)).collect());
    for axis in 0..axes {
        index[axis] = b.add(index[axis], firsts[axis]);
        let is_within = b.lt(index[axis], ends[axis]);
        is_due = b.and(is_due, is_within);
    }
    let (top, one) = (b.binary_with(Binary::Mul, index[y], rows as i128), b.usize(1));
    let (past, mut copier) = (b.binary_with(Binary::Add, top, rows as i128), Copier::new(f, &mut b));
    let mut run_row = |b: &mut Builder, row| {
        index[y] = row;
        run_at(&mut copier, b, index);
    };
    b.when(is_due, |b| {
        let is_short = b.lt(ends[y], past);
        let short = b.nested(|b| b.count([top, ends[y], one], &mut run_row));
        let whole = b.nested(|b| {
            for k in 0..rows {
                let row = b.binary_with(Binary::Add, top, k as i128);
                run_row(b, row);
            }
        });
        b.push(Stmt::If(is_short, short, whole));
    });
    b.finish()
}

/// The user's own groups, of `size` items on each axis if that is to be a constant.
pub(crate) fn groups(f: &Function, axes: usize, size: Option<[usize; 3]>) -> Function {
    let mut b = blank(f);
    let mut copier = Copier::new(f, &mut b);
    let flip = |axis: u8| axes as u8 - 1 - axis;
    let mut rule = |b: &mut Builder, item: Item| {
        let id = match (item.op, size) {
            (Op::Id(Id::LocalSize(axis)), Some(size)) => return b.usize(size[usize::from(axis)]),
            (Op::Id(Id::Global(axis)), _) => Id::Global(flip(axis)),
            (Op::Id(Id::Local(axis)), _) => Id::Local(flip(axis)),
            (Op::Id(Id::Group(axis)), _) => Id::Group(flip(axis)),
            (Op::Id(Id::GlobalSize(axis)), _) => Id::GlobalSize(flip(axis)),
            (Op::Id(Id::LocalSize(axis)), _) => Id::LocalSize(flip(axis)),
            (Op::Id(Id::GroupCount(axis)), _) => Id::GroupCount(flip(axis)),
            _ => {
                let ids = user_ids(b, axes, Id::Global);
                return with_ids(b, item, ids);
            }
        };
        b.id(id)
    };
    let is_read = |memory| f.uses(|op| op.memory() == Some(memory) && !matches!(op, Op::Store(_)));
    let locals: Vec<_> =
        f.all_memories().filter(|(memory, region)| region.space == Space::Local && is_read(*memory)).collect();
    let mut is_cleared = false;
    for (memory, region) in locals {
        if let Origin::Argument(Some(len)) = region.origin {
            clear(&mut b, memory, &region.element, len);
            is_cleared = true;
        }
    }
    if is_cleared {
        let site = b.site(crate::failure::Site::meeting(f.location));
        b.emit(Op::Barrier(site), Scalar::Bool, &[]);
    }
    copier.run(&mut rule, &mut b);
    b.finish()
}

/// A batch of lockstep code. The axes stay the user's.
pub(super) fn batch(f: &Function, batch: Batch) -> Function {
    rewrite(f, |b: &mut Builder, item: Item| match (item.op, batch) {
        (Op::Id(Id::LocalSize(axis)), Batch::Group(size)) => b.usize(size[usize::from(axis)]),
        (Op::Id(Id::Global(axis)), Batch::Row(last)) => {
            let (position, first) = (if axis == last { b.id(Id::Lane) } else { b.usize(0) }, b.id(Id::Group(axis)));
            b.add(position, first)
        }
        (Op::Id(Id::Global(axis)), Batch::Group(size)) => {
            let (group, size) = (b.id(Id::Group(axis)), b.usize(size[usize::from(axis)]));
            let local = b.id(Id::Local(axis));
            b.mul_add(group, size, local)
        }
        _ => item.keep(b),
    })
}

/// Local memory starts as zeros, as it does on the host.
fn clear(b: &mut Builder, memory: Memory, element: &Type, len_param: u32) {
    let unit = element.stored_scalar();
    let len = b.emit(Op::Param(len_param), Scalar::U64, &[]);
    let end = b.binary_with(Binary::Mul, len, (element.size() / unit.size()) as i128);
    let (first, step) = flat_local(b);
    b.count([first, end, step], |b, k| {
        let zero = b.constant(unit, 0);
        b.store(memory, k, zero);
    });
}
