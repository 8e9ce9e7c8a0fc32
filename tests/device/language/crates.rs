//! Device code from another crate, and from inside functions.

use falx::devicelib::{Choice, Library, Mode};
use falx::prelude::*;
use falx::testing::{each_device, each_device_with};
use falx_user::windows::{Größe, prüfe};
use falx_user::{Field, Sphere, Vec3, polynomial};

#[test]
fn another_crates_functions_types_and_traits() {
    agrees!(4, |i| {
        let point = Vec3::new(3.0, 4.0, 0.0) * i as f32 + Vec3::default();
        let sums = (polynomial(&[1, 2, 3], i), falx_user::polynomial(&[0.5f32; 7], 2.0));
        (point, point == Vec3::ZERO, Sphere { radius: 6.0 }.contains(point), sums)
    });
}

#[test]
fn another_crates_kernels_take_what_is_declared_in_a_function() {
    #[derive(Clone, Copy, DeviceCopy)]
    struct Floor(f32);

    #[device]
    impl Field for Floor {
        fn distance(&self, Vec3([.., z]): Vec3<f32>) -> f32 {
            z - self.0
        }
    }

    #[device]
    fn lowered(point: Vec3<f32>) -> Vec3<f32> {
        point - Vec3::new(0.0, 0.0, 2.0)
    }

    each_device(|queue| {
        let mut points: Buffer<_> = (0..6).map(|z| Vec3::new(0.0, 0.0, z as f32)).collect();
        falx_user::apply(queue, &mut points, lowered)?;
        assert_eq!(falx_user::count_inside(queue, Floor(0.5), &points)?, 3);
        Ok(())
    });
}

#[test]
fn a_file_saved_on_windows_reports_as_any_other() {
    let recoverable = Choice::default().with(Library::Assert, Mode::Fallback);
    each_device_with(
        |builder| builder.devicelib(recoverable),
        |queue| {
            let launch = queue.parallel_for(4, kernel!(|i| _ = prüfe(Größe::Groß(i as u8))))?;
            let error = launch.wait().unwrap_err();
            let failure = error.failure().unwrap();
            assert!(failure.file.ends_with("saved on Windows é.rs") && failure.line == 25, "{error}");
            assert_eq!(failure.assertion.as_deref(), Some("größe < Größe::Groß(3)"));
            assert_eq!(failure.message, "zu\ngroß: Groß(3)");
            Ok(())
        },
    );
}
