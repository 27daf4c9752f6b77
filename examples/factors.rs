//! Times the direct solver's reuse: `factors cpu|cuda STEM...`, for files `STEM_A.bin` and `STEM_b.bin`.
//!
//! Each figure is the fastest of three, in seconds of setup and solve. Transfers are left out. The new values
//! and the further right-hand sides are multiples of the first ones, which saves no work.

use std::error::Error;
use std::sync::Arc;

use sparsum::{
    Backend, Csr, Cuda, Device, Family, Field, Matrix, Operation, Options, ReadOptions, Report,
    Solver, Status,
};

const COLUMNS: usize = 64;

fn seconds(reports: &[&Report]) -> f64 {
    assert!(reports.iter().all(|report| report.status == Status::Converged));
    reports.iter().map(|report| report.seconds.setup + report.seconds.solve).sum()
}

fn time<T: Field>(name: &str, backend: &Backend, a: Csr<T>, b: &[T]) -> Result<(), Box<dyn Error>> {
    let (a, mut fastest) = (Arc::new(a), [f64::INFINITY; 4]);
    let columns: Vec<Vec<T>> =
        (0..COLUMNS).map(|k| b.iter().map(|b| b.scaled(1.0 + 0.01 * k as f64)).collect()).collect();
    let columns: Vec<&[T]> = columns.iter().map(Vec::as_slice).collect();
    let newer: Vec<T> = a.values().iter().map(|value| value.scaled(1.25)).collect();
    let mut method = String::new();
    for _ in 0..3 {
        let mut options = Options::default();
        options.family = Family::Direct;
        let mut solver = Solver::with_options(a.clone(), backend, options)?;
        let (first, another) = (solver.solve(b)?.1, solver.solve(b)?.1);
        let many = solver.solve_many(&columns, Operation::Plain)?;
        solver.update_values(&newer)?;
        let updated = solver.solve(b)?.1;
        let all = [
            vec![&first],
            vec![&updated],
            vec![&another],
            many.iter().map(|solved| &solved.1).collect(),
        ];
        fastest
            .iter_mut()
            .zip(all)
            .for_each(|(least, reports)| *least = least.min(seconds(&reports)));
        method = format!("{}, {} iterations {:?}", first.method, first.iterations, first.host_work);
    }
    let [first, updated, another, many] = fastest;
    println!(
        "{name}: first {first:.4}, new values {updated:.4}, another {another:.4}, {COLUMNS} more {many:.4}; {method}"
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let backend = match arguments.next().as_deref() {
        Some("cpu") => Backend::Cpu,
        Some("cuda") => Backend::Cuda(Cuda::new(Device::open(0)?)?),
        _ => return Err("usage: factors cpu|cuda STEM...".into()),
    };
    for stem in arguments {
        let read = |part: &str| {
            sparsum::read(format!("{stem}_{part}.bin").as_ref(), &ReadOptions::default())
                .map(|loaded| loaded.matrix)
        };
        let name = stem.rsplit('/').next().unwrap_or(&stem);
        match (read("A")?, read("b")?) {
            (Matrix::Sparse(a), Matrix::Dense(b)) => time(name, &backend, a, b.values())?,
            (Matrix::SparseComplex(a), Matrix::DenseComplex(b)) => {
                time(name, &backend, a, b.values())?
            }
            _ => {
                return Err(
                    format!("{stem}: expected a sparse matrix and a vector of its type").into()
                );
            }
        }
    }
    Ok(())
}
