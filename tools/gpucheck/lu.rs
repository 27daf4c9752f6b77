//! `gpucheck lu`.

use serde_json::{Value, json};
use sparsum_cli::{Exit, Failure};
use sparsum_direct::dense::{Precision, operations};
use sparsum_gpu::check::{LuLoop, LuTest};

use crate::{Args, cannot, count, side};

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

pub fn run(args: &Args, options: &Options) -> Result<Exit, Failure> {
    let test = LuTest {
        device: args.device(),
        gpus: options.gpus,
        side: options.size,
        is_complex: !options.real,
        precision: if options.mixed { Precision::Mixed } else { Precision::Double },
    };
    let (mut loops, mut fault, mut printed) = (Vec::<Value>::new(), None, Ok(()));
    let mut observer = |result: LuLoop| {
        let LuLoop { precision, iterations, residual, scaled_residual, .. } = result;
        let [factor, total] = [result.factor_seconds, result.total_seconds].map(|time| 1e3 * time);
        let gigaflops = operations(test.side, test.is_complex) / result.factor_seconds / 1e9;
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
        if scaled_residual.is_nan() || scaled_residual > LuLoop::LIMIT {
            fault.get_or_insert(Failure::missed(format!(
                "loop {number}: the scaled residual {scaled_residual:.1e} is above {}, which rounding does not explain; run 'gpucheck stress'",
                LuLoop::LIMIT
            )));
        }
        printed.is_ok() && number < options.loops
    };
    test.run(&mut observer).map_err(cannot)?;
    let report = json!({
        "device": test.device,
        "gpus": test.gpus.unwrap_or(1),
        "n": test.side,
        "complex": test.is_complex,
        "limit": LuLoop::LIMIT,
        "loops": loops,
    });
    args.finish(report, fault.or(printed.err().map(Failure::from)))
}
