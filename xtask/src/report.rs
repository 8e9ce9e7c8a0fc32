//! The closing table.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

/// How many tests, or modules, ended each way.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// How a run ended, and why if it did not pass.
pub enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
}

impl Verdict {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Failed(_) => "FAILED",
            Self::Skipped(_) => "skipped",
        }
    }
}

/// One run.
pub struct Row {
    pub name: String,
    pub verdict: Verdict,
    pub tally: Tally,
    /// Why parts of the run were skipped, and how many for each reason.
    pub skips: BTreeMap<String, usize>,
    pub time: Duration,
}

impl Row {
    /// A run that could not start, which is a failure if it is `required`.
    pub fn missing(name: impl Into<String>, why: &anyhow::Error, required: bool) -> Self {
        let why = format!("{why:#}");
        let verdict = if required { Verdict::Failed(why) } else { Verdict::Skipped(why) };
        Self { name: name.into(), verdict, tally: Tally::default(), skips: BTreeMap::new(), time: Duration::ZERO }
    }
}

/// Prints the skips and the table, and returns the exit code that they call for.
pub fn print(rows: &[Row]) -> ExitCode {
    for row in rows.iter().filter(|row| !row.skips.is_empty()) {
        println!("\nSkipped in {}:", row.name);
        for (reason, count) in &row.skips {
            println!("{count:>5} x {reason}");
        }
    }
    println!("\n{:<15} {:<8} {:>6} {:>6} {:>7} {:>7}", "run", "result", "passed", "failed", "skips", "seconds");
    let mut total = Tally::default();
    for Row { name, verdict, tally: Tally { passed, failed, skipped }, time, .. } in rows {
        let why = match verdict {
            Verdict::Passed => "",
            Verdict::Failed(why) | Verdict::Skipped(why) => why,
        };
        let line = format!(
            "{name:<15} {:<8} {passed:>6} {failed:>6} {skipped:>7} {:>7}  {why}",
            verdict.word(),
            time.as_secs()
        );
        println!("{}", line.trim_end());
        total.passed += passed;
        total.failed += failed.max(&usize::from(matches!(verdict, Verdict::Failed(_))));
        total.skipped += skipped;
    }
    println!("\n{} passed, {} failed, {} skipped", total.passed, total.failed, total.skipped);
    if total.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
