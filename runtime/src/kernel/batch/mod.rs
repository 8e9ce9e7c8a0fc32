//! Holds launches back for a moment, to submit several as one.
//!
//! Only launches that cannot fail are held, so fusing never changes which launch fails. A wait, any other use of the
//! queue or of a held buffer, or a timer sends them on. A fused kernel is built only when the same launches come again,
//! and never while any are held; until then they are submitted one by one.
//!
//! Lock order: a queue's [`Open`], then a batch's state, then whatever submitting takes.

mod chain;
mod steps;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::device;
use super::launch::Uses;
use super::prepared::{Prepared, compile};
use super::task::Task;
use crate::seam::{self, Origin, Promise, TargetId};
use crate::{Event, Fusion, Queue, Result};

/// How long a launch may be held. With the timer's slack, work starts within a millisecond.
const HOLD: Duration = Duration::from_micros(600);
/// The most launches of a kernel that pass unheld after holding it was in vain.
const MAX_PAUSE: u32 = 1024;
/// The most fused kernels that start with one kernel.
const MAX_FUSED: usize = 6;

/// What each memory of a part is numbered in the fused kernel.
type Numbers = SmallVec<[usize; 8]>;
type Parts = Vec<(&'static Prepared, Numbers)>;

/// What has been learnt about holding one kernel.
#[derive(Default)]
pub(super) struct Habits {
    /// The launches to let pass before the next is held, and how many that was last time.
    pause: AtomicU32,
    last_pause: AtomicU32,
    has_run: AtomicBool,
    /// For a fused kernel: a batch has ended with it, so the next one to reach it builds it.
    is_wanted: AtomicBool,
    /// For a fused kernel: that build has been tried. If it failed, the launches go on being submitted one by one.
    tried_on: Mutex<Vec<TargetId>>,
    fused: Mutex<Vec<(Parts, bool, &'static Prepared)>>,
}

impl Habits {
    fn may_start_batch(&self) -> bool {
        let has_run = self.has_run.load(Relaxed) || self.has_run.swap(true, Relaxed);
        let pause = self.pause.load(Relaxed);
        self.pause.store(pause.saturating_sub(1), Relaxed);
        has_run && pause == 0
    }

    fn note_outcome(&self, was_worth_it: bool) {
        let pause = if was_worth_it { 0 } else { (2 * self.last_pause.load(Relaxed) + 1).min(MAX_PAUSE) };
        self.last_pause.store(pause, Relaxed);
        self.pause.store(pause, Relaxed);
    }
}

/// The kernel that runs `parts` as a chain or as steps. `None` if there are too many such kernels.
fn fused(parts: Parts, as_steps: bool) -> Option<&'static Prepared> {
    let mut known = parts[0].0.habits.fused.lock();
    let is_same = |other: &Parts| {
        other.len() == parts.len() && other.iter().zip(&parts).all(|(a, b)| std::ptr::eq(a.0, b.0) && a.1 == b.1)
    };
    if let Some((.., found)) = known.iter().find(|(other, steps, _)| *steps == as_steps && is_same(other)) {
        return Some(found);
    } else if known.len() == MAX_FUSED {
        return None;
    }
    let work = compile(|| if as_steps { steps::join(&parts) } else { chain::join(&parts) }).ok()?;
    let name =
        parts.iter().map(|(part, _)| part.name.as_str()).collect::<Vec<_>>().join(if as_steps { ", " } else { " + " });
    let prepared = &*Box::leak(Box::new(Prepared { name, ..Prepared::new(work.clone(), work) }));
    known.push((parts, as_steps, prepared));
    Some(prepared)
}

/// The batch that a queue's next launch may join.
#[derive(Default)]
pub(crate) struct Open(Mutex<std::sync::Weak<Batch>>);

/// `None` once it is flushed.
struct Batch(Mutex<Option<Held>>);

struct Held {
    queue: Queue,
    launches: Vec<(Task<'static>, Promise)>,
    plan: Plan,
}

#[allow(clippy::large_enum_variant, reason = "a queue has one, and a box would cost each launch")]
enum Plan {
    /// All launches as one, once there are two.
    Chain(Option<Task<'static>>),
    Steps(steps::Steps),
}

impl Held {
    /// Makes room for `task` in the plan, if it fits.
    fn admit(&mut self, task: &Task<'_>) -> bool {
        match (&mut self.plan, self.launches.first()) {
            (Plan::Steps(steps), _) => steps.admit(task),
            (Plan::Chain(_), None) => true,
            (Plan::Chain(whole), Some((first, _))) => {
                let longer = chain::extend(whole.as_ref().unwrap_or(first), task)
                    .filter(|_| self.launches.len() < chain::MAX_LENGTH);
                longer.map(|longer| *whole = Some(longer)).is_some()
            }
        }
    }

    /// The launches as one, if that is worth it.
    fn whole(&mut self) -> Option<Task<'static>> {
        match &mut self.plan {
            Plan::Chain(whole) => whole.take(),
            Plan::Steps(steps) => steps.whole(&self.queue, self.launches.iter().map(|(task, _)| task)),
        }
    }

    /// The fused launch that an earlier batch ended with, if this one has come to it and it is not built yet.
    fn due_for_build(&mut self) -> Option<Task<'static>> {
        let list = match &self.plan {
            Plan::Steps(_) if self.launches.len() == steps::MIN_LENGTH => self.whole(),
            _ => None,
        };
        let whole = if let Plan::Chain(whole) = &self.plan { whole.as_ref() } else { list.as_ref() }?;
        let (habits, target) = (&whole.body.prepared.habits, self.queue.target());
        if !habits.is_wanted.load(Relaxed)
            || device::is_built(&self.queue, whole)
            || habits.tried_on.lock().contains(&target)
        {
            return None;
        }
        habits.tried_on.lock().push(target);
        Some(Task { body: whole.body.clone(), reducing: whole.reducing.clone(), stages: SmallVec::new() })
    }
}

impl seam::Batch for Batch {
    fn flush(&self) {
        let mut state = self.0.lock();
        let Some(mut held) = state.take() else { return };
        let (whole, queue) = (held.whole(), &held.queue);
        let submit = |task: &Task<'_>| {
            task.submit(queue, Origin::Batch).unwrap_or_else(|error| {
                let mut uses = Uses::new();
                // The uses were checked when the launch was held.
                let _ = task.add_uses(&mut uses);
                queue.submit_failure(&uses, error)
            })
        };
        if let Some((first, _)) = held.launches.first() {
            first.body.prepared.habits.note_outcome(whole.is_some() || held.launches.len() >= steps::MIN_LENGTH);
        }
        whole.iter().for_each(|whole| whole.body.prepared.habits.is_wanted.store(true, Relaxed));
        let fused = whole.filter(|whole| device::is_built(queue, whole)).map(|whole| {
            let fusion = Fusion { launches: held.launches.len(), kernels: &whole.body.prepared.name };
            tracing::debug!(target: "falx::fusion", launches = fusion.launches, kernels = fusion.kernels);
            (submit(&whole), Some(fusion))
        });
        for (task, promise) in held.launches.drain(..) {
            let (event, fusion) = fused.clone().unwrap_or_else(|| (submit(&task), None));
            promise.keep(event, fusion);
        }
        // The last clone of a queue waits for its work, which must not keep others from this lock.
        drop(state);
    }
}

