//! Allocations. The address that a program gets for device memory is a range with no access; the bytes lie elsewhere.

use super::device::{Context, MEMORY, PLAIN_ALLOCATION, check_device};
use super::entry::{Fault, Outcome, put, typed};
use super::state::{self, Id, State};
use super::ze::*;
use std::ffi::c_void;
use std::ptr;

const GARBAGE: u8 = 0xa5;
/// How much of a new allocation is filled with garbage. The rest stays untouched, so that a huge one costs nothing.
const GARBAGE_BYTES: usize = 1 << 20;

/// Pages with no access, unmapped on drop.
struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    fn new(length: usize) -> Outcome<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        match unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(Fault::Status(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)),
            start => Ok(Self { start: start.expose_provenance(), length }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and no pending command uses them.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.start), self.length) };
    }
}

pub struct Allocation {
    /// Where the program believes the bytes to be.
    address: usize,
    /// Where they are.
    bytes: usize,
    pub size: usize,
    _mappings: (Mapping, Option<Mapping>),
}

impl Allocation {
    /// The bytes end as close as their alignment allows to a page that faults.
    fn new(size: usize, alignment: usize, on_device: bool) -> Outcome<Self> {
        // SAFETY: `sysconf` only reads.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        if alignment > page {
            return Err(Fault::Status(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT));
        }
        let usable = size.next_multiple_of(page);
        let offset = usable - size.next_multiple_of(alignment.max(8));
        let backing = Mapping::new(usable + page)?;
        let start = ptr::with_exposed_provenance_mut::<u8>(backing.start);
        // SAFETY: both ranges lie in the new mapping, and the second is written only once it is writable.
        unsafe {
            if libc::mprotect(start.cast(), usable, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                return Err(Fault::Status(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY));
            }
            start.add(offset).write_bytes(GARBAGE, size.min(GARBAGE_BYTES));
        }
        let decoy = on_device.then(|| Mapping::new(usable + page)).transpose()?;
        let address = decoy.as_ref().unwrap_or(&backing).start + offset;
        Ok(Self { address, bytes: backing.start + offset, size, _mappings: (backing, decoy) })
    }
}

/// A place in memory, as the device sees it.
#[derive(Clone, Copy)]
pub struct Place {
    /// `None` in the host's ordinary memory.
    pub allocation: Option<Id>,
    address: usize,
}

impl Place {
    pub fn pointer(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl State {
    /// Finds `size` bytes at a program's `pointer`, for an object of the same context as `user`.
    pub fn place(&mut self, pointer: *const c_void, size: usize, user: Id) -> Outcome<Place> {
        require!(!pointer.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a pointer to memory is null");
        let address = pointer.expose_provenance();
        if let Some((&start, &id)) = self.addresses.range(..=address).next_back()
            && address - start <= self.get::<Allocation>(id)?.size
        {
            let allocation = self.get_beside::<Allocation>(id, user)?;
            let (offset, limit) = (address - start, allocation.size);
            require!(size <= limit - offset, ZE_RESULT_ERROR_INVALID_SIZE, "{size} bytes at {offset} of {limit}");
            return Ok(Place { allocation: Some(id), address: allocation.bytes + offset });
        }
        Ok(Place { allocation: None, address })
    }
}

/// # Safety
/// `next` is null or a valid extension.
unsafe fn allocate(
    context: ze_context_handle_t,
    next: *const c_void,
    size: usize,
    alignment: usize,
    on_device: bool,
) -> Outcome<*mut c_void> {
    let relaxed = !next.is_null() && {
        let stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
        // SAFETY: promised by the caller.
        let desc = unsafe { typed(next.cast::<ze_relaxed_allocation_limits_exp_desc_t>(), stype) }?;
        desc.flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE != 0
    };
    require!(size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is zero");
    require!(alignment.count_ones() <= 1, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "the alignment is {alignment}");
    if size > if relaxed { MEMORY } else { PLAIN_ALLOCATION } {
        return Err(Fault::Status(ZE_RESULT_ERROR_UNSUPPORTED_SIZE));
    }
    let allocation = Allocation::new(size, alignment, on_device)?;
    let (mut state, address) = (state::lock(), allocation.address);
    state.get::<Context>(context)?;
    let id = state.create(Some(context.into()), allocation);
    state.addresses.insert(address, id);
    Ok(ptr::with_exposed_provenance_mut(address))
}

entry! {
    fn zeMemAllocDevice(
        context: ze_context_handle_t,
        desc: *const ze_device_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        out: *mut *mut c_void,
    ) {
        check_device(device)?;
        let next = typed(desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC)?.pNext;
        put(out, allocate(context, next, size, alignment, true)?)?;
    }

    fn zeMemAllocHost(
        context: ze_context_handle_t,
        desc: *const ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        out: *mut *mut c_void,
    ) {
        let next = typed(desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC)?.pNext;
        put(out, allocate(context, next, size, alignment, false)?)?;
    }

    fn zeMemAllocShared(
        context: ze_context_handle_t,
        on_device: *const ze_device_mem_alloc_desc_t,
        on_host: *const ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        out: *mut *mut c_void,
    ) {
        check_device(device)?;
        typed(on_host, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC)?;
        let next = typed(on_device, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC)?.pNext;
        put(out, allocate(context, next, size, alignment, false)?)?;
    }

    fn zeMemFree(context: ze_context_handle_t, pointer: *mut c_void) {
        let mut state = state::lock();
        require!(state.addresses.contains_key(&pointer.addr()), ZE_RESULT_ERROR_INVALID_ARGUMENT, "not an allocation");
        let id = state.addresses[&pointer.addr()];
        state.get_beside::<Allocation>(id, context.into())?;
        state.destroy::<Allocation>(id)?;
        state.addresses.remove(&pointer.addr());
    }
}
