//! A one-kernel program from start to exit, with a cold and with a warm program cache.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use falx::prelude::*;
use falx_benches::meter::{median, peak_megabytes};

const RUNS: usize = 15;

fn one_kernel() -> falx::Result<()> {
    let queue = Queue::new()?;
    let mut squares = Buffer::<u32>::zeroed(1024)?;
    queue.parallel_for(1024, kernel!(|i| squares[i] = (i * i) as u32))?;
    assert_eq!(squares.get(1000)?, 1_000_000);
    println!("{:.1},{}", peak_megabytes().unwrap_or(f64::NAN), queue.device());
    Ok(())
}

/// The time of one run in ms, and what it printed.
fn run(cache: &Path) -> std::io::Result<(f64, String)> {
    let mut child = Command::new(std::env::current_exe()?);
    let start = Instant::now();
    let output = child.arg("child").env("FALX_CACHE_DIR", cache).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok((start.elapsed().as_secs_f64() * 1e3, String::from_utf8_lossy(&output.stdout).into_owned()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().nth(1).is_some_and(|argument| argument == "child") {
        return Ok(one_kernel()?);
    }
    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let cache = tempfile::tempdir()?;
        cold.push(run(cache.path())?);
        warm.push(run(cache.path())?);
    }
    println!("cache,ms,peak_mb,device");
    for (name, runs) in [("cold", cold), ("warm", warm)] {
        print!("{name},{:.1},{}", median(runs.iter().map(|run| run.0).collect()), runs[0].1);
    }
    Ok(())
}
