//! Writes stretches of a listing as AVX-512 code, in which a vector goes through all their steps in registers.
//!
//! A step that has no code here, or that jumps, ends a stretch, and is left to the machine.

mod arithmetic;
mod cache;
mod encode;
mod memory;

use std::ops::Range;

use self::cache::Cache;
use self::encode::{Code, Evex, General, Operand, Prefix, R8, R11, RAX, RDX, RSI, Reg, When, at};
use super::{Action, LANES, Listing, Step};

/// Machine code for parts of a listing. It needs AVX-512 F, BW, CD, DQ and VL.
pub struct Assembly {
    /// The code, with the constants that it reads.
    pub bytes: Vec<u8>,
    /// The steps of each stretch, and where its function starts.
    ///
    /// A function follows the System V convention. It takes the frame, the first position in focus and the end of them, a
    /// table of [`MEMORY_WORDS`] for each memory, and the address of `bytes`. It gives zero, or for a check that fails,
    /// [`MAX_POSITIONS`] times one more than its number, plus the position of the vector, whose operands are then in the frame.
    pub stretches: Vec<(Range<usize>, usize)>,
}

/// The words of a memory in a function's table, which start with its address and its size in bytes.
pub const MEMORY_WORDS: usize = 3;
/// More positions than a batch has.
pub const MAX_POSITIONS: usize = 1 << 11;

/// The constants, by their offsets: sixteen bytes of one; the numbers to fifteen in 64 bits; the signs of `f32` and of `f64`.
const ONES: usize = 0;
const LANE_NUMBERS: usize = 64;
const SIGNS: [usize; 2] = [192, 256];

fn constants() -> Vec<u8> {
    let words = [
        [u64::MAX / 0xFF; 8],
        [0, 1, 2, 3, 4, 5, 6, 7],
        [8, 9, 10, 11, 12, 13, 14, 15],
        [1 << 63 | 1 << 31; 8],
        [1 << 63; 8],
    ];
    words.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn constant(offset: usize) -> Operand {
    at(R8, offset)
}

/// An integer instruction that is `W0` for elements of 1 and 4 bytes, and `W1` for 2 and 8.
fn sized(map: u8, code: u8, size: usize) -> Evex {
    Evex::new(Prefix::X66, map, code, size == 2 || size == 8).bytes(size * LANES)
}

/// The mask register that holds a `bool`, and two for what is needed in passing.
const HELD: Reg = 1;
const SPARE_MASKS: [Reg; 2] = [2, 3];

#[derive(Default)]
struct Assembler {
    code: Code,
    cache: Cache,
}

impl Step {
    fn is_uniform(&self) -> bool {
        self.result.is_some_and(|(register, _)| register.stride == 0)
    }
}

/// The code of as much of `listing` as can have any.
pub fn assemble(listing: &Listing) -> Assembly {
    let (mut a, mut stretches) = (Assembler { code: Code(constants()), cache: Cache::default() }, Vec::new());
    let has_code: Vec<_> = listing.steps.iter().map(|step| Assembler::default().step(step, 0).is_some()).collect();
    let targets: Vec<_> = listing.steps.iter().filter(|step| step.may_jump()).map(|step| step.target).collect();
    let numbers: Vec<_> = (0..listing.steps.len()).collect();
    for stretch in numbers
        .chunk_by(|&a, &b| has_code[a] && has_code[b] && !targets.contains(&b))
        .filter(|stretch| has_code[stretch[0]])
    {
        a.code.0.resize(a.code.0.len().next_multiple_of(64), 0xCC);
        stretches.push((stretch[0]..stretch[0] + stretch.len(), a.code.0.len()));
        for part in stretch.chunk_by(|&a, &b| listing.steps[a].is_uniform() == listing.steps[b].is_uniform()) {
            a.part(&listing.steps, part);
        }
        a.code.general(General::Xor, RAX, RAX);
        a.code.leave();
    }
    Assembly { bytes: a.code.0, stretches }
}

impl Assembler {
    /// Steps that are all computed once, or all for each vector in focus. `R11` is the position of that vector.
    fn part(&mut self, steps: &[Step], numbers: &[usize]) {
        self.code.general(General::Mov, R11, RSI);
        let head = self.code.0.len();
        for &number in numbers {
            self.step(&steps[number], number);
            self.retire(number);
        }
        self.flush();
        if !steps[numbers[0]].is_uniform() {
            self.code.general(General::Lea, R11, at(R11, LANES));
            self.code.general(General::Cmp, R11, RDX);
            let again = self.code.jump(When::Below);
            self.code.aim(again, head);
        }
    }

    /// `None` if there is no code for the step.
    fn step(&mut self, step: &Step, number: usize) -> Option<()> {
        let args: Vec<_> = match step.action {
            Action::Load(memory) => return self.load(step, memory),
            Action::Store(memory) => return self.store(step, memory),
            Action::Check(_) => return self.check(step, number),
            _ => step.args.iter().map(|&arg| self.read(arg)).collect(),
        };
        let (result, from) = (step.result?, step.args.first()?.1);
        let to = self.fresh();
        match (step.action, &args[..]) {
            (Action::Unary(op), &[a]) => self.unary(op, from, to, a)?,
            (Action::Binary(op), &[a, b]) => self.binary(op, from, to, [a, b])?,
            (Action::Compare(op), &[a, b]) => self.compare(op, from, to, [a, b]),
            (Action::Keep(wanted), &[mask, condition]) => self.keep(wanted, to, mask, condition),
            (Action::Select, &[_, then, otherwise]) => {
                self.hold(step.args[0]);
                self.select(result.1, to, [then, otherwise]);
            }
            (Action::Convert, &[a]) => self.convert(from, result.1, to, a)?,
            (Action::Move, &[a]) => self.copy(from.size(), to, a),
            (Action::Math(name), args) => self.math(name, from, to, args)?,
            _ => return None,
        }
        self.define(step, to, matches!(step.action, Action::Compare(_)))
    }

    fn check(&mut self, step: &Step, number: usize) -> Option<()> {
        let (mask, holds, failed) = (self.read(*step.args.first()?), self.read(*step.args.get(1)?), SPARE_MASKS[0]);
        // vpcmpub: a lane of the mask is 1, and so above a condition of 0 alone.
        self.code.evex(sized(3, 0x3E, 1).with(6), failed, mask, holds);
        self.code.test_masks(failed, failed);
        let fine = self.code.jump(When::Zero);
        step.args.iter().for_each(|&(register, _)| self.write_back(register));
        self.code.general(General::Lea, RAX, at(R11, (number + 1) * MAX_POSITIONS));
        self.code.leave();
        self.code.land(&[fine]);
        Some(())
    }
}
