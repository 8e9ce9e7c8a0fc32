//! Gives each work-item several neighbouring indices, so that it moves 16 bytes at a time, as a GPU needs to fill its bus.
//!
//! ```text
//! b[i] = f(a[i])   →   [x0, x1, x2, x3] = a[4j..];  b[4j..] = [f(x0), f(x1), f(x2), f(x3)]
//! ```
//!
//! Only a memory that is always used at exactly the item's index, and under no branch, is moved in this way.

use rustc_hash::FxHashMap;

use super::shape::{run_at, with_ids};
use crate::analysis::{Strides, cost};
use crate::ir::rewrite::{Copier, Item, blank};
use crate::ir::{Binary, Builder, Compare, Function, Id, Memory, Op, Stmt, Value};
use crate::types::Scalar;

/// The bytes of the widest access.
pub const WIDE_BYTES: usize = 16;
/// The most instructions that the copies of a body may add up to.
const MAX_COST: f32 = 800.0;

/// The memories that can be moved several elements at a time, with their element types.
pub(crate) fn streams(f: &Function) -> Vec<(Memory, Scalar)> {
    let is_own = |value: Value| f[value].args.first().is_some_and(|&index| f[index].op == Op::Id(Id::Global(0)));
    let streams = f.all_memories().filter_map(|(memory, _)| {
        let is_access = |value: Value| f[value].op.memory() == Some(memory);
        let plain = f.body.iter().filter_map(|stmt| if let Stmt::Do(value) = *stmt { Some(value) } else { None });
        let plain: Vec<_> = plain
            .filter(|&value| is_access(value) && is_own(value) && !matches!(f[value].op, Op::Atomic(..)))
            .collect();
        let ty = f[*plain.first()?].ty;
        let is_all = f
            .instructions()
            .filter(|(value, _)| is_access(*value))
            .all(|(value, each)| plain.contains(&value) && each.ty == ty);
        is_all.then_some((memory, ty))
    });
    streams.collect()
}

/// The indices that one work-item should take; 1 where it would not pay.
pub(crate) fn width(f: &Function) -> usize {
    let sizes: Vec<_> = streams(f).into_iter().map(|(_, ty)| ty.size()).collect();
    let (Some(least), Some(most)) = (sizes.iter().min(), sizes.iter().max()) else { return 1 };
    // Other accesses, such as to the fields of structs, get further apart from one lane to the next.
    let strides = Strides::of(f);
    let rooms = f.instructions().filter(|(_, each)| each.op.memory().is_some()).filter_map(|(_, each)| {
        let apart = usize::try_from(strides.stride(each.args[0])?.unsigned_abs()).ok()?.saturating_mul(each.ty.size());
        (if let Op::Load(..) = each.op { 3 * WIDE_BYTES } else { 2 * WIDE_BYTES }).checked_div(apart)
    });
    let widths = [WIDE_BYTES / least, 2 * WIDE_BYTES / most, (MAX_COST / cost(f)) as usize];
    1 << rooms.chain(widths).min().unwrap_or(1).max(1).ilog2()
}

/// As a guarded [`items`](super::shape::items) of one axis, where the first parameter counts work-items.
pub(crate) fn widen(f: &Function, streams: &[(Memory, Scalar)], width: usize) -> Function {
    let mut b = blank(f);
    b.f.has_aligned_vectors = true;
    let (id, skipped, end, zero) = (b.id(Id::Global(0)), b.param(Scalar::U64), b.param(Scalar::U64), b.usize(0));
    let id = b.add(id, skipped);
    let first = b.binary_with(Binary::Mul, id, width as i128);
    let past = b.binary_with(Binary::Add, first, width as i128);
    let (is_whole, mut copier) = (b.compare(Compare::Le, past, end), Copier::new(f, &mut b));
    let whole = b.nested(|b| {
        let mut elements = FxHashMap::<Memory, Vec<Value>>::default();
        for &(memory, ty) in streams {
            let is_read = f.uses(|op| op == Op::Load(memory, 1));
            let loaded = pieces(b, first, ty, width).into_iter().flat_map(|(index, count)| {
                let whole = if is_read { b.emit(Op::Load(memory, count as u8), ty, &[index]) } else { zero };
                (0..count as u8)
                    .map(|k| if is_read { b.emit(Op::Element(k), ty, &[whole]) } else { zero })
                    .collect::<Vec<_>>()
            });
            elements.insert(memory, loaded.collect());
        }
        for k in 0..width {
            let index = b.binary_with(Binary::Add, first, k as i128);
            let mut rule = |b: &mut Builder, item: Item| match (
                item.op,
                item.op.memory().and_then(|memory| elements.get_mut(&memory)),
            ) {
                (Op::Id(_), _) => index,
                (Op::Store(_), Some(elements)) => std::mem::replace(&mut elements[k], item.args[1]),
                (_, Some(elements)) => elements[k],
                (_, None) => with_ids(b, item, [index, zero, zero]),
            };
            copier.run(&mut rule, b);
        }
        for &(memory, ty) in streams.iter().filter(|(memory, _)| f.writes(*memory)) {
            for (n, (index, count)) in pieces(b, first, ty, width).into_iter().enumerate() {
                b.emit(Op::Store(memory), ty, &[&[index], &elements[&memory][n * count..][..count]].concat());
            }
        }
    });
    let one = b.usize(1);
    let rest = b.nested(|b| b.count([first, end, one], |b, index| drop(run_at(&mut copier, b, [index, zero, zero]))));
    b.push(Stmt::If(is_whole, whole, rest));
    b.finish()
}

/// The index and the length of each access that moves `width` elements from `first` on.
fn pieces(b: &mut Builder, first: Value, ty: Scalar, width: usize) -> Vec<(Value, usize)> {
    let count = width.min(WIDE_BYTES / ty.size());
    (0..width).step_by(count).map(|offset| (b.binary_with(Binary::Add, first, offset as i128), count)).collect()
}
