//! Events, host tasks, and the order between queues.

use std::future::IntoFuture;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use falx::Error;
use falx::prelude::*;
use falx::testing::each_device;

const PATIENCE: Duration = Duration::from_secs(60);

/// Submits a task that writes `value` to the buffer's first element once the returned sender is dropped.
fn gate(queue: &Queue, buffer: &mut Buffer<u32>, value: u32) -> falx::Result<(mpsc::Sender<()>, Event)> {
    let (open, opened) = mpsc::channel();
    let event = queue.host_task(buffer, move |buffer| {
        assert_eq!(opened.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
        buffer[0] = value;
    })?;
    Ok((open, event))
}

#[test]
fn submitting_does_not_wait_for_a_host_task_and_other_queues_go_on() {
    each_device(|queue| {
        let (second, third) = (Queue::on(queue.device())?, Queue::on(queue.device())?);
        let [mut a, mut b, mut c] = [(); 3].map(|()| Buffer::from([0u32; 2]));
        let (open, task) = gate(queue, &mut a, 7)?;
        let copy = second.copy(&a, &mut b)?;
        queue.fill(&mut a, 1)?;
        third.fill(&mut c, 3)?.wait()?;
        assert!(!task.is_complete() && !copy.is_complete());
        drop(open);
        assert_eq!([a.to_vec()?, b.to_vec()?, c.to_vec()?], [[1, 1], [7, 0], [3, 3]]);
        assert!(task.is_complete() && copy.is_complete());
        Ok(())
    });
}

#[test]
fn explicit_dependencies_order_commands_that_share_no_buffer() {
    each_device(|queue| {
        let other = Queue::on(&Device::host())?;
        let (mut a, mut b) = (Buffer::from([0u32]), Buffer::from([0u32]));
        let (open, task) = gate(&other, &mut a, 1)?;
        queue.after([&task])?;
        let fill = queue.fill(&mut b, 2)?;
        std::thread::sleep(Duration::from_millis(20));
        assert!(!fill.is_complete());
        drop(open);
        fill.wait()?;
        assert!(task.is_complete());
        Ok(())
    });
}

#[test]
fn work_starts_and_ends_without_a_wait() {
    each_device(|queue| {
        let (mut buffer, (send, receive)) = (Buffer::<u32>::zeroed(1 << 18)?, mpsc::channel());
        queue.fill(&mut buffer, 4)?;
        queue.host_task(&buffer, move |buffer| send.send(buffer[1000]).unwrap())?;
        assert_eq!(receive.recv_timeout(PATIENCE), Ok(4));
        let last = queue.fill(&mut buffer, 5)?;
        while !last.is_complete() {
            std::thread::yield_now();
        }
        Ok(())
    });
}

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

#[test]
fn an_awaited_event_wakes_its_task() {
    each_device(|queue| {
        let (signal, woken) = mpsc::channel();
        let waker = Arc::new(Signal(signal)).into();
        let mut context = Context::from_waker(&waker);
        let (mut a, mut b) = (Buffer::from([0u32]), Buffer::from([0u32]));
        let (open, _) = gate(queue, &mut a, 9)?;
        let mut future = pin!(queue.copy(&a, &mut b)?.into_future());
        assert!(future.as_mut().poll(&mut context).is_pending());
        drop(open);
        woken.recv_timeout(PATIENCE).unwrap();
        assert!(matches!(future.poll(&mut context), Poll::Ready(Ok(()))));
        assert_eq!(b.to_vec()?, [9]);
        Ok(())
    });
}

#[test]
fn a_panicking_task_fails_its_event_and_what_it_writes() {
    each_device(|queue| {
        let [a, mut b, mut c] = [1u32, 2, 3].map(|value| Buffer::from([value; 2]));
        let task = queue.host_task((&a, &mut b), |(a, b)| {
            b[0] = 0;
            panic!("no good: {}", a[0]);
        })?;
        let (copy, after) = (queue.copy(&b, &mut c)?, queue.after([&task])?);
        for outcome in [task.wait(), copy.wait(), after.wait(), b.read().map(drop), c.write_from(1, &[0])] {
            assert!(matches!(outcome, Err(Error::HostTask(message)) if message == "no good: 1"));
        }
        queue.copy(&a, &mut c)?;
        assert!(b.accept_contents()?.is_some());
        assert_eq!([b.to_vec()?, c.to_vec()?], [[0, 2], [1, 1]]);
        Ok(())
    });
}

#[test]
fn a_dropped_queue_finishes_its_work() {
    each_device(|queue| {
        let (mut a, mut b) = (Buffer::from([0u32]), Buffer::from([0u32]));
        let temporary = Queue::on(queue.device())?;
        let (open, _) = gate(&temporary, &mut a, 6)?;
        temporary.copy(&a, &mut b)?;
        drop((temporary, a));
        drop(open);
        assert_eq!(b.to_vec()?, [6]);
        Ok(())
    });
}

#[test]
fn profiles_and_the_timeline_show_commands_in_order() {
    each_device(|plain| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("time \"line\".json");
        let queue = Queue::builder().device(plain.device()).timeline(&file).build()?;
        let (mut a, mut b) = (Buffer::<u32>::zeroed(1 << 18)?, Buffer::<u32>::zeroed(1 << 18)?);
        let (fill, copy) = (queue.fill(&mut a, 1)?, queue.copy(&a, &mut b)?);
        let task = queue.host_task(&b, |_| std::thread::sleep(Duration::from_millis(2)))?;
        let (fill, copy) = (fill.profile()?, copy.profile()?);
        assert!(fill.start <= fill.end && fill.start <= copy.start, "{fill:?} {copy:?}");
        assert!(task.profile()?.duration() >= Duration::from_millis(2));

        let entries: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let spans: Vec<_> = entries.iter().filter(|entry| entry["ph"] == "X").map(|entry| &entry["name"]).collect();
        assert_eq!(spans, ["fill", "copy", "host task"]);
        assert!(plain.fill(&mut a, 2)?.profile().unwrap_err().to_string().contains("profiling"));
        Ok(())
    });
}
