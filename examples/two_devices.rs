//! One job split over two devices, by their speed: `cargo run --release --example two_devices`.
//!
//! The job is to find the number below four million whose Collatz sequence is the longest.

use std::time::Instant;

use falx::prelude::*;

/// The steps from `n` to 1.
#[device]
fn collatz(mut n: u64) -> u32 {
    let mut steps = 0;
    while n > 1 {
        n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

/// Starts to fill `steps` for the numbers from `first` on, and returns without waiting.
fn start(queue: &Queue, first: usize, steps: &mut Buffer<u32>) -> falx::Result<Event> {
    queue.parallel_for(steps.len(), kernel!(|i| steps[i] = collatz((first + i) as u64)))
}

/// The numbers that a device gets through in a second, by a short trial.
fn speed(queue: &Queue) -> falx::Result<f64> {
    let mut sample = Buffer::zeroed(1 << 18)?;
    start(queue, 0, &mut sample)?.wait()?; // The first launch builds the kernel.
    let clock = Instant::now();
    start(queue, 0, &mut sample)?.wait()?;
    Ok(sample.len() as f64 / clock.elapsed().as_secs_f64())
}

/// The number below `n` with the most steps, and those steps. The first queue takes the numbers below `split`.
fn longest([first, second]: &[Queue; 2], n: usize, split: usize) -> falx::Result<(usize, u32)> {
    // Two queues that wrote one buffer would take turns. On its two parts they run at once.
    let mut steps = Buffer::zeroed(n)?;
    let mut rest = steps.split_off(split)?;
    start(first, 0, &mut steps)?;
    start(second, split, &mut rest)?;
    steps.append(&mut rest)?; // This waits for both.
    Ok(steps.read()?.iter().copied().enumerate().max_by_key(|&(_, steps)| steps).unwrap_or_default())
}

fn main() -> falx::Result<()> {
    // The two best devices. The host stands in for one that is missing.
    let mut devices = Device::all()?.into_iter();
    let mut next = || Queue::on(&devices.next().unwrap_or_else(Device::host));
    let queues = [next()?, next()?];

    let (n, speeds) = (4_000_000, [speed(&queues[0])?, speed(&queues[1])?]);
    let split = (n as f64 * speeds[0] / (speeds[0] + speeds[1])) as usize;
    println!("0..{split} on {}\n{split}..{n} on {}", queues[0].device(), queues[1].device());

    let clock = Instant::now();
    let (number, steps) = longest(&queues, n, split)?;
    println!("{number} takes {steps} steps; found in {:.1?}", clock.elapsed());
    Ok(())
}

#[test]
fn the_record_below_ten_thousand_is_found_in_either_part() {
    falx::testing::each_device(|queue| {
        let queues = [queue.clone(), Queue::on(&Device::host())?];
        for split in [0, 6171, 6172, 10_000] {
            assert_eq!(longest(&queues, 10_000, split)?, (6171, 261));
        }
        Ok(())
    });
}