/// Flushes `batch` when it has been held long enough. `false` if there is no thread to do that.
fn start_timer(batch: &Arc<Batch>) -> bool {
    type Due = (Instant, Arc<Batch>);
    static TIMER: LazyLock<Option<mpsc::Sender<Due>>> = LazyLock::new(|| {
        let (sender, batches) = mpsc::channel::<Due>();
        let run = move || {
            for (due, batch) in batches {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                // If the program has dropped its queue, the wait for that queue's work must not hold up other batches.
                let queue = batch.0.lock().as_ref().map(|held| held.queue.clone());
                seam::Batch::flush(&*batch);
                if let Some(last) = queue.filter(Queue::is_last_clone) {
                    let _ = std::thread::Builder::new().spawn(move || drop(last));
                }
            }
        };
        std::thread::Builder::new().name("falx timer".into()).spawn(run).ok().map(|_| sender)
    });
    TIMER.as_ref().is_some_and(|timer| timer.send((Instant::now() + HOLD, batch.clone())).is_ok())
}

fn can_be_held(queue: &Queue, task: &Task<'_>) -> bool {
    let is_safe = |bound: &super::launch::Bound<'_>| bound.proof.open_checks() == 0 && !bound.prints();
    let settings = queue.settings();
    settings.optimize
        && !settings.profiling
        && task.body.extent.local.is_none()
        && is_safe(&task.body)
        && task.reducing.as_ref().is_none_or(|reducing| is_safe(&reducing.operation))
}

