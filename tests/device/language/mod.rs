//! A kernel gives what rustc gives for the same source in a plain loop.
#![allow(
    clippy::manual_is_multiple_of,
    clippy::needless_late_init,
    clippy::or_then_unwrap,
    reason = "the forms are under test"
)]

/// Runs `body` for each index as a kernel on each device, and compares it with a plain loop.
macro_rules! agrees {
    ($n:expr, |$i:ident| $body:expr $(, except $driver:ident $reason:literal)?) => {{
        let expected: Vec<_> = (0..$n).map(|$i: usize| $body).collect();
        falx::testing::each_device(|queue| {
            $(if queue.device().facts().driver == falx::Driver::$driver {
                return falx::testing::skip(queue, $reason);
            })?
            let mut out = Buffer::from(vec![expected[$n - 1]; $n]);
            queue.parallel_for($n, kernel!(|$i| out[$i] = $body))?;
            for (index, (found, expected)) in out.to_vec()?.iter().zip(&expected).enumerate() {
                // As text, a NaN equals itself and the two zeros differ.
                assert_eq!(format!("{found:?}"), format!("{expected:?}"), "at index {index}");
            }
            Ok(())
        });
    }};
}

mod captures;
mod control;
mod crates;
mod data;
mod drivers;
mod functions;
mod hidden;
mod idioms;
mod iterators;
mod numbers;
mod references;
mod resolution;
