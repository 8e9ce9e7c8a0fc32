//! The drivers that the device suite runs on, and the environment that shows a process one of them alone.

use crate::install::{Debian, Installer};
use crate::workspace::Artifacts;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables to set for a process.
pub type Environment = Vec<(&'static str, OsString)>;

/// A driver to test on.
///
/// Runs start in this order. The slow ones come first, and the second Level Zero run comes late so that it finds the
/// programs of the first in the cache.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Driver {
    /// Debian's PoCL 3, which takes OpenCL C.
    Pocl3,
    /// The Level Zero test driver as a new driver, under the current loader.
    ZeNew,
    /// conda-forge's PoCL 7, which takes SPIR-V.
    Pocl7,
    /// Oclgrind, whose reports of bad accesses and divergent barriers fail the run.
    Oclgrind,
    /// Intel's CPU runtime, which has the native assert.
    Intel,
    /// Mesa's rusticl on llvmpipe.
    Rusticl,
    /// The host plugin, with no driver in sight.
    Host,
    /// The same, with every kernel that allows it in lockstep.
    Lockstep,
    /// The Level Zero test driver as a driver of specification 1.4, under the system's loader.
    ZeOld,
    /// This machine's GPUs, through OpenCL.
    GpuOpencl,
    /// This machine's GPUs, through Level Zero.
    GpuLevelZero,
}

impl Driver {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no driver is hidden").get_name().to_owned()
    }

    /// Whether it takes hardware that no installation can bring.
    pub fn is_hardware(self) -> bool {
        matches!(self, Self::GpuOpencl | Self::GpuLevelZero)
    }

    /// Whether the Level Zero test driver stands behind it.
    pub fn is_ze_test_driver(self) -> bool {
        matches!(self, Self::ZeNew | Self::ZeOld)
    }

    /// Installs the driver if need be, and returns the environment that selects it. Its files go into `folder`.
    pub fn environment(self, installer: &Installer, artifacts: &Artifacts, folder: &Path) -> Result<Environment> {
        let vendors = folder.join("vendors");
        fs::create_dir_all(&vendors)?;
        let mut environment: Environment = vec![("OCL_ICD_VENDORS", vendors.clone().into())];
        let list = |library: PathBuf| -> Result<()> {
            installer.debian(Debian::OPENCL_LOADER)?;
            Ok(fs::write(vendors.join("driver.icd"), library.as_os_str().as_encoded_bytes())?)
        };
        match self {
            Self::Host | Self::GpuLevelZero => {}
            Self::Lockstep => environment.push(("FALX_HOST_ENGINE", "lockstep".into())),
            Self::Intel => list(installer.intel()?)?,
            Self::Pocl7 => list(installer.pocl7()?)?,
            Self::Pocl3 => list(installer.debian(Debian::POCL)?)?,
            Self::Rusticl => {
                list(installer.debian(Debian::RUSTICL)?)?;
                environment.push(("RUSTICL_ENABLE", "llvmpipe".into()));
            }
            Self::Oclgrind => {
                list(installer.debian(Debian::OCLGRIND)?)?;
                environment.push(("OCLGRIND_MAX_ERRORS", "50".into()));
            }
            Self::ZeNew | Self::ZeOld => {
                for needed in ZE_TEST_DRIVER_NEEDS {
                    installer.debian(needed)?;
                }
                list(installer.intel()?)?;
                let (pose, loader) = match self {
                    Self::ZeNew => ("new", installer.ze_loader()?),
                    _ => ("old", installer.debian(Debian::ZE_LOADER)?),
                };
                let driver = artifacts.ze_test_driver().context("the Level Zero test driver was not built")?;
                environment.extend([
                    ("LD_LIBRARY_PATH", loader.parent().context("the loader has no folder")?.into()),
                    ("ZE_ENABLE_ALT_DRIVERS", driver.into()),
                    ("FALX_ZE_TEST_POSE", pose.into()),
                ]);
            }
            Self::GpuOpencl => list_gpu_vendors(&vendors)?,
        }
        if self.is_ze_test_driver() || self == Self::GpuLevelZero {
            environment.extend(ZE_VALIDATION.map(|name| (name, "1".into())));
        }
        environment.push(("FALX_DEVICE", self.selector().into()));
        if self.is_hardware() {
            let falx = artifacts.command().context("the falx command was not built")?;
            let listing = Command::new(falx).arg("devices").envs(environment.clone()).output()?;
            ensure!(listing.status.success(), "this machine has no such GPU");
        }
        Ok(environment)
    }

    fn selector(self) -> &'static str {
        match self {
            Self::Host | Self::Lockstep => "host",
            Self::Intel | Self::Pocl7 | Self::Pocl3 | Self::Rusticl | Self::Oclgrind => "opencl",
            Self::ZeNew | Self::ZeOld => "level_zero",
            Self::GpuOpencl => "opencl:gpu",
            Self::GpuLevelZero => "level_zero:gpu",
        }
    }
}

/// What building the Level Zero test driver takes.
pub const ZE_TEST_DRIVER_NEEDS: [Debian; 2] = [Debian::ZE_HEADER, Debian::LIBCLANG];

const ZE_VALIDATION: [&str; 2] = ["ZE_ENABLE_VALIDATION_LAYER", "ZE_ENABLE_PARAMETER_VALIDATION"];

/// Copies the system's `.icd` files into `vendors`, but for those of the CPU drivers that have runs of their own.
fn list_gpu_vendors(vendors: &Path) -> Result<()> {
    for entry in fs::read_dir("/etc/OpenCL/vendors").context("this machine lists no OpenCL driver")? {
        let entry = entry?;
        if !["pocl", "oclgrind"].iter().any(|cpu| entry.file_name().to_string_lossy().contains(cpu)) {
            fs::copy(entry.path(), vendors.join(entry.file_name()))?;
        }
    }
    Ok(())
}
