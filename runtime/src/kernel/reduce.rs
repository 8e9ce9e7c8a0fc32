//! Reductions.
#![allow(missing_docs)]

use std::alloc::Layout;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range as Units;

use falx_compiler::failure::Words;
use falx_compiler::{Argument, Extent, facts};

use super::capture::{Arguments, Attachments, Capture, Memory, Reference, Source, Value};
use super::data::Leaves;
use super::host::{Context, Stage, Totals, rows, tuned};
use super::launch::Bound;
use super::prepared::Prepared;
use super::range::Point;
use super::task::{Reducing, Task};
use super::{DeviceCopy, Kernel, Operation, PlainRange, batch};
use crate::seam::Storage;
use crate::{Buffer, Event, Queue, Result, kernel};

/// The running results that the host keeps side by side.
const HOST_LANES: usize = 16;

/// How [`Queue::reduce`] combines values: an [`Operation`] such as [`Sum`](crate::Sum), or a [`Fold`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{T}`",
    note = "use `Sum`, `Product`, `Min` or `Max` for numbers, or `Fold::new(identity, kernel!(|a, b| …))`"
)]
pub trait Reduction<T> {
    /// The value that changes nothing, and the kernel that combines two.
    fn parts(&self) -> (T, impl Kernel<(T, T), T>);
}

impl<T: DeviceCopy, O: Operation<T>> Reduction<T> for O {
    fn parts(&self) -> (T, impl Kernel<(T, T), T>) {
        let operation = *self;
        (operation.identity(), kernel!(|a, b| operation.combine(a, b)))
    }
}

/// A kernel that combines two values, and its identity.
#[derive(Clone, Copy)]
pub struct Fold<T, K> {
    identity: T,
    combine: K,
}

impl<T: DeviceCopy, K: Kernel<(T, T), T>> Fold<T, K> {
    /// `combine` must be associative, and for [`Queue::reduce`] commutative too.
    pub fn new(identity: T, combine: K) -> Self {
        Self { identity, combine }
    }
}

impl<T: DeviceCopy, K: Kernel<(T, T), T>> Reduction<T> for Fold<T, K> {
    fn parts(&self) -> (T, impl Kernel<(T, T), T>) {
        (self.identity, &self.combine)
    }
}

/// The result of a reduction. It stays on the device, where a later kernel reads it as `*total`.
pub struct Reduced<T> {
    words: Buffer<u64>,
    event: Event,
    value: PhantomData<T>,
}

impl<T: DeviceCopy> Reduced<T> {
    /// Waits for the value.
    ///
    /// # Errors
    /// If the reduction failed.
    pub fn get(&self) -> Result<T> {
        Ok(T::read_leaves(&mut Words::new(&self.words.to_vec()?)))
    }

    /// The reduction's launch.
    pub fn event(&self) -> &Event {
        &self.event
    }
}

impl Reduced<usize> {
    /// The one element of `count`, which `event` writes.
    pub(crate) fn counted(count: Buffer<u64>, event: Event) -> Self {
        Self { words: count, event, value: PhantomData }
    }
}

impl<T> std::fmt::Debug for Reduced<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reduced").finish_non_exhaustive()
    }
}

impl<T: DeviceCopy> Source for Reduced<T> {
    type Holder<'a> = &'a Self;

    fn source(&self) -> &Self {
        self
    }
}

impl<T: DeviceCopy> Capture for &Reduced<T> {
    type View = Reference<T>;

    fn describe(into: &mut Vec<facts::Capture>) {
        into.push(facts::Capture::Reduced(T::device_type()));
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        arguments.memories.push(Memory::Buffer(Cow::Borrowed(self.words.storage())));
    }

    fn view(&self) -> Reference<T> {
        Reference(T::read_leaves(&mut Words::new(&[])))
    }

