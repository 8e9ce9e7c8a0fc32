//! Writes each Rust snippet of the manual as the documentation of an empty module.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

fn main() -> Result<(), Box<dyn Error>> {
    let (readme, folder) = (Path::new("../../README.md"), Path::new("../../docs"));
    println!("cargo::rerun-if-changed={}\ncargo::rerun-if-changed={}", readme.display(), folder.display());
    let mut pages = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    pages.push(readme.into());
    pages.retain(|page| page.exists() && page.extension().is_some_and(|extension| extension == "md"));

    let mut modules = String::new();
    for page in pages {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for (line, test) in doc_tests(&fs::read_to_string(&page)?) {
            writeln!(modules, "#[doc = {test:?}] mod {name}_line_{line} {{}}")?;
        }
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("snippets.rs"), modules)?)
}

/// Each Rust block of a page, with its line.
fn doc_tests(page: &str) -> Vec<(usize, String)> {
    let (mut events, mut tests) = (Parser::new(page).into_offset_iter(), Vec::new());
    while let Some((event, place)) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tags))) = event
            && tags.split([',', ' ']).next() == Some("rust")
        {
            let texts = events.by_ref().map_while(|(event, _)| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            tests.push((page[..place.start].matches('\n').count() + 1, doc_test(&tags, &texts.collect::<String>())));
        }
    }
    tests
}

/// Adds what a reader takes for granted: the prelude, and somewhere for `?` to return to.
fn doc_test(tags: &str, code: &str) -> String {
    let has_result = code.contains("fn main(") || code.trim_end().ends_with("(())");
    let ending = if has_result { "" } else { "Ok::<(), Box<dyn std::error::Error>>(())\n" };
    format!("````{}\nuse falx::prelude::*;\n{code}{ending}````", tags.replace("ignore", ""))
}
