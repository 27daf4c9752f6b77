//! The CPU's coarsening operations.

mod aggregate;
mod claims;
mod components;
mod interpolate;
pub mod labels;
mod pmis;
pub mod strength;
pub mod sweep;
mod tentative;
pub mod truncate;

use labels::Labels;
use sparsum_backend::{Coarsening, NO_LABEL, Reach, Result, Strength, Truncation};
use sparsum_matrix::Scalar;

use crate::Cpu;
use crate::matrix::Matrix;
use crate::parallel::{PIECE, duplicate, tabulate};

impl Coarsening for Cpu {
    type StrengthGraph = Vec<u8>;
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

    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Vec<u8>> {
        Ok(duplicate(flags))
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Vec<u8>> {
        Ok(strength::flags(&a.csr, rule, &|_| ()))
    }

    fn aggregate<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>, reach: Reach) -> Result<Labels> {
        Ok(aggregate::aggregate(&a.csr, links, reach))
    }

    fn cf_split<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>) -> Result<Labels> {
        Ok(pmis::split(&a.csr, links))
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Matrix<T>> {
        Ok(tentative::piecewise_constant(labels, block).into())
    }

    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Vec<T>,
        width: usize,
    ) -> Result<(Matrix<T>, Vec<T>)> {
        let (tentative, coarse) = tentative::fit(labels, block, candidates, width);
        Ok((tentative.into(), coarse))
    }

    fn smooth_prolongator<T: Scalar>(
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
