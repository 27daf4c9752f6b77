//! `gpucheck info`.

use serde_json::{Value, json};
use sparsum::Error;
use sparsum_cli::{Exit, Failure};
use sparsum_gpu::check::{Component, inventory};

use crate::Args;

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let found = inventory(args.device);
    let problem = |error: Option<&Error>| error.map(Error::to_string);
    let (mut components, mut devices) = (Vec::new(), Vec::<Value>::new());
    for Component { name, version, path } in &found.components {
        let line = match (version, path) {
            (Ok(version), Some(path)) => format!("{version} ({path})"),
            (Ok(version), None) => version.clone(),
            (Err(error), _) => error.to_string(),
        };
        args.say(format_args!("{:<12}{line}", format!("{name}:")))?;
        let problem = problem(version.as_ref().err());
        components.push(json!({"name": name, "version": version.as_ref().ok(), "path": path, "problem": problem}));
    }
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
        args.say(format_args!(
            "{label:<12}{}, sm_{}, {} multiprocessors, {free:.1} of {total:.1} GB free\n  UUID:     {}\n  kernels:  {}\n  dense:    {}",
            card.name,
            card.architecture,
            card.multiprocessors,
            card.uuid,
            kernel.as_deref().unwrap_or("compile and run"),
            dense.as_deref().unwrap_or("cuBLAS and cuSOLVER start"),
        ))?;
        devices.push(json!({
            "device": number,
            "name": card.name,
            "uuid": card.uuid,
            "architecture": card.architecture,
            "multiprocessors": card.multiprocessors,
            "free_bytes": card.memory[0],
            "total_bytes": card.memory[1],
            "problem": kernel,
            "dense_problem": dense,
        }));
        fault = fault.or(card.kernel.as_ref().err());
    }
    args.finish(json!({"components": components, "devices": devices}), fault.map(Failure::machine))
}
