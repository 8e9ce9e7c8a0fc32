//! A pool of helpers for parallel loops.
//!
//! The thread that calls [`Pool::run`] works too, so there is one helper fewer than there are cores. A loop is cut into
//! one contiguous share for each thread, which keeps a thread on the same data from loop to loop. A thread that has
//! finished its share takes pieces of the others'. The caller can therefore finish any loop alone, and never depends
//! on a helper waking: it waits only for pieces that are already running, so the pool cannot deadlock.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How long an idle thread spins before it sleeps. Waking a sleeper takes about as long.
const SPIN: Duration = Duration::from_micros(60);
/// A piece is this fraction of what is left of its share, so that threads finish together.
const PIECE_DIVISOR: usize = 4;

/// How many threads work on a loop.
pub fn threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Spins for a short while; false if `ready` has not become true by then.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
    }
    ready()
}

#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn take(&self, grain: usize) -> Option<Range<usize>> {
        let end_of = |start: usize| {
            let left = self.end - start;
            start + (left / PIECE_DIVISOR / grain).max(1).saturating_mul(grain).min(left)
        };
        let start = self.next.try_update(Relaxed, Relaxed, |start| (start < self.end).then(|| end_of(start))).ok()?;
        Some(start..end_of(start))
    }
}

type Body<'a> = dyn Fn(Range<usize>) + Sync + 'a;

struct Loop {
    /// Valid while `left` is above zero.
    body: *const Body<'static>,
    shares: Vec<Share>,
    grain: usize,
    /// Units that have not finished.
    left: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    finished: Condvar,
}

// SAFETY: `body` points at a `Sync` closure, and the rest is `Send`.
unsafe impl Send for Loop {}
// SAFETY: as above.
unsafe impl Sync for Loop {}

impl Loop {
    fn has_pieces(&self) -> bool {
        self.shares.iter().any(|share| share.next.load(Relaxed) < share.end)
    }

    fn work(&self, thread: usize) {
        let (before, after) = self.shares.split_at(thread % self.shares.len());
        let mut done = 0;
        for share in after.iter().chain(before) {
            while let Some(piece) = share.take(self.grain) {
                done += piece.len();
                // SAFETY: this piece counts in `left`, so `Pool::run`, which borrows the body, has not returned.
                let body = unsafe { &*self.body };
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| body(piece))) {
                    self.panic.lock().get_or_insert(panic);
                }
            }
        }
        if done > 0 && self.left.fetch_sub(done, AcqRel) == done {
            let _held = self.panic.lock();
            self.finished.notify_one();
        }
    }
}

/// A pool of helpers for parallel loops.
pub struct Pool {
    loops: Mutex<Vec<Arc<Loop>>>,
    /// Counts the loops ever started. It changes under `loops`, and is what idle helpers spin on.
    started: AtomicU64,
    wake: Condvar,
}

impl Pool {
    /// The process's pool. Its threads start on the first call; if the system refuses some, loops run on fewer.
    pub fn global() -> &'static Self {
        static POOL: Pool = Pool { loops: Mutex::new(Vec::new()), started: AtomicU64::new(0), wake: Condvar::new() };
        static START: std::sync::Once = std::sync::Once::new();
        START.call_once(|| {
            for thread in 1..threads() {
                let builder = std::thread::Builder::new().name(format!("falx-host-{thread}")).stack_size(8 << 20);
                let _ = builder.spawn(move || POOL.help(thread));
            }
        });
        &POOL
    }

    /// Calls `body` on pieces that together cover `0..units` once, and returns when all have ended. Each piece starts
    /// at a multiple of `grain`. Any number of threads may call this at once.
    ///
    /// # Panics
    /// If `body` does, after the other pieces have ended.
    pub fn run(&self, units: usize, grain: usize, body: &Body<'_>) {
        let grain = grain.max(1);
        let share = units.div_ceil(grain).div_ceil(threads()).saturating_mul(grain);
        if share >= units {
            return if units > 0 {
                body(0..units)
            };
        }
        let shares = (0..units).step_by(share);
        let job = Arc::new(Loop {
            // SAFETY: only the lifetime changes, and the pointer is not used once this function has returned.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            shares: shares.map(|at| Share { next: at.into(), end: at.saturating_add(share).min(units) }).collect(),
            grain,
            left: units.into(),
            panic: Mutex::new(None),
            finished: Condvar::new(),
        });
        {
            let mut loops = self.loops.lock();
            loops.push(job.clone());
            self.started.fetch_add(1, Release);
        }
        self.wake.notify_all();
        job.work(0);
        self.loops.lock().retain(|other| !Arc::ptr_eq(other, &job));

        let ended = || job.left.load(Acquire) == 0;
        spin_until(ended);
        let mut panic = job.panic.lock();
        while !ended() {
            job.finished.wait(&mut panic);
        }
        if let Some(panic) = panic.take() {
            resume_unwind(panic);
        }
    }

    fn help(&self, thread: usize) {
        loop {
            let (seen, job) = {
                let loops = self.loops.lock();
                (self.started.load(Relaxed), loops.iter().find(|job| job.has_pieces()).cloned())
            };
            let news = || self.started.load(Acquire) != seen;
            if let Some(job) = job {
                job.work(thread);
            } else if !spin_until(news) {
                let mut loops = self.loops.lock();
                while !news() {
                    self.wake.wait(&mut loops);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn concurrent_loops_visit_each_unit_once_in_whole_grains() {
        std::thread::scope(|scope| {
            for grain in [1, 7, 64, 5000] {
                scope.spawn(move || {
                    for units in [0, 1, 2, 63, 64, 65, 1009, 20_011] {
                        let visits: Vec<_> = (0..units).map(|_| AtomicUsize::new(0)).collect();
                        Pool::global().run(units, grain, &|piece| {
                            assert_eq!(piece.start % grain, 0);
                            for visit in &visits[piece] {
                                visit.fetch_add(1, Relaxed);
                            }
                        });
                        assert!(visits.iter().all(|visit| visit.load(Relaxed) == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn the_largest_range_is_covered() {
        let total = AtomicUsize::new(0);
        Pool::global().run(usize::MAX, 1 << 20, &|piece| _ = total.fetch_add(piece.len(), Relaxed));
        assert_eq!(total.into_inner(), usize::MAX);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        let run = |bad| catch_unwind(|| Pool::global().run(1000, 1, &|piece| assert!(!piece.contains(&bad))));
        assert!(run(999).is_err());
        assert!(run(1000).is_ok());
    }
}
