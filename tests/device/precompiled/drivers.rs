//! Code that a driver gets wrong unless falx reshapes it.

use falx::prelude::*;

use super::with_module;

#[test]
fn a_store_after_a_loop_of_barriers_is_kept() {
    with_module("drivers", &["1.2-O2"], |queue, module| {
        let mut data = Buffer::from([1; 8]);
        // SAFETY: there is an element for each work-item, and they are the group of 8 that the kernel expects.
        unsafe { queue.launch(&module.kernel("shrinking")?, NdRange::new([8], [8]), (&mut data, 2)) }?;
        assert_eq!(data.to_vec()?, [1, 1, 4, 4, 4, 4, 1, 1]);
        Ok(())
    });
}

#[test]
fn a_loop_runs_until_its_sum_overflows() {
    with_module("drivers", &super::kernels::EXTREMES, |queue, module| {
        let (mut sums, terms) = (Buffer::from([0u32; 4]), Buffer::from([1u32; 16]));
        let arguments = (&mut sums, &terms, u32::MAX - 4, u64::MAX - 6, 16);
        // SAFETY: the one work-item writes four sums, of at most 16 terms.
        unsafe { queue.launch(&module.kernel("overflowing")?, 1, arguments) }?;
        assert_eq!(sums.to_vec()?, [5, 5, 5, 7]);
        Ok(())
    });
}

#[test]
fn a_list_in_private_memory_ends_at_null() {
    with_module("drivers", &super::kernels::EXTREMES, |queue, module| {
        let mut data = Buffer::from([1, 2, 4, 8, 0, 0, 0, 0]);
        // SAFETY: each of four work-items reads the first half, and writes its own element of the second.
        unsafe { queue.launch(&module.kernel("chained")?, 4, (&mut data,)) }?;
        assert_eq!(data.to_vec()?[4..], [1, 3, 7, 15]);
        Ok(())
    });
}

#[test]
fn each_group_has_its_own_array_in_a_called_function() {
    with_module("drivers", &super::kernels::EXTREMES, |queue, module| {
        let n = if queue.device().facts().driver == falx::Driver::Oclgrind { 64 } else { 1 << 15 };
        let (mut out, mut expected) = (Buffer::<u32>::zeroed(n)?, Vec::from_iter(0..n as u32));
        // SAFETY: each work-item writes its own element, and the groups are as large as the array.
        unsafe { queue.launch(&module.kernel("mirrored")?, NdRange::new([n], [32]), (&mut out,)) }?;
        for step in [1, 2, 4, 8, 16].repeat(3) {
            let mixed =
                |i: usize| expected[i ^ step].wrapping_mul(3).wrapping_add(expected[i ^ 31] / (step as u32 + 2));
            expected = (0..n).map(mixed).collect();
        }
        assert_eq!(out.to_vec()?.iter().zip(&expected).position(|(found, due)| found != due), None);
        Ok(())
    });
}

#[test]
fn a_pointer_is_local_or_global() {
    with_module("drivers", &["2.0-O0"], |queue, module| {
        let mut data = Buffer::from([1, 2]);
        // SAFETY: both kinds of memory have an element for each work-item.
        unsafe {
            queue.launch(&module.kernel("near_or_far")?, NdRange::new([2], [2]), (&mut data, Local::<i32>::new(2)))
        }?;
        assert_eq!(data.to_vec()?, [2, 8]);
        Ok(())
    });
}
