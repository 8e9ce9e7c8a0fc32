//! `falx check`. Each trial runs in a child process, so that a driver that crashes or hangs costs one row.

mod asserts;
mod bench;
mod images;
mod limits;
mod minimums;

use crate::output::{self, Format, progress};
use crate::{Selection, devices};
use anyhow::{Result, ensure};
use bench::Bench;
use clap::ValueEnum;
use falx::{Device, DeviceFacts};
use serde::{Deserialize, Serialize};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fmt, fs};
use wait_timeout::ChildExt;

#[derive(clap::Args)]
pub struct Options {
    /// Runs only these trials.
    #[arg(long, value_delimiter = ',', value_name = "TRIAL")]
    only: Vec<Trial>,
    /// Stops a trial after this long.
    #[arg(long, default_value_t = 120, value_name = "SECONDS")]
    timeout: u64,
    /// Runs one trial in this process, and prints its outcome for the parent.
    #[arg(long, hide = true)]
    child: Option<Trial>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Trial {
    Dimensions,
    GroupSize,
    Allocation,
    ParameterSize,
    LocalMemory,
    ConstantMemory,
    ConstantArgs,
    ReadImageArgs,
    WriteImageArgs,
    Samplers,
    #[value(name = "image-2d-size")]
    Image2dSize,
    #[value(name = "image-3d-size")]
    Image3dSize,
    SubGroups,
    AssertFallback,
    AssertNative,
}

/// How a row ended, with what was seen or why.
#[derive(Serialize, Deserialize)]
#[serde(tag = "result", content = "detail", rename_all = "snake_case")]
enum Outcome {
    Passed(String),
    Failed(String),
    Skipped(String),
}

/// Ends a trial that the device cannot take, with the reason.
#[derive(Debug)]
struct Skip(String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
struct Report {
    falx: &'static str,
    system: String,
    device: String,
    facts: DeviceFacts,
    rows: Vec<Row>,
}

impl Trial {
    fn name(self) -> String {
        self.to_possible_value().expect("no trial is hidden").get_name().to_owned()
    }

    fn run(self, device: &Device) -> Result<String> {
        let bench = || Bench::open(device);
        match self {
            Self::Dimensions => limits::dimensions(&bench()?),
            Self::GroupSize => limits::group_size(&bench()?),
            Self::Allocation => limits::allocation(&bench()?),
            Self::ParameterSize => limits::parameter_size(&bench()?),
            Self::LocalMemory => limits::local_memory(&bench()?),
            Self::ConstantMemory => limits::constant_memory(&bench()?),
            Self::ConstantArgs => limits::constant_args(&bench()?),
            Self::ReadImageArgs => images::read_args(&bench()?),
            Self::WriteImageArgs => images::write_args(&bench()?),
            Self::Samplers => images::samplers(&bench()?),
            Self::Image2dSize => images::size_2d(&bench()?),
            Self::Image3dSize => images::size_3d(&bench()?),
            Self::SubGroups => limits::sub_groups(&bench()?),
            Self::AssertFallback => asserts::fallback(device),
            Self::AssertNative => asserts::native(device),
        }
    }

    fn run_in_child(self, device: &Device, timeout: u64) -> Result<Outcome> {
        let log = tempfile::NamedTempFile::new()?;
        let mut child = Command::new(std::env::current_exe()?)
            .args(["check", "--device", &devices::selector(device), "--child", &self.name()])
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?)
            .spawn()?;
        let Some(status) = child.wait_timeout(Duration::from_secs(timeout))? else {
            child.kill()?;
            child.wait()?;
            return Ok(Outcome::Failed(format!("stopped after {timeout} s")));
        };
        let log = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
        if self == Self::AssertNative && log.lines().any(asserts::is_the_line) {
            return Ok(Outcome::Passed(format!("the driver printed the line; {status}")));
        }
        let outcome = log.lines().find_map(|line| serde_json::from_str(line).ok()).filter(|_| status.success());
        Ok(outcome.unwrap_or_else(|| Outcome::Failed(format!("{status}\n{log}").trim().to_owned())))
    }
}

pub fn run(selection: Selection, options: &Options) -> Result<()> {
    let device = selection.queue()?.device().clone();
    if let Some(trial) = options.child {
        let outcome = match trial.run(&device).map_err(anyhow::Error::downcast) {
            Ok(seen) => Outcome::Passed(seen),
            Err(Ok(Skip(why))) => Outcome::Skipped(why),
            Err(Err(error)) => Outcome::Failed(format!("{error:#}").trim().to_owned()),
        };
        return output::print(format!("\n{}\n", serde_json::to_string(&outcome)?).as_bytes());
    }
    let mut rows = minimums::rows(&device);
    let trials = if options.only.is_empty() { Trial::value_variants() } else { &options.only };
    for (index, trial) in trials.iter().enumerate() {
        let message = format!("[{}/{}] {}", index + 1, trials.len(), trial.name());
        rows.push(Row {
            name: trial.name(),
            outcome: progress(message, || trial.run_in_child(&device, options.timeout))?,
        });
    }
    let failed = rows.iter().filter(|row| matches!(row.outcome, Outcome::Failed(_))).count();
    options.format.print(&Report {
        falx: env!("CARGO_PKG_VERSION"),
        system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        device: device.to_string(),
        facts: device.facts().clone(),
        rows,
    })?;
    ensure!(failed == 0, "{failed} of the checks failed");
    Ok(())
}

/// A Markdown table, which an issue tracker shows as one.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceFacts { platform, driver_version, version_text, .. } = &self.facts;
        writeln!(
            f,
            "falx {} on {}\n{}\n{platform}, {driver_version}, {version_text}\n",
            self.falx, self.system, self.device
        )?;
        writeln!(f, "| {:<26} | result  | detail\n|{:-<28}|---------|-------", "check", "")?;
        for Row { name, outcome } in &self.rows {
            let (result, detail) = match outcome {
                Outcome::Passed(detail) => ("ok", detail),
                Outcome::Failed(detail) => ("FAILED", detail),
                Outcome::Skipped(detail) => ("skipped", detail),
            };
            writeln!(f, "| {name:<26} | {result:<7} | {}", detail.replace('|', "\\|").replace('\n', "; "))?;
        }
        Ok(())
    }
}
