//! Loads and stores. Each tries whether a vector's indices are neighbours, or all the same, before it gathers or scatters.
//!
//! `R10` points to the memory, `R9` is its length, and `RAX` is the first lane's index.

use super::arithmetic::{PUT_UPPER, TAKE_UPPER, XOR};
use super::cache::{SCRATCH, halves, mover, place};
use super::encode::{Evex, General, Operand, Prefix, R9, R10, R11, RAX, RCX, Reg, When, at};
use super::{Assembler, LANE_NUMBERS, MEMORY_WORDS, SPARE_MASKS, constant, sized};
use crate::lockstep::{LANES, Pattern, Register, Step};
use crate::types::Scalar;

/// `vmovq`, to a general register.
const FIRST_LANE: Evex = Evex::new(Prefix::X66, 1, 0x7E, true);

/// `vpbroadcast`
fn broadcast(size: usize) -> Evex {
    Evex::new(Prefix::X66, 2, [0x78, 0x79, 0x58, 0x59][size.ilog2() as usize], size == 8).bytes(size * LANES)
}

/// `vpcmpuq`
fn compare(test: u8) -> Evex {
    sized(3, 0x1E, 8).with(test)
}

/// The element at `RAX`, or for the upper half that of its first lane.
fn element(size: usize, half: Reg) -> Operand {
    Operand::At { base: R10, index: RAX, scale: size, offset: 64 * usize::from(half) }
}

/// Where an access's indices are.
#[derive(Clone, Copy)]
enum Indices {
    /// In the first scratch pair.
    Summed,
    /// In the frame, as an index and an offset, with their pattern unless they are known to be neighbours.
    InFrame([Register; 2], Option<Register>),
}

impl Assembler {
    /// Sets the general registers, and gives the jump that is taken if `RAX` is outside the memory.
    fn locate(
        &mut self,
        [_, index, offset, pattern]: [(Register, Scalar); 4],
        memory: usize,
        size: usize,
    ) -> (Indices, usize) {
        let is_in_frame = self.is_saved(index.0) && self.is_saved(offset.0) && self.is_saved(pattern.0);
        let are_positions = self.positions == Some(index.0);
        let indices = if is_in_frame && (are_positions || pattern.0.stride != 0) {
            self.code.general(General::Mov, RAX, if are_positions { R11.into() } else { place(index.0, 0) });
            self.code.general(General::Add, RAX, place(offset.0, 0));
            Indices::InFrame([index.0, offset.0], (!are_positions).then_some(pattern.0))
        } else {
            let [index, offset] = [index, offset].map(|arg| self.read(arg));
            // vpaddq
            halves(8).for_each(|half| self.code.evex(sized(1, 0xD4, 8), SCRATCH[0] + half, index + half, offset));
            self.code.evex(FIRST_LANE.bytes(16), SCRATCH[0], 0, RAX);
            Indices::Summed
        };
        self.code.general(General::Mov, R10, at(RCX, 8 * MEMORY_WORDS * memory));
        self.code.general(General::Mov, R9, at(RCX, 8 * MEMORY_WORDS * memory + 8));
        self.code.shift_right(R9, size.ilog2());
        self.code.general(General::Cmp, RAX, R9);
        (indices, self.code.jump(When::NotBelow))
    }

    /// Jumps unless the indices have this pattern, if that is in doubt.
    fn test_pattern(&mut self, indices: Indices, wanted: Pattern) -> Option<usize> {
        if let Indices::InFrame(_, pattern) = indices {
            self.code.compare_byte(place(pattern?, 0), wanted as u8);
            return Some(self.code.jump(When::NotZero));
        }
        let ([indices, expected], counts) = (SCRATCH, wanted == Pattern::Neighbours);
        self.code.evex(broadcast(8), expected + 1, 0, indices);
        for (half, differs) in halves(8).zip(SPARE_MASKS) {
            if counts {
                self.code.evex(
                    sized(1, 0xD4, 8),
                    expected + half,
                    expected + 1,
                    constant(LANE_NUMBERS + 64 * usize::from(half)),
                );
            }
            self.code.evex(compare(4), differs, indices + half, expected + if counts { half } else { 1 });
        }
        self.code.test_masks(SPARE_MASKS[0], SPARE_MASKS[1]);
        Some(self.code.jump(When::NotZero))
    }

