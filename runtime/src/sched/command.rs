//! A command between its submission and its retirement.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use falx_plugin::{Marker, Stream};
use falx_spirv::status::{self, MAX_PREDECESSORS, Slot, VALUE_WORDS};
use smallvec::SmallVec;

use super::fault::Fault;
use super::lane::{Channel, Flight};
use super::slots::Arena;
use super::{Origin, Record, Records, Step, Stop};
use crate::device::{MemoryRef, Opened};
use crate::memory::{Access, Storage, Use};
use crate::{Failure, Result};

/// Knows the places at which a kernel can fail.
pub(crate) trait Describe: Send + Sync {
    /// The failure that a work-item recorded as these words.
    fn failure(&self, values: &[u64; VALUE_WORDS]) -> Failure;
}

/// Host code that gets a buffer's contents after a launch, failed or not, and before any wait for it returns.
pub(crate) struct Epilogue {
    /// The buffer's index among the launch's uses. No other command may use it.
    pub buffer: usize,
    /// Must not wait for any command.
    pub run: Box<Reader>,
}

type Reader = dyn FnOnce(&[u8]) + Send;

/// What any command states when it is submitted.
pub(crate) struct Request<'a> {
    /// For traces and the timeline.
    pub name: &'a str,
    pub uses: &'a [Use<'a>],
    /// Commands to follow, besides those that the buffers imply. Their failures become this command's.
    pub after: &'a [Arc<Record>],
    pub describe: Option<&'a Arc<dyn Describe>>,
    pub epilogue: Option<Epilogue>,
    pub origin: Origin,
}

impl<'a> Request<'a> {
    pub fn new(name: &'a str, uses: &'a [Use<'a>]) -> Self {
        Self { name, uses, after: &[], describe: None, epilogue: None, origin: Origin::Program }
    }
}

/// What a profiling lane notes about a command.
pub(super) struct Timing {
    pub name: String,
    pub submitted: Instant,
    /// Each driver call; one that only prepares the command's buffers has a name of its own.
    pub calls: Vec<(Option<&'static str>, Arc<dyn Marker>)>,
}

pub(super) struct Command {
    pub record: Arc<Record>,
    pub uses: SmallVec<[(Storage, Access); 4]>,
    /// Commands of other lanes that have to end before this one is issued.
    pub after: Records,
    /// Commands whose failure would be this one's.
    pub causes: Records,
    pub describe: Option<Arc<dyn Describe>>,
    pub epilogue: Option<Box<Epilogue>>,
    pub timing: Option<Box<Timing>>,
    /// A marker behind the command.
    pub marker: Option<Arc<dyn Marker>>,
    /// Kernels and samplers that the driver may still be using.
    pub kept: SmallVec<[Arc<dyn Any + Send + Sync>; 2]>,
}

impl Command {
    /// The earliest known failure among the causes.
    pub fn inherited_fault(&self) -> Option<Arc<Fault>> {
        self.causes.iter().filter_map(|cause| cause.fault.get()).min_by_key(|fault| fault.number).cloned()
    }

    /// Fails the command before or while it is issued. What it was to overwrite may by now be neither old nor new.
    pub fn abort(&self, fault: Arc<Fault>) {
        for (storage, access) in self.uses.iter().filter(|(_, access)| *access == Access::Overwrite) {
            storage.distrust(&self.record, *access);
        }
        let _ = self.record.fault.set(fault);
    }
}

type Enqueued = falx_plugin::Result<Option<Box<dyn Marker>>>;

/// What a command is issued through on a stream, with the lane locked.
pub(crate) struct Enqueuer<'a> {
    pub device: &'a Arc<Opened>,
    pub record: &'a Arc<Record>,
    pub(super) channel: &'a Channel,
    pub(super) flight: &'a mut Flight,
    pub(super) causes: &'a Records,
    pub(super) timing: Option<&'a mut Timing>,
    pub(super) kept: &'a mut SmallVec<[Arc<dyn Any + Send + Sync>; 2]>,
    pub(super) slot: Option<Slot>,
    /// The marker of the last call, if that made one.
    pub(super) marker: Option<Arc<dyn Marker>>,
}

impl<'a> Enqueuer<'a> {
    #[inline]
    fn call(&mut self, name: Option<&'static str>, call: impl FnOnce(&dyn Stream, bool) -> Enqueued) -> Result<()> {
        self.flight.is_busy = true;
        self.marker = call(&*self.channel.stream, self.timing.is_some() || self.channel.transfers_only)?.map(Arc::from);
        if let (Some(timing), Some(marker)) = (&mut self.timing, &self.marker) {
            timing.calls.push((name, marker.clone()));
        }
        Ok(())
    }

    /// Makes one of the command's own driver calls. `call` gets the stream, and whether to ask for a marker.
    #[inline]
    pub fn enqueue(&mut self, call: impl FnOnce(&dyn Stream, bool) -> Enqueued) -> Result<()> {
        self.call(None, call)
    }

    /// The stream, if all its work is known to have ended, so that a command may run within the call that issues it.
    #[inline]
    pub fn idle_stream(&self) -> Option<&dyn Stream> {
        (!self.flight.is_busy && self.timing.is_none()).then_some(&*self.channel.stream)
    }

    /// Like [`Enqueuer::enqueue`], for a call that makes a buffer ready and does not count towards the command's time.
    pub fn prepare(&mut self, name: &'static str, call: impl FnOnce(&dyn Stream, bool) -> Enqueued) -> Result<()> {
        self.call(Some(name), call)
    }

    /// Whether the stream may be a copy engine's.
    pub fn transfers_only(&self) -> bool {
        self.channel.transfers_only
    }

    /// Keeps an object alive until the command has ended.
    #[inline]
    pub fn keep(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.kept.push(object);
    }

    /// Tells what work is enqueued, so that the length of the next wait can be guessed from earlier ones.
    #[inline]
    pub fn note_work(&mut self, fingerprint: u64) {
        self.flight.add_to_pattern(fingerprint);
    }

    /// Stops until no cause can fail any more, for a kernel that cannot skip itself.
    pub fn require_settled_causes(&self) -> Step<()> {
        self.causes.iter().max_by_key(|cause| cause.number).map_or(Ok(()), |cause| Err(Stop::Wait(cause.clone())))
    }

    /// The two hidden arguments of a launch's kernels. This is the last step that may stop with an obstacle.
    #[inline]
    pub fn status(&mut self, fallible: bool) -> Step<(Option<MemoryRef<'a>>, u64)> {
        let channel = self.channel;
        if !fallible && self.causes.is_empty() {
            return Ok((channel.arena.get().map(Arena::memory), status::ticket(None, &[])));
        }
        let predecessors: SmallVec<[Slot; MAX_PREDECESSORS]> = self.causes.iter().filter_map(|c| c.slot()).collect();
        if predecessors.len() < self.causes.len() || predecessors.len() > MAX_PREDECESSORS {
            self.require_settled_causes()?;
        }
        let arena = match channel.arena.get() {
            Some(arena) => arena,
            None => Arena::new(self.device).map(|arena| channel.arena.get_or_init(|| arena))?,
        };
        self.flight.is_busy |= self.flight.slots.next_is_dirty();
        self.slot = self.flight.slots.take(arena, &*channel.stream)?;
        match self.slot {
            Some(slot) => Ok((Some(arena.memory()), status::ticket(Some(slot), &predecessors))),
            None => Err(Stop::Wait(Record::new(self.record.lane.clone(), self.record.number - 1))),
        }
    }
}
