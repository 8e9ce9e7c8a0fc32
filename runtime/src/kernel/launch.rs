//! `parallel_for`: checks a launch, and hands it to the host or to a driver.

use std::sync::Arc;

use falx_compiler::failure::{Kind, Report};
use falx_compiler::{Extent, MemoryRole, Proof};
use smallvec::SmallVec;

use super::capture::{Arguments, Capture, Memory};
use super::host::{Runner, Stage};
use super::prepared::Prepared;
use super::task::Task;
use super::{Kernel, Range, batch};
use crate::seam::{Access, Use};
use crate::{Error, Event, Failure, FailureKind, Limit, Queue, Result};

pub(super) type Uses<'s> = SmallVec<[Use<'s>; 8]>;

/// A kernel with its arguments and its range, checked and proved.
#[derive(Clone)]
pub(super) struct Bound<'s> {
    pub prepared: &'static Prepared,
    pub arguments: Arguments<'s>,
    pub extent: Extent,
    pub axes: usize,
    /// The number of indices.
    pub items: usize,
    pub proof: Arc<Proof>,
}

impl<'s> Bound<'s> {
    #[inline]
    pub(super) fn of<R: Range, K: Kernel<R::Index, Captures: 's>>(range: R, kernel: &'s K) -> Result<Self> {
        let prepared = Prepared::of(K::code_id(), || (K::describe(), R::ARGUMENT, None))?;
        let mut arguments = Arguments::default();
        kernel.captures().bind(&mut arguments);
        Self::new(prepared, arguments, range.extent(), R::AXES)
    }

    pub(super) fn new(
        prepared: &'static Prepared,
        arguments: Arguments<'s>,
        extent: Extent,
        axes: usize,
    ) -> Result<Self> {
        let Extent { global, local } = extent;
        let items = global.iter().fold(1u128, |all, &len| all.saturating_mul(len as u128));
        Limit::RangeExtent.check(items, isize::MAX)?;
        match local {
            Some(local) if (0..axes).any(|axis| local[axis] == 0 || !global[axis].is_multiple_of(local[axis])) => {
                return Err(Error::InvalidArgument(format!(
                    "a range of {:?} is no whole number of groups of {:?}; `NdRange::covering` rounds it up",
                    &global[..axes],
                    &local[..axes]
                )));
            }
            None if arguments.memories.iter().any(|memory| matches!(memory, Memory::Local(..))) => {
                return Err(Error::InvalidArgument(
                    "`Local` memory needs work-groups; launch over an `NdRange`".into(),
                ));
            }
            _ => {}
        }
        // An empty range runs nothing, so the proof of any other will do.
        let proved = if items == 0 { Extent { global: local.unwrap_or([1; 3]), local } } else { extent };
        let proof = prepared.prove(&proved, &arguments.params)?;
        let bound = Self { prepared, arguments, extent, axes, items: items as usize, proof };
        bound.trace();
        Ok(bound)
    }

    pub(super) fn into_owned(self) -> Bound<'static> {
        let Self { prepared, arguments: Arguments { memories, params }, extent, axes, items, proof } = self;
        let arguments = Arguments { memories: memories.into_iter().map(Memory::into_owned).collect(), params };
        Bound { prepared, arguments, extent, axes, items, proof }
    }

    /// Appends the buffers that the kernel uses.
    pub(super) fn add_uses<'u>(&'u self, uses: &mut Uses<'u>) -> Result<()> {
        for (memory, info) in self.arguments.memories.iter().zip(&self.prepared.memories) {
            let Some(storage) = memory.storage() else { continue };
            let access = if info.is_written { Access::Write } else { Access::Read };
            if uses.iter().any(|other| other.storage == storage && (info.is_written || other.access != Access::Read)) {
                let message = "a launch captures a kernel twice, and that kernel writes a buffer";
                return Err(Error::InvalidArgument(message.into()));
            }
            uses.push(Use { storage, access });
        }
        Ok(())
    }

    pub(super) fn prints(&self) -> bool {
        self.prepared.memories.iter().any(|info| info.role == MemoryRole::Log)
    }

    /// The bytes of local memory that each memory takes in one group; `None` for a buffer.
    pub(super) fn local_bytes(&self, memory: usize) -> Option<usize> {
        let group: usize = self.extent.local?.iter().fold(1, |all: usize, &len| all.saturating_mul(len));
        match (self.prepared.memories[memory].role, self.arguments.memories.get(memory)) {
            (MemoryRole::Scratch(bytes), _) => Some(bytes.saturating_mul(group)),
            (_, Some(Memory::Local(len, element))) => Some(element.size().saturating_mul(*len)),
            _ => None,
        }
    }
}

impl Queue {
    /// Runs `kernel` once for each index of `range`: `n`, `[h, w]`, `[d, h, w]` or an [`NdRange`](crate::NdRange).
    ///
    /// It does not wait, though the first launch of a kernel on a device builds it. The items run in no fixed order.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (a, mut b, scale) = (Buffer::from(vec![1.0f32, 2.0]), Buffer::<f32>::zeroed(2)?, 3.0);
    /// Queue::new()?.parallel_for(2, kernel!(|i| b[i] = scale * a[i]))?;
    /// assert_eq!(b.to_vec()?, [3.0, 6.0]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the launch goes past a limit, or the kernel cannot be built for the device. A work-item's failure comes later,
    /// from the event, from [`Queue::wait`], and from reading a buffer that the kernel writes.
    #[inline]
    pub fn parallel_for<R: Range, K: Kernel<R::Index>>(&self, range: R, kernel: K) -> Result<Event> {
        let mut task = Task { body: Bound::of(range, &kernel)?, reducing: None, stages: SmallVec::new() };
        if self.device().is_host() {
            // SAFETY: the entry is made for this kernel's views.
            task.stages.push(unsafe { Stage::new(kernel.captures().view(), R::Index::run::<K>, None) });
        }
        batch::submit(self, task)
    }
}

pub(super) fn failure_kind(kind: Kind) -> FailureKind {
    match kind {
        Kind::Assert(..) => FailureKind::Assert,
        Kind::Index => FailureKind::Index,
        Kind::Division => FailureKind::DivisionByZero,
        Kind::Overflow => FailureKind::Overflow,
        Kind::Barrier => FailureKind::DivergentBarrier,
        Kind::Panic | Kind::Print(_) => FailureKind::Panic,
    }
}

pub(super) fn failure(report: Report) -> Failure {
    let Report { kind, location, message, global_id, local_id } = report;
    Failure {
        kind: failure_kind(kind),
        file: location.file.into(),
        line: location.line,
        function: location.function.into(),
        assertion: if let Kind::Assert(text, _) = kind { Some(text.into()) } else { None },
        message,
        global_id,
        local_id,
    }
}
