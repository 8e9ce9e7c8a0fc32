//! The thread that plays the device. It runs one command at a time, as late and as far out of order as it may.

use super::control;
use super::device::TICKS_PER_SECOND;
use super::entry::{Fault, Outcome};
use super::event::{Event, Phase};
use super::kernel::Launch;
use super::memory::Place;
use super::state::{self, CHANGED, Id, State};
use super::ze::*;
use parking_lot::MutexGuard;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

/// How long a command lies unless the host waits. A program that forgets to wait finds it not done.
const DELAY: Duration = Duration::from_millis(2);
/// The oldest command runs after so many newer ones, so that none starves.
const PATIENCE: usize = 16;
/// How far into a list the engine looks for a command to run early.
const WINDOW: usize = 8;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub enum Work {
    Nothing,
    Copy { from: Place, to: Place, size: usize },
    Fill { to: Place, pattern: Vec<u8>, size: usize },
    Launch(Launch),
}

/// How a command is ordered within its list.
#[derive(Clone, Copy)]
pub struct Order {
    pub after_earlier: bool,
    pub before_later: bool,
}

pub struct Command {
    pub work: Work,
    pub order: Order,
    pub waits: Vec<Id>,
    pub signal: Option<Id>,
    /// Every object that must live until the command has ended.
    pub uses: Vec<Id>,
    pub appended: Instant,
}

pub struct Engine {
    /// The commands that have not started, for each list that has any.
    lists: BTreeMap<Id, VecDeque<Command>>,
    pub held: bool,
    lost: bool,
    waiting_threads: usize,
    /// How many commands in a row have run before an older one.
    overtaken: usize,
    clock_offset: u64,
}

impl Engine {
    pub const fn new() -> Self {
        Self { lists: BTreeMap::new(), held: false, lost: false, waiting_threads: 0, overtaken: 0, clock_offset: 0 }
    }

    pub fn not_lost(&self) -> Outcome {
        if self.lost { Err(Fault::Status(ZE_RESULT_ERROR_DEVICE_LOST)) } else { Ok(()) }
    }

    pub fn ticks(&self) -> u64 {
        ((START.elapsed().as_secs_f64() * TICKS_PER_SECOND as f64) as u64).wrapping_add(self.clock_offset)
    }

    pub fn set_clock(&mut self, ticks: u64) {
        self.clock_offset = self.clock_offset.wrapping_add(ticks.wrapping_sub(self.ticks()));
    }
}

impl State {
    pub fn submit(&mut self, list: Id, command: Command) {
        static THREAD: Once = Once::new();
        THREAD.call_once(|| drop(std::thread::spawn(run)));
        command.uses.iter().for_each(|id| self.begin_use(*id));
        if self.engine.lists.is_empty() || self.engine.waiting_threads > 0 {
            CHANGED.notify_all();
        }
        self.engine.lists.entry(list).or_default().push_back(command);
    }

    pub fn lose_device(&mut self) {
        self.engine.lost = true;
        for command in std::mem::take(&mut self.engine.lists).into_values().flatten() {
            command.uses.into_iter().for_each(|id| self.end_use(id));
        }
        CHANGED.notify_all();
    }

    /// The commands that may start: when each was appended, its list, and its place there.
    fn ready(&mut self) -> Vec<(Instant, Id, usize)> {
        let (lists, mut ready) = (std::mem::take(&mut self.engine.lists), Vec::new());
        for (&list, commands) in &lists {
            for (index, command) in commands.iter().enumerate().take(WINDOW) {
                let in_turn = index == 0 || !command.order.after_earlier;
                if in_turn && command.waits.iter().all(|event| self.is_signalled(*event)) {
                    ready.push((command.appended, list, index));
                }
                if command.order.before_later {
                    break;
                }
            }
        }
        self.engine.lists = lists;
        ready
    }

    /// Takes the newest command that may start, once the oldest has lain long enough.
    fn next_command(&mut self) -> Option<Command> {
        let ready = self.ready();
        let (oldest, newest) = (*ready.iter().min()?, *ready.iter().max()?);
        if self.engine.held || (oldest.0.elapsed() < DELAY && self.engine.waiting_threads == 0) {
            return None;
        }
        let overtakes = newest != oldest && self.engine.overtaken < PATIENCE;
        self.engine.overtaken = if overtakes { self.engine.overtaken + 1 } else { 0 };
        let (_, list, index) = if overtakes { newest } else { oldest };
        let commands = self.engine.lists.get_mut(&list)?;
        let command = commands.remove(index);
        if commands.is_empty() {
            self.engine.lists.remove(&list);
        }
        command
    }
}

/// Blocks until `done`, for at most `timeout` nanoseconds. As on Intel's driver, only a wait with no limit notices that
/// the device is lost.
pub fn wait_until(mut state: MutexGuard<'_, State>, timeout: u64, done: impl Fn(&mut State) -> bool) -> Outcome {
    let deadline = (timeout != u64::MAX).then(|| Instant::now() + Duration::from_nanos(timeout));
    while !done(&mut state) {
        match deadline {
            Some(deadline) if Instant::now() >= deadline => return Err(Fault::Status(ZE_RESULT_NOT_READY)),
            Some(_) => {}
            None => state.engine.not_lost()?,
        }
        if state.engine.waiting_threads == 0 {
            CHANGED.notify_all();
        }
        state.engine.waiting_threads += 1;
        CHANGED.wait_until(&mut state, deadline.unwrap_or_else(|| Instant::now() + DELAY));
        state.engine.waiting_threads -= 1;
    }
    Ok(())
}

fn run() {
    let mut state = state::lock();
    loop {
        let Some(command) = state.next_command() else {
            if state.engine.lists.is_empty() {
                CHANGED.wait(&mut state);
            } else {
                CHANGED.wait_for(&mut state, DELAY);
            }
            continue;
        };
        let start = state.engine.ticks();
        if let Err(error) = MutexGuard::unlocked(&mut state, || execute(command.work)) {
            control::report(&format!("OpenCL refused a launch: {error}"));
            state.lose_device();
        }
        let end = state.engine.ticks().max(start + 1);
        if let Some(Ok(event)) = command.signal.filter(|_| !state.engine.lost).map(|event| state.get::<Event>(event)) {
            event.phase = Phase::Signalled(start, end);
        }
        command.uses.into_iter().for_each(|id| state.end_use(id));
        CHANGED.notify_all();
    }
}

fn execute(work: Work) -> opencl3::Result<()> {
    match work {
        Work::Nothing => {}
        // SAFETY: ranges in allocations were checked and are kept alive. The program answers for its own memory.
        Work::Copy { from, to, size } => unsafe { to.pointer().copy_from(from.pointer(), size) },
        Work::Fill { to, pattern, size } => {
            // SAFETY: as above. Each round doubles what is filled.
            unsafe {
                let (to, mut filled) = (to.pointer(), pattern.len().min(size));
                to.copy_from(pattern.as_ptr(), filled);
                while filled < size {
                    to.add(filled).copy_from(to, filled.min(size - filled));
                    filled *= 2;
                }
            }
        }
        Work::Launch(launch) => launch.run()?,
    }
    Ok(())
}
