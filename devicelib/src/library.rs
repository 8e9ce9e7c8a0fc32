//! The table of libraries, their extensions and their functions.

use std::fmt;

use falx_spirv::spirv::StorageClass;
use falx_spirv::{Builder, Error, Import};

use crate::{assert, cstring, math};

/// What every library function's C name is prefixed with.
const PREFIX: &str = "__devicelib_";

/// The function that a failed assert calls:
/// `void (const char *expr, const char *file, int line, const char *func, ulong gid0, gid1, gid2, lid0, lid1, lid2)`.
pub const ASSERT_FAIL: &str = "__devicelib_assert_fail";

/// A group of functions that a driver either has or lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Library {
    /// [`ASSERT_FAIL`].
    Assert,
    /// C's `math.h` for `float`, and the integer functions of `stdlib.h`.
    Math,
    /// C's `math.h` for `double`.
    MathFp64,
    /// `memcpy`, `memset` and `memcmp`.
    Cstring,
}

impl Library {
    /// Every library.
    pub const ALL: [Library; 4] = [Library::Assert, Library::Math, Library::MathFp64, Library::Cstring];

    /// The OpenCL extension by which a driver says that it has this library.
    pub fn extension(self) -> &'static str {
        match self {
            Library::Assert => "cl_intel_devicelib_assert",
            Library::Math => "cl_intel_devicelib_math",
            Library::MathFp64 => "cl_intel_devicelib_math_fp64",
            Library::Cstring => "cl_intel_devicelib_cstring",
        }
    }

    /// The name that settings use, such as `math_fp64`.
    pub fn name(self) -> &'static str {
        self.extension().trim_start_matches("cl_intel_devicelib_")
    }

    /// Whether a device's extension string holds this library's extension as a whole token.
    pub fn listed_in(self, extensions: &str) -> bool {
        extensions.split_ascii_whitespace().any(|token| token == self.extension())
    }

    /// The symbols that the library exports, such as `__devicelib_sinf`.
    pub fn functions(self) -> impl Iterator<Item = String> {
        self.table().into_iter().map(|(name, suffix, _)| format!("{PREFIX}{name}{suffix}"))
    }

    /// The library that exports `symbol`.
    pub fn of(symbol: &str) -> Option<Library> {
        Library::find(symbol).map(|(library, _)| library)
    }

    /// The library of floats that exports `symbol`, and the C name of the function's `double` form.
    pub fn c_name(symbol: &str) -> Option<(Library, &str)> {
        let (library, Function::Float(..)) = Library::find(symbol)? else { return None };
        Some((library, &symbol[PREFIX.len()..symbol.len() - usize::from(library == Library::Math)]))
    }

    pub(crate) fn find(symbol: &str) -> Option<(Library, Function)> {
        let wanted = symbol.strip_prefix(PREFIX)?;
        Library::ALL.into_iter().find_map(|library| {
            let mut table = library.table().into_iter();
            let (.., function) = table.find(|(name, suffix, _)| wanted.strip_prefix(name) == Some(suffix))?;
            Some((library, function))
        })
    }

    /// Each function's C name, the suffix of its precision, and how to define it.
    fn table(self) -> Vec<(&'static str, &'static str, Function)> {
        let floats =
            |suffix, bits| math::FLOAT.iter().map(move |&(name, it)| (name, suffix, Function::Float(it, bits)));
        match self {
            Library::Assert => vec![(&ASSERT_FAIL[PREFIX.len()..], "", Function::Assert)],
            Library::Math => floats("f", 32)
                .chain(math::INTEGER.iter().map(|&(name, it)| (name, "", Function::Integer(it))))
                .collect(),
            Library::MathFp64 => floats("", 64).collect(),
            Library::Cstring => cstring::ALL.iter().map(|&(name, it)| (name, "", Function::Memory(it))).collect(),
        }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One function of a library.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Assert,
    Float(math::Float, u32),
    Integer(math::Integer),
    Memory(cstring::Memory),
}

impl Function {
    /// Exports the fallback. Its pointers lead where those of `import` do, since OpenCL C 1.2 has no generic ones.
    pub fn define(self, b: &mut Builder<'_>, import: &Import) -> Result<(), Error> {
        match self {
            Function::Assert => assert::define(b, import),
            Function::Float(function, bits) => function.define(b, import, bits),
            Function::Integer(function) => function.define(b, import),
            Function::Memory(function) => function.define(b, import),
        }
    }
}

/// The storage classes of an import that must have `N` pointer parameters.
pub(crate) fn pointers<const N: usize>(import: &Import) -> Result<[StorageClass; N], Error> {
    import.pointers[..].try_into().map_err(|_| Error::Mismatch(import.name.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_tokens_match() {
        let look_alikes = "cl_intel_devicelib_math_fp64 pi_ext_intel_devicelib_assert cl_intel_devicelib_assert2 \
                           xcl_intel_devicelib_assert CL_INTEL_DEVICELIB_CSTRING";
        assert_eq!(Library::ALL.map(|library| library.listed_in(look_alikes)), [false, false, true, false]);
        assert!(Library::Assert.listed_in("cl_khr_fp64  cl_intel_devicelib_assert\n"));
    }

    #[test]
    fn every_symbol_belongs_to_one_library() {
        assert_eq!(Library::ALL.map(|library| library.functions().count()), [1, 59, 53, 3]);
        for library in Library::ALL {
            assert!(library.functions().all(|symbol| Library::of(&symbol) == Some(library)));
        }
        let found = ["erf", "erff", "modf", "modff", "sinl"].map(|name| Library::of(&format!("{PREFIX}{name}")));
        let [single, double] = [Some(Library::Math), Some(Library::MathFp64)];
        assert_eq!(found, [double, single, double, single, None]);
    }
}
