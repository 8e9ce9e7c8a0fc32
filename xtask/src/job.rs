//! Runs test processes side by side, each with a log and a time limit.

use crate::report::{Row, Tally, Verdict};
use anyhow::Result;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

/// Lines by which a checking driver reports a fault although the process goes on: Oclgrind's and the test driver's.
const COMPLAINTS: [&str; 7] = [
    "Invalid read",
    "Invalid write",
    "Invalid memory",
    "Work-group divergence detected",
    "OCLGRIND FATAL ERROR",
    "\tKernel: ",
    "ze-test-driver: violation",
];

/// One test process.
pub struct Job {
    pub name: String,
    pub command: Command,
    pub log: PathBuf,
}

impl Job {
    /// Runs it to its end or to the `limit`, and prints its log if it fails.
    pub fn run(mut self, limit: Duration) -> Row {
        eprintln!("started  {}", self.name);
        let start = Instant::now();
        let fault = self.execute(limit).unwrap_or_else(|error| Some(format!("{error:#}")));
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned();
        let (tally, skips) = read_log(&log);
        let complaint = log.lines().find(|line| COMPLAINTS.iter().any(|start| line.starts_with(start)));
        let verdict = match fault.or_else(|| complaint.map(str::to_owned)) {
            Some(fault) => {
                eprintln!("{}", log.lines().filter(|line| !line.ends_with("... ok")).collect::<Vec<_>>().join("\n"));
                Verdict::Failed(format!("{fault}; see {}", self.log.display()))
            }
            None => Verdict::Passed,
        };
        eprintln!("finished {}: {}", self.name, verdict.word());
        Row { name: self.name, verdict, tally, skips, time: start.elapsed() }
    }

    /// Returns why the process failed, if it did.
    fn execute(&mut self, limit: Duration) -> Result<Option<String>> {
        let log = File::create(&self.log)?;
        let mut child = self.command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        Ok(match child.wait_timeout(limit)? {
            Some(status) => (!status.success()).then(|| status.to_string()),
            None => {
                child.kill()?;
                child.wait()?;
                Some(format!("stopped after {} s", limit.as_secs()))
            }
        })
    }
}

/// Adds up libtest's closing lines, and counts how often each reason for a skip was given.
fn read_log(log: &str) -> (Tally, BTreeMap<String, usize>) {
    let (mut tally, mut skips) = (Tally::default(), BTreeMap::new());
    for line in log.lines() {
        if let Some(counts) = line.strip_prefix("test result: ") {
            let count = |word| {
                let number = counts.split(';').find_map(|part| part.strip_suffix(word)?.rsplit(' ').next());
                number.and_then(|number| number.parse().ok()).unwrap_or(0)
            };
            tally.passed += count(" passed");
            tally.failed += count(" failed");
        } else if let Some((_, reason)) = line.split_once("skipped: ") {
            tally.skipped += 1;
            // `falx::testing::skip` adds the test and the device in brackets.
            *skips.entry(reason.split(" (").next().unwrap_or(reason).to_owned()).or_default() += 1;
        }
    }
    (tally, skips)
}

/// Maps `items` on `threads` threads, starting them in order and returning the results in order.
pub fn side_by_side<T: Send, R: Send>(threads: usize, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items = Mutex::new(items.into_iter().enumerate());
    let next = || items.lock().expect("taking an item does not panic").next();
    let mut results: Vec<_> = thread::scope(|scope| {
        let worker = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Row {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Job { name: "job".into(), command, log: folder.path().join("log") }.run(limit)
    }

    #[test]
    fn closing_lines_and_skips_are_added_up() {
        let (tally, skips) = read_log(
            "test a ... skipped: no f64\nskipped: no f64\n\
             test result: ok. 12 passed; 0 failed; 0 ignored; 0 measured\n\
             test result: FAILED. 1 passed; 2 failed; 0 ignored; 0 measured\n",
        );
        assert_eq!((tally.passed, tally.failed, tally.skipped), (13, 2, 2));
        assert_eq!(skips["no f64"], 2);
    }

    #[test]
    fn an_exit_status_a_complaint_or_a_hang_fails_the_job() {
        let long = Duration::from_secs(60);
        assert_eq!(shell("true", long).verdict.word(), "ok");
        assert_eq!(shell("exit 3", long).verdict.word(), "FAILED");
        assert_eq!(shell("echo 'Invalid write of size 4' >&2", long).verdict.word(), "FAILED");
        assert_eq!(shell("exec sleep 60", Duration::from_millis(10)).verdict.word(), "FAILED");
    }
}
