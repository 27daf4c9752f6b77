//! What the tools and the bindings report of a solve for one or more right-hand sides.

use serde_json::{Value, json};
use sparsum_solve::{Attempt, Level, Report, Status};

use crate::{Backend, Cuda};

/// The reports of all right-hand sides, of which there is at least one.
pub struct Summary<'a> {
    pub rows: usize,
    pub entries: usize,
    pub backend: &'a Backend,
    pub threads: usize,
    pub ranks: usize,
    pub reports: &'a [Report],
}

impl<'a> Summary<'a> {
    /// Those of the first column, and the others of the column whose solution is the most in doubt.
    pub fn warnings(&self) -> impl Iterator<Item = String> + use<'a> {
        let doubt = |(report, _): &(&Report, usize)| {
            (report.warnings.len(), report.error_estimate.to_bits())
        };
        let (most, column) =
            self.reports.iter().zip(1..).max_by_key(doubt).expect("there is a right-hand side");
        let first = &self.reports[0].warnings;
        let others = most.warnings.iter().filter(|warning| !first.contains(warning));
        first
            .iter()
            .cloned()
            .chain(others.map(move |warning| format!("column {column}: {warning}")))
    }

    pub fn error_estimate(&self) -> f64 {
        self.reports.iter().map(|report| report.error_estimate).fold(0.0, f64::max)
    }

    /// The column that fared worst, which speaks for the run.
    pub fn worst(&self) -> &'a Report {
        let order = |a: &&Report, b: &&Report| {
            let judged = |report: &Report| report.normal_residual.unwrap_or(report.residual);
            let missed = |report: &Report| report.status != Status::Converged;
            missed(a).cmp(&missed(b)).then(judged(a).total_cmp(&judged(b)))
        };
        self.reports.iter().max_by(order).expect("there is a right-hand side")
    }

    pub fn iterations(&self) -> usize {
        self.reports.iter().map(|report| report.iterations).sum()
    }

    pub fn cuda(&self) -> Option<&'a Cuda> {
        if let Backend::Cuda(cuda) = self.backend { Some(cuda) } else { None }
    }

    pub fn json(&self) -> Value {
        let worst = self.worst();
        let attempt = |attempt: &Attempt| json!({"method": attempt.method, "iterations": attempt.iterations, "residual": attempt.residual, "outcome": attempt.outcome, "seconds": attempt.seconds});
        let column = |report: &Report| json!({"status": report.status.name(), "iterations": report.iterations, "residual": report.residual, "error_estimate": report.error_estimate});
        let level = |level: &Level| json!({"rows": level.rows, "nonzeros": level.entries});
        let mut json = json!({
            "status": worst.status.name(),
            "backend": if self.cuda().is_some() { "cuda" } else { "cpu" },
            "device": self.cuda().map(Cuda::name),
            "ranks": self.ranks,
            "busiest_rank": null,
            "threads": self.threads,
            "rows": self.rows,
            "nonzeros": self.entries,
            "method": worst.method,
            "reason": worst.reason,
            "parameters": worst.parameters,
            "levels": worst.levels.iter().map(level).collect::<Value>(),
            "on_host": worst.host_work,
            "attempts": worst.attempts.iter().map(attempt).collect::<Value>(),
            "iterations": self.iterations(),
            "residual": worst.residual,
            "error_estimate": self.error_estimate(),
            "inertia": worst.inertia.map(|found| json!({"positive": found.positive, "negative": found.negative, "zero": found.zero})),
            "determinant": worst.determinant.map(|found| json!({"log_modulus": found.log_modulus, "sign": [found.sign.re, found.sign.im]})),
            "advice": worst.advice,
            "columns": self.reports.iter().map(column).collect::<Value>(),
            "analysis_seconds": self.reports[0].seconds.analysis,
            "peak_device_bytes": self.cuda().map(Cuda::peak_bytes),
            "seconds": self.seconds().into_iter().collect::<Value>(),
        });
        if let Some(residual) = worst.normal_residual {
            json["normal_residual"] = residual.into();
            (0..).zip(self.reports).for_each(|(at, report): (usize, _)| {
                json["columns"][at]["normal_residual"] = report.normal_residual.into()
            });
        }
        json
    }

    pub fn seconds(&self) -> [(&'static str, f64); 3] {
        let sum = |phase: fn(&Report) -> f64| self.reports.iter().map(phase).sum();
        [
            ("upload", sum(|report| report.seconds.upload)),
            ("setup", sum(|report| report.seconds.setup)),
            ("solve", sum(|report| report.seconds.solve)),
        ]
    }
}
