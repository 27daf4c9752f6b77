//! The CPU's coarsening operations.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::parallel::{PIECE, duplicate, map_ranges, tabulate, zeros};
use super::{Cpu, Matrix, aggregate, interpolate, split, strength, tentative, truncate};
use crate::Result;
use crate::seam::{Coarsening, NO_LABEL, Reach, Strength, Truncation};

/// A coarse index or [`NO_LABEL`] for each row.
pub struct Labels {
    pub(super) of_row: Vec<u32>,
    pub(super) count: usize,
}

impl Labels {
    /// Takes labels that are below `count`, or [`NO_LABEL`].
    pub fn new(of_row: Vec<u32>, count: usize) -> Self {
        let is_sound = |label: u32| (label == NO_LABEL) | (label < count as u32);
        assert!(of_row.iter().fold(true, |all, &label| all & is_sound(label)));
        Self { of_row, count }
    }

    /// The label of each row.
    #[inline]
    pub fn of_row(&self) -> &[u32] {
        &self.of_row
    }

    /// Numbers the chosen rows in order.
    pub(super) fn number(rows: usize, chosen: impl Fn(usize) -> bool + Sync) -> Self {
        let mut firsts = map_ranges(rows, PIECE, |rows| rows.filter(|&row| chosen(row)).count());
        let count = firsts.iter_mut().fold(0, |sum, first| sum + std::mem::replace(first, sum));
        let mut of_row = zeros(rows);
        of_row.par_chunks_mut(PIECE).zip(firsts).enumerate().for_each(
            |(piece, (labels, mut next))| {
                for (row, label) in (piece * PIECE..).zip(labels) {
                    let chosen = chosen(row);
                    *label = std::hint::select_unpredictable(chosen, next as u32, NO_LABEL);
                    next += usize::from(chosen);
                }
            },
        );
        Self { of_row, count }
    }
}

impl Cpu {
    /// [`Coarsening::strength`] where some rows lie elsewhere. A link is judged by one measure of
    /// each of its two rows, and `complete` fills in those that are missing.
    pub fn strength_with<T: Scalar>(
        &self,
        a: &Csr<T>,
        rule: Strength,
        complete: &dyn Fn(&mut [f64]),
    ) -> Vec<u8> {
        match rule {
            Strength::Diagonal(threshold) => strength::against_diagonal(a, threshold, complete),
            Strength::Relative(threshold) => strength::against_row(a, threshold, complete),
        }
    }
}

impl Coarsening for Cpu {
    type Links = Vec<u8>;
    type Labels = Labels;

    fn label_count(&self, labels: &Labels) -> usize {
        labels.count
    }

    fn indicator<T: Scalar>(&self, labels: &Labels) -> Result<Vec<T>> {
        let labels = &labels.of_row;
        Ok(tabulate(labels.len(), PIECE, |row| {
            T::from_real(f64::from(u8::from(labels[row] != NO_LABEL)))
        }))
    }

    fn upload_links(&self, flags: &[u8]) -> Result<Vec<u8>> {
        Ok(duplicate(flags))
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Vec<u8>> {
        Ok(self.strength_with(&a.csr, rule, &|_| ()))
    }

    fn aggregate<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>, reach: Reach) -> Result<Labels> {
        Ok(aggregate::aggregate(&a.csr, links, reach))
    }

    fn split<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>) -> Result<Labels> {
        Ok(split::split(&a.csr, links))
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Matrix<T>> {
        Ok(tentative::piecewise_constant(labels, block).into())
    }

    fn fit<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Vec<T>,
        width: usize,
    ) -> Result<(Matrix<T>, Vec<T>)> {
        let (tentative, coarse) = tentative::fit(labels, block, candidates, width);
        Ok((tentative.into(), coarse))
    }

    fn smooth<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Vec<u8>>,
        damping: f64,
        tentative: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (a, tentative) = (&*a.csr, &*tentative.csr);
        Ok(Matrix::from(match links {
            Some(links) => interpolate::smooth_filtered(a, links, damping, tentative, truncation),
            None => interpolate::smooth(a, damping, tentative, truncation),
        }))
    }

    fn truncate<T: Scalar>(&self, p: &Matrix<T>, truncation: Truncation) -> Result<Matrix<T>> {
        Ok(truncate::truncate(&p.csr, truncation).into())
    }

    fn interpolate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Vec<u8>,
        coarse: &Labels,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        Ok(interpolate::extended(&a.csr, links, coarse, truncation).into())
    }
}
