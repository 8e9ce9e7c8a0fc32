//! Turns a panic of the host's copy into the failure that a device would report, and keeps it off the terminal.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, Location};
use std::sync::Once;

use falx_compiler::failure::{DIVERGENCE, Kind, Report};

use super::Job;
use crate::Failure;
use crate::kernel::launch::failure;

thread_local! {
    static IS_IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    /// The file, line and column of the kernel's panic.
    static PLACE: RefCell<(String, u32, u32)> = const { RefCell::new((String::new(), 0, 0)) };
}

/// The payload with which a group stops when only part of it reaches this barrier.
pub(super) struct Divergence(pub &'static Location<'static>);

pub(super) struct Caught(Box<dyn Any + Send>);

#[inline]
pub(super) fn catch(kernel: impl FnOnce()) -> Result<(), Caught> {
    static HOOK: Once = Once::new();
    // Where a panic aborts, its message is all that the user will get.
    if cfg!(panic = "unwind") && !HOOK.is_completed() && !std::thread::panicking() {
        HOOK.call_once(|| {
            let outer = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |info| match info.location().filter(|_| IS_IN_KERNEL.get()) {
                Some(place) => PLACE.set((place.file().into(), place.line(), place.column())),
                None => outer(info),
            }));
        });
    }
    IS_IN_KERNEL.set(true);
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(kernel));
    IS_IN_KERNEL.set(false);
    outcome.map_err(Caught)
}

impl Caught {
    #[cold]
    pub(super) fn explain(self, job: &Job, ids: [[usize; 3]; 2]) -> Failure {
        let ((file, line, column), work) = (PLACE.take(), &job.prepared.work);
        let sites = [Some(job.prepared), job.operation].into_iter().flatten().map(|each| each.plain.sites());
        let text = self.0.downcast_ref::<String>().map(String::as_str).or_else(|| self.0.downcast_ref().copied());
        let (place, message) = match self.0.downcast_ref() {
            Some(Divergence(barrier)) => ((barrier.file(), barrier.line(), barrier.column()), DIVERGENCE),
            None => ((file.as_str(), line, column), text.unwrap_or("the kernel panicked")),
        };
        let site = falx_compiler::failure::site_of_panic(sites, place, message);
        let (kind, location) = site.map_or((Kind::Panic, work.location()), |site| (site.kind, site.location));
        let message = if site.is_some_and(|site| !site.has_message()) { "" } else { message }.to_owned();
        let [global_id, local_id] = ids.map(|id| id.map(|each| each as u64));
        failure(Report { kind, location, message, global_id, local_id })
    }
}
