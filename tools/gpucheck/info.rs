//! `gpucheck info`.

use serde_json::{Value, json};
use sparsum::Error;
use sparsum_cli::{Exit, Failure};
use sparsum_gpu::check::{Card, Component, inventory};

use crate::gpucheck::Args;

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let found = inventory(args.device);
    let problem = |error: Option<&Error>| error.map(Error::to_string);
    let (components, mut devices) = (list(args, "", &found.components)?, Vec::<Value>::new());
    // A sparse solve needs only the driver and a working kernel.
    let mut fault = found.components[0].version.as_ref().err();
    for (number, card) in &found.cards {
        let label = format!("GPU {number}:");
        let card = match card {
            Ok(card) => card,
            Err(error) => {
                args.say(format_args!("{label:<12}{error}"))?;
                devices.push(json!({"device": number, "problem": error.to_string()}));
                fault = fault.or(Some(error));
                continue;
            }
        };
        let [free, total] = card.memory.map(|bytes| bytes as f64 / 1e9);
        let [kernel, dense] = [&card.kernel, &card.dense].map(|part| problem(part.as_ref().err()));
        let Card { name, architecture, multiprocessors, .. } = card;
        args.say(format_args!(
            "{label:<12}{name}, sm_{architecture}, {multiprocessors} multiprocessors, {free:.1} of {total:.1} GB free"
        ))?;
        for (label, words) in [
            ("UUID:", card.uuid.as_str()),
            ("double:", &format!("1/{} of the rate of single precision", card.precision_ratio)),
            ("kernels:", kernel.as_deref().unwrap_or("compile and run")),
            ("dense:", dense.as_deref().unwrap_or("cuBLAS and cuSOLVER start")),
        ] {
            args.say(format_args!("  {label:<10}{words}"))?;
        }
        devices.push(json!({
            "device": number,
            "name": card.name,
            "uuid": card.uuid,
            "architecture": card.architecture,
            "multiprocessors": card.multiprocessors,
            "free_bytes": card.memory[0],
            "total_bytes": card.memory[1],
            "precision_ratio": card.precision_ratio,
            "own_libraries": list(args, "  ", &card.own_libraries)?,
            "problem": kernel,
            "dense_problem": dense,
        }));
        fault = fault.or(card.kernel.as_ref().err());
    }
    args.finish(json!({"components": components, "devices": devices}), fault.map(Failure::machine))
}

/// Prints a line for each component, and returns the same as JSON.
fn list(args: &Args, indent: &str, components: &[Component]) -> Result<Vec<Value>, Failure> {
    let one = |Component { name, version, path }: &Component| {
        let line = match (version, path) {
            (Ok(version), Some(path)) => format!("{version} ({path})"),
            (Ok(version), None) => version.clone(),
            (Err(error), _) => error.to_string(),
        };
        args.say(format_args!("{:<11} {line}", format!("{indent}{name}:")))?;
        let problem = version.as_ref().err().map(Error::to_string);
        Ok(
            json!({"name": name, "version": version.as_ref().ok(), "path": path, "problem": problem}),
        )
    };
    components.iter().map(one).collect()
}
