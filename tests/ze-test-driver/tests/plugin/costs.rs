//! Counts the driver calls and the allocations of the hot paths.

use crate::rig::{Rig, filled, launch, line};
use falx_plugin::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts this program's allocations. The driver is a library with an allocator of its own.
struct Counting;

// SAFETY: it hands every request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_launch_allocates_nothing_and_calls_only_for_what_changed() {
    Rig::each_with_kernels(|rig, context, program| {
        let (stream, mut step) = (context.stream(StreamOptions::default()).unwrap(), program.kernel("step").unwrap());
        let data = filled(context, &*stream, 0);
        let mut cost = |arguments: &[Arg<'_>], items| {
            let before = ((rig.control.calls)(), ALLOCATIONS.get());
            // SAFETY: the first launch sets both arguments, no range is over 64, and the stream is finished below.
            unsafe { launch(&*stream, &mut *step, arguments, line(items)) }.unwrap();
            ((rig.control.calls)() - before.0, ALLOCATIONS.get() - before.1)
        };
        // Without in-order lists, a barrier precedes the launch.
        let bare = if rig.in_order { 1 } else { 2 };
        assert_eq!(cost(&[Arg::Memory(&*data), Arg::Value(&[0; 4])], 64), (bare + 3, 0));
        assert_eq!(cost(&[], 64), (bare, 0));
        assert_eq!(cost(&[Arg::Memory(&*data)], 64), (bare + 1, 0));
        assert_eq!(cost(&[], 32), (bare + 1, 0), "a new group size is one call");
        stream.finish().unwrap();
    });
}

#[test]
fn events_are_pooled() {
    Rig::each(|rig| {
        let stream = rig.device.open().unwrap().stream(StreamOptions::default()).unwrap();
        for _ in 0..3 {
            let markers: Vec<_> = (0..200).map(|_| stream.mark().unwrap()).collect();
            markers.last().unwrap().wait().unwrap();
        }
        assert_eq!(["zeEventCreate", "zeEventPoolCreate"].map(rig.control.calls_of), [200, 2]);
    });
}
