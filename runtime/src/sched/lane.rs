//! A lane, and the threads that drive it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use falx_plugin::{NativeHandle, Stream, StreamOptions};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::command::Command;
use super::fault::Fault;
use super::retire::Waiter;
use super::slots::{Arena, Ring};
use super::submit::Deferred;
use super::{HoldMark, PendingTask, exit};
use crate::device::Opened;
use crate::timeline::Track;
use crate::{Error, Result};

/// How long an idle helper thread lives.
const LINGER: Duration = Duration::from_millis(500);
/// The stack of a thread that may run host tasks.
pub(super) const STACK_BYTES: usize = 8 << 20;
/// How many unseen failures a lane remembers for [`Lane::unseen_fault`]. Others are logged when they are dropped.
const REMEMBERED_FAULTS: usize = 64;

/// The driver's side of a lane.
pub(super) struct Channel {
    pub stream: Box<dyn Stream>,
    pub arena: OnceLock<Arena>,
    pub device: Arc<Opened>,
    /// Such a lane gives every command a marker, since other lanes wait for its transfers.
    pub transfers_only: bool,
}

/// The commands in a stream.
pub(super) struct Flight {
    pub commands: VecDeque<Command>,
    pub slots: Ring,
    /// Whether the stream may be running something. Commands that ran within their issue do not make it so.
    pub is_busy: bool,
    /// How many of the commands have a marker.
    pub markers: usize,
    /// A hash of the work enqueued since the last wait.
    pub pattern: u64,
    /// Patterns whose last wait was short.
    pub short_patterns: [u64; 8],
}

impl Flight {
    #[inline]
    pub fn add_to_pattern(&mut self, fingerprint: u64) {
        self.pattern = (self.pattern ^ fingerprint).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
    }
}

pub(super) struct State {
    pub submitted: u64,
    pub backlog: VecDeque<Deferred>,
    pub flight: Flight,
    /// Whether a thread is working off the backlog.
    pub driving: bool,
    /// The first command that a sleeping waiter wants issued.
    wanted: u64,
    wakers: Vec<(u64, Waker)>,
    /// Whether the lane's queue is gone, so that nobody else will wait for it.
    pub closed: bool,
    has_helper: [bool; 2],
    faults: Vec<Arc<Fault>>,
}

/// The jobs of a lane's helper threads. They are apart because either may block for long.
#[derive(Clone, Copy)]
pub(super) enum Helper {
    /// Works off the backlog.
    Driver,
    /// Waits for commands on behalf of futures, and of a queue that is gone.
    Watcher,
}

pub(crate) struct Lane {
    /// `None` on the host device.
    pub(super) channel: Option<Channel>,
    /// `Some` if the lane profiles.
    pub(super) track: Option<Track>,
    pub(super) state: Mutex<State>,
    /// Held while commands are retired, which keeps them in order. Holds the room for those commands.
    pub(super) retiring: Mutex<Vec<Command>>,
    /// The number of the last command issued. Changes under `state`.
    pub(super) issued: AtomicU64,
    /// The number of the last command retired. Changes under `state`.
    pub(super) finished: AtomicU64,
    /// Bytes of dropped buffers that unfinished commands keep alive.
    pub(super) abandoned: AtomicUsize,
    /// For a lane that [regroups](Self::regroup): the length of the chain of such lanes that it ends. Otherwise zero.
    pub(super) depth: AtomicUsize,
    pub held: HoldMark,
    progress: Condvar,
    helpers: [Condvar; 2],
}

impl Lane {
    /// A lane on a device, or on the host. It profiles if it has a track.
    pub fn new(device: Option<Arc<Opened>>, transfers_only: bool, track: Option<Track>) -> Result<Arc<Self>> {
        let channel = device.map(|device| {
            let stream = device.context.stream(StreamOptions { profiling: track.is_some(), transfers_only })?;
            Ok::<_, Error>(Channel { stream, arena: OnceLock::new(), device, transfers_only })
        });
        let flight = Flight {
            commands: VecDeque::new(),
            slots: Ring::new(),
            is_busy: false,
            markers: 0,
            pattern: 0,
            short_patterns: [0; 8],
        };
        let lane = Arc::new(Self {
            channel: channel.transpose()?,
            track,
            state: Mutex::new(State {
                submitted: 0,
                backlog: VecDeque::new(),
                flight,
                driving: false,
                wanted: u64::MAX,
                wakers: Vec::new(),
                closed: false,
                has_helper: [false; 2],
                faults: Vec::new(),
            }),
            retiring: Mutex::default(),
            issued: 0.into(),
            finished: 0.into(),
            abandoned: 0.into(),
            depth: 0.into(),
            held: HoldMark::default(),
            progress: Condvar::new(),
            helpers: Default::default(),
        });
        exit::register(&lane);
        Ok(lane)
    }

    pub fn device(&self) -> Option<&Arc<Opened>> {
        self.channel.as_ref().map(|channel| &channel.device)
    }

    pub fn native(&self) -> Option<NativeHandle> {
        self.channel.as_ref().map(|channel| channel.stream.native())
    }

    /// Blocks until the calls that the stream has been given have ended.
    pub(super) fn drain_stream(&self) -> Result<()> {
        Ok(self.channel.as_ref().map_or(Ok(()), |channel| channel.stream.finish())?)
    }

