//! OpenCL C's `assert`, on both paths. Each kernel's assert fails where its input is 7.

use falx::devicelib::{Choice, Library, Mode, Path, Reason};
use falx::prelude::*;
use falx::testing::ExpectAssert;
use falx::{Error, Result};

use super::kernels::EXTREMES;
use super::{assert_refused, each_driver, module};

const SOURCE: &str = include_str!("../../kernels/asserts.cl");

/// `asserts.cl` with the module that it imports from.
fn linked(variant: &str) -> Option<Module> {
    let library = module("halves", if variant == "2.0-O0" { "2.0-O0-g" } else { "1.2-O2" })?;
    Some(Module::link([&module("asserts", variant)?, &library]).unwrap())
}

fn line_of(text: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.contains(text)).unwrap()
}

fn with_mode(queue: &Queue, mode: Mode) -> Result<Queue> {
    Queue::builder().device(queue.device()).devicelib(Choice::default().with(Library::Assert, mode)).build()
}

/// Launches a kernel over 32 work-items in groups of 16. Its input is 100, and 7 at `bad`.
fn launch(queue: &Queue, module: &Module, name: &str, bad: Option<usize>) -> Result<Buffer<i32>> {
    let input: Buffer<i32> = (0..32).map(|index| if Some(index) == bad { 7 } else { 100 }).collect();
    let (kernel, mut out) = (module.kernel(name)?, Buffer::zeroed(32)?);
    // SAFETY: both buffers have an element for each work-item.
    unsafe {
        match name {
            "in_a_loop" => queue.launch(&kernel, NdRange::new([32], [16]), (&input, &mut out, 5))?,
            _ => queue.launch(&kernel, NdRange::new([32], [16]), (&input, &mut out))?,
        };
    }
    Ok(out)
}

/// Expects the kernel to fail at work-item 21 on both paths, with this start and end to its line.
fn expect(module: &Module, name: &str, place: &str, expression: &str) {
    for path in [ExpectAssert::native(), ExpectAssert::fallback()] {
        path.run(
            |queue| launch(queue, module, name, Some(21))?.to_vec().map(drop),
            |device, line| {
                let expected =
                    format!("{place}: global id: [21,0,0], local id: [5,0,0] Assertion `{expression}` failed.");
                assert_eq!(line, expected, "on {device}");
            },
        );
    }
}

#[test]
fn both_paths_give_the_same_line() {
    for variant in EXTREMES {
        let Some(module) = linked(variant) else { return };
        expect(&module, "one", &format!("kernels/asserts.cl:{}: one", line_of("in[i] != 7")), "in[i] != 7");
        expect(&module, "through_module", "kernels/halves.cl:4: checked_half", "value != 7");
    }
}

#[test]
fn a_failure_among_barriers_hangs_nothing() {
    for variant in EXTREMES {
        let Some(module) = linked(variant) else { return };
        expect(&module, "in_a_loop", &format!("kernels/asserts.cl:{}: checked", line_of("value != 7")), "value != 7");
        each_driver(|queue| {
            let queue = with_mode(queue, Mode::Fallback)?;
            assert_eq!(launch(&queue, &module, "in_a_loop", None)?.to_vec()?, [105; 32]);
            let mut out = launch(&queue, &module, "in_a_loop", Some(3))?;
            assert!(out.accept_contents()?.is_some());
            assert_eq!(out.to_vec()?, [[0; 16], [105; 16]].concat(), "only the failing group leaves");
            Ok(())
        });
    }
}

#[test]
fn long_and_non_ascii_text_arrives() {
    let Some(module) = linked("1.2-O2") else { return };
    let text = vec!["\"größe → 大 %d\""; 100].join(" ");
    let place = format!("kernels/asserts.cl:{}: long_text", line_of("größe"));
    expect(&module, "long_text", &place, &format!("in[get_global_id(0)] != 7 && {text}"));
    ExpectAssert::fallback().run(
        |queue| launch(queue, &module, "endless_text", Some(0)).map(drop),
        |_, line| assert!(line.len() > 5000 && line.ends_with("…` failed.") && !line.contains('\u{fffd}'), "{line}"),
    );
}

