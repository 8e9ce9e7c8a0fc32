//! Listing and choosing devices, users' plugins, and native handles.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use falx::plugin::{self, Context, ErrorKind, Plugin, Uuid};
use falx::prelude::*;
use falx::testing::{devices, each_device};
use falx::{DeviceFacts, DeviceFilter, DeviceKind, Discovery, Error};

use crate::child;

/// Lists one GPU that cannot be opened.
#[derive(Clone)]
struct Broken {
    name: &'static str,
    facts: DeviceFacts,
    loads: &'static AtomicUsize,
}

impl Broken {
    fn register(name: &'static str) -> Self {
        let facts = DeviceFacts {
            name: "Brick".into(),
            kind: DeviceKind::Gpu,
            uuid: Some(Uuid([7; 16])),
            ..Default::default()
        };
        let broken = Self { name, facts, loads: Box::leak(Box::default()) };
        falx::register_plugin(broken.clone()).unwrap();
        broken
    }
}

impl Plugin for Broken {
    fn name(&self) -> &'static str {
        self.name
    }

    fn devices(&self) -> plugin::Result<Vec<plugin::Result<Box<dyn plugin::Device>>>> {
        self.loads.fetch_add(1, SeqCst);
        Ok(vec![Ok(Box::new(self.clone()))])
    }
}

impl plugin::Device for Broken {
    fn facts(&self) -> &DeviceFacts {
        &self.facts
    }

    fn open(&self) -> plugin::Result<Box<dyn Context>> {
        Err(plugin::Error::new(ErrorKind::Other, "brickOpen", "BRICK_IS_A_BRICK"))
    }
}

#[test]
fn plugins_are_loaded_once_and_only_if_admitted() {
    child::run("plugins", &[], || {
        let (first, second) = (Broken::register("first"), Broken::register("second"));
        assert!(falx::register_plugin(first.clone()).is_err());
        let (filter, start) = ("first:gpu".parse().unwrap(), Barrier::new(16));
        let list = || (start.wait(), Discovery::new(filter).devices).1;
        let lists =
            std::thread::scope(|scope| [(); 16].map(|()| scope.spawn(list)).map(|thread| thread.join().unwrap()));
        assert!(lists.iter().all(|devices| devices.len() == 1 && *devices == lists[0]));
        assert_eq!((first.loads.load(SeqCst), second.loads.load(SeqCst)), (1, 0));

        let all = Discovery::new(DeviceFilter::default());
        let bricks =
            |devices: &[Device]| devices.iter().filter(|d| d.name() == "Brick").map(Device::plugin).collect::<Vec<_>>();
        assert_eq!((bricks(&all.devices), bricks(&all.distinct())), (vec!["first", "second"], vec!["first"]));

        assert_ne!(Queue::new().unwrap().device().name(), "Brick");
        let message = Queue::builder().filter(filter).build().unwrap_err().to_string();
        assert!(message.contains("`first:gpu`") && message.contains("brickOpen failed: BRICK_IS_A_BRICK"), "{message}");
    });
}

#[test]
fn the_host_is_chosen_when_there_is_no_driver() {
    let nothing = tempfile::tempdir().unwrap();
    let empty = "".as_ref();
    let environment = [
        ("OCL_ICD_VENDORS", nothing.path().as_os_str()),
        ("OCL_ICD_FILENAMES", empty),
        ("ZE_ENABLE_ALT_DRIVERS", empty),
    ];
    child::run("no driver", &environment, || {
        let Discovery { devices, skipped, .. } = Discovery::new(DeviceFilter::default());
        if devices.len() > 1 {
            return child::skip("this loader finds drivers that cannot be hidden");
        }
        assert!(Queue::new().unwrap().device().is_host());
        assert!(skipped.iter().any(|skipped| skipped.plugin == "opencl" && skipped.to_string().contains("Install")));
    });
}

#[test]
fn a_variable_that_cannot_be_used_is_an_error_that_says_why() {
    for (name, value, says) in [
        ("FALX_DEVICE", "cuda", "`host`, `level_zero`, `opencl`"),
        ("FALX_DEVICE", "host:gpu", "no usable device matches `host:gpu`"),
        ("FALX_DEVICELIB", "assert=maybe", "fallback"),
        ("FALX_OPTIMIZE", "2", "`on` and `off`"),
    ] {
        child::run(value, &[(name, value.as_ref())], || {
            let message = Queue::new().unwrap_err().to_string();
            assert!(message.contains(says), "{message}");
        });
    }
}

#[test]
fn a_score_chooses_among_the_admitted_devices() {
    let worst = devices().pop().unwrap();
    let wanted = worst.clone();
    assert_eq!(
        *Queue::builder().score(move |device| Some((*device == wanted).into())).build().unwrap().device(),
        worst
    );
    assert!(matches!(Queue::builder().score(|_| None).build(), Err(Error::NoDevice { .. })));
}

#[test]
fn native_handles_exist_on_a_drivers_device() {
    each_device(|queue| {
        let mut buffer = Buffer::from([1u8, 2]);
        if queue.device().is_host() {
            assert!(matches!((queue.native(), buffer.native(queue)), (Err(Error::Unsupported { .. }), Err(_))));
        } else {
            let native = queue.native()?;
            assert!(
                [native.queue, native.context.context, buffer.native(queue)?].iter().all(|handle| !handle.0.is_null())
            );
        }
        assert_eq!(buffer.to_vec()?, [1, 2]);
        Ok(())
    });
}
