//! Small systems as MatrixMarket text, with known solutions.

use std::fmt::Write;

use sparsum::{Complex64, Matrix, ReadOptions};

use crate::support::Scratch;

/// Entries `(row, column, value)` from zero. Duplicates add up.
#[derive(Clone)]
pub struct System {
    pub rows: usize,
    pub entries: Vec<(usize, usize, Complex64)>,
}

impl System {
    /// The five-point Laplacian with fixed walls, or with closed ones.
    pub fn grid(side: usize, closed: bool) -> Self {
        let mut system = Self { rows: side * side, entries: Vec::new() };
        for row in 0..side * side {
            let (i, j) = (row / side, row % side);
            let beside = [
                (i > 0, row.wrapping_sub(side)),
                (j > 0, row.wrapping_sub(1)),
                (j + 1 < side, row + 1),
                (i + 1 < side, row + side),
            ];
            let inside = beside.iter().filter(|neighbour| neighbour.0);
            system.add(row, row, if closed { inside.clone().count() as f64 } else { 4.0 });
            inside.for_each(|neighbour| system.add(row, neighbour.1, -1.0));
        }
        system
    }

    pub fn add(&mut self, row: usize, column: usize, value: impl Into<Complex64>) {
        self.rows = self.rows.max(row + 1);
        self.entries.push((row, column, value.into()));
    }

    pub fn map(
        mut self,
        change: impl Fn(usize, usize, Complex64) -> (usize, usize, Complex64),
    ) -> Self {
        self.entries.iter_mut().for_each(|entry| *entry = change(entry.0, entry.1, entry.2));
        self
    }

    /// Values between one and two with no pattern to them.
    pub fn solution(&self) -> Vec<Complex64> {
        (0..self.rows).map(|i| (1.0 + (i * i % 101) as f64 / 101.0).into()).collect()
    }

    pub fn apply(&self, x: &[Complex64]) -> Vec<Complex64> {
        let mut y = vec![Complex64::ZERO; self.rows];
        self.entries.iter().for_each(|&(row, column, value)| y[row] += value * x[column]);
        y
    }

    /// A folder with `A.mtx`, and the `b.mtx` that belongs to [`System::solution`].
    pub fn save(&self) -> Scratch {
        let mut sums = std::collections::BTreeMap::new();
        self.entries.iter().for_each(|&(row, column, value)| {
            *sums.entry((row, column)).or_insert(Complex64::ZERO) += value
        });
        let field = field(sums.values());
        let mut text = format!(
            "%%MatrixMarket matrix coordinate {field} general\n{0} {0} {1}\n",
            self.rows,
            sums.len()
        );
        for ((row, column), value) in sums {
            writeln!(text, "{} {} {}", row + 1, column + 1, number(value, field)).unwrap();
        }
        Scratch::with(&[("A.mtx", &text), ("b.mtx", &array(&[&self.apply(&self.solution())]))])
    }
}

fn field<'a>(mut values: impl Iterator<Item = &'a Complex64>) -> &'static str {
    if values.any(|value| value.im != 0.0) { "complex" } else { "real" }
}

fn number(value: Complex64, field: &str) -> String {
    if field == "real" {
        format!("{:e}", value.re)
    } else {
        format!("{:e} {:e}", value.re, value.im)
    }
}

pub fn array(columns: &[&[Complex64]]) -> String {
    let field = field(columns.iter().copied().flatten());
    let header = format!(
        "%%MatrixMarket matrix array {field} general\n{} {}\n",
        columns[0].len(),
        columns.len()
    );
    columns
        .iter()
        .copied()
        .flatten()
        .fold(header, |text, &value| text + &number(value, field) + "\n")
}

/// The values of a dense file, row by row.
pub fn values(scratch: &Scratch, name: &str) -> Vec<Complex64> {
    match sparsum::read(&scratch.path(name), &ReadOptions::default()).unwrap().matrix {
        Matrix::Dense(dense) => dense.values().iter().map(Complex64::from).collect(),
        Matrix::DenseComplex(dense) => dense.into_values(),
        other => panic!("{name} holds a {}", other.shape()),
    }
}

pub fn distance(x: &[Complex64], y: &[Complex64]) -> f64 {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| (x - y).norm()).fold(0.0, f64::max)
}

/// The JSON report of `solve ARGUMENTS`, which must exit with `code`.
#[track_caller]
pub fn report(scratch: &Scratch, arguments: &str, code: i32) -> serde_json::Value {
    scratch.json(&format!("solve --json {arguments}"), code)
}