#[test]
fn generic_strings_and_a_null_function_are_taken() {
    let Some(module) = module("generic_assert", "2.0-O2") else { return };
    for path in [ExpectAssert::native(), ExpectAssert::fallback()] {
        path.run(
            |queue| launch(queue, &module, "generic_strings", Some(2)).map(drop),
            |_, line| assert!(line.starts_with("generic.cpp:12: ") && line.ends_with("`in[i] != 7` failed."), "{line}"),
        );
    }
}

#[test]
fn the_second_of_three_fails_and_the_third_is_skipped() {
    let Some(module) = linked("1.2-O2") else { return };
    let three = |queue: &Queue| {
        let (increment, one) = (module.kernel("increment")?, module.kernel("one")?);
        let input = Buffer::from([0, 6, 0, 0]);
        let [mut a, mut b, mut c] = [(); 3].map(|()| Buffer::from([-1; 4]));
        // SAFETY: each buffer has an element for each work-item.
        unsafe {
            queue.launch(&increment, 4, (&input, &mut a))?;
            queue.launch(&one, 4, (&a, &mut b))?;
            queue.launch(&increment, 4, (&b, &mut c))?;
        }
        let error = c.to_vec().unwrap_err();
        assert_eq!(a.to_vec()?, [1, 7, 1, 1]);
        b.accept_contents()?;
        c.accept_contents()?;
        assert_eq!((b.to_vec()?, c.to_vec()?), (vec![2, -1, 2, 2], vec![-1; 4]), "a failed work-item has no effect");
        Err(error)
    };
    for path in [ExpectAssert::native(), ExpectAssert::fallback()] {
        path.run(three, |_, line| assert!(line.contains(": one: global id: [1,0,0]"), "{line}"));
    }
}

#[test]
fn one_queue_of_four_fails() {
    let Some(module) = linked("1.2-O2") else { return };
    let four = |queue: &Queue| {
        let outcomes = std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| {
                let module = &module;
                scope.spawn(move || {
                    let own = Queue::builder().device(queue.device()).devicelib(queue.settings().devicelib).build()?;
                    launch(&own, module, "one", (thread == 2).then_some(9))?.to_vec()
                })
            });
            threads.map(|thread| thread.join().unwrap())
        });
        let [a, b, failed, c] = outcomes;
        assert_eq!([a?, b?, c?].concat(), [101; 96]);
        failed.map(drop)
    };
    for path in [ExpectAssert::native(), ExpectAssert::fallback()] {
        path.run(four, |_, line| assert!(line.contains("global id: [9,0,0]"), "{line}"));
    }
}

#[test]
fn asserts_compile_out() {
    let Some(module) = module("asserts", "2.0-O2-NDEBUG") else { return };
    each_driver(|queue| {
        assert_eq!(launch(queue, &module, "one", Some(0))?.get(0)?, 8);
        assert_eq!(module.kernel("one")?.libraries(queue)?.path(Library::Assert), None);
        assert_refused(module.kernel("through_module")?.facts(queue), "unresolved import `checked_half`");
        Ok(())
    });
}

#[test]
fn the_extension_string_picks_the_path() {
    let Some(module) = linked("1.2-O2") else { return };
    each_driver(|queue| {
        let (queue, one) = (with_mode(queue, Mode::Auto)?, module.kernel("one")?);
        assert_eq!(launch(&queue, &module, "one", None)?.to_vec()?, [101; 32]);
        let decision = one.libraries(&queue)?.decisions()[0];
        if queue.device().facts().extensions.contains(Library::Assert.extension()) {
            assert_eq!((decision.path, decision.reason), (Path::Native, Reason::Listed));
        } else {
            assert_eq!((decision.path, decision.reason), (Path::Fallback, Reason::NotListed));
            // Level Zero has no such list, so there the driver may well resolve it.
            let forced = one.facts(&with_mode(&queue, Mode::Native)?);
            assert!(
                queue.device().plugin() != "opencl" || matches!(forced, Err(Error::NotNative { .. })),
                "{forced:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_missing_assert_or_path_is_no_pass() {
    let panics = |test: fn()| std::panic::catch_unwind(test).is_err();
    assert!(panics(|| ExpectAssert::native().required().run(|_| Ok(()), |_, _| {})));
    assert!(panics(|| ExpectAssert::fallback().run(|_| Ok(()), |_, _| {})));
}
