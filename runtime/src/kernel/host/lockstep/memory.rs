//! The steps that touch memory. Each stays inside its memory by itself: elsewhere it reads zero and writes nothing.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use falx_compiler::lockstep::{Atomic, Binary, LANES, Pattern, Register, Step, Tally};
use falx_compiler::types::Scalar;

use super::frame::{Code, FULL, Frame, Others, Registers, Span, Vector, by_vector, lanes, operands, typed};
use crate::kernel::host::cpu::boxed;

#[inline(always)]
fn pattern(indices: &Vector<u64>) -> u8 {
    let (first, mut strays) = (indices[0], 0);
    let (pattern, step) = match indices[LANES - 1].wrapping_sub(first) {
        0 => (Pattern::Same, 0),
        span if span == LANES as u64 - 1 => (Pattern::Neighbours, u64::MAX),
        _ => return Pattern::Scattered as u8,
    };
    for (k, index) in indices.iter().enumerate() {
        strays |= index.wrapping_sub(step & k as u64) ^ first;
    }
    (if strays == 0 { pattern } else { Pattern::Scattered }) as u8
}

pub(super) fn classify(step: &Step) -> Option<Code> {
    by_vector(
        step,
        #[inline(always)]
        |[indices]| [pattern(&indices); LANES],
    )
}

/// The elements of a memory that one access reaches.
#[derive(Clone, Copy)]
struct Access<T> {
    first: *mut T,
    len: u64,
    others: Others,
    registers: Registers,
    mask: Register,
    index: Register,
    offset: u64,
    pattern: Register,
}

/// An unsigned integer, which stands for all scalars of its size.
pub(super) trait Element: Pod {
    /// # Safety
    /// The pointer is valid and aligned, and a thread that races on it uses these functions too.
    unsafe fn load(element: *mut Self) -> Self;
    /// # Safety
    /// As for `load`.
    unsafe fn store(element: *mut Self, value: Self);
}

