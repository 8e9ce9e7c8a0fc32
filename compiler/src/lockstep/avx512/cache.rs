//! Keeps vectors of the frame in the processor's registers, and writes back only those that a later stretch reads.
//!
//! Each gets an even register and the next, which holds the upper eight lanes if they have 64 bits.

use super::encode::{Evex, Operand, Prefix, R11, RDI, Reg, at};
use super::{Assembler, HELD, sized};
use crate::lockstep::{LANES, Register, Step};
use crate::types::Scalar;

/// Two pairs that hold nothing from one step to the next.
pub(super) const SCRATCH: [Reg; 2] = [28, 30];
const PAIRS: Reg = SCRATCH[0] / 2;

#[derive(Clone, Copy)]
struct Entry {
    reg: Reg,
    register: Register,
    size: usize,
    /// If the frame lacks this value, the step before which it is no longer needed.
    owed_until: Option<usize>,
}

#[derive(Default)]
pub(super) struct Cache {
    /// From the one that was used longest ago.
    entries: Vec<Entry>,
    /// The `bool` that is also in the mask register [`HELD`].
    held: Option<Register>,
}

/// 0 and, for elements of 64 bits, 1.
pub(super) fn halves(size: usize) -> impl Iterator<Item = Reg> {
    0..if size == 8 { 2 } else { 1 }
}

/// `vmovdqu`, from memory or a register, or to memory.
pub(super) fn mover(size: usize, stores: bool) -> Evex {
    let prefix = if size < 4 { Prefix::XF2 } else { Prefix::XF3 };
    Evex::new(prefix, 1, if stores { 0x7F } else { 0x6F }, size == 2 || size == 8).bytes(size * LANES)
}

/// Where the current vector of a register is in the frame.
pub(super) fn place(register: Register, half: Reg) -> Operand {
    let (offset, scale) = (register.offset + 64 * usize::from(half), register.stride / LANES);
    if scale == 0 { at(RDI, offset) } else { Operand::At { base: RDI, index: R11, scale, offset } }
}

impl Assembler {
    fn transfer(&mut self, entry: Entry, stores: bool) {
        halves(entry.size).for_each(|half| {
            self.code.evex(mover(entry.size, stores), entry.reg + half, 0, place(entry.register, half))
        });
    }

    fn save(&mut self, entry: Entry) {
        entry.owed_until.into_iter().for_each(|_| self.transfer(entry, true));
    }

    fn find(&self, register: Register) -> Option<usize> {
        self.cache.entries.iter().position(|entry| entry.register == register)
    }

    /// A pair that none of this step's operands is in.
    pub(super) fn fresh(&mut self) -> Reg {
        let is_free = |reg: &Reg| self.cache.entries.iter().all(|entry| entry.reg != *reg);
        (0..PAIRS).map(|pair| 2 * pair).find(is_free).unwrap_or_else(|| {
            let oldest = self.cache.entries.remove(0);
            self.save(oldest);
            oldest.reg
        })
    }

    pub(super) fn read(&mut self, (register, ty): (Register, Scalar)) -> Reg {
        let entry = self.find(register).map(|known| self.cache.entries.remove(known)).unwrap_or_else(|| {
            let entry = Entry { reg: self.fresh(), register, size: ty.size(), owed_until: None };
            self.transfer(entry, false);
            entry
        });
        self.cache.entries.push(entry);
        entry.reg
    }

    /// Puts a `bool` into the mask register [`HELD`].
    pub(super) fn hold(&mut self, condition: (Register, Scalar)) {
        if self.cache.held.replace(condition.0) != Some(condition.0) {
            let reg = self.read(condition);
            // vptestmb
            self.code.evex(sized(2, 0x26, 1), HELD, reg, reg);
        }
    }

    /// Notes that the step's result is in `reg`, and if `is_held`, in [`HELD`] too.
    pub(super) fn define(&mut self, step: &Step, reg: Reg, is_held: bool) -> Option<()> {
        let (register, ty) = step.result?;
        self.cache.entries.retain(|entry| entry.register != register && entry.reg != reg);
        self.cache.entries.push(Entry { reg, register, size: ty.size(), owed_until: Some(step.needed_until) });
        self.cache.held = if is_held { Some(register) } else { self.cache.held.filter(|&held| held != register) };
        Some(())
    }

    /// Forgets the results that no step after this one needs.
    pub(super) fn retire(&mut self, number: usize) {
        self.cache.entries.retain(|entry| entry.owed_until.is_none_or(|until| until > number + 1));
    }

    /// Brings one register of the frame up to date, in code that may be skipped.
    pub(super) fn write_back(&mut self, register: Register) {
        self.find(register).into_iter().for_each(|known| self.save(self.cache.entries[known]));
    }

    /// Whether the frame has a register's value.
    pub(super) fn is_saved(&self, register: Register) -> bool {
        self.find(register).is_none_or(|known| self.cache.entries[known].owed_until.is_none())
    }

    pub(super) fn flush(&mut self) {
        std::mem::take(&mut self.cache).entries.into_iter().for_each(|entry| self.save(entry));
    }
}
