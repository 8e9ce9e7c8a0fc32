//! Rust as it is commonly written.
#![allow(clippy::unnecessary_fold, clippy::map_identity, reason = "the forms are under test")]

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Neg, Range};

use falx::devicelib::{Choice, Library, Mode};
use falx::prelude::*;
use falx::testing::{each_device, each_device_with};

type Real = f32;

const STEPS: &[(i32, Real)] = &[(1, 2.0), (3, 4.0)];
const MIDDLE: Range<usize> = 1..3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Id<T>(u32, PhantomData<T>);

#[device]
trait Monoid {
    type Value: Copy;
    const IDENTITY: Self::Value;
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
}

struct Xor;

#[device]
impl Monoid for Xor {
    type Value = usize;
    const IDENTITY: usize = 0;

    fn combine(a: usize, b: usize) -> usize {
        a ^ b
    }
}

#[device]
fn combined<M: Monoid>(values: impl IntoIterator<Item = M::Value>) -> M::Value {
    let mut all = M::IDENTITY;
    for value in values {
        all = M::combine(all, value);
    }
    all
}

#[device]
fn evens(below: usize) -> impl Iterator<Item = usize> {
    (0..below).filter(|x| x % 2 == 0)
}

#[device]
fn peak<T: falx::Float>(values: &[T]) -> T {
    values.iter().copied().map(T::abs).fold(T::ZERO, T::max)
}

#[test]
fn aliases_constants_and_paths() {
    agrees!(5, |i| {
        let real = Real::from_bits(0x3f80_0000 + i as u32) + Real::abs(-STEPS[i % 2].1) + peak(&[1.5, -(i as Real)]);
        let id = Ord::max(Id::<u8>(i as u32, PhantomData), Id(2, PhantomData));
        let order = match i.cmp(&2).then(Ordering::Less) {
            Ordering::Less => -7,
            other => other as i32,
        };
        (
            real,
            MIDDLE.contains(&i),
            id,
            order.add(2).mul(3).neg(),
            combined::<Xor>(evens(2 * i)) + combined::<Xor>([i, 9]),
        )
    });
}

#[test]
fn iterators_with_state() {
    agrees!(5, |i| {
        let running = (0..=i).scan(1, |sum, x| {
            *sum += x;
            (*sum < 9).then_some(*sum)
        });
        let (mut first, mut ring) = (i.checked_sub(3), [1, 2, 3, 4, 5]);
        *first.get_or_insert(7) += 1;
        ring.rotate_left(i);
        ring[1..].rotate_right(1);
        let dot: usize = std::iter::zip([1, 2], &ring).map(|(a, b)| a * b).chain(std::iter::once(i)).sum();
        (
            running.fold(0, |all, x| all * 10 + x),
            (0..9).map_while(|x| i.checked_sub(x)).count(),
            first.unwrap(),
            ring,
            dot,
        )
    });
}

#[test]
fn types_that_are_settled_after_the_kernel() {
    each_device(|queue| {
        let (values, mut out) = (Buffer::zeroed(2)?, Buffer::zeroed(2)?);
        queue.parallel_for(
            2,
            kernel!(|i| {
                let value = values[i];
                out[i] = value != 7;
            }),
        )?;
        assert_eq!((values.to_vec()?, out.to_vec()?), (vec![0u32; 2], vec![true; 2]));
        Ok(())
    });
}

#[test]
fn a_message_holds_the_start_of_a_slice() {
    let recoverable = Choice::default().with(Library::Assert, Mode::Fallback);
    each_device_with(
        |builder| builder.devicelib(recoverable),
        |queue| {
            let data: Buffer<u8> = (0..20).collect();
            for (len, long) in [(3, "[0, 1, 2]"), (9, "[0, 1, 2, 3, 4, 5, 6, 7, ..]")] {
                let error =
                    queue.parallel_for(1, kernel!(|i| assert_eq!(data[..len], [i as u8, 5][..])))?.wait().unwrap_err();
                // Compiled code runs Rust's own formatting, which leaves nothing out.
                let is_compiled =
                    queue.device().is_host() && queue.settings().host_engine != falx::HostEngine::Lockstep;
                let left = if is_compiled { &format!("{:?}", &data.read()?[..len]) } else { long };
                assert!(error.to_string().ends_with(&format!("left: {left}\n right: [0, 5]")), "{error}");
            }
            Ok(())
        },
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Cents(u32);

#[device]
impl std::ops::Add for Cents {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[test]
fn bytes_as_text_and_functions_by_their_paths() {
    use std::iter::{repeat, successors};
    use std::ops::Add;
    type Real = f32;

    agrees!(256, |i| {
        let (byte, word, mut first) = (i as u8, [b'a', i as u8, b'z'], None);
        let letters = [byte.is_ascii_alphabetic(), byte.is_ascii_uppercase(), byte.is_ascii_lowercase()];
        let others =
            [byte.is_ascii_digit(), byte.is_ascii_hexdigit(), byte.is_ascii_alphanumeric(), byte.is_ascii_whitespace()];
        let halvings = successors(Some(byte), |&n| (n > 1).then_some(n / 2));
        (
            (letters, others, byte.to_ascii_uppercase(), byte.to_ascii_lowercase()),
            [word.starts_with(b"ab"), word.ends_with(b"yz"), word[..i % 4].ends_with(b"ab")],
            halvings.zip(repeat(3)).map(|(n, by)| Cents(u32::from(n) * by)).fold(Cents(0), Cents::add).max(Cents(40)),
            (
                falx::Float::floor(Real::from_bits(0x4000_0000 + (i as u32) * 0x2_0000)),
                *first.get_or_insert_with(|| i.pow(2)),
            ),
        )
    });
}
