//! A plugin that wraps a real device. It counts calls and live objects, and fails the call that it is told to.

use std::any::Any;
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use falx::plugin::{
    Arg, Blocking, BuildOptions, Code, Context, Device, DeviceFacts, Error, ErrorKind, Grid, Kernel, KernelFacts,
    Marker, Memory, MemoryKind, NativeContext, NativeHandle, Plugin, Program, Result, Stream, StreamOptions,
    Timestamps, downcast, downcast_mut,
};

/// Later calls are not logged, so that a long run stays small.
const MAX_CALLS: usize = 10_000;

/// A function's name, and how many calls of it come before. Unlike a place among all calls, this hardly depends on how
/// the runtime's threads interleave.
pub type Call = (&'static str, usize);

/// What has been asked of one wrapped device.
#[derive(Default)]
pub struct Log {
    pub calls: Mutex<Vec<&'static str>>,
    failing: Option<Call>,
    /// Allocations, streams and markers.
    pub live: AtomicUsize,
}

impl Log {
    fn call(&self, name: &'static str) -> Result<()> {
        let mut calls = self.calls.lock().unwrap();
        if calls.len() < MAX_CALLS {
            calls.push(name);
        }
        if self.failing.is_some_and(|(failing, earlier)| {
            failing == name && calls.iter().filter(|call| **call == name).count() == earlier + 1
        }) {
            Err(Error::new(ErrorKind::Other, name, "INJECTED"))
        } else {
            Ok(())
        }
    }

    /// The calls since this was last asked.
    pub fn take(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

/// A real device, opened once, with the programs that it has built: wrapping it again costs no build.
pub struct Real {
    pub facts: DeviceFacts,
    context: Box<dyn Context>,
    programs: Mutex<HashMap<String, Arc<dyn Program>>>,
}

impl Real {
    /// `None` for the host device.
    pub fn open(device: &falx::Device) -> Option<Arc<Self>> {
        let plugins: [&dyn Plugin; 2] = [&falx_opencl::OpenCl, &falx_level_zero::LevelZero];
        let plugin = plugins.into_iter().find(|plugin| plugin.name() == device.plugin())?;
        let context = plugin.devices().unwrap().into_iter().flatten().nth(device.index()).unwrap().open().unwrap();
        Some(Arc::new(Self { facts: device.facts().clone(), context, programs: Mutex::default() }))
    }

    /// A plugin with this one device, which poses as having memory of its own unless `in_place`.
    pub fn wrap(self: &Arc<Self>, in_place: bool, failing: Option<Call>) -> Wrapper {
        let log = Arc::new(Log { failing, ..Log::default() });
        Wrapper { facts: self.facts.clone(), real: self.clone(), log, in_place, library: None }
    }
}

#[derive(Clone)]
pub struct Wrapper {
    pub facts: DeviceFacts,
    pub log: Arc<Log>,
    /// What the wrapped driver poses as having built in. It is linked into each SPIR-V module.
    pub library: Option<falx::spirv::Module>,
    real: Arc<Real>,
    in_place: bool,
}

impl Wrapper {
    pub fn device(&self) -> falx::Result<falx::Device> {
        let mut found = falx::Discovery::from_plugin(self);
        found.devices.pop().ok_or_else(|| found.skipped.remove(0).reason)
    }
}

struct Counted<T>(T, Arc<Log>);

impl<T> Counted<T> {
    fn new(object: T, log: &Arc<Log>) -> Box<Self> {
        log.live.fetch_add(1, SeqCst);
        Box::new(Self(object, log.clone()))
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        self.1.live.fetch_sub(1, SeqCst);
    }
}

/// Programs and kernels stay with the kernel's source for the life of the process, so they are not counted.
struct Logged<T>(T, Arc<Log>);

fn real(memory: &dyn Memory) -> &dyn Memory {
    &*downcast::<Counted<Box<dyn Memory>>>(memory).0
}

impl Plugin for Wrapper {
    fn name(&self) -> &'static str {
        "wrapper"
    }

    fn devices(&self) -> Result<Vec<Result<Box<dyn Device>>>> {
        self.log.call("devices")?;
        Ok(vec![Ok(Box::new(self.clone()))])
    }
}

impl Device for Wrapper {
    fn facts(&self) -> &DeviceFacts {
        &self.facts
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        self.log.call("open")?;
        Ok(Box::new(self.clone()))
    }
}

impl Context for Wrapper {
    fn stream(&self, options: StreamOptions) -> Result<Box<dyn Stream>> {
        self.log.call("stream")?;
        Ok(Counted::new(self.real.context.stream(options)?, &self.log))
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>> {
        self.log.call("allocate")?;
        Ok(Counted::new(self.real.context.allocate(kind, bytes)?, &self.log))
    }

    fn shares_host_memory(&self) -> bool {
        self.in_place && self.real.context.shares_host_memory()
    }

    unsafe fn import(&self, host: NonNull<u8>, bytes: usize) -> Result<Box<dyn Memory>> {
        self.log.call("import")?;
        // SAFETY: the caller's promise.
        Ok(Counted::new(unsafe { self.real.context.import(host, bytes) }?, &self.log))
    }

    unsafe fn part(&self, whole: &dyn Memory, offset: usize, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        self.log.call("part")?;
        // SAFETY: the caller's promise.
        let part = unsafe { self.real.context.part(real(whole), offset, bytes) }?;
        Ok(part.map(|part| Counted::new(part, &self.log) as _))
    }

    fn build(&self, code: Code<'_>, options: &BuildOptions) -> Result<Box<dyn Program>> {
        self.log.call(if let Code::Binary(_) = code { "load" } else { "build" })?;
        let linked = match (code, &self.library) {
            (Code::Spirv(words), Some(library)) => {
                let module = falx::spirv::Module::from_words(words).unwrap();
                Some(falx::spirv::link(&[&module, library]).unwrap().to_words())
            }
            _ => None,
        };
        let code = linked.as_deref().map_or(code, Code::Spirv);
        let mut programs = self.real.programs.lock().unwrap();
        let key = format!("{code:?}{options:?}");
        if !programs.contains_key(&key) {
            programs.insert(key.clone(), self.real.context.build(code, options)?.into());
        }
        Ok(Box::new(Logged(programs[&key].clone(), self.log.clone())))
    }

    fn native(&self) -> NativeContext {
        self.real.context.native()
    }
}

impl Memory for Counted<Box<dyn Memory>> {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.0.host_pointer()
    }

    fn native(&self) -> NativeHandle {
        self.0.native()
    }
}

impl Program for Logged<Arc<dyn Program>> {
    fn kernel(&self, name: &str) -> Result<Box<dyn Kernel>> {
        self.1.call("kernel")?;
        Ok(Box::new(Logged(self.0.kernel(name)?, self.1.clone())))
    }

    fn binary(&self) -> Result<Vec<u8>> {
        self.1.call("binary").and_then(|()| self.0.binary())
    }
}

impl Kernel for Logged<Box<dyn Kernel>> {
    fn facts(&self) -> Result<KernelFacts> {
        self.1.call("facts").and_then(|()| self.0.facts())
    }

    unsafe fn set_arg(&mut self, index: u32, arg: Arg<'_>) -> Result<()> {
        self.1.call("set_arg")?;
        // SAFETY: the caller's promise.
        unsafe { self.0.set_arg(index, if let Arg::Memory(memory) = arg { Arg::Memory(real(memory)) } else { arg }) }
    }

    fn native(&self) -> NativeHandle {
        self.0.native()
    }
}

type Enqueued = Result<Option<Box<dyn Marker>>>;

impl Counted<Box<dyn Stream>> {
    fn command(&self, name: &'static str, enqueue: impl FnOnce(&dyn Stream) -> Enqueued) -> Enqueued {
        self.1.call(name)?;
        Ok(enqueue(&*self.0)?.map(|marker| Counted::new(marker, &self.1) as _))
    }
}

impl Stream for Counted<Box<dyn Stream>> {
    unsafe fn launch(&self, kernel: &mut dyn Kernel, grid: &Grid, mark: bool) -> Enqueued {
        let kernel = &mut *downcast_mut::<Logged<Box<dyn Kernel>>>(kernel as &mut dyn Any).0;
        // SAFETY: the caller's promise.
        self.command("launch", |stream| unsafe { stream.launch(kernel, grid, mark) })
    }

    unsafe fn write(&self, from: *const [u8], to: &dyn Memory, at: usize, blocking: Blocking, mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        self.command("write", |stream| unsafe { stream.write(from, real(to), at, blocking, mark) })
    }

    unsafe fn read(&self, from: &dyn Memory, at: usize, to: *mut [u8], blocking: Blocking, mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        self.command("read", |stream| unsafe { stream.read(real(from), at, to, blocking, mark) })
    }

    unsafe fn copy(&self, from: (&dyn Memory, usize), to: (&dyn Memory, usize), bytes: usize, mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        self.command("copy", |stream| unsafe { stream.copy((real(from.0), from.1), (real(to.0), to.1), bytes, mark) })
    }

    unsafe fn fill(&self, to: &dyn Memory, at: usize, bytes: usize, pattern: &[u8], mark: bool) -> Enqueued {
        // SAFETY: the caller's promise.
        self.command("fill", |stream| unsafe { stream.fill(real(to), at, bytes, pattern, mark) })
    }

    fn mark(&self) -> Result<Box<dyn Marker>> {
        self.command("mark", |stream| stream.mark().map(Some)).map(Option::unwrap)
    }

    fn flush(&self) -> Result<()> {
        self.1.call("flush").and_then(|()| self.0.flush())
    }

    fn finish(&self) -> Result<()> {
        self.1.call("finish").and_then(|()| self.0.finish())
    }

    fn native(&self) -> NativeHandle {
        self.0.native()
    }
}

impl Marker for Counted<Box<dyn Marker>> {
    /// Only the last of a series of polls counts as a call, so that their number does not depend on timing.
    fn is_reached(&self) -> Result<bool> {
        Ok(self.0.is_reached()? && self.1.call("is_reached").map(|()| true)?)
    }

    fn wait(&self) -> Result<()> {
        self.1.call("wait").and_then(|()| self.0.wait())
    }

    fn timestamps(&self) -> Result<Timestamps> {
        self.1.call("timestamps").and_then(|()| self.0.timestamps())
    }
}
