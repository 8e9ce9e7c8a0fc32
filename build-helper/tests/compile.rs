//! Compiles real sources. Without clang, each test says that it is skipped.

use std::fs;
use std::io::Write;

use falx_build::{Compiled, Compiler, Error, Standard};
use falx_devicelib::Library;
use falx_spirv::Module;

/// Compiles `source` from a folder whose name has spaces and accents, beside the header `scale.h`.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln")]
fn compile(compiler: Compiler, source: &str) -> Option<Result<Compiled, Error>> {
    let folder = tempfile::Builder::new().prefix("mes noyaux é ").tempdir().unwrap();
    fs::write(folder.path().join("scale.h"), "#define SCALE 3\n").unwrap();
    fs::write(folder.path().join("a kernel.txt"), source).unwrap();
    match compiler.compile(folder.path().join("a kernel.txt")) {
        Err(Error::NoTools) => writeln!(std::io::stderr(), "skipped: clang and llvm-spirv are missing").ok().and(None),
        outcome => Some(outcome),
    }
}

const SOURCE: &str =
    "#include <falx.h>\n#include \"scale.h\"\nkernel void k(global int *a) {\n    a[0] *= SCALE + MORE;\n}\n";

#[test]
fn a_windows_file_gives_the_same_module() {
    let compiler = Compiler::new().define("MORE=1");
    let Some(clean) = compile(compiler.clone(), SOURCE).map(Result::unwrap) else { return };
    let saved = compile(compiler, &format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"))).unwrap().unwrap();
    assert_eq!(saved.spirv, clean.spirv);
    let names: Vec<_> = clean.inputs.iter().map(|path| path.file_name().unwrap()).collect();
    assert!(names.contains(&"a kernel.txt".as_ref()) && names.contains(&"scale.h".as_ref()), "{names:?}");
    let kernel = Module::from_bytes(&clean.spirv).unwrap().kernel("k").unwrap();
    assert_eq!(kernel.parameters[0].name.as_deref(), Some("a"));
}

#[test]
fn an_error_carries_the_compilers_message() {
    let Some(outcome) = compile(Compiler::new(), SOURCE) else { return };
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("a kernel.txt:4:") && message.contains("undeclared identifier 'MORE'"), "{message}");
}

#[test]
fn code_that_the_optimiser_makes_untranslatable_still_compiles() {
    let source = "kernel void k(global int *a, int n) { a[0] = a[1] / n + a[1] % n; }";
    let Some(outcome) = compile(Compiler::new(), source) else { return };
    assert!(Module::from_bytes(&outcome.unwrap().spirv).unwrap().kernel("k").is_ok());
}

#[test]
fn inline_functions_and_helpers_neither_go_missing_nor_clash() {
    let source = "inline uint turn(uint x, uint n) { return x << (n & 31) | x >> (-n & 31); }\n\
                  kernel void NAME(global uint *a) { a[0] = turn(a[1], a[2]); }";
    let ways = [
        Compiler::new(),
        Compiler::new(),
        Compiler::new().optimize(false),
        Compiler::new().flag("-Xclang").flag("-disable-llvm-passes"),
    ];
    let mut modules = Vec::new();
    for (index, compiler) in ways.into_iter().enumerate() {
        let Some(outcome) = compile(compiler.define(&format!("NAME=k{index}")), source) else { return };
        modules.push(Module::from_bytes(&outcome.unwrap().spirv).unwrap());
    }
    assert_eq!(falx_spirv::link(&modules.iter().collect::<Vec<_>>()).unwrap().imports(), []);
}

#[test]
fn the_header_declares_every_library_function() {
    // Only a function that is declared can be called with too few arguments.
    let symbols: Vec<String> = Library::ALL.into_iter().flat_map(Library::functions).collect();
    let calls: String = symbols.iter().map(|symbol| format!("{symbol}();\n")).collect();
    let compiler = Compiler::new().standard(Standard::Cl12).flag("-ferror-limit=0");
    let Some(outcome) = compile(compiler, &format!("#include <falx.h>\nvoid f(void) {{\n{calls}}}")) else { return };
    assert_eq!(outcome.unwrap_err().to_string().matches("too few arguments").count(), symbols.len());
}
