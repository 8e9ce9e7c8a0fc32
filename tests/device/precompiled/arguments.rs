//! The ways to make a module, and the kinds of argument.

use falx::prelude::*;
use falx::{Argument, Error};

use super::kernels::{self, EXTREMES};
use super::{assert_refused, each_driver, module, with_module};

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Settings<Gain, Offset> {
    gain: Gain,
    offset: Offset,
    tags: [i16; 2],
}

#[test]
fn every_kind_of_argument_arrives() {
    with_module("arguments", &EXTREMES, |queue, module| {
        let (table, mut out) = (Buffer::from(vec![1.0f32, 2.0, 3.0, 4.0]), Buffer::<f32>::zeroed(4)?);
        let settings = Settings { gain: 2.0f32, offset: 10, tags: [0, 100] };
        let (scratch, point) = (Local::<f32>::new(2), [0.0f32, 0.0, 0.5]);
        let arguments = (&mut out, &table, scratch, -1i8, point, [0u64, 1000], settings);
        // SAFETY: each buffer has an element for each work-item, and the local memory one for each in a group.
        unsafe { queue.launch(&module.kernel("every_kind")?, NdRange::new([4], [2]), arguments) }?;
        assert_eq!(out.to_vec()?, [1113.5, 1111.5, 1117.5, 1115.5]);
        Ok(())
    });
}

#[test]
fn arguments_that_do_not_fit_are_refused() {
    with_module("arguments", &EXTREMES, |queue, module| {
        let add = module.kernel("add")?;
        let (a, mut b, floats) = (Buffer::from([1i32]), Buffer::from([0i32]), Buffer::from([1.0f32]));
        // SAFETY: every launch but the last is refused, and that one has an element for its work-item.
        unsafe {
            assert_refused(queue.launch(&add, 1, (&a, &mut b)), "`add` takes 3 arguments (global pointer to i32, ");
            assert_refused(
                queue.launch(&add, 1, (&a, &mut b, 1i64)),
                "(`k`) of `add` is of type i32, but the argument is i64",
            );
            assert_refused(queue.launch(&add, 1, (&a, &mut b, 1f32)), "the argument is f32");
            assert_refused(queue.launch(&add, 1, (&a, &mut b, [0u8; 5])), "the argument is struct of 5 bytes");
            assert_refused(queue.launch(&add, 1, (&floats, &mut b, 1)), "the argument is a shared buffer of f32");
            assert_refused(queue.launch(&add, 1, (8u64, &mut b, 1)), "parameter 0 (`a`)");
            assert_refused(queue.launch(&add, 1, (Local::<i32>::new(1), &mut b, 1)), "is local memory of i32");
            assert_refused(queue.launch(&add, 1, (&a, &b, 1)), "the kernel writes it, so pass `&mut`");
            assert_refused(queue.launch(&add, [1, 1, 1, 1], (&a, &mut b, 1)), "dimensions is 4, and the limit is 3");
            assert_refused(queue.launch(&add, NdRange::new([3], [2]), (&a, &mut b, 1)), "do not divide");
            queue.launch(&add, 1, (&a, &mut b, 10u32))?;
        }
        assert_eq!(b.to_vec()?, [11]);
        let (erased, mut byte) = (module.kernel("erased")?, Buffer::from([0u8]));
        // SAFETY: the kernel reads one float and writes one byte.
        unsafe {
            assert_refused(queue.launch(&erased, 1, (&floats, &mut b)), "is of type global pointer to i8");
            queue.launch(&erased, 1, (&floats, &mut byte))?;
        }
        assert_eq!(byte.get(0)?, 1);
        assert_refused(module.kernel("sub"), "no kernel `sub`; its kernels are [\"add\"");
        Ok(())
    });
}

#[test]
fn structs_are_compared_field_by_field() {
    with_module("arguments", &EXTREMES, |queue, module| {
        let (tune, tags) = (module.kernel("tune")?, [1, 2]);
        let (right, swapped) = (Settings { gain: 2f32, offset: 3u32, tags }, Settings { gain: 2, offset: 3f32, tags });
        let (mut all, mut words) = (Buffer::from([right]), Buffer::from([0u32; 3]));
        // SAFETY: the kernel uses one struct of each buffer, and the launches that go through have that.
        unsafe {
            let refusal = "parameter 2 (`by`) of `tune` has f32 at byte 0, but the argument has i32 there";
            assert_refused(queue.launch(&tune, 1, (&mut all, &Buffer::from([5u32]), swapped)), refusal);
            let narrow = Settings { gain: 2f32, offset: 3u16, tags };
            assert_refused(
                queue.launch(&tune, 1, (&mut all, &words, narrow)),
                "has i32 at byte 4, but the argument has i16",
            );
            assert_refused(
                queue.launch(&tune, 1, (&mut words, &Buffer::from([5u32]), right)),
                "(`all`) of `tune` has f32",
            );
            // A union takes any of its members, and bytes stand for anything.
            queue.launch(&tune, 1, (&mut all, &Buffer::from([5u32]), right))?;
            let bytes = [0.5f32.to_le_bytes(), [0; 4], [0; 4]];
            queue.launch(&tune, 1, (&mut all, &Buffer::from([0f32]), bytes))?;
            let untyped = Argument::from([3f32.to_bits(), 100, 0]).untyped();
            queue.launch(&tune, 1, (&mut all, &Buffer::from([0u32]), untyped))?;
        }
        assert_eq!((all.get(0)?.gain, all.get(0)?.offset), (6.0, 111));
        Ok(())
    });
}

