//! The launch shape of a reduction.
//!
//! Each item combines its share of the [`Segments`], and a tree in local memory joins the items. A second dispatch of the
//! same kernel, with one group, joins the groups' results.
//! The order depends on the range and the device alone, so the result is the same from run to run.

use super::segments::Segments;
use super::shape::{run_at, with_ids};
use crate::facts::Space;
use crate::failure::Site;
use crate::ir::rewrite::{Copier, Item, blank};
use crate::ir::{Binary, Builder, Compare, Function, Id, Memory, Op, Origin, Region, Value, Var};
use crate::types::{Scalar, Type};

/// The running result, and the operation that adds to it.
struct Total<'a> {
    leaves: Vec<Var>,
    combine: Copier<'a>,
    /// Where the operation's own parameters and memories start.
    params: u32,
    memories: usize,
}

impl Total<'_> {
    fn get(&self, b: &mut Builder) -> Vec<Value> {
        self.leaves.iter().map(|&var| b.get(var)).collect()
    }

    fn add(&mut self, b: &mut Builder, other: Vec<Value>, ids: [Value; 3]) {
        let (inputs, params, memories) = ([self.get(b), other].concat(), self.params, self.memories);
        let mut rule = |b: &mut Builder, mut item: Item| {
            item.op = match item.op {
                Op::Input(k) => return inputs[k as usize],
                Op::Param(k) => Op::Param(k + params),
                op => op.with_memory(|memory| Memory::new(memory.index() + memories)),
            };
            with_ids(b, item, ids)
        };
        let results = self.combine.run(&mut rule, b);
        self.leaves.iter().zip(results).for_each(|(&var, value)| b.set(var, value));
    }

    /// Adds the words from `first` on.
    fn add_words(&mut self, b: &mut Builder, memory: Memory, first: Value) {
        let leaves = (0..).zip(&self.leaves).map(|(k, &var)| {
            let index = b.binary_with(Binary::Add, first, k);
            let word = b.load(memory, Scalar::U64, index);
            b.unword(word, b.f[var].ty)
        });
        let (leaves, nowhere) = (leaves.collect(), b.usize(0));
        self.add(b, leaves, [nowhere; 3]);
    }

    fn store_words(&self, b: &mut Builder, memory: Memory, position: Value) {
        let first = self.first_word(b, position);
        for (k, leaf) in (0..).zip(self.get(b)) {
            let (index, word) = (b.binary_with(Binary::Add, first, k), b.word(leaf));
            b.store(memory, index, word);
        }
    }

    fn first_word(&self, b: &mut Builder, position: Value) -> Value {
        b.binary_with(Binary::Mul, position, self.leaves.len() as i128)
    }
}

/// After the body's memories come the operation's, the partial results to read, and the results to write.
///
/// After the body's parameters come the operation's; the leaves of the identity, as words; the number of partial
/// results, which is zero in the first dispatch; and those of [`Segments`].
pub(crate) fn reduce(body: &Function, combine: &Function, axes: usize, group: usize) -> Function {
    let mut b = blank(body);
    let (params, memories) = (b.f.params.len() as u32, b.f.memories.len());
    b.f.params.extend(&combine.params);
    b.f.memories.extend_from_slice(&combine.memories);
    let mut copier = Copier::new(body, &mut b);
    let leaves = body.results.iter().map(|&result| {
        let word = b.param(Scalar::U64);
        let identity = b.unword(word, body[result].ty);
        b.var_from(identity)
    });
    let mut total = Total { leaves: leaves.collect(), combine: Copier::new(combine, &mut b), params, memories };
    let words = |space, origin| Region { space, element: Type::Scalar(Scalar::U64), origin };
    let [input, output] = [(); 2].map(|()| b.memory(words(Space::Global, Origin::Argument(None))));
    let tree = b.memory(words(Space::Local, Origin::Fixed(group * total.leaves.len().max(1))));
    let (partials, segments) = (b.param(Scalar::U64), Segments::new(&mut b, axes, group));
    let (lane, stride, own_group) = (b.id(Id::Local(0)), b.usize(group), b.id(Id::Group(0)));
    segments.walk(&mut b, body, |b, index| {
        let results = run_at(&mut copier, b, index);
        total.add(b, results, index);
    });
    b.count([lane, partials, stride], |b, position| {
        let first = total.first_word(b, position);
        total.add_words(b, input, first);
    });

    let site = b.site(Site::meeting(body.location));
    let mut half = group / 2;
    while half > 0 {
        // The upper half hands over. Each item does so once, so no word is written twice.
        let (is_lower, is_active) =
            (b.compare_with(Compare::Lt, lane, half as i128), b.compare_with(Compare::Lt, lane, 2 * half as i128));
        let is_upper = b.binary(Binary::Xor, is_lower, is_active);
        b.when(is_upper, |b| total.store_words(b, tree, lane));
        b.emit(Op::Barrier(site), Scalar::Bool, &[]);
        b.when(is_lower, |b| {
            let partner = b.binary_with(Binary::Add, lane, half as i128);
            let first = total.first_word(b, partner);
            total.add_words(b, tree, first);
        });
        half /= 2;
    }
    let is_first = b.compare_with(Compare::Eq, lane, 0);
    b.when(is_first, |b| total.store_words(b, output, own_group));
    b.finish()
}
