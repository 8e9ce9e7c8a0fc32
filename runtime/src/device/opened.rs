//! An opened device, and the memory allocated on it.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use falx_plugin::{Blocking, Context, ErrorKind, ImageDesc, Memory, MemoryKind, Stream, StreamOptions};

use crate::memory::{ALIGNMENT, Pool};
use crate::{DeviceFacts, Limit, Result};

/// The pool keeps at most one part in this many of the device's memory.
const POOL_SHARE: u64 = 4;

static LIVING: AtomicUsize = AtomicUsize::new(0);

/// Counts an opened device until its last driver object is gone.
struct Living;

impl Drop for Living {
    fn drop(&mut self) {
        LIVING.fetch_sub(1, Release);
    }
}

pub(crate) struct Opened {
    pool: Pool<MemoryKind, Identified>,
    /// Carries the transfers that the host blocks on, so that they never stand behind a queue's other work.
    service: OnceLock<Box<dyn Stream>>,
    /// Bytes that buffers hold, not counting the pool.
    in_use: AtomicU64,
    pub context: Box<dyn Context>,
    pub facts: Arc<DeviceFacts>,
    pub shares_host_memory: bool,
    /// Declared last, to be dropped last.
    _living: Living,
}

impl Opened {
    pub fn new(context: Box<dyn Context>, facts: Arc<DeviceFacts>) -> Arc<Self> {
        LIVING.fetch_add(1, Relaxed);
        Arc::new(Self {
            pool: Pool::new(usize::try_from(facts.global_memory / POOL_SHARE).unwrap_or(usize::MAX)),
            service: OnceLock::new(),
            in_use: AtomicU64::new(0),
            shares_host_memory: context.shares_host_memory(),
            context,
            facts,
            _living: Living,
        })
    }

    /// How many devices are open.
    pub fn count() -> usize {
        LIVING.load(Acquire)
    }

    pub fn trim(&self) {
        self.pool.clear();
    }

    pub fn allocate(self: &Arc<Self>, kind: MemoryKind, bytes: usize) -> Result<Allocation> {
        Limit::Allocation.check(bytes, self.facts.max_allocation)?;
        let (size, memory) = match self.pool.take(kind, bytes) {
            Some(pooled) => pooled,
            None => (bytes, Identified::new(self.allocate_anew(kind, bytes)?)),
        };
        self.in_use.fetch_add(size as u64, Relaxed);
        Ok(Allocation { memory: Some(memory), pooled: Some((kind, size)), whole: None, device: self.clone() })
    }

    fn allocate_anew(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>> {
        // Some drivers report a lack of memory only at first use, when emptying the pool would come too late.
        if self.in_use.load(Relaxed) + bytes as u64 > self.facts.global_memory / 2 {
            self.trim();
        }
        Ok(self.context.allocate(kind, bytes).or_else(|error| {
            if error.kind() == ErrorKind::OutOfMemory && self.pool.clear() {
                self.context.allocate(kind, bytes)
            } else {
                Err(error)
            }
        })?)
    }

    /// # Safety
    /// `bytes` bytes at `host` must outlive the result.
    pub unsafe fn import(self: &Arc<Self>, host: NonNull<u8>, bytes: usize) -> Result<Allocation> {
        // SAFETY: the caller's promise.
        Ok(self.unpooled(unsafe { self.context.import(host, bytes) }?))
    }

    pub fn image(self: &Arc<Self>, desc: &ImageDesc) -> Result<Allocation> {
        Ok(self.unpooled(self.context.image(desc)?))
    }

    fn unpooled(self: &Arc<Self>, memory: Box<dyn Memory>) -> Allocation {
        Allocation { memory: Some(Identified::new(memory)), pooled: None, whole: None, device: self.clone() }
    }

    fn service(&self) -> Result<&dyn Stream> {
        if let Some(stream) = self.service.get() {
            return Ok(&**stream);
        }
        let stream = self.context.stream(StreamOptions { profiling: false, transfers_only: true })?;
        Ok(&**self.service.get_or_init(|| stream))
    }
}

/// Memory with a number that no other memory has had, by which kernels know an unchanged argument.
struct Identified {
    id: u64,
    memory: Box<dyn Memory>,
}

impl Identified {
    fn new(memory: Box<dyn Memory>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), memory }
    }
}

