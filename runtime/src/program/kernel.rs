//! Built kernels: their facts, their limits and their arguments.

use std::sync::Arc;

use falx_devicelib::Report;
use falx_plugin::{Grid, SamplerDesc, SubGroupKind, SubGroupShape};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Program;
use crate::device::{MemoryRef, Opened};
use crate::sched::Enqueuer;
use crate::{Error, KernelFacts, Limit, Queue, Result};

/// The arena and the ticket.
const HIDDEN_PARAMETERS: usize = 2;
/// So many work-items without a loop take one core about as long as handing them to another thread.
const BRIEF_ITEMS: usize = 2048;

/// A sampler on one device.
#[derive(Clone)]
pub(crate) struct DeviceSampler(Arc<Box<dyn falx_plugin::Sampler>>);

impl DeviceSampler {
    pub fn new(queue: &Queue, desc: &SamplerDesc) -> Result<Self> {
        let device = queue.opened().filter(|device| device.facts.images.is_some());
        Ok(Self(Arc::new(device.ok_or_else(|| queue.device().unsupported("samplers"))?.context.sampler(desc)?)))
    }
}

impl PartialEq for DeviceSampler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One argument of a dispatch.
#[derive(Clone, PartialEq)]
pub(crate) enum Arg {
    /// The buffer or image at this index among the launch's uses. An empty buffer is passed as null.
    Buffer(usize),
    Value(SmallVec<[u8; 16]>),
    /// So many bytes of local memory.
    Local(usize),
    Sampler(DeviceSampler),
}

impl Arg {
    /// A scalar, vector or struct.
    #[inline]
    pub fn value(bytes: &[u8]) -> Self {
        Self::Value(SmallVec::from_slice(bytes))
    }
}

/// What a parameter of the driver's kernel is set to.
enum Current {
    Unknown,
    /// The id of the memory; `None` for null.
    Memory(Option<u64>),
    Other(Arg),
}

struct Bound {
    driver: Box<dyn falx_plugin::Kernel>,
    current: Box<[Current]>,
}

impl Bound {
    /// # Safety
    /// The parameter is a pointer or an image, as the memory is.
    #[inline]
    unsafe fn set_memory(&mut self, index: usize, memory: Option<MemoryRef<'_>>) -> Result<()> {
        let id = memory.map(|memory| memory.id);
        if !matches!(self.current[index], Current::Memory(current) if current == id) {
            let arg = memory.map_or(falx_plugin::Arg::Null, |memory| falx_plugin::Arg::Memory(memory.memory));
            self.current[index] = Current::Unknown;
            // SAFETY: the caller's promise.
            unsafe { self.driver.set_arg(index as u32, arg) }?;
            self.current[index] = Current::Memory(id);
        }
        Ok(())
    }

    /// # Safety
    /// The argument matches the parameter.
    #[inline]
    unsafe fn set(&mut self, index: usize, arg: &Arg, memories: &[Option<MemoryRef<'_>>]) -> Result<()> {
        let translated = match arg {
            // SAFETY: the caller's promise.
            Arg::Buffer(used) => return unsafe { self.set_memory(index, memories[*used]) },
            _ if matches!(&self.current[index], Current::Other(current) if current == arg) => return Ok(()),
            Arg::Value(bytes) => falx_plugin::Arg::Value(bytes),
            Arg::Local(bytes) => falx_plugin::Arg::Local((*bytes).max(1)),
            Arg::Sampler(sampler) => falx_plugin::Arg::Sampler(&**sampler.0),
        };
        self.current[index] = Current::Unknown;
        // SAFETY: the caller's promise.
        unsafe { self.driver.set_arg(index as u32, translated) }?;
        self.current[index] = Current::Other(arg.clone());
        Ok(())
    }
}

/// A kernel that is built for one device. Cloning is cheap, and any thread may launch it.
#[derive(Clone)]
pub(crate) struct DeviceKernel(Arc<Inner>);

struct Inner {
    bound: Mutex<Bound>,
    facts: KernelFacts,
    program: Program,
}

impl DeviceKernel {
    pub(super) fn new(program: Program, driver: Box<dyn falx_plugin::Kernel>) -> Result<Self> {
        let mut facts = driver.facts()?;
        let current = (0..facts.parameters).map(|_| Current::Unknown).collect();
        if program.0.has_status {
            facts.parameters = facts.parameters.saturating_sub(HIDDEN_PARAMETERS as u32);
        }
        Ok(Self(Arc::new(Inner { bound: Mutex::new(Bound { driver, current }), facts, program })))
    }

    /// The kernel's facts. The hidden parameters are not counted.
    pub fn facts(&self) -> &KernelFacts {
        &self.0.facts
    }

    /// Which path each device library took, and why.
    pub fn libraries(&self) -> &Report {
        self.0.program.libraries()
    }

    /// Whether the kernel skips itself after a predecessor's failure.
    pub fn has_guard(&self) -> bool {
        self.0.program.0.guard == falx_spirv::status::Guard::Device
    }

    fn has_status(&self) -> bool {
        self.0.program.0.has_status
    }

    pub fn can_fail(&self) -> bool {
        self.0.program.0.can_fail
    }

    fn require_sub_groups(&self) -> Result<()> {
        let facts = &self.0.program.0.device.facts;
        if facts.sub_groups == SubGroupKind::Native {
            return Ok(());
        }
        Err(Error::Unsupported { device: facts.name.clone(), feature: "sub-group queries".into() })
    }

