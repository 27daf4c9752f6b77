//! The host's finest-level kernels against the streaming bandwidth of the same run.
//!
//! `cargo run --release --example bandwidth -- MATRIX...`
//!
//! A kernel's traffic is its floor: the stored matrix and each vector once.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use sparsum::{Csr, Matrix, ReadOptions};
use sparsum_backend::{Epilogue, Kernels, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

/// Elements of each streamed vector: far more than a cache holds.
const STREAMED: usize = 1 << 25;
const TURNS: usize = 15;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn ones<T: Scalar>(len: usize) -> Result<Vec<T>, Box<dyn Error>> {
    let mut x = Cpu.zeros(len)?;
    Cpu.fill(&mut x, T::ONE);
    Ok(x)
}

/// Prints one row of the table. Streaming takes turns with the kernel, and so empties the caches.
fn measure<T: Scalar>(name: &str, a: &Arc<Csr<f64>>, smooths: bool) -> Result<(), Box<dyn Error>> {
    let operator = Cpu.to_solve_format::<f64, T>(&Cpu.upload(a)?, 1.0)?;
    let (from, mut to) = (ones::<f64>(STREAMED)?, ones(STREAMED)?);
    let [x, b, weights, y] = [(); 4].map(|()| ones::<T>(a.rows()));
    let (x, b, weights, mut y) = (x?, b?, weights?, y?);
    let ([mut stream, mut read, mut kernel], sum) = ([f64::INFINITY; 3], Cpu.number::<f64>()?);
    for _ in 0..TURNS {
        let finish = match smooths {
            true => Epilogue::Relax { b: &b, weights: &weights, keep: 1.0, recall: 0.0, gain: 0.5 },
            false => Epilogue::Set,
        };
        stream = stream.min(seconds(|| Cpu.add_scaled(0.5, &from, &mut to)));
        read = read.min(seconds(|| Cpu.dot(&from, &to, &sum)));
        kernel = kernel.min(seconds(|| Cpu.apply(&operator, &x, &mut y, finish)));
    }
    let vectors = if smooths { 4 } else { 2 };
    let bytes = (operator.bytes() + vectors * size_of_val(x.as_slice())) as f64;
    let (rate, streamed) = (bytes / kernel / 1e9, size_of_val(from.as_slice()) as f64 / 1e9);
    let [axpy, dot] = [3.0 * streamed / stream, 2.0 * streamed / read]
        .map(|ceiling| format!("{:.0}% of {ceiling:.0}", 100.0 * rate / ceiling));
    println!("| {name} | {:.0} | {:.1} | {rate:.1} | {axpy} | {dot} |", bytes / 1e6, 1e3 * kernel);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| kernel | MB | ms | GB/s | axpy | dot |\n|---|---|---|---|---|---|");
    for path in std::env::args().skip(1) {
        let Matrix::Sparse(a) = sparsum::read(path.as_ref(), &ReadOptions::default())?.matrix
        else {
            return Err(format!("{path} is not a real sparse matrix").into());
        };
        let a = Arc::new(a);
        // From inside the pool, as `solve` runs them.
        let all = |_: &rayon::Scope<'_>| {
            measure::<f32>(&format!("{path}: product"), &a, false)
                .and_then(|()| measure::<f32>(&format!("{path}: smoother"), &a, true))
                .and_then(|()| measure::<f64>(&format!("{path}: double product"), &a, false))
                .map_err(|error| error.to_string())
        };
        rayon::scope(all)?;
    }
    Ok(())
}
