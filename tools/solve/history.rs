//! The residual after every iteration, and its table.

use std::io::{self, Write};
use std::time::Instant;

use sparsum::{Attempt, Report};

#[derive(Clone, Copy)]
pub struct Point {
    /// Counted over all attempts on one right-hand side.
    pub iteration: usize,
    /// As the method estimates it.
    pub residual: f64,
    /// Since the analysis began.
    seconds: f64,
}

pub struct History {
    /// Whether there was no guess, so that the residual starts at one.
    pub starts_from_zero: bool,
    since: Instant,
    columns: Vec<Vec<Point>>,
}

/// The part of the history that one attempt made.
pub struct Stretch<'a> {
    pub attempt: &'a Attempt,
    /// The iterations of earlier attempts.
    pub start: usize,
    pub points: Vec<Point>,
}

impl History {
    pub fn new(starts_from_zero: bool) -> Self {
        Self { starts_from_zero, since: Instant::now(), columns: Vec::new() }
    }

    pub fn begin_column(&mut self) {
        self.columns.push(Vec::new());
    }

    pub fn record(&mut self, iteration: usize, residual: f64) {
        let point = Point { iteration, residual, seconds: self.since.elapsed().as_secs_f64() };
        self.columns.last_mut().expect("a column has begun").push(point);
    }

    /// Sorts out columns that were solved in one call, and so were recorded as one.
    pub fn split_columns(&mut self, reports: &[Report]) {
        let all = self.columns.concat();
        let mut rest = &all[..];
        let column = |report: &Report| {
            let last = rest.iter().position(|point| point.iteration >= report.iterations);
            let count = last.filter(|_| report.iterations > 0).map_or(0, |last| last + 1);
            rest.split_off(..count).unwrap_or_default().to_vec()
        };
        self.columns = reports.iter().map(column).collect();
    }

    /// The attempts on a column, whose report is `report`.
    pub fn stretches<'a>(&self, column: usize, report: &'a Report) -> Vec<Stretch<'a>> {
        // The iterations of an attempt that ends in an error are not counted, so numbers can recur.
        let mut counted: Vec<Point> = Vec::new();
        for point in &self.columns[column] {
            counted.truncate(counted.partition_point(|old| old.iteration < point.iteration));
            counted.push(*point);
        }
        let mut end = 0;
        let stretch = |attempt: &'a Attempt| {
            let start = end;
            end += attempt.iterations;
            let own = counted.iter().filter(|point| (start + 1..=end).contains(&point.iteration));
            Stretch { attempt, start, points: own.copied().collect() }
        };
        report.attempts.iter().map(stretch).collect()
    }

    pub fn write_csv(&self, output: &mut impl Write, reports: &[Report]) -> io::Result<()> {
        writeln!(output, "iteration,residual,seconds,column,attempt,method")?;
        for (column, report) in reports.iter().enumerate() {
            for (stretch, attempt) in self.stretches(column, report).iter().zip(1..) {
                let rest = format!("{},{attempt},\"{}\"", column + 1, stretch.attempt.method);
                for Point { iteration, residual, seconds } in &stretch.points {
                    writeln!(output, "{iteration},{residual:e},{seconds:.6},{rest}")?;
                }
            }
        }
        Ok(())
    }
}
