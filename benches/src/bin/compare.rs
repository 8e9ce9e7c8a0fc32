//! Runs falx and a peer in turn, checks the checksums, prints the ratios and draws them.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Parser, ValueEnum};
use falx::Queue;
use falx_benches::harness::Program;

/// The most by which two checksums of a program may differ, relatively.
const TOLERANCE: f64 = 2e-4;
/// The greatest speed-up that counts in the mean.
const CAP: f64 = 8.0;

/// Times falx, on the device that FALX_DEVICE names, against DPC++ or CUDA C++.
#[derive(Parser)]
struct Options {
    /// `icpx` or `nvcc`, by name or path, to build the peer with; or the peer's built program.
    peer: PathBuf,
    /// The size of the inputs.
    #[arg(default_value_t = 1.0)]
    scale: f64,
    /// The programs to run; all if none is named.
    names: Vec<String>,
    /// Which set of programs.
    #[arg(long, value_enum, default_value_t = Set::Suite)]
    set: Set,
    /// Where to draw the chart.
    #[arg(long, default_value = "ratios.svg")]
    chart: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Set {
    /// The fourteen of `peers/suite.cpp`.
    Suite,
    /// The six of `more.cpp`.
    More,
}

fn run(command: &mut Command) -> Result<String, Box<dyn Error>> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The peer's program, which is built in `folder` if `peer` is a compiler.
fn built(peer: &Path, source: &str, folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let (mut compiler, program) = (Command::new(peer), folder.join("peer"));
    match peer.file_name().and_then(|name| name.to_str()) {
        Some("nvcc") => compiler.args(["-std=c++17", "-arch=native", "--extended-lambda", "-x", "cu"]),
        Some("icpx") => compiler
            .args(["-fsycl", "--gcc-toolchain=/usr", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(peer.with_file_name("../lib")),
        _ => return Ok(peer.into()),
    };
    run(compiler.arg("-O3").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source)).arg("-o").arg(&program))?;
    Ok(program)
}

/// Bars on a logarithmic scale, from an eighth to eight times the peer's speed.
fn chart(ratios: &[(&str, f64)]) -> Result<String, std::fmt::Error> {
    let (x, height) = (|ratio: f64| 370.0 + 70.0 * ratio.clamp(1.0 / CAP, CAP).log2(), 22 * ratios.len() + 34);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}" font-family="sans-serif" font-size="13">"#
    );
    writeln!(svg, r#"<rect width="660" height="{height}" fill="white"/>"#)?;
    for tick in [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0] {
        let (at, bottom) = (x(tick), height - 22);
        writeln!(
            svg,
            r#"<path d="M{at} 4V{bottom}" stroke="lightgray"/><text x="{at}" y="{}" text-anchor="middle">{tick}x</text>"#,
            bottom + 15
        )?;
    }
    for (row, &(name, ratio)) in ratios.iter().enumerate() {
        let (y, left, right) = (22 * row + 8, x(ratio.min(1.0)), x(ratio.max(1.0)));
        let colour = if ratio < 1.0 { "indianred" } else { "steelblue" };
        writeln!(svg, r#"<rect x="{left:.1}" y="{y}" width="{:.1}" height="16" fill="{colour}"/>"#, right - left)?;
        writeln!(
            svg,
            r#"<text x="8" y="{0}">{name}</text><text x="{1:.1}" y="{0}">{ratio:.2}x</text>"#,
            y + 13,
            right + 6.0
        )?;
    }
    Ok(svg + "</svg>\n")
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, queue, folder) = (Options::parse(), Queue::new()?, tempfile::tempdir()?);
    let (programs, source): (&[Program], _) = match options.set {
        Set::Suite => (falx_benches::suite::PROGRAMS, "peers/suite.cpp"),
        Set::More => (falx_benches::more::PROGRAMS, "more.cpp"),
    };
    let (peer, mut ratios) = (built(&options.peer, source, folder.path())?, Vec::new());
    println!(
        "{}, scale {}\n{:<14} {:>10} {:>10} {:>8}",
        queue.device(),
        options.scale,
        "program",
        "peer, ms",
        "falx, ms",
        "speed-up"
    );
    for (name, program) in falx_benches::harness::chosen(programs, &options.names)? {
        let row = run(Command::new(&peer).arg(options.scale.to_string()).arg(name))?;
        let [_, time, sum] = row.trim().split(',').collect::<Vec<_>>()[..] else {
            return Err(format!("the peer has no program `{name}`: it printed `{row}`").into());
        };
        let ((peer_ms, expected), (ms, checksum)) =
            ((time.parse::<f64>()?, sum.parse::<f64>()?), program(&queue, options.scale)?);
        if (checksum - expected).abs() > TOLERANCE * expected.abs() || checksum.is_nan() {
            return Err(format!("{name}: the checksum is {checksum:e}, and the peer's is {expected:e}").into());
        }
        println!("{name:<14} {peer_ms:>10.3} {ms:>10.3} {:>7.2}x", peer_ms / ms);
        ratios.push((name, peer_ms / ms));
    }
    let mean = (ratios.iter().map(|(_, ratio)| ratio.min(CAP).ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("{:<36} {mean:>7.2}x", "geometric mean, capped at 8x each");
    ratios.push(("mean", mean));
    Ok(std::fs::write(&options.chart, chart(&ratios)?)?)
}
