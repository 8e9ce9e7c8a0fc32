//! A Level Zero driver for tests, which the real loader loads through `ZE_ENABLE_ALT_DRIVERS`.
//!
//! It runs kernels on the first OpenCL device that takes SPIR-V and shares all of the host's memory, and it is as
//! unforgiving as the specification allows:
//!
//! - Commands start late, on another thread, and in the worst order that their barriers and events permit.
//! - The host faults if it touches device memory. New memory holds garbage, and ends at a page that faults.
//! - Misuse returns an error and prints a line that starts with `ze-test-driver: violation`: a wrong `stype`, a dead
//!   handle, an event signalled twice, two threads on one list or kernel, anything freed while in use or before its
//!   children, anything still alive when the process ends.
//!
//! `FALX_ZE_TEST_POSE=old` makes it a driver of specification 1.4 for an integrated GPU; `new`, the default, one of
//! 1.10 for a discrete GPU. Tests count its calls and inject failures through [`Control`].
//!
//! Its layouts come from the installed headers. A kernel cannot follow a pointer to device memory that is stored in
//! memory, since only arguments are translated to the addresses behind them.

#![allow(non_snake_case)]

#[cfg(has_headers)]
mod driver;

/// Whether the headers were there at build time. If not, the library holds no driver.
pub const IS_BUILT: bool = cfg!(has_headers);

/// The hooks for tests, which the library exports as the static `FALX_ZE_TEST_CONTROL`.
pub struct Control {
    /// How often the named function has been called.
    pub calls_of: fn(&str) -> usize,
    /// How many calls there have been.
    pub calls: fn() -> usize,
    /// Lets so many calls pass, and fails the next with the status. Calls that release something never fail.
    pub fail_after: fn(usize, u32),
    /// Cancels the injection, and returns the name of the call that it failed, if it came to that.
    pub stop_failing: fn() -> Option<&'static str>,
    /// Stops the device from starting commands, or lets it go on.
    pub hold: fn(bool),
    /// Loses the device: what is pending never runs.
    pub lose: fn(),
    /// Sets the device's counter.
    pub set_clock: fn(u64),
    /// How many violations there have been.
    pub violations: fn() -> usize,
    /// How many handles and allocations are alive.
    pub live: fn() -> usize,
}
