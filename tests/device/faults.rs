//! Failing each plugin call in turn, and counting the calls that a launch makes.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use falx::prelude::*;
use falx::testing::{each_device, skip};
use falx::{Error, Limit};

use crate::wrapper::{Call, Real, Wrapper};

/// A buffer, and what it holds if every command that was accepted has run.
struct Modelled(Buffer<u32>, Vec<u32>);

fn gather(queue: &Queue, from: &Buffer<u32>, to: &mut Buffer<u32>) -> falx::Result<Event> {
    queue.parallel_for(to.len(), kernel!(|i| to[i] = from[from[i] as usize]))
}

/// Goes on after each error, and returns them all. Whatever reads back as good must be right.
fn scenario(device: &Device) -> Vec<Error> {
    let mut errors = Vec::new();
    let start =
        Queue::builder().device(device).cache(false).build().and_then(|queue| Ok((Buffer::pinned(&queue, 4)?, queue)));
    let (pinned, queue) = match start {
        Ok(start) => start,
        Err(error) => return vec![error],
    };
    let mut accepted = |outcome: falx::Result<()>| outcome.map_err(|error| errors.push(error)).is_ok();
    let [mut a, mut b, mut c] =
        [pinned, Buffer::zeroed(4).unwrap(), Buffer::from([0; 4])].map(|new| Modelled(new, vec![0; 4]));

    if accepted(a.0.write_from(0, &[1, 2, 3, 0])) {
        a.1 = vec![1, 2, 3, 0];
    }
    accepted(queue.upload(&a.0).map(drop));
    let first = gather(&queue, &a.0, &mut b.0);
    if accepted(first.clone().map(drop)) {
        b.1 = a.1.iter().map(|&index| a.1[index as usize]).collect();
    }
    if accepted(queue.fill_range(&mut b.0, 3.., 2).map(drop)) {
        b.1[3] = 2;
    }
    if accepted(queue.copy(&b.0, &mut c.0).map(drop)) {
        c.1 = b.1.clone();
    }
    let (front, back) = c.0.split_at_mut(1).unwrap();
    if accepted(queue.copy_range(front, .., back, 1).map(drop)) {
        c.1[2] = c.1[0];
    }
    accepted(queue.download(&c.0).map(drop));
    if accepted(queue.host_task(&mut b.0, |b| b.reverse()).map(drop)) {
        b.1.reverse();
    }
    if accepted(a.0.write_from(0, &[3])) {
        a.1[0] = 3;
    }
    for Modelled(buffer, expected) in [&a, &b, &c] {
        accepted(buffer.to_vec().map(|read| assert_eq!(read, *expected)));
    }

    let (bad, mut spoilt) = (Buffer::from([9; 4]), Buffer::from([0; 4]));
    let failure = gather(&queue, &bad, &mut spoilt).and_then(|event| event.wait()).unwrap_err();
    accepted(if failure.failure().is_some() { Ok(()) } else { Err(failure) });
    accepted(first.and_then(|event| event.wait()));
    accepted(queue.wait());
    errors
}

/// Runs the scenario with one call failing, and tells whether it got as far as that call.
fn fail_one_call(wrapper: &Wrapper, (call, index): Call) -> bool {
    let device = wrapper.device();
    let errors = device.as_ref().map_or_else(|error| vec![error.clone()], scenario);
    let is_reached = wrapper.log.take().iter().filter(|made| **made == call).count() > index;
    let names_it = |error: &Error| error.to_string() == format!("{call} failed: INJECTED");
    let follows = |error: &Error| is_reached && (names_it(error) || matches!(error, Error::ContentsLost));
    // A wait is not missed if another thread's wait has seen the same commands end.
    let may_pass = !is_reached || matches!(call, "wait" | "is_reached" | "finish" | "mark" | "flush" | "read");
    assert!(errors.iter().all(follows) && (may_pass || errors.iter().any(names_it)), "{call} {index}: {errors:?}");
    // The device keeps one stream for blocking transfers. Helper threads let go of the rest as they end.
    let start = Instant::now();
    while wrapper.log.live.load(SeqCst) > 1 {
        assert!(start.elapsed() < Duration::from_secs(30), "failing {call} {index} leaks");
        device.iter().for_each(Device::trim);
        std::thread::sleep(Duration::from_millis(1));
    }
    is_reached
}

