//! The cost of an OpenCL C `assert` that holds, on a triad: its time on each path that the chosen device has, over that
//! of the same source with `NDEBUG`. The argument is the number of elements.

use std::error::Error;

use falx::prelude::*;
use falx_benches::harness::{array, race, uniform};

/// `triad.cl` with and without `NDEBUG`.
const TRIADS: Option<[&[u8]; 2]> = include!(concat!(env!("OUT_DIR"), "/triads.rs"));

fn main() -> Result<(), Box<dyn Error>> {
    let [plain, asserting] = TRIADS.ok_or("this was built without clang and llvm-spirv")?;
    let n = std::env::args().nth(1).map_or(Ok(1 << 25), |text| text.parse())?;
    let [mut a, b, c] = [1, 2, 3].map(|seed| array(n, |i| uniform(i, seed)));
    let device = Queue::new()?.device().clone();
    println!("{device}\n{:10}{:>12}{:>12}{:>8}", "path", "NDEBUG ms", "assert ms", "ratio");
    let has_native = device.facts().extensions.iter().any(|name| name == "cl_intel_devicelib_assert");
    for path in ["native", "fallback"].into_iter().skip(usize::from(!has_native)) {
        let queue = Queue::builder().devicelib(format!("assert={path}").parse()?).build()?;
        let kernels = [Module::from_spirv(plain)?.kernel("triad")?, Module::from_spirv(asserting)?.kernel("triad")?];
        let [without, with] = race(|rival| {
            // SAFETY: the kernel touches each buffer at its id, and all three have this length.
            unsafe { queue.launch(&kernels[rival], n, (&mut a, &b, &c, 3.0f32)) }?;
            queue.wait()
        })?;
        println!("{path:10}{without:12.4}{with:12.4}{:8.2}", with / without);
    }
    Ok(())
}
