//! The report, as text and as JSON.

use std::time::Instant;

use serde_json::Value;
use sparsum::{Attempt, Backend, Determinant, Inertia, Report, Status};
use sparsum_cli::{Exit, Failure, Sheet};

use crate::solve::args::Args;
use crate::solve::failure::with_flags;

#[derive(Default)]
pub struct Timings {
    pub read: f64,
    pub device: f64,
    pub write: f64,
    pub total: f64,
}

impl Timings {
    /// Stops the clocks of the whole run and of its writing.
    pub fn end(&mut self, start: Instant, writing: Instant) {
        (self.write, self.total) = (writing.elapsed().as_secs_f64(), start.elapsed().as_secs_f64());
    }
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
    pub factors: Option<Factors>,
}

/// Those of dense LU.
pub struct Factors {
    pub seconds: f64,
    pub gflops: f64,
    /// The pivot that shows the matrix to be singular, from 1.
    pub singular_pivot: Option<usize>,
}

/// The ranks of a job under `mpirun`. Each figure is the largest of any rank.
pub struct Ranks {
    pub count: usize,
    /// Messages sent, their bytes, operations among all ranks, and waits for messages.
    pub per_iteration: [f64; 4],
    pub in_setup: [u64; 4],
    pub peak_bytes: u64,
}

impl Summary<'_> {
    /// Prints the report, and fails if a tolerance was missed.
    pub fn conclude(&self, args: &Args, stdout_is_taken: bool) -> Result<Exit, Failure> {
        self.solved().warnings().for_each(|warning| args.common.warn(warning));
        let printed =
            args.common.report(args.json.then(|| self.json()), &self.text(), stdout_is_taken);
        let advice = self
            .reports
            .iter()
            .map(|report| (report.status != Status::Converged).then_some(&*report.advice));
        miss(advice).map_or(printed, Err)
    }

    fn seconds(&self) -> [(&'static str, f64); 7] {
        let ([upload, setup, solve], Timings { read, device, write, total }) =
            (self.solved().seconds(), &self.timings);
        [
            ("read", *read),
            ("device", *device),
            upload,
            setup,
            solve,
            ("write", *write),
            ("total", *total),
        ]
    }

    fn solved(&self) -> sparsum::Summary<'_> {
        let Self { rows, entries, backend, reports, .. } = *self;
        let (threads, ranks) =
            (rayon::current_num_threads(), self.ranks.as_ref().map_or(1, |ranks| ranks.count));
        sparsum::Summary { rows, entries, backend, threads, ranks, reports }
    }

    fn json(&self) -> Value {
        let mut json = self.solved().json();
        json["seconds"] = self.seconds().into_iter().collect();
        if let Some(Ranks { per_iteration, in_setup, peak_bytes, .. }) = self.ranks {
            let busiest = &mut json["busiest_rank"];
            for (kind, name) in
                ["messages", "bytes", "collectives", "waits"].into_iter().enumerate()
            {
                busiest[format!("{name}_per_iteration")] = per_iteration[kind].into();
                busiest[format!("{name}_in_setup")] = in_setup[kind].into();
            }
            busiest["peak_bytes"] = peak_bytes.into();
        }
        if let Some(Factors { seconds, gflops, singular_pivot }) = self.factors {
            json["factor_seconds"] = seconds.into();
            json["gflops"] = gflops.into();
            json["singular_pivot"] = singular_pivot.into();
        }
        json
    }

    fn text(&self) -> String {
        let (worst, mut sheet) = (self.solved().worst(), Sheet::default());
        let mut line = |label: &str, content: String| sheet.line(label, content);
        line("Matrix", describe_matrix(self.name, self.rows, self.entries, self.is_complex));
        line(
            "Backend",
            match self.solved().cuda() {
                Some(cuda) => format!(
                    "cuda, {}, {:.2} GB at the peak",
                    cuda.name(),
                    cuda.peak_bytes() as f64 / 1e9
                ),
                None => format!("cpu, threads: {}", rayon::current_num_threads()),
            },
        );
        if let Some(Ranks { count, per_iteration: [messages, bytes, ..], peak_bytes, .. }) =
            self.ranks
        {
            let (memory, sent) = (peak_bytes as f64 / 1e9, bytes / 1e6);
            line(
                "Ranks",
                format!(
                    "{count}, each with up to {memory:.2} GB, and {messages:.0} messages of {sent:.2} MB in all for an iteration"
                ),
            );
        }
        line("Method", worst.method.clone());
        line("Reason", worst.reason.clone());
        if !worst.host_work.is_empty() {
            line("On host", worst.host_work.join(", "));
        }
        if worst.attempts.len() > 1 {
            for (Attempt { method, iterations, residual, outcome, seconds, .. }, number) in
                worst.attempts.iter().zip(1..)
            {
                line(
                    &format!("Attempt {number}"),
                    format!(
                        "{method}: {outcome}, at {residual:.1e}; iterations: {iterations}, seconds: {seconds:.3}"
                    ),
                );
            }
        }
        if self.reports.len() > 1 {
            line(
                "Columns",
                format!(
                    "{}; their iterations are summed, and the error is the worst",
                    self.reports.len()
                ),
            );
        }
        if let Some(Factors { seconds, gflops, .. }) = self.factors {
            line("Factors", format!("{seconds:.3} s, {gflops:.1} GFLOP/s"));
        }
        if let Some(Inertia { positive, negative, zero, .. }) = worst.inertia {
            line("Inertia", format!("{positive} positive, {negative} negative, {zero} zero"));
        }
        if let Some(Determinant { log_modulus, sign, .. }) = worst.determinant {
            let sign = if sign.im == 0.0 { format!("{:+}", sign.re) } else { format!("{sign:.6}") };
            line("Log det", format!("{log_modulus:.6} for the modulus, with the sign {sign}"));
        }
        line("Iterations", self.solved().iterations().to_string());
        line("Error", format!("{:.3e}", worst.residual));
        if let Some(residual) = worst.normal_residual {
            line("Normal", format!("{residual:.3e} for A'r over A'b, which the tolerance is for"));
        }
        line(
            "Estimate",
            format!("{:.0e} for the relative error in x", self.solved().error_estimate()),
        );
        line("Status", worst.status.name().replace('_', " "));
        let shown = self.seconds().into_iter().filter(|(phase, _)| {
            self.solved().cuda().is_some() || !matches!(*phase, "device" | "upload")
        });
        line(
            "Seconds",
            shown
                .map(|(phase, seconds)| format!("{phase} {seconds:.3}"))
                .collect::<Vec<_>>()
                .join(", "),
        );
        sheet.into_text()
    }
}

pub fn describe_matrix(name: &str, rows: usize, entries: usize, is_complex: bool) -> String {
    let field = if is_complex { "complex" } else { "real" };
    format!("{name}, {rows} rows, {entries} nonzeros, {field}")
}

/// The failure for the first right-hand side that has a cause of a miss.
pub fn miss<'a>(causes: impl ExactSizeIterator<Item = Option<&'a str>>) -> Option<Failure> {
    let has_several = causes.len() > 1;
    let (cause, column) = causes.zip(1..).find_map(|(cause, column)| Some((cause?, column)))?;
    let place = if has_several { format!("column {column}: ") } else { String::new() };
    Some(Failure::missed(format!("{place}{}", with_flags(cause))))
}
