//! The math and cstring libraries.

use std::fmt::Debug;

use falx::devicelib::{Library, Path};
use falx::prelude::*;

use super::with_module;

fn same_as_built_in<T: DeviceCopy + From<f32> + Into<f64> + Debug>(name: &str, library: Library) {
    with_module("libraries", &["2.0-O2"], |queue, module| {
        let (kernel, mut out) = (module.kernel(name)?, Buffer::from(vec![[T::from(f32::NAN); 2]; 56]));
        // SAFETY: the kernel writes 56 pairs.
        unsafe { queue.launch(&kernel, 1, (&mut out, T::from(0.3), T::from(-7.0))) }?;
        for (index, [library, built_in]) in out.to_vec()?.into_iter().enumerate() {
            assert_eq!(library.into(), built_in.into(), "pair {index}");
        }
        assert_eq!(kernel.libraries(queue)?.path(library), Some(Path::Fallback));
        Ok(())
    });
}

#[test]
fn math_gives_what_the_built_in_functions_give() {
    same_as_built_in::<f32>("single_precision", Library::Math);
}

#[test]
fn math_fp64_gives_what_the_built_in_functions_give() {
    same_as_built_in::<f64>("double_precision", Library::MathFp64);
}

#[test]
fn the_integer_and_memory_functions_follow_c() {
    with_module("libraries", &["2.0-O2"], |queue, module| {
        let (mut numbers, mut bytes, b) = (Buffer::<i64>::zeroed(9)?, Buffer::<u8>::zeroed(11)?, -(1i64 << 40));
        // SAFETY: the kernels write 9 and 11 elements, and the second reads 8.
        unsafe {
            queue.launch(&module.kernel("integers")?, 1, (&mut numbers, -17, b))?;
            queue.launch(&module.kernel("strings")?, 1, (&mut bytes, &Buffer::from(*b"abcdefgh"), 3))?;
        }
        assert_eq!(numbers.to_vec()?, [17, -b, -b, -3, -2, b / 1000, b % 1000, b / -7, b % -7]);
        assert_eq!(bytes.to_vec()?, b"abc\xee\xee\xee\xee\xee\x01\x01\x01");
        Ok(())
    });
}
