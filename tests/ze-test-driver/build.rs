//! Generates the driver's types from the installed Level Zero headers. Without them, or without libclang, the library
//! is built with no driver in it, and its tests say that they are skipped.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

const HEADERS: &str = "/usr/include/level_zero";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_headers)");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=src/driver/tables.rs");
    let header = Path::new(HEADERS).join("ze_ddi.h");
    // A path that is missing would count as changed in every build.
    let watched = header.ancestors().find(|path| path.exists()).filter(|path| path.starts_with("/usr/include"));
    watched.inspect(|path| println!("cargo::rerun-if-changed={}", path.display()));
    if !header.exists() {
        return;
    }
    // bindgen panics when it finds no libclang.
    let Ok(bindings) = std::panic::catch_unwind(|| {
        bindgen::builder()
            .header(header.to_string_lossy())
            .allowlist_type("ze_(.*_dditable|.*_flag|.*_exp_desc|.*_ext_properties)_t")
            .allowlist_var("ZE_.*")
            .prepend_enum_name(false)
            .derive_default(true)
            .generate_comments(false)
            .layout_tests(false)
            .generate()
    }) else {
        println!(
            "cargo::warning=the Level Zero test driver is left out: install libclang, then `cargo clean -p falx-ze-test-driver`"
        );
        return;
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    bindings.expect("the header is valid C").write_to_file(out.join("ze.rs")).expect("OUT_DIR is writable");
    fs::write(out.join("empty_tables.rs"), empty_tables()).expect("OUT_DIR is writable");
    println!("cargo::rustc-cfg=has_headers");
}

/// Old loaders insist on every table that the headers declare, so those that the driver does not fill are exported too.
fn empty_tables() -> String {
    let getters = |path: PathBuf| -> BTreeSet<String> {
        let text = fs::read_to_string(path).expect("the file is readable");
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.filter(|word| word.starts_with("ze") && word.ends_with("ProcAddrTable")).map(str::to_owned).collect()
    };
    let filled = getters("src/driver/tables.rs".into());
    let declared = ["ze_ddi.h", "zes_ddi.h", "zet_ddi.h"].map(|name| getters(Path::new(HEADERS).join(name)));
    declared.iter().flat_map(|names| names - &filled).map(|name| format!("empty_table!({name});\n")).collect()
}
