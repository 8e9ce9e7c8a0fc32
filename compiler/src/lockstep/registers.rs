//! Drops a draft's needless steps and copies, and fits its registers into as small a frame as it can.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::write::{Draft, Name, Operand};
use super::{Action, LANES, Listing, Register, Step};

/// What a register is aligned to, and what lies between two, so that their vectors fall into different sets of a cache.
const LINE: usize = 64;

impl<R> Step<R> {
    fn operands(&self) -> impl Iterator<Item = &(R, crate::types::Scalar)> {
        self.args.iter().chain(&self.result)
    }
}

impl Draft {
    /// For each register, the steps from its first use to its last, and all of each loop that it must last through.
    fn spans(&self) -> Vec<Range<usize>> {
        let mut spans = vec![0..0; self.names];
        let cover = |span: &mut Range<usize>, steps: Range<usize>| {
            *span = if span.end == 0 { steps } else { span.start.min(steps.start)..span.end.max(steps.end) };
        };
        for (at, step) in self.steps.iter().enumerate() {
            step.operands().for_each(|(name, _)| cover(&mut spans[name.number], at..at + 1));
        }
        let past = self.steps.len() + 1;
        self.inputs.iter().for_each(|(_, (name, _))| cover(&mut spans[name.number], 0..past));
        self.results.iter().for_each(|(name, _)| cover(&mut spans[name.number], past - 1..past));
        for (steps, carried) in &self.loops {
            carried.iter().for_each(|name| cover(&mut spans[name.number], steps.clone()));
            for span in spans.iter_mut().filter(|span| span.start < steps.end && steps.start < span.end) {
                if span.start < steps.start || steps.end < span.end {
                    cover(span, steps.clone());
                }
            }
        }
        spans
    }

    fn retain(&mut self, is_kept: &[bool]) {
        let numbers = is_kept.iter().scan(0, |kept, &keeps| Some(std::mem::replace(kept, *kept + usize::from(keeps))));
        let numbers: Vec<_> = numbers.chain([is_kept.iter().filter(|&&keeps| keeps).count()]).collect();
        let mut is_kept = is_kept.iter();
        self.steps.retain(|_| is_kept.next() == Some(&true));
        self.steps.iter_mut().for_each(|step| step.target = numbers[step.target]);
        self.loops.iter_mut().for_each(|(steps, _)| *steps = numbers[steps.start]..numbers[steps.end]);
    }

    /// Drops the steps whose results the writer came to have no use for.
    fn prune(&mut self) {
        let (mut is_read, mut is_kept) = (vec![false; self.names], vec![true; self.steps.len()]);
        self.results.iter().for_each(|(name, _)| is_read[name.number] = true);
        for (step, is_kept) in self.steps.iter().zip(&mut is_kept).rev() {
            let is_idle = step.result.is_some_and(|(name, _)| name.is_single && !is_read[name.number]);
            *is_kept = !is_idle || matches!(step.action, Action::Atomic(..));
            step.args.iter().for_each(|(name, _)| is_read[name.number] |= *is_kept);
        }
        self.retain(&is_kept);
    }

    /// Puts what all items share before what they do not, as far as it can, so that those steps come in long runs.
    fn gather_uniform(&mut self) {
        let targets: FxHashSet<_> = self.steps.iter().filter(|step| step.may_jump()).map(|step| step.target).collect();
        let (mut first, mut stored) = (0, Vec::new());
        for at in 0..self.steps.len() {
            let step = &self.steps[at];
            let is_blocked = matches!(step.action, Action::Load(memory) if stored.contains(&memory));
            let is_uniform = step.result.is_some_and(|(name, _)| name.is_uniform);
            if targets.contains(&at) || is_uniform && is_blocked {
                (first, stored) = (at, Vec::new());
            }
            match step.action {
                _ if step.may_jump() || matches!(step.action, Action::Barrier(_)) => {
                    (first, stored) = (at + 1, Vec::new())
                }
                Action::Store(memory) | Action::Atomic(_, memory) => stored.push(memory),
                _ if is_uniform => {
                    self.steps[first..=at].rotate_right(1);
                    first += 1;
                }
                _ => {}
            }
        }
    }

    /// Drops each move for which `merged` gives a register that is to go, and the one that takes its place.
    fn merge(&mut self, merged: impl Fn(&[Step<Name>], usize, &[Range<usize>]) -> Option<[Name; 2]>) {
        let (mut spans, mut is_kept) = (self.spans(), vec![true; self.steps.len()]);
        for (at, is_kept) in is_kept.iter_mut().enumerate() {
            let step = &self.steps[at];
            let is_copy = step.action == Action::Move
                && step.operands().all(|each| each.0.is_uniform == step.args[0].0.is_uniform);
            let Some([gone, kept]) = is_copy.then(|| merged(&self.steps, at, &spans)).flatten() else { continue };
            let span = spans[gone.number].clone();
            let steps = self.steps.iter_mut().take(span.end).skip(span.start);
            let operands = steps.flat_map(|step| step.args.iter_mut().chain(&mut step.result)).chain(&mut self.results);
            operands.filter(|(name, _)| *name == gone).for_each(|(name, _)| *name = kept);
            spans[kept.number] = spans[kept.number].start.min(span.start)..spans[kept.number].end.max(span.end);
            *is_kept = false;
        }
        self.retain(&is_kept);
    }
}

