//! Discovery when OpenCL is missing, or answers badly.

#[path = "../../support/child.rs"]
mod child;

use falx::devicelib::Library;
use falx::plugin::{FloatFacts, Version};
use falx::prelude::*;
use falx::{DeviceFacts, Discovery, Error};
use falx_mock_opencl::Mock;
use falx_opencl::OpenCl;
use opencl_sys::*;
use std::ffi::{CString, OsStr};
use std::sync::Mutex;

// From `cl_ext_float_atomics`.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;

/// The queries of OpenCL 1.0 without which a device is of no use.
const ESSENTIAL: [cl_device_info; 18] = [
    CL_DEVICE_NAME,
    CL_DEVICE_VENDOR,
    CL_DEVICE_VENDOR_ID,
    CL_DEVICE_TYPE,
    CL_DEVICE_VERSION,
    CL_DRIVER_VERSION,
    CL_DEVICE_PROFILE,
    CL_DEVICE_EXTENSIONS,
    CL_DEVICE_ADDRESS_BITS,
    CL_DEVICE_MAX_COMPUTE_UNITS,
    CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS,
    CL_DEVICE_MAX_WORK_ITEM_SIZES,
    CL_DEVICE_MAX_WORK_GROUP_SIZE,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE,
    CL_DEVICE_GLOBAL_MEM_SIZE,
    CL_DEVICE_LOCAL_MEM_SIZE,
    CL_DEVICE_MAX_PARAMETER_SIZE,
    CL_DEVICE_SINGLE_FP_CONFIG,
];

/// Keeps a real Level Zero driver from being chosen.
const NO_LEVEL_ZERO: (&str, &str) = ("ZE_ENABLE_ALT_DRIVERS", "no-such-driver");

fn first_device() -> Option<Device> {
    Discovery::from_plugin(&OpenCl).devices.into_iter().next()
}

/// Runs `test` in a process in which the mock lies over the OpenCL drivers. It gets the first device's true facts.
fn mocked(test: impl FnOnce(&Mutex<Mock>, &DeviceFacts)) {
    let layer = child::library("falx_mock_opencl");
    child::run("mocked", &[("OPENCL_LAYERS", layer.as_os_str()), (NO_LEVEL_ZERO.0, NO_LEVEL_ZERO.1.as_ref())], || {
        // SAFETY: this is the library that the loader loads, built with this program, and it is never unloaded.
        let mock = unsafe {
            let library = std::mem::ManuallyDrop::new(libloading::Library::new(&layer).unwrap());
            &**library.get::<*const Mutex<Mock>>("FALX_MOCK_OPENCL").unwrap()
        };
        match first_device() {
            None => child::skip("the mock needs an OpenCL device to lie over"),
            Some(_) if mock.lock().unwrap().asked.is_empty() => child::skip("the OpenCL loader has no layers"),
            Some(device) => test(mock, device.facts()),
        }
    });
}

fn squares(queue: &Queue) -> falx::Result<Vec<u32>> {
    let mut squares = Buffer::<u32>::zeroed(4)?;
    queue.parallel_for(4, kernel!(|i| squares[i] = (i * i) as u32))?;
    squares.to_vec()
}

/// With no OpenCL device to use, the default is the host, and asking for OpenCL is an error that holds `why`.
fn assert_falls_back(why: &str) {
    let queue = Queue::new().unwrap();
    assert!(queue.device().is_host());
    assert_eq!(squares(&queue).unwrap(), [0, 1, 4, 9]);
    let error = Queue::builder().filter("opencl".parse().unwrap()).build().err().unwrap();
    assert!(matches!(error, Error::NoDevice { .. }) && error.to_string().contains(why), "{error}");
}

