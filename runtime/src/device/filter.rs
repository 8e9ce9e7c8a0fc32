//! The syntax of `FALX_DEVICE`.

use std::fmt;
use std::str::FromStr;

use super::registry;
use crate::{DeviceKind, Error, Result, settings};

const VARIABLE: &str = "FALX_DEVICE";

/// Which devices to consider: a plugin's name, optionally followed by `:cpu`, `:gpu` or `:INDEX`.
///
/// The default admits every device. A plugin that a filter does not admit is never loaded.
///
/// ```
/// let filter: falx::DeviceFilter = "host:0".parse()?;
/// assert!(falx::Queue::builder().filter(filter).build()?.device().is_host());
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceFilter {
    plugin: Option<&'static str>,
    narrowing: Option<Narrowing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Narrowing {
    Kind(DeviceKind),
    Index(usize),
}

impl DeviceFilter {
    /// The filter in `FALX_DEVICE`.
    ///
    /// # Errors
    /// If the variable cannot be understood.
    pub fn from_env() -> Result<Self> {
        settings::text(VARIABLE).map_or(Ok(Self::default()), |text| text.parse())
    }

    /// Whether the filter admits any device of the plugin of this name.
    pub fn admits_plugin(&self, name: &str) -> bool {
        self.plugin.is_none_or(|plugin| plugin == name)
    }

    pub(super) fn admits(&self, device: &super::Device) -> bool {
        self.admits_plugin(device.plugin())
            && self.narrowing.is_none_or(|narrowing| match narrowing {
                Narrowing::Kind(kind) => device.kind() == kind,
                Narrowing::Index(index) => device.index() == index,
            })
    }
}

impl FromStr for DeviceFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = registry::names();
        let refuse = || Error::Setting {
            name: VARIABLE,
            problem: format!(
                "`{text}` is not understood; the choices are `{}`, each optionally followed by `:cpu`, `:gpu` or `:INDEX`",
                names.join("`, `")
            ),
        };
        let mut parts = text.splitn(2, ':').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let plugin = *names.iter().find(|known| known.eq_ignore_ascii_case(name)).ok_or_else(refuse)?;
        let narrowing = parts.next().map(|part| match part.to_ascii_lowercase().as_str() {
            "cpu" => Ok(Narrowing::Kind(DeviceKind::Cpu)),
            "gpu" => Ok(Narrowing::Kind(DeviceKind::Gpu)),
            index => index.parse().map(Narrowing::Index).map_err(|_| refuse()),
        });
        Ok(Self { plugin: Some(plugin), narrowing: narrowing.transpose()? })
    }
}

impl fmt::Display for DeviceFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.plugin.unwrap_or("any"))?;
        match self.narrowing {
            Some(Narrowing::Kind(kind)) => write!(f, ":{kind}"),
            Some(Narrowing::Index(index)) => write!(f, ":{index}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_are_read_and_printed() {
        for (text, printed) in [("host", "host"), ("OpenCL: GPU", "opencl:gpu"), ("level_zero:12", "level_zero:12")] {
            assert_eq!(text.parse::<DeviceFilter>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn a_bad_filter_lists_the_choices() {
        for text in ["", "cuda", "opencl:", "opencl:-1", "opencl:gpu:0", "gpu"] {
            let message = text.parse::<DeviceFilter>().unwrap_err().to_string();
            assert!(message.contains("FALX_DEVICE") && message.contains("`level_zero`, `opencl`"), "{message}");
        }
    }
}
