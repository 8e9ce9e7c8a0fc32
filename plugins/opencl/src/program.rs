//! Programs and kernels.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use falx_plugin::{
    Arg, BuildOptions, Code, Declaration, Error, ErrorKind, Kernel, KernelFacts, Memory, NativeHandle, Program, Result,
    SubGroupKind, SubGroupShape, Version, downcast,
};
use opencl_sys::*;

use crate::call::{self, Handle, Plain, Query};
use crate::context::Shared;
use crate::memory::{ClMemory, ClSampler};
use crate::parameters::Parameters;

/// The version that made SPIR-V and sub-groups part of the core.
const OPENCL_2_1: Version = Version::new(2, 1);

type CreateWithIl = unsafe extern "system" fn(cl_context, *const c_void, usize, *mut cl_int) -> cl_program;
type SubGroupInfo = unsafe extern "system" fn(
    cl_kernel,
    cl_device_id,
    cl_kernel_sub_group_info,
    usize,
    *const c_void,
    usize,
    *mut c_void,
    *mut usize,
) -> cl_int;

fn c_string(call: &'static str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new(ErrorKind::Build, call, format!("{text:?} holds a NUL character")))
}

fn flags(facts: &falx_plugin::DeviceFacts, options: &BuildOptions) -> String {
    let mut flags = Vec::new();
    if let Some(version) = options.opencl_c_version {
        flags.push(format!("-cl-std=CL{version}"));
    }
    if options.correctly_rounded_divide_sqrt {
        flags.push("-cl-fp32-correctly-rounded-divide-sqrt".into());
    }
    if options.fast_math {
        flags.push("-cl-fast-relaxed-math".into());
    }
    if options.describes_parameters {
        flags.push("-cl-kernel-arg-info".into());
    }
    flags.extend(crate::quirks::build_flag(facts).map(String::from));
    flags.push(options.extra.clone());
    flags.join(" ").trim().to_owned()
}

pub struct ClProgram {
    handle: Handle,
    context: Arc<Shared>,
    parameters: Option<Parameters>,
}

impl ClProgram {
    pub fn build(context: &Arc<Shared>, code: Code<'_>, options: &BuildOptions) -> Result<Self> {
        let flags = c_string("clBuildProgram", &flags(&context.device.facts, options))?;
        let (parameters, code) = match code {
            Code::Binary(bytes) if options.describes_parameters => {
                let (parameters, binary) = Parameters::split(bytes);
                (Some(parameters), Code::Binary(binary))
            }
            _ => (None, code),
        };
        let mut program = Self { handle: Self::create(context, code)?, context: context.clone(), parameters };
        let (handle, device) = (program.handle.0, context.device.id.0);
        // SAFETY: the list holds the context's one device, and without a callback the call is synchronous.
        match unsafe { call!(clBuildProgram(handle, 1, &device, flags.as_ptr(), None, null_mut())) } {
            Ok(()) if options.describes_parameters => {
                program.parameters.get_or_insert_with(|| Parameters::query(&program.handle).unwrap_or_default());
                Ok(program)
            }
            Ok(()) => Ok(program),
            Err(error) => {
                // SAFETY: the program is alive, and `Query` passes the room that it has.
                let log = unsafe { query!(clGetProgramBuildInfo(handle, device, CL_PROGRAM_BUILD_LOG)) }.text();
                Err(error.with_detail(log.unwrap_or_default()))
            }
        }
    }

    fn create(context: &Shared, code: Code<'_>) -> Result<Handle> {
        let (handle, device) = (context.handle.0, &context.device);
        // SAFETY: each call gets a pointer with the length of the slice that it came from, and copies the code.
        unsafe {
            match code {
                Code::Spirv(words) if device.facts.api_version >= OPENCL_2_1 => {
                    create!(clCreateProgramWithIL(handle, words.as_ptr().cast(), size_of_val(words)))
                }
                Code::Spirv(words) => {
                    let create: CreateWithIl = device.extension(c"clCreateProgramWithILKHR")?;
                    let mut status = CL_SUCCESS;
                    let program = create(handle, words.as_ptr().cast(), size_of_val(words), &mut status);
                    call::checked("clCreateProgramWithILKHR", Some(status)).map(|()| Handle(program))
                }
                Code::OpenClC(source) => {
                    // A length of zero means "up to the NUL", so even empty source needs one.
                    let text = c_string("clCreateProgramWithSource", source)?;
                    create!(clCreateProgramWithSource(handle, 1, &text.as_ptr(), &source.len()))
                }
                Code::Binary(bytes) => {
                    create!(clCreateProgramWithBinary(
                        handle,
                        1,
                        &device.id.0,
                        &bytes.len(),
                        &bytes.as_ptr(),
                        null_mut()
                    ))
                }
            }
        }
    }
}

impl Program for ClProgram {
    fn kernel(&self, name: &str) -> Result<Box<dyn Kernel>> {
        let name = c_string("clCreateKernel", name)?;
        // SAFETY: the program is built, and the name ends in NUL.
        let handle = unsafe { create!(clCreateKernel(self.handle.0, name.as_ptr())) }?;
        Ok(Box::new(ClKernel { handle, context: self.context.clone() }))
    }

    fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the program has one device and so one size.
        let size = unsafe { query!(clGetProgramInfo(self.handle.0, CL_PROGRAM_BINARY_SIZES)) }.value()?;
        let mut binary = vec![0u8; size];
        let mut places = [binary.as_mut_ptr()];
        let (room, out) = (size_of_val(&places), places.as_mut_ptr().cast());
        // SAFETY: the one place has room for the size that the driver stated.
        unsafe { call!(clGetProgramInfo(self.handle.0, CL_PROGRAM_BINARIES, room, out, null_mut())) }?;
        Ok(match &self.parameters {
            Some(parameters) if size > 0 => parameters.before(&binary),
            _ => binary,
        })
    }

    fn parameters(&self, kernel: &str) -> Option<Vec<Declaration>> {
        self.parameters.as_ref()?.of(kernel)
    }
}

impl Drop for ClProgram {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the program; its kernels hold their own.
        let _ = unsafe { call!(clReleaseProgram(self.handle.0)) };
    }
}

pub struct ClKernel {
    pub handle: Handle,
    context: Arc<Shared>,
}

impl ClKernel {
    fn group_info<T: Plain>(&self, name: cl_kernel_work_group_info) -> Result<T> {
        // SAFETY: the kernel was built for this device, and `Query` passes the room that it has.
        unsafe { query!(clGetKernelWorkGroupInfo(self.handle.0, self.context.device.id.0, name)) }.value()
    }

    fn sub_group_info(&self, name: cl_kernel_sub_group_info, input: &[usize]) -> Result<usize> {
        let (kernel, device) = (self.handle.0, &self.context.device);
        let (bytes, input) = (size_of_val(input), if input.is_empty() { null() } else { input.as_ptr().cast() });
        let in_extension =
            matches!(name, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE | CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE);
        let in_core = device.facts.api_version >= OPENCL_2_1;
        if device.facts.sub_groups != SubGroupKind::Native || !(in_core || in_extension) {
            return Err(Error::unsupported("clGetKernelSubGroupInfo", "sub-group queries"));
        }
        // SAFETY: the input comes with its size, and `Query` passes the room that it has.
        unsafe {
            if in_core {
                return query!(clGetKernelSubGroupInfo(kernel, device.id.0, name, bytes, input)).value();
            }
            let ask: SubGroupInfo = device.extension(c"clGetKernelSubGroupInfoKHR")?;
            Query::new(|room, out, size| {
                let status = ask(kernel, device.id.0, name, bytes, input, room, out, size);
                call::checked("clGetKernelSubGroupInfoKHR", Some(status))
            })
            .value()
        }
    }
}

impl Kernel for ClKernel {
    fn facts(&self) -> Result<KernelFacts> {
        let sub_groups = |name| self.sub_group_info(name, &[]).ok().filter(|&count| count > 0);
        Ok(KernelFacts {
            // SAFETY: the kernel is alive, and `Query` passes the room that it has.
            parameters: unsafe { query!(clGetKernelInfo(self.handle.0, CL_KERNEL_NUM_ARGS)) }.value()?,
            max_group_size: self.group_info(CL_KERNEL_WORK_GROUP_SIZE)?,
            preferred_group_multiple: self.group_info(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).unwrap_or(1),
            local_memory: self.group_info(CL_KERNEL_LOCAL_MEM_SIZE)?,
            required_group_size: Some(self.group_info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?)
                .filter(|size| *size != [0; 3]),
            max_sub_groups: sub_groups(CL_KERNEL_MAX_NUM_SUB_GROUPS),
            required_sub_groups: sub_groups(CL_KERNEL_COMPILE_NUM_SUB_GROUPS),
        })
    }

    unsafe fn set_arg(&mut self, index: u32, arg: Arg<'_>) -> Result<()> {
        let kernel = self.handle.0;
        // SAFETY: the caller matches the argument to the parameter, and the driver copies the value.
        unsafe {
            let set_handle = |handle: *mut c_void| {
                call!(clSetKernelArg(kernel, index, size_of_val(&handle), (&raw const handle).cast()))
            };
            match arg {
                Arg::Memory(memory) => match downcast(memory) {
                    ClMemory::System(pointer) => call!(clSetKernelArgSVMPointer(kernel, index, pointer.0)),
                    ClMemory::Usm { pointer, usm, .. } => {
                        call::checked("clSetKernelArgMemPointerINTEL", Some((usm.set_arg)(kernel, index, pointer.0)))
                    }
                    object => set_handle(object.native().0),
                },
                Arg::Null => set_handle(null_mut()),
                Arg::Value(bytes) => call!(clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr().cast())),
                Arg::Local(bytes) => call!(clSetKernelArg(kernel, index, bytes, null())),
                Arg::Sampler(sampler) => set_handle(downcast::<ClSampler>(sampler).0.0),
            }
        }
    }

    fn sub_group_shape(&self, group: &[usize]) -> Result<SubGroupShape> {
        Ok(SubGroupShape {
            size: self.sub_group_info(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, group)?,
            count: self.sub_group_info(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, group)?,
        })
    }

    fn group_size_for_sub_groups(&self, count: usize) -> Result<Option<usize>> {
        Ok(Some(self.sub_group_info(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[count])?).filter(|&size| size > 0))
    }

    fn native(&self) -> NativeHandle {
        NativeHandle(self.handle.0)
    }
}

impl Drop for ClKernel {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to the kernel.
        let _ = unsafe { call!(clReleaseKernel(self.handle.0)) };
    }
}
