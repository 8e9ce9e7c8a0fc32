//! A listing's machine code, on a processor that can run it.

use falx_compiler::lockstep::avx512::{Assembly, MAX_POSITIONS, MEMORY_WORDS, assemble};
use falx_compiler::lockstep::{LANES, Listing};
use memmap2::{Mmap, MmapMut};

use super::frame::{Frame, Span};

const _: () = assert!(size_of::<Span>() == size_of::<usize>() * MEMORY_WORDS);

pub(super) struct Native {
    pages: Mmap,
    entries: Vec<Option<usize>>,
}

impl Native {
    /// `None` without AVX-512, or where the system forbids making code.
    pub(super) fn new(listing: &Listing) -> Option<Self> {
        let Assembly { bytes, entries } = crate::kernel::host::cpu::has_avx512().then(|| assemble(listing))?;
        let mut pages = MmapMut::map_anon(bytes.len()).ok()?;
        pages.copy_from_slice(&bytes);
        Some(Self { pages: pages.make_exec().ok()?, entries })
    }

    /// Runs from a step for as long as there is code, and gives the next step; `None` if this one has no code.
    #[inline]
    pub(super) fn run(&self, step: usize, frame: &mut Frame) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        type Function = unsafe extern "sysv64" fn(*mut u8, usize, usize, *const Span, *const u8) -> usize;
        #[cfg(not(target_arch = "x86_64"))]
        type Function = unsafe fn(*mut u8, usize, usize, *const Span, *const u8) -> usize;

        let (start, end) = (frame.focus.start * LANES, frame.focus.end * LANES);
        // SAFETY: a function of this type starts there, the frame is made for its listing, and the processor can run it.
        let outcome = unsafe {
            let function = std::mem::transmute::<*const u8, Function>(self.pages.as_ptr().add(self.entries[step]?));
            function(frame.registers.0, start, end, frame.memories.as_ptr(), self.pages.as_ptr())
        };
        let (step, position) = (outcome / MAX_POSITIONS, outcome % MAX_POSITIONS);
        if position == 0 {
            return Some(step);
        }
        (frame.failed, frame.focus.start) = (Some(step), position / LANES);
        Some(usize::MAX)
    }
}
