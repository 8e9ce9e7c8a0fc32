//! The test driver catches the mistakes that it is there to catch.

use crate::child;
use crate::rig::{Rig, filled, pairings, read};
use falx_level_zero_sys::*;
use falx_plugin::*;
use std::ptr::null_mut;

#[test]
fn misuse_is_refused_and_counted() {
    pairings(|case, environment| {
        child::run(case, environment, || {
            let Some(rig) = Rig::new() else { return };
            let (ze, context) = (Loader::load().unwrap(), rig.device.open().unwrap());
            let stream = context.stream(StreamOptions::default()).unwrap();
            (rig.control.hold)(true);
            let data = filled(&*context, &*stream, 0);
            let (raw, list, mut pool, mut event) =
                (context.native().context.0, stream.native().0, null_mut(), null_mut());
            let pool_desc = ze_event_pool_desc_t { count: 1, ..Default::default() };
            let mistyped = ze_event_desc_t { stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, ..Default::default() };
            // SAFETY: the pointers are valid, and the test driver refuses each misuse without acting on it.
            let refusals = unsafe {
                assert_eq!((ze.zeEventPoolCreate)(raw, &pool_desc, 0, null_mut(), &mut pool), ZE_RESULT_SUCCESS);
                let mistyped = (ze.zeEventCreate)(pool, &mistyped, &mut event);
                assert_eq!((ze.zeEventCreate)(pool, &Default::default(), &mut event), ZE_RESULT_SUCCESS);
                assert_eq!((ze.zeCommandListAppendBarrier)(list, event, 0, null_mut()), ZE_RESULT_SUCCESS);
                [
                    mistyped,
                    (ze.zeCommandListAppendBarrier)(list, event, 0, null_mut()),
                    (ze.zeEventHostReset)(event),
                    (ze.zeEventQueryStatus)(event),
                    (ze.zeMemFree)(raw, data.native().0),
                    (ze.zeCommandListDestroy)(list),
                    (ze.zeEventPoolDestroy)(pool),
                    (ze.zeContextDestroy)(raw),
                ]
            };
            assert!(!refusals.contains(&ZE_RESULT_SUCCESS), "{refusals:x?}");
            // A new loader's validation layer refuses a wrong `stype` before the driver sees it.
            assert!((refusals.len() - 1..=refusals.len()).contains(&(rig.control.violations)()));
        });
    });
}

#[test]
fn commands_with_no_barrier_between_them_are_reordered() {
    Rig::each(|rig| {
        let (ze, context) = (Loader::load().unwrap(), rig.device.open().unwrap());
        let stream = context.stream(StreamOptions::default()).unwrap();
        let data = context.allocate(MemoryKind::Buffer, 4).unwrap();
        let (list, to) = (stream.native().0, data.native().0);
        (rig.control.hold)(true);
        for value in [1u32, 2] {
            let value = (&raw const value).cast();
            // SAFETY: the range is the allocation, which lives until the stream is finished.
            let result =
                unsafe { (ze.zeCommandListAppendMemoryFill)(list, to, value, 4, 4, null_mut(), 0, null_mut()) };
            assert_eq!(result, ZE_RESULT_SUCCESS);
        }
        (rig.control.hold)(false);
        stream.finish().unwrap();
        assert_eq!(read(&*stream, &*data).unwrap(), [if rig.in_order { 2 } else { 1 }]);
    });
}

#[test]
fn the_host_cannot_read_device_memory() {
    Rig::each(|rig| {
        let context = rig.device.open().unwrap();
        let (_reader, writer) = std::io::pipe().unwrap();
        // The system reports EFAULT where a direct read would end the process.
        let readable = |kind| {
            let memory = context.allocate(kind, 1).unwrap();
            // SAFETY: `write` only reads, and checks the address itself.
            unsafe { libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), memory.native().0, 1) == 1 }
        };
        assert_eq!(
            [MemoryKind::Buffer, MemoryKind::UsmDevice, MemoryKind::UsmHost].map(readable),
            [false, false, true]
        );
    });
}
