//! The portable functions as SPIR-V, to link with any module that imports them.

use falx_compiler::types::Type;
use falx_compiler::{Argument, Work, facts};
use falx_devicelib::{Choice, Library, Linked, Mode};
use falx_spirv::Module;
use falx_spirv::status::Guard;
use parking_lot::Mutex;

use super::PORTABLE;
use crate::kernel::compile;
use crate::{DeviceCopy, Kernel, Result};

/// Gives a function as a kernel of two floats, and their type.
pub(super) type Source = fn() -> (facts::Kernel, Type);

pub(super) fn source<T: DeviceCopy, K: Kernel<(T, T), T>>(_: K) -> (facts::Kernel, Type) {
    (K::describe(), T::device_type())
}

/// The source of `symbol`, if that is a portable function.
fn find(symbol: &str) -> Option<Source> {
    let (library, name) = Library::c_name(symbol)?;
    let (_, [single, double]) = PORTABLE.iter().find(|(each, _)| *each == name)?;
    Some(if library == Library::Math { *single } else { *double })
}

/// A module that exports `symbol`. Each is compiled once.
fn definition(symbol: &str, source: Source) -> Result<Module> {
    static COMPILED: Mutex<Vec<(String, Module)>> = Mutex::new(Vec::new());
    let mut compiled = COMPILED.lock();
    if let Some((_, module)) = compiled.iter().find(|(each, _)| each == symbol) {
        return Ok(module.clone());
    }
    let words = compile(|| {
        let (kernel, ty) = source();
        Work::new(kernel, &Argument::Pair(ty.clone()), Some(&ty), &[])?.export(symbol)
    })?;
    let module = Module::from_words(&words)?;
    compiled.push((symbol.into(), module.clone()));
    Ok(module)
}

/// Links `module` with the device libraries, for a device whose extension string is `extensions`.
///
/// # Errors
/// Fails if a kernel uses an import that no library defines, or declares a library's function with the wrong type.
pub fn link(module: &Module, extensions: &str, choice: &Choice, guard: Guard) -> Result<Linked> {
    let is_wanted = |symbol| Library::of(symbol).is_some_and(|library| choice.mode(library) == Mode::Portable);
    let imports = module.imports();
    let symbols = imports.iter().map(|import| import.name.as_str()).filter(|symbol| is_wanted(symbol));
    let portable = symbols.filter_map(|symbol| Some(definition(symbol, find(symbol)?).map(|module| (symbol, module))));
    Ok(falx_devicelib::link_with(module, extensions, choice, guard, &portable.collect::<Result<Vec<_>>>()?)?)
}
