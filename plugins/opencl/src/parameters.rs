//! What a program's source declares of its kernels' parameters.
//!
//! A driver need only tell that of a program that it built from source, and Intel's tells no more. So the answers are
//! kept as text, which goes in front of the program's binary.

use std::ffi::CString;

use falx_plugin::{Declaration, Qualifier, Result};
use opencl_sys::*;

use crate::call::Handle;

/// One line for each parameter: its kernel, its qualifier's number, its type and its name, with tabs between them.
#[derive(Default)]
pub struct Parameters(String);

impl Parameters {
    /// Asks about each kernel of a program that was built with `-cl-kernel-arg-info`.
    pub fn query(program: &Handle) -> Result<Self> {
        // SAFETY: the program is built, and `Query` passes the room that it has.
        let names = unsafe { query!(clGetProgramInfo(program.0, CL_PROGRAM_KERNEL_NAMES)) }.text()?;
        let mut table = String::new();
        for name in names.split(';').filter(|name| !name.is_empty()) {
            let text = CString::new(name).unwrap_or_default();
            // SAFETY: the name ends in NUL, and this owns the one reference to the kernel.
            unsafe {
                let kernel = create!(clCreateKernel(program.0, text.as_ptr()))?;
                let lines = lines(kernel, name);
                call!(clReleaseKernel(kernel.0))?;
                table += &lines?;
            }
        }
        Ok(Self(table))
    }

    /// Takes apart what [`Parameters::before`] made.
    pub fn split(bytes: &[u8]) -> (Self, &[u8]) {
        let mut parts = bytes.splitn(2, |byte| *byte == 0);
        (Self(String::from_utf8_lossy(parts.next().unwrap_or_default()).into()), parts.next().unwrap_or_default())
    }

    pub fn before(&self, binary: &[u8]) -> Vec<u8> {
        [self.0.as_bytes(), &[0], binary].concat()
    }

    /// `None` if nothing is known of the kernel, or it has no parameters.
    pub fn of(&self, kernel: &str) -> Option<Vec<Declaration>> {
        let own = self.0.lines().filter_map(|line| line.strip_prefix(kernel)?.strip_prefix('\t'));
        let declarations = own.map(|line| {
            let mut parts = line.split('\t');
            let qualifier = match parts.next()?.parse().ok()? {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => Qualifier::Global,
                CL_KERNEL_ARG_ADDRESS_CONSTANT => Qualifier::Constant,
                CL_KERNEL_ARG_ADDRESS_LOCAL => Qualifier::Local,
                CL_KERNEL_ARG_ACCESS_READ_ONLY => Qualifier::ReadOnly,
                CL_KERNEL_ARG_ACCESS_WRITE_ONLY => Qualifier::WriteOnly,
                CL_KERNEL_ARG_ACCESS_READ_WRITE => Qualifier::ReadWrite,
                _ => Qualifier::Private,
            };
            Some(Declaration { qualifier, type_name: parts.next()?.into(), name: parts.next()?.into() })
        });
        declarations.collect::<Option<Vec<_>>>().filter(|declarations| !declarations.is_empty())
    }
}

/// # Safety
/// The kernel is alive.
unsafe fn lines(kernel: Handle, name: &str) -> Result<String> {
    // SAFETY: the caller's promise, and `Query` passes the room that it has.
    unsafe {
        let count: u32 = query!(clGetKernelInfo(kernel.0, CL_KERNEL_NUM_ARGS)).value()?;
        let line = |index| {
            let ask = |what| {
                crate::call::Query::new(move |room, out, size| {
                    call!(clGetKernelArgInfo(kernel.0, index, what, room, out, size))
                })
            };
            let (ty, own) = (ask(CL_KERNEL_ARG_TYPE_NAME).text()?, ask(CL_KERNEL_ARG_NAME).text()?);
            let qualifier: u32 = match ask(CL_KERNEL_ARG_ACCESS_QUALIFIER).value()? {
                access if access != CL_KERNEL_ARG_ACCESS_NONE && !ty.ends_with('*') => access,
                _ => ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value()?,
            };
            Ok(format!("{name}\t{qualifier}\t{ty}\t{own}\n"))
        };
        (0..count).map(line).collect()
    }
}
