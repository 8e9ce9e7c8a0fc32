//! What the plugin does when nothing fails.

use crate::rig::{Rig, compile, filled, launch, line, read};
use falx_plugin::*;
use std::sync::Mutex;

#[test]
fn facts_are_the_drivers() {
    Rig::each(|rig| {
        let facts = rig.device.facts();
        let new = facts.api_version == Version::new(1, 10);
        assert_eq!((facts.name.as_str(), facts.kind, facts.vendor_id), ("falx test GPU", DeviceKind::Gpu, 0x8086));
        assert_eq!((facts.max_group_size, facts.local_memory, facts.max_allocation), (1024, 64 << 10, 8 << 30));
        assert_eq!(facts.spirv_versions.last(), Some(&Version::new(1, if new { 4 } else { 2 })));
        assert_eq!(facts.f32.atomics.contains(FloatAtomics::GLOBAL_ADD), new);
        assert!(facts.f32.config.contains(FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT));
        assert!(facts.f64.is_some() && facts.f16.is_none() && facts.images.is_none() && facts.usm.is_all());
        assert_eq!((rig.control.calls_of)("zeInitDrivers") > 0, rig.in_order);
    });
}

#[test]
fn commands_run_in_order() {
    Rig::each_with_kernels(|_, context, program| {
        let (stream, mut step) = (context.stream(StreamOptions::default()).unwrap(), program.kernel("step").unwrap());
        let (data, copy) = (filled(context, &*stream, 1), filled(context, &*stream, 0));
        // SAFETY: every range is inside 64 words, and the read waits for all before anything is dropped.
        unsafe {
            stream.write(&[7, 0, 0, 0], &*data, 4, Blocking::No, false).unwrap();
            for add in 0..4u32 {
                launch(&*stream, &mut *step, &[Arg::Memory(&*data), Arg::Value(&add.to_ne_bytes())], line(64)).unwrap();
            }
            stream.copy((&*data, 0), (&*copy, 4), 8, false).unwrap();
        }
        assert_eq!(read(&*stream, &*copy).unwrap(), [0, 81 + 18, 7 * 81 + 18, 0]);
    });
}

#[test]
fn the_host_reaches_host_and_shared_memory_and_a_copy_engine_moves_it() {
    Rig::each(|rig| {
        let context = rig.device.open().unwrap();
        let stream = context.stream(StreamOptions { transfers_only: true, profiling: false }).unwrap();
        assert!(context.allocate(MemoryKind::UsmDevice, 1).unwrap().host_pointer().is_none());
        for kind in [MemoryKind::Pinned, MemoryKind::UsmHost, MemoryKind::UsmShared] {
            let memory = context.allocate(kind, 4).unwrap();
            let pointer = memory.host_pointer().unwrap().cast::<u32>();
            assert!(pointer.addr().get().is_multiple_of(64));
            // SAFETY: the allocation holds one aligned word, and no command is using it.
            unsafe { pointer.write(99) };
            assert_eq!(read(&*stream, &*memory).unwrap(), [99]);
        }
    });
}

#[test]
fn local_memory_and_sub_group_queries_agree_with_the_kernel() {
    Rig::each_with_kernels(|_, context, program| {
        let stream = context.stream(StreamOptions::default()).unwrap();
        let (mut sub_groups, mut reverse) = (program.kernel("sub_groups").unwrap(), program.kernel("reverse").unwrap());
        let data = filled(context, &*stream, 0);
        // SAFETY: the kernels stay inside 64 words and their tile, and the read waits for them.
        unsafe {
            launch(&*stream, &mut *sub_groups, &[Arg::Memory(&*data)], line(128)).unwrap();
            let groups_of_three = Grid { group: Some([3, 1, 1]), ..line(6) };
            launch(&*stream, &mut *reverse, &[Arg::Memory(&*data), Arg::Local(12)], groups_of_three).unwrap();
        }
        let [group, count, size] = read(&*stream, &*data).unwrap().map(|word| word as usize);
        assert_eq!(sub_groups.facts().unwrap().required_group_size, Some([group, 1, 1]));
        assert_eq!(sub_groups.sub_group_shape(&[group]).unwrap(), SubGroupShape { size, count });
        assert_eq!(sub_groups.group_size_for_sub_groups(count).unwrap(), Some(64));
        assert_eq!(sub_groups.group_size_for_sub_groups(1025).unwrap(), None);
    });
}

