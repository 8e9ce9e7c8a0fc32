//! A stream of frames, each uploaded, filtered and read back, against the longest of those three steps alone.
//!
//! `frames [MEGAPIXELS [STEPS]]`, where `STEPS` is the length of the kernel's loop.

use falx::prelude::*;
use falx_benches::meter::{median, micros};

/// Frames in flight: one for each step, and one for the host.
const DEPTH: usize = 4;
const FRAMES: usize = 100;

struct Frame {
    input: Buffer<f32>,
    output: Buffer<f32>,
}

fn filter(queue: &Queue, Frame { input, output }: &mut Frame, steps: u32) -> falx::Result<Event> {
    queue.parallel_for(
        input.len(),
        kernel!(|i| {
            let mut value = input[i];
            for _ in 0..steps {
                value = (value * value + 1.0).sqrt();
            }
            output[i] = value;
        }),
    )
}

/// Streams the frames, and checks that each comes back as its own.
fn stream(queue: &Queue, ring: &mut [Frame], steps: u32) -> falx::Result<()> {
    for number in 0..FRAMES + DEPTH {
        let frame = &mut ring[number % DEPTH];
        if let Some(sent) = number.checked_sub(DEPTH) {
            let (got, wanted) = (frame.output.read()?[0], ((sent * sent) as f32 + steps as f32).sqrt());
            assert!((got - wanted).abs() <= 1e-3 * wanted, "frame {sent} came back as {got}, not {wanted}");
        }
        if number < FRAMES {
            frame.input.write()?[0] = number as f32;
            queue.upload(&frame.input)?;
            filter(queue, frame, steps)?;
            queue.download(&frame.output)?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |index, default| std::env::args().nth(index).map_or(Ok(default), |text| text.parse::<u32>());
    let (pixels, steps) = (argument(1, 16)? as usize * 1_000_000, argument(2, 100)?);
    let queue = Queue::new()?;
    let new = |_| Ok(Frame { input: Buffer::pinned(&queue, pixels)?, output: Buffer::pinned(&queue, pixels)? });
    let mut ring = (0..DEPTH).map(new).collect::<falx::Result<Vec<_>>>()?;
    stream(&queue, &mut ring, steps)?;

    let [mut uploads, mut kernels, mut downloads, mut duplexes]: [Vec<f64>; 4] = Default::default();
    for _ in 0..9 {
        let frame = &mut ring[0];
        frame.input.write()?[0] = 0.0;
        uploads.push(micros(|| queue.upload(&frame.input)?.wait())?);
        kernels.push(micros(|| filter(&queue, frame, steps)?.wait())?);
        downloads.push(micros(|| queue.download(&frame.output)?.wait())?);
        // What the bus does in both directions at once is a floor for the stream.
        filter(&queue, frame, steps)?.wait()?;
        frame.input.write()?[0] = 0.0;
        duplexes.push(micros(|| queue.upload(&frame.input).and(queue.download(&frame.output)).and(queue.wait()))?);
    }
    let [upload, kernel, download, duplex] = [uploads, kernels, downloads, duplexes].map(median);
    let streams = (0..3).map(|_| micros(|| stream(&queue, &mut ring, steps))).collect::<falx::Result<_>>()?;
    let frame = median(streams) / FRAMES as f64;
    println!("{}\nupload_us,kernel_us,read_back_us,both_transfers_us,frame_us,frame_over_longest", queue.device());
    println!(
        "{upload:.0},{kernel:.0},{download:.0},{duplex:.0},{frame:.0},{:.2}",
        frame / upload.max(kernel).max(download)
    );
    Ok(())
}
