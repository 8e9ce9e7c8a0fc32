//! The OpenCL back end of falx. It loads the system's ICD loader when devices are first listed.

#[macro_use]
mod call;
mod context;
mod facts;
mod memory;
mod parameters;
mod program;
mod quirks;
mod stream;
mod usm;

use std::ptr::null_mut;

use falx_plugin::{Context, Device, DeviceFacts, Error, ErrorKind, Plugin, Result};
use opencl_sys::{CL_DEVICE_NOT_FOUND, CL_DEVICE_TYPE_ALL, cl_uint};

use call::Handle;

const INSTALL_ADVICE: &str = "Install your GPU's driver, or a CPU driver such as PoCL (Debian: pocl-opencl-icd).";

/// The OpenCL plugin.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenCl;

impl Plugin for OpenCl {
    fn name(&self) -> &'static str {
        "opencl"
    }

    fn devices(&self) -> Result<Vec<Result<Box<dyn Device>>>> {
        // SAFETY: `handles` passes room for `room` handles, and a place for the count.
        let platforms = handles(|room, out, count| unsafe { call!(clGetPlatformIDs(room, out, count)) });
        let platforms = match platforms {
            Ok(platforms) if !platforms.is_empty() => platforms,
            Err(error) if error.kind() != ErrorKind::NotInstalled || !error.detail().is_empty() => return Err(error),
            _ => {
                let error = Error::new(ErrorKind::NotInstalled, "clGetPlatformIDs", "no OpenCL driver is installed");
                return Err(error.with_detail(INSTALL_ADVICE));
            }
        };
        let mut found = Vec::new();
        for platform in platforms {
            let name = facts::platform_name(platform).unwrap_or_default();
            quirks::note_platform(&name);
            // SAFETY: as above; the loader listed the platform.
            let ids = handles(|room, out, count| unsafe {
                call!(clGetDeviceIDs(platform.0, CL_DEVICE_TYPE_ALL, room, out, count))
            });
            match ids {
                Ok(ids) if ids.is_empty() => {
                    found.push(Err(no_device(call::failure("clGetDeviceIDs", CL_DEVICE_NOT_FOUND), &name)))
                }
                Ok(ids) => found.extend(ids.into_iter().map(|id| ClDevice::describe(platform, id))),
                Err(error) => found.push(Err(no_device(error, &name))),
            }
        }
        Ok(found)
    }
}

fn no_device(error: Error, platform: &str) -> Error {
    error.with_detail(format!("The platform `{platform}` lists no device. {}", quirks::advice(platform)))
}

/// Runs a listing call twice: for the count, and for the handles.
fn handles(list: impl Fn(cl_uint, *mut *mut std::ffi::c_void, *mut cl_uint) -> Result<()>) -> Result<Vec<Handle>> {
    let mut count = 0;
    list(0, null_mut(), &mut count)?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        list(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles.into_iter().map(Handle).collect())
}

#[derive(Clone)]
struct ClDevice {
    platform: Handle,
    id: Handle,
    facts: DeviceFacts,
}

impl ClDevice {
    fn describe(platform: Handle, id: Handle) -> Result<Box<dyn Device>> {
        Ok(Box::new(Self { platform, id, facts: facts::query(platform, id)? }))
    }

    /// The address of an extension's function, as the function pointer type `F`.
    ///
    /// # Safety
    /// `F` must be the function's type.
    unsafe fn extension<F: Copy>(&self, name: &'static std::ffi::CStr) -> Result<F> {
        let address = call::api()?.clGetExtensionFunctionAddressForPlatform(self.platform.0, name.as_ptr());
        match address.filter(|address| !address.is_null()) {
            // SAFETY: the address is that of a function whose type the caller states.
            Some(address) => Ok(unsafe { std::mem::transmute_copy(&address) }),
            None => Err(call::missing(name.to_str().unwrap_or_default())),
        }
    }
}

impl Device for ClDevice {
    fn facts(&self) -> &DeviceFacts {
        &self.facts
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        Ok(Box::new(context::ClContext::open(self.clone())?))
    }
}