    /// Jumps unless the indices are neighbours inside the memory, with either of two jumps.
    fn test_neighbours(&mut self, indices: Indices) -> (Option<usize>, usize) {
        let scattered = self.test_pattern(indices, Pattern::Neighbours);
        self.code.general(General::Lea, RAX, at(RAX, LANES));
        self.code.general(General::Cmp, RAX, R9);
        self.code.general(General::Lea, RAX, at(RAX, LANES.wrapping_neg()));
        (scattered, self.code.jump(When::Above))
    }

    /// `vpgatherq` or `vpscatterq` with each register of a pair, for the running lanes that point into the memory.
    fn one_by_one(&mut self, code: u8, indices: Indices, size: usize, pair: Reg) {
        let ([sums, len], due) = (SCRATCH, SPARE_MASKS[0]);
        // vpbroadcastq, from a general register
        self.code.evex(sized(2, 0x7C, 8), len, 0, R9);
        for half in halves(8) {
            if let Indices::InFrame([index, offset], _) = indices {
                self.code.evex(mover(8, false), sums + half, 0, place(index, half));
                self.code.evex(sized(1, 0xD4, 8), sums + half, sums + half, place(offset, 0));
            }
            let is_inside = compare(1).masked(self.held(half));
            self.code.evex(is_inside, due, sums + half, len);
            let elements = Operand::At { base: R10, index: sums + half, scale: size, offset: 0 };
            self.code.evex(Evex::new(Prefix::X66, 2, code, size == 8).masked(due), pair + half, 0, elements);
        }
    }

    fn clear(&mut self, to: Reg) {
        halves(8).for_each(|half| self.code.evex(sized(1, XOR, 1), to + half, to + half, to + half));
    }

    fn spread(&mut self, size: usize, to: Reg) {
        halves(size).for_each(|half| self.code.evex(broadcast(size), to + half, 0, element(size, 0)));
    }

    pub(super) fn load(&mut self, step: &Step, memory: usize) -> Option<()> {
        let (&address, size) = (step.args.first_chunk()?, step.result?.1.size());
        if !step.is_uniform() {
            (size >= 4).then(|| self.hold(address[0]))?;
        }
        // `locate` may load an operand into the result's register too, but is done with it in time.
        let (to, (indices, outside)) = (self.fresh(), self.locate(address, memory, size));
        if step.is_uniform() {
            self.spread(size, to);
            let spread = self.code.jump(When::Always);
            self.code.land([outside]);
            self.clear(to);
            self.code.land([spread]);
            return self.define(step, to, false);
        }
        let (scattered, at_the_end) = self.test_neighbours(indices);
        for half in halves(size) {
            let load = mover(size, false).zeroing(self.held(half));
            self.code.evex(load, to + half, 0, element(size, half));
        }
        let (mut done, mut gathered) = (vec![self.code.jump(When::Always)], vec![outside, at_the_end]);
        if let Some(scattered) = scattered {
            self.code.land([scattered]);
            gathered.extend(self.test_pattern(indices, Pattern::Same));
            self.spread(size, to);
            done.push(self.code.jump(When::Always));
        }
        self.code.land(gathered);
        self.clear(to);
        self.one_by_one(0x91, indices, size, to);
        if size == 4 {
            self.code.evex(PUT_UPPER.with(1), to, to, to + 1);
        }
        self.code.land(done);
        self.define(step, to, false)
    }

    pub(super) fn store(&mut self, step: &Step, memory: usize) -> Option<()> {
        let (&value, &address) = (step.args.last()?, step.args.first_chunk()?);
        let size = Some(value.1.size()).filter(|&size| size >= 4)?;
        self.hold(address[0]);
        let (value, (indices, outside)) = (self.read(value), self.locate(address, memory, size));
        let (scattered, at_the_end) = self.test_neighbours(indices);
        for half in halves(size) {
            let store = mover(size, true).masked(self.held(half));
            self.code.evex(store, value + half, 0, element(size, half));
        }
        let stored = self.code.jump(When::Always);
        self.code.land([outside, at_the_end].into_iter().chain(scattered));
        if size == 4 {
            self.code.evex(TAKE_UPPER.with(1), value, 0, value + 1);
        }
        self.one_by_one(0xA1, indices, size, value);
        self.code.land([stored]);
        Some(())
    }
}
