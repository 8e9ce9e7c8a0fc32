//! Injected failures and a lost device.

use crate::rig::{KERNELS, Rig, compile, launch, line, read};
use falx_level_zero::LevelZero;
use falx_level_zero_sys::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
use falx_plugin::*;

/// Goes from listing the devices to a result, through every kind of call.
fn job(binary: &[u8]) -> Result<[u32; 2]> {
    let context = LevelZero.devices()?.remove(0)?.open()?;
    let program = context.build(Code::Binary(binary), &BuildOptions::default())?;
    assert!(!program.binary()?.is_empty());
    let mut step = program.kernel("step")?;
    let (data, shared) = (context.allocate(MemoryKind::Buffer, 8)?, context.allocate(MemoryKind::UsmShared, 8)?);
    context.allocate(MemoryKind::Pinned, 8)?;
    let stream = context.stream(StreamOptions { profiling: true, transfers_only: false })?;
    // SAFETY: every range is inside two words, and the stream is finished before anything is dropped.
    let mut commands = || unsafe {
        let fill = stream.fill(&*data, 0, 8, &1u32.to_ne_bytes(), true)?.expect("it was marked");
        fill.wait()?;
        fill.timestamps()?;
        stream.write(&[2, 0, 0, 0], &*data, 4, Blocking::Yes, false)?;
        launch(&*stream, &mut *step, &[Arg::Memory(&*data), Arg::Value(&1u32.to_ne_bytes())], line(2))?;
        stream.copy((&*data, 0), (&*shared, 0), 8, false)?;
        read(&*stream, &*shared)
    };
    let result = commands();
    stream.finish().or_else(|error| stream.finish().and(Err(error)))?;
    result
}

#[test]
fn each_call_fails_in_turn() {
    let Some(spirv) = compile(KERNELS) else { return };
    Rig::each(|rig| {
        let program = rig.device.open().unwrap().build(Code::Spirv(&spirv), &BuildOptions::default()).unwrap();
        let binary = program.binary().unwrap();
        drop(program);
        let mut errors = 0;
        for passing in 0.. {
            (rig.control.fail_after)(passing, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY.0);
            let result = job(&binary);
            let failed = (rig.control.stop_failing)();
            assert_eq!(((rig.control.live)(), (rig.control.violations)()), (0, 0), "after failing {failed:?}");
            match result {
                // An optional query may fail with no harm.
                Ok(words) => assert_eq!(words, [4, 7], "after failing {failed:?}"),
                Err(error) => {
                    assert_eq!((Some(error.call()), error.kind()), (failed, ErrorKind::OutOfMemory));
                    errors += 1;
                }
            }
            if failed.is_none() {
                break;
            }
        }
        assert!(errors > 30, "only {errors} calls failed");
    });
}

#[test]
fn a_lost_device_is_an_error_on_every_pending_marker() {
    Rig::each(|rig| {
        let context = rig.device.open().unwrap();
        let streams = [(); 2].map(|()| context.stream(StreamOptions::default()).unwrap());
        let done = streams[0].mark().unwrap();
        done.wait().unwrap();
        (rig.control.hold)(true);
        let pending = [0, 0, 1].map(|stream| streams[stream].mark().unwrap());
        assert!(!pending[0].is_reached().unwrap());
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| pending[0].wait());
            (rig.control.lose)();
            assert_eq!(waiter.join().unwrap().unwrap_err().kind(), ErrorKind::DeviceLost);
        });
        for marker in &pending {
            assert_eq!(marker.is_reached().unwrap_err().kind(), ErrorKind::DeviceLost);
            assert_eq!(marker.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
        }
        assert_eq!(streams[1].finish().unwrap_err().kind(), ErrorKind::DeviceLost);
        assert!(done.is_reached().unwrap());
    });
}
