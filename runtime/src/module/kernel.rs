//! One kernel of a module, and what devices know of it.

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use falx_devicelib::Report;
use falx_plugin::SubGroupShape;
use falx_spirv::{DataType, Field, Parameter};
use parking_lot::Mutex;

use super::{Module, Sampler};
use crate::seam::{DeviceKernel, DeviceSampler, TargetId};
use crate::{KernelFacts, Queue, Result};

/// A kernel of a [`Module`], for [`Queue::launch`]. Cloning is cheap, and any thread may use it.
///
/// The methods that take a queue build the kernel for its device first, and so block and fail as that does: if the
/// device lacks a feature, an import is unresolved, or the driver refuses the code.
#[derive(Clone)]
pub struct ModuleKernel(Arc<Inner>);

struct Inner {
    module: Module,
    name: String,
    signature: Option<falx_spirv::Kernel>,
    /// Locked while building, and before the module's own lock.
    built: Mutex<Vec<(TargetId, Arc<Built>)>>,
    samplers: Mutex<HashMap<(TargetId, Sampler), DeviceSampler>>,
}

/// A kernel on one device.
pub(super) struct Built {
    pub kernel: DeviceKernel,
    /// The parameters of a kernel that comes from source.
    pub declared: Option<Vec<Parameter>>,
    /// The parameters, by index, whose fields have been found to be those of a Rust type.
    pub matched: Mutex<Vec<(usize, TypeId)>>,
}

impl ModuleKernel {
    pub(super) fn new(module: Module, name: &str, signature: Option<falx_spirv::Kernel>) -> Self {
        let (built, samplers) = Default::default();
        Self(Arc::new(Inner { module, name: name.into(), signature, built, samplers }))
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What the kernel takes; `None` if it comes from source.
    pub fn parameters(&self) -> Option<&[Parameter]> {
        self.0.signature.as_ref().map(|signature| &signature.parameters[..])
    }

    /// The kernel's limits and needs on the queue's device.
    pub fn facts(&self, queue: &Queue) -> Result<KernelFacts> {
        Ok(*self.on(queue)?.kernel.facts())
    }

    /// The path that each device library of the kernel's module takes on the queue's device, and why.
    pub fn libraries(&self, queue: &Queue) -> Result<Report> {
        Ok(self.on(queue)?.kernel.libraries().clone())
    }

    /// The size and number of the sub-groups in a work-group of 1 to 3 dimensions.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) on a device without native sub-groups.
    pub fn sub_group_shape(&self, queue: &Queue, group: &[usize]) -> Result<SubGroupShape> {
        self.on(queue)?.kernel.sub_group_shape(group)
    }

    /// The size of a 1-D work-group that has `count` sub-groups; `None` if that is too large.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) on a device without native sub-groups.
    pub fn group_size_for_sub_groups(&self, queue: &Queue, count: usize) -> Result<Option<usize>> {
        self.on(queue)?.kernel.group_size_for_sub_groups(count)
    }

    /// The numbers in the parameter `index`, whose value or element is a `ty`.
    pub(super) fn fields(&self, index: usize, ty: DataType) -> Vec<Field> {
        self.0.module.spirv().map_or_else(|| ty.fields(), |module| module.fields(self.name(), index))
    }

    pub(super) fn on(&self, queue: &Queue) -> Result<Arc<Built>> {
        let mut built = self.0.built.lock();
        if let Some((_, kernel)) = built.iter().find(|(target, _)| *target == queue.target()) {
            return Ok(kernel.clone());
        }
        let program = self.0.module.program(queue, self.name())?;
        let (kernel, declared) = (program.kernel(self.name())?, self.0.module.declared(queue, &program, self.name()));
        let kernel = Arc::new(Built { kernel, declared, matched: Mutex::default() });
        built.push((queue.target(), kernel.clone()));
        Ok(kernel)
    }

    pub(super) fn sampler(&self, queue: &Queue, sampler: Sampler) -> Result<DeviceSampler> {
        let (mut samplers, key) = (self.0.samplers.lock(), (queue.target(), sampler));
        if let Some(known) = samplers.get(&key) {
            return Ok(known.clone());
        }
        let made = DeviceSampler::new(queue, &sampler)?;
        samplers.insert(key, made.clone());
        Ok(made)
    }
}

impl fmt::Debug for ModuleKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ModuleKernel({:?})", self.name())
    }
}
