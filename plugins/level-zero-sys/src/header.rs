//! Compares the bindings with the installed `ze_api.h`, by a C program that prints what the header says.

use crate::constants::{NAMES, RESULTS, SINCE_1_4, SINCE_1_10};
use crate::functions::SIGNATURES;
use crate::structs::{LAYOUTS_1_4, LAYOUTS_1_10, Layout};
use std::io::Write;
use std::process::{Command, Output};

const INCLUDE: &str = "#include <level_zero/ze_api.h>\n#include <stddef.h>\n#include <stdio.h>\n#include <string.h>\n";

/// A C expression, and the value that the bindings take it to have.
type Claim = (String, usize);

/// Compiles and runs `main`. The output is the compiler's if that fails.
fn run(compiler: &str, file: &str, preamble: &str, main: &str) -> std::io::Result<Output> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(file), format!("{INCLUDE}{preamble}\nint main(void) {{ {main} return 0; }}\n"))?;
    let compiled = Command::new(compiler).args([file, "-o", "program"]).current_dir(&folder).output()?;
    if compiled.status.success() { Command::new(folder.path().join("program")).output() } else { Ok(compiled) }
}

/// Checks the claims, unless the compiler or a header that has the constant `needs` is missing.
fn check(compiler: &str, file: &str, needs: &str, preamble: &str, claims: &[Claim]) {
    if !run(compiler, file, "", &format!("(void){needs};")).is_ok_and(|probe| probe.status.success()) {
        writeln!(std::io::stderr(), "skipped: no {compiler}, or no ze_api.h with {needs}").unwrap();
        return;
    }
    let main: String = claims.iter().map(|(value, _)| format!("printf(\"%zu\\n\", (size_t)({value}));\n")).collect();
    let output = run(compiler, file, preamble, &main).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.lines().count(), claims.len());
    for ((expression, ours), theirs) in claims.iter().zip(printed.lines()) {
        assert_eq!(ours.to_string(), theirs, "{expression}");
    }
}

fn claims(constants: &[(&str, u32)], layouts: &[Layout]) -> Vec<Claim> {
    let mut claims: Vec<_> = constants.iter().map(|&(name, value)| (name.to_owned(), value as usize)).collect();
    for &(name, size, fields) in layouts {
        claims.push((format!("sizeof({name})"), size));
        for &(field, offset, size) in fields {
            let field = field.trim_start_matches("r#");
            claims.push((format!("offsetof({name}, {field})"), offset));
            claims.push((format!("sizeof((({name} *)0)->{field})"), size));
        }
    }
    claims
}

#[test]
fn sizes_offsets_and_constants_match_the_header() {
    let mut claims = claims(&[RESULTS, SINCE_1_4].concat(), LAYOUTS_1_4);
    claims.extend(NAMES.iter().map(|(name, text)| (format!("strcmp({name}, {text:?})"), 0)));
    claims.push(("ZE_API_VERSION_1_4".to_owned(), crate::make_version(1, 4) as usize));
    check("cc", "main.c", "ZE_API_VERSION_1_4", "", &claims);
}

#[test]
fn newer_items_match_a_newer_header() {
    check("cc", "main.c", "ZE_API_VERSION_1_10", "", &claims(SINCE_1_10, LAYOUTS_1_10));
}

#[test]
fn parameters_match_the_header_in_number_and_size() {
    // The parameters' sizes are the digits of one decimal number.
    let digits = "template <class... A> size_t digits(ze_result_t (*)(A...)) {
        size_t n = 0;
        ((n = 10 * n + sizeof(A)), ...);
        return n;
    }";
    let claim = |&(name, sizes): &(&str, &[usize])| {
        (format!("digits((decltype(&{name}))0)"), sizes.iter().fold(0, |n, size| 10 * n + size))
    };
    check("c++", "main.cpp", "ZE_API_VERSION_1_4", digits, &SIGNATURES.iter().map(claim).collect::<Vec<_>>());
}
