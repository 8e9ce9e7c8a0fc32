//! Many threads and many launches.

use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use falx::Driver;
use falx::prelude::*;
use falx::testing::{each_device, skip};

use crate::propagation::add;
use crate::wrapper::Real;

const LEN: usize = 40;

/// A buffer, and what it holds by a sequential model; `None` if it has failed.
struct Modelled {
    buffer: Buffer<u32>,
    model: Option<Vec<u32>>,
}

impl Modelled {
    fn check(&self) {
        assert_eq!(self.buffer.to_vec().ok(), self.model);
    }

    fn change(&mut self, change: impl FnOnce(&mut [u32])) {
        self.model.as_deref_mut().map(change);
    }
}

fn random_command(
    random: &mut fastrand::Rng,
    queues: &[Queue],
    from: &Modelled,
    to: &mut Modelled,
) -> falx::Result<()> {
    let queue = &queues[random.usize(..queues.len())];
    let (value, start) = (random.u32(..), random.usize(1..LEN));
    let source = from.model.clone();
    let with_source = |to: &mut Modelled, change: &dyn Fn(&[u32], &mut [u32])| match &source {
        Some(source) => to.change(|to| change(source, to)),
        None => to.model = None,
    };
    match random.u8(..46) {
        0..12 => {
            add(queue, &from.buffer, start, &mut to.buffer)?;
            with_source(to, &|from, to| to.iter_mut().for_each(|to| *to = to.wrapping_add(from[start])));
        }
        12 => {
            let event = add(queue, &from.buffer, LEN, &mut to.buffer)?;
            to.model = None;
            assert!(random.bool() || event.wait().is_err());
        }
        13..16 => {
            queue.fill(&mut to.buffer, value)?;
            to.model = Some(vec![value; LEN]);
        }
        16..19 => {
            queue.fill_range(&mut to.buffer, start.., value)?;
            to.change(|to| to[start..].fill(value));
        }
        19..22 => {
            queue.copy(&from.buffer, &mut to.buffer)?;
            to.model = from.model.clone();
        }
        22..25 => {
            queue.copy_range(&from.buffer, start.., &mut to.buffer, 0)?;
            with_source(to, &|from, to| to[..LEN - start].copy_from_slice(&from[start..]));
        }
        25..28 => {
            queue.host_task((&from.buffer, &mut to.buffer), move |(from, to)| to[start] ^= from[0])?;
            with_source(to, &|from, to| to[start] ^= from[0]);
        }
        28 | 29 => _ = queue.upload(&from.buffer)?,
        30 | 31 => _ = queue.download(&from.buffer)?.is_complete(),
        32 => {
            assert_eq!(to.buffer.write().map(|mut to| to[start] = value).is_ok(), to.model.is_some());
            to.change(|to| to[start] = value);
        }
        33 => {
            assert_eq!(to.buffer.write_from(start, &[value]).is_ok(), to.model.is_some());
            to.change(|to| to[start] = value);
        }
        34 | 35 => {
            let fresh: Vec<_> = (0..LEN).map(|_| random.u32(..)).collect();
            if random.bool() {
                to.buffer.write_from(0, &fresh)?
            } else {
                to.buffer = fresh.clone().into()
            }
            to.model = Some(fresh);
        }
        36 => assert_eq!(from.buffer.read().ok().as_deref(), from.model.as_deref()),
        37 => _ = queue.wait(),
        38..44 => {
            // Parts that start at a multiple of 32 elements can lie in the memory of the whole.
            let start = if random.bool() { 32 } else { start };
            let (front, back) = to.buffer.split_at_mut(start)?;
            add(queue, &from.buffer, 0, front)?;
            queues[random.usize(..queues.len())].fill_range(back, 1.., value)?;
            with_source(to, &|from, to| {
                to[..start].iter_mut().for_each(|to| *to = to.wrapping_add(from[0]));
                to[start + 1..].fill(value);
            });
        }
        _ => from.check(),
    }
    Ok(())
}

/// `FALX_STRESS_SECONDS` makes this go on, with new seeds, for that long on each device.
#[test]
fn eight_threads_on_several_devices_match_a_sequential_model() {
    let seconds = std::env::var("FALX_STRESS_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    each_device(|queue| {
        let mut queues = vec![Queue::on(queue.device())?, Queue::on(queue.device())?, Queue::on(&Device::host())?];
        if let Some(real) = Real::open(queue.device()) {
            // A GPU is waited for in other ways than a CPU.
            let mut wrapper = real.wrap(false, None);
            wrapper.facts.kind = falx::DeviceKind::Gpu;
            let device = wrapper.device()?;
            queues.extend([Queue::on(&device)?, Queue::on(&device)?]);
        }
        let new = |value| RwLock::new(Modelled { buffer: Buffer::from([value; LEN]), model: Some(vec![value; LEN]) });
        let buffers: Vec<_> = (0..6).map(new).collect();
        let (seeds, start) = (Mutex::new(0..), Instant::now());
        let thread = || loop {
            let mut random = fastrand::Rng::with_seed(seeds.lock().unwrap().next().unwrap());
            for _ in 0..300 {
                let from = random.usize(..buffers.len());
                let to = (from + random.usize(1..buffers.len())) % buffers.len();
                let (read, write) = (|| buffers[from].read().unwrap(), || buffers[to].write().unwrap());
                let (from, mut to) = if from < to {
                    (read(), write())
                } else {
                    let to = write();
                    (read(), to)
                };
                random_command(&mut random, &queues, &from, &mut to).unwrap();
            }
            if start.elapsed() >= Duration::from_secs(seconds) {
                break;
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(thread)));
        buffers.iter().for_each(|buffer| buffer.read().unwrap().check());
        queues.iter().for_each(|queue| _ = queue.wait());
        Ok(())
    });
}

#[test]
fn commands_without_a_wait_do_not_pile_up() {
    each_device(|queue| {
        let Some(real) = Real::open(queue.device()) else {
            return skip(queue, "the host has no driver objects to count");
        };
        let wrapper = real.wrap(false, None);
        let queue = Queue::on(&wrapper.device()?)?;
        let mut most = 0;
        for value in 0..12_000 {
            queue.fill(&mut Buffer::<u32>::zeroed(1)?, value)?;
            most = most.max(wrapper.log.live.load(std::sync::atomic::Ordering::SeqCst));
        }
        assert!(most < 5000, "{most} driver objects were alive at once");
        queue.wait()
    });
}

#[test]
fn a_range_may_have_more_than_2_to_the_32_items() {
    each_device(|queue| {
        let facts = queue.device().facts();
        let is_slow = queue.device().is_host() && cfg!(debug_assertions);
        if is_slow || matches!(facts.driver, Driver::Oclgrind | Driver::Rusticl | Driver::Pocl) {
            return skip(queue, "four billion work-items take too long");
        }
        let (items, mut last) = ((1usize << 32) + 3, Buffer::from([0u64]));
        queue.parallel_for(
            items,
            kernel!(|i| if i == items - 1 {
                last[0] = i as u64;
            }),
        )?;
        assert_eq!(last.get(0)?, (1 << 32) + 2);
        Ok(())
    });
}
