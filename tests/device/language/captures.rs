//! What a kernel captures, and the ranges that it runs over.

use falx::prelude::*;
use falx::testing::each_device;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Particle {
    position: f32,
    speed: f32,
}

#[device]
impl Particle {
    fn advance(&mut self, time: f32) {
        self.position += self.speed * time;
    }

    fn energy(&self) -> f32 {
        self.speed * self.speed
    }
}

struct Settings {
    time: f32,
    name: String,
}

struct World {
    particles: Buffer<Particle>,
    settings: Settings,
}

impl World {
    fn step(&mut self, queue: &Queue) -> falx::Result<Event> {
        queue.parallel_for(self.particles.len(), kernel!(|i| self.particles[i].advance(self.settings.time)))
    }

    fn energy(&self, queue: &Queue) -> falx::Result<f32> {
        queue.reduce(self.particles.len(), Sum, kernel!(|i| self.particles[i].energy()))?.get()
    }
}

#[test]
fn fields_are_captured_and_methods_choose_the_borrow() {
    each_device(|queue| {
        let particles = Buffer::from([2.0, 3.0].map(|speed| Particle { position: 1.0, speed }));
        let mut world = World { particles, settings: Settings { time: 0.5, name: "not for a device".into() } };
        world.step(queue)?;
        assert_eq!((world.energy(queue)?, world.particles.get(1)?.position), (13.0, 2.5), "{}", world.settings.name);
        Ok(())
    });
}

#[device]
fn put(out: &mut Shared<u32>, index: usize, values: &[u32]) {
    out[index] = values.iter().sum();
}

fn through_references(
    queue: &Queue,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
    taps: &[u32; 3],
    on: &bool,
) -> falx::Result<Event> {
    queue.parallel_for(
        to.len(),
        kernel!(|i| {
            put(&mut to, i, if *on { from } else { &from[..1] });
            // SAFETY: the range is the buffer's length.
            unsafe { *to.get_unchecked_mut(i) += taps[i % 3] };
            for value in from {
                to[i] += value;
            }
        }),
    )
}

#[test]
fn references_are_captured() {
    each_device(|queue| {
        let mut to = Buffer::zeroed(4)?;
        through_references(queue, &Buffer::from([1, 2]), &mut to, &[10, 20, 30], &true)?;
        assert_eq!(to.to_vec()?, [16, 26, 36, 16]);
        Ok(())
    });
}

#[test]
fn every_index_of_any_range_runs_once() {
    each_device(|queue| {
        for n in [0, 1, 17, 4099, 40_009] {
            let mut visits = Buffer::<u32>::zeroed(n + 1)?;
            queue.parallel_for(n, kernel!(|i| visits[i] += i as u32 + 1))?;
            assert!(visits.to_vec()?.into_iter().eq((1..=n as u32).chain([0])), "{n}");
        }
        for shape @ [_, h, w] in [[0, 3, 3], [2, 3, 5], [1, 67, 129], [3, 1, 4100], [70, 41, 1]] {
            let n = shape.iter().product();
            let mut visits = Buffer::<usize>::zeroed(n)?;
            queue.parallel_for(shape, kernel!(|[z, y, x]| visits[(z * h + y) * w + x] += (z * h + y) * w + x))?;
            assert!(visits.to_vec()?.into_iter().eq(0..n), "{shape:?}");
        }
        Ok(())
    });
}

#[test]
fn a_kernel_can_be_kept_and_launched_again() {
    each_device(|queue| {
        let mut counts = Buffer::<u32>::zeroed(3)?;
        let count = kernel!(|i: usize| counts[i] += 1);
        (1..=3).try_for_each(|n| queue.parallel_for(n, &count).map(drop))?;
        let twin = &count;
        let aliased = queue.parallel_for(
            1,
            kernel!(|i| {
                count.call(i);
                twin.call(i);
            }),
        );
        assert!(aliased.unwrap_err().to_string().contains("captures a kernel twice"));
        assert_eq!(counts.to_vec()?, [3, 2, 1]);
        Ok(())
    });
}

#[derive(Clone, Copy, DeviceCopy)]
struct Palette {
    shift: u32,
    colours: [u16; 3000],
}

#[test]
fn a_captured_value_may_be_larger_than_a_devices_parameters() {
    let table: [u32; 300] = std::array::from_fn(|k| k as u32 * 3);
    let (borrowed, palette) = (&table, Palette { shift: 4, colours: std::array::from_fn(|k| k as u16) });
    agrees!(8, |i| {
        let mut copy = table;
        copy[i] += 1;
        (copy[2], table[2], borrowed[i * 40], palette.colours[i * 400] >> palette.shift)
    });
}