#[test]
fn each_refused_query_costs_its_fact_or_names_the_call() {
    mocked(|mock, truth| {
        let asked = mock.lock().unwrap().asked.clone();
        // Opening a device asks more.
        for query in asked.into_iter().chain([CL_DEVICE_SVM_CAPABILITIES]) {
            mock.lock().unwrap().refused = Some(query);
            let found = Discovery::from_plugin(&OpenCl);
            if ESSENTIAL.contains(&query) {
                let reason = found.skipped.last().map(|skipped| skipped.reason.to_string()).unwrap_or_default();
                assert!(found.devices.is_empty(), "{query:#x} is not essential");
                assert!(reason.contains("clGetDeviceInfo") || reason.contains("lists no device"), "{reason}");
                continue;
            }
            let device = found.devices.first().unwrap_or_else(|| panic!("refusing {query:#x} lost the device"));
            assert_eq!(squares(&Queue::on(device).unwrap()).unwrap(), [0, 1, 4, 9], "refusing {query:#x}");
            let without_atomics =
                |float: Option<FloatFacts>| float.map(|it| FloatFacts { config: it.config, ..Default::default() });
            let expected = match query {
                CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => {
                    DeviceFacts { f16: without_atomics(truth.f16), ..truth.clone() }
                }
                CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
                    DeviceFacts { f64: without_atomics(truth.f64), ..truth.clone() }
                }
                CL_DEVICE_IL_VERSION => DeviceFacts { spirv_versions: Vec::new(), ..truth.clone() },
                CL_DEVICE_UUID_KHR => DeviceFacts { uuid: None, ..truth.clone() },
                CL_DEVICE_MAX_SAMPLERS => DeviceFacts { images: None, ..truth.clone() },
                _ => continue,
            };
            assert_eq!(device.facts(), &expected, "refusing {query:#x}");
        }
    });
}

#[test]
fn a_query_is_made_only_where_it_is_offered() {
    mocked(|mock, _| {
        let ask = |extensions: &str| {
            let texts = [(CL_DEVICE_VERSION, "OpenCL 1.2 mock"), (CL_DEVICE_EXTENSIONS, extensions)];
            let texts = texts.map(|(query, text)| (query, CString::new(text).unwrap())).into();
            *mock.lock().unwrap() = Mock { texts, ..Mock::default() };
            let device = first_device().unwrap();
            Queue::on(&device).unwrap();
            assert_eq!(device.facts().api_version, Version::new(1, 2));
            // OpenCL 1.2's own queries end here.
            mock.lock().unwrap().asked.split_off(&(CL_DEVICE_PRINTF_BUFFER_SIZE + 1))
        };
        assert_eq!(ask("cl_khr_fp16 cl_khr_fp64 cl_ext_float_atomics_2"), [].into());
        assert_eq!(ask("cl_ext_float_atomics"), [CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT].into());
        assert!(ask("cl_ext_float_atomics cl_khr_fp16").contains(&CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT));
    });
}

/// On Intel's runtime a wrong match would abort the process, and elsewhere it would fail the build.
#[test]
fn look_alike_extensions_get_the_fallback_assert() {
    mocked(|mock, truth| {
        let name = Library::Assert.extension();
        let others: Vec<_> = truth.extensions.iter().filter(|extension| *extension != name).collect();
        let (upper, cut) = (name.to_uppercase(), &name[..name.len() - 1]);
        let list =
            format!("{name}_v2 x{name} {} {upper} {cut} {name},x pi_ext_intel_devicelib_assert", others.join(" "));
        mock.lock().unwrap().texts.insert(CL_DEVICE_EXTENSIONS, CString::new(list).unwrap());
        let queue = Queue::on(&first_device().unwrap()).unwrap();
        let values = Buffer::from(vec![1u32, 0]);
        let error = queue.parallel_for(2, kernel!(|i| assert!(values[i] > 0))).unwrap().wait().unwrap_err();
        assert_eq!(error.failure().unwrap().global_id, [1, 0, 0]);
    });
}

#[test]
fn a_device_that_makes_no_context_leads_to_the_next() {
    mocked(|mock, _| {
        mock.lock().unwrap().refuses_contexts = true;
        assert_falls_back("clCreateContext failed: CL_DEVICE_NOT_AVAILABLE");
    });
}

#[test]
fn no_platform_leads_to_the_host() {
    let empty = tempfile::tempdir().unwrap();
    let environment = [("OCL_ICD_VENDORS", empty.path().as_os_str()), (NO_LEVEL_ZERO.0, NO_LEVEL_ZERO.1.as_ref())];
    child::run("no platform", &environment, || assert_falls_back("Install"));
}

#[test]
#[cfg(target_os = "linux")]
fn no_loader_leads_to_the_host() {
    // The dynamic linker stops at the first file of a name, so empty files hide the system's loaders.
    let folder = tempfile::tempdir().unwrap();
    for loader in ["libOpenCL.so.1", "libze_loader.so.1"] {
        std::fs::write(folder.path().join(loader), "").unwrap();
    }
    child::run("no loader", &[("LD_LIBRARY_PATH", OsStr::new(folder.path()))], || {
        assert_falls_back("Install an OpenCL loader");
        let error = Queue::builder().filter("level_zero".parse().unwrap()).build().err().unwrap();
        assert!(error.to_string().contains("libze1"), "{error}");
    });
}
