//! The operations that build a level, across the ranks.

use sparsum_backend::{Backend, Coarsening, Reach, Result, Storage, Strength, Truncation};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use crate::halo::Halo;
use crate::labels::Labels;
use crate::matrix::{from_cpu, on_cpu};
use crate::vector::Vector;
use crate::{Dist, Matrix, aggregate, pmis, tentative};

impl<B: Backend> Coarsening for Dist<B> {
    type StrengthGraph = Vec<u8>;
    type Labels = Labels;

    fn label_count(&self, labels: &Labels) -> usize {
        labels.coarse.layout.total() as usize
    }

    fn indicator<T: Scalar>(&self, labels: &Labels) -> Result<Vector<B, T>> {
        self.adopt(Cpu.indicator(&labels.local)?, labels.rows.len())
    }

    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Vec<u8>> {
        Cpu.upload_strength_graph(flags)
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Vec<u8>> {
        Ok(Cpu.strength_with(&a.csr(), rule, &|measures| a.frame.halo().pull(measures)))
    }

    fn aggregate<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>, reach: Reach) -> Result<Labels> {
        Ok(aggregate::aggregate(a, links, reach))
    }

    fn cf_split<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>) -> Result<Labels> {
        Ok(pmis::split(a, links))
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Matrix<T>> {
        let rows = labels.rows.map(|start| start * block as u64);
        let local = from_cpu(Cpu.tentative(&labels.local, block)?)?;
        Ok(Matrix::new(&self.world, &rows, labels.coarse.in_blocks(block), local))
    }

    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Vector<B, T>,
        width: usize,
    ) -> Result<(Matrix<T>, Vector<B, T>)> {
        let (q, r) =
            tentative::fit(&self.world, labels, [block, width], self.on_host(candidates)?)?;
        Ok((q, self.vector(&r)?))
    }

    fn smooth_prolongator<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Vec<u8>>,
        damping: f64,
        tentative: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (left, (right, columns)) = (a.csr(), tentative.rows_for(&a.frame));
        if left.entries() == 0 {
            return Ok(Matrix::new(&self.world, &a.frame.rows, columns, (*right.csr()).clone()));
        }
        let smoothed = self.local_product([left, right.csr()], |[a, tentative]| {
            let links = links.map(|flags| self.inner.upload_strength_graph(flags)).transpose()?;
            self.inner.smooth_prolongator(a, links.as_ref(), damping, tentative, truncation)
        });
        Ok(Matrix::new(&self.world, &a.frame.rows, columns, smoothed?))
    }

    fn truncate<T: Scalar>(&self, p: &Matrix<T>, truncation: Truncation) -> Result<Matrix<T>> {
        p.derived(p.frame.columns.clone(), Cpu.truncate(&p.on_cpu()?, truncation)?)
    }

    /// Coarse points lie up to two links away, so this takes the ghosts' rows and their links.
    fn interpolate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Vec<u8>,
        coarse: &Labels,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (_, fetched) =
            a.frame.halo().gather_lists(|row| links[a.csr().span(row)].iter().copied());
        let (links, (rows, wide)) = ([&links[..], &fetched].concat(), a.overlapped());
        let (points, columns) = coarse.extended(&Halo::new(&self.world, &wide));
        a.derived(columns, Cpu.interpolate(&on_cpu(rows.csr())?, &links, &points, truncation)?)
    }
}
