//! The small problems of single rows, with what they need from other ranks.

use sparsum_backend::{Error, Result, Rowwise, Shape};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use crate::algebra::alike;
use crate::matrix::{on_cpu, sorted};
use crate::vector::Vector;
use crate::{Dist, Inner, Matrix};

impl<B: Inner> sparsum_backend::Factoring for Dist<B> {}

impl<B: Inner> Rowwise for Dist<B> {
    fn absolute_sums<T: Scalar>(&self, a: &Matrix<T>) -> Result<Vector<B, T>> {
        self.adopt(Cpu.absolute_sums(&a.on_cpu()?)?, a.rows())
    }

    fn project_rows<T: Scalar>(&self, u: &Matrix<T>, v: &Matrix<T>) -> Result<Vector<B, T>> {
        self.adopt(alike([u, v], |u, v| Cpu.project_rows(u, v))?.0, u.rows())
    }

    fn least_in_rows<T: Scalar>(&self, a: &Matrix<T>, x: &Vector<B, T>) -> Result<Vector<B, T>> {
        let x = a.frame.halo().extend(self.on_host(x)?);
        self.adopt(Cpu.least_in_rows(&a.on_cpu()?, &x)?, a.rows())
    }

    fn fit_inverse<T: Scalar>(&self, a: &Matrix<T>, longest: usize) -> Result<Matrix<T>> {
        let (rows, wide) = a.overlapped();
        let rows = on_cpu(sorted((*rows.csr()).clone(), a.rows()..wide.len()))?;
        a.derived(wide, Cpu.fit_inverse(&rows, longest)?)
    }

    fn sweep_factors<T: Scalar>(
        &self,
        _: &Matrix<T>,
        _: &Matrix<T>,
        _: &Vector<B, T>,
        _: f64,
    ) -> Result<Matrix<T>> {
        Err(Error::not_distributed("ilu0_chow_patel"))
    }

    fn choose_equations<T: Scalar>(
        &self,
        _: &Matrix<T>,
        _: [usize; 2],
        _: [f64; 2],
    ) -> Result<Vector<B, T>> {
        Err(Error::not_distributed("cpr_drs"))
    }
}
