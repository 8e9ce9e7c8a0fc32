//! Reads and links small modules that are written with rspirv's builder, some of them wrong.

use falx_spirv::opencl_c::{Dialect, kernel_name, translate};
use falx_spirv::status::{Guard, instrument};
use falx_spirv::{Error, Feature, Module, link};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, FunctionControl, LinkageType, MemoryModel, StorageClass,
    Word,
};

fn words(fill: impl FnOnce(&mut Builder)) -> Vec<u32> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    for capability in [Capability::Addresses, Capability::Kernel, Capability::Linkage] {
        b.capability(capability);
    }
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    fill(&mut b);
    b.module().assemble()
}

fn read(fill: impl FnOnce(&mut Builder)) -> Result<Module, Error> {
    Module::from_words(&words(fill))
}

/// Fills a function, given its id and its parameters.
type Body<'a> = &'a dyn Fn(&mut Builder, Word, &[Word]);

/// Adds a function that returns nothing.
fn function(b: &mut Builder, parameters: &[Word], body: Option<Body<'_>>) -> Word {
    let void = b.type_void();
    let ty = b.type_function(void, parameters.to_vec());
    let id = b.begin_function(void, None, FunctionControl::NONE, ty).unwrap();
    let values: Vec<_> = parameters.iter().map(|ty| b.function_parameter(*ty).unwrap()).collect();
    if let Some(body) = body {
        b.begin_block(None).unwrap();
        body(b, id, &values);
        b.ret().unwrap();
    }
    b.end_function().unwrap();
    id
}

fn kernel(b: &mut Builder, name: &str, body: impl Fn(&mut Builder, Word, &[Word])) {
    let int = b.type_int(32, 0);
    let pointer = b.type_pointer(None, StorageClass::CrossWorkgroup, int);
    let id = function(b, &[pointer], Some(&body));
    b.entry_point(ExecutionModel::Kernel, id, name, []);
}

fn call(b: &mut Builder, function: Word) {
    let void = b.type_void();
    b.function_call(void, None, function, []).unwrap();
}

fn symbol(b: &mut Builder, name: &str, parameters: &[Word], kind: LinkageType) -> Word {
    let id = function(b, parameters, (kind != LinkageType::Import).then_some(&|_, _, _| {}));
    b.decorate(id, Decoration::LinkageAttributes, [name.into(), Operand::LinkageType(kind)]);
    id
}

fn caller(b: &mut Builder) {
    let helper = symbol(b, "helper", &[], LinkageType::Import);
    kernel(b, "main", |b, _, _| call(b, helper));
}

fn message<T>(outcome: Result<T, Error>) -> String {
    outcome.err().expect("it should have been refused").to_string()
}

#[test]
fn both_byte_orders_give_the_same_module() {
    let read = |order: fn(u32) -> [u8; 4]| {
        Module::from_bytes(&words(caller).into_iter().flat_map(order).collect::<Vec<_>>()).unwrap().to_words()
    };
    assert_eq!(read(u32::to_le_bytes), read(u32::to_be_bytes));
}

#[test]
fn a_module_that_is_cut_anywhere_is_called_truncated() {
    let bytes: Vec<u8> = words(caller).into_iter().flat_map(u32::to_le_bytes).collect();
    assert_eq!(Module::from_bytes(&[]).unwrap_err(), Error::Empty);
    for length in 4..bytes.len() {
        let error = Module::from_bytes(&bytes[..length]).unwrap_err();
        assert!(matches!(error, Error::Truncated(_)), "after {length} bytes: {error}");
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    assert!(message(Module::from_bytes(b"kernel void k() {}")).contains("not a SPIR-V binary"));
    assert_eq!(read(|b| b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450)).unwrap_err(), Error::Shader);
    assert_eq!(read(|b| b.memory_model(AddressingModel::Logical, MemoryModel::Vulkan)).unwrap_err(), Error::Shader);
    assert!(message(read(|b| b.memory_model(AddressingModel::Physical32, MemoryModel::OpenCL))).contains("spir64"));
    let huge = vec![0; falx_spirv::MAX_MODULE_BYTES + 1];
    assert!(matches!(Module::from_bytes(&huge), Err(Error::TooLarge { .. })));
}

