//! Waiting for a stream, and retiring the commands that it has passed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;
use std::time::{Duration, Instant};

use falx_plugin::{ErrorKind, Marker};
use falx_spirv::status::{Outcome, Slot};
use parking_lot::MutexGuard;

use super::Lane;
use super::command::Command;
use super::fault::Fault;
use super::lane::{Channel, State};
use super::slots::Flags;
use crate::memory::Access;
use crate::{DeviceKind, Error, Failure, Result};

/// GPU drivers spin in their own waits. That is the fastest way to end a wait this short, and wastes a core in a
/// longer one, which therefore sleeps between polls.
const SHORT_WAIT: Duration = Duration::from_millis(5);
/// A sleep lasts this fraction of the time waited so far, which bounds what it adds to the wait.
const SLEEP_DIVISOR: u32 = 128;
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// Who waits for a stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiter {
    /// A thread of the program, which wants the fastest way.
    Program,
    /// A thread that waits while the program goes on submitting, and so has to wait for a marker.
    Background,
    /// A thread that only asks.
    Poll,
}

fn sleep_until_reached(marker: &dyn Marker) -> Result<()> {
    let start = Instant::now();
    while !marker.is_reached()? {
        match start.elapsed() {
            waited if waited < SHORT_WAIT => std::thread::yield_now(),
            waited => std::thread::sleep((waited / SLEEP_DIVISOR).min(LONGEST_SLEEP)),
        }
    }
    Ok(())
}

impl Lane {
    /// Waits for the stream to pass the issued command `number`, and retires what it has passed. A poll does not wait.
    pub(super) fn settle(&self, mut state: MutexGuard<'_, State>, number: u64, waiter: Waiter) {
        let (Some(channel), flight) = (&self.channel, &mut state.flight) else { return };
        let Some(skip) = flight.commands.front().and_then(|first| number.checked_sub(first.record.number)) else {
            // Another thread is retiring the command.
            drop(state);
            return drop(self.retiring.lock());
        };
        let marked =
            (flight.markers > 0).then(|| flight.commands.iter().skip(skip as usize).position(|c| c.marker.is_some()));
        let index = marked.flatten().map_or(flight.commands.len() - 1, |offset| skip as usize + offset);
        let arena = channel.arena.get().filter(|_| !flight.slots.is_idle());

        let spins = channel.device.facts.kind == DeviceKind::Gpu;
        let pattern = if waiter == Waiter::Program { std::mem::take(&mut flight.pattern) | 1 } else { 0 };
        let memo = (pattern >> 32) as usize % flight.short_patterns.len();
        let blocks = waiter == Waiter::Program && (!spins || flight.short_patterns[memo] == pattern);

        let command = &mut flight.commands[index];
        let last = command.record.number;
        let mut marking = Ok(());
        if command.marker.is_none() && !blocks {
            marking = channel.stream.mark().and_then(|marker| {
                command.marker = Some(marker.into());
                flight.markers += 1;
                channel.stream.flush()
            });
        }
        let marker = command.marker.clone();
        drop(state);

        let start = (spins && waiter == Waiter::Program).then(Instant::now);
        let wait = || {
            marking?;
            match (marker.as_deref(), arena) {
                (None, Some(arena)) => return arena.flags(Some(&*channel.stream)).map(|flags| Some(Some(flags))),
                (None, None) => channel.stream.finish()?,
                (Some(marker), _) if waiter == Waiter::Poll => {
                    if !marker.is_reached()? {
                        return Ok(None);
                    }
                }
                (Some(marker), _) if spins && !blocks => sleep_until_reached(marker)?,
                (Some(marker), _) => marker.wait()?,
            }
            arena.map(|arena| arena.flags(None)).transpose().map(Some)
        };
        match wait() {
            Ok(None) => {}
            Ok(Some(flags)) => {
                let short = start.map(|start| (memo, if start.elapsed() < SHORT_WAIT { pattern } else { 0 }));
                self.retire(channel, last, flags.as_ref(), short);
            }
            Err(error) => self.fail_stream(channel, error),
        }
    }

    /// Retires the commands up to `last`. `flags` were read after they had ended, if any of them has a slot.
    fn retire(&self, channel: &Channel, last: u64, flags: Option<&Flags>, short: Option<(usize, u64)>) {
        let mut ended = self.retiring.lock();
        let mut state = self.state.lock();
        if let Some((memo, pattern)) = short {
            state.flight.short_patterns[memo] = pattern;
        }
        while let Some(command) = state.flight.commands.pop_front_if(|command| command.record.number <= last) {
            state.flight.markers -= usize::from(command.marker.is_some());
            ended.push(command);
        }
        if ended.iter().any(Command::needs_conclusion) {
            MutexGuard::unlocked(&mut state, || ended.iter_mut().for_each(|c| self.conclude(channel, c, flags)));
        }
        let wakers = self.end_all(&mut state, &ended, flags);
        drop(state);
        ended.clear();
        drop(ended);
        wakers.into_iter().for_each(Waker::wake);
    }

