//! A walk over a range by a fixed number of groups, for the shapes in which a work-item keeps something between indices.
//!
//! The last axis is cut into *segments*. A group takes every so-manyth segment, and its items stride through each.

use crate::ir::{Binary, Builder, Function, Id, Value};
use crate::types::Scalar;

/// A body of at most this many instructions runs several times in a row, to keep more loads in flight.
const SMALL_BODY: usize = 60;
const UNROLL: usize = 4;

pub(super) struct Segments {
    count: Value,
    len: Value,
    extent: Vec<Value>,
    group: usize,
}

impl Segments {
    /// Adds parameters: the number of segments, their length, and each axis' length. `group` is a power of two.
    pub(super) fn new(b: &mut Builder, axes: usize, group: usize) -> Self {
        let [count, len] = [(); 2].map(|()| b.param(Scalar::U64));
        Self { count, len, extent: (0..axes).map(|_| b.param(Scalar::U64)).collect(), group }
    }

    /// Calls `visit`, which is to inline `body`, for each of the work-item's indices in order.
    pub(super) fn walk(&self, b: &mut Builder, body: &Function, mut visit: impl FnMut(&mut Builder, [Value; 3])) {
        let (group, last) = (self.group, self.extent.len() - 1);
        let unroll = if body.instructions().count() <= SMALL_BODY { UNROLL } else { 1 };
        let lane = if group == 1 { b.usize(0) } else { b.id(Id::Local(0)) };
        let (own_group, groups) = (b.id(Id::Group(0)), b.id(Id::GroupCount(0)));
        b.count([own_group, self.count, groups], |b, segment| {
            let (mut index, start) = self.locate(b, segment);
            let left = b.sub(self.extent[last], start);
            let (len, stride, step) = (b.binary(Binary::Min, left, self.len), b.usize(group), b.usize(group * unroll));
            let whole = b.binary_with(Binary::And, len, -((group * unroll) as i128));
            let (middle, end) = (b.add(start, whole), b.add(start, len));
            b.count([start, middle, step], |b, base| {
                let first = b.add(base, lane);
                for k in 0..unroll {
                    index[last] = b.binary_with(Binary::Add, first, (k * group) as i128);
                    visit(b, index);
                }
            });
            b.count([middle, end, stride], |b, base| {
                index[last] = b.add(base, lane);
                let is_due = b.lt(index[last], end);
                b.when(is_due, |b| visit(b, index));
            });
        });
    }

    /// A segment's index on all axes but the last, and its start on that.
    fn locate(&self, b: &mut Builder, segment: Value) -> ([Value; 3], Value) {
        let mut index = [b.usize(0); 3];
        let [ref outer @ .., _, width] = self.extent[..] else { return (index, b.mul(segment, self.len)) };
        let last = b.binary_with(Binary::Sub, width, 1);
        let per_row = b.binary(Binary::Div, last, self.len);
        let per_row = b.binary_with(Binary::Add, per_row, 1);
        index[0] = b.binary(Binary::Div, segment, per_row);
        if !outer.is_empty() {
            let rows = self.extent[1];
            index = [b.binary(Binary::Div, index[0], rows), b.binary(Binary::Rem, index[0], rows), index[2]];
        }
        let within = b.binary(Binary::Rem, segment, per_row);
        (index, b.mul(within, self.len))
    }
}
