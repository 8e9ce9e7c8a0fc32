//! One failing `assert!` on each device, by the native and by the fallback path: `cargo run --release --example asserts`.
//!
//! A driver's native assert prints its line and aborts the process, so that path runs in a child process.

use std::env;
use std::error::Error;
use std::process::Command;

use falx::devicelib::{Choice, Library, Mode};
use falx::prelude::*;

/// Set in the child process.
const CHILD: &str = "ASSERTS_EXAMPLE_CHILD";

fn square_roots(device: &Device, mode: Mode) -> falx::Result<Vec<f32>> {
    let queue = Queue::builder().device(device).devicelib(Choice::default().with(Library::Assert, mode)).build()?;
    let mut values = Buffer::from(vec![4.0f32, 9.0, -1.0, 16.0]);
    queue.parallel_for(
        values.len(),
        kernel!(|i| {
            assert!(values[i] >= 0.0, "{} has no square root", values[i]);
            values[i] = values[i].sqrt();
        }),
    )?;
    values.to_vec()
}

/// Checks that `text` has a line that blames the third work-item, and gives that line.
fn report(text: &str) -> Result<&str, String> {
    let is_report = |line: &&str| line.contains("global id: [2,0,0]") && line.contains("`values[i] >= 0.0` failed.");
    text.lines().find(is_report).ok_or_else(|| format!("the assert was not reported: {text}"))
}

fn main() -> Result<(), Box<dyn Error>> {
    if env::var_os(CHILD).is_some() {
        square_roots(Queue::new()?.device(), Mode::Native)?;
        return Ok(());
    }
    for device in Device::all()? {
        println!("{device}");
        let extension = Library::Assert.extension();
        if device.facts().extensions.contains(extension) {
            let name = format!("{}:{}", device.plugin(), device.index());
            let child = Command::new(env::current_exe()?).env(CHILD, "1").env("FALX_DEVICE", name).output()?;
            println!("  native    {}", report(&String::from_utf8_lossy(&child.stderr))?);
            println!("            The driver printed that, and the process ended with {}.", child.status);
        } else {
            println!("  native    Not offered: the device does not list {extension}.");
        }
        let error = square_roots(&device, Mode::Fallback).err().ok_or("the assert did not fail")?;
        println!("  fallback  {}", report(&error.to_string())?);
        println!("            The program got that as an `Err`, and goes on.");
    }
    Ok(())
}
