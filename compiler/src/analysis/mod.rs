//! What can be known about a kernel without running it.

mod cost;
mod counted;
mod divergence;
mod interval;
mod lanes;
mod linear;
mod prove;
mod sharing;
mod stride;
mod varying;

pub(crate) use self::cost::cost;
pub(crate) use self::counted::Counted;
pub(crate) use self::divergence::Divergence;
pub(crate) use self::lanes::{Lanes, lanes};
pub use self::prove::{Extent, Proof};
pub(crate) use self::prove::{prove, relevant_params};
pub use self::sharing::Sharing;
pub(crate) use self::stride::Strides;
pub(crate) use self::varying::Varying;
