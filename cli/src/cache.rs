//! `falx cache`.

use crate::output::{Format, bytes};
use anyhow::{Context, Result};
use serde::Serialize;
use std::fmt;

#[derive(clap::Args)]
pub struct Options {
    /// Removes all programs first.
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    folder: String,
    programs: usize,
    bytes: u64,
    max_bytes: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let cache = falx::Settings::from_env()?.cache;
    let cache =
        cache.context("there is no cache: FALX_CACHE is off, or there is no home folder and no FALX_CACHE_DIR")?;
    if options.clear {
        cache.clear()?;
    }
    let falx::CacheUsage { programs, bytes, max_bytes, .. } = cache.usage()?;
    options.format.print(&Report { folder: cache.folder().display().to_string(), programs, bytes, max_bytes })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "folder    {}\nprograms  {}", self.folder, self.programs)?;
        writeln!(f, "size      {} of at most {}", bytes(self.bytes), bytes(self.max_bytes))
    }
}
