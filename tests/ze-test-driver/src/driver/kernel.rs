//! Kernels, their arguments, and launches.

use super::device::{LOCAL_MEMORY, MAX_GROUP_SIZE};
use super::entry::{Exclusive, Fault, Outcome, put, typed, unextended};
use super::memory::{Allocation, Place};
use super::module::Module;
use super::opencl::backend;
use super::reflect::Parameter;
use super::state::{self, Id, State};
use super::ze::*;
use opencl3::kernel as cl;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

#[derive(Clone)]
enum Argument {
    Null,
    Pointer(Place),
    Local(usize),
    Value(Vec<u8>),
}

/// What the driver tells about a kernel.
#[derive(Clone, Copy)]
struct Limits {
    max_group_size: usize,
    sub_group_size: usize,
    required_group: [u32; 3],
    local_memory: usize,
}

struct Kernel {
    opencl: Arc<Mutex<cl::Kernel>>,
    limits: Limits,
    wide_offsets: bool,
    parameters: Vec<Parameter>,
    arguments: Vec<Option<Argument>>,
    group: Option<[u32; 3]>,
}

impl Limits {
    fn of(kernel: &cl::Kernel) -> opencl3::Result<Self> {
        let device = backend().device.id();
        let max_group_size = kernel.get_work_group_size(device)?.min(MAX_GROUP_SIZE as usize);
        let query = cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE;
        let group = (&raw const max_group_size).cast();
        let sub_group_size = cl::get_kernel_sub_group_info(kernel.get(), device, query, size_of::<usize>(), group)?;
        let required = kernel.get_compile_work_group_size(device)?;
        Ok(Self {
            max_group_size,
            sub_group_size: sub_group_size.to_size().max(1),
            required_group: [0, 1, 2].map(|axis| required[axis] as u32),
            local_memory: kernel.get_local_mem_size(device)? as usize,
        })
    }
}

/// A kernel with the arguments and the group size that it had when it was appended.
pub struct Launch {
    opencl: Arc<Mutex<cl::Kernel>>,
    arguments: Vec<Argument>,
    global: [usize; 3],
    group: [usize; 3],
}

impl Launch {
    /// Checks a launch of so many `groups`, and adds the objects that it needs to `uses`.
    pub fn prepare(state: &mut State, id: Id, list: Id, groups: [u32; 3], uses: &mut Vec<Id>) -> Outcome<Self> {
        let invalid = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        let kernel = state.get_beside::<Kernel>(id, list)?;
        let unset = kernel.arguments.iter().position(Option::is_none);
        require!(unset.is_none(), invalid, "argument {} is not set", unset.unwrap_or_default());
        require!(kernel.group.is_some(), invalid, "the group size is not set");
        require!(!groups.contains(&0), ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, "a group count is zero");
        let group = kernel.group.unwrap_or_default().map(|size| size as usize);
        let launch = Self {
            opencl: Arc::clone(&kernel.opencl),
            arguments: kernel.arguments.iter().flatten().cloned().collect(),
            global: [0, 1, 2].map(|axis| group[axis] * groups[axis] as usize),
            group,
        };
        let (wide_offsets, mut local_memory) = (kernel.wide_offsets, kernel.limits.local_memory);
        uses.push(id);
        for argument in &launch.arguments {
            match *argument {
                Argument::Pointer(Place { allocation: Some(allocation), .. }) => {
                    let size = state.get::<Allocation>(allocation)?.size;
                    require!(
                        wide_offsets || size >> 32 == 0,
                        invalid,
                        "the module was not built for buffers over 4 GB"
                    );
                    uses.push(allocation);
                }
                Argument::Local(size) => local_memory += size,
                _ => {}
            }
        }
        let status = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
        require!(local_memory <= LOCAL_MEMORY as usize, status, "{local_memory} bytes of local memory are too many");
        Ok(launch)
    }

    pub fn run(self) -> opencl3::Result<()> {
        let (kernel, queue) = (self.opencl.lock(), &backend().queue);
        let dimensions = self.global.iter().rposition(|items| *items > 1).map_or(1, |last| last as u32 + 1);
        // SAFETY: pointers are to live allocations, which the device shares, and OpenCL checks the sizes of values.
        unsafe {
            for (argument, index) in self.arguments.iter().zip(0..) {
                match argument {
                    Argument::Null => cl::set_kernel_arg(kernel.get(), index, size_of::<usize>(), ptr::null()),
                    Argument::Pointer(place) => {
                        cl::set_kernel_arg_svm_pointer(kernel.get(), index, place.pointer().cast())
                    }
                    Argument::Local(size) => cl::set_kernel_arg(kernel.get(), index, *size, ptr::null()),
                    Argument::Value(bytes) => {
                        cl::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                    }
                }?;
            }
            queue.enqueue_nd_range_kernel(
                kernel.get(),
                dimensions,
                ptr::null(),
                self.global.as_ptr(),
                self.group.as_ptr(),
                &[],
            )?;
        }
        queue.finish()
    }
}

