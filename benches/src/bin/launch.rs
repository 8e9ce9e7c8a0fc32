//! The cost of one small launch against the raw OpenCL call, the memory that a million launches take, and the
//! processor time that a long wait takes.

use falx::prelude::*;
use falx_benches::meter::{median, micros, peak_megabytes, processor_micros};
use falx_benches::raw::Raw;

const ITEMS: usize = 256;
const LAUNCHES: usize = 2000;
const ROUNDS: usize = 21;
const SOURCE: &str = "kernel void step(global uint *a) { a[get_global_id(0)] ^= (uint)get_global_id(0); }";

/// The time of one launch in microseconds, with a wait after each so many.
fn per_launch(
    between_waits: usize,
    mut launch: impl FnMut() -> falx::Result<()>,
    wait: impl Fn() -> falx::Result<()>,
) -> falx::Result<f64> {
    let burst = |_| (0..between_waits).try_for_each(|_| launch()).and_then(|()| wait());
    Ok(micros(|| (0..LAUNCHES / between_waits).try_for_each(burst))? / LAUNCHES as f64)
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    let mut a = Buffer::<u32>::zeroed(ITEMS)?;
    let mut launch = || queue.parallel_for(ITEMS, kernel!(|i| a[i] ^= i as u32)).map(drop);
    let raw = Raw::beside(&queue).map(|raw| (raw.kernel(SOURCE, c"step", &[raw.buffer(4 * ITEMS)]), raw));

    println!("{}\nway,falx_us,raw_us,raw_with_flush_us,extra_us", queue.device());
    for (way, between_waits) in [("launch", LAUNCHES), ("launch and wait", 1)] {
        let mut times: [Vec<f64>; 3] = Default::default();
        for _ in 0..ROUNDS {
            times[0].push(per_launch(between_waits, &mut launch, || queue.wait())?);
            let Some((kernel, raw)) = &raw else { continue };
            for flush in [false, true] {
                let launch = || {
                    // SAFETY: the buffer has an element for each work-item.
                    unsafe { raw.launch(*kernel, ITEMS) };
                    if flush {
                        raw.flush();
                    }
                    Ok(())
                };
                times[1 + usize::from(flush)]
                    .push(per_launch(between_waits, launch, || Ok(()).map(|()| raw.finish()))?);
            }
        }
        match times.map(|times| (!times.is_empty()).then(|| median(times))) {
            [Some(own), Some(raw), Some(flushed)] => println!("{way},{own:.3},{raw:.3},{flushed:.3},{:+.3}", own - raw),
            [own, ..] => println!("{way},{:.3},,,", own.unwrap_or(f64::NAN)),
        }
    }

    let mut peak_after = |launches| (0..launches).try_for_each(|_| launch()).map(|()| peak_megabytes());
    if let (Some(early), Some(late)) = (peak_after(50_000)?, peak_after(1_000_000)?) {
        println!("peak memory without a wait: {early:.1} MB after 50,000 launches, {late:.1} MB after a million more");
    }
    long_wait(&queue)
}

/// Prints the cores that the process uses during a kernel of one work-item. On a CPU device, the kernel takes one.
fn long_wait(queue: &Queue) -> falx::Result<()> {
    let mut state = Buffer::from([1u32]);
    let mut spin = |steps: u32| {
        let step = kernel!(|i: usize| for _ in 0..steps {
            state[i] = state[i].wrapping_mul(747_796_405) ^ (state[i] >> 15);
        });
        queue.parallel_for(1, step)?.wait()
    };
    spin(1)?;
    let (before, wall, after) = (processor_micros(), micros(|| spin(200_000_000))?, processor_micros());
    if let (Some(before), Some(after)) = (before, after) {
        println!("a wait of {:.0} ms used {:.2} cores", wall / 1e3, (after - before) / wall);
    }
    Ok(())
}
