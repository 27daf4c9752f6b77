//! `--check`: the verdict on a solution from any other program.

use std::path::Path;

use serde_json::{Value, json};
use sparsum::{Backend, Check, Complex64, Error, Family, Options, Solver};
use sparsum_cli::{Exit, Failure, Sheet, interrupt};

use crate::solve::args::{Args, Request};
use crate::solve::report::{describe_matrix, miss};
use crate::solve::system::{Files, Stored, System};

pub fn run(args: &Args, request: &Request, solution: &Path) -> Result<Exit, Failure> {
    let files = Files::read(args, request, &mut |_, _| false)?;
    interrupt::note_activity("checking the solution");
    let judge = if files.is_complex() { judge::<Complex64> } else { judge::<f64> };
    judge(args, request, files, solution)
}

fn judge<T: Stored>(
    args: &Args,
    request: &Request,
    files: Files,
    solution: &Path,
) -> Result<Exit, Failure> {
    let system = files.into_system::<T>(args, request)?;
    let checks = judge_columns(&system, &|options| {
        Solver::with_options(system.a.clone(), &Backend::Cpu, options)
    })?;
    conclude::<T>(args, (&system.name, [system.a.rows(), system.a.entries()]), solution, &checks)
}

/// The verdict on each column, by the solver that `build` makes.
pub fn judge_columns<T: Stored, A>(
    system: &System<T, A>,
    build: &dyn Fn(Options<T>) -> Result<Solver<T>, Error>,
) -> Result<Vec<Check>, Failure> {
    let mut options = system.options.clone();
    // This spares the analysis from weighing a factorisation, and ranks from moving their rows.
    (options.family, options.keeps_rows) = (Family::Iterative, true);
    let checks = build(options).and_then(|solver| {
        let columns = system.columns.iter().zip(system.guesses.iter().flatten());
        columns.map(|(b, x)| solver.check(b, x)).collect()
    });
    checks.map_err(|error| system.failure(error))
}

/// Prints the report on a matrix with this name and so many rows and entries, and fails if a column has.
pub fn conclude<T: Stored>(
    args: &Args,
    (name, [rows, entries]): (&str, [usize; 2]),
    solution: &Path,
    checks: &[Check],
) -> Result<Exit, Failure> {
    let missed = miss(checks.iter().map(|check| check.shortfall.as_deref()));
    let residual = checks.iter().map(|check| check.residual).fold(0.0, f64::max);
    let status = |is_missed: bool| if is_missed { "failed" } else { "passed" };
    let mut sheet = Sheet::default();
    sheet.line("Matrix", describe_matrix(name, rows, entries, T::IS_COMPLEX));
    sheet.line("Solution", sparsum_io::input_name(solution));
    if checks.len() > 1 {
        sheet.line("Columns", format!("{}; the error is the worst", checks.len()));
    }
    sheet.line("Error", format!("{residual:.3e}"));
    sheet.line("Status", status(missed.is_some()));
    let column = |check: &Check| json!({"status": status(check.shortfall.is_some()), "residual": check.residual});
    let json = json!({
        "status": status(missed.is_some()),
        "rows": rows,
        "nonzeros": entries,
        "residual": residual,
        "advice": missed.as_ref().map_or("", |failure| &failure.message),
        "columns": checks.iter().map(column).collect::<Value>(),
    });
    let printed = args.common.report(args.json.then_some(json), &sheet.into_text(), false);
    missed.map_or(printed, Err)
}
