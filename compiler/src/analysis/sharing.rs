//! Proves that work-items keep to their own elements.
//!
//! An address is read as a number with *digits*: each term of its sum is one. If no digit can carry into an id's digit,
//! and an id's digit cannot carry into the next, the id can be read back from the address, so no two items share one.

use super::linear::{Atom, Linear};
use super::prove::Extent;
use crate::facts::Space;
use crate::ir::Id;

/// Who may touch an element that a work-item writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Nothing is written.
    ReadOnly,
    /// Only that item.
    Item,
    /// Only its group.
    Group,
    /// Nothing is proved, but the program has promised that its items do not race.
    Promised,
    /// Any item, but all by atomic operations.
    Atomic,
    /// Any item.
    Any,
}

#[derive(Clone)]
pub(super) struct Access {
    /// Counted in values of `size` bytes.
    pub index: Linear,
    pub size: usize,
    pub is_atomic: bool,
}

/// The multiples of `step` from zero to `span`.
#[derive(Clone, Copy)]
struct Digit {
    step: i128,
    span: i128,
    is_id: bool,
}

pub(super) fn sharing<'a>(accesses: impl Iterator<Item = &'a Access>, space: Space, extent: &Extent) -> Sharing {
    let accesses: Vec<_> = accesses.collect();
    let separates = |kinds: &[fn(u8) -> Id]| {
        let ids = kinds.iter().flat_map(|kind| (0..3).map(kind)).filter(|id| extent.range_of(*id).high > 0);
        digits(&accesses, &ids.collect::<Vec<_>>(), extent).is_some_and(are_separate)
    };
    let item: &[fn(u8) -> Id] = match (space, extent.local) {
        (Space::Local, _) => &[Id::Local],
        (Space::Global, Some(_)) => &[Id::Group, Id::Local],
        (Space::Global, None) => &[Id::Global],
    };
    if accesses.is_empty() {
        Sharing::ReadOnly
    } else if separates(item) {
        Sharing::Item
    } else if space == Space::Local || (extent.local.is_some() && separates(&[Id::Group])) {
        Sharing::Group
    } else if accesses.iter().all(|access| access.is_atomic) {
        Sharing::Atomic
    } else {
        Sharing::Any
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// Digits that cover the bytes of all `accesses`. `None` unless all step alike with each of `ids`.
fn digits(accesses: &[&Access], ids: &[Id], extent: &Extent) -> Option<Vec<Digit>> {
    let (mut digits, mut starts, mut id_steps) = (Vec::<Digit>::new(), Vec::new(), None);
    for access in accesses {
        let bytes = Linear::default().plus(access.size as i128, &access.index)?;
        let step_of = |id: &Id| bytes.terms.iter().find(|term| term.atom == Atom::Id(*id)).map(|term| term.factor);
        let steps = ids.iter().map(step_of).collect::<Option<Vec<_>>>()?;
        if *id_steps.get_or_insert_with(|| steps.clone()) != steps {
            return None;
        }
        let (mut start, mut own) =
            (bytes.constant, vec![Digit { step: 1, span: access.size as i128 - 1, is_id: false }]);
        for term in bytes.terms.iter().filter(|term| !matches!(term.atom, Atom::Id(id) if ids.contains(&id))) {
            let ends = [term.factor.checked_mul(term.range.low)?, term.factor.checked_mul(term.range.high)?];
            let (step, span) = (term.factor.abs(), ends[0].checked_sub(ends[1])?.checked_abs()?);
            start = start.checked_add(ends[0].min(ends[1]))?;
            match own.iter_mut().find(|digit| digit.step == step) {
                Some(digit) => digit.span = digit.span.checked_add(span)?,
                None => own.push(Digit { step, span, is_id: false }),
            }
        }
        starts.push(start);
        for digit in own {
            match digits.iter_mut().find(|known| known.step == digit.step) {
                Some(known) => known.span = known.span.max(digit.span),
                None => digits.push(digit),
            }
        }
    }
    let first = *starts.iter().min()?;
    let offsets = starts.iter().map(|start| start.checked_sub(first)).collect::<Option<Vec<_>>>()?;
    digits.push(Digit { step: offsets.iter().copied().fold(0, gcd), span: *offsets.iter().max()?, is_id: false });
    for (id, step) in ids.iter().zip(id_steps?) {
        digits.push(Digit { step: step.abs(), span: step.abs().checked_mul(extent.range_of(*id).high)?, is_id: true });
    }
    digits.retain(|digit| digit.span > 0);
    Some(digits)
}

fn are_separate(mut digits: Vec<Digit>) -> bool {
    digits.sort_by_key(|digit| digit.step);
    let mut settled: Vec<Digit> = Vec::new();
    for mut digit in digits {
        // Digits that can carry into each other count as one.
        while digit.step <= settled.iter().fold(0, |sum: i128, below| sum.saturating_add(below.span)) {
            match settled.pop() {
                Some(below) if !below.is_id && !digit.is_id => {
                    (digit.step, digit.span) = (gcd(digit.step, below.step), digit.span.saturating_add(below.span));
                }
                _ => return false,
            }
        }
        settled.push(digit);
    }
    true
}
