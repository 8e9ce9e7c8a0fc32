//! Any value as 32-bit words, for generic code that must pass it through atomics.

use falx_compiler::failure::Words;

use super::DeviceCopy;
use super::data::Leaves;
use crate::device;

/// `value`, with each of its 32-bit words in turn replaced by what `change` makes of it.
///
/// Each number in the value is one word, or two if it has 64 bits, the low one first. An enum has a word for its variant,
/// and those of the fields of all its variants. Any words give a valid value.
///
/// ```
/// let mut words = Vec::new();
/// let kept = falx::map_words((7u8, 1u64 << 32), |word| { words.push(word); word });
/// assert_eq!((kept, words), ((7, 1 << 32), vec![7, 0, 1]));
/// ```
#[device]
pub fn map_words<T: DeviceCopy>(value: T, change: impl FnMut(u32) -> u32) -> T {
    [value].__falx_map_words(change)
}

/// The host's code for the method that the compiler knows by this name.
trait MapWords<T> {
    fn __falx_map_words(self, change: impl FnMut(u32) -> u32) -> T;
}

impl<T: DeviceCopy> MapWords<T> for [T; 1] {
    fn __falx_map_words(self, mut change: impl FnMut(u32) -> u32) -> T {
        let mut leaves = Leaves::new();
        self.write_leaves(&mut leaves);
        for (leaf, ty) in leaves.iter_mut().zip(T::device_type().leaves()) {
            let shifts = (0..8 * ty.size()).step_by(32);
            *leaf = shifts.map(|shift| u64::from(change((*leaf >> shift) as u32)) << shift).sum();
        }
        T::read_leaves(&mut Words::new(&leaves))
    }
}
