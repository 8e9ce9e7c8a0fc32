//! The tests that run on devices: one file a topic, each run on every device that `FALX_DEVICE` admits.

mod algorithms;
mod buffers;
#[allow(dead_code, reason = "other test binaries use the rest")]
#[path = "../support/child.rs"]
mod child;
mod discovery;
mod events;
mod exit;
mod precompiled;
#[rustfmt::skip]
mod api;
mod failures;
mod faults;
mod groups;
mod language;
mod lockstep;
mod math;
mod optimisation;
mod parts;
mod propagation;
mod random;
mod reductions;
mod shapes;
mod stress;
mod wrapper;
