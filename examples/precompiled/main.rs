//! An OpenCL C kernel with an assert and math calls, compiled once to SPIR-V and run on any driver:
//! `cargo run --release --example precompiled`.
//!
//! `options.spv` comes from `falx compile options.cl -o options.spv`, run in this folder.

use falx::ModuleKernel;
use falx::prelude::*;

fn load() -> falx::Result<ModuleKernel> {
    Module::from_spirv(include_bytes!("options.spv"))?.kernel("call_price")
}

fn prices(queue: &Queue, call_price: &ModuleKernel, spots: &[f32]) -> falx::Result<Vec<f32>> {
    let (spots, mut prices) = (Buffer::from(spots), Buffer::<f32>::zeroed(spots.len())?);
    let (strike, years, rate, volatility) = (100.0f32, 1.0f32, 0.05f32, 0.2f32);
    // SAFETY: the kernel reads `spots` and writes `prices` at its global id only, and the range is their length.
    unsafe { queue.launch(call_price, spots.len(), (&spots, &mut prices, strike, years, rate, volatility)) }?;
    prices.to_vec()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (queue, call_price) = (Queue::new()?, load()?);
    if queue.device().is_host() {
        return Err("a precompiled kernel needs an OpenCL or Level Zero driver; see docs/drivers.md".into());
    }
    println!("On {}:", queue.device());
    let spots = [80.0, 90.0, 100.0, 110.0, 120.0];
    for (spot, price) in spots.iter().zip(prices(&queue, &call_price, &spots)?) {
        println!("  at {spot:3}, the right to buy for 100 in a year is worth {price:7.4}");
    }
    call_price.libraries(&queue)?.decisions().iter().for_each(|decision| println!("{decision}"));

    // The fallback makes a failed assert an `Err`, even where the driver's own would end the process.
    let careful = Queue::builder().devicelib("assert=fallback".parse()?).build()?;
    let error = prices(&careful, &call_price, &[100.0, -1.0]).err().ok_or("the assert did not fail")?;
    println!("A negative price gives: {error}");
    Ok(())
}

#[test]
fn the_price_is_the_known_one_and_the_assert_names_its_line_of_the_source() {
    let line = 1 + include_str!("options.cl").lines().position(|line| line.contains("assert(")).unwrap();
    falx::testing::each_device_with(
        |builder| builder.devicelib("assert=fallback".parse().unwrap()),
        |queue| {
            if queue.device().is_host() {
                return falx::testing::skip(queue, "the host runs only Rust kernels");
            }
            let call_price = load()?;
            assert!((prices(queue, &call_price, &[100.0])?[0] - 10.4506).abs() < 1e-3);
            let error = prices(queue, &call_price, &[100.0, -1.0]).unwrap_err().to_string();
            assert!(error.starts_with(&format!("options.cl:{line}: call_price: global id: [1,0,0]")), "{error}");
            Ok(())
        },
    );
}
