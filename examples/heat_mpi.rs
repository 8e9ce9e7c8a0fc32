//! Heat spreading through a plate, whose rows are shared out among MPI ranks. Each rank has a device.
//!
//! ```sh
//! cargo build --release --example heat_mpi --features mpi
//! mpiexec -n 2 target/release/examples/heat_mpi [SIZE [STEPS]]
//! ```

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::{env, mem};

use falx::prelude::*;
use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

/// The ranks on one machine take its best kind of device in turn.
fn queue_for(world: &SimpleCommunicator) -> falx::Result<Queue> {
    let best = Queue::new()?.device().clone();
    let mut devices = Device::all()?;
    devices.retain(|device| (device.plugin(), device.kind()) == (best.plugin(), best.kind()));
    Queue::on(&devices[world.split_shared(0).rank() as usize % devices.len()])
}

/// Swaps the first and the last of `rows` rows for the neighbours', which go into the halo rows around them.
fn exchange(world: &SimpleCommunicator, plate: &mut Buffer<f32>, rows: usize, w: usize) -> falx::Result<()> {
    let mut line = vec![0.0f32; w];
    for (neighbour, edge, halo) in [(world.rank() - 1, 1, 0), (world.rank() + 1, rows, rows + 1)] {
        if (0..world.size()).contains(&neighbour) {
            let neighbour = world.process_at_rank(neighbour);
            plate.read_into(edge * w, &mut line)?; // Only this row leaves the device.
            send_receive_replace_into(&mut line[..], &neighbour, &neighbour);
            plate.write_from(halo * w, &line)?;
        }
    }
    Ok(())
}

fn run(world: &SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let argument = |at, default| env::args().nth(at).map_or(Ok(default), |text| text.parse::<usize>());
    let (size, steps) = (argument(1, 512)?, argument(2, 1000)?);
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    if size < ranks {
        return Err(format!("{ranks} ranks cannot share {size} rows").into());
    }
    let (first, end) = (size * rank / ranks, size * (rank + 1) / ranks);
    let (rows, w, queue) = (end - first, size + 2, queue_for(world)?);
    eprintln!("rank {rank}: rows {first}..{end} on {}", queue.device());

    // A frame of cells surrounds the rank's own. The plate's edges stay cold, and a square in its middle starts hot.
    let middle = size / 4..size * 3 / 4;
    let start =
        |cell| if middle.contains(&(first + cell / w)) && middle.contains(&(cell % w)) { 100.0f32 } else { 0.0 };
    let mut now: Buffer<f32> = (0..(rows + 2) * w).map(start).collect();
    let mut next = Buffer::<f32>::zeroed(now.len())?;
    for _ in 0..steps {
        exchange(world, &mut now, rows, w)?;
        queue.parallel_for(
            [rows, size],
            kernel!(|[y, x]| {
                let i = (y + 1) * w + x + 1;
                next[i] = now[i] + 0.2 * (now[i - w] + now[i + w] + now[i - 1] + now[i + 1] - 4.0 * now[i]);
            }),
        )?;
        mem::swap(&mut now, &mut next);
    }

    let mut plate = now.read()?[w..(rows + 1) * w].to_vec();
    if rank > 0 {
        world.process_at_rank(0).send(&plate[..]);
        return Ok(());
    }
    plate.extend((1..world.size()).flat_map(|other| world.process_at_rank(other).receive_vec::<f32>().0));
    let mut hasher = DefaultHasher::new();
    plate.iter().for_each(|cell| hasher.write_u32(cell.to_bits()));
    let heat: f64 = plate.iter().copied().map(f64::from).sum();
    println!("{size} × {size} after {steps} steps: heat {heat:.0}, hash {:016x}", hasher.finish());
    Ok(())
}

fn main() {
    let universe = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts only once").0;
    if let Err(error) = run(&universe.world()) {
        eprintln!("error: {error}");
        universe.world().abort(1); // Returning would leave the other ranks waiting for this one.
    }
}
