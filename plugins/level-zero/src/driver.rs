//! Finds the drivers, and what each of them offers.

use crate::call::{ADVICE, Handle, check, get, list, load, loader, text, ze};
use crate::device::Device;
use falx_level_zero_sys::*;
use falx_plugin::{Error, ErrorKind, Extensions, Result, Version};

/// The GPU drivers, of which there is at least one.
pub fn handles() -> Result<Vec<Handle>> {
    // A new loader has the function even if no driver has, and then lists nothing.
    let newer = load()?.zeInitDrivers.and_then(|init| {
        let desc = ze_init_driver_type_desc_t { flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU, ..Default::default() };
        // SAFETY: `list` passes a count and an array of that length, or null.
        list(|count, drivers| check("zeInitDrivers", unsafe { init(count, drivers, &mut { desc }) })).ok()
    });
    let drivers = match newer.filter(|drivers| !drivers.is_empty()) {
        Some(drivers) => drivers,
        // SAFETY: as above, and `zeDriverGet` is called only after `zeInit` has succeeded.
        None => unsafe {
            match (loader().zeInit)(ZE_INIT_FLAG_GPU_ONLY) {
                ZE_RESULT_ERROR_UNINITIALIZED => Vec::new(),
                result => {
                    check("zeInit", result).and_then(|()| list(|count, drivers| ze!(zeDriverGet(count, drivers))))?
                }
            }
        },
    };
    if drivers.is_empty() {
        return Err(Error::new(ErrorKind::NotInstalled, "zeInit", "no driver found a GPU").with_detail(ADVICE));
    }
    Ok(drivers.into_iter().map(Handle).collect())
}

/// Decodes a `ZE_MAKE_VERSION`.
pub fn version(encoded: u32) -> Version {
    Version::new((encoded >> 16) as u16, encoded as u16)
}

/// One driver.
pub struct Driver {
    pub handle: Handle,
    pub api_version: Version,
    /// The driver's own version, in a format that its maker chooses.
    pub build: u32,
    pub extensions: Extensions,
}

impl Driver {
    pub fn query(handle: Handle) -> Result<Self> {
        // SAFETY: the handle is a driver's, and `get` and `list` pass room for the answers.
        unsafe {
            let extensions = list(|count, all| ze!(zeDriverGetExtensionProperties(handle.0, count, all)));
            Ok(Self {
                handle,
                api_version: version(get(|out| ze!(zeDriverGetApiVersion(handle.0, out)))?),
                build: get(|out| ze!(zeDriverGetProperties(handle.0, out)))?.driverVersion,
                extensions: extensions.unwrap_or_default().iter().map(|extension| text(&extension.name)).collect(),
            })
        }
    }

    pub fn devices(&self) -> Result<Vec<Result<Device>>> {
        // SAFETY: the handle is a driver's, and `list` passes room for the answer.
        let handles = list(|count, all| unsafe { ze!(zeDeviceGet(self.handle.0, count, all)) })?;
        Ok(handles.into_iter().map(|handle| Device::query(self, Handle(handle))).collect())
    }

    /// Whether immediate command lists can be in-order. An old loader's validation layer refuses the flag.
    pub fn has_in_order_lists(&self) -> bool {
        self.api_version >= Version::new(1, 7) && loader().zeCommandListHostSynchronize.is_some()
    }
}
