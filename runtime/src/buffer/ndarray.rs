//! Conversions between buffers and `ndarray`'s arrays. A buffer holds an array's elements in row-major order.

use ndarray::{Array, ArrayView, Dimension, IntoDimension};

use crate::{Buffer, DeviceCopy, Error, Result};

/// Takes over the array's memory if that is in row-major order, and copies it otherwise.
impl<T: DeviceCopy, D: Dimension> From<Array<T, D>> for Buffer<T> {
    fn from(array: Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return array.view().into();
        }
        let len = array.len();
        let (mut elements, first) = array.into_raw_vec_and_offset();
        elements.drain(..first.unwrap_or(0));
        elements.truncate(len);
        elements.into()
    }
}

impl<T: DeviceCopy, D: Dimension> From<ArrayView<'_, T, D>> for Buffer<T> {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        view.as_slice().map_or_else(|| view.iter().copied().collect(), Self::from)
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// Waits for the buffer's writers, and copies its elements out as an array of this shape.
    ///
    /// ```
    /// let transposed = falx::Buffer::from(ndarray::array![[1u8, 2, 3], [4, 5, 6]].reversed_axes());
    /// assert_eq!(transposed.to_array((3, 2))?, ndarray::array![[1, 4], [2, 5], [3, 6]]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape has another number of elements, or the buffer has failed.
    pub fn to_array<S: IntoDimension>(&self, shape: S) -> Result<Array<T, S::Dim>> {
        let shape = shape.into_dimension();
        let mismatch = || {
            Error::InvalidArgument(format!("a buffer of {} elements has not the shape {:?}", self.len, shape.slice()))
        };
        if shape.size_checked() != Some(self.len) {
            return Err(mismatch());
        }
        Array::from_shape_vec(shape.clone(), self.to_vec()?).map_err(|_| mismatch())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};

    use super::*;

    #[test]
    fn sliced_arrays_keep_only_their_own_elements() {
        let array = array![[1u8, 2], [3, 4], [5, 6]];
        assert_eq!(Buffer::from(array.clone().slice_move(s![1..2, ..])).to_vec().unwrap(), [3, 4]);
        assert_eq!(Buffer::from(array.slice(s![..;-1, 1])).to_vec().unwrap(), [6, 4, 2]);
        assert!(Buffer::from(array).to_array((2, 2)).unwrap_err().to_string().contains("[2, 2]"));
    }
}
