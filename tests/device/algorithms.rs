//! Scan, select, sort, arg-min and arg-max agree with std.

use std::cmp::Ordering;
use std::fmt::Debug;

use falx::plugin::SubGroupKind;
use falx::prelude::*;
use falx::testing::{each_device, skip};
use falx::{Error, FailureKind, SortKey, f16, map_words};
use fastrand::Rng;

/// Empty, tiny, around the sizes of words, blocks and tiles, and a prime that needs many of each.
fn lengths(queue: &Queue) -> Vec<usize> {
    // A simulator takes microseconds for each instruction.
    let is_simulated = queue.device().facts().driver == falx::Driver::Oclgrind;
    let mut rng = Rng::with_seed(9);
    let all = [200_003, 0, 1, 2, 63, 64, 257, 1009, 11_520, 12_289, 32_768, 32_769].into_iter();
    let all = all.chain((0..3).map(|_| rng.usize(..100_000)));
    all.filter(|&len| !is_simulated || len < 2000).collect()
}

/// Uniform, nearly sorted or few-valued, by turns.
fn words(len: usize) -> Vec<u64> {
    let mut rng = Rng::with_seed(len as u64);
    let few = [0, u64::MAX, rng.u64(..), rng.u64(..)];
    let word = |i| match len % 3 {
        1 if rng.u8(..) > 4 => i as u64,
        0 => few[rng.usize(..few.len())],
        _ => rng.u64(..),
    };
    (0..len).map(word).collect()
}

#[track_caller]
fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
        panic!("element {i} of {} is {:?}, not {:?}", found.len(), found[i], expected[i]);
    }
}

/// Has no zero, and could be torn.
#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[repr(u8)]
enum Step {
    Add(u32) = 1,
    Set(u64),
}

#[device]
impl Step {
    fn of(word: u64) -> Self {
        if word.is_multiple_of(5003) { Self::Set(word) } else { Self::Add(word as u32) }
    }

    /// Associative, but not commutative.
    fn and_next(self, next: Self) -> Self {
        match (self, next) {
            (Self::Add(a), Self::Add(b)) => Self::Add(a.wrapping_add(b)),
            (Self::Set(a), Self::Add(b)) => Self::Set(a >> 32 << 32 | u64::from((a as u32).wrapping_add(b))),
            (_, Self::Set(_)) => next,
        }
    }
}

#[test]
fn scans_keep_the_order() {
    each_device(|queue| {
        let and_next = kernel!(|a: Step, b: Step| a.and_next(b));
        for len in lengths(queue) {
            let steps: Vec<_> = words(len).into_iter().map(Step::of).collect();
            let mut expected = vec![Step::Add(0)];
            steps.iter().enumerate().for_each(|(i, &step)| expected.push(expected[i].and_next(step)));
            let (input, mut output) = (Buffer::from(&*steps), Buffer::from(steps));
            queue.inclusive_scan(&input, &mut output, Fold::new(Step::Add(0), &and_next))?;
            assert_same(&output.read()?, &expected[1..]);
            queue.exclusive_scan(&input, &mut output, Fold::new(Step::Add(0), &and_next))?;
            assert_same(&output.read()?, &expected[..len]);
        }
        Ok(())
    });
}

