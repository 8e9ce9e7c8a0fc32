//! Tests that a kernel's assert fires, on the native or the fallback path.

use std::cell::Cell;
use std::env;
use std::io::Write;
use std::process::{self, Command};

use falx_devicelib::{Library, Mode};

use super::{devices, skip};
use crate::{Device, Error, FailureKind, Queue, Result, Settings};

/// In a child process, names the call of [`ExpectAssert::run`] and the device that it is there for.
const CASE: &str = "FALX_ASSERT_CASE";

/// Expects an assert to fail on each device that `FALX_DEVICE` admits and that offers a path.
///
/// ```no_run
/// use falx::prelude::*;
/// use falx::testing::ExpectAssert;
///
/// let kernel = Module::from_file("positive.spv")?.kernel("positive")?;
/// for expected in [ExpectAssert::native(), ExpectAssert::fallback().required()] {
///     expected.run(
///         // SAFETY: the kernel reads its buffer at its global id only.
///         |queue| unsafe { queue.launch(&kernel, 2, (&Buffer::from(vec![1, -1]),)) }?.wait(),
///         |_device, line| assert!(line.contains("global id: [1,0,0]"), "{line}"),
///     );
/// }
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ExpectAssert {
    mode: Mode,
    is_required: bool,
}

impl ExpectAssert {
    /// The driver's own assert, on the devices that list it. It ends the process, so the calling test is run again in a
    /// child process, up to this point; what it does before must bear repeating.
    pub fn native() -> Self {
        Self { mode: Mode::Native, is_required: false }
    }

    /// The fallback assert, which every device offers.
    pub fn fallback() -> Self {
        Self { mode: Mode::Fallback, is_required: false }
    }

    /// Makes it a failure, not a skip, if no device can run the test on this path.
    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Calls `launch` with a queue on each device, and then `check` with the line that the assert gave. A device on which
    /// `launch` returns [`Error::Unsupported`] is skipped, visibly.
    ///
    /// # Panics
    /// If on some device no assert fails, or `check` panics; if the path is required and every device was skipped.
    #[track_caller]
    pub fn run(self, launch: impl Fn(&Queue) -> Result<()>, mut check: impl FnMut(&Device, &str)) {
        thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
        let call = CALLS.replace(CALLS.get() + 1);
        let wanted = env::var(CASE).ok();
        let mut has_run = false;
        for device in devices() {
            let case = format!("{call} {device}");
            if wanted.as_ref().is_some_and(|wanted| *wanted != case) {
                continue;
            }
            let queue = self.queue(&device).unwrap_or_else(|error| panic!("on {device}: {error}"));
            let outcome = match (self.mode, &wanted) {
                (Mode::Fallback, _) => outcome(&queue, &launch),
                _ if !device.facts().extensions.contains(Library::Assert.extension()) => {
                    Outcome::Skipped("the device has no native assert".into())
                }
                (_, None) => in_child(&case),
                (_, Some(_)) => outcome(&queue, &launch).report_to_parent(),
            };
            match outcome {
                Outcome::Fired(line) => {
                    has_run = true;
                    check(&device, &line);
                }
                Outcome::Skipped(reason) => drop(skip(&queue, reason)),
                Outcome::Other(what) => panic!("on {device}: an assert should have failed, but {what}"),
            }
        }
        assert!(has_run || !self.is_required || wanted.is_some(), "no device can run the test with {self:?}");
    }

    fn queue(self, device: &Device) -> Result<Queue> {
        let choice = Settings::from_env()?.devicelib.with(Library::Assert, self.mode);
        Queue::builder().device(device).devicelib(choice).build()
    }
}

enum Outcome {
    Fired(String),
    Skipped(String),
    Other(String),
}

const SKIPPED: &str = "the child skipped: ";

impl Outcome {
    /// Ends a child process that the driver has not ended.
    fn report_to_parent(self) -> ! {
        let text = match self {
            Outcome::Fired(_) => "the assert took the fallback path".into(),
            Outcome::Skipped(reason) => format!("{SKIPPED}{reason}"),
            Outcome::Other(what) => what,
        };
        _ = writeln!(std::io::stderr(), "\n{text}");
        process::exit(0)
    }
}

fn outcome(queue: &Queue, launch: impl Fn(&Queue) -> Result<()>) -> Outcome {
    match launch(queue).and_then(|()| queue.wait()) {
        Err(Error::Kernel(failure)) if failure.kind == FailureKind::Assert => Outcome::Fired(failure.to_string()),
        Err(error @ Error::Unsupported { .. }) => Outcome::Skipped(error.to_string()),
        Err(error) => Outcome::Other(format!("the error was: {error}")),
        Ok(()) => Outcome::Other("all went well".into()),
    }
}

/// Runs this test, or this program if it is not a test, again for one case.
fn in_child(case: &str) -> Outcome {
    let output = env::current_exe().and_then(|program| {
        let mut child = Command::new(program);
        match std::thread::current().name() {
            Some("main") | None => child.args(env::args_os().skip(1)),
            Some(test) => child.args([test, "--exact", "--nocapture", "--include-ignored"]),
        };
        child.env(CASE, case).output()
    });
    let output = match output {
        Ok(output) => output,
        Err(error) => return Outcome::Other(format!("no child process could be started: {error}")),
    };
    let text = String::from_utf8_lossy(&output.stderr) + "\n" + String::from_utf8_lossy(&output.stdout);
    let has_panicked = output.status.code() == Some(101);
    let fired = text.lines().find(|line| line.contains("global id: [") && line.contains("Assertion `"));
    match (fired, text.lines().find_map(|line| line.strip_prefix(SKIPPED))) {
        (Some(line), _) if !output.status.success() && !has_panicked => Outcome::Fired(line.into()),
        (_, Some(reason)) => Outcome::Skipped(reason.into()),
        _ => Outcome::Other(format!("the child process ended with {}:\n{text}", output.status)),
    }
}
