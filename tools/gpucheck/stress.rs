//! `gpucheck stress`.

use std::fmt::Display;
use std::time::Instant;

use clap::ValueEnum;
use serde_json::{Value, json};
use sparsum_cli::{Exit, Failure, interrupt};
use sparsum_gpu::check::{Arithmetic, Reading, Round, Stress};

use crate::gpucheck::{Args, cannot, count, side};

#[derive(clap::Args)]
pub struct Options {
    /// Run for this long
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = count())]
    seconds: usize,

    /// Run this many rounds, of about half a second each
    #[arg(long, value_name = "R", conflicts_with = "seconds", value_parser = count())]
    rounds: Option<usize>,

    /// The side of the matrices
    #[arg(short = 'n', long, value_name = "N", default_value_t = 8192, value_parser = side())]
    size: usize,

    /// The arithmetic of the products
    #[arg(long, value_enum, default_value = "single")]
    precision: Precision,

    /// Stop, with exit code 1, when the card is this hot
    #[arg(long, value_name = "CELSIUS")]
    max_temp: Option<u32>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Precision {
    Half,
    Tf32,
    Single,
    Double,
}

fn shown(value: Option<impl Display>) -> String {
    value.map_or("?".into(), |value| value.to_string())
}

fn line(number: usize, Round { gigaflops, differences, reading }: &Round) -> String {
    let reasons = |all: &Vec<&str>| if all.is_empty() { "none".into() } else { all.join(", ") };
    format!(
        "round {number}: {gigaflops:.0} GFLOP/s, {} °C, {} W, {} MHz, throttle: {}, {}",
        shown(reading.celsius),
        shown(reading.watts.map(f64::round)),
        shown(reading.megahertz),
        shown(reading.throttle.as_ref().map(reasons)),
        if *differences == 0 {
            "same result".into()
        } else {
            format!("{differences} WORDS DIFFER")
        },
    )
}

fn json(Round { gigaflops, differences, reading }: &Round) -> Value {
    let Reading { celsius, watts, megahertz, throttle } = reading;
    json!({"gflops": gigaflops, "differences": differences, "celsius": celsius, "watts": watts, "megahertz": megahertz, "throttle": throttle})
}

impl Options {
    /// Why the card must be given a rest, if it must.
    fn too_hot(&self, reading: &Reading) -> Option<Failure> {
        match (self.max_temp?, reading.celsius) {
            (_, None) => {
                Some(Failure::machine("the temperature cannot be read, which --max-temp needs"))
            }
            (limit, Some(celsius)) => (celsius >= limit).then(|| {
                Failure::missed(format!(
                    "the card reached {celsius} °C, and the limit is {limit}; check its cooling"
                ))
            }),
        }
    }
}

pub fn run(args: &Args, options: &Options) -> Result<Exit, Failure> {
    let arithmetic = match options.precision {
        Precision::Half => Arithmetic::Half,
        Precision::Tf32 => Arithmetic::Tf32,
        Precision::Single => Arithmetic::Single,
        Precision::Double => Arithmetic::Double,
    };
    let stress = Stress::new(args.device(), options.size, arithmetic).map_err(cannot)?;
    let sensors = match stress.sensors() {
        Err(error) if options.max_temp.is_some() => return Err(cannot(error)),
        sensors => sensors.inspect_err(|error| args.common.warn(error)).ok(),
    };
    interrupt::only_note();
    let (start, mut rounds) = (Instant::now(), Vec::new());
    let (stopped, fault) = loop {
        match stress.round(sensors.as_ref()) {
            Ok(round) => rounds.push(round),
            Err(error) => break ("error", Some(cannot(error))),
        }
        let round = &rounds[rounds.len() - 1];
        let is_time = start.elapsed().as_secs() >= options.seconds as u64;
        if let Err(error) = args.say(line(rounds.len(), round)) {
            break ("error", Some(error.into()));
        } else if let Some(fault) = options.too_hot(&round.reading) {
            break ("temperature", Some(fault));
        } else if interrupt::was_noted() {
            break ("interrupted", None);
        } else if options.rounds.map_or(is_time, |count| rounds.len() >= count) {
            break ("finished", None);
        }
    };
    let rates = || rounds.iter().map(|round| round.gigaflops);
    let (least, mean) =
        (rates().fold(f64::NAN, f64::min), rates().sum::<f64>() / rounds.len() as f64);
    let hottest = rounds.iter().filter_map(|round| round.reading.celsius).max();
    let corrupt = rounds.iter().filter(|round| round.differences > 0).count();
    let seconds = start.elapsed().as_secs_f64();
    let printed = args.say(format_args!(
        "{stopped}: {} rounds in {seconds:.1} s, {corrupt} corrupt; {mean:.0} GFLOP/s, at least {least:.0}; at most {} °C",
        rounds.len(),
        shown(hottest),
    ));
    let report = json!({
        "device": args.device(),
        "n": options.size,
        "precision": format!("{:?}", options.precision).to_lowercase(),
        "stopped": stopped,
        "seconds": seconds,
        "mean_gflops": mean,
        "least_gflops": least,
        "hottest_celsius": hottest,
        "corrupt_rounds": corrupt,
        "rounds": rounds.iter().map(json).collect::<Value>(),
    });
    let corruption = (corrupt > 0).then(|| {
        Failure::missed(format!("the result changed in {corrupt} rounds; do not trust this card"))
    });
    args.finish(report, corruption.or(fault).or(printed.err().map(Failure::from)))
}
