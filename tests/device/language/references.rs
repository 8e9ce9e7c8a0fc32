//! References to references, and the coercions that remove them.
#![allow(clippy::needless_borrow, clippy::borrow_deref_ref, clippy::mut_mut, reason = "the forms are under test")]

use falx::prelude::*;

#[device]
fn copy_of<T: Copy>(value: &T) -> T {
    *value
}

#[device]
fn retarget<'a>(cursor: &mut &'a u32, to: &&'a u32) {
    *cursor = *to;
}

#[device]
fn advance(rest: &mut &[u32]) -> u32 {
    let first = rest[0];
    *rest = &rest[1..];
    first
}

#[device]
struct Holder<'a> {
    target: &'a mut u32,
}

#[test]
fn assigning_a_reference_leaves_its_old_target_alone() {
    agrees!(3, |i| {
        let (mut a, b) = (1, i as u32 + 10);
        a += 1;
        let (mut cursor, other) = (&a, &b);
        retarget(&mut cursor, &other);
        let mut rest: &[u32] = &[a, b, 7];
        (a, *cursor, advance(&mut rest), advance(&mut rest), rest.len())
    });
}

#[test]
fn a_copy_through_a_coerced_reference_does_not_follow_later_changes() {
    agrees!(3, |i| {
        let (mut a, mut b) = (i as u32, 50);
        let copy = match &Some(&a) {
            Some(twice) => copy_of::<u32>(twice),
            None => 0,
        };
        let mut once = &mut a;
        let holder = Holder { target: &mut once };
        let before = *holder.target;
        *holder.target += 5;
        std::mem::swap::<u32>(&mut b, &mut once);
        (copy, before, std::mem::take(&mut a), a, b)
    });
}

#[test]
fn references_themselves_can_be_swapped_and_temporaries_changed() {
    agrees!(3, |i| {
        let (mut a, mut b) = ([i; 3], [7; 3]);
        let (mut front, mut back) = (&mut a, &mut b);
        for k in 0..=i {
            back[k] = front[k] + 1;
            std::mem::swap(&mut front, &mut back);
        }
        let (ref mut sum, step) = (a[0], 2);
        *sum += step;
        (a, b, *sum)
    });
}

#[device]
trait Overwrite {
    fn overwrite(&mut self, with: Self);
}

#[device]
impl<T: Copy> Overwrite for T {
    fn overwrite(&mut self, with: T) {
        *self = with;
    }
}

#[device]
fn second<T: Copy>(mut first: T, second: T) -> T {
    first.overwrite(second);
    first
}

#[test]
fn a_type_parameter_can_be_a_reference() {
    agrees!(3, |i| {
        let mut a = i;
        a += 1;
        (*second(&a, &9), second(a, 7), a)
    });
}
