//! The host's views of a buffer. They hold only a borrow, so leaking one is harmless.

use std::ops::{Deref, DerefMut};

/// A buffer's elements, lent to the host. No command that writes them can be submitted while this lives.
#[derive(Debug)]
pub struct ReadGuard<'a, T>(pub(super) &'a [T]);

/// A buffer's elements, lent to the host to change. No command that uses them can be submitted while this lives.
#[derive(Debug)]
pub struct WriteGuard<'a, T>(pub(super) &'a mut [T]);

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}
