//! What can be known about a kernel without running it.

mod cost;
mod interval;
mod lanes;
mod linear;
mod prove;
mod sharing;
mod varying;

pub(crate) use self::cost::cost;
pub(crate) use self::lanes::{Lanes, lanes};
pub use self::prove::{Extent, Proof};
pub(crate) use self::prove::{prove, relevant_params};
pub use self::sharing::Sharing;
pub(crate) use self::varying::Varying;
