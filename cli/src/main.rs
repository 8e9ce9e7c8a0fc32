//! The `falx` command.

mod cache;
mod check;
mod compile;
mod devices;
mod files;
mod inspect;
mod output;

use clap::{CommandFactory, Parser, Subcommand};
use falx::{DeviceFilter, Queue};
use output::Format;
use std::process::ExitCode;

/// Lists and checks the devices that falx can use, and compiles, inspects and translates kernels.
#[derive(Parser)]
#[command(name = "falx", version)]
struct Arguments {
    /// `host`, `opencl` or `level_zero`, each optionally with `:cpu`, `:gpu` or `:INDEX` [default: FALX_DEVICE].
    #[arg(long, short, global = true)]
    device: Option<DeviceFilter>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the devices, and says why a driver or a device cannot be used.
    Devices(Format),
    /// Tries the selected device at the limits that it reports. Exits with 1 if anything fails.
    Check(check::Options),
    /// Compiles OpenCL C to SPIR-V, with clang and llvm-spirv.
    Compile(compile::Compile),
    /// Shows a module's kernels and imports, and what would be linked for the selected device.
    Inspect(inspect::Options),
    /// Links a module's fallback libraries, and translates it to OpenCL C.
    Translate(compile::Translate),
    /// Links a module and builds it for the selected device.
    Build(compile::Build),
    /// Shows or empties the cache of built programs.
    Cache(cache::Options),
    /// Prints a script that completes this command's arguments.
    Completions {
        /// The shell that will read the script.
        shell: clap_complete::Shell,
    },
}

/// The devices that the user has asked for.
#[derive(Clone, Copy)]
struct Selection(Option<DeviceFilter>);

impl Selection {
    fn filter(self) -> falx::Result<DeviceFilter> {
        self.0.map_or_else(DeviceFilter::from_env, Ok)
    }

    /// A queue on the device that a program would get.
    fn queue(self) -> falx::Result<Queue> {
        Queue::builder().filter(self.filter()?).build()
    }
}

fn run(Arguments { device, command }: Arguments) -> anyhow::Result<()> {
    let selection = Selection(device);
    match command {
        Command::Devices(format) => devices::run(selection, format),
        Command::Check(options) => check::run(selection, &options),
        Command::Compile(options) => options.run(),
        Command::Inspect(options) => inspect::run(selection, &options),
        Command::Translate(options) => options.run(),
        Command::Build(options) => options.run(selection),
        Command::Cache(options) => cache::run(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "falx", &mut script);
            output::print(&script)
        }
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("falx: {error:#}");
            ExitCode::FAILURE
        }
    }
}
