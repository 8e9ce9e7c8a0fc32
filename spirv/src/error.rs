//! Why a module was refused.

/// The result of reading, linking or translating a module.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input has no bytes.
    #[error("the SPIR-V module is empty")]
    Empty,
    /// The input is some other kind of file.
    #[error("not a SPIR-V binary: it starts with {found:02x?} instead of the magic number 0x07230203")]
    NotSpirv {
        /// The first bytes.
        found: Vec<u8>,
    },
    /// The input ends early.
    #[error("the SPIR-V module is truncated: it ends {0}")]
    Truncated(String),
    /// The module was made for a graphics API.
    #[error("the SPIR-V module is a shader (for Vulkan or OpenGL), but only OpenCL kernels can run")]
    Shader,
    /// The module breaks a rule of SPIR-V.
    #[error("invalid SPIR-V: {0}")]
    Invalid(String),
    /// The module may be valid, but uses something that falx does not handle.
    #[error("unsupported SPIR-V: {0}")]
    Unsupported(String),
    /// The module is past one of the limits that bound time and memory.
    #[error("the SPIR-V module is too large: the limit on {what} is {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// No module defines an imported symbol.
    #[error("unresolved import `{0}`: no linked module or device library defines it")]
    Unresolved(String),
    /// Two modules define the same symbol or kernel.
    #[error("the symbol `{0}` is defined more than once")]
    Clash(String),
    /// An import and its definition disagree.
    #[error("`{0}` is imported with a type other than the one it is defined with")]
    Mismatch(String),
    /// The module has no kernel of this name.
    #[error("the module has no kernel `{name}`; its kernels are {available:?}")]
    NoKernel {
        /// The name asked for.
        name: String,
        /// The kernels that there are.
        available: Vec<String>,
    },
    /// The module has no specialisation constant with this id.
    #[error("the module has no specialisation constant {id}; its ids are {available:?}")]
    NoSpecConstant {
        /// The id asked for.
        id: u32,
        /// The ids that there are.
        available: Vec<u32>,
    },
    /// A specialisation constant was given a value of another type.
    #[error("specialisation constant {id} is of type {expected}, but the value is of type {found}")]
    SpecConstantType {
        /// The constant's id.
        id: u32,
        /// The type in the module.
        expected: crate::Scalar,
        /// The type of the value.
        found: crate::Scalar,
    },
    /// An instruction has no equivalent in OpenCL C 1.2.
    #[error("cannot translate {instruction} to OpenCL C 1.2: {reason}")]
    Untranslatable {
        /// The instruction's name, such as `OpEnqueueKernel`.
        instruction: String,
        /// What stands in the way.
        reason: String,
    },
}

/// Returns [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::Error::Invalid(format!($($message)*))) };
}
pub(crate) use invalid;
