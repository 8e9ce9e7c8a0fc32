//! A slot's record: the code that writes an assertion into it, and the decoder that reads it.

use std::ops::Range;

use rspirv::spirv::{Op, StorageClass};

use super::{CLAIM_ASSERT, Flag, RECORD_BYTES, STOP, VALUE_WORDS, VALUES};
use crate::Scalar;
use crate::builder::{Builder, Value};

/// The words after the kernel's own: the line, three global ids and three local ids.
const NUMBERS: Range<usize> = VALUE_WORDS..VALUE_WORDS + 7;
/// The bytes of each string. One that fills its range has no closing zero, and was cut.
const FILE: Range<usize> = 1024..2048;
const FUNCTION: Range<usize> = 2048..3072;
const EXPRESSION: Range<usize> = 3072..RECORD_BYTES;

/// What a failed launch left in its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The words that the work-item that won `__falx_claim` wrote. The rest of them are left from earlier launches.
    pub values: Option<[u64; VALUE_WORDS]>,
    /// What the fallback assert was called with.
    pub assertion: Option<Assertion>,
}

/// The arguments of a failed assert. A file or function name past 1 KiB, or an expression past 5 KiB, ends in `…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    /// The text of the condition.
    pub expression: String,
    /// The source file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The enclosing function, if the caller named one.
    pub function: Option<String>,
    /// The work-item's global id.
    pub global_id: [u64; 3],
    /// The work-item's id in its group.
    pub local_id: [u64; 3],
}

impl Record {
    /// Decodes the record of a slot whose flag is `flag`.
    pub fn decode(flag: Flag, bytes: &[u8; RECORD_BYTES]) -> Record {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let ids = |start| std::array::from_fn(|axis| word(NUMBERS.start + start + axis));
        let assertion = flag.has(Flag::ASSERTION).then(|| Assertion {
            expression: text(&bytes[EXPRESSION]),
            file: text(&bytes[FILE]),
            line: word(NUMBERS.start) as u32,
            function: Some(text(&bytes[FUNCTION])).filter(|name| !name.is_empty()),
            global_id: ids(1),
            local_id: ids(4),
        });
        Record { values: flag.has(Flag::VALUES).then(|| std::array::from_fn(word)), assertion }
    }
}

fn text(field: &[u8]) -> String {
    match field.iter().position(|byte| *byte == 0) {
        Some(end) => String::from_utf8_lossy(&field[..end]).into_owned(),
        None => format!("{}…", String::from_utf8_lossy(field).trim_end_matches(char::REPLACEMENT_CHARACTER)),
    }
}

/// Writes code that records a failed assert, unless another work-item was first, and then stops this work-item.
///
/// `strings` are pointers to the bytes of the expression, the file and the function; each may be null.
/// `line` has 32 bits, and `ids` are the global and then the local id, of 64 bits each.
pub fn write_assertion(b: &mut Builder<'_>, strings: [Value; 3], line: Value, ids: [Value; 6]) {
    let [void, byte, int, long] = [b.void(), b.scalar(Scalar::Int(8)), line.ty, ids[0].ty];
    let words = b.pointer(StorageClass::CrossWorkgroup, long);
    let [claim, values, stop] =
        [(CLAIM_ASSERT, int), (VALUES, words), (STOP, void)].map(|(name, result)| b.import(name, result, &[]));
    let claimed = b.call(claim, &[]);
    let is_first = b.is_nonzero(claimed);
    b.when(is_first, |b| {
        let record = b.call(values, &[]);
        let line = b.op(Op::UConvert, long, &[line]);
        for (index, number) in NUMBERS.zip([line].into_iter().chain(ids)) {
            let index = b.int(64, index as u64);
            let place = b.offset(record, index);
            b.store(place, number);
        }
        let record = b.cast(record, byte);
        for (field, source) in [EXPRESSION, FILE, FUNCTION].into_iter().zip(strings) {
            let [start, room] = [field.start, field.len()].map(|bytes| b.int(64, bytes as u64));
            let target = b.offset(record, start);
            copy_string(b, target, source, room);
        }
    });
    b.call(stop, &[]);
}

fn copy_string(b: &mut Builder<'_>, target: Value, source: Value, room: Value) {
    let end = b.int(8, 0);
    b.store(target, end);
    // A null pointer into constant or private memory need not have the address zero.
    let [address, null] = [source, b.zero(source.ty)].map(|pointer| b.op(Op::ConvertPtrToU, room.ty, &[pointer]));
    let is_given = b.compare(Op::INotEqual, address, null);
    b.when(is_given, |b| {
        b.repeat(room, |b, index| {
            let [to, from] = [target, source].map(|start| b.offset(start, index));
            let byte = b.load(from);
            b.store(to, byte);
            Some(b.is_nonzero(byte))
        });
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_string_ends_between_characters() {
        assert_eq!(text(&"größe".as_bytes()[..3]), "gr…");
        assert_eq!(text("größe\0rest".as_bytes()), "größe");
    }
}