/// Memory of a driver. It must not be dropped while a command uses it.
pub(crate) struct Allocation {
    /// `None` only while being dropped.
    memory: Option<Identified>,
    pooled: Option<(MemoryKind, usize)>,
    /// For a part: the allocation that it lies in, which is no part, and its offset there.
    whole: Option<(Arc<Allocation>, usize)>,
    pub device: Arc<Opened>,
}

impl Allocation {
    pub fn memory(&self) -> MemoryRef<'_> {
        let identified = self.memory.as_ref().expect("only `drop` takes the memory");
        MemoryRef { id: identified.id, memory: &*identified.memory }
    }

    /// The allocation that owns byte `offset`, and the byte's offset there.
    fn locate(self: &Arc<Self>, offset: usize) -> (&Arc<Self>, usize) {
        self.whole.as_ref().map_or((self, offset), |(whole, origin)| (whole, origin + offset))
    }

    /// Whether this is the memory at `offset` in `other`.
    pub fn lies_in(self: &Arc<Self>, other: &Arc<Self>, offset: usize) -> bool {
        let (own, wanted) = (self.locate(0), other.locate(offset));
        Arc::ptr_eq(own.0, wanted.0) && own.1 == wanted.1
    }

    /// A range of this memory, without a copy; `None` if kernels cannot be given one that starts there.
    ///
    /// # Safety
    /// The range is not empty and lies inside the allocation, which [`Opened::allocate`] made or is a part.
    pub unsafe fn part(self: &Arc<Self>, offset: usize, bytes: usize) -> Result<Option<Self>> {
        let (whole, offset) = self.locate(offset);
        if !offset.is_multiple_of(ALIGNMENT) {
            return Ok(None);
        }
        // SAFETY: the caller's promise, and the part keeps the whole.
        let memory = unsafe { self.device.context.part(whole.memory().memory, offset, bytes) }?;
        Ok(memory.map(|memory| {
            let mut part = self.device.unpooled(memory);
            part.whole = Some((whole.clone(), offset));
            part
        }))
    }

    /// Copies `bytes` bytes to `offset` from other memory of the device, and blocks until that has ended.
    ///
    /// # Safety
    /// The ranges are not empty, lie inside their allocations and do not overlap, and nothing is using them.
    pub unsafe fn copy_from(&self, offset: usize, (from, from_at): (&Self, usize), bytes: usize) -> Result<()> {
        let stream = self.device.service()?;
        // SAFETY: the caller's promise.
        unsafe { stream.copy((from.memory().memory, from_at), (self.memory().memory, offset), bytes, false) }?;
        // After an error the caller frees the memory, so let the copy end if the device still can.
        Ok(stream.finish().inspect_err(|_| drop(stream.finish()))?)
    }

    /// Copies to the host, and blocks until that has ended.
    ///
    /// # Safety
    /// The range is not empty and lies inside the allocation, nothing is writing it, and `to` is valid for writes.
    pub unsafe fn read(&self, offset: usize, to: *mut [u8]) -> Result<()> {
        let _span = tracing::debug_span!("download", bytes = to.len()).entered();
        // SAFETY: the caller's promise.
        unsafe { self.device.service()?.read(self.memory().memory, offset, to, Blocking::Yes, false) }?;
        Ok(())
    }

    /// Copies from the host, and blocks until that has ended.
    ///
    /// # Safety
    /// The range is not empty and lies inside the allocation, nothing is using it, and `from` is valid for reads.
    pub unsafe fn write(&self, from: *const [u8], offset: usize) -> Result<()> {
        let _span = tracing::debug_span!("upload", bytes = from.len()).entered();
        // SAFETY: the caller's promise.
        unsafe { self.device.service()?.write(from, self.memory().memory, offset, Blocking::Yes, false) }?;
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let (Some(memory), Some((kind, size))) = (self.memory.take(), self.pooled) {
            self.device.in_use.fetch_sub(size as u64, Relaxed);
            self.device.pool.put(kind, size, memory);
        }
    }
}

/// The memory of an [`Allocation`].
#[derive(Clone, Copy)]
pub(crate) struct MemoryRef<'a> {
    pub id: u64,
    pub memory: &'a dyn Memory,
}
