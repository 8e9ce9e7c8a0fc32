//! Maps the machine code of a listing's stretches, on a processor that can run it.

use std::ops::Range;

use falx_compiler::lockstep::Listing;

use super::frame::Code;

/// The steps of each stretch, and the code that stands for them. There is none where the system forbids making code.
#[cfg(target_arch = "x86_64")]
pub(super) fn stretches(listing: &Listing) -> Option<Vec<(Range<usize>, Code)>> {
    use falx_compiler::lockstep::LANES;
    use falx_compiler::lockstep::avx512::{Assembly, MAX_POSITIONS, MEMORY_WORDS, assemble};

    use super::frame::{Frame, Span};

    type Function = unsafe extern "sysv64" fn(*mut u8, usize, usize, *const Span, *const u8) -> usize;
    const _: () = assert!(size_of::<Span>() == 8 * MEMORY_WORDS);

    let Assembly { bytes, stretches } = crate::kernel::host::cpu::has_avx512().then(|| assemble(listing))?;
    let mut pages = memmap2::MmapMut::map_anon(bytes.len()).ok()?;
    pages.copy_from_slice(&bytes);
    let pages = std::sync::Arc::new(pages.make_exec().ok()?);
    let code = |start: usize| -> Code {
        // SAFETY: a function of this type starts there, and the closure keeps its pages.
        let (function, pages) = (unsafe { std::mem::transmute::<*const u8, Function>(&pages[start]) }, pages.clone());
        Box::new(move |frame: &mut Frame| {
            let Range { start, end } = frame.focus;
            // SAFETY: the frame is made for this listing, and the processor has AVX-512.
            let failure = unsafe {
                function(frame.registers.0, start * LANES, end * LANES, frame.memories.as_ptr(), pages.as_ptr())
            };
            if failure != 0 {
                (frame.failed, frame.focus.start) =
                    (Some(failure / MAX_POSITIONS - 1), failure % MAX_POSITIONS / LANES);
            }
            failure != 0
        })
    };
    Some(stretches.into_iter().map(|(steps, start)| (steps, code(start))).collect())
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn stretches(_: &Listing) -> Option<Vec<(Range<usize>, Code)>> {
    None
}
