//! Launching built kernels on a driver's device.

use std::sync::Arc;

use falx_plugin::Grid;
use smallvec::SmallVec;

use crate::memory::Use;
use crate::program::{Arg, DeviceKernel};
use crate::sched::{Describe, Enqueuer, Epilogue, Origin, Request, Step};
use crate::{Event, Queue, Result};

/// One run of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub kernel: &'a DeviceKernel,
    /// Without the hidden ones.
    pub args: &'a [Arg],
    /// In the driver's order. A dispatch with no work-item is left out.
    pub grid: Grid,
}

impl Dispatch<'_> {
    fn is_empty(&self) -> bool {
        self.grid.global.contains(&0)
    }
}

/// One launch as the program sees it: dispatches that run in order and fail as one.
pub(crate) struct Launch<'a> {
    /// For traces and the timeline.
    pub name: &'a str,
    pub uses: &'a [Use<'a>],
    pub dispatches: &'a [Dispatch<'a>],
    /// For Rust kernels that can fail. A failed `assert` of OpenCL C describes itself.
    pub describe: Option<&'a Arc<dyn Describe>>,
    pub epilogue: Option<Epilogue>,
    pub origin: Origin,
}

impl Queue {
    /// Submits a launch, unless it goes past a limit.
    ///
    /// # Safety
    /// The kernels were built for this queue's target, the arguments match their parameters, and they touch nothing
    /// but the buffers in `uses`, in the stated ways.
    #[inline]
    pub(crate) unsafe fn submit(&self, launch: Launch<'_>) -> Result<Event> {
        let Launch { name, uses, dispatches, describe, epilogue, origin } = launch;
        let _span = tracing::trace_span!("launch", name).entered();
        let device = self.opened().ok_or_else(|| self.device().unsupported("built kernels"))?;

        for dispatch in dispatches {
            dispatch.kernel.check(device, dispatch.args, &dispatch.grid)?;
        }
        let detach = || {
            let uses: Vec<_> = uses.iter().map(|used| (used.storage.clone(), used.access)).collect();
            let dispatches: Vec<_> = dispatches.iter().map(|d| (d.kernel.clone(), d.args.to_vec(), d.grid)).collect();
            move |command: &mut Enqueuer<'_>| {
                let uses: Vec<_> = uses.iter().map(|(storage, access)| Use { storage, access: *access }).collect();
                let dispatches: Vec<_> =
                    dispatches.iter().map(|(kernel, args, grid)| Dispatch { kernel, args, grid: *grid }).collect();
                // SAFETY: the promise of `submit`'s caller.
                unsafe { enqueue(command, &uses, &dispatches) }
            }
        };
        let request = Request { describe, epilogue, origin, ..Request::new(name, uses) };
        // SAFETY: the caller's promise.
        self.0.lane.submit(request, |command| unsafe { enqueue(command, uses, dispatches) }, detach)
    }
}

/// # Safety
/// As for [`Queue::submit`].
#[inline]
unsafe fn enqueue(command: &mut Enqueuer<'_>, uses: &[Use<'_>], dispatches: &[Dispatch<'_>]) -> Step<()> {
    if dispatches.iter().any(|dispatch| !dispatch.kernel.has_guard()) {
        command.require_settled_causes()?;
    }
    let mut memories = SmallVec::<[_; 8]>::new();
    for used in uses {
        memories.push(used.storage.on_device(used.access, command)?);
    }
    let status = command.status(dispatches.iter().any(|dispatch| dispatch.kernel.can_fail()))?;
    for dispatch in dispatches.iter().filter(|dispatch| !dispatch.is_empty()) {
        // SAFETY: the caller's promise; the command keeps the buffers alive.
        unsafe { dispatch.kernel.enqueue(command, dispatch.args, &memories, status, &dispatch.grid) }?;
    }
    Ok(())
}