    fn end_all(&self, state: &mut State, ended: &[Command], flags: Option<&Flags>) -> Vec<Waker> {
        for record in ended.iter().map(|command| &command.record) {
            if let Some(slot) = record.slot() {
                let is_clear = flags.is_some_and(|flags| flags.get(slot).outcome() == Outcome::Clear);
                state.flight.slots.release(slot, is_clear);
            }
            if let Some(fault) = record.fault.get() {
                Self::remember_fault(state, fault);
            }
        }
        ended.last().map(|command| self.set_finished(state, command.record.number)).unwrap_or_default()
    }

    /// Sets the outcome of a command that has ended, and does what else it left for the host.
    fn conclude(&self, channel: &Channel, command: &mut Command, flags: Option<&Flags>) {
        let own_fault = || {
            let (slot, flags) = command.record.slot().zip(flags)?;
            let failed = flags.get(slot).outcome() != Outcome::Clear;
            failed.then(|| Fault::new(failure(channel, command, slot, flags).map_or_else(|error| error, Error::from)))
        };
        if command.record.fault.get().is_none()
            && let Some(fault) = command.inherited_fault().or_else(own_fault)
        {
            let replaced = command.uses.iter().filter(|(_, access)| *access == Access::Overwrite);
            replaced.for_each(|(storage, _)| storage.not_replaced(&command.record));
            let _ = command.record.fault.set(fault);
        }
        if let Some(epilogue) = command.epilogue.take() {
            let storage = &command.uses[epilogue.buffer].0;
            match storage.move_to_host(Access::Read) {
                Ok(start) => {
                    // SAFETY: the buffer has this size, and no other command uses it.
                    let bytes = unsafe { std::slice::from_raw_parts(start.as_ptr(), storage.bytes()) };
                    // The panic hook has reported a panic, which is no failure of the launch.
                    let _ = catch_unwind(AssertUnwindSafe(|| (epilogue.run)(bytes)));
                }
                Err(error) => _ = command.record.fault.get_or_init(|| Fault::new(error)),
            }
        }
        if let (Some(track), Some(timing)) = (&self.track, &command.timing) {
            let calls = timing.calls.iter().map(|(name, marker)| Ok((*name, marker.timestamps()?)));
            let profile =
                calls.collect::<Result<Vec<_>>>().map(|calls| track.add(&timing.name, timing.submitted, &calls));
            let _ = command.record.profile.set(profile.map(Box::new).map_err(Box::new));
        }
    }

    /// A wait has failed, so nothing is known of what the stream did: every command in it fails.
    #[cold]
    fn fail_stream(&self, channel: &Channel, error: Error) {
        let is_lost = matches!(&error, Error::Driver(error) if error.kind() == ErrorKind::DeviceLost);
        let retiring = self.retiring.lock();
        let mut state = self.state.lock();
        let stream = &channel.stream;
        let is_idle = stream.finish().or_else(|_| stream.mark()?.wait()).is_ok() || is_lost;
        let failed: Vec<_> = state.flight.commands.drain(..).collect();
        state.flight.markers = 0;
        // If another thread has seen the commands end meanwhile, nothing depends on the failed call.
        let fault = (!failed.is_empty()).then(|| Fault::new(error));
        for (command, fault) in failed.iter().zip(fault.iter().cycle()) {
            command.uses.iter().for_each(|(storage, access)| storage.distrust(&command.record, *access));
            let _ = command.record.fault.set(fault.clone());
        }
        let wakers = self.end_all(&mut state, &failed, None);
        drop((state, retiring));
        if !is_idle {
            // The device may still be using their memory.
            std::mem::forget(failed);
        }
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Command {
    fn needs_conclusion(&self) -> bool {
        self.record.slot().is_some() || !self.causes.is_empty() || self.epilogue.is_some() || self.timing.is_some()
    }
}

/// Reads the failure that a launch recorded.
fn failure(channel: &Channel, command: &Command, slot: Slot, flags: &Flags) -> Result<Failure> {
    let arena = channel.arena.get().expect("a slot is taken from the arena");
    let record = arena.record(slot, flags.get(slot))?;
    let described = command.describe.as_ref().zip(record.values).map(|(describe, values)| describe.failure(&values));
    described.or(record.assertion.map(Failure::from)).ok_or_else(|| {
        Error::InvalidArgument("a kernel's status was overwritten; an unsafe kernel wrote outside its buffers".into())
    })
}
