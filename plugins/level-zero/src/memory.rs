//! Device, host and shared allocations.

use crate::call::{Handle, get, log_failure, ze};
use crate::context::Shared;
use falx_level_zero_sys::*;
use falx_plugin::{MemoryKind, NativeHandle, Result, downcast};
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

/// Enough for OpenCL's widest type, a vector of sixteen 64-bit numbers.
const ALIGNMENT: usize = 128;

pub struct Memory {
    address: Handle,
    host_can_reach: bool,
    /// A part does not own its bytes.
    is_part: bool,
    shared: Arc<Shared>,
}

impl Memory {
    pub fn allocate(shared: &Arc<Shared>, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
            ..Default::default()
        };
        let needs_relaxing =
            (shared.device.plain_allocation + 1..=shared.device.facts.max_allocation).contains(&(bytes as u64));
        let next = if needs_relaxing { (&raw const relaxed).cast() } else { ptr::null() };
        let on_device = ze_device_mem_alloc_desc_t { pNext: next, ..Default::default() };
        let on_host = ze_host_mem_alloc_desc_t { pNext: next, ..Default::default() };
        let (context, device) = (shared.context.raw(), shared.device.handle.0);
        let host_can_reach = !matches!(kind, MemoryKind::Buffer | MemoryKind::UsmDevice);
        // SAFETY: the handles are alive, and the descriptors and their extension outlive the call.
        let address = get(|out| unsafe {
            match kind {
                MemoryKind::Buffer | MemoryKind::UsmDevice => {
                    ze!(zeMemAllocDevice(context, &on_device, bytes, ALIGNMENT, device, out))
                }
                MemoryKind::Pinned | MemoryKind::UsmHost => {
                    ze!(zeMemAllocHost(context, &on_host, bytes, ALIGNMENT, out))
                }
                MemoryKind::UsmShared => {
                    ze!(zeMemAllocShared(context, &on_device, &Default::default(), bytes, ALIGNMENT, device, out))
                }
            }
        });
        Ok(Self { address: Handle(shared.watch(address)?), host_can_reach, is_part: false, shared: Arc::clone(shared) })
    }

    /// The bytes from `offset` on, if they are aligned as an allocation is.
    pub fn part(&self, offset: usize) -> Option<Self> {
        let address = Handle(Self::address(self, offset));
        let part = || Self { address, is_part: true, shared: Arc::clone(&self.shared), ..*self };
        offset.is_multiple_of(ALIGNMENT).then(part)
    }

    /// The address, for the device, of byte `offset` of one of this plugin's allocations.
    pub fn address(memory: &dyn falx_plugin::Memory, offset: usize) -> *mut c_void {
        downcast::<Self>(memory).address.0.wrapping_byte_add(offset)
    }
}

impl falx_plugin::Memory for Memory {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.address.0.cast()).filter(|_| self.host_can_reach)
    }

    fn native(&self) -> NativeHandle {
        NativeHandle(self.address.0)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.is_part {
            return;
        }
        // SAFETY: `zeMemFree` does not wait, but the runtime drops memory only after the work that uses it has ended.
        log_failure(unsafe { ze!(zeMemFree(self.shared.context.raw(), self.address.0)) });
    }
}
