//! A buffer lent out as disjoint parts.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use falx::prelude::*;
use falx::testing::{each_device, skip};
use falx::{Error, Usm};

use crate::propagation::add;
use crate::wrapper::Real;

/// So many elements are a multiple of every driver's alignment.
const ALIGNED: usize = 1024;

fn counting(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

fn increase(queue: &Queue, buffer: &mut Buffer<u32>, by: u32) -> falx::Result<Event> {
    add(queue, &Buffer::from([by]), 0, buffer)
}

#[test]
fn threads_write_chunks_on_several_devices() {
    each_device(|queue| {
        let mut queues = vec![queue.clone(), Queue::on(queue.device())?, Queue::on(&Device::host())?];
        if let Some(real) = Real::open(queue.device()) {
            queues.push(Queue::on(&real.wrap(false, None).device()?)?);
        }
        let len = 4 * ALIGNED + 7;
        let usm = [Usm::Device, Usm::Host, Usm::Shared].map(|kind| Buffer::usm(queue, kind, len).ok());
        for mut buffer in
            [Buffer::zeroed(len)?, Buffer::pinned(queue, len)?].into_iter().chain(usm.into_iter().flatten())
        {
            let mut expected = vec![0; len];
            for (round, chunk) in [ALIGNED, 999, ALIGNED, 3 * ALIGNED, 3001, len].into_iter().enumerate() {
                std::thread::scope(|scope| {
                    let queues = queues.iter().cycle().skip(round);
                    for ((part, queue), by) in buffer.chunks_mut(chunk).unwrap().iter_mut().zip(queues).zip(1..) {
                        scope.spawn(move || increase(queue, part, by).unwrap());
                    }
                });
                increase(&queues[round % queues.len()], &mut buffer, 100)?;
                expected.iter_mut().enumerate().for_each(|(index, value)| *value += 101 + (index / chunk) as u32);
            }
            assert_eq!(buffer.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn splitting_and_joining_do_not_block_and_one_part_does_not_wait_for_another() {
    each_device(|queue| {
        let (other, mut buffer) = (Queue::on(queue.device())?, Buffer::from([0u32; 3]));
        let [(open_whole, whole_opened), (open_front, front_opened)] = [(); 2].map(|()| mpsc::channel::<()>());
        queue.host_task(&mut buffer, move |all| all.fill(whole_opened.recv().map_or(0, |()| 1)))?;
        let (front, back) = buffer.split_at_mut(1)?;
        let task = queue.host_task(front, move |front| front[0] += front_opened.recv().map_or(0, |()| 10))?;
        let on_back = increase(&other, back, 5)?;
        let on_whole = increase(&other, &mut buffer, 100)?;
        assert!(!on_back.is_complete());
        open_whole.send(()).unwrap();
        on_back.wait()?;
        assert!(!task.is_complete() && !on_whole.is_complete());
        open_front.send(()).unwrap();
        assert_eq!(buffer.to_vec()?, [111, 106, 106]);
        Ok(())
    });
}

#[test]
fn data_on_a_device_stays_there_and_aligned_parts_are_not_copied() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host makes no plugin calls") };
        let wrapper = real.wrap(false, None);
        let (queue, mut buffer) = (Queue::on(&wrapper.device()?)?, Buffer::from(counting(4 * ALIGNED)));
        let mut expected = counting(4 * ALIGNED);
        queue.upload(&buffer)?.wait()?;
        for (mid, copies) in [(2 * ALIGNED, 0), (2 * ALIGNED + 1, 2)] {
            wrapper.log.take();
            let (front, back) = buffer.split_at_mut(mid)?;
            queue.fill_range(&mut front.chunks_mut(ALIGNED)?[1], 1.., mid as u32)?;
            queue.fill(back, 7)?;
            queue.fill_range(&mut buffer, ..1, 8)?.wait()?;
            let calls = wrapper.log.take();
            let count = |name| calls.iter().filter(|call| **call == name).count();
            assert_eq!(["read", "write", "copy"].map(count), [0, 0, copies], "{calls:?}");
            expected[ALIGNED + 1..2 * ALIGNED].fill(mid as u32);
            expected[mid..].fill(7);
        }
        expected[0] = 8;
        assert_eq!(buffer.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn a_buffer_that_is_dropped_while_split_is_freed() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else {
            return skip(queue, "the host has no driver objects to count");
        };
        let wrapper = real.wrap(false, None);
        let (queue, mut buffer) = (Queue::on(&wrapper.device()?)?, Buffer::<u32>::zeroed(2 * ALIGNED)?);
        let (live, start) = (wrapper.log.live.load(SeqCst), Instant::now());
        queue.fill(&mut buffer, 1)?;
        buffer.chunks_mut(ALIGNED)?;
        drop(buffer);
        queue.wait()?;
        while wrapper.log.live.load(SeqCst) > live {
            assert!(start.elapsed() < Duration::from_secs(120), "the buffer leaks");
            queue.device().trim();
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    });
}

#[test]
fn parts_lie_in_the_hosts_memory_of_the_whole() {
    each_device(|queue| {
        let mut buffer = Buffer::from(counting(5));
        let start = buffer.read()?.as_ptr();
        let (front, back) = buffer.split_at_mut(3)?;
        add(queue, front, 2, back)?;
        assert_eq!(back.read()?.as_ptr(), start.wrapping_add(3));
        assert_eq!((&*buffer.read()?, buffer.read()?.as_ptr()), (&[0, 1, 2, 5, 6][..], start));
        Ok(())
    });
}

#[test]
fn a_buffer_too_large_for_the_device_is_worked_on_in_chunks() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else { return skip(queue, "the host has no such limit") };
        let mut wrapper = real.wrap(false, None);
        wrapper.facts.max_allocation = 1000;
        let (queue, mut buffer) = (Queue::on(&wrapper.device()?)?, Buffer::<u8>::zeroed(2500)?);
        buffer.chunks_mut(1000)?.iter_mut().try_for_each(|part| queue.fill(part, 3).map(drop))?;
        assert_eq!(buffer.to_vec()?, [3; 2500]);
        Ok(())
    });
}

#[test]
fn a_failed_part_fails_the_whole_and_no_other_part() {
    each_device(|queue| {
        let (short, mut buffer) = (Buffer::from([1u32]), Buffer::from(counting(4)));
        let (front, back) = buffer.split_at_mut(2)?;
        add(queue, &short, 1, front)?;
        increase(queue, back, 10)?;
        assert_eq!(back.to_vec()?, [12, 13]);
        assert!(buffer.to_vec().unwrap_err().failure().is_some());

        assert!(buffer.chunks_mut(3)?.iter().all(|part| part.to_vec().is_err()));
        assert!(buffer.accept_contents()?.is_some());
        assert_eq!(buffer.to_vec()?, [0, 1, 12, 13]);

        assert!(add(queue, &short, 1, &mut buffer)?.wait().is_err());
        buffer.chunks_mut(3)?.iter_mut().try_for_each(|part| queue.fill(part, 5).map(drop))?;
        assert_eq!(buffer.to_vec()?, [5; 4]);
        Ok(())
    });
}

#[test]
fn a_part_that_is_moved_out_no_longer_shares_memory_with_the_whole() {
    each_device(|queue| {
        let mut buffer = Buffer::<u32>::zeroed(3 * ALIGNED)?;
        increase(queue, &mut buffer, 1)?;
        let parts = buffer.chunks_mut(ALIGNED)?;
        increase(queue, &mut parts[0], 1)?;
        parts.swap(0, 1);
        let mut taken = std::mem::replace(&mut parts[2], vec![3; ALIGNED].into());
        let before = taken.read()?;
        increase(queue, &mut buffer, 10)?;
        assert_eq!(buffer.to_vec()?, [[11; ALIGNED], [12; ALIGNED], [13; ALIGNED]].concat());
        assert_eq!(*before, [1; ALIGNED]);

        buffer.split_at_mut(2)?.0.split_off(1)?;
        assert!(buffer.read().unwrap_err().to_string().contains("resized"));
        assert!(buffer.accept_contents().is_err());
        drop(buffer);
        increase(queue, &mut taken, 1)?;
        assert_eq!(taken.to_vec()?, [2; ALIGNED]);
        Ok(())
    });
}

#[test]
fn empty_parts_work_and_bad_ones_are_refused() {
    each_device(|queue| {
        let (mut empty, mut buffer) = (Buffer::<u32>::zeroed(0)?, Buffer::from(counting(2)));
        assert!(empty.chunks_mut(1)?.is_empty() && empty.to_vec()?.is_empty());
        assert!(matches!(buffer.split_at_mut(3), Err(Error::OutOfRange { .. })) && buffer.chunks_mut(0).is_err());
        for mid in [0, 2] {
            increase(queue, &mut buffer, 1)?;
            let (front, back) = buffer.split_at_mut(mid)?;
            increase(queue, front, 1)?;
            increase(queue, back, 1)?;
            assert_eq!(front.to_vec()?.len() + back.to_vec()?.len(), 2);
        }
        assert_eq!(buffer.chunks_mut(usize::MAX)?[0].to_vec()?, [4, 5]);
        Ok(())
    });
}

#[test]
fn a_long_chain_of_splits_behind_a_task_ends() {
    let (queue, mut buffer) = (Queue::on(&Device::host()).unwrap(), Buffer::from(counting(3)));
    let (open, opened) = mpsc::channel::<()>();
    queue.host_task(&mut buffer, move |all| all[0] = opened.recv().map_or(7, |()| 0)).unwrap();
    (0..3000).for_each(|round| _ = buffer.split_at_mut(round % 3).unwrap());
    drop(open);
    assert_eq!(buffer.to_vec().unwrap(), [7, 1, 2]);
}

#[test]
#[cfg(target_os = "linux")]
fn splits_behind_a_busy_queue_start_no_threads() {
    crate::child::run("threads", &[], || {
        let (queue, mut buffer) = (Queue::on(&Device::host()).unwrap(), Buffer::from(counting(3)));
        let (open, opened) = mpsc::channel::<()>();
        queue.host_task(&mut buffer, move |_| _ = opened.recv()).unwrap();
        for round in 0..300 {
            let mut temporary = Buffer::from(counting(3));
            queue.copy(&buffer, &mut temporary).unwrap();
            queue.fill(temporary.split_at_mut(1).unwrap().1, round).unwrap();
            queue.fill(buffer.split_at_mut(1).unwrap().1, round).unwrap();
            queue.fill(buffer.split_at_mut(2).unwrap().1, 5).unwrap();
        }
        let threads = std::fs::read_dir("/proc/self/task").unwrap().count();
        drop(open);
        assert!(threads < 10, "{threads} threads");
        assert_eq!(buffer.to_vec().unwrap(), [0, 299, 5]);
    });
}
