//! `gpucheck gemm`.

use serde_json::json;
use sparsum_cli::{Exit, Failure};
use sparsum_gpu::check::{Accuracy, gemm};

use crate::gpucheck::{Args, cannot, side};

#[derive(clap::Args)]
pub struct Options {
    /// The side of the matrices
    #[arg(short = 'n', long, value_name = "N", default_value_t = 4096, value_parser = side())]
    size: usize,
}

pub fn run(args: &Args, options: &Options) -> Result<Exit, Failure> {
    let found = gemm(args.device(), options.size).map_err(cannot)?;
    let (mut report, mut fault) = (json!({"device": args.device(), "n": options.size}), None);
    let rows = [
        ("wmma", Some(found.wmma.seconds), found.wmma.accuracy),
        ("cublas", Some(found.cublas.seconds), found.cublas.accuracy),
        ("agreement", None, found.agreement),
    ];
    for (name, seconds, Accuracy { entries, errors, worst }) in rows {
        report[name] = json!({"entries": entries, "errors": errors, "worst": worst});
        let mut line = format!("{:<12}", format!("{name}:"));
        if let Some(seconds) = seconds {
            let teraflops = 2.0 * (options.size as f64).powi(3) / seconds / 1e12;
            report[name]["milliseconds"] = (1e3 * seconds).into();
            report[name]["tflops"] = teraflops.into();
            line += &format!("{:.3} ms, {teraflops:.1} TFLOP/s; ", 1e3 * seconds);
        }
        args.say(format_args!(
            "{line}{errors} errors in {entries} entries, the worst at {worst:.1e} of its bound"
        ))?;
        if errors > 0 {
            fault.get_or_insert(Failure::missed(format!(
                "{name}: {errors} of {entries} entries are further off than rounding explains; run 'gpucheck stress'"
            )));
        }
    }
    args.finish(report, fault)
}