#[test]
fn a_native_binary_reaches_past_4_gb() {
    Rig::each_with_kernels(|_, context, program| {
        let reloaded = context.build(Code::Binary(&program.binary().unwrap()), &BuildOptions::default()).unwrap();
        let mut poke = reloaded.kernel("poke").unwrap();
        drop(reloaded);
        let stream = context.stream(StreamOptions::default()).unwrap();
        for kind in [MemoryKind::Buffer, MemoryKind::UsmHost, MemoryKind::UsmShared] {
            let (huge, at, mut byte) = (context.allocate(kind, 5 << 30).unwrap(), (5usize << 30) - 1, [0]);
            // SAFETY: `at` is the allocation's last byte, and the read blocks.
            unsafe {
                launch(&*stream, &mut *poke, &[Arg::Memory(&*huge), Arg::Value(&at.to_ne_bytes()), Arg::Null], line(1))
                    .unwrap();
                stream.read(&*huge, at, &mut byte, Blocking::Yes, false).unwrap();
            }
            assert_eq!(byte, [42]);
        }
    });
}

#[test]
fn bad_programs_are_build_errors_with_the_log() {
    let Some(importing) = compile("int elsewhere(int); kernel void k(global int *a) { *a = elsewhere(*a); }") else {
        return;
    };
    Rig::each(|rig| {
        let context = rig.device.open().unwrap();
        let error = |code| context.build(code, &BuildOptions::default()).err().unwrap();
        let (unresolved, cut) = (error(Code::Spirv(&importing)), error(Code::Spirv(&importing[..3])));
        assert!(unresolved.kind() == ErrorKind::Build && unresolved.detail().contains("elsewhere"), "{unresolved}");
        assert!(cut.kind() == ErrorKind::Build && cut.detail().contains("invalid SPIR-V"), "{cut}");
        assert_eq!(error(Code::Binary(b"stale")).status(), "ZE_RESULT_ERROR_INVALID_NATIVE_BINARY");
        assert_eq!(error(Code::OpenClC("")).kind(), ErrorKind::Unsupported);
    });
}

#[test]
fn timestamps_go_on_across_the_wrap_of_the_counter() {
    Rig::each(|rig| {
        let context = rig.device.open().unwrap();
        let stream = context.stream(StreamOptions { profiling: true, transfers_only: false }).unwrap();
        let data = filled(&*context, &*stream, 0);
        let timed_fill = |ticks| {
            stream.finish().unwrap();
            (rig.control.set_clock)(ticks);
            // SAFETY: the range is inside the allocation, and the fill is waited for.
            let marker = unsafe { stream.fill(&*data, 0, 4, &[0], true) }.unwrap().unwrap();
            marker.wait().unwrap();
            marker.timestamps().unwrap()
        };
        let minute = 60 * 19_200_000;
        let (before, after) = (timed_fill((1 << 36) - minute), timed_fill((1 << 36) + minute));
        assert!(before.start < before.end && after.start < after.end);
        assert!((110.0..130.0).contains(&((after.start - before.start) as f64 / 1e9)), "{before:?} {after:?}");
    });
}

#[test]
fn threads_share_one_kernel_and_one_stream() {
    Rig::each_with_kernels(|_, context, program| {
        let (stream, step) =
            (context.stream(StreamOptions::default()).unwrap(), Mutex::new(program.kernel("step").unwrap()));
        std::thread::scope(|scope| {
            for add in 0..4u32 {
                let (stream, step) = (&*stream, &step);
                scope.spawn(move || {
                    let (data, mut expected) = (filled(context, stream, 0), 0u32);
                    for round in 1..=30 {
                        let arguments = [Arg::Memory(&*data), Arg::Value(&add.to_ne_bytes())];
                        // SAFETY: the range is inside 64 words, and the read waits for the launch.
                        unsafe { launch(stream, &mut **step.lock().unwrap(), &arguments, line(round)) }.unwrap();
                        expected = expected.wrapping_mul(3).wrapping_add(add);
                        assert_eq!(read(stream, &*data).unwrap(), [expected]);
                    }
                });
            }
        });
    });
}
