//! Precompiled modules. The build script compiles their sources, in `kernels/`.

mod arguments;
mod asserts;
mod corpus;
mod drivers;
mod facts;
mod images;
#[path = "../../support/kernels.rs"]
pub mod kernels;
mod libraries;

use falx::testing::{each_device, skip};
use falx::{Error, Module, Queue, Result};

/// Runs `test` on each device with each of these builds of one source. A device that lacks what it needs is skipped.
#[track_caller]
fn with_module(name: &str, variants: &[&str], mut test: impl FnMut(&Queue, &Module) -> Result<()>) {
    for variant in variants {
        let Some(module) = module(name, variant) else { return };
        eprintln!("{name} {variant}");
        each_driver(|queue| test(queue, &module));
    }
}

pub static READ: std::sync::Mutex<Vec<(&[u8], Module)>> = std::sync::Mutex::new(Vec::new());

/// The one `Module` of these bytes in this process, so that each device builds it once.
fn module(name: &str, variant: &str) -> Option<Module> {
    let (bytes, mut read) = (kernels::get(name, variant)?, READ.lock().unwrap());
    if !read.iter().any(|(known, _)| *known == bytes) {
        read.push((bytes, Module::from_spirv(bytes).unwrap()));
    }
    read.iter().find(|(known, _)| *known == bytes).map(|(_, module)| module.clone())
}

#[track_caller]
fn each_driver(mut test: impl FnMut(&Queue) -> Result<()>) {
    each_device(|queue| match queue.device().is_host().then(|| skip(queue, "the host runs only Rust kernels")) {
        Some(skipped) => skipped,
        None => test(queue).or_else(|error| match error {
            Error::Unsupported { feature, .. } => skip(queue, format_args!("no {feature}")),
            other => Err(other),
        }),
    });
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().expect("it should have been refused").to_string();
    assert!(message.contains(expected), "{message}");
}