    /// The sub-groups of a group of this size, in the driver's order, on a device with native sub-groups.
    pub fn sub_group_shape(&self, group: &[usize]) -> Result<SubGroupShape> {
        self.require_sub_groups()?;
        Limit::Dimensions.check(group.len(), 3)?;
        if group.is_empty() || group.contains(&0) {
            return Err(Error::InvalidArgument(format!("a work-group of size {group:?} has no work-item")));
        }
        self.check_group(group)?;
        Ok(self.0.bound.lock().driver.sub_group_shape(group)?)
    }

    /// The size of a 1-D group with `count` sub-groups, on a device with native ones; `None` if there is none.
    pub fn group_size_for_sub_groups(&self, count: usize) -> Result<Option<usize>> {
        self.require_sub_groups()?;
        let largest = self.facts().max_group_size;
        if !(1..=largest).contains(&count) {
            return Ok(None);
        }
        Ok(self.0.bound.lock().driver.group_size_for_sub_groups(count)?.filter(|&size| size <= largest))
    }

    #[inline]
    fn check_group(&self, group: &[usize]) -> Result<()> {
        let size = group.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
        Limit::GroupSize.check(size, self.facts().max_group_size)?;
        let max = self.0.program.0.device.facts.max_group_extent;
        group.iter().zip(max).try_for_each(|(&extent, max)| Limit::GroupExtent.check(extent, max))
    }

    /// Refuses a dispatch that goes past a limit of the kernel or of `device`.
    #[inline]
    pub fn check(&self, device: &Arc<Opened>, args: &[Arg], grid: &Grid) -> Result<()> {
        let (kernel, facts) = (self.facts(), &*device.facts);
        assert!(Arc::ptr_eq(device, &self.0.program.0.device), "kernels are kept by their target");
        if args.len() != kernel.parameters as usize {
            let (wanted, given) = (kernel.parameters, args.len());
            return Err(Error::InvalidArgument(format!("the kernel takes {wanted} arguments, and {given} were given")));
        }
        let pointer = facts.address_bits as usize / 8;
        let mut local = kernel.local_memory;
        let mut parameters = if self.has_status() { pointer + size_of::<u64>() } else { 0 };
        for arg in args {
            parameters += if let Arg::Value(bytes) = arg { bytes.len() } else { pointer };
            local = local.saturating_add(if let Arg::Local(bytes) = arg { *bytes as u64 } else { 0 });
        }
        Limit::ParameterSize.check(parameters, facts.max_parameter_size)?;
        Limit::LocalMemory.check(local, facts.local_memory)?;
        Limit::Dimensions.check(grid.dimensions, facts.max_dimensions)?;
        if facts.address_bits < u64::BITS {
            let max = (1u64 << facts.address_bits) - 1;
            grid.global.iter().try_for_each(|&extent| Limit::RangeExtent.check(extent, max))?;
        }
        let shown = |size: &[usize; 3]| format!("{:?}", &size[..grid.dimensions as usize]);
        let Some(group) = grid.group.or(kernel.required_group_size) else { return Ok(()) };
        if let Some(required) = kernel.required_group_size.filter(|&required| required != group) {
            let group = shown(&group);
            return Err(Error::InvalidArgument(format!(
                "the kernel requires work-groups of {required:?}, not {group}"
            )));
        }
        self.check_group(&group)?;
        let divides = |(global, group): (&usize, usize)| match group {
            0 => false,
            _ if group.is_power_of_two() => global & (group - 1) == 0,
            _ => global.is_multiple_of(group),
        };
        if !grid.global.iter().zip(group).all(divides) {
            let (group, global) = (shown(&group), shown(&grid.global));
            return Err(Error::InvalidArgument(format!("work-groups of {group} do not divide the range {global}")));
        }
        let Some(max) = facts.max_group_count else { return Ok(()) };
        (0..3).try_for_each(|axis| Limit::GroupCount.check(grid.global[axis] / group[axis], max[axis]))
    }

    /// Sets the arguments that have changed, and enqueues the kernel.
    ///
    /// # Safety
    /// The dispatch has passed [`DeviceKernel::check`], is not empty, and its arguments match the parameters. The command
    /// keeps `memories` alive, and the kernel stays inside them.
    #[inline]
    pub unsafe fn enqueue(
        &self,
        command: &mut Enqueuer<'_>,
        args: &[Arg],
        memories: &[Option<MemoryRef<'_>>],
        (arena, ticket): (Option<MemoryRef<'_>>, u64),
        grid: &Grid,
    ) -> Result<()> {
        let grid = &Grid { group: grid.group.or(self.facts().required_group_size), ..*grid };
        command.keep(self.0.clone());
        command.note_work(
            grid.global.iter().fold(Arc::as_ptr(&self.0).addr(), |hash, extent| hash.rotate_left(21) ^ extent) as u64,
        );
        let mut bound = self.0.bound.lock();
        // SAFETY: the caller's promise; linking has appended a pointer and a 64-bit parameter.
        unsafe {
            for (index, arg) in args.iter().enumerate() {
                if let Arg::Sampler(sampler) = arg {
                    command.keep(sampler.0.clone());
                }
                bound.set(index, arg, memories)?;
            }
            if self.has_status() {
                bound.set_memory(args.len(), arena)?;
                bound.set(args.len() + 1, &Arg::value(&ticket.to_ne_bytes()), &[])?;
            }
            let is_brief = !self.0.program.0.may_loop
                && grid.global.iter().fold(1, |n, &extent| extent.saturating_mul(n)) <= BRIEF_ITEMS;
            if let Some(stream) = command.idle_stream().filter(|_| is_brief)
                && stream.run_inline(&mut *bound.driver, grid)?
            {
                return Ok(());
            }
            command.enqueue(|stream, mark| stream.launch(&mut *bound.driver, grid, mark))
        }
    }
}