    /// Blocks until command `number` has ended, and meanwhile does the work that it waits for if nobody else is.
    #[inline]
    pub(super) fn wait(self: &Arc<Self>, number: u64, waiter: Waiter) {
        while self.finished.load(Acquire) < number {
            let mut state = self.state.lock();
            if number <= self.issued.load(Relaxed) {
                self.settle(state, number, waiter);
            } else if state.driving {
                state.wanted = state.wanted.min(number);
                self.progress.wait(&mut state);
            } else {
                self.drive(&mut state, number);
            }
        }
    }

    /// Whether no command is held back or unfinished. A lane that is locked is in use.
    pub(super) fn is_idle(&self) -> bool {
        !self.held.is_set() && self.state.try_lock().is_some_and(|state| state.submitted == self.finished.load(Relaxed))
    }

    /// Blocks until everything submitted so far has ended.
    pub fn finish(self: &Arc<Self>) {
        self.held.flush();
        let last = self.state.lock().submitted;
        self.wait(last, Waiter::Program);
    }

    pub(super) fn finish_issued(self: &Arc<Self>) {
        self.wait(self.issued.load(Relaxed), Waiter::Program);
    }

    /// Sees the remaining work to its end, once the lane's queue is gone. This blocks, unless a host task could be
    /// waiting for the caller.
    pub fn close(self: &Arc<Self>) {
        if !PendingTask::any() {
            self.finish();
        }
        let mut state = self.state.lock();
        state.closed = true;
        if self.finished.load(Relaxed) < state.submitted {
            self.summon(&mut state, Helper::Watcher);
        }
        state.faults.clear();
        self.helpers.iter().for_each(|helper| _ = helper.notify_one());
    }

    pub(super) fn poll(self: &Arc<Self>, number: u64, waker: Option<&Waker>) -> bool {
        if self.finished.load(Acquire) < number {
            let state = self.state.lock();
            if number <= self.issued.load(Relaxed) {
                self.settle(state, number, Waiter::Poll);
            }
        }
        let mut state = self.state.lock();
        let done = self.finished.load(Acquire) >= number;
        if let Some(waker) = waker.filter(|_| !done) {
            if !state.wakers.iter().any(|(awaited, known)| *awaited == number && known.will_wake(waker)) {
                state.wakers.push((number, waker.clone()));
            }
            self.summon(&mut state, Helper::Watcher);
        }
        done
    }

    /// The earliest failure in these lanes that the program has not seen. The lanes forget all others, which are
    /// logged unless the program comes across them at an event or a buffer.
    pub fn unseen_fault<'a>(lanes: impl Iterator<Item = &'a Arc<Self>>) -> Result<()> {
        let faults = lanes.flat_map(|lane| std::mem::take(&mut lane.state.lock().faults));
        faults
            .filter(|fault| !fault.is_seen())
            .min_by_key(|fault| fault.number)
            .map_or(Ok(()), |fault| Err(fault.look()))
    }

    pub(super) fn remember_fault(state: &mut State, fault: &Arc<Fault>) {
        state.faults.retain(|known| !known.is_seen() && !Arc::ptr_eq(known, fault));
        if state.faults.len() < REMEMBERED_FAULTS && !state.closed {
            state.faults.push(fault.clone());
        }
    }

    #[inline]
    pub(super) fn set_issued(&self, state: &mut State, number: u64) {
        self.issued.store(number, Relaxed);
        if number >= state.wanted {
            state.wanted = u64::MAX;
            self.progress.notify_all();
        }
    }

    /// Returns the wakers to wake once every lock is released.
    #[inline]
    #[must_use]
    pub(super) fn set_finished(&self, state: &mut State, number: u64) -> Vec<Waker> {
        self.finished.store(number, Release);
        state.flight.is_busy &= number < state.submitted;
        if number == state.submitted {
            self.abandoned.store(0, Relaxed);
        }
        state.wakers.extract_if(.., |(awaited, _)| *awaited <= number).map(|(_, waker)| waker).collect()
    }

    /// Issues the backlog up to command `last`.
    fn drive(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, last: u64) {
        state.driving = true;
        while self.issued.load(Relaxed) < last
            && let Some(deferred) = state.backlog.pop_front()
        {
            MutexGuard::unlocked(state, || self.issue_deferred(deferred));
        }
        state.driving = false;
        state.wanted = u64::MAX;
        self.progress.notify_all();
        if !state.backlog.is_empty() {
            self.summon(state, Helper::Driver);
        }
    }

    /// Wakes or starts a helper. If the system refuses a thread, the work is done by whoever waits for it.
    pub(super) fn summon(self: &Arc<Self>, state: &mut State, helper: Helper) {
        if state.has_helper[helper as usize] {
            self.helpers[helper as usize].notify_one();
        } else {
            let lane = self.clone();
            let thread = std::thread::Builder::new().name("falx-queue".into()).stack_size(STACK_BYTES);
            state.has_helper[helper as usize] = thread.spawn(move || lane.help(helper)).is_ok();
        }
    }

    fn help(self: Arc<Self>, helper: Helper) {
        let mut state = self.state.lock();
        let mut lingered = false;
        loop {
            let next = self.finished.load(Relaxed) + 1;
            match helper {
                Helper::Driver if !state.backlog.is_empty() && !state.driving => self.drive(&mut state, u64::MAX),
                Helper::Watcher if next <= state.submitted && (state.closed || !state.wakers.is_empty()) => {
                    MutexGuard::unlocked(&mut state, || self.wait(next, Waiter::Background));
                }
                _ if lingered || state.closed => break,
                _ => {
                    lingered = self.helpers[helper as usize].wait_for(&mut state, LINGER).timed_out();
                    continue;
                }
            }
            lingered = false;
        }
        state.has_helper[helper as usize] = false;
    }
}
