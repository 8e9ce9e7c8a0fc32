//! Printing: text or JSON on standard output, and progress on a terminal.

use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar};
use serde::{Serialize, Serializer};
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::time::Duration;

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Prints JSON.
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn print(self, report: &(impl Display + Serialize)) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(report)? + "\n" } else { report.to_string() };
        print(text.as_bytes())
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Runs `work` with a spinner on standard error, if that is a terminal.
pub fn progress<T>(message: String, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = work();
    spinner.finish_and_clear();
    result
}

pub fn bytes(count: u64) -> String {
    HumanBytes(count).to_string().replace(".00", "")
}

/// The items with `separator` between them, or `none`.
pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(separator) }
}

/// A value that is its text in JSON too.
pub struct Text<T>(pub T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// The path that a device library takes.
#[derive(Serialize)]
pub struct LibraryPath {
    pub library: &'static str,
    pub path: Text<falx::devicelib::Path>,
    pub explanation: Text<falx::devicelib::Decision>,
}

impl From<falx::devicelib::Decision> for LibraryPath {
    fn from(decision: falx::devicelib::Decision) -> Self {
        Self { library: decision.library.name(), path: Text(decision.path), explanation: Text(decision) }
    }
}
