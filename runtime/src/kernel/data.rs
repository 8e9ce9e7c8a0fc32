//! The types that devices can hold.

/// A type whose values can be copied to a device as they are.
///
/// # Safety
/// The type holds no pointer or reference, and `ZEROABLE` is true only if all-zero bytes are a valid value.
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {
    /// Whether all-zero bytes are a valid value.
    const ZEROABLE: bool;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        // SAFETY: a number is plain bytes, and zero is one.
        unsafe impl DeviceCopy for $number {
            const ZEROABLE: bool = true;
        }
    )*};
}
numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

// SAFETY: an array is its elements.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const ZEROABLE: bool = T::ZEROABLE;
}
