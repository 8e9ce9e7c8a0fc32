//! The failures of Rust kernels: their text, their place, both paths of an assert, and printing.

use std::hint::black_box;

use falx::devicelib::{Choice, Library, Mode, Path};
use falx::prelude::*;
use falx::testing::{ExpectAssert, devices, each_device, each_device_with, skip};
use falx::{Error, Failure, FailureKind};

use crate::child;

fn with_fallback(test: impl FnMut(&Queue) -> falx::Result<()>) {
    each_device_with(|builder| builder.devicelib(Choice::all(Mode::Fallback)), test);
}

fn failure_of(launch: falx::Result<Event>) -> Failure {
    let error = launch.and_then(|event| event.wait()).unwrap_err();
    error.failure().unwrap_or_else(|| panic!("{error}")).clone()
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Fault {
    Lost { depth: f32 },
}

const FIRST_LINE: u32 = line!() + 7;

/// Fails in the way numbered `way`, on the line that is so many after `FIRST_LINE`.
#[device]
#[allow(clippy::unit_arg, clippy::unnecessary_literal_unwrap, reason = "the forms are under test")]
fn fail(way: usize, x: i32, data: &[i32]) -> i32 {
    match way {
        0 => data[x as usize],
        1 => data[x as usize..].len() as i32,
        2 => data[..=x as usize].len() as i32,
        3 => data[2..(x - 6) as usize].len() as i32,
        4 => x / (x - 7),
        5 => (i32::MIN + 7 - x) % (6 - x),
        6 => panic!("größe {x:>+5} {:#x} {:.2?} {} {{}}", x * 3, (0.125f32, Some(true)), "text"),
        7 => unreachable!(),
        8 => data.get(9).copied().unwrap(),
        9 => Err::<i32, _>(Fault::Lost { depth: x as f32 }).expect(if x > 0 { "deep" } else { "shallow" }),
        10 => u8::try_from(x * 100).unwrap().into(),
        11 => x.clamp(9, x),
        12 => drop_unit(assert!(x < 7)),
        13 => drop_unit(assert_eq!([x, 1], [data[0], 1], "at {way}")),
        14 => drop_unit(assert_ne!(x, 7)),
        _ => todo!("way {}", way),
    }
}

#[device]
fn drop_unit(_: ()) -> i32 {
    0
}

#[test]
fn each_failure_has_rusts_text_and_its_own_line() {
    use FailureKind::*;
    let kinds =
        [[Index; 4], [DivisionByZero, Overflow, Panic, Panic], [Panic; 4], [Assert, Assert, Assert, Panic]].concat();
    with_fallback(|queue| {
        let data = Buffer::from([1, 2, 3]);
        for (way, &kind) in kinds.iter().enumerate() {
            let mut out = Buffer::<i32>::zeroed(24)?;
            let found = failure_of(queue.parallel_for(
                [2, 3, 4],
                kernel!(|[z, y, x]| {
                    // A loop before the failure, where PoCL adds barriers of its own.
                    let i = (0..data.len()).fold((z * 3 + y) * 4 + x, |i, k| i + data[k] as usize) - 6;
                    out[i] = if i == 19 { fail(way, 7, &data) } else { 0 };
                }),
            ));
            let panic = std::panic::catch_unwind(|| fail(black_box(way), 7, &[1, 2, 3])).unwrap_err();
            let text = panic
                .downcast_ref::<String>()
                .cloned()
                .or_else(|| panic.downcast_ref::<&str>().map(|text| text.to_string()));
            let text = if way == 12 { String::new() } else { text.unwrap() };
            assert_eq!(
                (found.kind, found.message, found.line, found.global_id),
                (kind, text, FIRST_LINE + way as u32, [1, 1, 3])
            );
            assert!(found.file == file!() && found.function.ends_with("failures::fail"), "{}", found.function);
        }
        Ok(())
    });
}

#[test]
fn overflow_checks_follow_debug_assertions() {
    with_fallback(|queue| {
        let mut values = Buffer::from([250u8, 3]);
        let outcome = queue.parallel_for(2, kernel!(|i| values[i] += 10)).and_then(|_| values.to_vec());
        match outcome {
            Ok(values) => assert_eq!((cfg!(debug_assertions), values), (false, vec![4, 13])),
            Err(error) => assert!(
                cfg!(debug_assertions) && error.to_string().ends_with("attempt to add with overflow"),
                "{error}"
            ),
        }
        let outcome = queue.parallel_for(2, kernel!(|i| debug_assert!(i > 5)))?.wait();
        assert_eq!(outcome.is_err(), cfg!(debug_assertions));
        Ok(())
    });
}

const ASSERT_LINE: u32 = line!() + 9;

/// Three launches, of which the second fails if `bad` is among the indices.
fn three_in_a_row(queue: &Queue, bad: u32) -> falx::Result<Buffer<u32>> {
    let (mut größe, mut out) = (Buffer::<u32>::zeroed(40)?, Buffer::<u32>::zeroed(40)?);
    queue.parallel_for(40, kernel!(|i| größe[i] = i as u32))?;
    queue.parallel_for(
        [5, 8],
        kernel!(|[y, x]| {
            assert!(größe[y * 8 + x] != bad, "é {bad}");
            out[y * 8 + x] = 1
        }),
    )?;
    queue.parallel_for(40, kernel!(|i| out[i] += 1))?;
    Ok(out)
}

#[test]
fn both_assert_paths_give_the_same_line() {
    let start = format!("{}:{ASSERT_LINE}: device::failures::three_in_a_row: global id: [3,5,0], local id: [", file!());
    for (path, message) in [(ExpectAssert::native(), ""), (ExpectAssert::fallback().required(), " é 29")] {
        path.run(
            |queue| three_in_a_row(queue, 29).map(drop),
            |_, line| {
                let end = format!("] Assertion `größe[y * 8 + x] != bad` failed.{message}");
                assert!(line.starts_with(&start) && line.ends_with(&end), "{line}");
            },
        );
    }
}

#[test]
fn one_of_four_threads_fails_alone() {
    for device in devices() {
        let run = |thread: u32| {
            let queue = Queue::builder().device(&device).devicelib(Choice::all(Mode::Fallback)).build()?;
            three_in_a_row(&queue, if thread == 2 { 7 } else { 99 })?.get(39)
        };
        let outcomes = std::thread::scope(|scope| {
            [0, 1, 2, 3].map(|k| scope.spawn(move || run(k))).map(|thread| thread.join().unwrap())
        });
        assert_eq!(outcomes.map(Result::ok), [Some(2), Some(2), None, Some(2)], "{device}");
    }
}

#[test]
fn the_path_follows_the_extension_unless_it_is_chosen() {
    let values = Buffer::from([1u32]);
    let positive = kernel!(|i: usize| assert!(values[i] > 0));
    each_device(|queue| {
        let (device, libraries) = (queue.device(), queue.explain(1, &positive)?.libraries);
        if device.is_host() {
            return skip(queue, "the host links no library");
        }
        let is_listed = device.facts().extensions.contains(Library::Assert.extension());
        assert_eq!(libraries.path(Library::Assert), Some(if is_listed { Path::Native } else { Path::Fallback }));
        let forced =
            |mode| Queue::builder().device(device).devicelib(Choice::default().with(Library::Assert, mode)).build();
        assert_eq!(
            forced(Mode::Fallback)?.explain(1, &positive)?.libraries.path(Library::Assert),
            Some(Path::Fallback)
        );
        match forced(Mode::Native)?.explain(1, &positive) {
            Ok(explanation) => assert!(is_listed || device.plugin() == "level_zero", "{explanation}"),
            Err(error) => assert!(!is_listed && matches!(error, Error::NotNative { .. }), "{error}"),
        }
        Ok(())
    });
}

#[test]
fn kernels_print_and_failures_do_not() {
    for device in devices() {
        let filter = format!("{}:{}", device.plugin(), device.index());
        let output = child::output(&filter, &[("FALX_DEVICE", filter.as_ref())], || {
            let (queue, values, width) = (Queue::new().unwrap(), Buffer::from([1.5f32, -2.0]), 6);
            let print = kernel!(|i: usize| {
                println!("%d {i}: {:width$.2} {:?}", values[i], [i as u8; 2]);
                eprint!("to stderr {}", 10 / i);
            });
            assert!(queue.parallel_for(2, print).unwrap().wait().is_err());
        });
        let Some(output) = output else { continue };
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success() && stdout.contains("%d 0:   1.50 [0, 0]\n"), "{device}: {stdout}{stderr}");
        assert!(!stderr.contains("panicked") && !stderr.contains("divide"), "{device}: {stderr}");
    }
}
