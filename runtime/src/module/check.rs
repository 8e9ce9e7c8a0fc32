//! Holds a launch's arguments against the kernel's parameters and the device's limits.

use falx_plugin::{Addressing, ImageExtent};
use falx_spirv::{Access as ImageAccess, DataType, ImageShape, Parameter, ParameterKind, Scalar, Space};

use super::argument::{Element, Kind};
use super::fields::first_difference;
use super::image::check_extent;
use super::kernel::Built;
use super::{Argument, ModuleKernel};
use crate::seam::Access;
use crate::{Device, Error, Limit, Result};

/// Refuses arguments whose number, kinds, sizes or types are not those of the parameters.
pub(super) fn signature(name: &str, parameters: &[Parameter], arguments: &[Argument<'_>]) -> Result<()> {
    if parameters.len() != arguments.len() {
        let kinds = parameters.iter().map(|parameter| parameter.kind.to_string()).collect::<Vec<_>>().join(", ");
        let (wanted, given) = (parameters.len(), arguments.len());
        return Err(Error::InvalidArgument(format!(
            "`{name}` takes {wanted} arguments ({kinds}), and {given} were given"
        )));
    }
    let Some((index, (parameter, argument))) = parameters
        .iter()
        .zip(arguments)
        .enumerate()
        .find(|(_, (parameter, argument))| !fits(parameter.kind, &argument.0))
    else {
        return Ok(());
    };
    let written = match (parameter.kind, &argument.0) {
        (ParameterKind::Pointer { is_written: true, .. }, Kind::Buffer(used, _)) if used.access == Access::Read => {
            "; the kernel writes it, so pass `&mut`"
        }
        _ => "",
    };
    Err(Error::InvalidArgument(format!(
        "{} is of type {}, but the argument is {argument}{written}",
        label(name, index, parameter),
        parameter.kind
    )))
}

fn label(kernel: &str, index: usize, parameter: &Parameter) -> String {
    let name = parameter.name.as_ref().map(|name| format!(" (`{name}`)")).unwrap_or_default();
    format!("parameter {index}{name} of `{kernel}`")
}

/// Where a parameter or its argument is a struct, refuses one whose numbers are of other types or in other places.
pub(super) fn fields(
    kernel: &ModuleKernel,
    built: &Built,
    parameters: &[Parameter],
    arguments: &[Argument<'_>],
) -> Result<()> {
    for (index, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
        let (ParameterKind::Value(wanted) | ParameterKind::Pointer { element: wanted, .. }) = parameter.kind else {
            continue;
        };
        let (Kind::Value(_, given) | Kind::Buffer(_, given) | Kind::Local(_, given)) = &argument.0 else { continue };
        let size = match (wanted, given.ty) {
            (_, DataType::Opaque) | (DataType::Scalar(Scalar::Int(8)), _) => continue,
            (DataType::Aggregate(_), _) | (_, DataType::Aggregate(_)) => wanted.size().unwrap_or(0),
            _ => continue,
        };
        let mut matched = built.matched.lock();
        if matched.contains(&(index, given.id)) {
            continue;
        }
        if let Some((field, found)) = first_difference(&kernel.fields(index, wanted), size, &(given.describe)()) {
            return Err(Error::InvalidArgument(format!(
                "{} has {} at byte {}, but the argument has {found} there; if that is meant, pass it `untyped`",
                label(kernel.name(), index, parameter),
                field.ty,
                field.offset
            )));
        }
        matched.push((index, given.id));
    }
    Ok(())
}

fn fits(parameter: ParameterKind, argument: &Kind<'_>) -> bool {
    match (parameter, argument) {
        // The driver could not tell what the source means by this type.
        (ParameterKind::Value(DataType::Opaque), argument) => !matches!(argument, Kind::Buffer(..) | Kind::Local(..)),
        (ParameterKind::Value(wanted), Kind::Value(_, given)) => match (wanted, given.ty) {
            (DataType::Vector(lane, 3), given) if given == DataType::Vector(lane, 4) => true,
            (DataType::Aggregate(_), _) | (_, DataType::Aggregate(_) | DataType::Opaque) => {
                wanted.size() == Some(given.size as u64)
            }
            (_, given) => wanted == given,
        },
        (ParameterKind::Pointer { space: Space::Local, element, .. }, argument) => {
            matches!(argument, Kind::Local(_, given) if holds(element, *given))
        }
        (ParameterKind::Pointer { element, is_written, .. }, Kind::Buffer(used, given)) => {
            holds(element, *given) && !(is_written && used.access == Access::Read)
        }
        (ParameterKind::Image(shape, access), Kind::Image(used, desc)) => {
            (shape == ImageShape::Flat) == matches!(desc.extent, ImageExtent::Flat(_))
                && (access == ImageAccess::Read || used.access != Access::Read)
        }
        (ParameterKind::Sampler, Kind::Sampler(_)) => true,
        _ => false,
    }
}

/// Whether memory of `given` elements can be read as `wanted` ones. Numbers may be grouped into vectors or structs on
/// one side only, as long as the groups divide evenly.
fn holds(wanted: DataType, given: Element) -> bool {
    use DataType::{Aggregate, Scalar, Vector};
    let (Some(wanted_size), given_size) = (wanted.size(), given.size as u64) else { return true };
    match (wanted, given.ty) {
        (_, DataType::Opaque) => true,
        (Scalar(lane), Scalar(other) | Vector(other, _)) | (Vector(lane, _), Scalar(other)) => lane == other,
        (Vector(lane, _), Vector(other, _)) => lane == other && wanted_size == given_size,
        (Aggregate(_), Scalar(_)) => wanted_size.is_multiple_of(given_size),
        (Scalar(_), Aggregate(_)) => given_size.is_multiple_of(wanted_size),
        _ => wanted_size == given_size,
    }
}

/// Refuses constant buffers, images and samplers that the device has no room for.
pub(super) fn limits(device: &Device, parameters: Option<&[Parameter]>, arguments: &[Argument<'_>]) -> Result<()> {
    let facts = device.facts();
    let [mut constants, mut read, mut written, mut samplers] = [0u32; 4];
    for (index, argument) in arguments.iter().enumerate() {
        match (&argument.0, parameters.map(|parameters| parameters[index].kind)) {
            (Kind::Buffer(used, _), Some(ParameterKind::Pointer { space: Space::Constant, .. })) => {
                constants += 1;
                Limit::ConstantMemory.check(used.storage.bytes(), facts.constant_memory.unwrap_or(u64::MAX))?;
            }
            (Kind::Image(used, desc), parameter) => {
                check_extent(desc.extent, facts.images.as_ref().ok_or_else(|| device.unsupported("images"))?)?;
                let is_read = used.access == Access::Read
                    || matches!(parameter, Some(ParameterKind::Image(_, ImageAccess::Read)));
                *(if is_read { &mut read } else { &mut written }) += 1;
            }
            (Kind::Sampler(sampler), _) => {
                samplers += 1;
                if !sampler.normalized && matches!(sampler.addressing, Addressing::Repeat | Addressing::MirroredRepeat)
                {
                    return Err(Error::InvalidArgument("a sampler that repeats needs normalised coordinates".into()));
                }
            }
            _ => {}
        }
    }
    Limit::ConstantArgs.check(constants, facts.max_constant_args.unwrap_or(u32::MAX))?;
    let Some(images) = &facts.images else { return Ok(()) };
    Limit::ReadImageArgs.check(read, images.max_read_args)?;
    Limit::WriteImageArgs.check(written, images.max_write_args)?;
    Limit::Samplers.check(samplers, images.max_samplers)
}
