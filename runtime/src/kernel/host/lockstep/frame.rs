//! The registers of a batch, and the loop over their vectors that most steps are.
//!
//! Every register that these functions are given must come from the listing that the frame was made for, with its type.

use std::ops::Range;

use bytemuck::Pod;
use falx_compiler::lockstep::{LANES, Register, Step};

use crate::kernel::host::cpu::{Boxed, boxed};

pub(super) type Vector<T> = [T; LANES];
/// A step's code. It gives whether the step jumps, or fails.
pub(super) type Code = Boxed<Frame, bool>;

/// A memory of the kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Span {
    pub start: *mut u8,
    pub bytes: usize,
    pub others: Others,
}

/// What other threads may be writing of a memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Others {
    Nothing,
    /// Elements that this thread's items do not touch, though its switched-off lanes may point there.
    TheirOwn,
    Anything,
}

pub(super) struct Frame {
    pub registers: Registers,
    /// The vectors that are computed.
    pub focus: Range<usize>,
    /// What was last in focus in the region at each depth.
    pub regions: Vec<Range<usize>>,
    pub memories: Vec<Span>,
    /// The number of the step that has failed.
    pub failed: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Registers(pub *mut u8);

impl Registers {
    #[inline(always)]
    pub(super) fn get<T: Pod>(self, register: Register, vector: usize) -> Vector<T> {
        // SAFETY: the listing keeps each vector of a batch inside the frame, and aligns it.
        unsafe { self.0.add(register.offset + vector * register.stride).cast::<Vector<T>>().read() }
    }

    #[inline(always)]
    pub(super) fn set<T: Pod>(self, register: Register, vector: usize, value: Vector<T>) {
        // SAFETY: as in `get`.
        unsafe { self.0.add(register.offset + vector * register.stride).cast::<Vector<T>>().write(value) }
    }

    /// A vector of a mask, with bit `8 * lane` for each lane.
    #[inline(always)]
    pub(super) fn mask(self, register: Register, vector: usize) -> u128 {
        u128::from_le_bytes(self.get(register, vector))
    }
}

/// A mask with every lane.
pub(super) const FULL: u128 = u128::from_le_bytes([1; LANES]);

impl Frame {
    /// The vectors that a step with this result computes.
    #[inline(always)]
    pub(super) fn due(&self, result: Register) -> Range<usize> {
        if result.stride == 0 { 0..1 } else { self.focus.clone() }
    }
}

/// A step's result and its operands, if it has that many.
pub(super) fn operands<const N: usize>(step: &Step) -> Option<(Register, [Register; N])> {
    let args: Vec<_> = step.args.iter().map(|&(register, _)| register).collect();
    Some((step.result.map(|(register, _)| register).unwrap_or_default(), args.try_into().ok()?))
}

#[inline(always)]
pub(super) fn lanes<R: Pod>(lane: impl Fn(usize) -> R) -> Vector<R> {
    let mut vector = [R::zeroed(); LANES];
    // `array::from_fn` would not be inlined around a long body, and so not be vectorised.
    #[allow(clippy::needless_range_loop)]
    for k in 0..LANES {
        vector[k] = lane(k);
    }
    vector
}

/// The code that gives each vector of a step's result from its operands' vectors.
pub(super) fn by_vector<A: Pod, R: Pod, const N: usize>(
    step: &Step,
    compute: impl Fn([Vector<A>; N]) -> Vector<R> + Send + Sync + 'static,
) -> Option<Code> {
    let (result, args) = operands::<N>(step)?;
    Some(boxed(
        #[inline(always)]
        move |frame: &mut Frame| {
            let (registers, result, args) = (frame.registers, result, args);
            for vector in frame.due(result) {
                let mut values = [[A::zeroed(); LANES]; N];
                for (value, arg) in values.iter_mut().zip(args) {
                    *value = registers.get(arg, vector);
                }
                registers.set(result, vector, compute(values));
            }
            false
        },
    ))
}

/// The code of a step that computes each lane by itself: `by_lane!(step, |a, b: T| a + b)`.
macro_rules! by_lane {
    ($step:expr, |$($arg:ident),*: $ty:ty| $body:expr) => {
        $crate::kernel::host::lockstep::frame::by_vector(
            $step,
            #[inline(always)]
            |[$($arg),*]: [[$ty; falx_compiler::lockstep::LANES]; _]| {
                $crate::kernel::host::lockstep::frame::lanes(
                    #[inline(always)]
                    |k| {
                        $(let $arg = $arg[k];)*
                        $body
                    },
                )
            },
        )
    };
}
pub(super) use by_lane;

/// Evaluates `$body` with `$name` the Rust type that stands for a scalar type, or returns `None`: one for each size if
/// `bits`, and else for each of the `integers`, `floats` or all `numbers`.
macro_rules! typed {
    ($name:ident = bits $ty:expr, $body:expr) => {
        typed!($name = [Bool | U8 | I8 => u8, U16 | I16 | F16 => u16, U32 | I32 | F32 => u32, U64 | I64 | F64 => u64] $ty, $body)
    };
    ($name:ident = integers $ty:expr, $body:expr) => {
        typed!($name = [Bool | U8 => u8, U16 => u16, U32 => u32, U64 => u64, I8 => i8, I16 => i16, I32 => i32, I64 => i64] $ty, $body)
    };
    ($name:ident = floats $ty:expr, $body:expr) => {
        typed!($name = [F32 => f32, F64 => f64] $ty, $body)
    };
    ($name:ident = numbers $ty:expr, $body:expr) => {
        match $ty {
            falx_compiler::types::Scalar::F32 | falx_compiler::types::Scalar::F64 => typed!($name = floats $ty, $body),
            _ => typed!($name = integers $ty, $body),
        }
    };
    ($name:ident = [$($($scalar:ident)|* => $rust:ty),*] $ty:expr, $body:expr) => {
        $(if matches!($ty, $(falx_compiler::types::Scalar::$scalar)|*) {
            type $name = $rust;
            $body
        } else)* {
            return None;
        }
    };
}
pub(super) use typed;