#[test]
fn broken_rules_are_named() {
    let undeclared = read(|b| {
        b.type_float(64, None);
        caller(b);
    });
    assert!(message(undeclared).contains("capability Float64"));
    assert!(
        message(read(|b| kernel(b, "k", |b, own, values| {
            let void = b.type_void();
            b.function_call(void, None, own, [values[0]]).unwrap();
        })))
        .contains("`k` is recursive")
    );
    let mistyped = read(|b| kernel(b, "k", |b, _, values| b.store(values[0], values[0], None, []).unwrap()));
    assert!(message(mistyped).contains("OpStore in `k`"));
    let too_early = read(|b| {
        kernel(b, "k", |b, _, values| {
            let (int, later) = (b.type_int(32, 0), b.id());
            b.store(values[0], later, None, []).unwrap();
            b.load(int, Some(later), values[0], None, []).unwrap();
        });
    });
    assert!(message(too_early).contains("before it is defined"));
}

#[test]
fn linking_resolves_imports_and_names_what_does_not_fit() {
    let main = read(caller).unwrap();
    let library = read(|b| _ = symbol(b, "helper", &[], LinkageType::Export)).unwrap();
    let other_type = read(|b| {
        let int = b.type_int(32, 0);
        symbol(b, "helper", &[int], LinkageType::Export);
    });
    assert_eq!(link(&[&main, &library]).unwrap().imports(), []);
    assert_eq!(translate(&main, Dialect::Standard).unwrap_err(), Error::Unresolved("helper".into()));
    assert_eq!(link(&[&main, &library, &library]).unwrap_err(), Error::Clash("helper".into()));
    assert_eq!(link(&[&main, &main]).unwrap_err(), Error::Clash("main".into()));
    assert_eq!(link(&[&main, &other_type.unwrap()]).unwrap_err(), Error::Mismatch("helper".into()));
}

#[test]
fn a_kernel_needs_only_the_features_that_it_uses() {
    let module = read(|b| {
        b.capability(Capability::Float64);
        kernel(b, "plain", |_, _, _| {});
        kernel(b, "wide", |b, _, _| {
            let double = b.type_float(64, None);
            b.undef(double, None);
        });
    });
    let module = module.unwrap();
    assert_eq!(module.only_kernel("wide").unwrap().features(), [Feature::F64].into());
    let plain = rspirv::dr::load_words(module.only_kernel("plain").unwrap().to_words()).unwrap();
    assert!(plain.capabilities.iter().all(|inst| inst.operands != [Operand::Capability(Capability::Float64)]));
    assert!(message(module.only_kernel("absent")).contains(r#"["plain", "wide"]"#));
}

#[test]
fn a_kernels_name_stays_text() {
    let name = "x() {} /* ü";
    let source = translate(&read(|b| kernel(b, name, |_, _, _| {})).unwrap(), Dialect::Standard).unwrap();
    assert_eq!(kernel_name(name), "k_x_28_29_20_7b_7d_20_2f_2a_20_c3_bc");
    assert!(source.contains(&format!("kernel void {}(", kernel_name(name))) && !source.contains("/*"), "{source}");
}

#[test]
fn what_cannot_be_translated_is_named() {
    let module = read(|b| {
        kernel(b, "k", |b, _, _| {
            let int = b.type_int(32, 0);
            let one = b.constant_bit32(int, 1);
            b.capability(Capability::BitInstructions);
            b.extension("SPV_KHR_bit_instructions");
            b.bit_field_u_extract(int, None, one, one, one).unwrap();
        });
    });
    assert!(message(translate(&module.unwrap(), Dialect::Standard)).contains("cannot translate OpBitFieldUExtract"));
}

#[test]
fn calls_that_multiply_code_are_refused_quickly() {
    let mut module = read(|b| {
        let int = b.type_int(32, 0);
        let pointer = b.type_pointer(None, StorageClass::Workgroup, int);
        let shared = b.variable(pointer, None, StorageClass::Workgroup, None);
        let mut callee = function(b, &[], Some(&|b, _, _| _ = b.load(int, None, shared, None, [])));
        for _ in 0..60 {
            callee = function(b, &[], Some(&|b, _, _| (0..2).for_each(|_| call(b, callee))));
        }
        kernel(b, "k", |b, _, _| call(b, callee));
    })
    .unwrap();
    assert!(matches!(instrument(&mut module, Guard::Device), Err(Error::TooLarge { .. })));
}
