//! Solves A x = b by conjugate gradients: `cargo run --release --example solver -- MATRIX.mtx`.
//!
//! A is read from a Matrix Market file, and must be symmetric and positive definite. A file with a pattern and no values
//! is taken as a graph, and A is its Laplacian plus the identity. b is made from a known x, so the error can be shown.

mod market;

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use falx::prelude::*;
use market::Matrix;

const TOLERANCE: f64 = 1e-10;
/// The steps that are submitted between two looks at the residual. Only a look makes the host wait.
const BATCH: usize = 8;

/// A matrix in compressed rows.
struct Sparse {
    starts: Buffer<usize>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
    diagonal: Buffer<f64>,
}

impl Sparse {
    fn new(matrix: Matrix) -> Result<Self, String> {
        let Matrix { size, entries, .. } = if matrix.is_pattern { laplacian(&matrix) } else { matrix };
        let at = |row, column| entries.get(&(row, column)).copied().unwrap_or(0.0);
        if let Some((i, j)) = entries.keys().find(|&&(i, j)| (at(i, j) - at(j, i)).abs() > 1e-12 * at(i, i).abs()) {
            return Err(format!("the matrix is not symmetric at row {}, column {}", i + 1, j + 1));
        }
        if let Some(row) = (0..size).find(|&row| at(row, row) <= 0.0) {
            return Err(format!(
                "the matrix is not positive definite: row {} has {} on the diagonal",
                row + 1,
                at(row, row)
            ));
        }
        let rows: Vec<u32> = entries.keys().map(|&(row, _)| row).collect();
        Ok(Self {
            starts: (0..=size).map(|row| rows.partition_point(|&other| other < row)).collect(),
            columns: entries.keys().map(|&(_, column)| column).collect(),
            values: entries.values().copied().collect(),
            diagonal: (0..size).map(|row| at(row, row)).collect(),
        })
    }

    /// y = A x.
    fn multiply(&self, queue: &Queue, x: &Buffer<f64>, y: &mut Buffer<f64>) -> falx::Result<Event> {
        queue.parallel_for(
            y.len(),
            kernel!(|row| {
                let entries = self.starts[row]..self.starts[row + 1];
                y[row] = entries.map(|k| self.values[k] * x[self.columns[k] as usize]).sum();
            }),
        )
    }
}

/// The Laplacian of a graph, plus the identity.
fn laplacian(graph: &Matrix) -> Matrix {
    let mut entries: BTreeMap<_, _> = (0..graph.size).map(|i| ((i, i), 1.0)).collect();
    for (i, j) in graph.entries.keys().filter(|(i, j)| i != j).flat_map(|&(i, j)| [(i, j), (j, i)]) {
        if entries.insert((i, j), -1.0).is_none() {
            *entries.entry((i, i)).or_default() += 1.0;
        }
    }
    Matrix { size: graph.size, entries, is_pattern: false }
}

/// A step length. It is zero once nothing is left to solve, which may be in the middle of a batch.
#[device]
fn ratio(a: f64, b: f64) -> f64 {
    if b == 0.0 { 0.0 } else { a / b }
}

/// Gives x and the number of steps. The diagonal is the preconditioner.
fn solve(queue: &Queue, a: &Sparse, b: Buffer<f64>) -> Result<(Buffer<f64>, usize), Box<dyn Error>> {
    let (n, mut r) = (b.len(), b);
    let (mut x, mut p, mut q) = (Buffer::<f64>::zeroed(n)?, Buffer::<f64>::zeroed(n)?, Buffer::<f64>::zeroed(n)?);
    // A reduction's result stays on the device, where the next kernels read it.
    let residual = |r: &Buffer<f64>| queue.reduce(n, Sum, kernel!(|i| r[i] * r[i] / a.diagonal[i]));
    let mut rho = residual(&r)?;
    let goal = TOLERANCE * TOLERANCE * rho.get()?;
    queue.parallel_for(n, kernel!(|i| p[i] = r[i] / a.diagonal[i]))?;

    let most = 10 * n + 1000;
    for step in 1..=most {
        a.multiply(queue, &p, &mut q)?;
        let curvature = queue.reduce(n, Sum, kernel!(|i| p[i] * q[i]))?;
        queue.parallel_for(
            n,
            kernel!(|i| {
                if *curvature < 0.0 {
                    panic!("the matrix is not positive definite");
                }
                let alpha = ratio(*rho, *curvature);
                x[i] += alpha * p[i];
                r[i] -= alpha * q[i];
            }),
        )?;
        let next = residual(&r)?;
        queue.parallel_for(n, kernel!(|i| p[i] = r[i] / a.diagonal[i] + ratio(*next, *rho) * p[i]))?;
        rho = next;
        if step % BATCH == 0 {
            match rho.get()? {
                left if !left.is_finite() => return Err("the numbers have overflowed".into()),
                left if left <= goal => return Ok((x, step)),
                _ => {}
            }
        }
    }
    Err(format!("no convergence in {most} steps").into())
}

/// Solves for a known x, and gives the steps and the largest error.
fn trial(queue: &Queue, a: &Sparse) -> Result<(usize, f64), Box<dyn Error>> {
    let n = a.diagonal.len();
    let (known, mut b): (Buffer<f64>, _) = ((0..n).map(|i| 1.0 + (i % 10) as f64).collect(), Buffer::zeroed(n)?);
    a.multiply(queue, &known, &mut b)?;
    let (x, steps) = solve(queue, a, b)?;
    Ok((steps, queue.reduce(n, Max, kernel!(|i| (x[i] - known[i]).abs()))?.get()?))
}

fn run(path: &std::path::Path) -> Result<(), Box<dyn Error>> {
    let a = Sparse::new(market::parse(&String::from_utf8_lossy(&std::fs::read(path)?))?)?;
    let (queue, start) = (Queue::new()?, Instant::now());
    let (steps, error) = trial(&queue, &a)?;
    println!("{} rows, {} entries: {steps} steps, largest error {error:.1e}", a.diagonal.len(), a.values.len());
    eprintln!("{:.1?} on {}, with building", start.elapsed(), queue.device());
    Ok(())
}

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: solver MATRIX.mtx, such as examples/solver/plate.mtx");
        return ExitCode::FAILURE;
    };
    run(path.as_ref()).map_or_else(
        |error| {
            eprintln!("{}: {error}", path.display());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[test]
fn definite_matrices_are_solved_and_others_are_refused() {
    falx::testing::each_device(|queue| {
        if queue.device().facts().f64.is_none() {
            return falx::testing::skip(queue, "no f64");
        }
        let error =
            |text: &str| -> Result<f64, Box<dyn Error>> { Ok(trial(queue, &Sparse::new(market::parse(text)?)?)?.1) };
        let file = |rest| format!("%%MatrixMarket matrix coordinate {rest}");
        assert!(error(include_str!("plate.mtx")).unwrap() < 1e-7);
        assert!(error(&file("pattern general\n4 4 4\n1 2\n2 1\n3 2\n3 3")).unwrap() < 1e-7);
        assert_eq!(error(&file("integer general\n1 1 1\n1 1 2")).unwrap(), 0.0);
        for (rest, message) in [
            ("real general\n2 2 3\n1 1 1\n2 2 1\n1 2 0.5", "not symmetric at row 1, column 2"),
            ("real general\n2 2 1\n1 1 1", "row 2 has 0 on the diagonal"),
            ("real symmetric\n2 2 3\n1 1 1\n2 2 1\n2 1 5", "not positive definite"),
        ] {
            let error = error(&file(rest)).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
        Ok(())
    });
}