/// `t = x; use t` is `use x`, if nothing writes `x` in between.
fn forward(steps: &[Step<Name>], at: usize, spans: &[Range<usize>]) -> Option<[Name; 2]> {
    let (copy, source) = (steps[at].result?.0, steps[at].args[0].0);
    let mut between = steps.iter().take(spans[copy.number].end - 1).skip(at + 1);
    let is_steady = copy.is_single && !between.any(|step| step.result.is_some_and(|(name, _)| name == source));
    is_steady.then_some([copy, source])
}

/// `t = a + b; x = t` is `x = a + b`, if nothing uses `x` in between or `t` afterwards.
fn backward(steps: &[Step<Name>], at: usize, spans: &[Range<usize>]) -> Option<[Name; 2]> {
    let (var, source) = (steps[at].result?.0, steps[at].args[0].0);
    let span = Some(&spans[source.number]).filter(|span| source.is_single && span.end == at + 1)?;
    let is_in_the_way = |step: &Step<Name>| step.may_jump() || step.operands().any(|(name, _)| *name == var);
    let is_direct = steps[span.start].result?.0 == source && !steps[span.start + 1..at].iter().any(is_in_the_way);
    is_direct.then_some([source, var])
}

/// A draft whose registers share slots.
pub(super) struct Layout {
    draft: Draft,
    /// The size of each slot's elements, and whether it is one vector.
    slots: Vec<(usize, bool)>,
    slot_of: Vec<usize>,
}

impl Layout {
    pub(super) fn of(mut draft: Draft) -> Self {
        draft.prune();
        draft.gather_uniform();
        draft.merge(forward);
        draft.merge(backward);
        let spans = draft.spans();
        draft
            .steps
            .iter_mut()
            .for_each(|step| step.needed_until = step.result.map_or(0, |(name, _)| spans[name.number].end));
        let used = draft.steps.iter().flat_map(Step::operands).chain(draft.inputs.iter().map(|(_, operand)| operand));
        let mut used: Vec<Operand> = used.chain(&draft.results).copied().collect();
        used.sort_by_key(|(name, _)| (spans[name.number].start, name.number));
        used.dedup_by_key(|(name, _)| name.number);
        let (mut slots, mut slot_of) = (Vec::new(), vec![0; draft.names]);
        // For each kind of slot, the step before which each is taken.
        let mut taken = FxHashMap::<_, Vec<(usize, usize)>>::default();
        for (name, ty) in used {
            let (kind, span) = ((ty.size(), name.is_uniform), &spans[name.number]);
            // A step may write where it reads for the last time.
            let is_born = draft.steps.get(span.start).is_some_and(|step| {
                step.result.is_some_and(|(result, _)| result == name) && step.args.iter().all(|(arg, _)| *arg != name)
            });
            let all = taken.entry(kind).or_default();
            let free = all.iter().position(|&(_, until)| until <= span.start + usize::from(is_born));
            let slot = free.map_or(slots.len(), |free| all.swap_remove(free).0);
            slots.extend(free.is_none().then_some(kind));
            all.push((slot, span.end));
            slot_of[name.number] = slot;
        }
        Self { draft, slots, slot_of }
    }

    fn sizes(&self, vectors: usize) -> impl Iterator<Item = usize> {
        let bytes = move |&(size, is_uniform): &(usize, bool)| size * LANES * if is_uniform { 1 } else { vectors + 1 };
        self.slots.iter().map(move |slot| bytes(slot).next_multiple_of(LINE))
    }

    pub(super) fn bytes(&self, vectors: usize) -> usize {
        self.sizes(vectors).sum()
    }

    pub(super) fn finish(self, vectors: usize) -> Listing {
        let offsets: Vec<_> =
            self.sizes(vectors).scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        let place = |&(name, ty): &Operand| {
            let stride = if name.is_uniform { 0 } else { ty.size() * LANES };
            (Register { offset: offsets[self.slot_of[name.number]], stride }, ty)
        };
        let step = |step: &Step<Name>| Step {
            action: step.action,
            result: step.result.as_ref().map(place),
            args: step.args.iter().map(place).collect(),
            target: step.target,
            needed_until: step.needed_until,
        };
        Listing {
            steps: self.draft.steps.iter().map(step).collect(),
            vectors,
            depths: self.draft.depths,
            frame_bytes: self.bytes(vectors),
            inputs: self.draft.inputs.iter().map(|(input, operand)| (*input, place(operand).0, operand.1)).collect(),
            results: self.draft.results.iter().map(place).collect(),
            ..Listing::default()
        }
    }
}
