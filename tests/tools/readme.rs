//! Runs the README's commands as a newcomer would, in order, beside a copy of the samples.

use crate::support::Scratch;

const README: &str = include_str!("../../README.md");

fn blocks(language: &'static str) -> impl Iterator<Item = &'static str> {
    let fenced = README.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The tools are built already, so `cargo run` gives way to them, and Cargo's other lines are left out.
fn commands() -> impl Iterator<Item = String> {
    let lines = blocks("sh").flat_map(str::lines);
    let lines = lines.map(|line| line.replace("cargo run --release --bin solve --", "solve"));
    lines.filter(|line| !line.starts_with("cargo "))
}

fn with_samples() -> Scratch {
    let scratch = Scratch::with(&[]);
    scratch.succeeds(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/samples' ."));
    scratch
}

fn run_commands(has_gpu: bool) {
    let (scratch, mut count) = (with_samples(), 0);
    for line in commands() {
        let needs_gpu = line.contains("cuda") || line.starts_with("gpucheck");
        if has_gpu || !needs_gpu {
            scratch.succeeds(&format!("export HOME=$PWD; {line}"));
            count += 1;
        }
    }
    assert!(count >= 8, "only {count} commands were found");
}

#[test]
fn the_commands_work() {
    run_commands(false);
}

#[test]
#[ignore = "needs a GPU"]
fn the_commands_work_on_a_gpu_too() {
    run_commands(true);
}

#[test]
fn the_report_is_a_real_one() {
    let (command, shown) = (commands().next().unwrap(), blocks("text").next().unwrap());
    let printed = with_samples().succeeds(&command);
    // Times and rounding vary.
    let lasting = |report: &str| {
        let line = |line: &str| match line.split_once(':') {
            Some((label @ ("Backend" | "Error" | "Estimate" | "Seconds"), _)) => label.to_owned(),
            _ => line.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        report.lines().map(line).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(lasting(&printed), lasting(shown));
}
