//! Counts and ranges: the solver's survey of the rows, and what a reader wants besides.

use std::sync::Arc;

use rayon::prelude::*;
use sparsum_backend::{Algebra, Result, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar};

use crate::each_row;

/// What the entries of a matrix add up to. Each range is the least and the greatest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Census {
    /// The entries that a row stores.
    pub row_lengths: [usize; 2],
    /// The rows with no value but zero.
    pub empty_rows: usize,
    /// How far the entries reach below the diagonal, and above it.
    pub bandwidth: [usize; 2],
    /// The entries that are stored although they are zero.
    pub stored_zeros: usize,
    /// The entries that are NaN or infinite. No range includes them.
    pub not_finite: usize,
    /// The real parts of the stored entries.
    pub real_parts: Option<[f64; 2]>,
    /// The moduli of those that are not zero.
    pub moduli: Option<[f64; 2]>,
    /// The diagonal of a square matrix that has rows, all of them finite.
    pub diagonal: Option<Diagonal>,
}

/// The rows of a square matrix, counted by their diagonal entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Diagonal {
    /// It is neither of the next two.
    pub positive: usize,
    /// Its real part is negative.
    pub negative: usize,
    /// It is zero, or not stored.
    pub zero: usize,
    /// It is not zero, and at least the absolute sum of the row's other entries.
    pub dominant: usize,
    /// It is a quarter more than that sum.
    pub very_dominant: usize,
}

impl Census {
    /// Counts in two passes.
    pub fn of<T: Scalar>(a: &Arc<Csr<T>>) -> Result<Self> {
        let survey = Cpu.survey(&Cpu.upload(a)?)?;
        let tally = each_row(a.rows())
            .fold(|| Tally::NONE, |tally, row| tally.with_row(a, row))
            .reduce(|| Tally::NONE, Tally::joined);
        let (zero, negative) =
            ((survey.zero_diagonal + survey.empty) as usize, survey.negative_diagonal as usize);
        let has_diagonal = a.rows() == a.cols() && a.rows() > 0 && survey.not_finite == 0;
        let found = |range: [f64; 2]| (range[0] <= range[1]).then_some(range);
        Ok(Self {
            row_lengths: [tally.shortest_row.min(a.entries()), survey.longest_row as usize],
            empty_rows: survey.empty as usize,
            bandwidth: tally.bandwidth,
            stored_zeros: tally.zeros,
            not_finite: tally.not_finite,
            real_parts: found(tally.real_parts),
            moduli: found(tally.moduli),
            diagonal: has_diagonal.then(|| Diagonal {
                positive: a.rows() - zero - negative,
                negative,
                zero,
                dominant: survey.dominant as usize,
                very_dominant: survey.very_dominant as usize,
            }),
        })
    }
}

/// What the survey leaves out, for some of the rows.
struct Tally {
    shortest_row: usize,
    bandwidth: [usize; 2],
    zeros: usize,
    not_finite: usize,
    real_parts: [f64; 2],
    moduli: [f64; 2],
}

impl Tally {
    const NONE: Self = Self {
        shortest_row: usize::MAX,
        bandwidth: [0; 2],
        zeros: 0,
        not_finite: 0,
        real_parts: [f64::INFINITY, f64::NEG_INFINITY],
        moduli: [f64::INFINITY, f64::NEG_INFINITY],
    };

    fn with_row<T: Scalar>(mut self, a: &Csr<T>, row: usize) -> Self {
        let columns = &a.columns()[a.span(row)];
        self.shortest_row = self.shortest_row.min(columns.len());
        if let Some((&first, &last)) = columns.first().zip(columns.last()) {
            let [below, above] = &mut self.bandwidth;
            *below = row.saturating_sub(first as usize).max(*below);
            *above = (last as usize).saturating_sub(row).max(*above);
        }
        for &value in &a.values()[a.span(row)] {
            if !value.is_finite() {
                self.not_finite += 1;
                continue;
            }
            self.real_parts = widened(self.real_parts, [value.re(); 2]);
            if value == T::ZERO {
                self.zeros += 1;
            } else {
                self.moduli = widened(self.moduli, [value.modulus(); 2]);
            }
        }
        self
    }

    fn joined(self, other: Self) -> Self {
        Self {
            shortest_row: self.shortest_row.min(other.shortest_row),
            bandwidth: [0, 1].map(|side| self.bandwidth[side].max(other.bandwidth[side])),
            zeros: self.zeros + other.zeros,
            not_finite: self.not_finite + other.not_finite,
            real_parts: widened(self.real_parts, other.real_parts),
            moduli: widened(self.moduli, other.moduli),
        }
    }
}

fn widened([least, greatest]: [f64; 2], [low, high]: [f64; 2]) -> [f64; 2] {
    [least.min(low), greatest.max(high)]
}
