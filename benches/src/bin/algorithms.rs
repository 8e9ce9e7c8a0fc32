//! Times scan, select and sort of `u32`s, and checks each result against its baseline on the host: a plain loop, or
//! rayon's stable sort. `cub/algorithms.cu` times CUB on the same inputs.
//!
//! Arguments choose among the algorithms, the inputs and the lengths: `algorithms sort uniform 1000000`. The argument
//! `huge` instead checks all three once on more than 2^31 bytes, which takes 7 GB.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use falx::prelude::*;
use falx_benches::harness::{array, hash};
use rayon::slice::ParallelSliceMut;

/// The times in ms of falx and of the baseline.
type Times = falx::Result<[f64; 2]>;
type Algorithm = fn(&Queue, &[u32]) -> Times;
type Input = fn(usize) -> u32;

const ALGORITHMS: [(&str, Algorithm); 4] =
    [("scan", scan), ("select", select), ("sort", sort), ("sort_by_key", sort_by_key)];
const INPUTS: [(&str, Input); 3] = [
    ("uniform", |i| hash(i, 1)),
    ("nearly_sorted", |i| if hash(i, 2).is_multiple_of(100) { hash(i, 1) } else { i as u32 }),
    ("few_valued", |i| hash(hash(i, 1) as usize % 16, 3)),
];
const LENGTHS: [usize; 3] = [10_000, 1_000_000, 100_000_000];

