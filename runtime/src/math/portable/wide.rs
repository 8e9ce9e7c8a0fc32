//! Numbers of one and a half times the precision.

use super::{Bits, F, from_bits, reciprocal};
use crate::device;

const HEAD: Bits = Bits::MAX << F::MANTISSA_DIGITS.div_ceil(2);

/// The upper half of the digits of `x`. The product of two such numbers is exact.
#[device]
#[inline(always)]
pub(super) fn head(x: F) -> F {
    from_bits(x.to_bits() & HEAD)
}

/// The sum of a [`head`] and a much smaller tail.
#[device]
#[derive(Clone, Copy)]
pub(in crate::math) struct Wide {
    pub head: F,
    pub tail: F,
}

#[device]
impl Wide {
    #[inline(always)]
    pub fn of(x: F) -> Wide {
        Wide { head: head(x), tail: x - head(x) }
    }

    #[inline(always)]
    pub fn constant(parts: [F; 2]) -> Wide {
        Wide { head: parts[0], tail: parts[1] }
    }

    /// `a + b`, where `a` is the larger or has few digits.
    #[inline(always)]
    pub fn of_two(a: F, b: F) -> Wide {
        let top = head(a + b);
        Wide { head: top, tail: (a - top) + b }
    }

    /// The same, plus a much smaller `c`.
    #[inline(always)]
    pub fn of_three(a: F, b: F, c: F) -> Wide {
        let top = head(a + b + c);
        Wide { head: top, tail: ((a - top) + b) + c }
    }

    /// `(a + b) / divisor`, where `a` is the larger.
    #[inline(always)]
    pub fn ratio(a: F, b: F, divisor: Wide) -> Wide {
        let inverse = reciprocal(divisor.value());
        let top = head((a + b) * inverse);
        Wide { head: top, tail: (((a - top * divisor.head) + b) - top * divisor.tail) * inverse }
    }

    #[inline(always)]
    pub fn value(self) -> F {
        self.head + self.tail
    }

    /// The product, as an exact part and a small one.
    #[inline(always)]
    pub fn products(self, other: Wide) -> (F, F) {
        (self.head * other.head, self.head * other.tail + self.tail * other.value())
    }

    #[inline(always)]
    pub fn times(self, other: Wide) -> Wide {
        let (exact, small) = self.products(other);
        Wide::of_two(exact, small)
    }
}
