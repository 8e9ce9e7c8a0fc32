//! `printf`. Drivers want its format and its `%s` arguments as literals.

use super::function::Writer;
use crate::ir::Inst;
use crate::{Result, Space};

impl Writer<'_, '_> {
    /// Translates a `printf` whose format is the operand at `first`.
    pub fn printf(&mut self, inst: &Inst, first: usize) -> Result<()> {
        let mut arguments = String::new();
        let mut takes_lanes = false;
        for (position, id) in inst.ids_from(first).enumerate() {
            let address = self.unit.address(id, |id| self.defs.get(&id).copied());
            arguments += &match address.and_then(|address| self.unit.string(address).ok()) {
                Some(format) if position == 0 => {
                    takes_lanes = true;
                    quote(&without_vectors(&format))
                }
                Some(text) => quote(&text),
                None => {
                    let value = self.value(id)?;
                    match self.unit.as_number(value.ty).filter(|number| number.is_vector() && takes_lanes) {
                        Some(vector) => (0..vector.lanes)
                            .map(|lane| self.lane(&value, lane))
                            .collect::<Result<Vec<_>>>()?
                            .join(", "),
                        None if value.space == Some(Space::Constant) => format!("(constant char *){value}"),
                        None => value.text,
                    }
                }
            };
            arguments += ", ";
            self.unit.check_size(&arguments)?;
        }
        self.define(inst, format_args!("printf({})", arguments.trim_end_matches(", ")))
    }
}

fn quote(text: &[u8]) -> String {
    let escape = |byte: &u8| match byte {
        b' '..=b'~' if !br#""\?"#.contains(byte) => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.iter().map(escape).collect::<String>())
}

/// Writes each conversion of a vector as one for each lane. NVIDIA's driver loses the text before such a conversion.
fn without_vectors(mut format: &[u8]) -> Vec<u8> {
    let mut take_while = |test: fn(&u8) -> bool, most: usize| {
        format.split_off(..format.iter().take(most).take_while(|byte| test(byte)).count()).unwrap_or_default()
    };
    let mut plain = Vec::new();
    loop {
        plain.extend(take_while(|byte| *byte != b'%', usize::MAX));
        let percent = take_while(|_| true, 1);
        if percent.is_empty() {
            return plain;
        }
        let style = take_while(|byte| b"-+ #.0123456789".contains(byte), usize::MAX);
        take_while(|byte| *byte == b'v', 1);
        let lanes = take_while(u8::is_ascii_digit, 2).iter().fold(0, |sum, digit| 10 * sum + usize::from(digit - b'0'));
        let (length, conversion) = (take_while(|byte| b"hl".contains(byte), 2), take_while(|_| true, 1));
        let is_integer = conversion.iter().all(|byte| b"diouxX".contains(byte));
        let length = if lanes == 0 || (is_integer && length != b"hl") { length } else { b"" };
        plain.extend(vec![[percent, style, length, conversion].concat(); lanes.clamp(1, 16)].join(&b','));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_conversions_become_scalar_ones() {
        let plain = without_vectors(b"%ld%% v2 %5.1v2hlf %#v3hhx %v2ld %v2lf %");
        assert_eq!(plain, b"%ld%% v2 %5.1f,%5.1f %#hhx,%#hhx,%#hhx %ld,%ld %f,%f %");
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(quote("\"??/\\\nü1".as_bytes()), r#""\042\077\077/\134\012\303\2741""#);
    }
}
