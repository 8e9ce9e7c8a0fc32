//! One kernel of a module, and what devices know of it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use falx_devicelib::Report;
use falx_plugin::SubGroupShape;
use falx_spirv::Parameter;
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
    built: Mutex<Vec<(TargetId, DeviceKernel)>>,
    samplers: Mutex<HashMap<(TargetId, Sampler), DeviceSampler>>,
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
        Ok(*self.on(queue)?.facts())
    }

    /// The path that each device library of the kernel's module takes on the queue's device, and why.
    pub fn libraries(&self, queue: &Queue) -> Result<Report> {
        Ok(self.on(queue)?.libraries().clone())
    }

    /// The size and number of the sub-groups in a work-group of 1 to 3 dimensions.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) on a device without native sub-groups.
    pub fn sub_group_shape(&self, queue: &Queue, group: &[usize]) -> Result<SubGroupShape> {
        self.on(queue)?.sub_group_shape(group)
    }

    /// The size of a 1-D work-group that has `count` sub-groups; `None` if that is too large.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) on a device without native sub-groups.
    pub fn group_size_for_sub_groups(&self, queue: &Queue, count: usize) -> Result<Option<usize>> {
        self.on(queue)?.group_size_for_sub_groups(count)
    }

    pub(super) fn on(&self, queue: &Queue) -> Result<DeviceKernel> {
        let mut built = self.0.built.lock();
        if let Some((_, kernel)) = built.iter().find(|(target, _)| *target == queue.target()) {
            return Ok(kernel.clone());
        }
        let kernel = self.0.module.program(queue, self.name())?.kernel(self.name())?;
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
