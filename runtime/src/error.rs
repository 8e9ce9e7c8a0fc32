//! The errors of the runtime.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use falx_devicelib::Library;

use crate::{DeviceFilter, Failure, Skipped};

/// The result of a falx call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call, or the work that it waited for, failed.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A work-item of a kernel failed.
    #[error(transparent)]
    Kernel(Box<Failure>),
    /// A host task panicked, with this message.
    #[error("a host task panicked: {0}")]
    HostTask(String),
    /// A driver call failed.
    #[error(transparent)]
    Driver(#[from] falx_plugin::Error),
    /// A request goes past what the device or the kernel allows.
    #[error("{limit} is {value}, and the limit is {max}")]
    Limit {
        /// What is limited.
        limit: Limit,
        /// What was asked for.
        value: u64,
        /// What is allowed.
        max: u64,
    },
    /// The device lacks a feature.
    #[error("the device `{device}` does not support {feature}")]
    Unsupported {
        /// The device's name.
        device: String,
        /// What it lacks.
        feature: String,
    },
    /// The arguments of a call do not fit together.
    #[error("{0}")]
    InvalidArgument(String),
    /// A part of a buffer reaches past its end.
    #[error("{count} elements from index {start} do not fit a buffer of {len}")]
    OutOfRange {
        /// The part's first index.
        start: usize,
        /// Its length.
        count: usize,
        /// The buffer's length.
        len: usize,
    },
    /// The host cannot allocate so much.
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// How much was asked for.
        bytes: u128,
    },
    /// A driver failed while it held a buffer's only contents. Writing the whole buffer makes it usable again.
    #[error("the buffer's contents were lost when its driver failed")]
    ContentsLost,
    /// No usable device is among those asked for.
    #[error("no usable device matches `{filter}`{}", skipped.iter().map(|s| format!("\n{s}")).collect::<String>())]
    NoDevice {
        /// What was asked for.
        filter: Box<DeviceFilter>,
        /// The drivers and devices that could not be used, and why.
        skipped: Box<[Skipped]>,
    },
    /// A setting has a value that cannot be understood.
    #[error("{name}: {problem}")]
    Setting {
        /// The environment variable.
        name: &'static str,
        /// What is wrong, and what the choices are.
        problem: String,
    },
    /// A Rust kernel does what no device can, or needs what this device lacks.
    #[error(transparent)]
    Compile(Box<falx_compiler::Error>),
    /// A SPIR-V module cannot be read, linked or translated.
    #[error(transparent)]
    Spirv(Arc<falx_spirv::Error>),
    /// A device library was forced to be native, and the driver does not provide it.
    #[error(
        "the `{}` library was set to `native`, but the device does not list {} and cannot resolve it; \
         choose `auto` or `fallback`\n{cause}", library.name(), library.extension()
    )]
    NotNative {
        /// The library.
        library: Library,
        /// How the build failed.
        cause: Box<Error>,
    },
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        cause: Arc<std::io::Error>,
    },
}

impl Error {
    /// The failing work-item, if a kernel failed.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Kernel(failure) => Some(failure),
            _ => None,
        }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause: cause.into() }
    }
}

/// The same as `Display`, since this is what `fn main() -> falx::Result<()>` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Kernel(Box::new(failure))
    }
}

impl From<falx_compiler::Error> for Error {
    fn from(error: falx_compiler::Error) -> Self {
        Self::Compile(error.into())
    }
}

impl From<falx_spirv::Error> for Error {
    fn from(error: falx_spirv::Error) -> Self {
        Self::Spirv(error.into())
    }
}

/// A quantity that devices limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes in one buffer.
    Allocation,
    /// Dimensions of a range.
    Dimensions,
    /// Work-items along one dimension of a range.
    RangeExtent,
    /// Work-items in a group.
    GroupSize,
    /// Work-items along one dimension of a group.
    GroupExtent,
    /// Groups along one dimension of a range.
    GroupCount,
    /// Bytes of local memory in a group.
    LocalMemory,
    /// Bytes in a kernel's arguments.
    ParameterSize,
    /// Bytes in a constant buffer.
    ConstantMemory,
    /// Constant buffers among a kernel's arguments.
    ConstantArgs,
    /// Pixels along one side of an image.
    ImageExtent,
    /// Images that a kernel reads.
    ReadImageArgs,
    /// Images that a kernel writes.
    WriteImageArgs,
    /// Samplers in a kernel.
    Samplers,
}

impl Limit {
    /// Refuses a `value` above `max`.
    #[inline]
    pub(crate) fn check(self, value: impl TryInto<u64>, max: impl TryInto<u64>) -> Result<()> {
        let (value, max) = (value.try_into().unwrap_or(u64::MAX), max.try_into().unwrap_or(u64::MAX));
        if value > max { Err(Error::Limit { limit: self, value, max }) } else { Ok(()) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allocation => "the size of a buffer in bytes",
            Self::Dimensions => "the number of dimensions",
            Self::RangeExtent => "the range's size along one dimension",
            Self::GroupSize => "the work-group size",
            Self::GroupExtent => "the work-group's size along one dimension",
            Self::GroupCount => "the number of work-groups along one dimension",
            Self::LocalMemory => "the local memory in bytes",
            Self::ParameterSize => "the size of the kernel's arguments in bytes",
            Self::ConstantMemory => "the size of a constant buffer in bytes",
            Self::ConstantArgs => "the number of constant buffers",
            Self::ImageExtent => "the image's size along one dimension",
            Self::ReadImageArgs => "the number of images read",
            Self::WriteImageArgs => "the number of images written",
            Self::Samplers => "the number of samplers",
        })
    }
}
