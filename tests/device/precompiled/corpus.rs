//! Runs each kernel of the corpus from SPIR-V, and compares the result with that of the same source built by the driver.
//! `kernels/corpus/common.h` has the conventions. Two of the four ways of compiling run, or all with `FALX_CORPUS=all`.

use falx::spirv::{DataType, ParameterKind, Scalar, Space};
use falx::{Argument, Buffer, Driver, Local, Module, ModuleKernel, NdRange, Queue, Result};
use fastrand::Rng;

use super::{each_driver, kernels, module};

const ELEMENTS: usize = 4096;
const GROUP: usize = 64;

macro_rules! corpus {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let source = include_str!(concat!("../../kernels/corpus/", stringify!($name), ".cl"));
            compare(concat!("corpus/", stringify!($name)), source);
        }
    )*};
}
corpus!(algebra builtins idioms language parallel pointers simulation version2 wide);

fn compare(name: &str, source: &str) {
    let source = source.replace("#include \"common.h\"", include_str!("../../kernels/corpus/common.h"));
    let reference = Module::from_source(&source, "-w -cl-std=CL1.2");
    let is_all = std::env::var_os("FALX_CORPUS").is_some_and(|ways| ways == "all") || name.ends_with("version2");
    let ways = kernels::all().iter().filter(|way| way.0 == name && (is_all || kernels::EXTREMES.contains(&way.1)));
    let modules: Vec<_> = ways.filter_map(|way| Some((way.1, module(name, way.1)?))).collect();
    let Some((_, first)) = modules.first() else { return };
    each_driver(|queue| {
        if name.ends_with("pointers") && matches!(queue.device().facts().driver, Driver::Rusticl | Driver::Oclgrind) {
            return falx::testing::skip(queue, "the driver crashes on tables of pointers, from source too");
        }
        let mut faults = Vec::new();
        for signature in first.spirv().unwrap().kernels()? {
            let (name, mut expected) = (&signature.name, None);
            let kinds: Vec<_> = signature.parameters.iter().map(|parameter| parameter.kind).collect();
            let facts = first.kernel(name)?.facts(queue)?;
            let is_local = |kind: &ParameterKind| matches!(kind, ParameterKind::Pointer { space: Space::Local, .. });
            if facts.max_group_size < GROUP && (facts.local_memory > 0 || kinds.iter().any(is_local)) {
                falx::testing::skip(queue, format_args!("{name} needs groups of {GROUP}"))?;
                continue;
            }
            if ["particles", "layouts"].contains(&name.as_str()) && queue.device().facts().driver == Driver::Rusticl {
                falx::testing::skip(
                    queue,
                    format_args!("the driver miscompiles the source of `{name}`, the reference"),
                )?;
                continue;
            }
            for (variant, module) in &modules {
                eprintln!("{name} {variant}");
                let actual = run(queue, &module.kernel(name)?, &kinds)?;
                let expected = match &mut expected {
                    Some(known) => known,
                    None => expected.insert(run(queue, &reference.kernel(name)?, &kinds)?),
                };
                assert!(*expected != inputs(&kinds), "{name} changes nothing");
                faults.extend(difference(&kinds, &actual, expected).map(|fault| format!("{name} {variant}: {fault}")));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(())
    });
}

/// The kind of number that memory of this type is filled with and compared as. Structs hold floats, among others.
fn lane(ty: DataType) -> Scalar {
    match ty {
        DataType::Scalar(lane) | DataType::Vector(lane, _) => lane,
        _ => Scalar::Float(32),
    }
}

fn buffers(kinds: &[ParameterKind]) -> impl Iterator<Item = DataType> {
    kinds.iter().filter_map(|kind| match kind {
        ParameterKind::Pointer { space, element, .. } if *space != Space::Local => Some(*element),
        _ => None,
    })
}

fn random(rng: &mut Rng, ty: DataType, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; ty.size().unwrap() as usize * count];
    match lane(ty) {
        Scalar::Float(32) => bytes.as_chunks_mut().0.fill_with(|| (rng.f32() * 4.0 - 2.0).to_le_bytes()),
        Scalar::Float(_) => bytes.as_chunks_mut().0.fill_with(|| (rng.f64() * 4.0 - 2.0).to_le_bytes()),
        _ => rng.fill(&mut bytes),
    }
    bytes
}

fn inputs(kinds: &[ParameterKind]) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    buffers(kinds).map(|ty| random(&mut rng, ty, ELEMENTS)).collect()
}

