//! The keys that can be sorted, as digits.

use crate::{DeviceCopy, device, f16};

/// The values of one digit, which is a byte.
pub(super) const DIGITS: usize = 256;

/// An integer or a float that [`Queue::sort`](crate::Queue::sort) can order. Floats are in the order of `total_cmp`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key that can be sorted",
    note = "put an integer or a float for each element into a buffer of its own, and use `sort_by_key`"
)]
pub trait SortKey: Digits {}

impl<K: Digits> SortKey for K {}

/// Sorting writes where the digits say, unchecked, so no other crate may implement this.
#[device]
pub trait Digits: DeviceCopy {
    /// The key whose digits are all the highest.
    const LAST: Self;

    /// The key's place among all of its type.
    fn ordinal(self) -> u64;

    /// A byte of the ordinal, counted from the lowest.
    fn digit(self, place: u32) -> usize {
        self.ordinal().wrapping_shr(place.wrapping_mul(8)) as u8 as usize
    }
}

macro_rules! integers {
    ($($ty:ident as $bits:ident),*) => {$(
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Digits for $ty {
            const LAST: Self = $ty::MAX;

            fn ordinal(self) -> u64 {
                (self ^ $ty::MIN) as $bits as u64
            }
        }
    )*};
}

integers!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, usize as u64);
integers!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, isize as u64);

macro_rules! floats {
    ($($ty:ident as $signed:ident),*) => {$(
        #[device]
        impl Digits for $ty {
            const LAST: Self = $ty::from_bits($signed::MAX.cast_unsigned());

            fn ordinal(self) -> u64 {
                // Negative numbers run backwards.
                let bits = self.to_bits().cast_signed();
                (bits ^ ((bits >> ($signed::BITS - 1)) & $signed::MAX)).ordinal()
            }
        }
    )*};
}

floats!(f16 as i16, f32 as i32, f64 as i64);
