//! Keeps freed memory for reuse.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// Bounds the search for a block.
const MAX_BLOCKS: usize = 256;

/// Freed blocks of several kinds, up to a total size. The oldest go first.
pub(crate) struct Pool<K, T> {
    capacity: usize,
    kept: Mutex<Kept<K, T>>,
}

struct Kept<K, T> {
    blocks: VecDeque<(K, usize, T)>,
    bytes: usize,
}

impl<K: PartialEq, T> Pool<K, T> {
    pub const fn new(capacity: usize) -> Self {
        Self { capacity, kept: Mutex::new(Kept { blocks: VecDeque::new(), bytes: 0 }) }
    }

    /// A block of at least `bytes` bytes and hardly more, with its size.
    pub fn take(&self, kind: K, bytes: usize) -> Option<(usize, T)> {
        let fitting = bytes..=bytes.saturating_add(bytes / 32);
        let mut kept = self.kept.lock();
        let index = kept.blocks.iter().rposition(|(other, size, _)| *other == kind && fitting.contains(size))?;
        let (_, size, block) = kept.blocks.remove(index)?;
        kept.bytes -= size;
        Some((size, block))
    }

    pub fn put(&self, kind: K, size: usize, block: T) {
        if size > self.capacity {
            return;
        }
        // Declared first, so that the blocks are freed after the lock is released.
        let mut evicted = Vec::new();
        let mut kept = self.kept.lock();
        kept.blocks.push_back((kind, size, block));
        kept.bytes += size;
        while (kept.bytes > self.capacity || kept.blocks.len() > MAX_BLOCKS)
            && let Some((_, size, block)) = kept.blocks.pop_front()
        {
            kept.bytes -= size;
            evicted.push(block);
        }
    }

    /// Frees every block, and tells whether there was one.
    pub fn clear(&self) -> bool {
        let kept = std::mem::replace(&mut *self.kept.lock(), Kept { blocks: VecDeque::new(), bytes: 0 });
        !kept.blocks.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_fit_of_the_same_kind_is_reused() {
        let pool = Pool::new(10_000);
        pool.put('a', 1000, ());
        assert!(pool.take('b', 1000).is_none() && pool.take('a', 1001).is_none() && pool.take('a', 900).is_none());
        assert_eq!(pool.take('a', 990), Some((1000, ())));
        assert!(!pool.clear());
    }

    #[test]
    fn the_oldest_blocks_make_room() {
        let pool = Pool::new(250);
        (0..3).for_each(|block| pool.put((), 100, block));
        pool.put((), 251, 3);
        let left: Vec<_> = std::iter::from_fn(|| pool.take((), 100)).collect();
        assert_eq!(left, [(100, 2), (100, 1)]);
        assert!(!pool.clear());
    }
}
