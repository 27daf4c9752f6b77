//! The report, as text and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};
use sparsum::{Attempt, Backend, Event, Level, Report, Status};

#[derive(Default)]
pub struct Timings {
    pub read: f64,
    pub device: f64,
    pub write: f64,
    pub total: f64,
}

/// Everything that is reported of one run.
pub struct Summary<'a> {
    pub name: &'a str,
    pub rows: usize,
    pub entries: usize,
    pub is_complex: bool,
    pub backend: &'a Backend,
    /// One for each column of the right-hand side.
    pub reports: &'a [Report],
    pub timings: Timings,
    /// Absent in a single process.
    pub ranks: Option<Ranks>,
}

/// The ranks of a job under `mpirun`. Each figure is the largest of any rank.
pub struct Ranks {
    pub count: usize,
    /// Messages sent, their bytes, and operations among all ranks.
    pub per_iteration: [f64; 3],
    pub peak_bytes: u64,
}

impl Summary<'_> {
    /// The column that fared worst, which speaks for the run.
    fn worst(&self) -> &Report {
        let order = |a: &&Report, b: &&Report| {
            let missed = |report: &Report| report.status != Status::Converged;
            missed(a).cmp(&missed(b)).then(a.residual.total_cmp(&b.residual))
        };
        self.reports.iter().max_by(order).expect("there is a right-hand side")
    }

    fn iterations(&self) -> usize {
        self.reports.iter().map(|report| report.iterations).sum()
    }

    fn seconds(&self) -> [(&'static str, f64); 7] {
        let sum = |phase: fn(&Report) -> f64| self.reports.iter().map(phase).sum();
        [
            ("read", self.timings.read),
            ("device", self.timings.device),
            ("upload", sum(|report| report.seconds.upload)),
            ("setup", sum(|report| report.seconds.setup)),
            ("solve", sum(|report| report.seconds.solve)),
            ("write", self.timings.write),
            ("total", self.timings.total),
        ]
    }

    fn cuda(&self) -> Option<&sparsum::Cuda> {
        if let Backend::Cuda(cuda) = self.backend { Some(cuda) } else { None }
    }

    pub fn json(&self) -> Value {
        let worst = self.worst();
        let attempt = |attempt: &Attempt| json!({"method": attempt.method, "iterations": attempt.iterations, "residual": attempt.residual, "outcome": attempt.outcome});
        let column = |report: &Report| json!({"status": report.status.name(), "iterations": report.iterations, "residual": report.residual});
        let busiest = |ranks: &Ranks| {
            let [messages, bytes, collectives] = ranks.per_iteration;
            json!({"messages_per_iteration": messages, "bytes_per_iteration": bytes, "collectives_per_iteration": collectives, "peak_bytes": ranks.peak_bytes})
        };
        let level = |level: &Level| json!({"rows": level.rows, "nonzeros": level.entries});
        json!({
            "status": worst.status.name(),
            "backend": if self.cuda().is_some() { "cuda" } else { "cpu" },
            "device": self.cuda().map(sparsum::Cuda::name),
            "ranks": self.ranks.as_ref().map_or(1, |ranks| ranks.count),
            "busiest_rank": self.ranks.as_ref().map(busiest),
            "threads": rayon::current_num_threads(),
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
            "advice": worst.advice,
            "columns": self.reports.iter().map(column).collect::<Value>(),
            "analysis_seconds": self.reports[0].seconds.analysis,
            "peak_device_bytes": self.cuda().map(sparsum::Cuda::peak_bytes),
            "seconds": self.seconds().into_iter().collect::<Value>(),
        })
    }

    pub fn text(&self) -> String {
        self.text_with(None)
    }

    /// The text, with a line on the `factors` of dense LU.
    pub fn text_with(&self, factors: Option<String>) -> String {
        let (worst, mut text) = (self.worst(), String::new());
        let mut line = |label: &str, content: String| _ = writeln!(text, "{label:<12}{content}");
        let field = if self.is_complex { "complex" } else { "real" };
        line(
            "Matrix:",
            format!("{}, {} rows, {} nonzeros, {field}", self.name, self.rows, self.entries),
        );
        line(
            "Backend:",
            match self.cuda() {
                Some(cuda) => format!(
                    "cuda, {}, {:.2} GB at the peak",
                    cuda.name(),
                    cuda.peak_bytes() as f64 / 1e9
                ),
                None => format!("cpu, threads: {}", rayon::current_num_threads()),
            },
        );
        if let Some(Ranks { count, per_iteration: [messages, bytes, _], peak_bytes }) = self.ranks {
            let (memory, sent) = (peak_bytes as f64 / 1e9, bytes / 1e6);
            line(
                "Ranks:",
                format!(
                    "{count}, each with up to {memory:.2} GB, and {messages:.0} messages of {sent:.2} MB in all for an iteration"
                ),
            );
        }
        line("Method:", format!("{}, as the matrix is {}", worst.method, worst.reason));
        if !worst.host_work.is_empty() {
            line("On host:", worst.host_work.join(", "));
        }
        if worst.attempts.len() > 1 {
            for (Attempt { method, iterations, residual, outcome, .. }, number) in
                worst.attempts.iter().zip(1..)
            {
                line(
                    &format!("Attempt {number}:"),
                    format!("{method}: {outcome}, at {residual:.1e} after {iterations} iterations"),
                );
            }
        }
        if self.reports.len() > 1 {
            line(
                "Columns:",
                format!(
                    "{}; their iterations are summed, and the error is the worst",
                    self.reports.len()
                ),
            );
        }
        factors.into_iter().for_each(|factors| line("Factors:", factors));
        line("Iterations:", self.iterations().to_string());
        line("Error:", format!("{:.3e}", worst.residual));
        line("Status:", worst.status.name().replace('_', " "));
        let shown = self
            .seconds()
            .into_iter()
            .filter(|(phase, _)| self.cuda().is_some() || !matches!(*phase, "device" | "upload"));
        line(
            "Seconds:",
            shown
                .map(|(phase, seconds)| format!("{phase} {seconds:.3}"))
                .collect::<Vec<_>>()
                .join(", "),
        );
        text
    }
}

/// What `-v` prints about an event.
pub fn describe(event: Event<'_>) -> String {
    match event {
        Event::Setup(method) => format!("setting up {method}\n"),
        Event::Levels([]) => String::new(),
        Event::Levels(levels) => {
            let row = |(number, level): (usize, &Level)| {
                format!("{number:>5} {:>12} {:>14}\n", level.rows, level.entries)
            };
            let complexity = levels.iter().map(|level| level.entries).sum::<usize>() as f64
                / levels[0].entries as f64;
            let table: String = levels.iter().enumerate().map(row).collect();
            format!(
                "level         rows       nonzeros\n{table}operator complexity {complexity:.2}\n"
            )
        }
        Event::Iteration(number, residual) => format!("{number:>5} {residual:.3e}\n"),
        _ => String::new(),
    }
}