    #[inline(always)]
    unsafe fn attach(view: &mut Reference<T>, memories: &mut Attachments<'_>) {
        // SAFETY: the memory is this value's words, of which there is at least one.
        view.0 =
            T::read_leaves(&mut Words::new(unsafe { std::slice::from_raw_parts(memories.next().cast(), T::LEAVES) }));
    }
}

impl Queue {
    /// Combines what `kernel` gives for each index of `range`. The kernel runs once for each, and may write too.
    ///
    /// The values are combined in an order that depends only on the range and the device, so a float result is the same
    /// from run to run. The operation must be associative and commutative.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (queue, mut a) = (Queue::new()?, Buffer::from(vec![1.0f32, 3.0, 4.0]));
    /// let total = queue.reduce(3, Sum, kernel!(|i| a[i]))?;
    /// queue.parallel_for(3, kernel!(|i| a[i] /= *total))?;
    /// let range = queue.reduce(3, (Min, Max), kernel!(|i| (a[i], a[i])))?;
    /// assert_eq!(range.get()?, (0.125, 0.5));
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`parallel_for`](Self::parallel_for).
    pub fn reduce<R: PlainRange, T: DeviceCopy, K: Kernel<R::Index, T>>(
        &self,
        range: R,
        operation: impl Reduction<T>,
        kernel: K,
    ) -> Result<Reduced<T>> {
        let (identity, combine) = operation.parts();
        let result = Storage::scratch(T::LEAVES.max(1) * size_of::<u64>(), align_of::<u64>());
        let event = self.reduce_into(range, identity, &combine, &kernel, &result)?;
        // SAFETY: the launch writes a word for each leaf.
        Ok(Reduced { words: unsafe { Buffer::from_storage(result, T::LEAVES) }, event, value: PhantomData })
    }

    fn reduce_into<R: PlainRange, T: DeviceCopy, C: Kernel<(T, T), T>, K: Kernel<R::Index, T>>(
        &self,
        range: R,
        identity: T,
        combine: &C,
        kernel: &K,
        result: &Storage,
    ) -> Result<Event> {
        let body = Prepared::of(K::code_id(), || (K::describe(), R::ARGUMENT, Some(T::device_type())))?;
        let operation =
            Prepared::of(C::code_id(), || (C::describe(), Argument::Pair(T::device_type()), Some(T::device_type())))?;
        let (mut body_arguments, mut operation_arguments) = Default::default();
        kernel.captures().bind(&mut body_arguments);
        combine.captures().bind(&mut operation_arguments);
        let body = Bound::new(body, body_arguments, range.extent(), R::AXES)?;
        // The operation has no index. It is proved as if for two, so that what it writes counts as shared.
        let operation = Bound::new(operation, operation_arguments, Extent { global: [2, 1, 1], local: None }, 1)?;
        let (mut leaves, own) = (Leaves::new(), body.prepared);
        identity.write_leaves(&mut leaves);
        let reducing =
            Reducing { operation, identity: leaves, layout: Layout::new::<T>(), own, result: result.clone() };
        let mut task = Task { body, reducing: Some(Box::new(reducing)), stages: Default::default() };
        if self.device().is_host() {
            let views = (kernel.captures().view(), (combine.captures().view(), Value(identity)));
            let totals =
                Totals { absorb: absorb_on_host::<R::Index, T, C, K>, finish: finish_on_host::<R::Index, T, C, K> };
            // SAFETY: the entries are made for these views.
            task.stages.push(unsafe { Stage::new(views, blocks_on_host::<R::Index, T, C, K>, Some(totals)) });
        }
        batch::submit(self, task)
    }
}

type Captures<P, T, C, K> = (<K as Kernel<P, T>>::Captures, (<C as Kernel<(T, T), T>>::Captures, Value<T>));

/// The partial results and the result's words, which are the last two uses.
fn outputs<T>(context: &Context<'_>) -> (*mut T, *mut u64) {
    let last = context.buffers.len() - 1;
    (context.buffers[last].cast(), context.buffers[last - 1].cast())
}

