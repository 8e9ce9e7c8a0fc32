//! The Level Zero plugin on the test driver, through the real loader.
//!
//! Each test runs under the system's loader, and under the one in `FALX_ZE_TEST_LOADER_DIR` if that is set, with the
//! driver posing as old and as new.

#[path = "../../../support/child.rs"]
mod child;

mod costs;
mod faults;
mod rig;
mod runtime;
mod strictness;
mod work;