macro_rules! elements {
    ($($ty:ident in $cell:ident),*) => {$(
        impl Element for $ty {
            #[inline(always)]
            unsafe fn load(element: *mut Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { std::sync::atomic::$cell::from_ptr(element) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(element: *mut Self, value: Self) {
                // SAFETY: the caller's promise.
                unsafe { std::sync::atomic::$cell::from_ptr(element) }.store(value, Relaxed);
            }
        }
    )*};
}

elements!(u8 in AtomicU8, u16 in AtomicU16, u32 in AtomicU32, u64 in AtomicU64);

impl<T: Pod> Access<T> {
    #[inline(always)]
    fn new(frame: &Frame, memory: usize, [mask, index, offset, pattern]: [Register; 4]) -> Self {
        let (Span { start, bytes, others }, registers) = (frame.memories[memory], frame.registers);
        let (len, offset) = ((bytes / size_of::<T>()) as u64, registers.get(offset, 0)[0]);
        Self { first: start.cast(), len, others, registers, mask, index, offset, pattern }
    }

    /// The first of `count` elements from one lane's on, if the memory has them all.
    #[inline(always)]
    fn at(self, vector: usize, lane: usize, count: usize) -> Option<*mut T> {
        let index = self.registers.get::<u64>(self.index, vector)[lane].wrapping_add(self.offset);
        (index < self.len.saturating_sub(count as u64 - 1)).then(|| self.first.wrapping_add(index as usize))
    }

    #[inline(always)]
    fn pattern(self, vector: usize) -> u8 {
        if self.pattern.stride == 0 {
            pattern(&self.registers.get(self.index, vector))
        } else {
            self.registers.get(self.pattern, vector)[0]
        }
    }

    /// Whether no other thread can be using an element that a lane points to.
    #[inline(always)]
    fn may_touch_all(self, vector: usize) -> bool {
        self.others == Others::Nothing
            || self.others == Others::TheirOwn && self.registers.mask(self.mask, vector) == FULL
    }

    /// Where each lane points; `spare` for one that is switched off or outside.
    #[inline(always)]
    fn each(self, vector: usize, spare: *mut T) -> Vector<*mut T> {
        let (mask, indices) =
            (self.registers.get::<u8>(self.mask, vector), self.registers.get::<u64>(self.index, vector));
        let mut pointers = [spare; LANES];
        for k in 0..LANES {
            let index = indices[k].wrapping_add(self.offset);
            let is_due = (mask[k] != 0) & (index < self.len);
            pointers[k] = std::hint::select_unpredictable(is_due, self.first.wrapping_add(index as usize), spare);
        }
        pointers
    }
}

impl<T: Element> Access<T> {
    #[inline(always)]
    fn load(self, vector: usize) -> Vector<T> {
        let may_read_all = self.may_touch_all(vector);
        let (pattern, mut zero) =
            (if may_read_all { self.pattern(vector) } else { Pattern::Scattered as u8 }, T::zeroed());
        // SAFETY: each pointer is in the memory, and is read atomically unless no other thread writes there.
        unsafe {
            if pattern == Pattern::Neighbours as u8
                && let Some(first) = self.at(vector, 0, LANES)
            {
                first.cast::<Vector<T>>().read()
            } else if pattern == Pattern::Same as u8
                && let Some(only) = self.at(vector, 0, 1)
            {
                [only.read(); LANES]
            } else {
                let pointers = self.each(vector, &raw mut zero);
                lanes(|k| T::load(pointers[k]))
            }
        }
    }

    #[inline(always)]
    fn store(self, vector: usize, values: Vector<T>) {
        let (mask, mut spare) = (self.registers.mask(self.mask, vector), T::zeroed());
        let all = self
            .at(vector, 0, LANES)
            .filter(|_| self.may_touch_all(vector) && self.pattern(vector) == Pattern::Neighbours as u8);
        // SAFETY: each pointer is in the memory, and is written atomically unless no other thread touches it.
        unsafe {
            match all.map(<*mut T>::cast::<Vector<T>>) {
                _ if mask == 0 => {}
                Some(all) if mask == FULL => all.write(values),
                Some(all) => {
                    let (old, mask) = (all.read(), self.registers.get::<u8>(self.mask, vector));
                    all.write(lanes(|k| std::hint::select_unpredictable(mask[k] != 0, values[k], old[k])));
                }
                _ => {
                    for (pointer, value) in self.each(vector, &raw mut spare).into_iter().zip(values) {
                        T::store(pointer, value);
                    }
                }
            }
        }
    }
}

pub(super) fn load<T: Element>(step: &Step, memory: usize) -> Option<Code> {
    let (result, address) = operands(step)?;
    if result.stride == 0 {
        return Some(boxed(
            #[inline(always)]
            move |frame: &mut Frame| {
                let access = Access::<T>::new(frame, memory, address);
                let is_due = access.others != Others::TheirOwn
                    || frame.focus.clone().any(|vector| frame.registers.mask(access.mask, vector) != 0);
                let element = access.at(0, 0, 1).filter(|_| is_due);
                // SAFETY: it is in the memory.
                frame.registers.set(
                    result,
                    0,
                    [element.map_or(T::zeroed(), |element| unsafe { T::load(element) }); LANES],
                );
                false
            },
        ));
    }
    Some(boxed(
        #[inline(always)]
        move |frame: &mut Frame| {
            let (access, result) = (Access::<T>::new(frame, memory, address), result);
            for vector in frame.focus.clone() {
                access.registers.set(result, vector, access.load(vector));
            }
            false
        },
    ))
}

pub(super) fn store<T: Element>(step: &Step, memory: usize) -> Option<Code> {
    let (_, [address @ .., value]) = operands::<5>(step)?;
    Some(boxed(
        #[inline(always)]
        move |frame: &mut Frame| {
            let (access, value) = (Access::<T>::new(frame, memory, address), value);
            for vector in frame.focus.clone() {
                access.store(vector, access.registers.get(value, vector));
            }
            false
        },
    ))
}

/// Evaluates `$body` with `$apply` the function that does `$op` to an element of `T`, given two operands.
macro_rules! with_atomic {
    ($apply:ident = $op:expr, $ty:expr, $body:expr) => {
        match ($op, $ty) {
            (Atomic::Apply(Binary::Add), ty @ (Scalar::F32 | Scalar::F64)) => {
                typed!(T = floats ty, with_atomic!(@ $apply, |cell, x, _| cell.fetch_add(x), $body))
            }
            (op, ty) => typed!(T = [U32 => u32, I32 => i32, U64 => u64, I64 => i64] ty, match op {
                Atomic::Apply(Binary::Add) => with_atomic!(@ $apply, |cell, x, _| cell.fetch_add(x), $body),
                op => with_atomic!(@ $apply, move |cell, x, y| match op {
                    Atomic::Load => cell.load(),
                    Atomic::Swap => cell.swap(x),
                    Atomic::CompareSwap => cell.compare_exchange(x, y).unwrap_or_else(|old| old),
                    Atomic::Apply(Binary::Sub) => cell.fetch_sub(x),
                    Atomic::Apply(Binary::And) => cell.fetch_and(x),
                    Atomic::Apply(Binary::Or) => cell.fetch_or(x),
                    Atomic::Apply(Binary::Xor) => cell.fetch_xor(x),
                    Atomic::Apply(Binary::Min) => cell.fetch_min(x),
                    Atomic::Apply(_) => cell.fetch_max(x),
                }, $body),
            }),
        }
    };
    (@ $apply:ident, $function:expr, $body:expr) => {{
        let $apply = operation::<T, _>($function);
        $body
    }};
}

fn operation<T, F: Fn(crate::Atomic<'_, T>, T, T) -> T>(apply: F) -> F {
    apply
}

pub(super) fn atomic(step: &Step, op: Atomic, memory: usize) -> Option<Code> {
    let ((result, ty), arg) = (step.result?, |k: usize| step.args.get(k).map(|&(register, _)| register));
    let (address, operands) = ([arg(0)?, arg(1)?, arg(2)?, arg(3)?], [4, 5].map(|k| arg(k).unwrap_or(result)));
    with_atomic!(
        apply = op,
        ty,
        Some(Box::new(move |frame: &mut Frame| {
            let access = Access::<T>::new(frame, memory, address);
            for vector in frame.focus.clone() {
                let mask = access.registers.get::<u8>(access.mask, vector);
                let [x, y] = operands.map(|operand| access.registers.get(operand, vector));
                access.registers.set(
                    result,
                    vector,
                    lanes(|k| match access.at(vector, k, 1).filter(|_| mask[k] != 0) {
                        Some(element) => {
                            // SAFETY: it is in the memory, and other threads use it only atomically.
                            apply(unsafe { crate::Atomic::new(element, access.others == Others::Nothing) }, x[k], y[k])
                        }
                        None => x[k],
                    }),
                );
            }
            false
        }))
    )
}

/// Adds a thread's own `copy` of a tally to the buffer, of which it has the length.
pub(super) fn merge(tally: &Tally, copy: Span, buffer: Span) -> Option<()> {
    with_atomic!(apply = Atomic::Apply(tally.merge), tally.ty, {
        for k in 0..buffer.bytes / size_of::<T>() {
            // SAFETY: both have this element, and other threads use the buffer only atomically.
            unsafe {
                let value = copy.start.cast::<T>().add(k).read();
                apply(crate::Atomic::new(buffer.start.cast::<T>().add(k), false), value, value);
            }
        }
        Some(())
    })
}