unsafe fn blocks_on_host<P: Point, T: DeviceCopy, C: Kernel<(T, T), T>, K: Kernel<P, T>>(
    context: &Context<'_>,
    blocks: Units<usize>,
) {
    tuned(
        context.is_checked(),
        #[inline(always)]
        |is_checked| {
            // SAFETY: `reduce_into` made the views and the uses for these types.
            let (body, (operation, Value(identity))) =
                unsafe { context.views::<Captures<P, T, C, K>>(context.buffers, is_checked) };
            // SAFETY: the caller's promise.
            unsafe {
                combine_blocks::<P, T>(
                    context,
                    blocks,
                    identity,
                    #[inline(always)]
                    |a, b| C::run(&operation, (a, b)),
                    #[inline(always)]
                    |index| K::run(&body, index),
                );
            }
        },
    );
}

unsafe fn absorb_on_host<P: Point, T: DeviceCopy, C: Kernel<(T, T), T>, K: Kernel<P, T>>(
    context: &Context<'_>,
    blocks: Units<usize>,
) {
    let mut values = Words::new(context.values);
    // SAFETY: as in `blocks_on_host`.
    unsafe {
        let (_, (operation, Value(identity))) =
            context.views::<Captures<P, T, C, K>>(context.buffers, context.is_checked());
        combine_blocks::<P, T>(
            context,
            blocks,
            identity,
            |a, b| C::run(&operation, (a, b)),
            |_| T::read_leaves(&mut values),
        );
    }
}

/// Writes the partial result of each block, from the `value` of each of its indices in order.
///
/// # Safety
/// The context is that of a reduction of `T`s, and no other call is given these blocks.
#[inline(always)]
unsafe fn combine_blocks<P: Point, T: DeviceCopy>(
    context: &Context<'_>,
    blocks: Units<usize>,
    identity: T,
    combine: impl Fn(T, T) -> T,
    mut value: impl FnMut(P) -> T,
) {
    let (items, len) = (context.extent().global.iter().product::<usize>(), context.block());
    for block in blocks {
        let mut lanes = [identity; HOST_LANES];
        rows::<P>(
            context,
            block * len..items.min((block + 1) * len),
            #[inline(always)]
            |mut cursor, mut columns| {
                let mut running = lanes;
                while columns.len() >= HOST_LANES {
                    for (k, lane) in running.iter_mut().enumerate() {
                        *lane = combine(*lane, value(cursor.at(columns.start + k)));
                    }
                    columns.start += HOST_LANES;
                }
                lanes = running;
                for (lane, x) in lanes.iter_mut().zip(columns) {
                    *lane = combine(*lane, value(cursor.at(x)));
                }
            },
        );
        // SAFETY: there is a partial result for each block, which only this call writes.
        unsafe { outputs::<T>(context).0.add(block).write(lanes.into_iter().fold(identity, &combine)) };
    }
}

unsafe fn finish_on_host<P: Point, T: DeviceCopy, C: Kernel<(T, T), T>, K: Kernel<P, T>>(
    context: &Context<'_>,
    _: Units<usize>,
) {
    let ((partials, words), items) = (outputs::<T>(context), context.extent().global.iter().product::<usize>());
    // SAFETY: as in `blocks_on_host`, which has written every partial result. The result has a word for each leaf.
    unsafe {
        let (_, (operation, Value(identity))) =
            context.views::<Captures<P, T, C, K>>(context.buffers, context.is_checked());
        let partials = std::slice::from_raw_parts_mut(partials, items.div_ceil(context.block()));
        // A tree keeps the rounding error of a long sum small.
        let mut len = partials.len();
        while len > 1 {
            let half = len.div_ceil(2);
            (half..len).for_each(|k| partials[k - half] = C::run(&operation, (partials[k - half], partials[k])));
            len = half;
        }
        let mut leaves = Leaves::new();
        partials.first().unwrap_or(&identity).write_leaves(&mut leaves);
        words.copy_from_nonoverlapping(leaves.as_ptr(), T::LEAVES);
    }
}
