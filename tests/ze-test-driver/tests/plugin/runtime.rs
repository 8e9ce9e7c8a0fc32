//! The runtime on top of the plugin.

use crate::child;
use crate::rig::{Rig, compile, pairings};
use falx::devicelib::{Choice, Library, Mode};
use falx::prelude::*;
use falx::{DeviceFilter, Discovery};
use falx_level_zero::LevelZero;

/// A queue on a device of its own, which frees everything when it is dropped.
fn queue() -> Queue {
    Queue::on(&Discovery::from_plugin(&LevelZero).devices[0]).unwrap()
}

/// A precompiled kernel, because what is built for a `kernel!` stays until the process ends.
const HALVE: &str = "#include <falx.h>
kernel void halve(global uint *values) {
    size_t i = get_global_id(0);
    assert(values[i] % 2 == 0);
    values[i] /= 2;
}";

fn halver(spirv: &[u32]) -> impl Fn(&Queue, &mut Buffer<u32>) -> falx::Result<Event> {
    let kernel = falx::Module::from_spirv(bytemuck::cast_slice(spirv)).unwrap().kernel("halve").unwrap();
    // SAFETY: the kernel touches only the element at its global id.
    move |queue, values| unsafe { queue.launch(&kernel, values.len(), (values,)) }
}

#[test]
fn the_fallback_assert_survives_intels_compiler_and_nothing_leaks() {
    let Some(spirv) = compile(HALVE) else { return };
    Rig::each(|_| {
        let halve = halver(&spirv);
        let (queue, mut values) = (queue(), Buffer::from(vec![4, 6]));
        halve(&queue, &mut values).unwrap();
        assert_eq!(values.to_vec().unwrap(), [2, 3]);
        let error = halve(&queue, &mut values).unwrap().wait().unwrap_err();
        assert_eq!(error.failure().unwrap().global_id, [1, 0, 0]);
    });
}

#[test]
fn the_driver_reports_what_the_runtime_has_not_released_at_the_end() {
    pairings(|pairing, environment| {
        for leaks in [false, true] {
            let output = child::output(&format!("{pairing}, {leaks}"), environment, || {
                let Some(_rig) = Rig::new() else { return };
                for round in 1..=2 {
                    let queue = Queue::builder().filter("level_zero".parse().unwrap()).build().unwrap();
                    let mut values = Buffer::from([1u32]);
                    queue.parallel_for(1, kernel!(|i| values[i] += round)).unwrap();
                    assert_eq!(values.get(0).unwrap(), 1 + round);
                    drop(queue);
                    let is_leaked = leaks && round == 2;
                    if is_leaked {
                        std::mem::forget(values)
                    } else {
                        drop(values)
                    }
                    assert_eq!(falx::testing::release_devices(), usize::from(is_leaked));
                }
            });
            let Some(output) = output else { continue };
            let stderr = String::from_utf8_lossy(&output.stderr);
            if let Some(reason) = stderr.lines().find_map(|line| line.strip_prefix("skipped: ")) {
                return child::skip(reason);
            }
            let report = stderr.lines().find(|line| line.starts_with("ze-test-driver: violation: alive at the end"));
            assert!(output.status.success() && report.is_some() == leaks, "{pairing}: {stderr}");
            assert!(report.is_none_or(|report| report.contains("Allocation")), "{stderr}");
        }
    });
}

#[test]
fn native_leaves_the_assert_to_the_driver() {
    let Some(spirv) = compile(HALVE) else { return };
    pairings(|case, environment| {
        let output = child::output(case, environment, || {
            let Some(_rig) = Rig::new() else { return };
            let choice = Choice::default().with(Library::Assert, Mode::Native);
            let queue = Queue::builder().filter("level_zero".parse().unwrap()).devicelib(choice).build().unwrap();
            if let Err(error) = halver(&spirv)(&queue, &mut Buffer::from(vec![1])).and_then(|event| event.wait()) {
                assert!(error.failure().is_none(), "the fallback was linked");
                child::skip("the OpenCL driver under the test driver has no native assert");
            }
        });
        let Some(output) = output else { return };
        let stderr = String::from_utf8_lossy(&output.stderr);
        match stderr.lines().find_map(|line| line.strip_prefix("skipped: ")) {
            Some(reason) => child::skip(reason),
            None => assert!(stderr.contains("Assertion `values[i] % 2 == 0` failed."), "{stderr}"),
        }
    });
}

#[test]
fn a_gpu_that_two_plugins_list_is_chosen_once_by_level_zero() {
    pairings(|case, environment| {
        child::run(case, environment, || {
            let Some(rig) = Rig::new() else { return };
            let Some(uuid) = rig.device.facts().uuid else { return child::skip("the OpenCL device has no UUID") };
            let found = Discovery::new(DeviceFilter::default());
            let plugins = |devices: &[Device]| -> Vec<_> {
                devices.iter().filter(|device| device.facts().uuid == Some(uuid)).map(Device::plugin).collect()
            };
            assert_eq!(plugins(&found.devices), ["level_zero", "opencl"]);
            assert_eq!(plugins(&found.distinct()), ["level_zero"]);
            assert_eq!(Queue::new().unwrap().device().plugin(), "level_zero");
        });
    });
}

#[test]
fn a_lost_device_fails_every_pending_event_and_its_buffer() {
    let Some(spirv) = compile(HALVE) else { return };
    Rig::each(|rig| {
        let halve = halver(&spirv);
        let (queue, mut buffers) = (queue(), [(); 3].map(|()| Buffer::from(vec![8; 4])));
        buffers.iter_mut().for_each(|buffer| halve(&queue, buffer).unwrap().wait().unwrap());
        (rig.control.hold)(true);
        let events = buffers.each_mut().map(|buffer| halve(&queue, buffer).unwrap());
        (rig.control.lose)();
        for (event, buffer) in events.iter().zip(&buffers) {
            assert!(event.wait().unwrap_err().to_string().contains("ZE_RESULT_ERROR_DEVICE_LOST"));
            assert!(buffer.to_vec().is_err());
        }
    });
}
