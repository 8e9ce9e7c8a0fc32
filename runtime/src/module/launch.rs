//! Launching a precompiled kernel.

use falx_spirv::{DataType, ParameterKind};
use smallvec::SmallVec;

use super::argument::{Element, Kind};
use super::{Arguments, ModuleKernel, check};
use crate::memory::ALIGNMENT;
use crate::seam::{Access, Arg, Dispatch, Grid, Launch, Origin, Storage, Use};
use crate::{Error, Event, Limit, NdRange, Queue, Result};

/// The work-items of a precompiled kernel: a `usize`, an array of sizes, or an [`NdRange`].
///
/// The dimensions are in OpenCL's order: the first is `get_global_id(0)`, which varies fastest. For Rust kernels
/// it is the last that does.
pub trait LaunchRange {
    /// The size along each dimension, and that of a work-group unless the driver chooses it.
    fn sizes(&self) -> (&[usize], Option<&[usize]>);
}

impl LaunchRange for usize {
    fn sizes(&self) -> (&[usize], Option<&[usize]>) {
        (std::slice::from_ref(self), None)
    }
}

impl<const N: usize> LaunchRange for [usize; N] {
    fn sizes(&self) -> (&[usize], Option<&[usize]>) {
        (self, None)
    }
}

impl<const N: usize> LaunchRange for NdRange<N> {
    fn sizes(&self) -> (&[usize], Option<&[usize]>) {
        (&self.global, Some(&self.local))
    }
}

fn grid((global, group): (&[usize], Option<&[usize]>)) -> Result<Grid> {
    Limit::Dimensions.check(global.len(), 3)?;
    if global.is_empty() {
        return Err(Error::InvalidArgument("a range needs at least one dimension".into()));
    }
    let padded = |sizes: &[usize]| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
    Ok(Grid { dimensions: global.len() as u32, global: padded(global), group: group.map(padded) })
}

/// The alignment that a kernel relies on in a buffer. Source may cast its pointers unseen, so there the argument's
/// `element` counts too, if it could be a vector.
fn alignment(parameter: Option<ParameterKind>, element: Option<Element>) -> usize {
    let declared = if let Some(ParameterKind::Pointer { align, .. }) = parameter { align as usize } else { 1 };
    let vector = element.filter(|element| matches!(element.ty, DataType::Vector(..)) && element.size.is_power_of_two());
    declared.max(vector.map_or(1, |vector| vector.size)).min(ALIGNMENT)
}

impl Queue {
    /// Submits a precompiled kernel. Blocks only to build it, the first time.
    ///
    /// A failed `assert` is reported by whatever waits for the kernel, or by the driver on the native path.
    /// See [`Module`](crate::Module) for an example, and [`Argument`](crate::Argument) for what can be passed.
    ///
    /// # Errors
    /// If the arguments do not fit the parameters, the launch goes past a limit, or the kernel cannot be built.
    ///
    /// # Safety
    /// The kernel touches no memory outside its arguments, writes only those that are passed by `&mut`, leaves valid
    /// values in them, and has no other undefined behaviour. Where a driver does not tell the parameters of source,
    /// the arguments also have their kinds and sizes.
    pub unsafe fn launch<'a>(
        &self,
        kernel: &ModuleKernel,
        range: impl LaunchRange,
        arguments: impl Arguments<'a>,
    ) -> Result<Event> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_list(kernel, grid(range.sizes())?, arguments.into_list().as_ref()) }
    }

    /// # Safety
    /// As for [`Queue::launch`].
    unsafe fn launch_list(
        &self,
        kernel: &ModuleKernel,
        grid: Grid,
        arguments: &[super::Argument<'_>],
    ) -> Result<Event> {
        let built = kernel.on(self)?;
        let parameters = kernel.parameters().or(built.declared.as_deref());
        if let Some(parameters) = parameters {
            check::signature(kernel.name(), parameters, arguments)?;
            check::fields(kernel, &built, parameters, arguments)?;
        }
        check::limits(self.device(), parameters, arguments)?;
        // A CPU device works on a vector's own memory, which may be less aligned than OpenCL's wide vectors. Such a
        // buffer goes through an aligned copy.
        let mut copies = Vec::new();
        let mut uses = SmallVec::<[Use<'_>; 8]>::new();
        let mut args = SmallVec::<[Arg; 8]>::new();
        for (index, argument) in arguments.iter().enumerate() {
            let parameter = parameters.map(|parameters| parameters[index].kind);
            if let Kind::Buffer(used, element) = &argument.0
                && used.storage.bytes() > 0
                && used.storage.alignment_on(self)
                    < alignment(parameter, kernel.parameters().is_none().then_some(*element))
            {
                copies.push((uses.len(), *used, Storage::scratch(used.storage.bytes(), ALIGNMENT)));
            }
            args.push(match &argument.0 {
                Kind::Buffer(used, _) | Kind::Image(used, _) => {
                    uses.push(*used);
                    Arg::Buffer(uses.len() - 1)
                }
                Kind::Value(bytes, _) => {
                    let mut bytes = bytes.clone();
                    if let Some(ParameterKind::Value(padded @ DataType::Vector(_, 3))) = parameter {
                        bytes.resize(padded.size().unwrap_or(0) as usize, 0);
                    }
                    Arg::Value(bytes)
                }
                Kind::Local(bytes, _) => Arg::Local(*bytes),
                Kind::Sampler(sampler) => Arg::Sampler(kernel.sampler(self, *sampler)?),
            });
        }
        for (index, original, copy) in &copies {
            self.copy_bytes((original.storage, 0), (copy, 0), copy.bytes())?;
            uses[*index].storage = copy;
        }
        let (name, dispatches) = (kernel.name(), &[Dispatch { kernel: &built.kernel, args: &args, grid }]);
        let launch = Launch { name, uses: &uses, dispatches, describe: None, epilogue: None, origin: Origin::Program };
        // SAFETY: the kernel was built for this queue, and the rest is checked above or the caller's promise.
        let mut event = unsafe { self.submit(launch) }?;
        for (_, original, copy) in copies.iter().filter(|(_, original, _)| original.access != Access::Read) {
            event = self.copy_bytes((copy, 0), (original.storage, 0), copy.bytes())?;
        }
        Ok(event)
    }
}
