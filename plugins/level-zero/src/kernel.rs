//! A kernel, with the arguments and the group size that live in its handle.

use crate::call::{Owned, get, loader, ze};
use crate::memory::Memory;
use crate::module::{Module, c_string};
use falx_level_zero_sys::*;
use falx_plugin::{Arg, Error, ErrorKind, Grid, KernelFacts, NativeHandle, Result, SubGroupShape};
use std::ffi::c_void;
use std::ptr;

/// The most work-items in a group whose size is left to the plugin.
const DEFAULT_GROUP: usize = 256;

/// The handle is declared first so that it is destroyed before its module.
pub struct Kernel {
    pub handle: Owned,
    module: Module,
    facts: KernelFacts,
    sub_group_size: usize,
    /// The group size that the handle holds.
    group: Option<[usize; 3]>,
    /// The last range whose group size was left to the plugin, and the size that it got.
    chosen: ([usize; 3], [usize; 3]),
}

impl Kernel {
    pub fn new(module: &Module, name: &str) -> Result<Self> {
        let name = c_string("zeKernelCreate", name)?;
        let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        // SAFETY: the module is alive and the name outlives the call. The runtime keeps a kernel until its work ends.
        let (handle, properties) = unsafe {
            let raw = get(|out| ze!(zeKernelCreate(module.handle.raw(), &desc, out)))?;
            let handle = Owned::new(raw, loader().zeKernelDestroy);
            // Without this, memory that a kernel reaches through a stored pointer need not be resident.
            let any = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
                | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
                | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
            ze!(zeKernelSetIndirectAccess(raw, any))?;
            (handle, get(|out| ze!(zeKernelGetProperties(raw, out)))?)
        };
        let positive = |n: u32| (n > 0).then_some(n as usize);
        let sub_group_size = positive(properties.maxSubgroupSize).unwrap_or(1);
        let max_sub_groups = positive(properties.maxNumSubgroups);
        let on_device = module.shared.device.facts.max_group_size;
        let required = [properties.requiredGroupSizeX, properties.requiredGroupSizeY, properties.requiredGroupSizeZ];
        let facts = KernelFacts {
            parameters: properties.numKernelArgs,
            max_group_size: max_sub_groups.map_or(on_device, |count| on_device.min(count * sub_group_size)),
            preferred_group_multiple: sub_group_size,
            local_memory: properties.localMemSize.into(),
            required_group_size: (required[0] > 0).then(|| required.map(|n| n.max(1) as usize)),
            max_sub_groups,
            required_sub_groups: positive(properties.requiredNumSubGroups),
        };
        Ok(Self { handle, module: module.clone(), facts, sub_group_size, group: None, chosen: ([1; 3], [1; 3]) })
    }

    /// Gives the handle the group size for `grid`, unless it has it, and returns the number of groups.
    pub fn shape(&mut self, grid: &Grid) -> Result<ze_group_count_t> {
        let group = grid.group.or(self.facts.required_group_size).unwrap_or_else(|| {
            if self.chosen.0 != grid.global {
                let extent = self.module.shared.device.facts.max_group_extent;
                self.chosen = (grid.global, choose_group(grid.global, extent, self.facts.max_group_size));
            }
            self.chosen.1
        });
        let count = |axis: usize| {
            let (items, size) = (grid.global[axis], group[axis]);
            u32::try_from(items / size).ok().filter(|_| items % size == 0).ok_or_else(|| {
                let status = format!("{items} work-items are not fewer than 2^32 whole groups of {size}");
                Error::new(ErrorKind::Unsupported, "zeCommandListAppendLaunchKernel", status)
            })
        };
        let count = ze_group_count_t { groupCountX: count(0)?, groupCountY: count(1)?, groupCountZ: count(2)? };
        if self.group != Some(group) {
            self.group = None;
            let [x, y, z] = group.map(|size| size.try_into().unwrap_or(u32::MAX));
            // SAFETY: the kernel is alive, and `&mut self` keeps other threads from it.
            unsafe { ze!(zeKernelSetGroupSize(self.handle.raw(), x, y, z)) }?;
            self.group = Some(group);
        }
        Ok(count)
    }
}

/// The largest group that divides `global`, filled from the first axis on. `zeKernelSuggestGroupSize` would cost a
/// call for each new range, and cannot take one of 2^32 items.
fn choose_group(global: [usize; 3], extent: [usize; 3], max_size: usize) -> [usize; 3] {
    let mut room = max_size.min(DEFAULT_GROUP);
    [0, 1, 2].map(|axis| {
        let size = (1..=room.min(extent[axis])).rfind(|&size| global[axis].is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

impl falx_plugin::Kernel for Kernel {
    fn facts(&self) -> Result<KernelFacts> {
        Ok(self.facts)
    }

    unsafe fn set_arg(&mut self, index: u32, arg: Arg<'_>) -> Result<()> {
        let address;
        let (size, value): (usize, *const c_void) = match arg {
            Arg::Memory(memory) => {
                address = Memory::address(memory, 0);
                (size_of_val(&address), (&raw const address).cast())
            }
            Arg::Null => (size_of::<*const c_void>(), ptr::null()),
            Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Arg::Local(bytes) => (bytes, ptr::null()),
            Arg::Sampler(_) => return Err(Error::unsupported("zeKernelSetArgumentValue", "samplers")),
        };
        // SAFETY: `value` is null or points to `size` bytes, and `&mut self` keeps other threads from the kernel.
        unsafe { ze!(zeKernelSetArgumentValue(self.handle.raw(), index, size, value)) }
    }

    fn sub_group_shape(&self, group: &[usize]) -> Result<SubGroupShape> {
        let size = self.sub_group_size;
        Ok(SubGroupShape { size, count: group.iter().product::<usize>().div_ceil(size) })
    }

    fn group_size_for_sub_groups(&self, count: usize) -> Result<Option<usize>> {
        let largest = self.facts.max_group_size.min(self.module.shared.device.facts.max_group_extent[0]);
        Ok(count.checked_mul(self.sub_group_size).filter(|size| (1..=largest).contains(size)))
    }

    fn native(&self) -> NativeHandle {
        self.handle.native()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_groups_divide_the_range_and_fit_the_kernel() {
        let extent = [1024, 1024, 64];
        assert_eq!(choose_group([1 << 20, 1, 1], extent, 1024), [256, 1, 1]);
        assert_eq!(choose_group([1009, 1, 1], extent, 1024), [1, 1, 1]);
        assert_eq!(choose_group([1000, 1, 1], extent, 128), [125, 1, 1]);
        assert_eq!(choose_group([8, 6, 10], extent, 1024), [8, 6, 5]);
        assert_eq!(choose_group([1, 1, 256], extent, 1024), [1, 1, 64]);
    }
}
