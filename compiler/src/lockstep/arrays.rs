//! Turns private arrays and constant tables into memories.
//!
//! The items' copies of an element lie side by side, so an index that all share reaches whole vectors.

use rustc_hash::FxHashMap;

use super::Extra;
use crate::facts::Space;
use crate::ir::rewrite::{Item, rewrite};
use crate::ir::{Builder, Compare, Function, Id, Op, Origin, Region};
use crate::types::{Scalar, Type};

/// It asks for the length of a batch as [`Id::SubGroupSize`], and for the position in it as [`Id::Lane`].
pub(super) fn to_memories(f: &Function) -> (Function, Vec<Extra>) {
    let (mut memories, mut extras) = (FxHashMap::default(), Vec::new());
    let f = rewrite(f, |b: &mut Builder, item: Item| {
        let (var, mut index, stored) = match (item.op, &item.args[..]) {
            (Op::Get(var), &[index]) => (var, index, None),
            (Op::Set(var), &[value, index]) => (var, index, Some(value)),
            _ => return item.keep(b),
        };
        let (ty, len, table) = (b.f[var].ty, b.f[var].len.unwrap_or(1), b.f[var].table.clone());
        let kept = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let memory = *memories.entry(var).or_insert_with(|| {
            let word = |elements: &[u64]| {
                elements.iter().zip((0..64).step_by(8 * ty.size())).map(|(bits, at)| bits << at).sum::<u64>()
            };
            let bytes = |table: &[u64]| table.chunks(8 / ty.size()).map(word).collect();
            extras.push(table.as_deref().map_or(Extra::Private(len * ty.size()), |table| Extra::Table(bytes(table))));
            b.memory(Region { space: Space::Local, element: Type::Scalar(kept), origin: Origin::Fixed(len) })
        });
        if table.is_none() {
            let (batch, position) = (b.id(Id::SubGroupSize), b.id(Id::Lane));
            index = b.mul_add(index, batch, position);
        }
        let value = match stored {
            Some(value) => {
                let value = b.convert(value, kept);
                return b.emit(Op::Store(memory), kept, &[index, value]);
            }
            None => b.load(memory, kept, index),
        };
        if ty == kept { value } else { b.compare_with(Compare::Ne, value, 0) }
    });
    (f, extras)
}
