//! Runs the generated set on each device that `FALX_DEVICE` admits.

fn main() -> std::process::ExitCode {
    falx_random::run()
}
