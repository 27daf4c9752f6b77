//! The report of a dense solve: the fields of a sparse one, and the factorisation's rate.

use serde_json::{Value, json};
use sparsum::{Cuda, Status};
use sparsum_direct::dense::{Attempt, Ending, Goal, Measure, Pivot, Precision, operations};

use crate::report::Timings;

/// One factorisation and its solves. Times are in seconds.
pub struct Run {
    /// The attempts on each right-hand side.
    pub columns: Vec<Vec<Attempt>>,
    pub first_precision: Precision,
    pub lost_pivot: Option<Pivot>,
    pub factor: f64,
    pub upload: f64,
    pub analysis: f64,
    pub setup: f64,
    pub solve: f64,
}

pub struct Summary<'a> {
    pub name: &'a str,
    pub side: usize,
    pub is_complex: bool,
    pub cuda: Option<&'a Cuda>,
    pub goal: Goal,
    pub run: Run,
    pub timings: Timings,
}

pub fn method(precision: Precision) -> &'static str {
    match precision {
        Precision::Double => "dense lu",
        Precision::Mixed => "dense lu, mixed precision",
    }
}

fn last(attempts: &[Attempt]) -> &Attempt {
    attempts.last().expect("every column is attempted")
}

fn iterations(attempts: &[Attempt]) -> usize {
    attempts.iter().map(|attempt| attempt.iterations).sum()
}

fn status(attempt: &Attempt) -> &'static str {
    Status::name(match attempt.ending {
        Ending::Converged => Status::Converged,
        Ending::OutOfIterations => Status::OutOfIterations,
        Ending::Singular(_) => Status::Singular,
        Ending::PrecisionLimit => Status::PrecisionLimit,
        Ending::Stagnation => Status::Stagnation,
    })
}

fn name_pivot(Pivot { column, size }: Pivot) -> String {
    let size = if size == 0.0 { "zero".into() } else { format!("{size:.1e} of its row") };
    format!("pivot {} is {size}", column + 1)
}

