//! The device libraries: functions that a kernel imports, and that either the driver or falx defines.
//!
//! A driver that has a library says so with an OpenCL extension. [`link`] leaves such a library's imports to the driver,
//! and links a fallback for every other one. A fallback is generated when it is needed, and holds only the functions
//! that are imported.
#![forbid(unsafe_code)]

mod assert;
mod choice;
mod cstring;
mod library;
mod math;

use falx_spirv::status::{self, Guard};
use falx_spirv::{Builder, Module};

pub use choice::{Choice, ChoiceError, Decision, Mode, Path, Reason, Report};
pub use falx_spirv::Error;
pub use library::{ASSERT_FAIL, Library};

/// A module that is ready for a driver or for the translator to OpenCL C.
#[derive(Clone, Debug)]
pub struct Linked {
    /// The kernels and what they use. Each kernel has the two hidden parameters of [`falx_spirv::status`].
    pub module: Module,
    /// The path that each imported library took.
    pub report: Report,
    /// Whether a kernel may set its status flag. An assert on the native path does not.
    pub can_fail: bool,
}

/// Links `module` for a device whose extension string is `extensions`.
///
/// # Errors
/// Fails if a kernel uses an import that no library defines, or declares a library's function with the wrong type.
pub fn link(module: &Module, extensions: &str, choice: &Choice) -> Result<Linked, Error> {
    link_with(module, extensions, choice, Guard::Device, &[])
}

/// Like [`link`], with a choice of who skips a kernel after a failure, and with the portable math functions.
///
/// Each of those is a symbol and a module that exports it. They are written as device code, which only the runtime can
/// compile. Other functions on the portable path get the usual fallback.
///
/// # Errors
/// As for [`link`].
pub fn link_with(
    module: &Module,
    extensions: &str,
    choice: &Choice,
    guard: Guard,
    portable: &[(&str, Module)],
) -> Result<Linked, Error> {
    let mut module = module.clone();
    module.strip();
    let mut report = Report::default();
    let mut fallbacks = Module::default();
    let mut b = Builder::new(&mut fallbacks);
    let (imports, mut definitions) = (module.imports(), Vec::new());
    for import in imports.iter().filter(|import| !status::defines(&import.name)) {
        let (library, function) = Library::find(&import.name).ok_or_else(|| Error::Unresolved(import.name.clone()))?;
        let decision = choice.decide(library, extensions);
        report.add(decision);
        match decision.path {
            Path::Native if library == Library::Assert => assert::adapt_to_native(&mut module, &mut b, import)?,
            Path::Native => {}
            Path::Portable
                if let Some((_, definition)) = portable.iter().find(|(symbol, _)| *symbol == import.name) =>
            {
                definitions.push(definition);
                module.forbid_contraction();
            }
            Path::Fallback | Path::Portable => function.define(&mut b, import)?,
        }
    }
    if !report.decisions().is_empty() {
        module = falx_spirv::link(&[&[&module, &fallbacks], &definitions[..]].concat())?;
    }
    let can_fail = status::instrument(&mut module, guard)?;
    Ok(Linked { module, report, can_fail })
}
