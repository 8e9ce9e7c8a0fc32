//! Device functions, impls and traits.

use std::ops::{Add, AddAssign, Index, Mul, Neg};

use falx::Float;
use falx::prelude::*;
use falx::testing::each_device;

mod blur {
    #[falx::device]
    pub fn blur<T: std::ops::Add<Output = T> + Copy>(x: T) -> T {
        x + x
    }
}
use blur::{blur, blur as renamed};

#[derive(Clone, Copy, Debug, Default, DeviceCopy)]
struct Pair<T> {
    x: T,
    y: T,
}

#[device]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Pair { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device]
impl Mul<Pair<f32>> for f32 {
    type Output = Pair<f32>;

    fn mul(self, pair: Pair<f32>) -> Pair<f32> {
        pair.map(|part| self * part)
    }
}

#[device]
impl Neg for &Pair<f32> {
    type Output = Pair<f32>;

    fn neg(self) -> Pair<f32> {
        -1.0 * *self
    }
}

/// Not what a derive would do.
#[device]
impl PartialEq for Pair<f32> {
    fn eq(&self, other: &Self) -> bool {
        self.x == other.x
    }
}

#[device]
impl From<u8> for Pair<f32> {
    fn from(byte: u8) -> Self {
        Self::new(byte.into(), 0.5)
    }
}

#[device]
impl<T: Copy> Pair<T> {
    fn new(x: T, y: T) -> Self {
        Self { x, y }
    }

    fn map<U>(self, f: impl Fn(T) -> U) -> Pair<U> {
        Pair { x: f(self.x), y: f(self.y) }
    }

    /// It has the name of one of std's methods.
    fn max(&self) -> T {
        self.y
    }

