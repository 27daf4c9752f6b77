//! Where a solve is, in the words of the progress line.

use std::time::Instant;

use sparsum::Event;

/// The iterations before their rate means anything.
const FEWEST_TO_EXTRAPOLATE: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Analysis,
    Setup,
    Iteration,
}

pub struct Progress {
    tolerance: f64,
    phase: Phase,
    since: Instant,
    method: String,
    /// The methods that this column has set up.
    attempts: usize,
    /// Which right-hand side this is, if there are several.
    column: String,
    /// The number and the residual of the last iteration.
    last: Option<(usize, f64)>,
    /// The seconds into this attempt and its least residual so far, after each iteration.
    records: Vec<(f64, f64)>,
}

impl Progress {
    pub fn new(tolerance: f64) -> Self {
        let (method, attempts, column, last, records) = Default::default();
        let (phase, since) = (Phase::Analysis, Instant::now());
        Self { tolerance, phase, since, method, attempts, column, last, records }
    }

    pub fn repeat(&mut self) {
        *self = Self::new(self.tolerance);
    }

    pub fn begin_column(&mut self, column: usize, columns: usize) {
        if columns > 1 {
            self.column = format!("column {} of {columns}", column + 1);
        }
        (self.attempts, self.last) = (usize::from(self.phase == Phase::Iteration), None);
        self.enter(self.phase);
    }

    pub fn note(&mut self, event: Event<'_>) {
        match event {
            Event::Setup(method) => {
                (self.method, self.attempts) = (method.into(), self.attempts + 1);
                self.enter(Phase::Setup);
            }
            Event::Levels(_) => self.enter(Phase::Iteration),
            Event::Iteration(number, residual) => {
                let least = self.records.last().map_or(residual, |record| residual.min(record.1));
                self.records.push((self.since.elapsed().as_secs_f64(), least));
                self.last = Some((number, residual));
            }
            _ => {}
        }
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
        self.records.clear();
    }

    /// What an interruption would cut short.
    pub fn activity(&self) -> String {
        match (self.phase, self.last) {
            (Phase::Analysis, _) => "analysing the matrix".into(),
            (Phase::Setup, None) => format!("setting up {}", self.method),
            (Phase::Setup, Some((number, residual))) => format!(
                "setting up {}, after iteration {number} had reached {residual:.1e}",
                self.method
            ),
            (Phase::Iteration, _) => format!("iterating with {}", self.method),
        }
    }

    /// The figures come first, in fewer words if need be, and the details as far as they fit.
    pub fn line(&self, width: usize) -> String {
        let spent = duration(self.since.elapsed().as_secs_f64());
        let mut line = match (self.phase, self.last) {
            (Phase::Analysis, _) => format!("analysing, {spent}"),
            (Phase::Setup, _) => format!("setting up, {spent}"),
            (Phase::Iteration, None) => format!("solving, {spent}"),
            (Phase::Iteration, Some((number, residual))) => {
                let left =
                    self.seconds_left().map(|seconds| format!(", {} left", duration(seconds)));
                let left = left.unwrap_or_default();
                let long = format!("solving: iteration {number}, residual {residual:.1e}{left}");
                if long.len() <= width {
                    long
                } else {
                    format!("it {number}, {residual:.1e}{left}")
                }
            }
        };
        let attempt =
            if self.attempts > 1 { format!("attempt {}", self.attempts) } else { String::new() };
        for detail in [&self.column, &attempt, &self.method] {
            if !detail.is_empty() && line.len() + " | ".len() + detail.len() <= width {
                line = format!("{line} | {detail}");
            }
        }
        line
    }

    /// For this column, at the rate of the later half of the attempt; nothing while it stalls.
    fn seconds_left(&self) -> Option<f64> {
        let later = self
            .records
            .get(self.records.len() / 2..)
            .filter(|_| self.records.len() >= FEWEST_TO_EXTRAPOLATE)?;
        let (&(then, before), &(now, residual)) = later.first().zip(later.last())?;
        let seconds = (now - then) * (residual / self.tolerance).ln() / (before / residual).ln();
        seconds.is_finite().then_some(seconds.max(0.0))
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{:.0} s", seconds.ceil()),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => "days".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An iteration every two seconds, each of which multiplies the residual by `factor`.
    fn after_six_iterations(factor: f64) -> Progress {
        let mut progress = Progress::new(1e-8);
        for event in [Event::Setup("first"), Event::Setup("cg"), Event::Levels(&[])] {
            progress.note(event);
        }
        progress.records = (1..=6).map(|k| (2.0 * f64::from(k), factor.powi(k))).collect();
        progress.last = Some((6, factor.powi(6)));
        progress
    }

    #[test]
    fn the_time_left_follows_the_rate_and_the_line_its_width() {
        let progress = after_six_iterations(0.5);
        let wide = "solving: iteration 6, residual 1.6e-2, 42 s left | attempt 2 | cg";
        assert_eq!(progress.line(80), wide);
        assert_eq!(progress.line(30), "it 6, 1.6e-2, 42 s left | cg");
        assert!(!after_six_iterations(1.0).line(80).contains("left"));
    }
}
