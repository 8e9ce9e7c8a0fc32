//! The settings of a queue, and the environment variables that give their defaults.

use std::path::PathBuf;
use std::str::FromStr;

use falx_devicelib::Choice;

use crate::{Error, ProgramCache, Result};

/// The settings of a queue. [`QueueBuilder`](crate::QueueBuilder) has a method for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Which device libraries are native, fallback or portable (`FALX_DEVICELIB`).
    pub devicelib: Choice,
    /// Whether launches are optimised (`FALX_OPTIMIZE`). Results are the same either way.
    pub optimize: bool,
    /// How the host device runs kernels (`FALX_HOST_ENGINE`).
    pub host_engine: HostEngine,
    /// Where built programs are kept (`FALX_CACHE_DIR`), unless that is turned off (`FALX_CACHE`).
    pub cache: Option<ProgramCache>,
    /// The folder that receives each module as it is handed to the driver (`FALX_DUMP`).
    pub dump: Option<PathBuf>,
    /// The file that receives a timeline of all commands (`FALX_TIMELINE`).
    pub timeline: Option<PathBuf>,
    /// Whether events carry the times of their commands (`FALX_PROFILE`). A timeline implies it.
    pub profiling: bool,
}

/// How the host device runs kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostEngine {
    /// Whichever of the others is faster for the kernel. In a debug build, or without optimisation, it is `Compiled`.
    #[default]
    Auto,
    /// The code that rustc compiled, one work-item after another. A debugger can stop in it.
    Compiled,
    /// Each operation for hundreds of work-items at a time, in every kernel that allows it.
    Lockstep,
}

impl FromStr for HostEngine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "compiled" => Ok(Self::Compiled),
            "lockstep" => Ok(Self::Lockstep),
            _ => Err(format!("`{text}` is not understood; the choices are `auto`, `compiled` and `lockstep`")),
        }
    }
}

impl Settings {
    /// The settings that the environment gives.
    ///
    /// # Errors
    /// If a variable cannot be understood.
    pub fn from_env() -> Result<Self> {
        Overrides::default().resolve()
    }
}

/// What a builder has set. The variable of such a setting is not read.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub devicelib: Option<Choice>,
    pub optimize: Option<bool>,
    pub host_engine: Option<HostEngine>,
    pub cache: Option<bool>,
    pub cache_dir: Option<PathBuf>,
    pub dump: Option<PathBuf>,
    pub timeline: Option<PathBuf>,
    pub profiling: Option<bool>,
}

impl Overrides {
    pub fn resolve(self) -> Result<Settings> {
        let switch =
            |set: Option<bool>, name, default| Ok::<_, Error>(value(set.map(Switch), name)?.map_or(default, |s| s.0));
        let cache_dir =
            self.cache_dir.or_else(|| path("FALX_CACHE_DIR")).or_else(|| Some(dirs::cache_dir()?.join("falx")));
        let timeline = self.timeline.or_else(|| path("FALX_TIMELINE"));
        Ok(Settings {
            devicelib: value(self.devicelib, "FALX_DEVICELIB")?.unwrap_or_default(),
            optimize: switch(self.optimize, "FALX_OPTIMIZE", true)?,
            host_engine: value(self.host_engine, "FALX_HOST_ENGINE")?.unwrap_or_default(),
            cache: if switch(self.cache, "FALX_CACHE", true)? { cache_dir.map(ProgramCache::new) } else { None },
            dump: self.dump.or_else(|| path("FALX_DUMP")),
            profiling: switch(self.profiling, "FALX_PROFILE", false)? || timeline.is_some(),
            timeline,
        })
    }
}

/// The path in a variable; an empty variable counts as unset.
fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The variable's text without surrounding space; `None` if that leaves nothing.
pub(crate) fn text(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

fn value<T: FromStr<Err: ToString>>(set: Option<T>, name: &'static str) -> Result<Option<T>> {
    let parse =
        |text: String| text.parse().map_err(|error: T::Err| Error::Setting { name, problem: error.to_string() });
    set.map(Ok).or_else(|| text(name).map(parse)).transpose()
}

struct Switch(bool);

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "on" | "1" | "true" => Ok(Self(true)),
            "off" | "0" | "false" => Ok(Self(false)),
            _ => Err(format!("`{text}` is not understood; the choices are `on` and `off`")),
        }
    }
}
