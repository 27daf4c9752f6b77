//! `gpucheck tune`.

use serde_json::json;
use sparsum_cli::{Exit, Failure};
use sparsum_gpu::check::{Tuning, Winner, tune};

use crate::gpucheck::{Args, cannot};

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let Tuning { winners, path } = tune(args.device()).map_err(cannot)?;
    args.say("kernel           precision  threads  fold       µs  default  skipped  check")?;
    let mut kernels = Vec::new();
    for winner in &winners {
        let Winner { kernel, precision, threads, fold, skipped, is_right, .. } = winner;
        let [time, default] = [winner.seconds, winner.default_seconds].map(|time| 1e6 * time);
        let check = if *is_right { "right" } else { "WRONG" };
        args.say(format_args!(
            "{kernel:<17}{precision:<9}{threads:>9}{fold:>6}{time:>9.1}{default:>9.1}{skipped:>9}  {check}"
        ))?;
        kernels.push(json!({
            "kernel": kernel,
            "precision": precision,
            "threads": threads,
            "fold": fold,
            "microseconds": time,
            "default_microseconds": default,
            "skipped": skipped,
            "passed": is_right,
        }));
    }
    let path = path.map(|path| path.display().to_string());
    let fault = match (winners.iter().find(|winner| !winner.is_right), &path) {
        (Some(Winner { kernel, precision, .. }), _) => Some(Failure::missed(format!(
            "{kernel} in {precision} precision gave a wrong result, so nothing was stored; run 'gpucheck stress'"
        ))),
        (None, None) => Some(Failure::machine(
            "cannot store the shapes; set SPARSUM_CACHE to a writable folder",
        )),
        (None, Some(path)) => args.say(format_args!("stored in {path}")).err().map(Failure::from),
    };
    args.finish(json!({"device": args.device(), "kernels": kernels, "cache": path}), fault)
}