#[test]
fn bytes_are_scanned_and_selected() {
    each_device(|queue| {
        let bytes: Vec<_> = (0..20_011).map(|i| (i * 7 % 251) as u8).collect();
        let (input, mut output) = (Buffer::from(&*bytes), Buffer::from(&*bytes));
        let mut sums = bytes.clone();
        (1..sums.len()).for_each(|i| sums[i] = sums[i].wrapping_add(sums[i - 1]));
        queue.inclusive_scan(&input, &mut output, Fold::new(0, kernel!(|a: u8, b: u8| a.wrapping_add(b))))?;
        assert_same(&output.read()?, &sums);
        let count = queue.select(&input, &mut output, kernel!(|x: u8| x > 99))?.get()?;
        assert_same(&output.read()?[..count], &bytes.into_iter().filter(|&x| x > 99).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_failed_operation_hangs_nothing() {
    each_device(|queue| {
        let len = lengths(queue).into_iter().max().unwrap();
        let (input, mut output) = (Buffer::from_iter((0..len).map(|i| u32::from(i == len / 3))), Buffer::zeroed(len)?);
        let refuse_ones = kernel!(|a: u32, b: u32| if b == 1 { panic!("met a one") } else { a | b });
        queue.inclusive_scan(&input, &mut output, Fold::new(0, refuse_ones))?;
        let Err(Error::Kernel(failure)) = output.to_vec() else { panic!("the scan did not fail") };
        assert_eq!((failure.kind, failure.message.as_str()), (FailureKind::Panic, "met a one"));
        Ok(())
    });
}

#[test]
fn select_keeps_the_order_and_the_rest() {
    each_device(|queue| {
        for (len, below) in lengths(queue).into_iter().zip([1 << 31, 0, u32::MAX, 1 << 24].into_iter().cycle()) {
            let steps: Vec<_> = words(len).into_iter().map(Step::of).collect();
            let (input, mut output) = (Buffer::from(&*steps), Buffer::from(vec![Step::Set(7); len]));
            let count = queue.select(&input, &mut output, kernel!(|step| matches!(step, Step::Add(x) if x < below)))?;
            let mut expected = steps;
            expected.retain(|step| matches!(*step, Step::Add(x) if x < below));
            assert_eq!(count.get()?, expected.len());
            expected.resize(len, Step::Set(7));
            assert_same(&output.read()?, &expected);
        }
        Ok(())
    });
}

/// Makes a key from a word, and compares two so that all floats are told apart.
type Keys<K> = (fn(u64) -> K, fn(&K, &K) -> Ordering);

fn sorts<K: SortKey, V: DeviceCopy + Debug + PartialEq>(
    queue: &Queue,
    lengths: &[usize],
    (key, order): Keys<K>,
    value: Option<fn(u64) -> V>,
) -> falx::Result<()> {
    for &len in lengths {
        let mut expected: Vec<_> = words(len).into_iter().map(key).zip(0..).collect();
        let mut keys = expected.iter().map(|pair| pair.0).collect();
        expected.sort_by(|a, b| order(&a.0, &b.0));
        if let Some(value) = value {
            let mut values = (0..len as u64).map(value).collect();
            queue.sort_by_key(&mut keys, &mut values)?;
            assert_same(&values.read()?, &Vec::from_iter(expected.iter().map(|pair| value(pair.1))));
        } else {
            queue.sort(&mut keys)?;
        }
        let wrong = keys.read()?.iter().zip(&expected).position(|(key, pair)| order(key, &pair.0).is_ne());
        assert_eq!(wrong, None, "among {len} of {}", std::any::type_name::<K>());
    }
    Ok(())
}

const NO_VALUES: Option<fn(u64)> = None;

#[test]
fn floats_sort_in_total_order() {
    each_device(|queue| sorts(queue, &lengths(queue), (|word| f32::from_bits(word as u32), f32::total_cmp), NO_VALUES));
}

#[test]
fn sorting_by_key_is_stable() {
    each_device(|queue| sorts(queue, &lengths(queue), (|word| word as i8, i8::cmp), Some(Step::of)));
}

#[test]
fn every_key_type_sorts() {
    each_device(|queue| {
        let facts = queue.device().facts();
        let is_intel_cpu = facts.extensions.contains("cl_intel_vec_len_hint");
        if !(queue.device().is_host() || is_intel_cpu || facts.sub_groups == SubGroupKind::Warp) {
            return skip(queue, "each type costs two builds, so only one driver of each form takes them all");
        }
        macro_rules! types {
            ($($integer:ty)*; $($float:ty)*) => {
                $(sorts(queue, &[100_001, 300, 301], (|word| word as $integer, Ord::cmp), NO_VALUES)?;)*
                $(sorts(queue, &[100_001, 300], (|word| <$float>::from_bits(word as _), <$float>::total_cmp), NO_VALUES)?;)*
            };
        }
        types!(u8 u16 u32 u64 usize i16 i32 i64 isize; f16 f64);
        Ok(())
    });
}

#[test]
fn extremes_are_the_first_and_pass_over_nans() {
    each_device(|queue| {
        for len in lengths(queue) {
            let number = |word: u64| if word.is_multiple_of(3) { f32::NAN } else { f32::from(word as i8) };
            let numbers: Vec<_> = words(len).into_iter().map(number).collect();
            let candidates = || numbers.iter().copied().enumerate().filter(|(_, x)| !x.is_nan());
            let buffer = Buffer::from(&*numbers);
            let value = kernel!(|i: usize| buffer[i]);
            assert_eq!(queue.arg_min(len, &value)?.get()?, candidates().min_by(|a, b| a.1.total_cmp(&b.1)));
            assert_eq!(queue.arg_max(len, &value)?.get()?, candidates().min_by(|a, b| b.1.total_cmp(&a.1)));
        }
        Ok(())
    });
}

#[test]
fn unequal_lengths_are_refused() {
    each_device(|queue| {
        let (mut long, mut short) = (Buffer::from([2i8, 1]), Buffer::from([Step::Add(1)]));
        let refusal = queue.sort_by_key(&mut long, &mut short).unwrap_err().to_string();
        assert!(refusal.contains("the keys and the values must be of one length, but have 2 and 1"), "{refusal}");
        assert!(queue.inclusive_scan(&long, &mut Buffer::from([0]), Max).is_err());
        assert!(queue.select(&long, &mut Buffer::from([0]), kernel!(|x: i8| x > 0)).is_err());
        assert_eq!(long.to_vec()?, [2, 1]);
        Ok(())
    });
}

#[test]
fn ballots_and_words_are_as_on_the_host() {
    each_device(|queue| {
        let (mut steps, mut errors) = (Buffer::from([Step::Add(0); 48]), Buffer::<u64>::zeroed(48)?);
        let check = kernel!(|item: NdItem<1>| {
            let ([i], lanes) = (item.global_id(), item.sub_group());
            let expected = (0..lanes.size()).filter(|lane| (i - lanes.lane() + lane) % 3 == 1).map(|lane| 1 << lane);
            errors[i] = lanes.ballot(i % 3 == 1) ^ expected.sum::<u64>();
            steps[i] = map_words(Step::Add(7), |word: u32| word + i as u32 % 2);
        });
        queue.parallel_for(NdRange::new([48], [24]), check)?;
        assert_eq!(errors.to_vec()?, [0; 48]);
        assert_eq!(steps.to_vec()?, [Step::Add(7), Step::Set(1 << 32 | 1)].repeat(24));
        Ok(())
    });
}