#[test]
fn each_failed_plugin_call_is_an_error_that_names_it() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host makes no plugin calls") };
        let failures = |in_place, call| {
            (0..).take_while(|&index| fail_one_call(&real.wrap(in_place, Some((call, index))), (call, index))).count()
        };
        let shares_memory = queue.device().shares_host_memory()?;
        let always = "devices open stream allocate part build kernel facts set_arg launch write read copy fill flush";
        for call in always.split(' ').chain(["import", "mark", "wait", "is_reached", "finish"]) {
            assert!(failures(false, call) > 0 || !always.contains(call), "the scenario does not call `{call}`");
            if shares_memory {
                failures(true, call);
            }
        }
        Ok(())
    });
}

#[test]
fn failed_calls_for_the_cache_and_the_profile_cost_no_result() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host makes no plugin calls") };
        let cache = tempfile::tempdir().unwrap();
        // The first run stores nothing, the second does, and the third loads.
        for call in ["binary", "timestamps", "load"] {
            let wrapper = real.wrap(true, Some((call, 0)));
            let queue = Queue::builder()
                .device(&wrapper.device()?)
                .profiling(true)
                .cache(true)
                .cache_dir(cache.path())
                .build()?;
            let mut to = Buffer::from([0; 2]);
            let profile = gather(&queue, &Buffer::from([1, 0]), &mut to)?.profile();
            assert_eq!(to.to_vec()?, [0, 1]);
            assert!(wrapper.log.take().contains(&call), "`{call}` was not called");
            let expected = (call == "timestamps").then(|| "timestamps failed: INJECTED".to_owned());
            assert_eq!(profile.err().map(|error| error.to_string()), expected);
        }
        Ok(())
    });
}

#[test]
fn a_repeated_launch_makes_no_call_but_the_launch() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host makes no plugin calls") };
        let wrapper = real.wrap(false, None);
        let queue = Queue::builder().device(&wrapper.device()?).optimize(true).build()?;
        let mut buffer = Buffer::<u32>::zeroed(64)?;
        for round in 0..3 {
            wrapper.log.take();
            queue.parallel_for(64, kernel!(|i| buffer[i] = 1))?.wait()?;
            let calls = wrapper.log.take();
            assert!(
                round == 0 || !calls.iter().any(|call| ["set_arg", "write", "allocate"].contains(call)),
                "{calls:?}"
            );
        }
        drop(buffer);
        queue.fill(&mut Buffer::<u32>::zeroed(64)?, 1)?.wait()?;
        assert!(!wrapper.log.take().contains(&"allocate"), "the dropped buffer's memory is reused");
        Ok(())
    });
}

#[test]
fn a_launch_past_a_limit_never_reaches_the_driver() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host makes no plugin calls") };
        let mut wrapper = real.wrap(true, None);
        wrapper.facts.max_allocation = 1000;
        let queue = Queue::on(&wrapper.device()?)?;
        let (from, mut to) = (Buffer::from([0; 251]), Buffer::from([7; 4]));
        for outcome in [gather(&queue, &from, &mut to), queue.copy_range(&from, ..1, &mut to, 0)] {
            assert!(matches!(outcome, Err(Error::Limit { limit: Limit::Allocation, value: 1004, max: 1000 })));
        }
        assert!(!wrapper.log.take().iter().any(|call| ["launch", "copy"].contains(call)));
        assert_eq!(to.to_vec()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn cached_programs_are_loaded_and_damaged_ones_are_rebuilt() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host builds nothing") };
        let folder = tempfile::tempdir().unwrap();
        let (cache, dump) = (folder.path().join("cache"), folder.path().join("dump"));
        let builds = |cache: &std::path::Path| -> falx::Result<Vec<_>> {
            let wrapper = real.wrap(true, None);
            let queue = Queue::builder().device(&wrapper.device()?).cache(true).cache_dir(cache).dump(&dump).build()?;
            let mut to = Buffer::from([0; 2]);
            gather(&queue, &Buffer::from([1, 0]), &mut to)?;
            assert_eq!(to.to_vec()?, [0, 1]);
            assert_eq!(std::fs::read_dir(&dump).unwrap().count(), 1);
            std::fs::remove_dir_all(&dump).unwrap();
            Ok(wrapper.log.take().into_iter().filter(|call| ["build", "load"].contains(call)).collect())
        };
        assert_eq!((builds(&cache)?, builds(&cache)?), (vec!["build"], vec!["load"]));
        let entry = std::fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
        std::fs::File::options().write(true).open(&entry).unwrap().set_len(100).unwrap();
        assert_eq!((builds(&cache)?, builds(&cache)?), (vec!["build"], vec!["load"]));
        assert_eq!(builds(&entry.join("not a folder"))?, ["build"]);
        Ok(())
    });
}
