//! Reads a symmetric sparse matrix in the Matrix Market format.

use std::collections::BTreeMap;
use std::str::FromStr;

/// The most rows that a file may have.
const MAX_ROWS: u32 = 50_000_000;

/// A square matrix, by row and column. Both count from 0.
#[derive(Debug, PartialEq)]
pub struct Matrix {
    pub size: u32,
    pub entries: BTreeMap<(u32, u32), f64>,
    /// Whether the file gave only the places of the entries, which are then all 1.
    pub is_pattern: bool,
}

/// A line that is neither blank nor a comment.
struct Line<'a> {
    number: usize,
    words: Vec<&'a str>,
}

impl Line<'_> {
    fn error(&self, problem: &str) -> String {
        format!("line {}: {problem}, in `{:.80}`", self.number, self.words.join(" "))
    }

    fn word<T: FromStr>(&self, at: usize, meaning: &str, is_valid: impl Fn(&T) -> bool) -> Result<T, String> {
        // Fortran writes 1.5D+3.
        let value = self.words.get(at).and_then(|word| word.replace(['D', 'd'], "e").parse().ok());
        value.filter(is_valid).ok_or_else(|| self.error(&format!("word {} should be {meaning}", at + 1)))
    }
}

/// Entries that are given twice add up, as is the custom.
pub fn parse(text: &str) -> Result<Matrix, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).zip(1..);
    let mut lines = lines.map(|(line, number)| Line { number, words: line.split_whitespace().collect() });
    let banner = lines.find(|line| !line.words.is_empty()).ok_or("the file is empty")?;
    let kind = banner.words.join(" ").to_lowercase();
    let (is_pattern, is_half) = match kind.trim_start_matches('%').split_whitespace().collect::<Vec<_>>()[..] {
        [
            "matrixmarket",
            "matrix",
            "coordinate",
            field @ ("real" | "double" | "integer" | "pattern"),
            symmetry @ ("general" | "symmetric"),
        ] => (field == "pattern", symmetry == "symmetric"),
        _ => {
            let expected = "%%MatrixMarket matrix coordinate real|integer|pattern general|symmetric";
            return Err(banner.error(&format!("expected UTF-8 text that starts with `{expected}`")));
        }
    };

    let mut lines = lines.filter(|line| line.words.first().is_some_and(|word| !word.starts_with('%')));
    let sizes = lines.next().ok_or("the line with the sizes is missing")?;
    let size = sizes.word(0, &format!("the number of rows, from 1 to {MAX_ROWS}"), |n| (1..=MAX_ROWS).contains(n))?;
    sizes.word(1, "as many columns as there are rows", |columns: &u32| *columns == size)?;
    let promised: usize = sizes.word(2, "the number of entries", |_| true)?;

    let (mut entries, mut count, mut is_lower) = (BTreeMap::new(), 0, None);
    let index_meaning = format!("an index from 1 to {size}");
    for line in lines {
        let index = |at| line.word(at, &index_meaning, |index| (1..=size).contains(index)).map(|index: u32| index - 1);
        let (row, column) = (index(0)?, index(1)?);
        let value = if is_pattern { 1.0 } else { line.word(2, "a finite number", |value: &f64| value.is_finite())? };
        if line.words.get(if is_pattern { 2 } else { 3 }).is_some_and(|word| !word.starts_with('%')) {
            return Err(line.error("there are too many words"));
        }
        *entries.entry((row, column)).or_default() += value;
        if is_half && row != column {
            if *is_lower.get_or_insert(row > column) != (row > column) {
                return Err(line.error("a symmetric file holds one triangle only, but this entry is in the other"));
            }
            *entries.entry((column, row)).or_default() += value;
        }
        count += 1;
    }
    if count != promised {
        return Err(sizes.error(&format!("the file has {count} entries, not {promised}")));
    }
    Ok(Matrix { size, entries, is_pattern })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 -1\n2 2 30\n";

    #[test]
    fn every_spelling_gives_the_same_matrix() {
        let entries = BTreeMap::from([((0, 0), 4.0), ((0, 1), -1.0), ((1, 0), -1.0), ((1, 1), 30.0)]);
        for text in [
            CLEAN.into(),
            format!("\u{feff}{}", CLEAN.replace('\n', " \r\n\r\n% Größe\r\n")),
            CLEAN.replace("real", "INTEGER").replace(' ', "\t").replace('\n', "\r"),
            CLEAN.replace("2 1 -1", "1 2 -1.").replace("30", "+.3D+02 % last"),
            CLEAN.replace("symmetric\n2 2 3\n1 1 4", "general\n2 2 5\n1 2 -1\n1 1 1\n1 1 3"),
        ] {
            assert_eq!(parse(&text), Ok(Matrix { size: 2, entries: entries.clone(), is_pattern: false }), "{text}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (good, bad, message) in [
            ("real", "complex", "line 1: expected"),
            ("2 2 3", "2 3 3", "line 2: word 2 should be as many columns"),
            ("2 2 3\n", "99999999 99999999 3\n", "line 2: word 1 should be the number of rows"),
            ("2 2 30\n", "", "line 2: the file has 2 entries, not 3"),
            ("2 1 -1", "0 1 -1", "line 4: word 1 should be an index from 1 to 2"),
            ("-1", "-1,5", "line 4: word 3 should be a finite number"),
            ("30", "30 000", "line 5: there are too many words"),
            ("2 2 30", "1 2 -1", "line 5: a symmetric file holds one triangle only"),
        ] {
            let error = parse(&CLEAN.replace(good, bad)).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
