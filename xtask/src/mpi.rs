//! `cargo xtask mpi`.

use crate::install::{Debian, Installer};
use crate::job::Job;
use crate::report::{self, Verdict};
use crate::workspace::Workspace;
use anyhow::{Result, ensure};
use std::fs;
use std::process::{Command, ExitCode};
use std::time::Duration;

/// A size that neither two nor three ranks share evenly, and too few steps for heat to reach the plate's cold edges.
const ARGUMENTS: [&str; 2] = ["65", "12"];
/// So all the heat of the hot square, 32 × 32 cells of 100, is still there.
const RESULT: &str = "65 × 65 after 12 steps: heat 102400, hash ";

pub fn run(workspace: &Workspace) -> Result<ExitCode> {
    let installer = Installer::new(workspace.target().join("drivers"), true);
    for needed in [Debian::LIBCLANG, Debian::CLANG, Debian::MPI_LIBRARY] {
        installer.debian(needed)?;
    }
    let mpiexec = installer.debian(Debian::MPIEXEC)?;
    // With the whole workspace chosen, the dependencies have the features of the tests' build, which is then reused.
    let build = ["build", "--workspace", "--example", "heat_mpi", "--features", "falx-examples/mpi"];
    ensure!(
        workspace.cargo().args(build).env("MPICC", "mpicc.mpich").status()?.success(),
        "the example does not build"
    );

    let (scratch, mut rows, mut first) = (workspace.fresh_folder("mpi")?, Vec::new(), None);
    for ranks in ["1", "2", "3"] {
        let (mut command, log) = (Command::new(&mpiexec), scratch.join(ranks));
        command.args(["-n", ranks]).arg(workspace.target().join("debug/examples/heat_mpi")).args(ARGUMENTS);
        command.env("FALX_CACHE_DIR", scratch.join("cache"));
        let mut row =
            Job { name: format!("mpiexec -n {ranks}"), command, log: log.clone() }.run(Duration::from_secs(120));
        if let Verdict::Passed = row.verdict {
            let output = fs::read_to_string(&log)?;
            match output.lines().find_map(|line| Some(line.split_once(RESULT)?.1)) {
                Some(hash) if *first.get_or_insert_with(|| hash.to_owned()) == hash => row.tally.passed = 1,
                _ => row.verdict = Verdict::Failed(format!("the plate is wrong; see {}", log.display())),
            }
        }
        rows.push(row);
    }
    Ok(report::print(&rows))
}
