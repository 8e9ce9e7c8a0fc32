//! The math and cstring libraries.

use std::fmt::Debug;

use falx::devicelib::{Choice, Library, Mode, Path};
use falx::prelude::*;
use falx::spirv::{Builder, Scalar, spirv::Op};
use falx::testing::skip;

use super::with_module;
use crate::wrapper::Real;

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

/// A driver's own math libraries, whose "sine" negates, so that a result shows who computed it.
fn negating_sines() -> falx::spirv::Module {
    let mut library = falx::spirv::Module::default();
    let mut b = Builder::new(&mut library);
    for (name, bits) in [("__devicelib_sinf", 32), ("__devicelib_sin", 64)] {
        let float = b.scalar(Scalar::Float(bits));
        b.export(name, float, &[float], |b, x| Some(b.op(Op::FNegate, float, x)));
    }
    library
}

#[test]
fn a_plugin_that_lists_a_math_library_keeps_its_imports() {
    with_module("libraries", &["2.0-O2"], |queue, module| {
        if queue.device().facts().spirv_versions.is_empty() {
            return skip(queue, "only SPIR-V can have imports");
        }
        let sines = Module::from(module.spirv().unwrap().only_kernel("sines")?).kernel("sines")?;
        let real = Real::open(queue.device()).unwrap();
        let cases = [
            (&[Library::Math][..], Mode::Auto, [true, false]),
            (&[Library::MathFp64], Mode::Auto, [false, true]),
            (&[Library::Math, Library::MathFp64], Mode::Fallback, [false, false]),
        ];
        for (listed, mode, expected) in cases {
            let mut plugin = real.wrap(false, None);
            plugin.facts.extensions = listed.iter().map(|library| library.extension()).collect();
            plugin.library = Some(negating_sines());
            let queue = Queue::builder().device(&plugin.device()?).devicelib(Choice::all(mode)).cache(false).build()?;
            let mut out = Buffer::from([0f32; 2]);
            // SAFETY: the kernel writes two elements.
            unsafe { queue.launch(&sines, 1, (&mut out, 1f32)) }?;
            let report = sines.libraries(&queue)?;
            for ((library, is_native), value) in
                [Library::Math, Library::MathFp64].into_iter().zip(expected).zip(out.to_vec()?)
            {
                assert_eq!(report.path(library), Some(if is_native { Path::Native } else { Path::Fallback }));
                assert!((value - if is_native { -1.0 } else { 1f32.sin() }).abs() < 1e-6, "{library} gave {value}");
            }
        }
        Ok(())
    });
}

#[test]
fn portable_math_gives_the_hosts_bits() {
    with_module("libraries", &["2.0-O2"], |queue, module| {
        let queue = crate::math::portable(Queue::builder()).device(queue.device()).build()?;
        let numbers: Vec<f32> = (0..256).map(|k| k as f32 / 64.0).collect();
        let (kernel, mut out) = (module.kernel("portable")?, Buffer::from(numbers.clone()));
        // SAFETY: the kernel touches the element at its id.
        unsafe { queue.launch(&kernel, numbers.len(), (&mut out,)) }?;
        let expected = numbers.iter().map(|&x| falx::math::pow(falx::math::erfc(x), x.floor()));
        assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
        assert_eq!(kernel.libraries(&queue)?.path(Library::Math), Some(Path::Portable));
        Ok(())
    });
}
