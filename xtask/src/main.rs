//! The project's chores: `cargo xtask --help`.

mod drivers;
mod install;
mod job;
mod modules;
mod mpi;
mod package;
mod report;
mod test;
mod workspace;

use clap::Parser;
use std::process::ExitCode;

/// The project's chores.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Gets the drivers that it can, and runs the plain tests once and the device tests on each driver.
    Test(test::Options),
    /// Packages the published crates, and builds a dependent crate and the command from them and from git.
    Package,
    /// Runs the MPI example with one, two and three ranks under MPICH, and compares the results.
    Mpi,
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(task: Task) -> anyhow::Result<ExitCode> {
    let workspace = workspace::Workspace::locate()?;
    match task {
        Task::Test(options) => test::run(&workspace, &options),
        Task::Mpi => mpi::run(&workspace),
        Task::Package => package::run(&workspace).map(|()| ExitCode::SUCCESS),
    }
}
