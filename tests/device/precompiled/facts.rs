//! What a device says of a kernel, held against what the running kernel sees.

use falx::plugin::SubGroupKind;
use falx::{Buffer, Error, NdRange};

use super::{assert_refused, with_module};

#[test]
fn a_kernels_facts_hold() {
    with_module("corpus/algebra", &["1.2-O2"], |queue, module| {
        let tiled = module.kernel("tiled_product_2d")?.facts(queue)?;
        assert_eq!((tiled.parameters, tiled.required_group_size), (4, Some([8, 8, 1])));
        assert!(tiled.local_memory >= 2 * 8 * 9 * 4 && tiled.preferred_group_multiple > 0, "{tiled:?}");

        let kernel = module.kernel("correlation")?;
        let largest = kernel.facts(queue)?.max_group_size;
        let (data, mut out) = (Buffer::<f32>::zeroed(largest + 1)?, Buffer::<f32>::zeroed(largest + 1)?);
        // SAFETY: with one row, the kernel uses both buffers at its global id only.
        let mut launch = |size| unsafe { queue.launch(&kernel, NdRange::new([size], [size]), (&data, &mut out, 1)) };
        assert_refused(launch(largest + 1), &format!("is {}, and the limit is {largest}", largest + 1));
        launch(largest)?;
        assert_eq!(out.to_vec()?.iter().sum::<f32>(), largest as f32);
        Ok(())
    });
}

#[test]
fn sub_groups_are_as_the_queries_say() {
    with_module("sub_groups", &["2.0-O2"], |queue, module| {
        let kernel = module.kernel("sub_groups")?;
        let group = kernel.facts(queue)?.max_group_size.min(40);
        let mut out = Buffer::<[u32; 8]>::zeroed(group)?;
        // SAFETY: there are eight numbers for each work-item.
        unsafe { queue.launch(&kernel, NdRange::new([group], [group]), (&mut out,)) }?;
        let shape = kernel.sub_group_shape(queue, &[group]);
        let size = match queue.device().facts().sub_groups {
            SubGroupKind::Native => {
                let shape = shape?;
                assert_eq!(shape.count, group.div_ceil(shape.size));
                let whole = kernel.group_size_for_sub_groups(queue, 1)?.unwrap();
                assert_eq!(kernel.sub_group_shape(queue, &[whole])?.count, 1);
                assert_eq!(kernel.group_size_for_sub_groups(queue, usize::MAX)?, None);
                shape.size
            }
            other => {
                assert!(matches!(shape, Err(Error::Unsupported { .. })), "{shape:?}");
                if other == SubGroupKind::Warp { 32 } else { 1 }
            }
        };
        for (own, row) in out.to_vec()?.into_iter().enumerate() {
            let (index, lane) = (own / size, own % size);
            let members = index * size..group.min(index * size + size);
            let votes = if members.len() > 1 { 1 } else { 2 };
            let count = group.div_ceil(size);
            let expected = [index, lane, members.len(), count, members.clone().sum(), 2 * lane, members.start, votes];
            assert_eq!(row, expected.map(|number| number as u32), "work-item {own}");
        }
        Ok(())
    });
}

#[test]
fn groups_of_two_and_three_dimensions_have_the_sub_groups_that_the_query_says() {
    with_module("sub_groups", &["2.0-O2"], |queue, module| {
        let (kernel, mut out) = (module.kernel("shape")?, Buffer::<u32>::zeroed(2)?);
        let most = kernel.facts(queue)?.max_sub_groups.unwrap_or(usize::MAX);
        // Level Zero has no query, so the plugin counts as Intel's GPUs do. The CPU under the test driver ends a
        // sub-group with each row, and agrees only if rows are whole sub-groups.
        let is_computed = queue.device().plugin() == "level_zero";
        let (flat, deep) = if is_computed { ([64, 3], [32, 3, 2]) } else { ([3, 64], [2, 3, 32]) };
        let shapes = [kernel.sub_group_shape(queue, &flat)?, kernel.sub_group_shape(queue, &deep)?];
        let mut seen = Vec::new();
        // SAFETY: the kernel writes two numbers.
        unsafe {
            queue.launch(&kernel, NdRange::new(flat, flat), (&mut out,))?;
            seen.push(out.to_vec()?);
            queue.launch(&kernel, NdRange::new(deep, deep), (&mut out,))?;
            seen.push(out.to_vec()?);
        }
        assert_eq!(seen, shapes.map(|shape| [shape.size as u32, shape.count as u32]));
        assert!(shapes.iter().all(|shape| shape.count <= most), "{shapes:?} and at most {most}");
        Ok(())
    });
}
