//! The work of applying something once. It is counted, not timed, so that choices that rest on it repeat.

use std::ops::{Add, AddAssign, Mul};

use sparsum_backend::Shape;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Work {
    /// What all threads stream together.
    pub bytes: f64,
    /// What substitution reads, where rows wait for each other.
    pub chained_bytes: f64,
    /// The parallel steps, each of which takes a while to start.
    pub steps: f64,
}

impl Work {
    /// One step that goes through so many vectors of `U`.
    pub fn vectors<U>(count: usize, rows: usize) -> Self {
        Self { bytes: (count * rows * size_of::<U>()) as f64, steps: 1.0, ..Self::default() }
    }

    /// A product with a matrix of `U` whose entries come in squares with the side `block`.
    pub fn product<U>(a: &impl Shape, block: usize) -> Self {
        let each = size_of::<U>() as f64 + 4.0 / (block * block) as f64;
        Self::vectors::<U>(3, a.all_rows())
            + Self { bytes: each * a.all_entries() as f64, ..Self::default() }
    }

    /// Substitution with so many entries of `U`.
    pub fn substitution<U>(entries: usize) -> Self {
        Self {
            chained_bytes: (entries * (size_of::<U>() + 4)) as f64,
            steps: 1.0,
            ..Self::default()
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            chained_bytes: self.chained_bytes + other.chained_bytes,
            steps: self.steps + other.steps,
        }
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<usize> for Work {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        let times = times as f64;
        Self {
            bytes: times * self.bytes,
            chained_bytes: times * self.chained_bytes,
            steps: times * self.steps,
        }
    }
}
