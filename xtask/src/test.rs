//! `cargo xtask test`.

use crate::drivers::{Driver, Environment, ZE_TEST_DRIVER_NEEDS};
use crate::install::{Debian, Installer};
use crate::job::{Job, side_by_side};
use crate::report::{self, Row, Verdict};
use crate::workspace::Workspace;
use crate::{modules, workspace::Artifacts};
use anyhow::Result;
use clap::ValueEnum;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Options {
    /// Runs only the tests whose names contain one of these.
    filters: Vec<String>,
    /// Runs only the device tests, and only on these drivers.
    #[arg(long = "driver", short, value_delimiter = ',', value_name = "DRIVER")]
    drivers: Vec<Driver>,
    /// Runs only the tests that need no particular driver.
    #[arg(long, conflicts_with = "drivers")]
    plain: bool,
    /// Fails if a driver or a tool is missing. A GPU is required only when `--driver` names it.
    #[arg(long)]
    require_all: bool,
    /// Installs nothing, and uses what is there.
    #[arg(long)]
    no_install: bool,
    /// Leaves out `spirv-val` and `ocloc`.
    #[arg(long)]
    no_modules: bool,
    /// Where drivers are installed [default: target/drivers].
    #[arg(long, env = "FALX_DRIVERS_DIR", value_name = "DIR")]
    drivers_dir: Option<PathBuf>,
    /// How many processes run at once [default: one for each core].
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// Stops a process after this long.
    #[arg(long, default_value_t = 1200, value_name = "SECONDS")]
    timeout: u64,
}

/// The runs of one `cargo xtask test`, as they are gathered.
struct Plan<'a> {
    options: &'a Options,
    installer: &'a Installer,
    artifacts: &'a Artifacts,
    scratch: &'a Path,
    jobs: Vec<Job>,
    dumps: Vec<PathBuf>,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<ExitCode> {
    let folder = options.drivers_dir.clone().unwrap_or_else(|| workspace.target().join("drivers"));
    let installer = Installer::new(std::path::absolute(folder)?, !options.no_install);
    let threads = options.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get();
    let named = !options.drivers.is_empty();
    let drivers = if options.plain || named { &options.drivers } else { Driver::value_variants() };
    let mut missing = Vec::new();

    // The tests' own tools come first, because build scripts look for them.
    let mut tools = vec![Debian::CLANG, Debian::LLVM_SPIRV, Debian::SPIRV_VAL];
    if !named || drivers.iter().any(|driver| driver.is_ze_test_driver()) {
        tools.extend(ZE_TEST_DRIVER_NEEDS.into_iter().chain([Debian::ZE_LOADER]));
    }
    for error in tools.into_iter().filter_map(|tool| installer.debian(tool).err()) {
        missing.push(Row::missing("tools", &error, options.require_all));
    }
    let artifacts = workspace.build_tests()?;
    let scratch = workspace.fresh_folder("test")?;
    let mut plan =
        Plan { options, installer: &installer, artifacts: &artifacts, scratch: &scratch, jobs: vec![], dumps: vec![] };
    if !named {
        plan.plain(workspace, "plain", &artifacts.plain_targets())?;
    }
    for &driver in drivers {
        if let Err(error) = plan.device_suite(driver) {
            missing.push(Row::missing(driver.name(), &error, named || (options.require_all && !driver.is_hardware())));
        }
    }
    if !named {
        plan.plain(workspace, "doc", &["--doc".to_owned()])?;
    }

    let mut rows = side_by_side(threads, plan.jobs, |job| job.run(Duration::from_secs(options.timeout)));
    if rows.iter().all(|row| row.tally.passed == 0) {
        for row in rows.iter_mut().filter(|row| matches!(row.verdict, Verdict::Passed)) {
            row.verdict = Verdict::Failed("no test ran".to_owned());
        }
    }
    if !options.no_modules {
        let modules = modules::distinct(&plan.dumps)?;
        let absent = |name, error| Row::missing(name, &error, options.require_all);
        rows.push(match installer.spirv_val() {
            Ok(spirv_val) => modules::validate(&spirv_val, &modules, threads),
            Err(error) => absent("spirv-val", error),
        });
        rows.push(match installer.debian(Debian::OCLOC) {
            Ok(ocloc) => modules::compile(&ocloc, &modules, threads, &scratch),
            Err(error) => absent("ocloc", error),
        });
    }
    rows.extend(missing);
    Ok(report::print(&rows))
}

impl Plan<'_> {
    /// Plans a run of `cargo test`. It sees Intel's runtime, which has every feature, or else the system's drivers.
    fn plain(&mut self, workspace: &Workspace, name: &str, targets: &[String]) -> Result<()> {
        let mut command = workspace.cargo();
        command.args(["test", "--workspace", "--no-fail-fast"]).args(targets).arg("--");
        let intel = Driver::Intel.environment(self.installer, self.artifacts, &self.scratch.join(name));
        command.envs(intel.unwrap_or_default()).env_remove("FALX_DEVICE");
        if let Some(folder) = self.installer.ze_loader().ok().as_deref().and_then(Path::parent) {
            command.env("FALX_ZE_TEST_LOADER_DIR", folder);
        }
        self.add(name, command, Environment::new())
    }

    fn device_suite(&mut self, driver: Driver) -> Result<()> {
        let name = driver.name();
        let environment = driver.environment(self.installer, self.artifacts, &self.scratch.join(&name))?;
        let (program, package) = self.artifacts.device_suite()?;
        let mut command = Command::new(program);
        command.current_dir(package).env("CARGO_MANIFEST_DIR", package);
        self.add(&name, command, environment)
    }

    /// Keeps all that the process writes under `target/`. The caches start empty and are shared by all runs.
    fn add(&mut self, name: &str, mut command: Command, environment: Environment) -> Result<()> {
        let folder = self.scratch.join(name);
        let dump = folder.join("modules");
        for (variable, path) in [
            ("FALX_DUMP", dump.clone()),
            ("TMPDIR", folder.join("tmp")),
            ("POCL_CACHE_DIR", folder.join("pocl")),
            ("XDG_CACHE_HOME", self.scratch.join("cache")),
            ("FALX_CACHE_DIR", self.scratch.join("cache/falx")),
        ] {
            fs::create_dir_all(&path)?;
            command.env(variable, path);
        }
        command.env_remove("FALX_DEVICELIB").envs(environment).args(&self.options.filters);
        self.dumps.push(dump);
        self.jobs.push(Job { name: name.to_owned(), command, log: folder.join("log") });
        Ok(())
    }
}
