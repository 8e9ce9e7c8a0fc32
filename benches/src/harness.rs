//! The inputs, the timing and the checksum of `peers/harness.hpp`.

use std::error::Error;
use std::time::Instant;

use falx::Number;
use falx::prelude::*;

/// Mixes an index and a seed.
#[device]
pub fn hash(i: usize, seed: u32) -> u32 {
    let x = (i as u32).wrapping_mul(0x9E37_79B1).wrapping_add(seed.wrapping_mul(0x85EB_CA77));
    let x = (x ^ x >> 15).wrapping_mul(0x2C1B_3C6D);
    let x = (x ^ x >> 12).wrapping_mul(0x297A_2D39);
    x ^ x >> 15
}

/// In `[0, 1)`, and exact in `f32`.
#[device]
pub fn uniform(i: usize, seed: u32) -> f32 {
    (hash(i, seed) >> 8) as f32 / 16_777_216.0
}

/// A buffer of `n` elements.
pub fn array<T: DeviceCopy>(n: usize, element: impl FnMut(usize) -> T) -> Buffer<T> {
    (0..n).map(element).collect()
}

/// The sum of the elements, weighted by position so that misplaced values show.
pub fn checksum<T: Number>(buffer: &Buffer<T>) -> falx::Result<f64> {
    Ok(buffer.read()?.iter().enumerate().map(|(i, x)| x.as_f64() * (i % 7 + 1) as f64).sum())
}

/// The median time in ms, from the first submission to the end of the wait, of 7 runs after 2.
pub fn measure(queue: &Queue, mut submit: impl FnMut() -> falx::Result<()>) -> falx::Result<f64> {
    let mut times = Vec::new();
    for _ in 0..9 {
        let start = Instant::now();
        submit()?;
        queue.wait()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times[2..].sort_by(f64::total_cmp);
    Ok(times[5])
}

/// The least time in ms of each of `N` rivals, which `run` runs to its end. They take turns, so that all meet the same
/// load.
pub fn race<const N: usize>(mut run: impl FnMut(usize) -> falx::Result<()>) -> falx::Result<[f64; N]> {
    let mut least = [f64::INFINITY; N];
    for rival in (0..40 * N).map(|turn| turn % N) {
        let start = Instant::now();
        run(rival)?;
        least[rival] = least[rival].min(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(least)
}

/// A program's time in ms, and its checksum.
pub type Outcome = falx::Result<(f64, f64)>;

/// A program's name, and the function that runs it at a scale.
pub type Program = (&'static str, fn(&Queue, f64) -> Outcome);

/// The programs with these names; all if there is none.
pub fn chosen(programs: &[Program], names: &[String]) -> Result<Vec<Program>, String> {
    if let Some(unknown) = names.iter().find(|name| programs.iter().all(|(known, _)| known != name)) {
        return Err(format!("there is no program `{unknown}`"));
    }
    Ok(programs.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|each| each == name)).copied().collect())
}

/// Takes `SCALE [NAME…]` from the command line, and prints `name,ms,checksum` for each program.
pub fn run_programs(programs: &[Program]) -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let scale =
        args.next().map_or(Ok(1.0), |text| text.parse().map_err(|_| format!("the scale `{text}` is no number")))?;
    let (wanted, queue): (Vec<_>, _) = (args.collect(), Queue::new()?);
    for (name, run) in chosen(programs, &wanted)? {
        let (ms, checksum) = run(&queue, scale)?;
        // As C's `%.9e` prints it.
        let checksum = format!("{checksum:.9e}");
        let (digits, exponent) = checksum.split_once('e').unwrap_or((&checksum, "0"));
        println!("{name},{ms:.4},{digits}e{:+03}", exponent.parse::<i32>()?);
    }
    Ok(())
}
