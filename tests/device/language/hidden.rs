//! Where Rust would run unmarked code that no type shows, a kernel is refused.
#![allow(clippy::clone_on_copy, clippy::non_canonical_clone_impl, reason = "the forms are under test")]

use falx::prelude::*;
use falx::testing::each_device;

/// Asserts that each body is refused with these words.
macro_rules! refused {
    ($($words:literal: |$i:ident| $body:expr;)*) => {
        each_device(|queue| {
            let mut out = Buffer::<u32>::zeroed(1)?;
            $(
                let error = queue.parallel_for(1, kernel!(|$i| out[$i] = $body)).unwrap_err().to_string();
                assert!(error.contains($words) && error.contains("hidden.rs:"), "{error}");
            )*
            Ok(())
        })
    };
}

#[derive(Clone, Copy, PartialEq, DeviceCopy)]
struct Square<T>(T);

#[device]
trait Area: Sized {
    fn area(self) -> u32;

    fn sides(self) -> u32 {
        0
    }
}

#[device]
impl Area for Square<u32> {
    fn area(self) -> u32 {
        1
    }
}

impl<T: Copy> Square<T> {
    fn area(self) -> u32 {
        2
    }

    fn sides(self) -> u32 {
        4
    }

    fn eq(&self, _: &Self) -> bool {
        false
    }
}

#[device]
fn area_of(shape: impl Area) -> u32 {
    shape.area()
}

#[test]
fn an_unmarked_inherent_method_hides_a_traits() {
    refused! {
        "`area` in an impl that is not marked": |i| Square(1u32).area();
        "`sides` in an impl that is not marked": |i| Square(1u32).sides();
        "`eq` in an impl that is not marked": |i| Square(1u32).eq(&Square(1)).into();
    }
    agrees!(2, |i| (Area::area(Square(1)), area_of(Square(1)), Square(i) == Square(1)));
}

trait Lattice {
    fn max(self, other: Self) -> Self;
}

impl Lattice for [f32; 2] {
    fn max(self, other: Self) -> Self {
        [self[0].max(other[0]), self[1].max(other[1])]
    }
}

trait Modular {
    fn rem(self, other: Self) -> Self;
}

impl Modular for u32 {
    fn rem(self, other: Self) -> Self {
        (self + 7) % other
    }
}

#[test]
fn an_unmarked_traits_method_is_not_taken_for_that_of_ord_or_rem() {
    refused! {
        "floats have no `Ord`": |i| [1.0, 5.0].max([2f32, 0.0])[1] as u32;
        "`rem` in an impl that is not marked": |i| 5u32.rem(4);
    }
}

#[derive(Copy, DeviceCopy)]
struct Unmarked(u32);

impl Clone for Unmarked {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Copy, DeviceCopy)]
struct Marked(u32);

#[device]
impl Clone for Marked {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[test]
#[allow(clippy::iter_overeager_cloned, clippy::cloned_instead_of_copied)]
fn a_written_clone_is_called_or_refused() {
    refused! {
        "`Clone` of `Unmarked`": |i| Unmarked(1).clone().0;
        "`Clone` of `Marked`": |i| Square([Some(Marked(1)); 9]).clone().0[0].unwrap().0;
        "`Clone` of `Marked`": |i| [Marked(1)].iter().cloned().map(|each| each.0).sum();
        "`Clone` of `Marked`": |i| [Marked(1)].first().cloned().unwrap().0;
    }
    agrees!(2, |i| (
        Marked(i as u32).clone().0,
        Square([Some(i); 9]).clone().0[3].unwrap(),
        [i; 3].iter().cloned().sum::<usize>()
    ));
}