/// The median time in ms of `run` on `state`, which `reset` prepares. It runs for about half a second, 3 to 101 times,
/// after one run that does not count.
fn median<S>(
    state: &mut S,
    reset: impl Fn(&mut S) -> falx::Result<()>,
    run: impl Fn(&mut S) -> falx::Result<()>,
) -> falx::Result<f64> {
    let mut time = || {
        reset(state)?;
        let start = Instant::now();
        run(black_box(state)).map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    let (_, mut times) = (time()?, Vec::new());
    while times.len() < 3 || times.len() < 101 && times.iter().sum::<f64>() < 500.0 {
        times.push(time()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// As [`median`], for work on the host.
fn baseline<S>(state: &mut S, reset: impl Fn(&mut S), run: impl Fn(&mut S)) -> falx::Result<f64> {
    let infallible = |step: &dyn Fn(&mut S), state: &mut S| {
        step(state);
        Ok(())
    };
    median(state, |state| infallible(&reset, state), |state| infallible(&run, state))
}

fn scan(queue: &Queue, data: &[u32]) -> Times {
    let (input, mut output, mut expected) = (Buffer::from(data), Buffer::zeroed(data.len())?, vec![0; data.len()]);
    let add = kernel!(|a: u32, b: u32| a.wrapping_add(b));
    let run = |output: &mut _| queue.inclusive_scan(&input, output, Fold::new(0, &add))?.wait();
    let own = median(&mut output, |_| Ok(()), run)?;
    let plain_loop = |sums: &mut Vec<u32>| {
        let mut sum = 0u32;
        for (out, x) in sums.iter_mut().zip(data) {
            sum = sum.wrapping_add(*x);
            *out = sum;
        }
    };
    let theirs = baseline(&mut expected, |_| (), plain_loop)?;
    assert!(*output.read()? == expected, "the scan is wrong");
    Ok([own, theirs])
}

fn select(queue: &Queue, data: &[u32]) -> Times {
    let (input, mut output) = (Buffer::from(data), Buffer::zeroed(data.len())?);
    let run = |output: &mut _| queue.select(&input, output, kernel!(|x: u32| x & 1 == 1));
    let own = median(&mut output, |_| Ok(()), |output| run(output)?.event().wait())?;
    // With no branch, this is several times faster than `filter` on random keys.
    let plain_loop = |(kept, count): &mut (Vec<u32>, usize)| {
        *count = data.iter().fold(0, |next, &x| {
            kept[next] = x;
            next + (x & 1) as usize
        });
    };
    let mut expected = (vec![0; data.len()], 0);
    let theirs = baseline(&mut expected, |_| (), plain_loop)?;
    let count = run(&mut output)?.get()?;
    assert!(output.read()?[..count] == expected.0[..expected.1], "the selection is wrong");
    Ok([own, theirs])
}

fn sort(queue: &Queue, data: &[u32]) -> Times {
    let (input, mut keys, mut expected) = (Buffer::from(data), Buffer::zeroed(data.len())?, data.to_vec());
    let own = median(&mut keys, |keys| queue.copy(&input, keys)?.wait(), |keys| queue.sort(keys)?.wait())?;
    let theirs = baseline(&mut expected, |keys| keys.copy_from_slice(data), |keys| keys.par_sort())?;
    assert!(*keys.read()? == expected, "the sort is wrong");
    Ok([own, theirs])
}

fn sort_by_key(queue: &Queue, data: &[u32]) -> Times {
    let (input, mut pairs) = (Buffer::from(data), (Buffer::zeroed(data.len())?, Buffer::zeroed(data.len())?));
    let reset = |(keys, values): &mut (Buffer<u32>, Buffer<u32>)| {
        queue.parallel_for(data.len(), kernel!(|i| (keys[i], values[i]) = (input[i], i as u32)))?.wait()
    };
    let own = median(&mut pairs, reset, |(keys, values)| queue.sort_by_key(keys, values)?.wait())?;
    let (mut expected, reset) = (Vec::new(), |pairs: &mut Vec<_>| *pairs = data.iter().copied().zip(0..).collect());
    let theirs = baseline(&mut expected, reset, |pairs: &mut Vec<(u32, u32)>| pairs.par_sort_by_key(|pair| pair.0))?;
    let (keys, values) = (pairs.0.read()?, pairs.1.read()?);
    assert!(keys.iter().copied().zip(values.iter().copied()).eq(expected), "the sort by key is wrong");
    Ok([own, theirs])
}

/// Checks lengths, places and counts that do not fit 31 bits.
fn huge(queue: &Queue) -> falx::Result<()> {
    let (len, byte) = ((1 << 31) + 10_000_019, |i: usize| (hash(i, 1) >> 24) as u8);
    let (mut input, mut output) = (array(len, byte), Buffer::zeroed(len)?);

    queue.inclusive_scan(&input, &mut output, Fold::new(0, kernel!(|a: u8, b: u8| a.wrapping_add(b))))?;
    let sums = (0..len).scan(0u8, |sum, i| {
        *sum = sum.wrapping_add(byte(i));
        Some(*sum)
    });
    assert!(output.read()?.iter().copied().eq(sums), "the scan is wrong");

    let count = queue.select(&input, &mut output, kernel!(|x: u8| x != 0))?.get()?;
    assert!(count > 1 << 31, "too few are kept for this check");
    assert!(
        output.read()?[..count].iter().copied().eq((0..len).map(byte).filter(|&x| x != 0)),
        "the selection is wrong"
    );
    drop(output);

    let last = queue.arg_max(len, kernel!(|i| (i + 1 == len, input[i])))?.get()?;
    assert_eq!(last, Some((len - 1, (true, byte(len - 1)))));

    let mut counts = [0; 256];
    (0..len).for_each(|i| counts[usize::from(byte(i))] += 1);
    queue.sort(&mut input)?;
    let runs = (0..=u8::MAX).zip(counts);
    assert!(input.read()?.chunk_by(u8::eq).map(|run| (run[0], run.len())).eq(runs), "the sort is wrong");
    println!("scan, select, arg-max and sort are right for {len} elements");
    Ok(())
}

/// The choices that `args` names, or all if it names none.
fn chosen<T: Copy>(choices: &[(&'static str, T)], args: &[String]) -> Vec<(&'static str, T)> {
    let named: Vec<_> = choices.iter().copied().filter(|(name, _)| args.iter().any(|arg| arg == name)).collect();
    if named.is_empty() { choices.to_vec() } else { named }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (args, queue): (Vec<_>, _) = (std::env::args().skip(1).collect(), Queue::new()?);
    if args == ["huge"] {
        return Ok(huge(&queue)?);
    }
    let (algorithms, inputs) = (chosen(&ALGORITHMS, &args), chosen(&INPUTS, &args));
    let is_name = |arg: &str| algorithms.iter().any(|each| each.0 == arg) || inputs.iter().any(|each| each.0 == arg);
    let lengths = args.iter().filter(|arg| !is_name(arg));
    let lengths = lengths.map(|arg| arg.parse().map_err(|_| format!("`{arg}` is no algorithm, input or length")));
    let lengths = lengths.collect::<Result<Vec<usize>, _>>()?;
    println!("algorithm,input,length,ms,baseline ms,speed-up");
    for &len in if lengths.is_empty() { &LENGTHS[..] } else { &lengths } {
        for (input, element) in &inputs {
            let data: Vec<_> = (0..len).map(element).collect();
            for (algorithm, run) in &algorithms {
                let [own, theirs] = run(&queue, &data)?;
                println!("{algorithm},{input},{len},{own:.4},{theirs:.4},{:.2}", theirs / own);
            }
        }
    }
    Ok(())
}
