//! The methods that the crate's source declares without `#[device]`.
//!
//! Rustc may prefer such a method to the one that a device would run, and no type or bound shows that it has.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use proc_macro2::Span;

use crate::source::{self, mentions};

/// What one file says of types.
struct Summary {
    declared: BTreeSet<String>,
    /// Each method, after the name of its type. That of a macro's argument starts with `$`.
    methods: Vec<(String, String)>,
    of_traits: BTreeSet<String>,
}

type Summaries = Vec<(Summary, PathBuf)>;

/// The length of `text` up to and with the `close` that matches its first `open`.
fn balanced(text: &str, open: char, close: char) -> usize {
    let mut depth = 0;
    let end = text.char_indices().find(|&(at, each)| {
        let closes = each == close && !text[..at].ends_with('-');
        depth += i32::from(each == open) - i32::from(closes);
        closes && depth == 0
    });
    end.map_or(text.len(), |(at, _)| at + 1)
}

fn after_generics(text: &str) -> &str {
    let text = text.trim_start();
    if text.starts_with('<') { &text[balanced(text, '<', '>')..] } else { text }
}

/// The type that the text between `impl` and `{` names, unless it names a trait too.
fn inherent_type(header: &str) -> Option<&str> {
    let header = after_generics(header);
    let header = &header[..mentions(header, "where").next().unwrap_or(header.len())];
    let name = header.split('<').next()?.rsplit("::").next()?;
    mentions(header, "for").next().is_none().then_some(name.trim())
}

/// What follows each `keyword`, which starts with the name that it declares.
fn declarations<'a>(text: &'a str, keyword: &'a str) -> impl Iterator<Item = (String, &'a str)> {
    mentions(text, keyword)
        .map(|at| text[at + keyword.len()..].trim_start().trim_start_matches("r#"))
        .map(|rest| (rest.chars().take_while(|&each| source::is_in_word(each)).collect(), rest))
}

/// The header and the methods of each unmarked item that starts with `keyword`.
fn items<'a>(source: &'a str, keyword: &'a str) -> impl Iterator<Item = (&'a str, impl Iterator<Item = String>)> {
    let has_receiver = |rest: &str| {
        let rest = after_generics(rest.trim_start_matches(source::is_in_word));
        mentions(&rest[..balanced(rest, '(', ')')], "self").next().is_some()
    };
    mentions(source, keyword).filter_map(move |at| {
        let (attributes, rest) = (source[..at].rsplit([';', '{', '}']).next()?, &source[at + keyword.len()..]);
        let (header, body) = rest.split_at(rest.find('{')?);
        let functions = declarations(&body[..balanced(body, '{', '}')], "fn");
        let methods = functions.filter(move |(_, rest)| has_receiver(rest)).map(|(name, _)| name);
        mentions(attributes, "device").next().is_none().then_some((header, methods))
    })
}

fn summarise(source: &str) -> Summary {
    let impls = items(source, "impl").filter_map(|(header, methods)| Some((inherent_type(header)?, methods)));
    Summary {
        declared: ["struct", "enum", "trait"]
            .iter()
            .flat_map(|kind| declarations(source, kind))
            .map(|(name, _)| name)
            .collect(),
        methods: impls.flat_map(|(ty, methods)| methods.map(|name| (ty.to_owned(), name))).collect(),
        of_traits: items(source, "trait").flat_map(|(_, methods)| methods).collect(),
    }
}

/// The folder of the crate that `file` is in, unless that is a crate by itself.
fn crate_folder(file: &Path) -> Option<&Path> {
    let is_root = |folder: &&Path| ["lib.rs", "main.rs"].iter().any(|root| folder.join(root).is_file());
    file.ancestors().skip(1).take_while(|folder| !folder.join("Cargo.toml").is_file()).find(is_root)
}

/// The file that the macro being expanded is in, and each source file of its crate.
fn crate_summaries() -> (PathBuf, Rc<Summaries>) {
    thread_local!(static READ: RefCell<BTreeMap<PathBuf, Rc<Summaries>>> = RefCell::default());
    let Some(own) = Span::call_site().local_file() else { return Default::default() };
    let read = |root: &PathBuf| {
        let paths = walkdir::WalkDir::new(root).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let sources = paths.filter(|path| *path == own || path.extension().is_some_and(|extension| extension == "rs"));
        Rc::new(sources.map(|path| (summarise(&source::read(&path)), path)).collect())
    };
    let root = crate_folder(&own).unwrap_or(&own).to_owned();
    let summaries = READ.with_borrow_mut(|known| known.entry(root).or_insert_with_key(read).clone());
    (own, summaries)
}

/// The methods that `ty`, which the macro being expanded stands on, has in unmarked inherent impls.
pub fn methods(ty: &str) -> BTreeSet<String> {
    let (own, summaries) = crate_summaries();
    // Another file that declares a type of this name means that one.
    let relevant = summaries.iter().filter(|(summary, file)| *file == own || !summary.declared.contains(ty));
    let methods = relevant.flat_map(|(summary, file)| {
        let is_own = *file == own;
        summary.methods.iter().filter(move |(owner, _)| owner == ty || is_own && owner.starts_with('$'))
    });
    methods.map(|(_, method)| method.clone()).collect()
}

/// Whether the crate has a type or a trait of this name.
pub fn is_declared(name: &str) -> bool {
    crate_summaries().1.iter().any(|(summary, _)| summary.declared.contains(name))
}

/// Whether an unmarked trait has a method of this name.
pub fn is_in_trait(method: &str) -> bool {
    crate_summaries().1.iter().any(|(summary, _)| summary.of_traits.contains(method))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unmarked_inherent_methods_count() {
        let source = "impl<F: Fn() -> u8> a::P<F> where for<'a> F: Copy {\r\n  pub fn r#one<T>(&self) { if é {} }\r\n \
                      fn new() -> Self {} fn two(mut self, f: impl Fn()) {} }\r\n struct Q; trait T { fn new(); fn four(&self); } \
                      #[falx::device] impl P { fn marked(self) {} } impl Area for P { fn area(self) {} }\
                      fn free(self_made: impl P) {} impl $ty { fn three(self) {} }";
        let Summary { declared, methods, of_traits } = summarise(source);
        assert_eq!(Vec::from_iter(of_traits), ["four"]);
        assert_eq!(Vec::from_iter(declared), ["Q", "T"]);
        assert_eq!(
            Vec::from_iter(methods.iter().map(|(ty, name)| format!("{ty}::{name}"))),
            ["P::one", "P::two", "$ty::three"]
        );
    }
}
