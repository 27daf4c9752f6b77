//! What a caller learns of its last solve.

use serde_json::{Value, json};
use sparsum::{Backend, Preview, Report, Status, Summary};

/// It becomes JSON only if somebody asks, which would take longer than a small solve.
pub struct Outcome {
    /// The rows and the entries of the whole matrix.
    pub size: [usize; 2],
    /// Where the solve ended.
    pub backend: Backend,
    /// Those of a process.
    pub threads: usize,
    /// The processes.
    pub ranks: usize,
    /// One for each right-hand side, of which there is at least one.
    pub reports: Vec<Report>,
    /// What the solver has had to say of its matrix and its backend since the solve before.
    pub remarks: Vec<String>,
    /// Further fields of the JSON.
    pub more: Vec<(&'static str, Value)>,
}

impl Outcome {
    /// The reports as one.
    pub fn summary(&self) -> Summary<'_> {
        let Self { size: [rows, entries], threads, ranks, .. } = *self;
        Summary { rows, entries, backend: &self.backend, threads, ranks, reports: &self.reports }
    }

    /// Why the first right-hand side that missed did so. They count from 1.
    pub fn miss(&self) -> Option<String> {
        let (report, column) =
            self.reports.iter().zip(1..).find(|(report, _)| report.status != Status::Converged)?;
        Some(if self.reports.len() > 1 {
            format!("column {column}: {}", report.advice)
        } else {
            report.advice.clone()
        })
    }

    /// Doubts that did not stop the solve.
    pub fn warnings(&self) -> Vec<String> {
        self.remarks.iter().cloned().chain(self.summary().warnings()).collect()
    }

    /// The gist, under the command's labels.
    pub fn lines(&self) -> String {
        let (summary, worst) = (self.summary(), self.summary().worst());
        let backend = summary.cuda().map_or(format!("cpu, threads: {}", self.threads), |cuda| {
            format!("cuda, {}", cuda.name())
        });
        let levels: Vec<String> = worst.levels.iter().map(|level| level.rows.to_string()).collect();
        let [_, (_, setup), (_, solve)] = summary.seconds();
        let lines = [
            ("Backend", backend),
            ("Method", worst.method.clone()),
            ("Reason", worst.reason.clone()),
            ("Levels", levels.join(", ")),
            ("Iterations", summary.iterations().to_string()),
            ("Error", format!("{:.3e}", worst.residual)),
            ("Estimate", format!("{:.0e} for the relative error in x", summary.error_estimate())),
            ("Status", worst.status.name().replace('_', " ")),
            ("Seconds", format!("setup {setup:.3}, solve {solve:.3}")),
        ];
        let all = lines
            .into_iter()
            .chain(self.warnings().into_iter().map(|warning| ("Warning", warning)));
        all.filter(|(_, words)| !words.is_empty())
            .map(|(label, words)| format!("{label}: {words}\n"))
            .collect()
    }

    /// The command's report, with the warnings that it prints.
    pub fn json(&self) -> Value {
        let mut json = self.summary().json();
        json["seconds"]["total"] =
            self.summary().seconds().iter().map(|phase| phase.1).sum::<f64>().into();
        json["warnings"] = self.warnings().into();
        self.more.iter().for_each(|(name, value)| json[name] = value.clone());
        json
    }
}

/// Its fields have the names that `matinfo` gives them.
pub fn preview_json(preview: &Preview) -> Value {
    json!({
        "method": preview.method,
        "reason": preview.reason,
        "memory_bytes": preview.bytes,
        "is_symmetric": preview.is_symmetric,
        "block_size": preview.block_size,
        "constraint_rows": preview.constraint_rows,
        "floating_parts": preview.floating_parts,
    })
}