/// Submits `task`, or holds it back.
#[inline]
pub(super) fn submit(queue: &Queue, task: Task<'_>) -> Result<Event> {
    let is_step = steps::is_small(queue, &task);
    if !can_be_held(queue, &task) || !(is_step || chain::is_large(queue, &task)) {
        return task.submit(queue, Origin::Program);
    }
    let open = queue.open_batch().0.lock().upgrade();
    let task = match open {
        Some(batch) => match join(queue, &batch, task, is_step)? {
            Ok(event) => return Ok(event),
            Err(task) => task,
        },
        None => task,
    };
    if task.reducing.is_some() || !task.body.prepared.habits.may_start_batch() {
        return task.submit(queue, Origin::Program);
    }
    let plan = if is_step { Plan::Steps(steps::Steps::default()) } else { Plan::Chain(None) };
    let batch = Arc::new(Batch(Mutex::new(Some(Held { queue: queue.clone(), launches: Vec::new(), plan }))));
    if !start_timer(&batch) {
        return task.submit(queue, Origin::Program);
    }
    *queue.open_batch().0.lock() = Arc::downgrade(&batch);
    join(queue, &batch, task, is_step)?.or_else(|task| task.submit(queue, Origin::Program))
}

/// Adds `task` to `batch`, or gives it back.
fn join<'s>(queue: &Queue, batch: &Arc<Batch>, task: Task<'s>, is_step: bool) -> Result<Result<Event, Task<'s>>> {
    let fits = |held: &Held| is_step == matches!(held.plan, Plan::Steps(_));
    let hook: Arc<dyn seam::Batch> = batch.clone();
    let mut is_sound = batch.0.lock().as_ref().is_some_and(fits) && device::is_built(queue, &task);
    if is_sound {
        let mut uses = Uses::new();
        task.add_uses(&mut uses)?;
        queue.hold(&hook, &uses)?;
        // A launch on a failed buffer is skipped, and that must not spread to those fused with it.
        is_sound = uses.iter().all(|used| !used.storage.may_be_failed());
    }
    let mut state = batch.0.lock();
    let Some(held) = state.as_mut().filter(|_| is_sound).and_then(|held| held.admit(&task).then_some(held)) else {
        drop(state);
        hook.flush();
        return Ok(Err(task));
    };
    let (is_last, (event, promise)) = (task.reducing.is_some(), Event::held(&hook));
    held.launches.push((task.into_owned(), promise));
    let due = held.due_for_build();
    drop(state);
    if is_last || due.is_some() {
        hook.flush();
    }
    if let Some(Err(error)) = due.map(|whole| device::build(queue, &whole)) {
        tracing::warn!(target: "falx::fusion", %error, "a fused kernel cannot be built");
    }
    Ok(Ok(event))
}
