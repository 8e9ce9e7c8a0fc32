//! Compares random kernels, and random sequences of launches, with the same source in a plain loop.
//!
//! The build script writes the set that `FALX_RANDOM=SEED,KERNELS,SEQUENCES` names; without it, a quick one that the
//! device tests run. Larger sets are run so, and `falx-random-unchecked` does the same without debug assertions:
//!
//! ```text
//! for seed in $(seq 20); do FALX_RANDOM=$seed,500,10 cargo run -p falx-random || break; done
//! ```

mod fixtures;
mod oracle;
mod pack;
mod sequence;

#[allow(warnings, unused, arithmetic_overflow, unconditional_panic, overflowing_literals, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/generated.rs"));
}

use std::process::ExitCode;

use falx::devicelib::{Choice, Library, Mode};

/// What was compared, over all devices, with and without optimisation.
#[derive(Debug, Default)]
pub struct Tally {
    /// Runs of a kernel.
    pub kernels: usize,
    /// Runs of a sequence.
    pub sequences: usize,
    /// Launches that were fused with others.
    pub fused: usize,
    /// Results.
    pub values: usize,
    /// Failures.
    pub failures: usize,
    /// Each difference from the plain loop.
    pub faults: Vec<String>,
}

/// Runs the set on each device that `FALX_DEVICE` admits.
pub fn compare() -> Tally {
    let mut tally = Tally::default();
    for optimize in [true, false] {
        let recoverable = Choice::default().with(Library::Assert, Mode::Fallback);
        falx::testing::each_device_with(
            |builder| builder.optimize(optimize).devicelib(recoverable),
            |queue| {
                for (number, check) in generated::CHECKS.iter().enumerate() {
                    let known = tally.faults.len();
                    let outcome = check(queue, &mut tally);
                    tally.faults.extend(outcome.err().map(|error| error.to_string()));
                    for fault in &mut tally.faults[known..] {
                        *fault = format!("{}, optimize {optimize}, check {number}: {fault}", queue.device());
                    }
                }
                Ok(())
            },
        );
    }
    tally
}

/// Runs the set, and prints what it found.
pub fn run() -> ExitCode {
    let Tally { kernels, sequences, fused, values, failures, faults } = compare();
    faults.iter().for_each(|fault| println!("{fault}"));
    println!(
        "{kernels} runs of kernels and {sequences} of sequences, with {fused} launches fused; {values} values and \
         {failures} failures compared; {} differences\nsource: {}/generated.rs",
        faults.len(),
        env!("OUT_DIR"),
    );
    ExitCode::from(u8::from(!faults.is_empty()))
}
