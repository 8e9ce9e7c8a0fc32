//! The fixed core of the public API. These functions must compile and pass as they are.

use falx::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

#[device]
impl Point {
    fn length(self) -> f32 {
        (self.x * self.x + self.y * self.y).sqrt()
    }
}

#[device]
fn first_above<T: DeviceCopy + PartialOrd>(values: &[T], limit: T) -> Option<usize> {
    for (k, value) in values.iter().enumerate() {
        if *value > limit {
            return Some(k);
        }
    }
    None
}

fn buffer<T: DeviceCopy>(n: usize, element: impl Fn(usize) -> T) -> Buffer<T> {
    Buffer::from((0..n).map(element).collect::<Vec<_>>())
}

/// A kernel is a closure. What it captures are its arguments; what it assigns to, it borrows mutably.
fn ranges(queue: &Queue) -> falx::Result<()> {
    let n = 1009;
    let a = buffer(n, |i| i as f32);
    let mut b = Buffer::<f32>::zeroed(n)?;
    let scale = 2.0;
    queue.parallel_for(n, kernel!(|i| {
        assert!(a[i] >= 0.0, "negative input {}", a[i]);
        b[i] = scale * a[i] + 1.0;
    }))?;
    assert_eq!(b.to_vec()?[10], 21.0); // Reading waits for the kernel; no other call is needed.

    let (h, w) = (3, 5);
    let mut grid = Buffer::<u32>::zeroed(h * w)?;
    let event = queue.parallel_for([h, w], kernel!(|[y, x]| grid[y * w + x] = (10 * y + x) as u32))?;
    event.wait()?;
    assert_eq!(grid.read()?[7], 12); // A guard that derefs to a slice.
    Ok(())
}

/// A kernel's failure is an `Err` that names the line and the work-item, and the queue goes on working.
fn failure(queue: &Queue) -> falx::Result<()> {
    let a = Buffer::from(vec![1u32; 4]);
    let mut b = Buffer::<u32>::zeroed(4)?;
    let outcome = queue.parallel_for(4, kernel!(|i| b[i] = a[i + 1])).and_then(|event| event.wait());
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("index out of bounds: the len is 4 but the index is 4"));
    assert!(message.contains("global id: [3,0,0]") && message.contains(file!()));
    assert!(b.to_vec().is_err()); // Half-written results are never handed out as good ones.
    Ok(())
}

fn device_functions(queue: &Queue) -> falx::Result<()> {
    let points = Buffer::from(vec![Point { x: 3.0, y: 4.0 }, Point { x: 0.0, y: 9.0 }]);
    let limits = Buffer::from(vec![1.0f32, 6.0]);
    let mut found = Buffer::<i32>::zeroed(2)?;
    queue.parallel_for(2, kernel!(|i| {
        found[i] = match first_above(&limits, points[i].length()) {
            Some(k) => k as i32,
            None => -1,
        };
    }))?;
    assert_eq!(found.to_vec()?, [1, -1]);
    Ok(())
}

/// A reduction's result stays on the device: `*total` in a later kernel, `total.get()` on the host.
fn reductions_and_atomics(queue: &Queue) -> falx::Result<()> {
    let mut a = Buffer::from(vec![1.0f64, 3.0, 4.0]);
    let total = queue.reduce(a.len(), Sum, kernel!(|i| a[i]))?;
    queue.parallel_for(a.len(), kernel!(|i| a[i] /= *total))?;
    let largest = queue.reduce(a.len(), Max, kernel!(|i| a[i]))?;
    assert_eq!((total.get()?, largest.get()?), (8.0, 0.5));

    let mut bins = Buffer::<u32>::zeroed(2)?;
    queue.parallel_for(7, kernel!(|i| {
        bins.atomic(i % 2).fetch_add(1);
    }))?;
    queue.wait()?;
    assert_eq!(bins.to_vec()?, [4, 3]);
    Ok(())
}

fn work_groups(queue: &Queue) -> falx::Result<()> {
    let mut data = buffer(128, |i| i as u32);
    let mut tile = Local::<u32>::new(64);
    queue.parallel_for(NdRange::new([128], [64]), kernel!(|item: NdItem<1>| {
        let ([global], [local]) = (item.global_id(), item.local_id());
        tile[local] = data[global];
        item.barrier();
        data[global] = tile[63 - local];
    }))?;
    assert_eq!(data.to_vec()?[64], 127);
    Ok(())
}

/// `spirv` holds `kernel void add(global const int *a, global int *b, int k) { b[i] = a[i] + k; }`.
fn precompiled(queue: &Queue, spirv: &[u8]) -> falx::Result<()> {
    let add = Module::from_spirv(spirv)?.kernel("add")?;
    let a = Buffer::from(vec![1i32, 2, 3]);
    let mut b = Buffer::<i32>::zeroed(3)?;
    // SAFETY: the kernel reads `a` and writes `b` at its global id only, and both hold three elements.
    unsafe { queue.launch(&add, 3, (&a, &mut b, 10i32)) }?;
    assert_eq!(b.to_vec()?, [11, 12, 13]);
    Ok(())
}

#[test]
fn the_core_api_works_on_one_queue() {
    falx::testing::each_device(|queue| {
        ranges(queue)?;
        device_functions(queue)?;
        if queue.device().facts().f64.is_some() {
            reductions_and_atomics(queue)?;
        } else {
            falx::testing::skip(queue, "no f64 for the reductions")?;
        }
        if queue.device().facts().driver == falx::Driver::Rusticl {
            falx::testing::skip(queue, "its groups have at most 32 items")?;
        } else {
            work_groups(queue)?;
        }
        if queue.device().is_host() {
            falx::testing::skip(queue, "the host runs only Rust kernels")?;
        } else if let Some(spirv) = crate::precompiled::kernels::get("arguments", "1.2-O2") {
            precompiled(queue, spirv)?;
        }
        failure(queue)?;
        ranges(queue)
    });
}
