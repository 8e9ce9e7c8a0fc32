//! Launching compiled Rust on the host's cores.

use std::ops::Range;
use std::sync::OnceLock;

use falx_host::Pool;

use crate::memory::Use;
use crate::sched::{Origin, Request};
use crate::{Error, Event, Failure, Queue, Result};

/// Work up to this long, in nanoseconds, is done by the submitting thread: waking another would take as long.
const BRIEF: f32 = 20_000.0;
/// The least work, in nanoseconds, that a thread takes at a time.
const PIECE: f32 = 2_000.0;

/// The work of a host launch. `buffers` are the addresses of the launch's uses.
pub(crate) trait HostJob: Send + Sync + 'static {
    /// Runs some of the units. How they are divided among calls differs from run to run.
    fn run(&self, buffers: &[*mut u8], units: Range<usize>) -> Result<(), Box<Failure>>;

    /// Runs once, after all units have succeeded.
    fn finish(&self, _buffers: &[*mut u8]) -> Result<(), Box<Failure>> {
        Ok(())
    }
}

/// What the runtime needs to know of a host launch.
pub(crate) struct HostLaunch<'a> {
    /// For traces and the timeline.
    pub name: &'a str,
    pub uses: &'a [Use<'a>],
    pub units: usize,
    /// A guess at the time of one unit, in nanoseconds.
    pub unit_nanos: f32,
    /// The fewest units that run at full speed.
    pub grain: usize,
    /// Whether several threads may run units at once.
    pub parallel: bool,
    pub origin: Origin,
}

struct SharedBuffers<'a>(&'a [*mut u8]);

// SAFETY: these are only addresses; a parallel job answers for what it does with them.
unsafe impl Sync for SharedBuffers<'_> {}

impl SharedBuffers<'_> {
    fn get(&self) -> &[*mut u8] {
        self.0
    }
}

impl Queue {
    /// Submits a launch that runs on the host.
    ///
    /// # Safety
    /// The job touches nothing but the buffers in `uses`, in the stated ways, and without data races if it is parallel.
    #[inline]
    pub(crate) unsafe fn submit_host(&self, launch: HostLaunch<'_>, job: impl HostJob) -> Result<Event> {
        let HostLaunch { name, uses, units, unit_nanos, grain, parallel, origin } = launch;
        let _span = tracing::trace_span!("launch", name).entered();
        let brief = units as f32 * unit_nanos <= BRIEF;
        let work = move |buffers: &[*mut u8]| {
            if parallel && !brief {
                // A power of two keeps the pieces of a cheap kernel on whole vectors and cache lines.
                let piece = ((PIECE / unit_nanos) as usize).clamp(1, 1 << 20).next_power_of_two();
                run_on_all_cores(&job, buffers, units, piece.max(grain))
            } else if units > 0 {
                job.run(buffers, 0..units)
            } else {
                Ok(())
            }
            .and_then(|()| job.finish(buffers))
            .map_err(Error::Kernel)
        };
        Ok(self.0.lane.submit_on_host(Request { origin, ..Request::new(name, uses) }, brief, work))
    }
}

fn run_on_all_cores(job: &dyn HostJob, buffers: &[*mut u8], units: usize, grain: usize) -> Result<(), Box<Failure>> {
    let (buffers, failure) = (SharedBuffers(buffers), OnceLock::new());
    Pool::global().run(units, grain, &|piece| {
        if failure.get().is_none()
            && let Err(own) = job.run(buffers.get(), piece)
        {
            let _ = failure.set(own);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
