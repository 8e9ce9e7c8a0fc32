//! Integers as sums of multiples of other values, which keeps the relations that intervals lose.

use smallvec::SmallVec;

use super::interval::Interval;
use crate::ir::Id;
use crate::ir::Value;

/// What a sum is made of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Atom {
    Id(Id),
    Value(Value),
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub atom: Atom,
    pub factor: i128,
    pub range: Interval,
}

/// `constant + Σ factor × atom`, exactly, with no wrapping.
#[derive(Clone, Default)]
pub(super) struct Linear {
    pub constant: i128,
    pub terms: SmallVec<[Term; 4]>,
}

impl Linear {
    pub(super) fn constant(constant: i128) -> Self {
        Self { constant, ..Self::default() }
    }

    pub(super) fn atom(atom: Atom, range: Interval) -> Self {
        Self { constant: 0, terms: [Term { atom, factor: 1, range }].into_iter().collect() }
    }

    /// `self + factor × other`; `None` past the range of `i128`.
    pub(super) fn plus(mut self, factor: i128, other: &Self) -> Option<Self> {
        self.constant = self.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for term in &other.terms {
            let factor = factor.checked_mul(term.factor)?;
            match self.terms.iter_mut().find(|own| own.atom == term.atom) {
                Some(own) => own.factor = own.factor.checked_add(factor)?,
                None => self.terms.push(Term { factor, ..*term }),
            }
        }
        self.terms.retain(|term| term.factor != 0);
        Some(self)
    }

    pub(super) fn range(&self) -> Option<Interval> {
        use crate::ir::Binary::{Add, Mul};
        self.terms.iter().try_fold(Interval::point(self.constant), |sum, term| {
            Interval::apply(Add, sum, Interval::apply(Mul, Interval::point(term.factor), term.range)?)
        })
    }
}
