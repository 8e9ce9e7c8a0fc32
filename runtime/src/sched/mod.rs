//! The order of commands, across queues, threads and devices.
//!
//! A *lane* runs commands in order, on a driver's stream or on the host. A command goes through three steps:
//!
//! 1. It is *submitted*: it takes its place in the lane, and learns from its buffers which commands it has to follow.
//! 2. It is *issued*: its data is moved, and it is enqueued or, on the host, run. This happens within the submitting
//!    call if nothing stands in the way. Otherwise the command joins the lane's backlog, which one *driver* at a time
//!    works off: the lane's helper thread, or a thread that waits for it.
//! 3. It is *retired*, once a wait has seen the stream pass it: its outcome is set and its buffers are let go.
//!
//! Streams never wait for each other or for the host, so whatever has been enqueued ends without further help.
//!
//! # Why this cannot deadlock
//! A command only ever waits for earlier commands of its lane, for commands whose submission had ended before its own
//! began, and for commands that are already issued. None of these can wait for it.
//!
//! Locks are taken in this order: a lane's `retiring`, a lane's `state`, one buffer's `state`, a kernel, a pool. No
//! thread waits for a command, flushes a batch or runs a host task while it holds one.

mod command;
mod exit;
mod fault;
mod hold;
mod lane;
mod record;
mod regroup;
mod retire;
mod slots;
mod submit;

use std::sync::Arc;

pub(crate) use command::{Describe, Enqueuer, Epilogue, Request};
pub(crate) use exit::{PendingTask, finish_at_exit};
pub(crate) use hold::{Batch, HoldMark, Origin};
pub(crate) use lane::Lane;
pub(crate) use record::{Record, Records};

use crate::memory::Storage;
use crate::{Error, Result};

/// The result of a step in issuing a command. Steps can be repeated until none stops.
pub(crate) type Step<T> = Result<T, Stop>;

/// Why a command could not be issued.
pub(crate) enum Stop {
    /// This command has to end first.
    Wait(Arc<Record>),
    /// This command is moving this buffer, and that has to end first.
    Arrival(Storage, Arc<Record>),
    /// This buffer has to be brought from another device to the host first.
    Fetch(Storage),
    Failed(Error),
}

impl Stop {
    /// Blocks until the obstacle is gone. The caller holds no lock.
    pub fn clear(self) -> Result<()> {
        match self {
            // A command that has stopped half way may be waiting for a transfer of the caller's, so only its stream is
            // waited for.
            Self::Arrival(storage, command) if !command.is_issued() => {
                command.lane.drain_stream().map(|()| storage.arrived(&command))
            }
            Self::Wait(command) | Self::Arrival(_, command) => {
                command.wait_in_background();
                Ok(())
            }
            Self::Fetch(storage) => storage.fetch(),
            Self::Failed(error) => Err(error),
        }
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
