//! Which traits a type derives.
//!
//! A derived `PartialEq` compares field by field, and a written one may do anything, so a device must know which it is.
//! Rustc hides the other derives from a derive macro. They are read from the source file instead; where that fails,
//! the trait counts as written, and a kernel that uses it is refused.

use proc_macro2::Span;
use quote::ToTokens;
use syn::Attribute;

/// The text of the attributes that the macro being expanded stands among.
fn surrounding_attributes(source: &str, line: usize) -> Option<String> {
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    let (before, after) = lines.split_at_checked(line.checked_sub(1)?)?;
    let start = before.iter().rposition(|line| line.ends_with([';', '{', '}'])).map_or(0, |end| end + 1);
    let text = [&before[start..], &after[..after.len().min(100)]].concat().join(" ");
    let end = ["struct ", "enum "].iter().filter_map(|keyword| text.find(keyword)).min()?;
    Some(text[..end].to_owned()).filter(|text| text.contains("DeviceCopy"))
}

fn lists(text: &str, name: &str) -> bool {
    let mut lists =
        text.split("derive").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('(')?.split(')').next());
    lists.any(|list| list.split(|c: char| !c.is_alphanumeric()).any(|word| word == name))
}

/// The methods of std's traits that are derived for the type with these attributes.
pub fn methods(attrs: &[Attribute]) -> Vec<&'static str> {
    let span = Span::call_site();
    let mut text = surrounding_attributes(&crate::source::around(span), span.start().line).unwrap_or_default();
    text.extend(
        attrs.iter().filter(|each| each.path().is_ident("derive")).map(|each| each.to_token_stream().to_string()),
    );
    let derived = ["Clone", "PartialEq", "PartialOrd", "Ord"].into_iter().filter(|name| lists(&text, name));
    derived.filter_map(crate::names::overloaded_method).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_types_own_derives_count() {
        let source = "\u{feff}#[derive(PartialOrd)]\r\nstruct A;\r\n\r\n#[derive(\r\n  \
                      PartialEq,\r\n)]\r\n#[derive(Clone, falx::DeviceCopy)] pub struct B;\r\n#[derive(PartialOrd)] enum C {}";
        let text = surrounding_attributes(source, 7).unwrap();
        assert!(lists(&text, "PartialEq") && !lists(&text, "PartialOrd") && !lists(&text, "Eq"));
        assert_eq!(surrounding_attributes(source, 8), None);
    }
}
