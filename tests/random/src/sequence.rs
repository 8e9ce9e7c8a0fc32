//! Runs a sequence of launches beside a model of it, again and again with other lengths and scalars.
#![allow(dead_code, unused_imports, unused_macros, reason = "a small set may leave some out")]

use std::fmt::Debug;

use falx::Reduced;
use falx::prelude::*;
use fastrand::Rng;

use crate::Tally;
use crate::oracle::catch;

/// What a buffer or a total should be. It is in error with the lines of the launches that may have caused that.
type Expected<T> = Result<T, Vec<u32>>;

/// A value on the device, and its model.
pub(crate) struct Twin<D, M> {
    pub device: D,
    pub model: Expected<M>,
}

/// Runs the launches in plain loops, and then on the device with no pause between them, so that they may be fused.
macro_rules! launches {
    ($run:ident, $({ $($launch:tt)* })*) => {
        for _ in 0..$run.repeats {
            $($crate::sequence::launches!(@model $($launch)*);)*
        }
        for _ in 0..$run.repeats {
            $($crate::sequence::launches!(@device $run, $($launch)*);)*
        }
    };
    (@model $n:expr, [$($read:ident),*], mut $written:ident, |$i:ident| $body:expr) => {{
        use $crate::sequence::Atomics;
        let outcome = $crate::sequence::model([$($read.causes(),)* $written.causes()].concat(), || {
            let ($($read,)* $written,) = ($($read.model.as_ref().unwrap(),)* $written.model.as_mut().unwrap(),);
            (0..$n).for_each(|$i: usize| $body);
        });
        outcome.unwrap_or_else(|causes| $written.model = Err(causes));
    }};
    (@device $run:ident, $n:expr, [$($read:ident),*], mut $written:ident, |$i:ident| $body:expr) => {{
        let ($($read,)* $written,) = ($(&$read.device,)* &mut $written.device,);
        $run.events.push($run.queue.parallel_for($n, falx::kernel!(|$i| $body))?);
    }};
    (@model $n:expr, [$($read:ident),*], $total:ident = $operation:ident($identity:expr, $combine:expr), |$i:ident| $body:expr) => {
        $total.model = $crate::sequence::model([$($read.causes(),)* Vec::new()].concat(), || {
            let ($($read,)*) = ($($read.model.as_ref().unwrap(),)*);
            (0..$n).map(|$i: usize| $body).fold($identity, $combine)
        })
    };
    (@device $run:ident, $n:expr, [$($read:ident),*], $total:ident = $operation:ident($identity:expr, $combine:expr), |$i:ident| $body:expr) => {{
        $(let $read = &$read.device;)*
        $total.device = $run.queue.reduce($n, falx::$operation, falx::kernel!(|$i| $body))?;
        $run.events.push($total.device.event().clone());
    }};
}
pub(crate) use launches;

impl<D, M> Twin<D, M> {
    pub(crate) fn causes(&self) -> Vec<u32> {
        self.model.as_ref().err().cloned().unwrap_or_default()
    }
}

/// A launch is skipped if something that it uses has failed.
pub(crate) fn model<T>(mut causes: Vec<u32>, plain: impl FnOnce() -> T) -> Expected<T> {
    causes.sort_unstable();
    causes.dedup();
    if causes.is_empty() { catch(plain).map_err(|panic| panic.line.into_iter().collect()) } else { Err(causes) }
}

/// What a kernel's `atomic` does, for one thread.
pub(crate) trait Atomics {
    fn atomic(&mut self, index: usize) -> Element<'_>;
}

impl Atomics for Vec<u32> {
    #[track_caller]
    fn atomic(&mut self, index: usize) -> Element<'_> {
        Element(&mut self[index])
    }
}

pub(crate) struct Element<'a>(&'a mut u32);

macro_rules! updates {
    ($($name:ident: $combine:expr),*) => {
        impl Element<'_> {
            $(pub(crate) fn $name(self, value: u32) { *self.0 = $combine(*self.0, value); })*
        }
    };
}

updates! {
    fetch_add: u32::wrapping_add, fetch_sub: u32::wrapping_sub, fetch_min: u32::min, fetch_max: u32::max,
    fetch_and: std::ops::BitAnd::bitand, fetch_or: std::ops::BitOr::bitor, fetch_xor: std::ops::BitXor::bitxor
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalars {
    /// The number of items.
    pub n: usize,
    /// An offset.
    pub k: usize,
    /// A factor.
    pub s: u32,
    /// The item that fails an assert, if there is such an item.
    pub limit: usize,
}

pub(crate) struct Run<'a> {
    pub queue: &'a Queue,
    pub scalars: Scalars,
    /// How often the whole sequence runs.
    pub repeats: usize,
    pub events: Vec<Event>,
    rng: &'a mut Rng,
    tally: &'a mut Tally,
    /// Whether some buffers are one element too short.
    is_tight: bool,
}