entry! {
    fn zeKernelCreate(handle: ze_module_handle_t, desc: *const ze_kernel_desc_t, out: *mut ze_kernel_handle_t) {
        let desc = typed(desc, ZE_STRUCTURE_TYPE_KERNEL_DESC)?;
        unextended(desc.pNext)?;
        require!(!desc.pKernelName.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the name is null");
        let name = CStr::from_ptr(desc.pKernelName).to_string_lossy();
        let mut state = state::lock();
        let module = state.get::<Module>(handle)?;
        let program = module.program.as_ref().ok_or(Fault::Status(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED))?;
        let parameters = module.kernels.get(&*name).ok_or(Fault::Status(ZE_RESULT_ERROR_INVALID_KERNEL_NAME))?.clone();
        let created = cl::Kernel::create(program, &name).and_then(|kernel| Ok((Limits::of(&kernel)?, kernel)));
        let (limits, opencl) = created.map_err(|error| Fault::Violation(ZE_RESULT_ERROR_UNKNOWN, format!("OpenCL: {error}")))?;
        let kernel = Kernel {
            opencl: Arc::new(Mutex::new(opencl)),
            limits,
            wide_offsets: module.wide_offsets,
            arguments: vec![None; parameters.len()],
            parameters,
            group: None,
        };
        put(out, state.create(Some(handle.into()), kernel).handle())?;
    }

    fn zeKernelDestroy(kernel: ze_kernel_handle_t) {
        state::lock().destroy::<Kernel>(kernel)?;
    }

    fn zeKernelGetProperties(kernel: ze_kernel_handle_t, out: *mut ze_kernel_properties_t) {
        let mut state = state::lock();
        let Kernel { limits, parameters, .. } = state.get(kernel)?;
        let [requiredGroupSizeX, requiredGroupSizeY, requiredGroupSizeZ] = limits.required_group;
        put(out, ze_kernel_properties_t {
            numKernelArgs: parameters.len() as u32,
            requiredGroupSizeX,
            requiredGroupSizeY,
            requiredGroupSizeZ,
            requiredNumSubGroups: 0,
            maxSubgroupSize: limits.sub_group_size as u32,
            maxNumSubgroups: (limits.max_group_size / limits.sub_group_size) as u32,
            localMemSize: limits.local_memory as u32,
            ..typed(out, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES)?
        })?;
    }

    fn zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: ze_kernel_indirect_access_flags_t) {
        let known = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        require!(flags & !known == 0, ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown flags in {flags:#x}");
        state::lock().get::<Kernel>(kernel)?;
    }

    fn zeKernelSetGroupSize(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) {
        let _exclusive = Exclusive::enter(kernel)?;
        let mut state = state::lock();
        let Kernel { limits, group, .. } = state.get(kernel)?;
        let size = [x, y, z].iter().fold(1, |size: usize, extent| size.saturating_mul(*extent as usize));
        let allowed = (1..=limits.max_group_size).contains(&size) && [[0; 3], [x, y, z]].contains(&limits.required_group);
        require!(allowed, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "the kernel takes no group of {x} x {y} x {z}");
        *group = Some([x, y, z]);
    }

    fn zeKernelSetArgumentValue(handle: ze_kernel_handle_t, index: u32, size: usize, value: *const c_void) {
        let _exclusive = Exclusive::enter(handle)?;
        let (mut state, index) = (state::lock(), index as usize);
        let parameters = &state.get::<Kernel>(handle)?.parameters;
        require!(index < parameters.len(), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, "there is no parameter {index}");
        let parameter = parameters[index];
        let fits = size > 0 && match parameter {
            Parameter::Pointer => size == size_of::<usize>(),
            Parameter::Local => value.is_null(),
            Parameter::Value => !value.is_null(),
        };
        require!(fits, ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "the value does not fit parameter {index}");
        let argument = match parameter {
            Parameter::Local => Argument::Local(size),
            Parameter::Value => Argument::Value(std::slice::from_raw_parts(value.cast(), size).to_vec()),
            Parameter::Pointer => {
                let pointer = if value.is_null() { value } else { value.cast::<*const c_void>().read_unaligned() };
                let place = (!pointer.is_null()).then(|| state.place(pointer, 0, handle.into())).transpose()?;
                let reachable = place.is_none_or(|place| place.allocation.is_some());
                require!(reachable, ZE_RESULT_ERROR_INVALID_ARGUMENT, "argument {index} is not in an allocation");
                place.map_or(Argument::Null, Argument::Pointer)
            }
        };
        state.get::<Kernel>(handle)?.arguments[index] = Some(argument);
    }
}
