//! The places where a kernel can fail or print, and how the words that it leaves there become text.

use std::fmt::{self, Write};

use crate::syntax::Stream;
use crate::types::{Scalar, Type};

/// The words that a failing work-item can leave: its site, its ids, and the values of the message.
pub(crate) const RECORD_WORDS: usize = falx_spirv::status::VALUE_WORDS;
/// Words of the record before the message's values.
pub(crate) const HEADER_WORDS: usize = 7;

/// A line of the user's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, as `file!()` names it.
    pub file: &'static str,
    /// The line, from 1.
    pub line: u32,
    /// The path of the function.
    pub function: &'static str,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What a site checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One of the `assert!` family, with the text of its test and its column.
    Assert(&'static str, u32),
    /// An index or a range of indices.
    Index,
    /// A divisor.
    Division,
    /// An integer overflow.
    Overflow,
    /// `panic!`, `unwrap` and their kin.
    Panic,
    /// That a whole group reaches a barrier.
    Barrier,
    /// Nothing: it prints.
    Print(Stream),
}

/// A format string, compiled by rustc.
#[derive(Clone, Copy, Debug)]
pub struct Formatter {
    /// The type of each argument; `None` for a string.
    pub types: fn() -> Vec<Option<Type>>,
    /// Turns the arguments' leaves into the text.
    pub print: fn(&mut Words<'_>) -> String,
}

/// A part of a message.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece {
    Text(&'static str),
    /// One word, printed as `{:?}` would.
    Number(Scalar),
    /// One word that stands for a string.
    Str,
    Format(Formatter),
}

/// Leaves being read back.
pub struct Words<'a> {
    words: std::slice::Iter<'a, u64>,
    texts: &'a [&'static str],
}

impl<'a> Words<'a> {
    /// Reads `words`.
    pub fn new(words: &'a [u64]) -> Self {
        Self { words: words.iter(), texts: &[] }
    }

    /// The next leaf; zero past the end.
    pub fn word(&mut self) -> u64 {
        self.words.next().copied().unwrap_or(0)
    }

    /// The string that the next leaf stands for.
    pub fn text(&mut self) -> &'static str {
        self.texts.get(self.word() as usize).copied().unwrap_or("")
    }
}

/// A place where a kernel can fail or print.
#[derive(Clone, Debug)]
pub struct Site {
    /// What it checks.
    pub kind: Kind,
    /// Where it is.
    pub location: Location,
    pub(crate) message: Vec<Piece>,
    /// The strings that the message's words can stand for.
    pub(crate) texts: Vec<&'static str>,
    /// The number of words that the message takes.
    pub(crate) words: usize,
}

/// The failure of a barrier or collective that only some of its items reach.
pub const DIVERGENCE: &str = "only part of the group reached this barrier or collective";

impl Site {
    /// A barrier or a shuffle.
    pub(crate) fn meeting(location: Location) -> Self {
        Self { kind: Kind::Barrier, location, message: vec![Piece::Text(DIVERGENCE)], texts: Vec::new(), words: 0 }
    }

    /// Whether it has a text, as all but a bare `assert!` do.
    pub fn has_message(&self) -> bool {
        !matches!(self.kind, Kind::Assert(..)) || !self.message.is_empty()
    }

    /// Rust's own text for this failure. That of a bare `assert!` is empty.
    fn message(&self, words: &[u64]) -> String {
        let mut words = Words { words: words.iter(), texts: &self.texts };
        let mut text = String::new();
        for piece in &self.message {
            // Writing to a string cannot fail.
            let _ = match *piece {
                Piece::Text(part) => text.write_str(part),
                Piece::Str => text.write_str(words.text()),
                Piece::Format(format) => text.write_str(&(format.print)(&mut words)),
                Piece::Number(Scalar::F32) => write!(text, "{:?}", f32::from_bits(words.word() as u32)),
                Piece::Number(Scalar::F64) => write!(text, "{:?}", f64::from_bits(words.word())),
                Piece::Number(ty) => write!(text, "{}", ty.integer(words.word())),
            };
        }
        text
    }
}

/// A failure of one work-item.
#[derive(Debug)]
pub struct Report {
    /// What failed.
    pub kind: Kind,
    /// Where.
    pub location: Location,
    /// Rust's text for the panic; empty for an `assert!` without a message.
    pub message: String,
    /// The work-item, in the user's order of axes.
    pub global_id: [u64; 3],
    /// Its position in its group.
    pub local_id: [u64; 3],
}

/// The sites of one kernel, by number.
#[derive(Clone, Debug, Default)]
pub struct Sites(pub(crate) Vec<Site>);

impl Sites {
    /// Reads the record that a device wrote. `None` if it names no site.
    pub fn decode(&self, record: &[u64]) -> Option<Report> {
        let (&[site, g0, g1, g2, l0, l1, l2], values) = record.split_first_chunk::<HEADER_WORDS>()?;
        (site < self.0.len() as u64).then(|| self.report(site as usize, [[g0, g1, g2], [l0, l1, l2]], values))
    }

    /// The failure of the item with this global and local id, at the site of this number.
    pub fn report(&self, site: usize, [global_id, local_id]: [[u64; 3]; 2], words: &[u64]) -> Report {
        let site = &self.0[site];
        Report { kind: site.kind, location: site.location, message: site.message(words), global_id, local_id }
    }

    /// The text in a kernel's log. Its first word counts the words asked for; each entry is a site, counted from 1,
    /// and that site's words. A zero ends a log that ran out of room.
    pub fn printed<'a>(&'a self, log: &'a [u64]) -> impl Iterator<Item = (Stream, String)> + 'a {
        let mut rest = log.split_first().map_or(&[][..], |(&used, rest)| &rest[..rest.len().min(used as usize)]);
        std::iter::from_fn(move || {
            let (&number, tail) = rest.split_first()?;
            let site = self.0.get((number as usize).checked_sub(1)?)?;
            let (values, tail) = tail.split_at_checked(site.words)?;
            rest = tail;
            let Kind::Print(stream) = site.kind else { return None };
            Some((stream, site.message(values)))
        })
    }
}

/// The site that best accounts for a panic of the host's copy at this file, line and column.
///
/// A panic inside std, or inside a `macro_rules!`, names another line than its site. Then the message must tell.
pub fn site_of_panic<'a>(
    all: impl Iterator<Item = &'a Sites>,
    at: (&str, u32, u32),
    message: &str,
) -> Option<&'a Site> {
    let (file, line, column) = at;
    let score = |site: &Site| {
        let here = site.location.file == file && site.location.line == line;
        let opens = match site.message.first() {
            Some(Piece::Text(text)) => message.starts_with(text),
            Some(_) => false,
            None => message.starts_with("assertion failed"),
        };
        match site.kind {
            Kind::Assert(_, own) if here && own == column => 8,
            Kind::Assert(..) => u32::from(opens),
            Kind::Print(_) => 0,
            kind => 4 * u32::from(here) + 2 * u32::from(opens) + u32::from(here && kind == Kind::Panic),
        }
    };
    all.flat_map(|sites| &sites.0).filter(|site| score(site) > 0).min_by_key(|site| std::cmp::Reverse(score(site)))
}
