//! Runs part of a test in a process of its own, for loaders that read their environment once.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

const CASE: &str = "FALX_TEST_CASE";

/// Runs `body` in a child with the `environment`, and returns its output.
///
/// The child runs the calling test again, and there only the call with the same `case` does anything. In the child the
/// result is `None`.
pub fn output(case: &str, environment: &[(&str, &OsStr)], body: impl FnOnce()) -> Option<Output> {
    if let Ok(wanted) = std::env::var(CASE) {
        if wanted == case {
            body();
        }
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CASE, case);
    let child = child.env_remove("FALX_DEVICE").env_remove("FALX_DEVICELIB").envs(environment.iter().copied());
    Some(child.output().unwrap())
}

/// Like [`output`], and fails the test if the child fails.
pub fn run(case: &str, environment: &[(&str, &OsStr)], body: impl FnOnce()) {
    if let Some(Output { status, stdout, stderr }) = output(case, environment, body) {
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        assert!(status.success() && stdout.contains(" 1 passed"), "{case}: {status}\n{stdout}{stderr}");
        stderr.lines().filter_map(|line| line.strip_prefix("skipped: ")).for_each(skip);
    }
}

/// Says that a test is skipped, past the harness's capture.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln")]
pub fn skip(reason: &str) {
    writeln!(std::io::stderr(), "skipped: {reason}").unwrap();
}

/// The shared library of a crate of the workspace, which cargo puts beside the tests.
pub fn library(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(libloading::library_filename(name))
}
