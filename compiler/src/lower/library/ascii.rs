//! The methods that take a byte for a character.

use crate::ir::{self, Binary, Compare};
use crate::lower::Lowerer;

/// The bit that tells the lower case from the upper.
const CASE: i128 = 0x20;

impl Lowerer<'_> {
    pub(super) fn ascii_method(&mut self, x: ir::Value, name: &str) -> Option<ir::Value> {
        // The first and the last byte of each range.
        let ranges: &[u8] = match name {
            "is_ascii_digit" => b"09",
            "is_ascii_hexdigit" => b"09AFaf",
            "is_ascii_uppercase" | "to_ascii_lowercase" => b"AZ",
            "is_ascii_lowercase" | "to_ascii_uppercase" => b"az",
            "is_ascii_alphabetic" => b"AZaz",
            "is_ascii_alphanumeric" => b"09AZaz",
            "is_ascii_whitespace" => b"\t\n\x0c\r  ",
            _ => return None,
        };
        let none = self.b.bool(false);
        let is_within = ranges.chunks(2).fold(none, |any, ends| {
            let past = self.b.binary_with(Binary::Sub, x, ends[0].into());
            let is_this = self.b.compare_with(Compare::Le, past, (ends[1] - ends[0]).into());
            self.b.or(any, is_this)
        });
        if name.starts_with("is") {
            return Some(is_within);
        }
        let other_case = self.b.binary_with(Binary::Xor, x, CASE);
        Some(self.b.select(is_within, other_case, x))
    }
}