#[test]
fn a_required_group_size_is_used_and_enforced() {
    with_module("arguments", &["1.2-O2"], |queue, module| {
        let (shaped, mut out) = (module.kernel("shaped")?, Buffer::<u32>::zeroed(16)?);
        // SAFETY: there is an element for each work-item.
        unsafe {
            assert_refused(
                queue.launch(&shaped, NdRange::new([8, 2], [2, 2]), (&mut out,)),
                "requires work-groups of [4, 2, 1]",
            );
            queue.launch(&shaped, [8, 2], (&mut out,))?;
        }
        assert_eq!(out.to_vec()?, [0, 1, 2, 3, 0, 1, 2, 3, 10, 11, 12, 13, 10, 11, 12, 13]);
        Ok(())
    });
}

#[test]
fn specialisation_constants_take_their_values() {
    with_module("arguments", &["1.2-O2"], |queue, module| {
        let special =
            module.specialize(1, -4)?.specialize(2, 0.25f32)?.specialize(3, true)?.specialize(4, 7i64 << 32)?;
        for (module, expected) in [(module, 1.5), (&special, 106.0)] {
            let mut out = Buffer::<f32>::zeroed(1)?;
            // SAFETY: the kernel writes one element.
            unsafe { queue.launch(&module.kernel("specialized")?, 1, (&mut out,)) }?;
            assert_eq!(out.get(0)?, expected);
        }
        assert_refused(module.specialize(1, 1.0f32), "constant 1 is of type i32, but the value is of type f32");
        assert_refused(module.specialize(9, 1), "no specialisation constant 9");
        Ok(())
    });
}

#[test]
fn a_product_and_a_sum_round_apart_when_contraction_is_off() {
    with_module("arguments", &["1.2-O2"], |queue, module| {
        let (mut out, a) = (Buffer::from([1.0f32]), 1.0 + f32::EPSILON);
        // SAFETY: the kernel writes one element.
        unsafe { queue.launch(&module.kernel("unfused")?, 1, (&mut out, a, a, -(a * a))) }?;
        assert_eq!(out.get(0)?, 0.0, "a fused operation gives {}", a.mul_add(a, -(a * a)));
        Ok(())
    });
}

#[test]
fn printf_prints_its_text() {
    let print = || {
        with_module("arguments", &EXTREMES, |queue, module| {
            // SAFETY: the kernel touches no memory.
            unsafe { queue.launch(&module.kernel("greeting")?, 1, (-7, [0.5f32, 2.0])) }?.wait()?;
            println!("launched");
            Ok(())
        });
    };
    let device = std::env::var_os("FALX_DEVICE");
    let environment: Vec<_> = device.iter().map(|device| ("FALX_DEVICE", &**device)).collect();
    let Some(output) = crate::child::output("printf", &environment, print) else { return };
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    let line = "grüße \"a\\b\" -7% 1.5 0.500000,2.000000\n";
    assert_eq!(text.matches(line).count(), text.matches("launched").count(), "{text}");
}

#[test]
fn a_buffer_less_aligned_than_its_vectors_works() {
    with_module("corpus/language", &["1.2-O2"], |queue, module| {
        let results = [false, true].map(|is_aligned| {
            // Of several vectors, some are bound to start between two multiples of 32 bytes.
            let vectors: Vec<_> = (0..8).map(|extra| [vec![1234567i32; 8], vec![0; 4 * extra]].concat()).collect();
            let mut wide =
                Buffer::from(vectors.into_iter().min_by_key(|it| it.as_ptr().addr().trailing_zeros()).unwrap());
            if is_aligned {
                wide = Buffer::zeroed(8)?;
                wide.write_from(0, &[1234567; 8])?;
            }
            let (mut bytes, mut floats, mut shorts) =
                (Buffer::from([1u8; 16]), Buffer::from([1f32; 4]), Buffer::from([1i16; 4]));
            // SAFETY: each buffer holds the one vector that the work-item uses.
            unsafe { queue.launch(&module.kernel("vectors")?, 1, (&mut wide, &mut bytes, &mut floats, &mut shorts)) }?;
            Ok::<_, Error>(wide.to_vec()?[..8].to_vec())
        });
        let [skewed, aligned] = results;
        assert_eq!(skewed?, aligned?);
        Ok(())
    });
}

