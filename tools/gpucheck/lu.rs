//! `gpucheck lu`.

use std::time::Instant;

use serde_json::{Value, json};
use sparsum::{Complex64, DenseOptions, DenseSolver, Error, Field};
use sparsum_backend::random_unit;
use sparsum_cli::{Exit, Failure};
use sparsum_direct::dense::{Precision, operations};
use sparsum_gpu::check::random_matrix;

use crate::gpucheck::{Args, cannot, count, side};

/// The largest scaled residual of a sound card.
const LIMIT: f64 = 16.0;

#[derive(clap::Args)]
pub struct Options {
    /// The side of the matrix
    #[arg(short = 'n', long, value_name = "N", default_value_t = 8192, value_parser = side())]
    size: usize,

    /// The timed factorisations, each of a fresh copy, after one to warm up
    #[arg(long, value_name = "L", default_value_t = 3, value_parser = count())]
    loops: usize,

    /// Use a real matrix instead of a complex one
    #[arg(long)]
    real: bool,

    /// Factor in mixed precision and refine, as solve does for large matrices
    #[arg(long, conflicts_with = "gpus")]
    mixed: bool,

    /// Spread the matrix over G cards, from --device on, through cuSOLVERMg
    #[arg(long, value_name = "G", value_parser = count())]
    gpus: Option<usize>,
}

/// One factorisation and solve.
struct Loop {
    /// The arithmetic of the factors that gave the solution.
    precision: Precision,
    factor_seconds: f64,
    /// The time from the matrix on the card to a checked solution.
    total_seconds: f64,
    iterations: usize,
    residual: f64,
    /// The backward error in units of `ε √n`.
    scaled_residual: f64,
}

/// Warms up, and then runs loops for as long as `observer` returns true.
fn run_loops<T: Field>(
    device: usize,
    options: &Options,
    observer: &mut dyn FnMut(Loop) -> bool,
) -> Result<(), Error> {
    let mut matrix = random_matrix::<T>(device, options.gpus, options.size)?;
    let b = Vec::from_iter(
        (0..options.size).map(|i| T::from_parts(random_unit(i, 1), random_unit(i, 2))),
    );
    let mut settings = DenseOptions::default();
    settings.precision = options.mixed.then_some(Precision::Mixed);
    settings.parameters.set("solver.tol", 0.5)?;
    // Refining double-precision factors would hide the faults that this looks for.
    settings.parameters.set("solver.maxiter", if options.mixed { 1000 } else { 1 })?;
    let mut once = || -> Result<_, Error> {
        let start = Instant::now();
        let mut solver = DenseSolver::of_machine(&mut matrix, &settings)?;
        let (_, report) = solver.solve(&b)?;
        let factors = solver.factors().expect("it has solved");
        Ok(Loop {
            precision: factors.precision,
            factor_seconds: factors.seconds,
            total_seconds: start.elapsed().as_secs_f64(),
            iterations: report.iterations,
            residual: report.residual,
            scaled_residual: factors.backward_error / (f64::EPSILON * (options.size as f64).sqrt()),
        })
    };
    once()?;
    while observer(once()?) {}
    Ok(())
}

pub fn run(args: &Args, options: &Options) -> Result<Exit, Failure> {
    let (mut loops, mut fault, mut printed) = (Vec::<Value>::new(), None, Ok(()));
    let mut observer = |result: Loop| {
        let Loop { precision, iterations, residual, scaled_residual, .. } = result;
        let [factor, total] = [result.factor_seconds, result.total_seconds].map(|time| 1e3 * time);
        let gigaflops = operations(options.size, !options.real) / result.factor_seconds / 1e9;
        let (number, precision) = (loops.len() + 1, precision.name());
        printed = args.say(format_args!(
            "loop {number}: {precision} LU {factor:.1} ms, {gigaflops:.0} GFLOP/s; solved in {total:.1} ms, substitutions {iterations}, scaled residual {scaled_residual:.1e}"
        ));
        loops.push(json!({
            "precision": precision,
            "milliseconds": factor,
            "gflops": gigaflops,
            "total_milliseconds": total,
            "iterations": iterations,
            "residual": residual,
            "scaled_residual": scaled_residual,
        }));
        if scaled_residual.is_nan() || scaled_residual > LIMIT {
            fault.get_or_insert(Failure::missed(format!(
                "loop {number}: the scaled residual {scaled_residual:.1e} is above {LIMIT}, which rounding does not explain; run 'gpucheck stress'"
            )));
        }
        printed.is_ok() && number < options.loops
    };
    let run = if options.real { run_loops::<f64> } else { run_loops::<Complex64> };
    run(args.device(), options, &mut observer).map_err(cannot)?;
    let report = json!({
        "device": args.device(),
        "gpus": options.gpus.unwrap_or(1),
        "n": options.size,
        "complex": !options.real,
        "limit": LIMIT,
        "loops": loops,
    });
    args.finish(report, fault.or(printed.err().map(Failure::from)))
}
