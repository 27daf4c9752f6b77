//! What an update of the values costs beside a fresh setup.
//!
//! `cargo run --release --example update -- cpu|cuda MATRIX[,COORDINATES]...`
//!
//! The values grow by a half, which takes new coarse matrices, and then by a hundredth, which does not.

use std::error::Error;
use std::sync::Arc;

use sparsum::{Backend, Csr, Cuda, Device, Matrix, Options, ReadOptions, Report, Solver, Status};

const TURNS: usize = 3;

/// Solves for a right-hand side in the range of `a`.
fn solve(solver: &mut Solver<f64>, a: &Csr<f64>) -> Result<Report, Box<dyn Error>> {
    let product = |row| a.row(row).map(|(column, value)| value * (column as f64).sin()).sum();
    let (_, report) = solver.solve(&(0..a.rows()).map(product).collect::<Vec<f64>>())?;
    if report.status == Status::Converged { Ok(report) } else { Err(report.advice.into()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let backend = match arguments.next().as_deref() {
        Some("cpu") => Backend::Cpu,
        Some("cuda") => Backend::Cuda(Cuda::new(Device::open(0)?)?),
        _ => return Err("usage: update cpu|cuda MATRIX[,COORDINATES]...".into()),
    };
    println!(
        "| matrix | fresh | expecting updates | update | small change |\n|---|---|---|---|---|"
    );
    for argument in arguments {
        let (path, coordinates) =
            argument.split_once(',').map_or((&*argument, None), |(a, b)| (a, Some(b)));
        let mut options = Options::default();
        if let Some(path) = coordinates {
            let Matrix::Dense(points) =
                sparsum::read(path.as_ref(), &ReadOptions::default())?.matrix
            else {
                return Err(format!("{path} is not a real array").into());
            };
            options.coordinates = Some(points);
        }
        let Matrix::Sparse(old) = sparsum::read(path.as_ref(), &ReadOptions::default())?.matrix
        else {
            return Err(format!("{path} is not a real sparse matrix").into());
        };
        let new = Arc::new(old.map(|_, _, value| 1.5 * value));
        let near = Arc::new(new.map(|_, _, value| 1.01 * value));
        let (old, mut best) = (Arc::new(old), [f64::INFINITY; 4]);
        for _ in 0..TURNS {
            let fresh =
                solve(&mut Solver::with_options(new.clone(), &backend, options.clone())?, &new)?;
            let mut options = options.clone();
            options.expects_updates = true;
            let mut solver = Solver::with_options(old.clone(), &backend, options)?;
            let first = solve(&mut solver, &old)?;
            // The first updates still make the process grow, which a long series does not feel.
            for a in [&new, &old] {
                solver.update(a.clone())?;
                solve(&mut solver, a)?;
            }
            solver.update(new.clone())?;
            let second = solve(&mut solver, &new)?;
            solver.update(near.clone())?;
            let reports = [fresh, first, second, solve(&mut solver, &near)?];
            best = std::array::from_fn(|k| best[k].min(reports[k].seconds.setup));
        }
        let [fresh, first, update, small] = best;
        let share = |seconds: f64| format!("{seconds:.4} ({:.0}%)", 100.0 * seconds / fresh);
        println!("| {path} | {fresh:.4} | {first:.4} | {} | {} |", share(update), share(small));
    }
    Ok(())
}
