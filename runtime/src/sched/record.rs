//! What outlives a command: its place in the order, and its outcome.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use falx_spirv::status::Slot;
use smallvec::SmallVec;

use super::Lane;
use super::fault::Fault;
use super::retire::Waiter;
use crate::{Profile, Result};

pub(crate) type Records = SmallVec<[Arc<Record>; 2]>;

pub(crate) struct Record {
    pub(super) lane: Arc<Lane>,
    /// The command's place in its lane, from 1.
    pub(super) number: u64,
    /// Set before the command is done, and as soon as it is known.
    pub(super) fault: OnceLock<Arc<Fault>>,
    pub(super) profile: OnceLock<Result<Box<Profile>, Box<crate::Error>>>,
    /// True until issuing shows that only a driver's failure could make the command fail.
    fallible: AtomicBool,
    slot: AtomicU16,
    /// The events, and the commands of other lanes, that may wait for exactly this command.
    watchers: AtomicUsize,
}

impl Record {
    /// The record starts with one watcher, for its event.
    pub(super) fn new(lane: Arc<Lane>, number: u64) -> Arc<Self> {
        let (fault, profile, slot) = Default::default();
        Arc::new(Self { lane, number, fault, profile, fallible: true.into(), slot, watchers: 1.into() })
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.lane.finished.load(Acquire) >= self.number
    }

    #[inline]
    pub fn shares_lane(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.lane, &other.lane)
    }

    /// Whether the command has failed, or may yet fail by itself or through an earlier one.
    #[inline]
    pub fn may_fail(&self) -> bool {
        (self.fallible.load(Acquire) && !self.is_done()) || self.fault.get().is_some()
    }

    pub(super) fn set_issued(&self, slot: Option<Slot>, fallible: bool) {
        self.slot.store(slot.map_or(0, |slot| slot.index() as u16), Relaxed);
        self.fallible.store(fallible, Release);
    }

    pub(super) fn slot(&self) -> Option<Slot> {
        Slot::new(self.slot.load(Relaxed))
    }

    pub(super) fn is_issued(&self) -> bool {
        self.lane.issued.load(Relaxed) >= self.number
    }

    /// Whether the lane has issued a later command, so that a wait for this one may have to cover that too.
    pub fn is_overtaken(&self) -> bool {
        self.lane.issued.load(Relaxed) > self.number
    }

    /// Whether this is an early transfer that no other command of its lane keeps from being issued.
    pub fn is_due_transfer(&self) -> bool {
        self.lane.channel.as_ref().is_some_and(|channel| channel.transfers_only)
            && self.number <= self.lane.issued.load(Relaxed) + 1
            && !self.is_done()
    }

    /// Asks for a marker behind this command, and tells whether that may come too late.
    pub fn watch(&self) -> bool {
        self.watchers.fetch_add(1, Relaxed);
        self.is_overtaken()
    }

    pub fn unwatch(&self) {
        self.watchers.fetch_sub(1, Relaxed);
    }

    /// For a new command without an event: from now on, it is watched only if another command follows it.
    pub(super) fn forget_watchers(&self) {
        self.watchers.store(0, Relaxed);
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watchers.load(Relaxed) > 0
    }

    /// Notes that the command keeps a dropped buffer of this size alive.
    pub fn keeps_abandoned(&self, bytes: usize) {
        if !self.is_done() {
            self.lane.abandoned.fetch_add(bytes, Relaxed);
            if !self.is_watched() {
                self.lane.see_regroup_through();
            }
        }
    }

    #[inline]
    pub fn wait(&self) {
        self.lane.wait(self.number, Waiter::Program);
    }

    pub(super) fn wait_in_background(&self) {
        self.lane.wait(self.number, Waiter::Background);
    }

    /// Whether the command has ended, without blocking. If not, `waker` is woken when it has.
    pub fn poll(&self, waker: Option<&Waker>) -> bool {
        self.lane.poll(self.number, waker)
    }

    /// How a command that has ended went. The program is taken to see it.
    #[inline]
    pub fn outcome(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.look()))
    }

    /// When a command that has ended ran; `None` if its lane does not profile.
    pub fn profile(&self) -> Option<Result<Profile>> {
        self.profile.get().map(|profile| profile.clone().map(|times| *times).map_err(|error| *error))
    }
}
