//! Arg-min and arg-max, as reductions.

use std::cmp::Ordering;

use crate::{DeviceCopy, Fold, Kernel, Queue, Reduced, Result, kernel};

impl Queue {
    /// The first index below `len` at which `value` is least, with that value. Does not block.
    ///
    /// A NaN is passed over, and the result is `None` if nothing is left. The other values must all compare with each other.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (queue, a) = (Queue::new()?, Buffer::from([f32::NAN, 4.0, -1.0, 1.0]));
    /// assert_eq!(queue.arg_min(a.len(), kernel!(|i| a[i].abs()))?.get()?, Some((2, 1.0)));
    /// assert_eq!(queue.arg_max(a.len(), kernel!(|i| a[i]))?.get()?, Some((1, 4.0)));
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`parallel_for`](Self::parallel_for).
    pub fn arg_min<T: DeviceCopy + PartialOrd>(
        &self,
        len: usize,
        value: impl Kernel<usize, T>,
    ) -> Result<Reduced<Option<(usize, T)>>> {
        extreme(self, len, value, Ordering::Less)
    }

    /// As [`arg_min`](Self::arg_min), for the first index at which `value` is greatest.
    ///
    /// # Errors
    /// As for [`parallel_for`](Self::parallel_for).
    pub fn arg_max<T: DeviceCopy + PartialOrd>(
        &self,
        len: usize,
        value: impl Kernel<usize, T>,
    ) -> Result<Reduced<Option<(usize, T)>>> {
        extreme(self, len, value, Ordering::Greater)
    }
}

fn extreme<T: DeviceCopy + PartialOrd>(
    queue: &Queue,
    len: usize,
    value: impl Kernel<usize, T>,
    better: Ordering,
) -> Result<Reduced<Option<(usize, T)>>> {
    let best = kernel!(|a: Option<(usize, T)>, b: Option<(usize, T)>| {
        let (Some((i, x)), Some((j, y))) = (a, b) else { return a.or(b) };
        match y.partial_cmp(&x) {
            Some(order) if order == better || order.is_eq() && j < i => b,
            _ => a,
        }
    });
    let candidate = kernel!(|i: usize| {
        let x = value.call(i);
        x.partial_cmp(&x).map(|_| (i, x))
    });
    queue.reduce(len, Fold::new(None, best), candidate)
}
