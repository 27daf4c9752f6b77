//! A time-stepping loop: heat spreads through a cube whose conductivity grows with temperature.
//! Each step changes the values of the matrix and keeps its pattern.
//!
//! `cargo run --release --example heat -- [cpu|cuda] [CELLS ALONG AN EDGE]`

use std::error::Error;
use std::ops::ControlFlow;

use sparsum::{Backend, Csr, Cuda, Device, Options, Solver, Status};

/// The time step over the square of a cell's width.
const STEP: f64 = 100.0;

/// One implicit Euler step, with walls at zero and the conductivity of the last step.
fn assemble(n: usize, temperature: &[f64]) -> Result<Csr<f64>, Box<dyn Error>> {
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for (cell, &own) in temperature.iter().enumerate() {
        let mut row = vec![(cell, 1.0)];
        for stride in [1, n, n * n] {
            let place = cell / stride % n;
            let below = (place > 0).then(|| cell - stride);
            for other in [below, (place + 1 < n).then_some(cell + stride)] {
                let conductance =
                    STEP * (1.0 + own + other.map_or(0.0, |other| temperature[other]));
                row[0].1 += conductance;
                row.extend(other.map(|other| (other, -conductance)));
            }
        }
        row.sort_by_key(|entry| entry.0);
        columns.extend(row.iter().map(|entry| entry.0));
        values.extend(row.iter().map(|entry| entry.1));
        offsets.push(columns.len());
    }
    Ok(Csr::from_slices(temperature.len(), &offsets, &columns, &values)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let backend = match arguments.next().as_deref() {
        None | Some("cpu") => Backend::Cpu,
        Some("cuda") => Backend::Cuda(Cuda::new(Device::open(0)?)?),
        Some(other) => return Err(format!("the backend is cpu or cuda, not {other}").into()),
    };
    let n: usize = arguments.next().map_or(Ok(48), |text| text.parse())?;
    let mut temperature = vec![0.0; n * n * n];

    let mut options = Options::default();
    options.expects_updates = true;
    let mut solver = Solver::with_options(assemble(n, &temperature)?, &backend, options)?;
    for step in 1..=10 {
        let heated: Vec<f64> = temperature.iter().map(|old| old + 0.5).collect();
        let (next, report) =
            solver.solve_from(&heated, Some(&temperature), &mut |_| ControlFlow::Continue(()))?;
        if report.status != Status::Converged {
            return Err(report.advice.into());
        }
        temperature = next;
        println!(
            "step {step:2}: peak {:.4}, setup {:.4} s, {} iterations in {:.4} s",
            temperature.iter().copied().fold(0.0, f64::max),
            report.seconds.setup,
            report.iterations,
            report.seconds.solve
        );
        solver.update(assemble(n, &temperature)?)?;
    }
    Ok(())
}
