//! Trials of the two ways in which a kernel's assert is reported.

use super::Skip;
use crate::devices;
use anyhow::{Result, bail, ensure};
use falx::devicelib::{Choice, Library, Mode};
use falx::prelude::*;

/// Whether this is the line that reports the assert of [`fail`].
pub fn is_the_line(line: &str) -> bool {
    line.contains(file!()) && line.contains("global id: [2,0,0]") && line.contains("!= 7` failed.")
}

/// Runs a kernel in which the assert of work-item 2 does not hold.
fn fail(device: &Device, mode: Mode) -> falx::Result<()> {
    let queue = Queue::builder().device(device).devicelib(Choice::default().with(Library::Assert, mode)).build()?;
    let values = Buffer::from(vec![5u32, 6, 7, 8]);
    queue.parallel_for(4, kernel!(|i| assert!(values[i] != 7)))?.wait()
}

pub fn fallback(device: &Device) -> Result<String> {
    match fail(device, Mode::Fallback) {
        Err(error) if is_the_line(&error.to_string()) => Ok("an error with the line and the work-item".to_owned()),
        Err(error) => Err(error.into()),
        Ok(()) => bail!("the assert went unnoticed"),
    }
}

/// It passes by the line that the driver prints, which only the parent process can see.
pub fn native(device: &Device) -> Result<String> {
    let listed = Library::Assert.listed_in(&devices::extensions(device));
    ensure!(listed, Skip(format!("the device does not list {}", Library::Assert.extension())));
    fail(device, Mode::Native)?;
    bail!("the driver printed no report of the assert")
}