#[test]
fn a_kernel_runs_although_its_neighbours_cannot() {
    with_module("untranslatable", &["2.0-O0"], |queue, module| {
        let mut out = Buffer::from([0]);
        // SAFETY: the kernel writes one element.
        unsafe { queue.launch(&module.kernel("translatable")?, 1, (&mut out,)) }?;
        assert_eq!(out.get(0)?, 42);
        if queue.device().facts().spirv_versions.is_empty() {
            assert_refused(module.kernel("writes_a_global")?.facts(queue), "cannot translate OpStore");
        }
        Ok(())
    });
}

#[test]
fn files_are_read_and_refused_by_name() {
    let Some(bytes) = kernels::get("arguments", "1.2-O2") else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("größe und form.spv");
    assert_refused(Module::from_file(&file), "größe und form.spv");
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(Module::from_file(&file).unwrap().kernel("add").unwrap().parameters().unwrap().len(), 3);
    std::fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    assert_refused(Module::from_file(&file), "truncated");
}

#[test]
fn the_host_refuses_modules() {
    let Some(module) = module("arguments", "1.2-O2") else { return };
    let queue = Queue::on(&Device::host()).unwrap();
    assert_refused(module.kernel("add").unwrap().facts(&queue), "does not support precompiled modules");
}

#[test]
fn source_is_built_by_the_driver() {
    each_driver(|queue| {
        let source = "\u{feff}// größe\r\nkernel void fill(global int *a) {\r\n  a[get_global_id(0)] = VALUE;\r\n}\r\n";
        let (fill, mut a) = (Module::from_source(source, "-DVALUE=9").kernel("fill")?, Buffer::<i32>::zeroed(2)?);
        // SAFETY: the kernel takes one buffer of `int`, with an element for each work-item.
        unsafe {
            queue.launch(&fill, 2, (&mut a,))?;
            assert_refused(queue.launch(&fill, 2, ()), "takes 1 arguments");
        }
        assert_eq!(a.to_vec()?, [9, 9]);
        assert_refused(Module::from_source(source, "").kernel("fill")?.facts(queue), "VALUE");
        Ok(())
    });
}

#[test]
fn the_parameters_of_source_are_checked_with_and_without_the_cache() {
    const SOURCE: &str = "typedef float real; typedef struct { real gain; int offset; short tags[2]; } Settings;
        kernel void scale(global real *out, constant int *table, local int *scratch, float3 point, Settings settings) {
            *scratch = *table;
            *out = settings.gain * *scratch + point.z;
        }";
    let folder = tempfile::tempdir().unwrap();
    each_driver(|queue| {
        if queue.device().facts().opencl_c_version.is_none() {
            return falx::testing::skip(queue, "no OpenCL C source");
        }
        let queue = Queue::builder().device(queue.device()).cache_dir(folder.path()).build()?;
        for _ in ["built", "cached"] {
            let scale = Module::from_source(SOURCE, "").kernel("scale")?;
            let (mut out, mut wide, table) = (Buffer::from([0f32]), Buffer::from([0f64]), Buffer::from([3]));
            let (settings, point) = (Settings { gain: 2f32, offset: 0, tags: [0; 2] }, [0.0, 0.0, 0.5f32]);
            let local = || Local::<i32>::new(1);
            // SAFETY: every launch but the last is refused, and that one has an element in each buffer.
            unsafe {
                let refusal =
                    "(`out`) of `scale` is of type global pointer to f32, but the argument is a mutable buffer of f64";
                assert_refused(queue.launch(&scale, 1, (&mut wide, &table, local(), point, settings)), refusal);
                assert_refused(
                    queue.launch(&scale, 1, (&mut out, 8u64, local(), point, settings)),
                    "constant pointer to i32",
                );
                assert_refused(
                    queue.launch(&scale, 1, (&mut out, &table, &table, point, settings)),
                    "local pointer to i32",
                );
                assert_refused(queue.launch(&scale, 1, (&mut out, &table, local(), [0; 3], settings)), "of type f32x3");
                assert_refused(queue.launch(&scale, 1, (&mut out, &table, local(), point, 0u64)), "struct of 12 bytes");
                queue.launch(&scale, 1, (&mut out, &table, local(), point, settings))?;
            }
            assert_eq!(out.get(0)?, 6.5);
        }
        Ok(())
    });
}
