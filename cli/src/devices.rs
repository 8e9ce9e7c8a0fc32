//! `falx devices`.

use crate::Selection;
use crate::output::{Format, LibraryPath, bytes, join};
use anyhow::{Result, ensure};
use falx::devicelib::Library;
use falx::plugin::{Plugin, SubGroupKind};
use falx::{Device, DeviceFacts, Discovery, Queue, Settings};
use serde::Serialize;
use std::path::PathBuf;
use std::{fmt, fs};

#[derive(Serialize)]
struct Report {
    devices: Vec<Entry>,
    passed_over: Vec<PassedOver>,
}

#[derive(Serialize)]
struct Entry {
    /// The value of `FALX_DEVICE` that picks it.
    selector: String,
    default: bool,
    /// Whether a preferred plugin lists the same device.
    listed_twice: bool,
    code: Code,
    libraries: Vec<LibraryPath>,
    facts: DeviceFacts,
}

/// How kernels reach a device.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Code {
    Rust,
    Spirv,
    OpenclC,
    None,
}

#[derive(Serialize)]
struct PassedOver {
    plugin: &'static str,
    /// The device or the driver's file, if the failure is not the whole plugin's.
    name: Option<String>,
    reason: String,
}

pub fn selector(device: &Device) -> String {
    format!("{}:{}", device.plugin(), device.index())
}

/// The device's extensions as the one string that a driver gives.
pub fn extensions(device: &Device) -> String {
    device.facts().extensions.iter().collect::<Vec<_>>().join(" ")
}

pub fn run(selection: Selection, format: Format) -> Result<()> {
    let (filter, choice) = (selection.filter()?, Settings::from_env()?.devicelib);
    let found = Discovery::new(filter);
    let distinct = found.distinct();
    let mut report = Report { devices: Vec::new(), passed_over: Vec::new() };
    let mut pass_over = |plugin, name, reason: String| report.passed_over.push(PassedOver { plugin, name, reason });
    found.skipped.iter().for_each(|it| pass_over(it.plugin, it.device.clone(), it.reason.to_string()));
    let opencl = falx_opencl::OpenCl.name();
    if filter.admits_plugin(opencl) {
        unloadable_drivers().for_each(|(file, reason)| pass_over(opencl, Some(file.display().to_string()), reason));
    }
    for device in &found.devices {
        if let Err(error) = Queue::on(device) {
            pass_over(device.plugin(), Some(device.name().to_owned()), error.to_string());
            continue;
        }
        let facts = device.facts();
        let code = match (facts.spirv_versions.is_empty(), facts.opencl_c_version) {
            _ if device.is_host() => Code::Rust,
            (false, _) => Code::Spirv,
            (true, Some(_)) => Code::OpenclC,
            (true, None) => Code::None,
        };
        let libraries = Library::ALL.iter().filter(|_| !device.is_host());
        report.devices.push(Entry {
            selector: selector(device),
            default: report.devices.is_empty(),
            listed_twice: !distinct.contains(device),
            code,
            libraries: libraries.map(|library| choice.decide(*library, &extensions(device)).into()).collect(),
            facts: facts.clone(),
        });
    }
    format.print(&report)?;
    ensure!(!report.devices.is_empty(), "no usable device matches `{filter}`");
    Ok(())
}

/// The `.icd` files whose library cannot be loaded, and why. The OpenCL loader passes over those in silence.
fn unloadable_drivers() -> impl Iterator<Item = (PathBuf, String)> {
    let vendors = std::env::var_os("OCL_ICD_VENDORS").filter(|path| !path.is_empty());
    let vendors = PathBuf::from(vendors.unwrap_or("/etc/OpenCL/vendors".into()));
    let in_folder = fs::read_dir(&vendors).into_iter().flatten().flatten().map(|entry| entry.path());
    in_folder.chain([vendors]).filter(|file| file.extension().is_some_and(|it| it == "icd")).filter_map(|file| {
        let library = fs::read_to_string(&file).ok()?;
        // SAFETY: the OpenCL loader has already loaded this library, or tried to. It is not unloaded.
        let error = unsafe { libloading::Library::new(library.trim_end_matches('\n')) }.map(std::mem::forget).err()?;
        let cause = anyhow::Error::new(error).root_cause().to_string().replace('\r', "\\r");
        Some((file, format!("{cause}\nInstall the driver again, or write its library's path into this file.")))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.devices.iter().try_for_each(|device| writeln!(f, "{device}"))?;
        for PassedOver { plugin, name, reason } in &self.passed_over {
            let name = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            writeln!(f, "passed over: {plugin}{name}\n  {}", reason.replace('\n', "\n  "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = &self.facts;
        let default = if self.default { "  (default)" } else { "" };
        let twice = if self.listed_twice { "  (also listed above, where it is preferred)" } else { "" };
        writeln!(f, "{}  {}{default}{twice}", self.selector, facts.name)?;
        let mut row = |name: &str, value: String| writeln!(f, "  {name:<11} {value}");
        row("kind", format!("{}, {} compute units", facts.kind, facts.compute_units))?;
        let driver = [&facts.platform, &facts.driver_version, &facts.version_text];
        row("driver", join(driver.iter().filter(|text| !text.is_empty()), ", "))?;
        let code = match self.code {
            Code::Rust => "Rust kernels, compiled with the program; no precompiled modules".to_owned(),
            Code::Spirv => format!("SPIR-V {}", join(&facts.spirv_versions, ", ")),
            Code::OpenclC => "OpenCL C, translated from SPIR-V".to_owned(),
            Code::None => "none: the driver takes neither SPIR-V nor OpenCL C".to_owned(),
        };
        row("code", code)?;
        row("libraries", join(self.libraries.iter().map(|it| format!("{} {}", it.library, it.path.0)), ", "))?;
        let [global, allocation, local] = [facts.global_memory, facts.max_allocation, facts.local_memory].map(bytes);
        let memory = match self.code {
            Code::Rust => format!("the process's own, {local} local"),
            _ => format!("{global}, {allocation} in one buffer, {local} local"),
        };
        row("memory", memory)?;
        let sub_groups = match facts.sub_groups {
            SubGroupKind::None => "no native sub-groups".to_owned(),
            _ if facts.sub_group_sizes.is_empty() => "native sub-groups".to_owned(),
            _ => format!("sub-groups of {}", join(&facts.sub_group_sizes, ", ")),
        };
        row("groups", format!("up to {} work-items; {sub_groups}", facts.max_group_size))?;
        let features = [
            (facts.f16.is_some(), "f16"),
            (facts.f64.is_some(), "f64"),
            (facts.int64_atomics, "64-bit atomics"),
            (!facts.f32.atomics.is_empty(), "float atomics"),
            (facts.images.is_some(), "images"),
            (!facts.usm.is_empty(), "unified shared memory"),
        ];
        row("features", join(features.iter().filter(|(has, _)| *has).map(|(_, name)| name), ", "))?;
        let names: Vec<_> = facts.extensions.iter().collect();
        row("extensions", join(names.chunks(3).map(|line| line.join(" ")), &format!("\n{:14}", "")))
    }
}
