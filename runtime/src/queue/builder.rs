//! Choosing a queue's device and settings.

use std::cmp::Reverse;
use std::path::PathBuf;

use falx_devicelib::Choice;

use crate::settings::Overrides;
use crate::{Device, DeviceFilter, Discovery, Error, HostEngine, Queue, Result, Skipped};

type Score = Box<dyn Fn(&Device) -> Option<i64>>;

/// Chooses a queue's device and settings. What is not set here comes from the `FALX_…` variables.
///
/// ```
/// let queue = falx::Queue::builder()
///     .score(|device| device.facts().f64.map(|_| device.facts().compute_units.into()))
///     .profiling(true)
///     .build();
/// # drop(queue);
/// ```
#[derive(Default)]
#[must_use]
pub struct QueueBuilder {
    device: Option<Device>,
    filter: Option<DeviceFilter>,
    score: Option<Score>,
    overrides: Overrides,
}

impl QueueBuilder {
    /// Uses this device, whatever the filter and the scores.
    pub fn device(mut self, device: &Device) -> Self {
        self.device = Some(device.clone());
        self
    }

    /// Chooses among the devices that `filter` admits, in place of `FALX_DEVICE`.
    pub fn filter(mut self, filter: DeviceFilter) -> Self {
        self.filter = Some(filter);
        self
    }

    /// Chooses the admitted device with the highest score, and never one without. Ties go by the usual preference.
    pub fn score(mut self, score: impl Fn(&Device) -> Option<i64> + 'static) -> Self {
        self.score = Some(Box::new(score));
        self
    }

    /// Says which device libraries are native, fallback or portable, in place of `FALX_DEVICELIB`.
    pub fn devicelib(mut self, choice: Choice) -> Self {
        self.overrides.devicelib = Some(choice);
        self
    }

    /// Turns the optimisation of launches on or off, in place of `FALX_OPTIMIZE`.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.overrides.optimize = Some(optimize);
        self
    }

    /// Says how the host device runs kernels, in place of `FALX_HOST_ENGINE`.
    pub fn host_engine(mut self, engine: HostEngine) -> Self {
        self.overrides.host_engine = Some(engine);
        self
    }

    /// Turns the cache of built programs on or off, in place of `FALX_CACHE`.
    pub fn cache(mut self, cache: bool) -> Self {
        self.overrides.cache = Some(cache);
        self
    }

    /// Keeps built programs in `folder`, in place of `FALX_CACHE_DIR`.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.overrides.cache_dir = Some(folder.into());
        self
    }

    /// Writes each module to `folder` as it is handed to the driver, in place of `FALX_DUMP`.
    pub fn dump(mut self, folder: impl Into<PathBuf>) -> Self {
        self.overrides.dump = Some(folder.into());
        self
    }

    /// Writes a timeline of all commands that Perfetto opens, in place of `FALX_TIMELINE`. Implies profiling.
    pub fn timeline(mut self, file: impl Into<PathBuf>) -> Self {
        self.overrides.timeline = Some(file.into());
        self
    }

    /// Makes [`Event::profile`](crate::Event::profile) work, in place of `FALX_PROFILE`. Launches cost a little more.
    pub fn profiling(mut self, profiling: bool) -> Self {
        self.overrides.profiling = Some(profiling);
        self
    }

    /// Makes the queue, on the first device in order of preference that can be opened.
    ///
    /// # Errors
    /// If a variable cannot be understood, no such device is left, or the timeline cannot be written.
    pub fn build(self) -> Result<Queue> {
        let settings = self.overrides.resolve()?;
        if let Some(device) = self.device {
            return Queue::open(device, settings);
        }
        let filter = self.filter.map_or_else(DeviceFilter::from_env, Ok)?;
        let Discovery { devices, mut skipped } = Discovery::new(filter);
        let score = |device: Device| Some((self.score.as_ref().map_or(Some(0), |score| score(&device))?, device));
        let mut candidates: Vec<_> = devices.into_iter().filter_map(score).collect();
        candidates.sort_by_key(|&(score, _)| Reverse(score));
        for (_, device) in candidates {
            match Queue::open(device.clone(), settings.clone()) {
                Err(reason @ Error::Driver(_)) => {
                    tracing::warn!(%device, %reason, "passed over");
                    skipped.push(Skipped { plugin: device.plugin(), device: Some(device.name().into()), reason });
                }
                outcome => return outcome,
            }
        }
        Err(Error::NoDevice { filter: filter.into(), skipped: skipped.into() })
    }
}
