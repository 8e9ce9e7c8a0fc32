//! A file with a byte order mark, CRLF line ends, and a space and an accent in its name.

use falx::prelude::*;

/// A grade, whose derives stand on several lines.
#[derive(
    Clone, Copy, Debug,
    PartialEq, PartialOrd,
)]
#[derive(DeviceCopy)]
pub enum Größe {
    /// Small.
    Klein,
    /// Large.
    Groß(u8),
}

/// Gives `größe` back.
///
/// # Panics
/// If it is too large.
#[device]
#[must_use]
pub fn prüfe(größe: Größe) -> Größe {
    assert!(größe
        < Größe::Groß(3), "zu
groß: {größe:?}");
    größe
}
