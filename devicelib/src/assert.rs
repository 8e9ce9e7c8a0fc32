//! The assert library.

use falx_spirv::spirv::{Op, StorageClass};
use falx_spirv::{Builder, Error, Id, Import, Module, Scalar, Value, status};

use crate::ASSERT_FAIL;
use crate::library::pointers;

fn parameters(b: &mut Builder<'_>, classes: [StorageClass; 3]) -> [Id; 10] {
    let [byte, int, long] = [8, 32, 64].map(|bits| b.scalar(Scalar::Int(bits)));
    let [expression, file, function] = classes.map(|class| b.pointer(class, byte));
    [expression, file, int, function, long, long, long, long, long, long]
}

/// Exports the fallback, which records the failure and stops the work-item.
pub(crate) fn define(b: &mut Builder<'_>, import: &Import) -> Result<(), Error> {
    let (void, parameters) = (b.void(), parameters(b, pointers(import)?));
    b.export(ASSERT_FAIL, void, &parameters, |b, values| {
        let ids = std::array::from_fn(|axis| values[4 + axis]);
        status::write_assertion(b, [values[0], values[1], values[3]], values[2], ids);
        None
    });
    Ok(())
}

/// The driver's assert takes generic pointers, but OpenCL C's strings are constant, and no cast joins the two.
/// A module that imports it with other pointers is made to call an adapter.
pub(crate) fn adapt_to_native(module: &mut Module, b: &mut Builder<'_>, import: &Import) -> Result<(), Error> {
    const ADAPTER: &str = "__falx_native_assert";
    let classes = pointers(import)?;
    if classes == [StorageClass::Generic; 3] {
        return Ok(());
    }
    module.rename_import(ASSERT_FAIL, ADAPTER);
    let (void, own, standard) = (b.void(), parameters(b, classes), parameters(b, [StorageClass::Generic; 3]));
    let native = b.import(ASSERT_FAIL, void, &standard);
    b.export(ADAPTER, void, &own, |b, values| {
        let mut arguments = values.to_vec();
        for (index, class) in [0, 1, 3].into_iter().zip(classes) {
            arguments[index] = to_generic(b, values[index], class, standard[index]);
        }
        b.call(native, &arguments);
        None
    });
    Ok(())
}

fn to_generic(b: &mut Builder<'_>, string: Value, class: StorageClass, generic: Id) -> Value {
    match class {
        StorageClass::Generic => string,
        // Constant memory is part of global memory on Intel's devices, the only ones with a native assert.
        StorageClass::UniformConstant => {
            let [byte, long] = [8, 64].map(|bits| b.scalar(Scalar::Int(bits)));
            let (address, global) = (b.op(Op::ConvertPtrToU, long, &[string]), StorageClass::CrossWorkgroup);
            let pointer = b.pointer(global, byte);
            let string = b.op(Op::ConvertUToPtr, pointer, &[address]);
            to_generic(b, string, global, generic)
        }
        _ => b.op(Op::PtrCastToGeneric, generic, &[string]),
    }
}
