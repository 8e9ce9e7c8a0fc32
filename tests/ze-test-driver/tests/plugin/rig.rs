//! Sets up the loader, the driver and a context for a test.

use crate::child;
use falx_level_zero::LevelZero;
use falx_plugin::*;
use falx_ze_test_driver::Control;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

/// What the test's process runs on.
pub struct Rig {
    pub device: Box<dyn Device>,
    pub control: &'static Control,
    /// Whether the driver is new and the loader is too.
    pub in_order: bool,
}

/// Calls `run` with the name and the environment of each pairing of a loader and a pose.
pub fn pairings(run: impl Fn(&str, &[(&str, &OsStr)])) {
    if !falx_ze_test_driver::IS_BUILT {
        return child::skip("the Level Zero test driver needs ze_ddi.h and libclang to build");
    }
    let (driver, current) = (child::library("falx_ze_test_driver"), std::env::var_os("FALX_ZE_TEST_LOADER_DIR"));
    let loaders = [("system", Some(Default::default())), ("current", current)];
    for (loader, folder) in loaders.iter().filter_map(|(name, folder)| Some((name, folder.as_ref()?))) {
        for pose in ["old", "new"] {
            let environment = [
                ("LD_LIBRARY_PATH", folder.as_os_str()),
                ("ZE_ENABLE_ALT_DRIVERS", driver.as_os_str()),
                ("ZE_ENABLE_VALIDATION_LAYER", "1".as_ref()),
                ("ZE_ENABLE_PARAMETER_VALIDATION", "1".as_ref()),
                ("FALX_ZE_TEST_POSE", pose.as_ref()),
            ];
            run(&format!("{pose} driver, {loader} loader"), &environment);
        }
    }
}

pub fn control() -> &'static Control {
    // SAFETY: this is the library that the loader loads, built with this program, and it is never unloaded.
    unsafe {
        let library =
            std::mem::ManuallyDrop::new(libloading::Library::new(child::library("falx_ze_test_driver")).unwrap());
        &**library.get::<*const Control>("FALX_ZE_TEST_CONTROL").unwrap()
    }
}

/// The runtime's threads let go of a dropped device a moment later, so this waits for that.
fn settled(live: fn() -> usize) -> usize {
    let start = Instant::now();
    while live() > 0 && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(5));
    }
    live()
}

impl Rig {
    /// Finds the device, or says that the test is skipped.
    pub fn new() -> Option<Self> {
        let control = control();
        let device = match LevelZero.devices() {
            Err(error) if error.kind() == ErrorKind::NotInstalled => {
                child::skip("the test driver needs a Level Zero loader, and an OpenCL CPU device with SPIR-V");
                return None;
            }
            devices => devices.unwrap().remove(0).unwrap(),
        };
        let new_loader = falx_level_zero_sys::Loader::load().unwrap().zeInitDrivers.is_some();
        Some(Self { in_order: new_loader && device.facts().api_version > Version::new(1, 4), device, control })
    }

    /// Runs `test` in each pairing. It must break no rule and leak nothing.
    pub fn each(test: impl Fn(&Rig)) {
        pairings(|case, environment| {
            child::run(case, environment, || {
                if let Some(rig) = Self::new() {
                    test(&rig);
                    assert_eq!(
                        ((rig.control.violations)(), settled(rig.control.live)),
                        (0, 0),
                        "violations and live handles"
                    );
                }
            });
        });
    }

    /// Like [`Rig::each`], with an open context and the module of `kernels.cl`.
    pub fn each_with_kernels(test: impl Fn(&Rig, &dyn Context, &dyn Program)) {
        let Some(spirv) = compile(KERNELS) else { return };
        Self::each(|rig| {
            let context = rig.device.open().unwrap();
            test(rig, &*context, &*context.build(Code::Spirv(&spirv), &BuildOptions::default()).unwrap());
        });
    }
}

pub const KERNELS: &str = include_str!("kernels.cl");

/// Compiles OpenCL C, or says that the test is skipped.
pub fn compile(source: &str) -> Option<Vec<u32>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    match falx_build::Compiler::new().compile(&file) {
        Err(error @ falx_build::Error::NoTools) => {
            child::skip(&error.to_string());
            None
        }
        compiled => Some(bytemuck::pod_collect_to_vec(&compiled.unwrap().spirv)),
    }
}

pub fn line(items: usize) -> Grid {
    Grid { dimensions: 1, global: [items, 1, 1], group: None }
}

/// Sets the arguments and launches.
///
/// # Safety
/// As for [`Stream::launch`].
pub unsafe fn launch(stream: &dyn Stream, kernel: &mut dyn Kernel, arguments: &[Arg<'_>], grid: Grid) -> Result<()> {
    // SAFETY: promised by the caller.
    unsafe {
        arguments.iter().zip(0..).try_for_each(|(argument, index)| kernel.set_arg(index, *argument))?;
        stream.launch(kernel, &grid, false).map(drop)
    }
}

/// Reads the first `N` words of an allocation that has as many.
pub fn read<const N: usize>(stream: &dyn Stream, memory: &dyn Memory) -> Result<[u32; N]> {
    let mut words = [0; N];
    // SAFETY: the driver checks the range, and the read has ended when it returns.
    unsafe { stream.read(memory, 0, bytemuck::cast_slice_mut::<u32, u8>(&mut words), Blocking::Yes, false) }?;
    Ok(words)
}

/// Allocates 64 words and fills them with `value`. The stream must be finished before the memory is dropped.
pub fn filled(context: &dyn Context, stream: &dyn Stream, value: u32) -> Box<dyn Memory> {
    let memory = context.allocate(MemoryKind::Buffer, 256).unwrap();
    // SAFETY: the range is the allocation.
    unsafe { stream.fill(&*memory, 0, 256, &value.to_ne_bytes(), false) }.unwrap();
    memory
}
