//! Ranges of integers, and the arithmetic on them.

use crate::ir::fold::exact;
use crate::ir::{Binary, Compare};
use crate::types::Scalar;

/// The integers from `low` to `high`; none if `low > high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub(super) const FALSE: Self = Self::point(0);
    pub(super) const TRUE: Self = Self::point(1);

    pub(super) const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub(super) const fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// Every value of `ty`. Floats are not tracked, and get a range that is never narrowed.
    pub(super) const fn of(ty: Scalar) -> Self {
        Self::new(ty.min(), ty.max())
    }

    /// A truth value: `true` if it `must` hold, `false` if it `cannot`.
    pub(super) fn truth(must: bool, cannot: bool) -> Self {
        Self::new(must.into(), (must || !cannot).into())
    }

    pub(super) fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub(super) fn value(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub(super) fn fits(self, ty: Scalar) -> bool {
        ty.min() <= self.low && self.high <= ty.max()
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub(super) fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The results of `op` before they wrap, where they can be told.
    pub(super) fn apply(op: Binary, a: Self, b: Self) -> Option<Self> {
        let corners = |b: Self| {
            let results = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            results.into_iter().try_fold(Self::new(i128::MAX, i128::MIN), |all, (a, b)| {
                exact(op, a, b).map(|result| all.join(Self::point(result)))
            })
        };
        if a.value().is_some() && b.value().is_some() {
            return corners(b);
        }
        let is_natural = a.low.min(a.high).min(b.low).min(b.high) >= 0;
        match op {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max => corners(b),
            Binary::Shl | Binary::Shr if b.low >= 0 && b.high < 64 => corners(b),
            // A divisor has been checked not to be zero.
            Binary::Div if b.low >= 0 && b.high > 0 => corners(Self::new(b.low.max(1), b.high)),
            Binary::Rem if is_natural && a.high < b.low => Some(a),
            Binary::Rem if b.low >= 0 && b.high > 0 => {
                Some(Self::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1)))
            }
            Binary::And => {
                [a, b].into_iter().filter(|x| x.low >= 0).map(|x| x.high).min().map(|high| Self::new(0, high))
            }
            Binary::Or | Binary::Xor if is_natural => {
                let low = if op == Binary::Or { a.low.max(b.low) } else { 0 };
                Some(Self::new(low, (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1))
            }
            _ => None,
        }
    }

    /// The truth of `a op b`, given the range of `a - b`.
    pub(super) fn compare(op: Compare, difference: Self) -> Self {
        let Self { low, high } = difference;
        let (is_equal, is_apart) = (low == 0 && high == 0, low > 0 || high < 0);
        match op {
            Compare::Eq => Self::truth(is_equal, is_apart),
            Compare::Ne => Self::truth(is_apart, is_equal),
            Compare::Lt => Self::truth(high < 0, low >= 0),
            Compare::Le => Self::truth(high <= 0, low > 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_lies_in_its_interval() {
        use Binary::*;
        let ends = [-9, -4, -1, 0, 1, 3, 8];
        let intervals = || ends.into_iter().flat_map(|low| ends.map(|high| Interval::new(low, high)));
        for op in [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max] {
            for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a, b))) {
                let Some(all) = Interval::apply(op, a, b).filter(|_| !a.is_empty() && !b.is_empty()) else { continue };
                for result in (a.low..=a.high).flat_map(|x| (b.low..=b.high).filter_map(move |y| exact(op, x, y))) {
                    assert!(all.low <= result && result <= all.high, "{a:?} {op:?} {b:?} misses {result}");
                }
            }
        }
    }
}