impl Run<'_> {
    /// A buffer that is just long enough for all of `needs`, or a little longer, or just too short.
    pub(crate) fn buffer<T: DeviceCopy + From<u8>>(&mut self, needs: &[usize]) -> Twin<Buffer<T>, Vec<T>> {
        let need = needs.iter().copied().max().unwrap_or(0);
        let len = match self.rng.u32(..3) {
            0 if self.is_tight => need.saturating_sub(1),
            1 => need + self.rng.usize(..20),
            _ => need,
        };
        let mut bytes = vec![0; len];
        self.rng.fill(&mut bytes);
        let contents: Vec<_> = bytes.into_iter().map(T::from).collect();
        Twin { device: Buffer::from(contents.clone()), model: Ok(contents) }
    }

    /// A total for a reduction to replace.
    pub(crate) fn total(&self) -> falx::Result<Twin<Reduced<u64>, u64>> {
        Ok(Twin { device: self.queue.reduce(0, Sum, kernel!(|_| 0))?, model: Ok(0) })
    }

    pub(crate) fn compare<T: DeviceCopy + PartialOrd + Debug>(&mut self, name: &str, twin: &Twin<Buffer<T>, Vec<T>>) {
        self.judge(name, twin.device.to_vec(), twin.model.as_deref());
    }

    pub(crate) fn compare_total(&mut self, name: &str, twin: &Twin<Reduced<u64>, u64>) {
        self.judge(name, twin.device.get().map(|total| vec![total]), twin.model.as_ref().map(std::slice::from_ref));
    }

    fn judge<T: PartialOrd + Debug>(
        &mut self,
        name: &str,
        found: falx::Result<Vec<T>>,
        expected: Result<&[T], &Vec<u32>>,
    ) {
        self.tally.values += expected.map_or(0, <[T]>::len);
        self.tally.failures += usize::from(expected.is_err());
        let is_nan = |x: &T| x.partial_cmp(x).is_none();
        let fault = match (found, expected) {
            (Ok(found), Ok(expected)) => (0..expected.len())
                .find(|&k| found[k] != expected[k] && !(is_nan(&found[k]) && is_nan(&expected[k])))
                .map(|k| format!("has {:?} at {k}, not {:?}", found[k], expected[k])),
            (Err(error), Err(lines)) if error.failure().is_some_and(|failure| lines.contains(&failure.line)) => None,
            (found, expected) => Some(format!("failed with {:?}, not at lines {:?}", found.err(), expected.err())),
        };
        self.tally.faults.extend(fault.map(|fault| format!("with {:?}, `{name}` {fault}", self.scalars)));
    }
}

/// Large launches come first, so that the builds which rely on their proofs are there when the lengths change.
const SIZES: [usize; 16] =
    [100_003, 100_003, 65_536, 100_003, 4099, 70_001, 1000, 1000, 257, 64, 64, 7, 40, 2, 1, 99_999];

pub(crate) fn rounds(
    queue: &Queue,
    tally: &mut Tally,
    sequence: fn(&mut Run<'_>) -> falx::Result<()>,
) -> falx::Result<()> {
    let mut rng = Rng::with_seed(tally.sequences as u64);
    // A simulator would take minutes over the large sizes.
    let divisor = if queue.device().name().contains("Oclgrind") { 1000 } else { 1 };
    tally.sequences += 1;
    for (round, n) in SIZES.map(|n| n.div_ceil(divisor)).into_iter().enumerate() {
        let limit = if round > 2 && rng.u32(..4) == 0 { n - 1 } else { n };
        let scalars = Scalars { n, k: rng.usize(..[3, 40][round % 2]), s: rng.u32(..1000), limit };
        // Launches are fused only when they come again, and small ones only when there are many.
        let repeats = if n > 1000 { [4, 2][usize::from(round > 0)] } else { 12 };
        let is_tight = round % 2 == 1 && round > 1;
        let mut run = Run { queue, scalars, repeats, events: Vec::new(), rng: &mut rng, tally, is_tight };
        sequence(&mut run)?;
        run.tally.fused += run.events.iter().filter(|event| event.fusion().is_some()).count();
        // The buffers have shown the first failures. The repeated ones are looked at here.
        run.events.iter().for_each(|event| drop(event.wait()));
    }
    Ok(())
}
