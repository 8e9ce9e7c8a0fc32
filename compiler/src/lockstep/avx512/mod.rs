//! Writes a listing as AVX-512 code, in which a vector goes through a whole *stretch* of steps in registers.
//!
//! At a step that has no code here, it returns to the machine.

mod arithmetic;
mod cache;
mod encode;
mod memory;

use std::ops::Range;

use rustc_hash::FxHashSet;

use self::cache::Cache;
use self::encode::{Code, Evex, General, Operand, Prefix, R8, R11, RAX, RDX, RSI, Reg, When, at};
use super::{Action, Id, Input, LANES, Listing, Register, Step};

/// Machine code for parts of a listing. It needs AVX-512 F, BW, CD, DQ and VL.
pub struct Assembly {
    /// The code, with the constants that it reads.
    pub bytes: Vec<u8>,
    /// For each step that the code can be entered at, where its function starts.
    ///
    /// A function follows the System V convention. It takes the frame, the first position in focus and the end of them, a
    /// table of [`MEMORY_WORDS`] for each memory, and the address of `bytes`. It gives [`MAX_POSITIONS`] times the number of
    /// the next step. If that is a check which has failed, it adds one more than the position of the vector, whose operands
    /// are then in the frame.
    pub entries: Vec<Option<usize>>,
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
    /// The register that holds each item's position.
    positions: Option<Register>,
}

impl Step {
    fn is_uniform(&self) -> bool {
        self.result.is_some_and(|(register, _)| register.stride == 0)
    }
}

/// How the code of a step runs.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Once,
    ForEachVector,
    /// A jump, or a barrier that no item can miss.
    Control,
    WithoutCode,
}

impl Class {
    fn of(step: &Step) -> Self {
        match step.action {
            Action::Jump | Action::JumpIf(_) => Self::Control,
            Action::Barrier(_) if step.args[0] == step.args[1] => Self::Control,
            _ if Assembler::default().step(step, 0).is_none() => Self::WithoutCode,
            _ if step.is_uniform() => Self::Once,
            _ => Self::ForEachVector,
        }
    }
}

/// The code of as much of `listing` as can have any.
pub fn assemble(listing: &Listing) -> Assembly {
    let positions =
        listing.inputs.iter().find(|(input, ..)| *input == Input::Id(Id::Lane)).map(|&(_, register, _)| register);
    let (mut a, steps) = (Assembler { code: Code(constants()), cache: Cache::default(), positions }, &listing.steps);
    let classes: Vec<_> = steps.iter().map(Class::of).chain([Class::WithoutCode]).enumerate().collect();
    let targets: FxHashSet<_> = steps.iter().filter(|step| step.may_jump()).map(|step| step.target).collect();
    let is_same_stretch = |&(_, a): &(usize, Class), &(next, b): &(usize, Class)| {
        a == b && matches!(a, Class::Once | Class::ForEachVector) && !targets.contains(&next)
    };
    let (mut starts, mut jumps) = (vec![None; classes.len()], Vec::new());
    for stretch in classes.chunk_by(is_same_stretch) {
        let (first, class) = stretch[0];
        starts[first] = Some(a.code.0.len());
        match class {
            Class::Once | Class::ForEachVector => a.stretch(steps, first..first + stretch.len()),
            Class::Control => jumps.extend(a.control(&steps[first]).map(|jump| (jump, steps[first].target))),
            Class::WithoutCode => {
                a.code.general(General::Xor, R11, R11);
                a.leave(first * MAX_POSITIONS);
            }
        }
    }
    jumps.into_iter().for_each(|(jump, target)| a.code.aim(jump, starts[target].expect("a target starts a stretch")));
    let entries =
        starts.into_iter().zip(classes).map(|(start, (_, class))| start.filter(|_| class != Class::WithoutCode));
    Assembly { bytes: a.code.0, entries: entries.collect() }
}

impl Assembler {
    /// Returns `R11` plus this.
    fn leave(&mut self, outcome: usize) {
        self.code.general(General::Lea, RAX, at(R11, outcome));
        self.code.leave();
    }

    /// Gives the jump to the step's target, if there is one.
    fn control(&mut self, step: &Step) -> Option<usize> {
        match step.action {
            Action::Jump => Some(self.code.jump(When::Always)),
            Action::JumpIf(wanted) => {
                self.code.compare_byte(cache::place(step.args[0].0, 0), 0);
                Some(self.code.jump(if wanted { When::NotZero } else { When::Zero }))
            }
            _ => None,
        }
    }

    /// Steps that are all computed once, or all for each vector in focus. `R11` is the position of that vector.
    fn stretch(&mut self, steps: &[Step], numbers: Range<usize>) {
        self.code.general(General::Mov, R11, RSI);
        let head = self.code.0.len();
        for number in numbers.clone() {
            self.step(&steps[number], number);
            self.retire(number);
        }
        self.flush();
        if !steps[numbers.start].is_uniform() {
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
        self.leave(number * MAX_POSITIONS + 1);
        self.code.land([fine]);
        Some(())
    }
}
