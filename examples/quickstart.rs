//! Draws the Mandelbrot set in the terminal, from five million points: `cargo run --release --example quickstart`.

use std::time::Instant;

use falx::prelude::*;

const ROWS: usize = 32;
const COLUMNS: usize = 78;
const LIMIT: u32 = 200;
const SHADES: &[u8] = b" .:-=+*#%@";

/// How many steps of z = z² + c it takes to leave the circle of radius 2. The host can call this too.
#[device]
fn escape_time(re: f32, im: f32) -> u32 {
    let (mut x, mut y) = (0.0, 0.0);
    for step in 0..LIMIT {
        if x * x + y * y > 4.0 {
            return step;
        }
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
    }
    LIMIT
}

/// The picture, with `zoom` × `zoom` points behind each character.
fn draw(queue: &Queue, zoom: usize) -> falx::Result<String> {
    let (h, w) = (ROWS * zoom, COLUMNS * zoom);
    let mut steps = Buffer::<u32>::zeroed(h * w)?;
    queue.parallel_for(
        [h, w],
        kernel!(|[y, x]| {
            let (across, down) = ((x as f32 + 0.5) / w as f32, (y as f32 + 0.5) / h as f32);
            steps[y * w + x] = escape_time(2.8 * across - 2.1, 2.4 * down - 1.2);
        }),
    )?;

    // This kernel reads `steps`, so it runs after the first.
    let mut shades = Buffer::<f32>::zeroed(ROWS * COLUMNS)?;
    queue.parallel_for(
        [ROWS, COLUMNS],
        kernel!(|[row, column]| {
            let mut sum = 0;
            for y in 0..zoom {
                for x in 0..zoom {
                    sum += steps[(row * zoom + y) * w + column * zoom + x];
                }
            }
            shades[row * COLUMNS + column] = (sum as f32 / (zoom * zoom) as f32 / LIMIT as f32).sqrt();
        }),
    )?;

    // Reading waits for the kernels.
    let letter = |shade: &f32| SHADES[(shade * (SHADES.len() - 1) as f32) as usize] as char;
    Ok(shades.read()?.chunks(COLUMNS).flat_map(|row| row.iter().map(letter).chain(['\n'])).collect())
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?; // The best device, or the one that FALX_DEVICE names.
    let zoom = 45;
    print!("{}", draw(&queue, zoom)?);

    let start = Instant::now(); // The first run has built the kernels.
    draw(&queue, zoom)?;
    println!("{} points in {:.1?} on {}", ROWS * COLUMNS * zoom * zoom, start.elapsed(), queue.device());
    Ok(())
}

#[test]
fn the_set_is_solid_inside_and_blank_far_outside() {
    falx::testing::each_device(|queue| {
        let picture = draw(queue, 2)?;
        let rows: Vec<_> = picture.lines().collect();
        assert_eq!((rows.len(), &rows[0][..8], &rows[ROWS / 2][44..60]), (ROWS, "        ", "@@@@@@@@@@@@@@@@"));
        assert_eq!(picture, draw(&Queue::on(&Device::host())?, 2)?);
        Ok(())
    });
}
