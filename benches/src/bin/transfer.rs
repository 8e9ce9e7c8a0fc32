//! Upload and read-back against the faster of two raw OpenCL ways, from ordinary and from pinned memory.
//!
//! `transfer [LARGEST_MB]`

use falx::prelude::*;
use falx_benches::meter::{median, micros};
use falx_benches::raw::Raw;

/// Each way, and which of the raw ways it is held against.
const WAYS: [(&str, usize); 5] =
    [("upload", 0), ("read-back", 1), ("pinned upload", 2), ("pinned early upload", 2), ("pinned read-back", 3)];

/// One time for each way. Before each read-back a one-byte fill makes the device's copy the only one.
fn with_falx(
    queue: &Queue,
    host: &mut [u8],
    plain: &mut Buffer<u8>,
    pinned: &mut Buffer<u8>,
) -> falx::Result<[f64; 5]> {
    let upload = micros(|| plain.write_from(0, host))?;
    queue.fill_range(plain, ..1, 1)?.wait()?;
    let read_back = micros(|| plain.read_into(0, host))?;
    pinned.write()?[0] = 2;
    let pinned_upload = micros(|| plain.write_from(0, &pinned.read()?))?;
    let early_upload = micros(|| queue.upload(pinned)?.wait())?;
    queue.fill_range(pinned, ..1, 3)?.wait()?;
    let pinned_read_back = micros(|| pinned.read().map(|bytes| assert_eq!(bytes[0], 3)))?;
    Ok([upload, read_back, pinned_upload, early_upload, pinned_read_back])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let largest = std::env::args().nth(1).map_or(Ok(1024usize), |megabytes| megabytes.parse())? << 20;
    let queue = Queue::new()?;
    let raw = Raw::beside(&queue).ok_or("this benchmark needs an OpenCL device")?;
    println!("{}", queue.device());
    if queue.device().shares_host_memory()? {
        println!("The device works in place: the last two ways copy nothing, and the others copy a slice.");
    }
    println!("bytes,way,falx_us,raw_blocking_us,raw_with_finish_us,speed_ratio");
    let (on_device, staging) = (raw.buffer(largest), raw.pinned(largest));
    for bytes in (12..usize::BITS).step_by(3).map(|bits| 1usize << bits).take_while(|&bytes| bytes <= largest) {
        let mut host = vec![1; bytes];
        let (mut plain, mut pinned) = (Buffer::zeroed(bytes)?, Buffer::pinned(&queue, bytes)?);
        let mut rounds = Vec::new();
        for _ in 0..((1 << 28) / bytes).clamp(7, 501) {
            // The first transfer after one on another queue is slower, so each side begins with one that is not timed.
            plain.write_from(0, &host[..1])?;
            let own = with_falx(&queue, &mut host, &mut plain, &mut pinned)?;
            let mut direct = Vec::new();
            raw.write(&host[..1], on_device, true);
            for blocks in [true, false] {
                for memory in [&mut host[..], &mut staging[..bytes]] {
                    direct.push(micros(|| Ok(()).map(|()| raw.write(memory, on_device, blocks)))?);
                    direct.push(micros(|| Ok(()).map(|()| raw.read(on_device, memory, blocks)))?);
                }
            }
            rounds.push((own, direct));
        }
        for (index, (way, against)) in WAYS.into_iter().enumerate() {
            let own = median(rounds[2..].iter().map(|(own, _)| own[index]).collect());
            let [blocking, waiting] =
                [0, 4].map(|first| median(rounds[2..].iter().map(|(_, direct)| direct[first + against]).collect()));
            println!("{bytes},{way},{own:.2},{blocking:.2},{waiting:.2},{:.2}", blocking.min(waiting) / own);
        }
    }
    Ok(())
}
