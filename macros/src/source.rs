//! Reads the user's source files, for what rustc does not show to a macro.

use std::path::Path;

use proc_macro2::{Ident, Span};

/// A file's lines, without their line comments; none if it cannot be read.
pub fn read(file: &Path) -> String {
    let source = std::fs::read_to_string(file).unwrap_or_default();
    source.lines().flat_map(|line| [line.split("//").next().unwrap_or_default(), "\n"]).collect()
}

/// The same for the file that `span` is in.
pub fn around(span: Span) -> String {
    span.local_file().map(|file| read(&file)).unwrap_or_default()
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Where `word` stands in `text` as a whole word.
pub fn mentions<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let found = text.match_indices(word).map(|(at, _)| at);
    found.filter(move |&at| !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word))
}

/// Whether the function that `before` ends inside has a parameter or a `let` of this name.
fn declares(before: &str, name: &str) -> bool {
    let is_item = |&at: &usize| before[at + 2..].starts_with(char::is_whitespace);
    let function = &before[mentions(before, "fn").filter(is_item).last().unwrap_or(before.len())..];
    let signature = function.find('{').unwrap_or(0);
    mentions(function, name).any(|at| {
        let (left, right) = (function[..at].trim_end(), function[at + name.len()..].trim_start());
        let is_parameter = at < signature && right.starts_with(':') && !right.starts_with("::");
        is_parameter || left.trim_end_matches("mut").trim_end().ends_with("let") && right.starts_with([':', '='])
    })
}

/// Whether `name` looks like a variable of the function around it. A wrong answer leads to a refusal.
pub fn is_variable(name: &Ident) -> bool {
    let source = around(name.span());
    let before: String = source.split_inclusive('\n').take(name.span().start().line).collect();
    declares(&before, &name.to_string())
}

#[cfg(test)]
mod tests {
    use super::declares;

    #[test]
    fn parameters_and_lets_are_variables() {
        let before =
            "fn old(h: u8) {}\nfn map<F: Fn(u8)>(f: F, p: fn(u8), q: m::Q) { let mut g = P { x: 1 }; if let y(";
        assert_eq!(
            ["f", "g", "h", "m", "x", "y"].map(|name| declares(before, name)),
            [true, true, false, false, false, false]
        );
    }
}
