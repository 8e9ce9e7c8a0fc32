//! Times and memory.

use std::time::Instant;

/// The median of some times.
pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// How long `work` takes, in microseconds.
pub fn micros(work: impl FnOnce() -> falx::Result<()>) -> falx::Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e6)
}

/// The most memory that this process has had resident, in MB, where Linux tells.
pub fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// The processor time that this process's threads have used, in microseconds, where Linux tells.
pub fn processor_micros() -> Option<f64> {
    let nanos = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split_whitespace().next()?.parse::<f64>().ok()
    };
    Some(std::fs::read_dir("/proc/self/task").ok()?.flatten().filter_map(nanos).sum::<f64>() / 1e3)
}