    fn flip(&mut self) {
        (self.x, self.y) = (self.y, self.x);
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Vector<const N: usize>([i32; N]);

#[device]
impl<const N: usize> AddAssign<i32> for Vector<N> {
    fn add_assign(&mut self, step: i32) {
        for k in 0..N {
            self.0[k] += step * k as i32;
        }
    }
}

#[device]
impl<const N: usize> Index<bool> for Vector<N> {
    type Output = i32;

    fn index(&self, last: bool) -> &i32 {
        &self.0[if last { N - 1 } else { 0 }]
    }
}

#[test]
fn generics_and_operators() {
    agrees!(4, |i| {
        let (a, mut vector) = (Pair::new(i as f32, 2.0), Vector([1; 5]));
        let mut b = 0.5 * a + -&a + Pair::from(i as u8) + 3u8.into();
        b.flip();
        vector += i as i32;
        let nested = Pair::new(a, b) + Pair::new(b, b);
        let numbers = (blur(i), renamed(1.5f32), blur::blur::<u8>(3), vector[true]);
        (blur(a), b, nested.x, b.map(|part| part as i64).max(), a == Pair::new(1.0, 9.0), vector, numbers)
    });
}

#[device]
trait Solid {
    const FACES: u32;
    fn side(&self) -> f32;
    fn unit() -> Self;
    fn surface(&self) -> f32 {
        Self::FACES as f32 * self.side() * self.side()
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Cube(f32);

#[device]
impl Solid for Cube {
    const FACES: u32 = 6;

    fn side(&self) -> f32 {
        self.0
    }

    fn unit() -> Self {
        Self(1.0)
    }
}

#[device]
impl Solid for f32 {
    const FACES: u32 = 1;

    fn side(&self) -> f32 {
        self.abs()
    }

    fn unit() -> Self {
        1.0
    }

    fn surface(&self) -> f32 {
        -*self
    }
}

/// Its method has the name of one of `f32`'s own, and another meaning.
#[device]
trait Magnitude {
    fn abs(self) -> Self;
}

#[device]
impl Magnitude for f32 {
    fn abs(self) -> f32 {
        self.abs() + 100.0
    }
}

#[device]
fn relative<S: Solid>(solid: &S) -> f32 {
    solid.surface() / S::unit().surface() + Solid::side(solid)
}

#[device]
fn magnitude<T: Magnitude>(x: T) -> T {
    x.abs()
}

#[device]
fn twice(mut f: impl FnMut(u32) -> u32, x: u32) -> u32 {
    let once = f(x);
    f(once)
}

#[device]
fn square(x: u32) -> u32 {
    x * x
}

#[device]
fn scaler(by: u32) -> impl Fn(u32) -> u32 {
    move |x| x * by
}

#[device]
struct Window<'a> {
    data: &'a [u32],
    start: usize,
}

#[device]
impl Window<'_> {
    fn at(&self, k: usize) -> &u32 {
        &self.data[self.start + k]
    }
}

#[test]
fn traits_and_functions_as_values() {
    agrees!(4, |i| {
        let (x, n) = (i as f32 - 2.0, i as u32);
        let chosen: fn(u32) -> u32 = if i > 1 { square } else { blur_u32 };
        let window = Window { data: &[5, 6, 7, 8, n], start: i };
        (
            [relative(&Cube(x * 2.0)), relative(&x), x.abs(), magnitude(x)],
            [twice(square, n), twice(|x| twice(scaler(n), x), 1), chosen(5), *window.at(1)],
        )
    });
}

#[device]
fn blur_u32(x: u32) -> u32 {
    blur(x)
}

fn axpy<T: Float>(queue: &Queue, a: T, x: &Buffer<T>, y: &mut Buffer<T>) -> falx::Result<Event> {
    queue.parallel_for(x.len(), kernel!(|i| y[i] += a * x[i].abs().max(T::from_f64(2.0)) + T::ONE))
}

fn add_all<T: DeviceCopy + Add<Output = T>>(queue: &Queue, data: &mut Buffer<T>, step: T) -> falx::Result<Event> {
    queue.parallel_for(data.len(), kernel!(|i| data[i] = data[i] + step))
}

fn map(queue: &Queue, data: &mut Buffer<u32>, f: impl Fn(u32) -> u32 + Copy) -> falx::Result<Event> {
    queue.parallel_for(data.len(), kernel!(|i| data[i] = f(data[i])))
}

fn map_kernel(queue: &Queue, data: &mut Buffer<u32>, f: impl Kernel<u32, u32>) -> falx::Result<Event> {
    queue.parallel_for(data.len(), kernel!(|i| data[i] = f.call(data[i])))
}

#[test]
fn libraries_take_types_functions_and_kernels() {
    each_device(|queue| {
        let mut y = Buffer::from([1.0f32, 1.0]);
        axpy(queue, 2.0, &Buffer::from([1.0, -3.0]), &mut y)?;
        assert_eq!(y.to_vec()?, [6.0, 8.0]);
        let mut pairs = Buffer::from([Pair::new(1u16, 2)]);
        add_all(queue, &mut pairs, Pair::new(10, 20))?;
        assert_eq!(pairs.get(0)?.y, 22);
        let (mut data, table, offset) = (Buffer::from([1, 2]), Buffer::from([0, 10, 20, 30, 40]), 5);
        map(queue, &mut data, square)?;
        map_kernel(queue, &mut data, kernel!(|x| table[x as usize] + offset))?;
        assert_eq!(data.to_vec()?, [15, 45]);
        let unmarked = map(queue, &mut data, |x| x + 1).unwrap_err();
        assert!(unmarked.to_string().contains("is not known as a device function"), "{unmarked}");
        Ok(())
    });
}

#[device]
fn ping(n: u32) -> u32 {
    if n == 0 { 0 } else { pong(n - 1) }
}

#[device]
fn pong(n: u32) -> u32 {
    ping(n) + 1
}

#[derive(Clone, Copy, DeviceCopy)]
struct Roughly(f32);

impl PartialEq for Roughly {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 1.0
    }
}

#[test]
fn what_compiles_but_cannot_run_is_refused_at_its_line() {
    each_device(|queue| {
        let mut out = Buffer::<u32>::zeroed(2)?;
        let refusal = |outcome: falx::Result<Event>| outcome.unwrap_err().to_string();
        let recursion = refusal(queue.parallel_for(2, kernel!(|i| out[i] = ping(i as u32))));
        assert!(recursion.contains("functions.rs:") && recursion.contains("calls itself"), "{recursion}");
        let written = refusal(queue.parallel_for(2, kernel!(|i| out[i] = (Roughly(i as f32) == Roughly(0.5)) as u32)));
        assert!(written.contains("no impl of `eq`"), "{written}");
        fn square(x: u32) -> u32 {
            x
        }
        let hidden = refusal(queue.parallel_for(2, kernel!(|i| out[i] = square(i as u32))));
        assert!(hidden.contains("square` is not a device function"), "{hidden}");
        Ok(())
    });
}
