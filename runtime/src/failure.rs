//! What a kernel reports when one of its work-items fails.

use std::fmt;

/// Why a work-item failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// An assertion did not hold.
    Assert,
    /// An index or a range lay outside its buffer, slice or array.
    Index,
    /// An integer was divided by zero.
    DivisionByZero,
    /// Integer arithmetic overflowed.
    Overflow,
    /// `panic!`, `unreachable!`, or a failed `unwrap` or `expect`.
    Panic,
    /// Only part of a group reached a barrier.
    DivergentBarrier,
}

/// One failing work-item of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Why it failed.
    pub kind: FailureKind,
    /// The source file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The function, or the kernel.
    pub function: String,
    /// The text of the assertion that did not hold, if that is why.
    pub assertion: Option<String>,
    /// The formatted message, which may be empty for an assertion.
    pub message: String,
    /// The work-item's index in the range, in the program's own order of dimensions and padded with zeros.
    pub global_id: [u64; 3],
    /// Its index in its group.
    pub local_id: [u64; 3],
}

impl From<falx_spirv::status::Assertion> for Failure {
    fn from(assertion: falx_spirv::status::Assertion) -> Self {
        Self {
            kind: FailureKind::Assert,
            file: assertion.file,
            line: assertion.line,
            function: assertion.function.unwrap_or_default(),
            assertion: Some(assertion.expression),
            message: String::new(),
            global_id: assertion.global_id,
            local_id: assertion.local_id,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, function, global_id: [g0, g1, g2], local_id: [l0, l1, l2], .. } = self;
        write!(f, "{file}:{line}: {function}: global id: [{g0},{g1},{g2}], local id: [{l0},{l1},{l2}]")?;
        if let Some(expression) = &self.assertion {
            write!(f, " Assertion `{expression}` failed.")?;
        }
        if !self.message.is_empty() {
            write!(f, " {}", self.message)?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {}
