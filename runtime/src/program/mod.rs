//! Building programs: linking, translating where the driver needs it, dumping and caching.

mod cache;
mod kernel;

use std::sync::Arc;

use falx_devicelib::{Linked, Report};
use falx_plugin::{BuildOptions, Code, FloatConfig, SubGroupKind, Version};
use falx_spirv::opencl_c::{self, Dialect};
use falx_spirv::status::Guard;
use falx_spirv::{Feature, Module};

pub use cache::{CacheUsage, ProgramCache};
pub(crate) use kernel::{Arg, DeviceKernel, DeviceSampler};

use crate::device::Opened;
use crate::{DeviceFacts, Driver, Error, Queue, Result};

/// A built program.
#[derive(Clone)]
pub(crate) struct Program(Arc<Built>);

struct Built {
    driver: Box<dyn falx_plugin::Program>,
    device: Arc<Opened>,
    libraries: Report,
    /// Whether the kernels have the two hidden parameters, as all do that come from SPIR-V.
    has_status: bool,
    guard: Guard,
    can_fail: bool,
    may_loop: bool,
    is_translated: bool,
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<DeviceKernel> {
        let name = if self.0.is_translated { opencl_c::kernel_name(name) } else { name.into() };
        DeviceKernel::new(self.clone(), self.0.driver.kernel(&name)?)
    }

    /// What source declares of a kernel's parameters, if the driver tells.
    pub fn parameters(&self, kernel: &str) -> Option<Vec<falx_plugin::Declaration>> {
        self.0.driver.parameters(kernel)
    }

    /// Which path each device library took, and why.
    pub fn libraries(&self) -> &Report {
        &self.0.libraries
    }
}

/// Whether the driver gets this module as SPIR-V, not translated. If so, it is brought down to the driver's version.
fn takes_spirv(facts: &DeviceFacts, module: &mut Module) -> bool {
    let newest = facts.spirv_versions.iter().max();
    newest.is_some_and(|newest| module.limit_version((newest.major as u8, newest.minor as u8)).is_ok())
}

/// Whether a device can run a module with this feature. The translator stands in for two of them.
fn supports(facts: &DeviceFacts, feature: Feature, is_translated: bool) -> bool {
    match feature {
        Feature::F16 => facts.f16.is_some(),
        Feature::F64 => facts.f64.is_some(),
        Feature::Atomics64 => facts.int64_atomics,
        Feature::Images => facts.images.is_some(),
        Feature::FloatAtomics => is_translated || !facts.f32.atomics.is_empty(),
        Feature::SubGroups => is_translated || facts.sub_groups == SubGroupKind::Native,
        _ => true,
    }
}

fn float_options(facts: &DeviceFacts) -> BuildOptions {
    let can_round = facts.f32.config.contains(FloatConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT);
    BuildOptions { correctly_rounded_divide_sqrt: can_round, ..BuildOptions::default() }
}

impl Queue {
    /// Links a module with the device libraries that the device lacks, and builds it.
    pub(crate) fn build(&self, module: &Module) -> Result<Program> {
        let device = self.opened().ok_or_else(|| self.device().unsupported("precompiled modules"))?;
        let facts = &*device.facts;
        let extensions = facts.extensions.iter().collect::<Vec<_>>().join(" ");
        // The guard puts all of a kernel's barriers under a condition, and PoCL miscompiles such kernels in several ways.
        // On Intel's CPU runtime it keeps invariants inside the loop over items, and a round trip costs little.
        let guard =
            if facts.driver == Driver::Pocl || facts.is_intel_cpu_runtime() { Guard::Host } else { Guard::Device };
        let Linked { mut module, report, can_fail } = tracing::debug_span!("link")
            .in_scope(|| crate::math::link(module, &extensions, &self.settings().devicelib, guard))?;
        report.decisions().iter().for_each(|decision| tracing::info!(device = facts.name, "{decision}"));

        if facts.driver == Driver::Pocl && !facts.spirv_versions.is_empty() {
            module.derive_global_id();
            module.pin_loads();
        }
        let is_translated = !takes_spirv(facts, &mut module);
        if is_translated && facts.opencl_c_version.is_none() {
            let (major, minor) = module.version();
            return Err(self.device().unsupported(format!("SPIR-V {major}.{minor}")));
        }
        if let Some(feature) = module.features().into_iter().find(|&feature| !supports(facts, feature, is_translated)) {
            return Err(self.device().unsupported(feature));
        }
        let options = float_options(facts);
        let built = if is_translated {
            let source = tracing::debug_span!("translate")
                .in_scope(|| opencl_c::translate(&module, Dialect::for_extensions(&extensions)));
            let options = BuildOptions { opencl_c_version: Some(Version::new(1, 2)), ..options };
            source.map_err(Error::from).and_then(|source| self.build_code(device, Code::OpenClC(&source), &options))
        } else {
            // Intel's CPU runtime has atomics for generic pointers only when it is asked for OpenCL C 2.0 or later.
            let opencl_c_version =
                facts.opencl_c_version.filter(|_| module.features().contains(&Feature::GenericAtomics));
            let options = BuildOptions { opencl_c_version, ..options };
            self.build_code(device, Code::Spirv(&module.to_words()), &options)
        };
        let driver = built.map_err(|cause| match report.forced_native() {
            Some(library) => Error::NotNative { library, cause: cause.into() },
            None => cause,
        })?;
        let device = device.clone();
        Ok(Program(Arc::new(Built {
            driver,
            device,
            libraries: report,
            has_status: true,
            guard,
            can_fail,
            may_loop: module.may_loop(),
            is_translated,
        })))
    }

    /// Has the driver build OpenCL C, with `flags` in its own syntax.
    pub(crate) fn build_source(&self, source: &str, flags: &str) -> Result<Program> {
        let device = self.opened().filter(|device| device.facts.opencl_c_version.is_some());
        let device = device.ok_or_else(|| self.device().unsupported("OpenCL C source"))?.clone();
        let options = BuildOptions { extra: flags.into(), describes_parameters: true, ..float_options(&device.facts) };
        let driver = self.build_code(&device, Code::OpenClC(source), &options)?;
        let libraries = Report::default();
        Ok(Program(Arc::new(Built {
            driver,
            device,
            libraries,
            has_status: false,
            guard: Guard::Host,
            can_fail: false,
            may_loop: true,
            is_translated: false,
        })))
    }

    fn build_code(
        &self,
        device: &Opened,
        code: Code<'_>,
        options: &BuildOptions,
    ) -> Result<Box<dyn falx_plugin::Program>> {
        let _span = tracing::info_span!("build", device = device.facts.name).entered();
        let key = cache::Key::new(self.device(), code, options);
        if let Some(folder) = &self.settings().dump {
            let (extension, bytes) = (if let Code::Spirv(_) = code { "spv" } else { "cl" }, cache::bytes(code));
            let file = folder.join(format!("{key}.{extension}"));
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, bytes)).map_err(Error::io(&file))?;
        }
        let cache = self.settings().cache.as_ref().filter(|_| cache::is_self_contained(code, options));
        let cached = cache.and_then(|cache| cache.load(key)).and_then(|binary| {
            let program = device.context.build(Code::Binary(&binary), options);
            program.inspect_err(|error| tracing::warn!(%error, "the driver refused a cached program")).ok()
        });
        tracing::debug!(%key, cached = cached.is_some());
        let program = cached.map(Ok).unwrap_or_else(|| {
            let program = device.context.build(code, options)?;
            if let Some(cache) = cache {
                cache.store(key, &*program);
            }
            Ok(program)
        });
        crate::sched::finish_at_exit();
        program
    }
}