impl Summary<'_> {
    /// The attempts on the column that fared worst, which speaks for the run.
    fn worst(&self) -> &[Attempt] {
        let badness = |attempts: &&Vec<Attempt>| {
            let Attempt { ending, measure, .. } = last(attempts);
            (*ending != Ending::Converged, measure.residual.abs().to_bits())
        };
        self.run.columns.iter().max_by_key(badness).expect("there is a right-hand side")
    }

    fn advice(&self, attempt: &Attempt) -> Option<String> {
        let (Measure { residual, weighted, .. }, tolerance) =
            (attempt.measure, self.goal.tolerance);
        let cause = match attempt.ending {
            Ending::Converged => return None,
            Ending::OutOfIterations => "out of iterations. Allow more".into(),
            Ending::Singular(pivot) => format!(
                "singular matrix: {}, so that column depends on those before it. Check the equations",
                name_pivot(pivot)
            ),
            Ending::PrecisionLimit => format!(
                "the limit of double precision: the solution is as exact as rounding allows. Ask for a tolerance above {:.1e}",
                attempt.measure.error()
            ),
            Ending::Stagnation => {
                "stagnation: the factors are too inexact to refine with. Try --method iterative"
                    .into()
            }
        };
        Some(match residual <= tolerance {
            true => format!(
                "large rows hide the others, which leave a residual of {weighted:.1e}; {cause}"
            ),
            false => {
                format!("the residual {residual:.1e} misses the tolerance {tolerance:.1e}; {cause}")
            }
        })
    }

    pub fn first_miss(&self) -> Option<(usize, String)> {
        let mut columns = self.run.columns.iter().enumerate();
        columns.find_map(|(column, attempts)| Some((column, self.advice(last(attempts))?)))
    }

    /// A singular matrix that no miss names.
    pub fn warning(&self) -> Option<String> {
        let pivot = self.run.lost_pivot.filter(|_| self.first_miss().is_none())?;
        Some(format!(
            "{}: the matrix may be singular, and this solution one of many",
            name_pivot(pivot)
        ))
    }

    fn has_fallen_back(&self) -> bool {
        self.run.columns.iter().any(|attempts| attempts.len() > 1)
    }

    fn reason(&self) -> &'static str {
        if self.has_fallen_back() {
            "an array that mixed precision did not solve"
        } else {
            "an array"
        }
    }

    fn gigaflops(&self) -> f64 {
        operations(self.side, self.is_complex) / self.run.factor / 1e9
    }

    fn iterations(&self) -> usize {
        self.run.columns.iter().map(|attempts| iterations(attempts)).sum()
    }

    fn seconds(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let (Timings { read, device, write, total }, run) = (&self.timings, &self.run);
        let phases = ["read", "device", "upload", "setup", "solve", "write", "total"];
        phases.into_iter().zip([*read, *device, run.upload, run.setup, run.solve, *write, *total])
    }

    pub fn json(&self) -> Value {
        let (worst, Goal { tolerance, max_iterations }) = (last(self.worst()), self.goal);
        let attempt = |one: &Attempt| json!({"method": method(one.precision), "iterations": one.iterations, "residual": one.measure.residual, "outcome": status(one)});
        let column = |all: &Vec<Attempt>| json!({"status": status(last(all)), "iterations": iterations(all), "residual": last(all).measure.residual});
        json!({
            "status": status(worst),
            "backend": self.cuda.map_or("cpu", |_| "cuda"),
            "device": self.cuda.map(Cuda::name),
            "ranks": 1,
            "threads": rayon::current_num_threads(),
            "rows": self.side,
            "nonzeros": self.side * self.side,
            "method": method(worst.precision),
            "reason": self.reason(),
            "parameters": {
                "solver": {"tol": tolerance, "maxiter": max_iterations},
                "dense": {"precision": self.run.first_precision.name()},
            },
            "levels": [],
            "on_host": [],
            "attempts": self.worst().iter().map(attempt).collect::<Value>(),
            "iterations": self.iterations(),
            "residual": worst.measure.residual,
            "advice": self.advice(worst).unwrap_or_default(),
            "columns": self.run.columns.iter().map(column).collect::<Value>(),
            "factor_seconds": self.run.factor,
            "gflops": self.gigaflops(),
            "singular_pivot": self.run.lost_pivot.map(|pivot| pivot.column + 1),
            "analysis_seconds": self.run.analysis,
            "peak_device_bytes": self.cuda.map(Cuda::peak_bytes),
            "seconds": self.seconds().collect::<Value>(),
        })
    }

    pub fn text(&self) -> String {
        let (Self { name, side, run, .. }, worst) = (self, last(self.worst()));
        let field = if self.is_complex { "complex" } else { "real" };
        let backend = self.cuda.map_or_else(
            || format!("cpu, threads: {}", rayon::current_num_threads()),
            |cuda| {
                format!(
                    "cuda, {}, {:.2} GB at the peak",
                    cuda.name(),
                    cuda.peak_bytes() as f64 / 1e9
                )
            },
        );
        let seconds = self
            .seconds()
            .filter(|(phase, _)| self.cuda.is_some() || !["device", "upload"].contains(phase))
            .map(|(phase, seconds)| format!("{phase} {seconds:.3}"));
        let lines = [
            ("Matrix:", format!("{name}, {side} rows, dense, {field}")),
            ("Backend:", backend),
            ("Method:", format!("{}, as the matrix is {}", method(worst.precision), self.reason())),
            ("Factors:", format!("{:.3} s, {:.1} GFLOP/s", run.factor, self.gigaflops())),
            ("Iterations:", self.iterations().to_string()),
            ("Error:", format!("{:.3e}", worst.measure.residual)),
            ("Status:", status(worst).replace('_', " ")),
            ("Seconds:", seconds.collect::<Vec<_>>().join(", ")),
        ];
        lines.map(|(label, content)| format!("{label:<12}{content}\n")).concat()
    }
}
