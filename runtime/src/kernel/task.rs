//! A launch that is ready to be submitted: at once, or after it has been held back and fused with others.

use std::alloc::Layout;

use smallvec::SmallVec;

use super::data::Leaves;
use super::launch::{Bound, Uses};
use super::prepared::Prepared;
use super::{device, host};
use crate::seam::{Access, Origin, Storage, Use};
use crate::{Event, Queue, Result};

pub(super) struct Task<'s> {
    pub body: Bound<'s>,
    pub reducing: Option<Box<Reducing<'s>>>,
    /// On the host, the compiled code of each launch that the body stands for.
    pub stages: SmallVec<[host::Stage; 1]>,
}

/// What a reduction has besides its body.
#[derive(Clone)]
pub(super) struct Reducing<'s> {
    pub operation: Bound<'s>,
    pub identity: Leaves,
    /// The layout of one value on the host.
    pub layout: Layout,
    /// The reduction's own body, which fixes the order of the operations whatever is fused into it.
    pub own: &'static Prepared,
    pub result: Storage,
}

impl Reducing<'_> {
    pub(super) fn into_owned(self) -> Reducing<'static> {
        let Self { operation, identity, layout, own, result } = self;
        Reducing { operation: operation.into_owned(), identity, layout, own, result }
    }
}

impl Task<'_> {
    pub(super) fn into_owned(self) -> Task<'static> {
        let reducing = self.reducing.map(|reducing| Box::new(reducing.into_owned()));
        Task { body: self.body.into_owned(), reducing, stages: self.stages }
    }

    /// Appends the buffers of the body, of a reduction's operation, and its result.
    pub(super) fn add_uses<'u>(&'u self, uses: &mut Uses<'u>) -> Result<()> {
        self.body.add_uses(uses)?;
        if let Some(reducing) = &self.reducing {
            reducing.operation.add_uses(uses)?;
            uses.push(Use { storage: &reducing.result, access: Access::Overwrite });
        }
        Ok(())
    }

    #[inline]
    pub(super) fn submit(&self, queue: &Queue, origin: Origin) -> Result<Event> {
        if queue.device().is_host() { host::submit(queue, self, origin) } else { device::submit(queue, self, origin) }
    }
}