fn value(ty: DataType) -> Argument<'static> {
    match ty {
        DataType::Scalar(Scalar::Int(8)) => (-16i8).into(),
        DataType::Scalar(Scalar::Int(32)) => 16i32.into(),
        DataType::Scalar(Scalar::Int(64)) => 16i64.into(),
        DataType::Scalar(Scalar::Float(32)) => 0.75f32.into(),
        DataType::Scalar(Scalar::Float(64)) => 0.75f64.into(),
        DataType::Vector(Scalar::Int(16), 2) => [16i16, -17].into(),
        DataType::Vector(Scalar::Float(32), 4) => [0.75f32, 1.0, 1.25, 1.5].into(),
        DataType::Aggregate(24) => Argument::from([0.75f32, 0.5, f32::from_bits(2), 0.1, 0.2, 0.3]).untyped(),
        other => panic!("the corpus has no value of type {other}"),
    }
}

/// The contents of the kernel's buffers after one launch.
fn run(queue: &Queue, kernel: &ModuleKernel, kinds: &[ParameterKind]) -> Result<Vec<Vec<u8>>> {
    let mut buffers = Vec::new();
    for bytes in inputs(kinds) {
        // Unlike a vector's memory, this is aligned for every type, which the kernels built from source cannot ask for.
        let mut buffer = Buffer::<u8>::zeroed(bytes.len())?;
        buffer.write_from(0, &bytes)?;
        buffers.push(buffer);
    }
    let mut unused = buffers.iter_mut();
    let arguments = kinds.iter().map(|kind| match kind {
        ParameterKind::Pointer { space: Space::Local, .. } => Argument::from(Local::<u32>::new(1024)).untyped(),
        ParameterKind::Value(ty) => value(*ty),
        _ => Argument::from(unused.next().unwrap()).untyped(),
    });
    let (arguments, group) = (arguments.collect::<Vec<_>>(), kernel.facts(queue)?.max_group_size.min(GROUP));
    // SAFETY: the corpus keeps to its conventions, which these arguments and ranges follow.
    unsafe {
        match kernel.name().ends_with("_2d") {
            true => queue.launch(kernel, NdRange::new([16, 16], [8, group / 8]), arguments)?,
            false => queue.launch(kernel, NdRange::new([256], [group]), arguments)?,
        };
    }
    buffers.iter().map(Buffer::to_vec).collect()
}

/// The first place where the results differ: integers at all, and floats by more than another order of operations gives.
fn difference(kinds: &[ParameterKind], actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Option<String> {
    buffers(kinds).zip(actual.iter().zip(expected)).enumerate().find_map(|(buffer, (ty, (actual, expected)))| {
        let number = |bytes: &[u8]| match (ty, lane(ty)) {
            (DataType::Aggregate(_), _) => None,
            (_, Scalar::Float(32)) => Some((f32::from_le_bytes(bytes.try_into().ok()?).into(), 1e-4)),
            (_, Scalar::Float(_)) => Some((f64::from_le_bytes(bytes.try_into().ok()?), 1e-12)),
            _ => None,
        };
        let is_near = |a, b| {
            number(a).zip(number(b)).is_some_and(|((a, bound), (b, _))| (a - b).abs() <= bound * b.abs().max(1.0))
        };
        let width = lane(ty).bits() as usize / 8;
        let mut pairs = actual.chunks(width).zip(expected.chunks(width)).enumerate();
        let (index, (a, b)) = pairs.find(|(_, (a, b))| a != b && !is_near(a, b))?;
        Some(format!("number {index} of buffer {buffer} is {a:02x?} {:?}, not {b:02x?} {:?}", number(a), number(b)))
    })
}
