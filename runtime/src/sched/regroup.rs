//! Commands that hand contents from some storages on to others, as splitting and joining a buffer do.
//!
//! Each has a lane of its own, and as a rule no thread: the first to wait for it runs it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::command::Command;
use super::fault::Fault;
use super::lane::Helper;
use super::submit::{Deferred, Work};
use super::{Lane, Origin, Record, Request};
use crate::Result;
use crate::memory::Use;

/// Running a chain of such commands recurses, so one in this many gets a thread.
const MAX_DEPTH: usize = 32;

impl Lane {
    /// Submits the work. It runs even if the storages that it reads have failed, and hands the failure on too. If it is
    /// `brief`, and waits for nothing, it runs within this call.
    pub fn regroup(uses: &[Use<'_>], brief: bool, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let lane = Self::new(None, false, None).expect("only a driver can refuse a lane");
        let (mut state, mut command) = lane.enter(Request { origin: Origin::Parts, ..Request::new("parts", uses) });
        state.closed = true;
        if brief && lane.is_next(&command) {
            state.driving = true;
            drop(state);
            return lane.run_regroup(command, work);
        }
        // What a queue runs on a part or on the whole ends the chain before it, so that is waited for first.
        let depth_of = |earlier: &Arc<Record>| earlier.lane.depth.load(Relaxed);
        command.after.sort_by_key(depth_of);
        let depth = 1 + command.after.first().map_or(0, depth_of);
        command.record.forget_watchers();
        lane.depth.store(depth, Relaxed);
        state.backlog.push_back(Deferred(command, Work::Regroup(Box::new(work))));
        drop(state);
        if depth.is_multiple_of(MAX_DEPTH) {
            lane.see_regroup_through();
        }
    }

    pub(super) fn run_regroup(&self, command: Command, work: impl FnOnce() -> Result<()>) {
        let own = work().err();
        if let Some(fault) = command.inherited_fault().or_else(|| own.map(Fault::new)) {
            let _ = command.record.fault.set(fault);
        }
        self.conclude_on_host(command);
    }

    /// Gives the lane a thread if it has such a command, for which nobody may ever wait.
    pub(super) fn see_regroup_through(self: &Arc<Self>) {
        if self.depth.load(Relaxed) > 0 {
            self.summon(&mut self.state.lock(), Helper::Driver);
        }
    }
}
