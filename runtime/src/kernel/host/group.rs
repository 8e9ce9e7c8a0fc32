//! Work-groups on the host. One thread runs a whole group; where there are barriers, each item is a coroutine.

use std::alloc::Layout;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::Location;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Context;
use super::panic::Divergence;

/// Address space for one item's stack; only what it touches is memory.
const STACK_BYTES: usize = 1 << 20;

type Barrier = &'static Location<'static>;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// An item's place in a launch.
#[derive(Clone, Copy)]
pub(in crate::kernel) struct Seat {
    pub local: [usize; 3],
    pub group: [usize; 3],
    pub size: [usize; 3],
    pub groups: [usize; 3],
    /// `local` as one number.
    pub index: usize,
    /// Null in a kernel that has no barrier.
    yielder: *const Yielder<(), Barrier>,
    /// Where each item of the group has put the value that it offers.
    offers: *const [Cell<Option<*const dyn Any>>],
}

impl Seat {
    #[inline(always)]
    pub(in crate::kernel) fn wait(&self, barrier: Barrier) {
        // SAFETY: a seat cannot leave its kernel, which runs inside the coroutine that the yielder belongs to.
        if let Some(yielder) = unsafe { self.yielder.as_ref() } {
            yielder.suspend(barrier);
        }
    }

    #[track_caller]
    pub(in crate::kernel) fn exchange<T: Copy + 'static>(&self, value: T, from: usize) -> T {
        // SAFETY: the offers outlive the group.
        let offers = unsafe { &*self.offers };
        let offer = &offers[from];
        offers[self.index].set(Some(&raw const value));
        self.wait(Location::caller());
        // SAFETY: an item withdraws its offer before the value is gone.
        let taken = offer.get().and_then(|offer| unsafe { &*offer }.downcast_ref().copied());
        // One line of generic code can be reached with two types, and then its items have parted.
        let Some(taken) = taken else { std::panic::resume_unwind(Box::new(Divergence(Location::caller()))) };
        self.wait(Location::caller());
        offers[self.index].set(None);
        taken
    }

    fn ids(&self) -> [[usize; 3]; 2] {
        [std::array::from_fn(|axis| self.group[axis] * self.size[axis] + self.local[axis]), self.local]
    }
}

/// The address of each captured memory, with this thread's copies of the local ones.
pub(super) struct Memories {
    pub pointers: Vec<*mut u8>,
    locals: Vec<(*mut u8, Layout)>,
}

impl Memories {
    pub(super) fn new(context: &Context<'_>) -> Self {
        let (mut buffers, mut locals) = (context.buffers.iter().copied(), Vec::new());
        let pointers = context.job.locals.iter().map(|local| match *local {
            None => buffers.next().unwrap_or_default(),
            Some(layout) if layout.size() == 0 => std::ptr::null_mut(),
            Some(layout) => {
                // SAFETY: the size is not zero.
                let pointer = unsafe { std::alloc::alloc(layout) };
                if pointer.is_null() {
                    std::alloc::handle_alloc_error(layout);
                }
                locals.push((pointer, layout));
                pointer
            }
        });
        Self { pointers: pointers.collect(), locals }
    }

    fn clear(&mut self) {
        // SAFETY: each is an allocation of this layout, which no item is using.
        self.locals.iter().for_each(|(pointer, layout)| unsafe { pointer.write_bytes(0, layout.size()) });
    }
}

impl Drop for Memories {
    fn drop(&mut self) {
        // SAFETY: `new` allocated each with this layout.
        self.locals.iter().for_each(|&(pointer, layout)| unsafe { std::alloc::dealloc(pointer, layout) });
    }
}

pub(super) fn unflatten(number: usize, sizes: [usize; 3]) -> [usize; 3] {
    [number / (sizes[1] * sizes[2]), number / sizes[2] % sizes[1], number % sizes[2]]
}

/// Runs `item` for each item of these groups.
pub(super) fn run(context: &Context<'_>, memories: &mut Memories, numbers: Range<usize>, item: &dyn Fn(Seat)) {
    let size = context.extent().local.unwrap_or([1; 3]);
    let groups = std::array::from_fn(|axis| context.extent().global[axis] / size[axis]);
    let offers = vec![Cell::new(None); size.iter().product()];
    let seat = |index| Seat {
        local: unflatten(index, size),
        group: [0; 3],
        size,
        groups,
        index,
        yielder: std::ptr::null(),
        offers: &*offers,
    };
    let mut seats: Vec<_> = (0..offers.len()).map(seat).collect();
    for number in numbers {
        let group = unflatten(number, groups);
        seats.iter_mut().for_each(|seat| seat.group = group);
        memories.clear();
        if context.job.prepared.has_barrier {
            run_in_step(context, &seats, item);
        } else {
            for seat in &seats {
                context.at.set(seat.ids());
                item(*seat);
            }
        }
    }
}

fn run_in_step(context: &Context<'_>, seats: &[Seat], item: &dyn Fn(Seat)) {
    let mut stacks = STACKS.take();
    let coroutines = seats.iter().map(|seat| {
        let stack = stacks.pop().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.unwrap_or_else(|error| panic!("the host has no room for a work-item's stack: {error}"));
        // SAFETY: what the closure borrows outlives the coroutine, which is finished or dropped in this function.
        unsafe { Coroutine::with_stack_unchecked(stack, move |yielder, ()| item(Seat { yielder, ..*seat })) }
    });
    let mut coroutines: Vec<_> = coroutines.collect();
    loop {
        let mut first = None;
        for (seat, coroutine) in seats.iter().zip(&mut coroutines) {
            context.at.set(seat.ids());
            let stop = if let CoroutineResult::Yield(barrier) = coroutine.resume(()) { Some(barrier) } else { None };
            let expected = *first.get_or_insert(stop);
            let is_same = expected.zip(stop).map_or(expected == stop, |(a, b)| std::ptr::eq(a, b) || a == b);
            if let (false, Some(barrier)) = (is_same, expected.or(stop)) {
                std::panic::resume_unwind(Box::new(Divergence(barrier)));
            }
        }
        if first.flatten().is_none() {
            break;
        }
    }
    stacks.extend(coroutines.into_iter().map(Coroutine::into_stack));
    STACKS.set(stacks);
}
