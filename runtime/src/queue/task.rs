//! Host tasks: ordinary Rust that takes part in the order of commands.

use std::marker::PhantomData;

use crate::memory::{Access, Use};
use crate::sched::{PendingTask, Request};
use crate::{Buffer, DeviceCopy, Event, Queue, Result};

/// The buffers of a host task: `&Buffer<T>`, `&mut Buffer<T>`, or a tuple of up to eight of these.
///
/// The task gets `&[T]` and `&mut [T]` in their places.
pub trait TaskBuffers: sealed::List {}

impl<B: sealed::List> TaskBuffers for B {}

mod sealed {
    use super::*;

    /// The uses and lengths of the buffers, in order.
    #[derive(Default)]
    pub struct Listed<'a>(pub(super) Vec<Use<'a>>, pub(super) Vec<usize>);

    pub trait List {
        type Shape: Shape;

        fn list<'a>(&'a self, listed: &mut Listed<'a>);
    }

    /// The types of the buffers, without the lifetimes of their borrows.
    pub trait Shape: 'static {
        type Slices<'a>;

        /// # Safety
        /// `places` yields the address and length of each listed buffer, valid for `'a` in the listed way.
        unsafe fn slices<'a>(places: &mut impl Iterator<Item = (*mut u8, usize)>) -> Self::Slices<'a>;
    }

    pub struct Shared<T>(PhantomData<T>);
    pub struct Exclusive<T>(PhantomData<T>);
}

use sealed::{Exclusive, List, Listed, Shape, Shared};

macro_rules! one_buffer {
    ($shape:ident, $access:ident, $from_raw_parts:ident $(, $mutable:tt)?) => {
        impl<T: DeviceCopy> List for &$($mutable)? Buffer<T> {
            type Shape = $shape<T>;

            fn list<'a>(&'a self, listed: &mut Listed<'a>) {
                listed.0.push(Use { storage: self.storage(), access: Access::$access });
                listed.1.push(self.len());
            }
        }

        impl<T: DeviceCopy> Shape for $shape<T> {
            type Slices<'a> = &'a $($mutable)? [T];

            unsafe fn slices<'a>(places: &mut impl Iterator<Item = (*mut u8, usize)>) -> Self::Slices<'a> {
                let (start, len) = places.next().expect("each listed buffer has a place");
                // SAFETY: the caller's promise.
                unsafe { std::slice::$from_raw_parts(start.cast::<T>(), len) }
            }
        }
    };
}
one_buffer!(Shared, Read, from_raw_parts);
one_buffer!(Exclusive, Write, from_raw_parts_mut, mut);

macro_rules! tuples {
    ($(($($name:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, reason = "the empty tuple lists nothing")]
        impl<$($name: List),*> List for ($($name,)*) {
            type Shape = ($($name::Shape,)*);

            fn list<'a>(&'a self, listed: &mut Listed<'a>) {
                $(self.$index.list(listed);)*
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no slices")]
        impl<$($name: Shape),*> Shape for ($($name,)*) {
            type Slices<'a> = ($($name::Slices<'a>,)*);

            unsafe fn slices<'a>(places: &mut impl Iterator<Item = (*mut u8, usize)>) -> Self::Slices<'a> {
                ($(
                    // SAFETY: the caller's promise; the parts take their places in the order of listing.
                    unsafe { $name::slices(places) },
                )*)
            }
        }
    )*};
}
tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

impl Queue {
    /// Runs `task` on the host, in its turn among the queue's commands, with slices of `buffers`. Does not block.
    ///
    /// The task may run on any thread, and must not wait for commands that were submitted after it to this queue or
    /// on its buffers. If it panics, its event fails, and so do the buffers that it writes.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (a, mut b) = (Buffer::from(vec![3u32, 1, 2]), Buffer::<u32>::zeroed(3)?);
    /// Queue::new()?.host_task((&a, &mut b), |(a, b)| {
    ///     b.copy_from_slice(a);
    ///     b.sort();
    /// })?;
    /// assert_eq!(b.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// None today; failures come through the event.
    pub fn host_task<B, F>(&self, buffers: B, task: F) -> Result<Event>
    where
        B: TaskBuffers,
        F: for<'a> FnOnce(<B::Shape as Shape>::Slices<'a>) + Send + 'static,
    {
        let mut listed = Listed::default();
        buffers.list(&mut listed);
        Ok(self.submit_task::<B::Shape>(listed, task))
    }

    fn submit_task<S: Shape>(
        &self,
        Listed(uses, lengths): Listed<'_>,
        task: impl for<'a> FnOnce(S::Slices<'a>) + Send + 'static,
    ) -> Event {
        let pending = PendingTask::new();
        self.0.lane.submit_on_host(Request::new("host task", &uses), false, move |starts| {
            let _pending = pending;
            // SAFETY: the command keeps the buffers alive and holds conflicting ones back, and the borrows that were
            // listed show that a written buffer is listed once.
            task(unsafe { S::slices(&mut starts.iter().copied().zip(lengths)) });
            Ok(())
        })
    }
}
