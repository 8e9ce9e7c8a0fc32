//! Memory on the host.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{ALIGNMENT, Pool};
use crate::{Error, Result};

/// Smaller blocks are reused well by the system's allocator. Larger ones would be mapped, and faulted in, each time.
const POOLED_FROM: usize = 128 << 10;
/// Up to this alignment `alloc_zeroed` hands out untouched pages, where above it it writes them.
const SYSTEM_ALIGNMENT: usize = 8;

static POOL: Pool<(), Raw> = Pool::new(512 << 20);

pub(crate) fn trim_host() {
    POOL.clear();
}

struct Raw(NonNull<u8>, Layout);

// SAFETY: this is an owned allocation, which does not itself touch its bytes.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

impl Raw {
    fn zeroed(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes, SYSTEM_ALIGNMENT).ok()?;
        // SAFETY: the size includes room for alignment, and so is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })?;
        prefer_huge_pages(start, bytes);
        Some(Self(start, layout))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // SAFETY: the memory was allocated with this layout.
        unsafe { std::alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// Huge pages save most page faults and TLB misses of a kernel that streams through a large buffer.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    let length = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside the allocation, and the advice does not change its contents.
        unsafe { libc::madvise(start.as_ptr().add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_start: NonNull<u8>, _bytes: usize) {}

/// Returns its memory to the pool.
struct Recycled(Option<Raw>);

impl Drop for Recycled {
    fn drop(&mut self) {
        if let Some(raw) = self.0.take().filter(|raw| raw.1.size() >= POOLED_FROM) {
            POOL.put((), raw.1.size(), raw);
        }
    }
}

/// The start of some host memory, and a share in what keeps it allocated.
#[derive(Clone)]
pub(crate) struct HostBlock {
    start: NonNull<u8>,
    owner: Arc<dyn Send + Sync>,
}

// SAFETY: the block only keeps memory alive; its storage orders the uses of the bytes.
unsafe impl Send for HostBlock {}
// SAFETY: as above.
unsafe impl Sync for HostBlock {}

impl HostBlock {
    /// A block aligned to `align` and to [`ALIGNMENT`], and whether it is known to hold zeros.
    pub fn allocate(bytes: usize, align: usize) -> Result<(Self, bool)> {
        let align = align.max(ALIGNMENT);
        let padded = bytes.saturating_add(align);
        let reused = (padded >= POOLED_FROM).then(|| POOL.take((), padded)).flatten();
        let zeroed = reused.is_none();
        let raw = (reused.map(|(_, raw)| raw))
            .or_else(|| Raw::zeroed(padded))
            .or_else(|| POOL.clear().then(|| Raw::zeroed(padded))?)
            .ok_or(Error::OutOfMemory { bytes: bytes as u128 })?;
        // SAFETY: the allocation has `align` bytes to spare.
        let start = unsafe { raw.0.add(raw.0.align_offset(align)) };
        Ok((Self { start, owner: Arc::new(Recycled(Some(raw))) }, zeroed))
    }

    /// The memory at `start`, which `owner` keeps allocated and does not touch.
    pub fn owned_by(start: NonNull<u8>, owner: Arc<dyn Send + Sync>) -> Self {
        Self { start, owner }
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The rest of this block.
    ///
    /// # Safety
    /// The block has at least `offset` bytes.
    pub unsafe fn skip(&self, offset: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { start: unsafe { self.start.add(offset) }, owner: self.owner.clone() }
    }

    /// Whether `next` lies `offset` bytes into the same allocation.
    pub fn continues_as(&self, offset: usize, next: &Self) -> bool {
        Arc::ptr_eq(&self.owner, &next.owner) && self.start.as_ptr().wrapping_add(offset) == next.start.as_ptr()
    }
}
