//! What a launch would do: which checks are proved, and where its asserts go.

use std::fmt;

use falx_devicelib::Report;

use super::launch::{Bound, failure_kind};
use super::{Kernel, Range, device};
use crate::{FailureKind, Queue, Result};

/// One check in a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The failure that it guards against.
    pub kind: FailureKind,
    /// Its source file.
    pub file: &'static str,
    /// Its line.
    pub line: u32,
    /// Whether the launch's range, lengths and scalars show that it cannot fail.
    pub is_proved: bool,
}

/// What [`Queue::explain`] tells. It prints as a short report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The checks, in the order in which they run.
    pub checks: Vec<Check>,
    /// Which path each device library takes, and why. It is empty on the host, which links nothing.
    pub libraries: Report,
}

impl Bound<'_> {
    pub(super) fn checks(&self) -> Vec<Check> {
        let checks = self.prepared.work.checks(&self.proof).map(|(site, is_proved)| Check {
            kind: failure_kind(site.kind),
            file: site.location.file,
            line: site.location.line,
            is_proved,
        });
        checks.collect()
    }

    /// Logs the checks of a launch, if anything listens.
    #[inline]
    pub(super) fn trace(&self) {
        let explanation = || Explanation { checks: self.checks(), libraries: Report::default() };
        tracing::debug!(target: "falx::checks", kernel = self.prepared.name, "{}", explanation());
    }
}

impl Queue {
    /// Tells how [`parallel_for`](Self::parallel_for) would run this launch. It builds the kernel, but runs nothing.
    ///
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (index, mut out) = (Buffer::from(vec![1u32, 0]), Buffer::<u32>::zeroed(2)?);
    /// let explanation = Queue::new()?.explain(2, kernel!(|i| out[index[i] as usize] = 1))?;
    /// assert_eq!(explanation.checks.iter().map(|check| check.is_proved).collect::<Vec<_>>(), [true, false]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `parallel_for`.
    pub fn explain<R: Range>(&self, range: R, kernel: impl Kernel<R::Index>) -> Result<Explanation> {
        let bound = Bound::of(range, &kernel)?;
        let variant = (!self.device().is_host()).then(|| device::variant_for(self, &bound, None)).transpose()?;
        let libraries = variant.map(|variant| variant.kernel.libraries().clone()).unwrap_or_default();
        Ok(Explanation { checks: bound.checks(), libraries })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let proved = self.checks.iter().filter(|check| check.is_proved).count();
        write!(f, "{proved} of {} checks proved", self.checks.len())?;
        for Check { kind, file, line, is_proved } in &self.checks {
            write!(f, "\n{file}:{line}: {kind:?} {}", if *is_proved { "proved" } else { "remains" })?;
        }
        self.libraries.decisions().iter().try_for_each(|decision| write!(f, "\n{decision}"))
    }
}
