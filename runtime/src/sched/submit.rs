//! Submitting commands, and issuing them at once or from the backlog.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::Waker;
use std::time::Instant;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::command::{Command, Timing};
use super::fault::Fault;
use super::lane::{Channel, Helper, State};
use super::retire::Waiter;
use super::{Enqueuer, Lane, Origin, PendingTask, Record, Records, Request, Step, Stop, exit};
use crate::memory::Use;
use crate::{Error, Event, Limit, Result};

/// Submitting waits once a lane has this many unfinished commands, which keeps memory flat.
const MAX_UNFINISHED: u64 = 4096;
/// It also waits once unfinished commands keep this many bytes of dropped buffers alive.
const MAX_ABANDONED: usize = 256 << 20;
/// A batch asks, once in so many commands, which have ended.
const POLL_PERIOD: u64 = 16;
/// Beyond this many markers in a stream, only every so many commands get one: a program that keeps the event of each of
/// many small launches should not pay for a marker with each.
const DENSE_MARKERS: usize = 16;

type StreamWork = Box<dyn Fn(&mut Enqueuer<'_>) -> Step<()> + Send>;
type HostWork = Box<dyn FnOnce(&[*mut u8]) -> Result<()> + Send>;
type Pointers = SmallVec<[*mut u8; 8]>;

pub(super) enum Work {
    Stream(StreamWork),
    Host(HostWork),
    Regroup(Box<dyn FnOnce() -> Result<()> + Send>),
}

/// A command in a backlog.
pub(super) struct Deferred(pub Command, pub Work);

impl Lane {
    /// Gives a command its place in the order.
    #[inline]
    pub(super) fn enter(self: &Arc<Self>, request: Request<'_>) -> (MutexGuard<'_, State>, Command) {
        exit::watch_thread();
        if request.origin != Origin::Batch {
            self.held.flush();
            request.uses.iter().for_each(|used| used.storage.held().flush());
        }
        let mut state = self.state.lock();
        self.throttle(&mut state, request.origin);
        state.submitted += 1;
        let record = Record::new(self.clone(), state.submitted);
        let (mut after, mut causes) = (Records::new(), Records::new());
        for used in request.uses {
            used.storage.enter(&record, used.access, &mut after, &mut causes);
        }
        for earlier in request.after {
            causes.push(earlier.clone());
            if !earlier.is_done() && !earlier.shares_lane(&record) {
                earlier.watch();
                after.push(earlier.clone());
            }
        }
        if request.origin != Origin::Parts {
            causes.iter().filter_map(|cause| cause.fault.get()).for_each(|fault| fault.renew());
        }
        let timing = || Box::new(Timing { name: request.name.into(), submitted: Instant::now(), calls: Vec::new() });
        let command = Command {
            record,
            uses: request.uses.iter().map(|used| (used.storage.clone(), used.access)).collect(),
            after,
            causes,
            describe: request.describe.cloned(),
            epilogue: request.epilogue.map(Box::new),
            timing: self.track.is_some().then(timing),
            marker: None,
            kept: SmallVec::new(),
        };
        (state, command)
    }

    /// Waits for earlier commands if they hold too much.
    #[inline]
    fn throttle(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, origin: Origin) {
        // One command of a batch may hold thousands of launches, so those that have ended are let go early.
        if origin == Origin::Batch && state.submitted % POLL_PERIOD == POLL_PERIOD - 1 {
            let oldest = self.finished.load(Relaxed) + 1;
            MutexGuard::unlocked(state, || self.poll(oldest, None));
        }
        let too_many = state.submitted - self.finished.load(Relaxed) >= MAX_UNFINISHED;
        if too_many || state.flight.slots.is_full() || self.abandoned.load(Relaxed) > MAX_ABANDONED {
            // A host task may be waiting for the caller, so the backlog is waited for only as a last resort.
            let whole = !PendingTask::any() || (too_many && origin == Origin::Program);
            let last = if whole { state.submitted } else { self.issued.load(Relaxed) };
            MutexGuard::unlocked(state, || self.wait(last, Waiter::Program));
            self.abandoned.store(0, Relaxed);
        }
    }

    pub(super) fn is_next(&self, command: &Command) -> bool {
        command.after.is_empty() && self.issued.load(Relaxed) + 1 == command.record.number
    }

    fn defer(self: &Arc<Self>, state: &mut State, command: Command, work: Work) {
        state.backlog.push_back(Deferred(command, work));
        if !state.driving {
            self.summon(state, Helper::Driver);
        }
    }

    /// Submits work for the lane's stream. `enqueue` does it within this call, if it can be done; otherwise `detach`
    /// makes a copy of it that owns its data. Either is called again after each obstacle that it stops at.
    #[inline]
    pub fn submit<F: Fn(&mut Enqueuer<'_>) -> Step<()> + Send + 'static>(
        self: &Arc<Self>,
        request: Request<'_>,
        enqueue: impl FnOnce(&mut Enqueuer<'_>) -> Step<()>,
        detach: impl FnOnce() -> F,
    ) -> Result<Event> {
        let origin = request.origin;
        if origin == Origin::Program {
            self.check_sizes(request.uses)?;
        }
        let (mut state, mut command) = self.enter(request);
        let event = Event::new(command.record.clone());
        let refusal = match self.is_next(&command).then(|| self.enqueue(&mut state, &mut command, enqueue)) {
            Some(Ok(())) => None,
            Some(Err(Stop::Failed(error))) => Some(Fault::new(error)),
            _ => {
                self.defer(&mut state, command, Work::Stream(Box::new(detach())));
                return Ok(event);
            }
        };
        self.take_off(&mut state, command, refusal.clone());
        refusal.filter(|_| origin == Origin::Program).map_or(Ok(event), |fault| Err(fault.look()))
    }

    /// Like [`Lane::submit`], for work that owns its data already.
    pub fn submit_owned(
        self: &Arc<Self>,
        request: Request<'_>,
        enqueue: impl Fn(&mut Enqueuer<'_>) -> Step<()> + Clone + Send + 'static,
    ) -> Result<Event> {
        self.submit(request, enqueue.clone(), || enqueue)
    }

    /// A buffer that is too large is refused before the command has any effect.
    #[inline]
    pub fn check_sizes(&self, uses: &[Use<'_>]) -> Result<()> {
        let max = self.device().map_or(u64::MAX, |device| device.facts.max_allocation);
        uses.iter().try_for_each(|used| Limit::Allocation.check(used.storage.bytes(), max))
    }

    fn channel(&self) -> &Channel {
        self.channel.as_ref().expect("only a driver's lanes get work for a stream")
    }

    /// One attempt to enqueue the next command. A command with a failed cause is not enqueued, and fails likewise.
    #[inline]
    fn enqueue(
        &self,
        state: &mut State,
        command: &mut Command,
        enqueue: impl FnOnce(&mut Enqueuer<'_>) -> Step<()>,
    ) -> Step<()> {
        let channel = self.channel();
        if !command.causes.is_empty() {
            command.causes.retain(|cause| cause.may_fail());
            command.causes.sort_unstable_by_key(Arc::as_ptr);
            command.causes.dedup_by_key(|cause| Arc::as_ptr(cause));
            if let Some(fault) = command.inherited_fault() {
                command.abort(fault);
                command.epilogue = None;
                return Ok(());
            }
        }
        let flight = &mut state.flight;
        if let Some(previous) = flight.commands.back_mut()
            && previous.record.is_watched()
            && previous.marker.is_none()
            && (flight.markers < DENSE_MARKERS || previous.record.number.is_multiple_of(4 * DENSE_MARKERS as u64))
        {
            previous.marker = Some(channel.stream.mark()?.into());
            flight.markers += 1;
        }
        let mut enqueuer = Enqueuer {
            device: &channel.device,
            record: &command.record,
            channel,
            flight,
            causes: &command.causes,
            timing: command.timing.as_deref_mut(),
            kept: &mut command.kept,
            slot: None,
            marker: None,
        };
        let outcome = enqueue(&mut enqueuer);
        let Enqueuer { slot, marker, .. } = enqueuer;
        command.record.set_issued(slot, outcome.is_err() || slot.is_some() || !command.causes.is_empty());
        outcome?;
        if let Some(marker) = marker {
            command.marker = Some(marker);
            flight.markers += 1;
        }
        if flight.is_busy || flight.markers > 0 {
            channel.stream.flush()?;
        }
        Ok(())
    }

    /// Counts a command as in the stream. Even one that was refused may have left calls there.
    #[inline]
    fn take_off(&self, state: &mut State, command: Command, refusal: Option<Arc<Fault>>) {
        if let Some(fault) = refusal {
            command.abort(fault);
        }
        let number = command.record.number;
        state.flight.commands.push_back(command);
        self.set_issued(state, number);
    }

    /// Submits work for the host, which gets the addresses of its buffers. If it is `brief`, and waits for nothing,
    /// it runs within this call; it must then not use the runtime.
    #[inline]
    pub fn submit_on_host(
        self: &Arc<Self>,
        request: Request<'_>,
        brief: bool,
        work: impl FnOnce(&[*mut u8]) -> Result<()> + Send + 'static,
    ) -> Event {
        let (mut state, mut command) = self.enter(request);
        let event = Event::new(command.record.clone());
        if brief
            && self.is_next(&command)
            && let Ok(pointers) = self.prepare_host(&command)
        {
            self.run_on_host(&mut command, Ok(pointers), work);
            // No event of this command has been handed out yet, and all earlier ones have ended: nobody waits.
            drop(self.end_on_host(&mut state, &command.record));
        } else {
            self.defer(&mut state, command, Work::Host(Box::new(work)));
        }
        event
    }

    pub(super) fn conclude_on_host(&self, command: Command) {
        let record = command.record.clone();
        drop(command);
        let wakers = self.end_on_host(&mut self.state.lock(), &record);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// The addresses of the buffers; `None` if a cause has failed.
    #[inline]
    fn prepare_host(self: &Arc<Self>, command: &Command) -> Step<Option<Pointers>> {
        let previous = command.record.number - 1;
        if self.finished.load(Acquire) < previous {
            return Err(Stop::Wait(Record::new(self.clone(), previous)));
        }
        if let Some(fault) = command.inherited_fault() {
            command.abort(fault);
            return Ok(None);
        }
        let mut pointers = Pointers::new();
        for (storage, access) in &command.uses {
            pointers.push(storage.on_host(*access)?.as_ptr());
        }
        Ok(Some(pointers))
    }

    #[inline]
    fn run_on_host(
        &self,
        command: &mut Command,
        pointers: Result<Option<Pointers>>,
        work: impl FnOnce(&[*mut u8]) -> Result<()>,
    ) {
        let start = command.timing.is_some().then(Instant::now);
        let run = || pointers?.map_or(Ok(()), |pointers| work(&pointers));
        if let Err(error) = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(panicked(&*panic))) {
            command.abort(Fault::new(error));
        }
        if let (Some(track), Some(timing), Some(start)) = (&self.track, &command.timing, start) {
            let _ = command.record.profile.set(Ok(Box::new(track.add_host(&timing.name, start))));
        }
    }

    #[inline]
    #[must_use]
    fn end_on_host(&self, state: &mut State, record: &Record) -> Vec<Waker> {
        if let Some(fault) = record.fault.get() {
            Self::remember_fault(state, fault);
        }
        let wakers = self.set_finished(state, record.number);
        self.set_issued(state, record.number);
        wakers
    }

    /// Issues the next command, blocking for as long as that takes. The caller drives the lane and holds no lock.
    pub(super) fn issue_deferred(self: &Arc<Self>, Deferred(mut command, work): Deferred) {
        command.after.drain(..).for_each(|earlier| earlier.wait_in_background());
        match work {
            Work::Stream(enqueue) => loop {
                let mut state = self.state.lock();
                let refusal = match self.enqueue(&mut state, &mut command, &enqueue) {
                    Ok(()) => None,
                    Err(stop) => match MutexGuard::unlocked(&mut state, || stop.clear()) {
                        Ok(()) => continue,
                        Err(error) => Some(Fault::new(error)),
                    },
                };
                return self.take_off(&mut state, command, refusal);
            },
            Work::Host(work) => {
                let pointers = loop {
                    match self.prepare_host(&command).map_err(Stop::clear) {
                        Ok(pointers) => break Ok(pointers),
                        Err(Ok(())) => {}
                        Err(Err(error)) => break Err(error),
                    }
                };
                self.run_on_host(&mut command, pointers, work);
                self.conclude_on_host(command);
            }
            Work::Regroup(work) => self.run_regroup(command, work),
        }
    }
}

fn panicked(payload: &(dyn std::any::Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref::<&str>().copied());
    Error::HostTask(text.unwrap_or("(no message)").into())
}
