//! How a kernel's failure reaches buffers, later launches, waits and stderr.

use falx::prelude::*;
use falx::testing::{devices, each_device};

use crate::child;

/// Adds `from[index]` to each element of `to`, and fails if there is no such element.
pub fn add(queue: &Queue, from: &Buffer<u32>, index: usize, to: &mut Buffer<u32>) -> falx::Result<Event> {
    queue.parallel_for(to.len(), kernel!(|i| to[i] = to[i].wrapping_add(from[index])))
}

fn buffers<const N: usize>() -> [Buffer<u32>; N] {
    [(); N].map(|()| Buffer::from([1; 4]))
}

#[track_caller]
fn assert_index<T>(outcome: falx::Result<T>, index: usize) {
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.ends_with(&format!("the len is 4 but the index is {index}")), "{message}");
}

#[test]
fn launches_on_failed_buffers_are_skipped_and_others_run() {
    each_device(|queue| {
        let other = Queue::on(&Device::host())?;
        let [good, mut failed, mut second, mut third, mut elsewhere, mut apart] = buffers();
        let first = add(queue, &good, 9, &mut failed)?;
        let skipped = [add(queue, &failed, 0, &mut second)?, add(queue, &second, 0, &mut third)?];
        add(&other, &third, 0, &mut elsewhere)?;
        add(queue, &good, 0, &mut apart)?.wait()?;
        skipped.iter().chain([&first]).for_each(|event| assert_index(event.wait(), 9));
        for buffer in [&mut second, &mut third, &mut elsewhere] {
            assert_index(buffer.read(), 9);
            buffer.accept_contents()?;
            assert_eq!(buffer.to_vec()?, [1; 4]);
        }
        assert_eq!((good.to_vec()?, apart.to_vec()?), (vec![1; 4], vec![2; 4]));
        other.wait()
    });
}

#[test]
fn only_replacing_the_whole_buffer_clears_its_failure() {
    each_device(|queue| {
        let [good, mut buffer] = buffers();
        type Replace<'a> = &'a dyn Fn(&mut Buffer<u32>) -> falx::Result<()>;
        let replacements: [Replace<'_>; 3] =
            [&|buffer| queue.fill(buffer, 1).map(drop), &|buffer| queue.copy(&good, buffer).map(drop), &|buffer| {
                buffer.write_from(0, &[1; 4])
            }];
        for replace in replacements {
            add(queue, &good, 5, &mut buffer)?;
            queue.fill_range(&mut buffer, 1.., 0)?;
            add(queue, &good, 0, &mut buffer)?;
            assert_index(buffer.to_vec(), 5);
            replace(&mut buffer)?;
            add(queue, &good, 0, &mut buffer)?;
            assert_eq!(buffer.to_vec()?, [2; 4]);
        }
        Ok(())
    });
}

#[test]
fn a_failed_copy_does_not_spoil_what_replaced_it() {
    each_device(|queue| {
        let [good, mut failed, mut buffer] = buffers();
        add(queue, &good, 5, &mut failed)?;
        queue.copy(&failed, &mut buffer)?;
        queue.fill(&mut buffer, 3)?;
        assert_eq!(buffer.to_vec()?, [3; 4]);
        assert_index(queue.wait(), 5);
        Ok(())
    });
}

#[test]
fn a_queue_reports_its_earliest_unseen_failure_once() {
    each_device(|queue| {
        let [good, mut a, mut b, mut c] = buffers();
        add(queue, &good, 5, &mut a)?;
        add(queue, &good, 6, &mut b)?;
        add(queue, &b, 0, &mut a)?;
        assert_index(queue.wait(), 5);
        assert_index(a.read(), 5);
        assert_index(b.read(), 6);
        queue.wait()?;
        add(queue, &b, 0, &mut c)?;
        assert_index(queue.wait(), 6);
        Ok(())
    });
}

#[test]
fn status_slots_are_reused_without_false_failures() {
    each_device(|queue| {
        let [mut ones, mut sum, mut failed] = buffers();
        let indices = Buffer::from([0u32; 4]);
        assert_index(add(queue, &ones, 4, &mut failed)?.wait(), 4);
        queue.fill(&mut ones, 1)?;
        for _ in 0..600 {
            queue.parallel_for(4, kernel!(|i| sum[i] += ones[indices[i] as usize]))?;
        }
        assert_eq!(sum.to_vec()?, [601; 4]);
        Ok(())
    });
}

#[test]
fn a_failure_that_nobody_saw_is_logged_even_if_the_process_just_exits() {
    for device in devices() {
        let filter = format!("{}:{}", device.plugin(), device.index());
        let output = child::output(&filter, &[("FALX_DEVICE", filter.as_ref())], || {
            let (queue, [good, mut seen, mut dropped, mut kept]) = (Queue::new().unwrap(), buffers());
            assert_index(add(&queue, &good, 5, &mut seen).unwrap().wait(), 5);
            add(&Queue::new().unwrap(), &good, 6, &mut dropped).unwrap();
            drop(dropped);
            add(&queue, &good, 7, &mut kept).unwrap();
            std::process::exit(0);
        });
        let Some(output) = output else { continue };
        let stderr = String::from_utf8_lossy(&output.stderr);
        let logged = [5, 6, 7].map(|index| stderr.matches(&format!("the index is {index}")).count());
        assert!(output.status.success() && logged == [0, 1, 1], "{device}: {}\n{stderr}", output.status);
    }
}
