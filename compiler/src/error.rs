//! Why a kernel cannot be compiled.

use crate::failure::Location;

/// Why a kernel cannot be compiled.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel does something that no device can, and which could not be seen when its crate was compiled.
    #[error("{location}: {reason}")]
    Refused {
        /// Where.
        location: Location,
        /// What, and what to do instead.
        reason: String,
    },
    /// The kernel needs something that this device lacks.
    #[error("{location}: this kernel uses {feature}, which the device does not have")]
    Lacking {
        /// The first use.
        location: Location,
        /// What is missing.
        feature: &'static str,
    },
    /// A fault in falx.
    #[error("internal error in falx's compiler: {0}")]
    Internal(String),
}
