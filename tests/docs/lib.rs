//! Every `rust` block of README.md and the pages under docs/, as a doc test: `cargo test -p falx-doc-tests`.
//!
//! A block may use `?` and falx's prelude without saying so. `rust,no_run` is only compiled, `rust,compile_fail` must not
//! compile, and `rust,ignore` is tested all the same. A test is named after its page and line, as `guide_line_12`.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
