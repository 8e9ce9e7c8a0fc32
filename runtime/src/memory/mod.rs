//! The untyped storage behind buffers: where its bytes are, and which commands use it.

mod host;
mod parts;
mod places;
mod pool;
mod storage;

pub(crate) use host::{HostBlock, trim_host};
pub(crate) use pool::Pool;
pub(crate) use storage::Storage;

/// The alignment of all memory that the runtime allocates.
pub(crate) const ALIGNMENT: usize = 64;

/// What a command does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Reads and writes any part. If the command fails, so does the buffer.
    Write,
    /// Replaces all of it, so that neither its old contents nor an old failure matter.
    Overwrite,
}

/// One buffer of a command.
///
/// Commands that conflict on a buffer must not be submitted at the same time. Taking a written buffer by `&mut` for the
/// length of the call ensures that.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub storage: &'a Storage,
    pub access: Access,
}
