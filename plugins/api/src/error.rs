//! What a driver call reports when it fails.

use std::borrow::Cow;
use std::fmt;

/// The result of a plugin call.
pub type Result<T> = std::result::Result<T, Error>;

/// The classes of failure that the runtime treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The loader or the driver is missing.
    NotInstalled,
    /// The device or the host ran out of memory. The runtime may empty its pools and try again.
    OutOfMemory,
    /// The driver refused a program.
    Build,
    /// The device lacks the feature.
    Unsupported,
    /// The device was reset or removed.
    DeviceLost,
    /// Anything else.
    Other,
}

/// A failed driver call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    call: &'static str,
    status: Cow<'static, str>,
    detail: String,
}

impl Error {
    /// `call` is the driver function's name and `status` the name of what it returned.
    pub fn new(kind: ErrorKind, call: &'static str, status: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { kind, call, status: status.into(), detail: String::new() }))
    }

    /// `call` needs a `feature` that the device lacks.
    pub fn unsupported(call: &'static str, feature: &str) -> Self {
        Self::new(ErrorKind::Unsupported, call, format!("the device does not support {feature}"))
    }

    /// Adds a build log, or advice on what to install.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = detail.into();
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the function that failed.
    pub fn call(&self) -> &'static str {
        self.0.call
    }

    /// The name of the status that it returned.
    pub fn status(&self) -> &str {
        &self.0.status
    }

    /// The build log or the advice; empty if there is none.
    pub fn detail(&self) -> &str {
        &self.0.detail
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed: {}", self.call(), self.status())?;
        match self.detail().trim() {
            "" => Ok(()),
            detail => write!(f, "\n{detail}"),
        }
    }
}

impl std::error::Error for Error {}
