//! Holds what a device reports against what OpenCL demands.

use super::{Outcome, Row};
use crate::output::join;
use falx::plugin::{Plugin, Profile, Version};
use falx::{Device, DeviceFacts};

/// Every device since OpenCL 1.1 must list these.
const EXTENSIONS_1_1: [&str; 5] = [
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
];
/// An OpenCL 2 device with images must list these too.
const EXTENSIONS_2: [&str; 3] = ["cl_khr_3d_image_writes", "cl_khr_depth_images", "cl_khr_image2d_from_buffer"];

pub fn rows(device: &Device) -> Vec<Row> {
    let facts = device.facts();
    let mut rows: Vec<_> =
        limits(facts).map(|(name, outcome)| Row { name: format!("minimum {name}"), outcome }).collect();
    if device.plugin() == falx_opencl::OpenCl.name() {
        rows.push(Row { name: "version strings".to_owned(), outcome: versions(facts) });
        rows.push(Row { name: "required extensions".to_owned(), outcome: extensions(facts) });
    }
    rows
}

/// The minimums are those of OpenCL 1.2, which a device of any later version meets.
fn limits(facts: &DeviceFacts) -> impl Iterator<Item = (&'static str, Outcome)> {
    let images = facts.images;
    let narrowest = |extents: &[usize]| extents.iter().min().map(|extent| *extent as u64);
    let allocation = (facts.global_memory / 4).min(1 << 30);
    // What the device reports, and the minimums of the full and the embedded profile.
    let limits = [
        ("dimensions", Some(facts.max_dimensions.into()), 3, 3),
        ("group size", narrowest(&facts.max_group_extent).min(Some(facts.max_group_size as u64)), 1, 1),
        ("allocation", Some(facts.max_allocation), allocation.max(32 << 20), allocation.max(1 << 20)),
        ("parameter size", Some(facts.max_parameter_size as u64), 1024, 256),
        ("local memory", Some(facts.local_memory), 32 << 10, 1 << 10),
        ("constant memory", facts.constant_memory, 64 << 10, 1 << 10),
        ("constant args", facts.max_constant_args.map(u64::from), 8, 4),
        ("read image args", images.map(|images| images.max_read_args.into()), 128, 8),
        ("write image args", images.map(|images| images.max_write_args.into()), 8, 1),
        ("samplers", images.map(|images| images.max_samplers.into()), 16, 8),
        ("2-D image size", images.and_then(|images| narrowest(&images.max_2d)), 8192, 2048),
        ("3-D image size", images.and_then(|images| narrowest(&images.max_3d)), 2048, 0),
    ];
    let is_full = facts.profile == Profile::Full;
    limits.into_iter().filter_map(move |(name, value, full, embedded)| {
        let (value, minimum) = (value?, if is_full { full } else { embedded });
        let outcome = if value >= minimum { Outcome::Passed } else { Outcome::Failed };
        Some((name, outcome(format!("{value}; at least {minimum}"))))
    })
}

/// Reads `OpenCL MAJOR.MINOR`, which ends the text or is followed by a space.
fn version(text: &str) -> Option<Version> {
    let (major, minor) = text.strip_prefix("OpenCL ")?.split(' ').next()?.split_once('.')?;
    Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
}

fn versions(facts: &DeviceFacts) -> Outcome {
    match [&facts.platform_version, &facts.version_text].map(|text| version(text).ok_or(text)) {
        [Err(text), _] | [_, Err(text)] => {
            Outcome::Failed(format!("`{text}` does not begin with `OpenCL MAJOR.MINOR`"))
        }
        [Ok(platform), Ok(device)] => {
            let outcome = if device <= platform { Outcome::Passed } else { Outcome::Failed };
            outcome(format!("a device of {device} on a platform of {platform}"))
        }
    }
}

fn extensions(facts: &DeviceFacts) -> Outcome {
    let since_1_1 = EXTENSIONS_1_1.iter().filter(|_| facts.api_version >= Version::new(1, 1));
    let in_2 = EXTENSIONS_2.iter().filter(|_| facts.api_version.major == 2 && facts.images.is_some());
    let (listed, missing): (Vec<&&str>, Vec<_>) =
        since_1_1.chain(in_2).partition(|name| facts.extensions.contains(name));
    if missing.is_empty() {
        Outcome::Passed(format!("all {} are listed", listed.len()))
    } else {
        Outcome::Failed(format!("not listed: {}", join(missing, ", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fails(outcome: Outcome) -> bool {
        matches!(outcome, Outcome::Failed(_))
    }

    #[test]
    fn the_profile_decides_what_is_too_little() {
        let local_memory = |profile| {
            let facts = DeviceFacts { local_memory: 16 << 10, profile, ..DeviceFacts::default() };
            limits(&facts).find(|(name, _)| *name == "local memory").unwrap().1
        };
        assert!(fails(local_memory(Profile::Full)) && !fails(local_memory(Profile::Embedded)));
    }

    #[test]
    fn version_strings_must_be_well_formed_and_in_order() {
        let check = |platform: &str, device: &str| {
            versions(&DeviceFacts {
                platform_version: platform.into(),
                version_text: device.into(),
                ..Default::default()
            })
        };
        assert!(!fails(check("OpenCL 3.0 CUDA", "OpenCL 1.2")));
        assert!(fails(check("OpenCL 1.2", "OpenCL 3.0 CUDA")) && fails(check("OpenCL 3.0", "OpenCL 3.0beta")));
    }

    #[test]
    fn a_missing_extension_is_named() {
        let extensions = EXTENSIONS_1_1[1..].iter().copied().collect();
        let facts = DeviceFacts { api_version: Version::new(3, 0), extensions, ..DeviceFacts::default() };
        assert!(matches!(super::extensions(&facts), Outcome::Failed(why) if why.ends_with(EXTENSIONS_1_1[0])));
    }
}
