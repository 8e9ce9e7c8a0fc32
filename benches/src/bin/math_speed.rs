//! The time of each portable math function on the chosen device in both modes, over that of a baseline.
//!
//! The baseline is the C library on the host, and OpenCL C that calls the built-in function on a driver.

use std::error::Error;

use falx::prelude::*;
use falx::{Float, ModuleKernel, math};
use falx_benches::c_math::{erf, erfc, erfcf, erff};
use falx_benches::harness::{array, race, uniform};

/// Two arguments for each index, and room for the results.
struct Data<T: Float> {
    x: Buffer<T>,
    y: Buffer<T>,
    out: Buffer<T>,
}

impl<T: Float> Data<T> {
    fn new(n: usize) -> Self {
        let [x, y, out] = [1, 2, 3].map(|seed| array(n, |i| T::from_f64(0.01 + 4.0 * f64::from(uniform(i, seed)))));
        Self { x, y, out }
    }

    fn by_host(&mut self, function: impl Fn(T, T) -> T + Sync) -> falx::Result<()> {
        let (x, y, mut out) = (self.x.read()?, self.y.read()?, self.out.write()?);
        let share = out.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
        std::thread::scope(|scope| {
            for ((out, x), y) in out.chunks_mut(share).zip(x.chunks(share)).zip(y.chunks(share)) {
                scope.spawn(|| out.iter_mut().zip(&*x).zip(&*y).for_each(|((z, &x), &y)| *z = function(x, y)));
            }
        });
        Ok(())
    }

    fn by_driver(&mut self, queue: &Queue, kernel: &ModuleKernel) -> falx::Result<()> {
        // SAFETY: the kernel touches each buffer at its id, and all three have this length.
        unsafe { queue.launch(kernel, self.x.len(), (&self.x, &self.y, &mut self.out)) }?;
        queue.wait()
    }
}

/// OpenCL C that evaluates `call`.
fn direct<T>(call: &str) -> falx::Result<ModuleKernel> {
    let ty = if size_of::<T>() == 4 { "float" } else { "double" };
    let source = format!(
        "kernel void k(global const {ty} *restrict a, global const {ty} *restrict b, global {ty} *restrict out) {{
            size_t i = get_global_id(0); {ty} x = a[i], y = b[i]; out[i] = {call}; }}"
    );
    Module::from_source(&source, "").kernel("k")
}

macro_rules! table {
    ($ty:ty, $queues:expr, $x:ident $y:ident: $($call:literal => $kernel:expr $(, $host:expr)?;)*) => {{
        let ([default, portable], is_gpu) = ($queues, $queues[0].device().facts().kind == falx::DeviceKind::Gpu);
        let n = if is_gpu { 1 << 25 } else { 1 << 21 };
        let mut data = Data::<$ty>::new(n);
        println!("\n{:14}{:>12}{:>10}{:>10}", stringify!($ty), "baseline ns", "default", "portable");
        $(if std::env::args().len() == 1 || std::env::args().any(|name| $call.split('(').next() == Some(&name)) {
            let direct = direct::<$ty>($call)?;
            let [baseline, usual, own] = race(|rival| match [None, Some(default), Some(portable)][rival] {
                None if default.device().is_host() => data.by_host(|$x, $y| { let _ = $y; table!(@ $($host,)? $kernel) }),
                None => data.by_driver(default, &direct),
                Some(queue) => {
                    let Data { x, y, out } = &mut data;
                    queue.parallel_for(n, kernel!(|i| {
                        let ($x, $y) = (x[i], y[i]);
                        let _ = $y;
                        out[i] = $kernel;
                    }))?;
                    queue.wait()
                }
            })?;
            println!("{:14}{:12.4}{:10.2}{:10.2}", $call, baseline * 1e6 / n as f64, usual / baseline, own / baseline);
        })*
    }};
    (@ $first:expr $(, $other:expr)?) => { $first };
}

macro_rules! functions {
    ($ty:ty, $queues:expr, $erf:path, $erfc:path) => {
        table! { $ty, $queues, a b:
            "exp(x)" => a.exp();
            "exp2(x)" => a.exp2();
            "expm1(x)" => a.exp_m1();
            "log(x)" => a.ln();
            "log2(x)" => a.log2();
            "log1p(x)" => a.ln_1p();
            "pow(x, y)" => a.powf(b);
            "sin(x)" => a.sin();
            "cos(x)" => a.cos();
            "tan(x)" => a.tan();
            "atan2(x, y)" => a.atan2(b);
            "tanh(x)" => a.tanh();
            "erf(x)" => math::erf(a), $erf(a);
            "erfc(x)" => math::erfc(a), $erfc(a);
        }
    };
}

/// The arguments, if there are any, name the functions to time.
fn main() -> Result<(), Box<dyn Error>> {
    let queues = &[Queue::new()?, Queue::builder().devicelib("math=portable".parse()?).build()?];
    println!("{}", queues[0].device());
    functions!(f32, queues, erff, erfcf);
    if queues[0].device().facts().f64.is_some() {
        functions!(f64, queues, erf, erfc);
    }
    Ok(())
}
