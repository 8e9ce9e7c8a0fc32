//! Feeds damaged modules to the reader, the linker and the translator, none of which may panic, hang or take much
//! memory. A thousand cases run, and more until they have taken `FALX_FUZZ_SECONDS` of processor time. A case's number
//! is its seed, and `FALX_FUZZ_FIRST` is that of the first.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use falx_devicelib::{ASSERT_FAIL, Choice, Mode};
use falx_spirv::opencl_c::{Dialect, translate};
use falx_spirv::{Error, Module, SpecConstant};
use fastrand::Rng;

use crate::kernels;

const MAX_BYTES: usize = 512 << 20;

/// Refuses to hold more than [`MAX_BYTES`], which ends the process.
struct Bounded(AtomicUsize);

#[global_allocator]
static HEAP: Bounded = Bounded(AtomicUsize::new(0));

// SAFETY: every call goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.0.fetch_add(layout.size(), Relaxed) + layout.size() > MAX_BYTES {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Changes, moves, copies or drops a few instructions. Most results keep their framing, and so reach the later stages.
fn damage(rng: &mut Rng, words: &[u32]) -> Vec<u32> {
    let (header, mut rest) = words.split_at(5);
    let split = std::iter::from_fn(|| rest.split_off(..(rest.first()? >> 16) as usize).map(<[u32]>::to_vec));
    let mut insts: Vec<Vec<u32>> = split.collect();
    for _ in 0..rng.usize(1..=2) {
        let (at, other) = (rng.usize(..insts.len()), insts[rng.usize(..insts.len())].clone());
        let inst = &mut insts[at];
        let operand = rng.usize(..inst.len()).max(1).min(inst.len() - 1);
        match rng.u32(..12) {
            0 => inst[0] = other[0],
            1 => inst[0] = rng.u32(..400),
            2 | 3 => inst[operand] = inst[operand].wrapping_add_signed(rng.i32(-3..4)),
            4 | 5 => inst[operand] = other[rng.usize(..other.len())],
            6 => inst[operand] = rng.u32(..header[3]),
            7 => inst[operand] = [0, 1, 64, 1 << 20, i32::MAX as u32, u32::MAX][rng.usize(..6)],
            8 => inst.truncate(operand.max(1)),
            9 => inst.push(rng.u32(..header[3])),
            10 => drop(insts.remove(at)),
            _ => {
                let moved = insts.remove(at);
                insts.insert(rng.usize(at.saturating_sub(9)..=(at + 9).min(insts.len())), moved);
            }
        }
    }
    insts.iter_mut().for_each(|inst| inst[0] = inst[0] & 0xffff | (inst.len() as u32) << 16);
    let mut words = [header, &insts.concat()].concat();
    if rng.u32(..50) == 0 {
        let at = rng.usize(..words.len());
        words[at] = rng.u32(..);
    }
    words
}

fn exercise(rng: &mut Rng, words: &[u32], library: &Module) -> Result<(), Error> {
    let mut module = falx_spirv::link(&[&Module::from_words(words)?, library])?;
    _ = (module.kernels(), module.features());
    for constant in module.spec_constants() {
        module.specialize(SpecConstant { bits: rng.u64(..), ..constant })?;
    }
    match rng.u32(..5) {
        0 => module.join_barriers()?,
        1 => module.vote_on_asserts(ASSERT_FAIL)?,
        2 => module.prefetch_past_asserts(ASSERT_FAIL),
        _ => module.kernel_names().for_each(|name| _ = module.fields(name, rng.usize(..4))),
    }
    let choice = Choice::all(if rng.u32(..8) == 0 { Mode::Native } else { Mode::Fallback });
    let mut linked = falx_devicelib::link(&module, "", &choice)?.module;
    let source = translate(&linked, if rng.bool() { Dialect::Standard } else { Dialect::Nvidia });
    linked.derive_global_id();
    linked.limit_version((1, 0))?;
    Module::from_words(&linked.to_words())?;
    source.map(drop)
}

/// The processor time that this thread has taken, which other programs' load does not lengthen.
fn used() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[test]
fn damaged_modules_are_handled() {
    let Some(library) = kernels::get("halves", "1.2-O2").map(|bytes| Module::from_bytes(bytes).unwrap()) else {
        return;
    };
    let mut seeds = Vec::new();
    for (.., bytes) in kernels::all() {
        let module = Module::from_bytes(bytes).unwrap();
        seeds.extend(module.kernel_names().map(|name| module.only_kernel(name).unwrap().to_words()));
        seeds.push(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect());
    }
    let [seconds, first] = ["FALX_FUZZ_SECONDS", "FALX_FUZZ_FIRST"]
        .map(|name| std::env::var(name).map_or(0, |text| text.parse().unwrap()));
    let (end, mut cases) = (used() + Duration::from_secs(seconds), 0);
    let (mut translated, mut slowest) = (0, (Default::default(), 0));
    for case in (first..).take_while(|case| case - first < 1000 || used() < end) {
        cases += 1;
        let (mut rng, start) = (Rng::with_seed(case), used());
        let (seed, library) = (&seeds[rng.usize(..seeds.len())], &library);
        let outcome = std::panic::catch_unwind(move || {
            let words = damage(&mut rng, seed);
            exercise(&mut rng, &words, library)
        });
        translated += u64::from(outcome.unwrap_or_else(|_| panic!("case {case} panicked")).is_ok());
        slowest = slowest.max((used() - start, case));
    }
    println!("{cases} cases, {translated} translated; the slowest was case {} with {:?}", slowest.1, slowest.0);
    assert!(translated > cases / 20, "only {translated} of {cases} cases reached the end");
}
