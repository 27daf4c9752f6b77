//! The small problems of single rows, with what they need from other ranks.

use sparsum_backend::{Backend, Error, Result, Rowwise, Shape, vertices_among};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use crate::algebra::alike;
use crate::halo::Halo;
use crate::matrix::{from_cpu, on_cpu, sorted};
use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Backend> sparsum_backend::Factoring for Dist<B> {}

impl<B: Backend> Rowwise for Dist<B> {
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

    fn vertices<T: Scalar>(&self, a: &Matrix<T>) -> Result<Vector<B, T>> {
        let (rows, wide) = a.overlapped();
        let (rows, halo) =
            (sorted((*rows.csr()).clone(), a.rows()..wide.len()), Halo::new(&self.world, &wide));
        self.adopt(
            vertices_among(&rows, a.rows(), &|own| halo.extend(own), &|own| halo.extend(own)),
            a.rows(),
        )
    }

    fn block_traces<T: Scalar>(
        &self,
        a: &Matrix<T>,
        weights: [f64; 2],
        cut: Option<&[f64]>,
    ) -> Result<[Matrix<T>; 2]> {
        let (nodes, rows) = a.in_whole_nodes(3)?;
        let cut = cut.map(|signs| Halo::new(&self.world, &nodes).extend(signs.to_vec()));
        let [traces, blocks] = Cpu.block_traces(&on_cpu(rows.csr())?, weights, cut.as_deref())?;
        let blocks = a.derived(nodes.in_blocks(3), blocks)?;
        Ok([Matrix::new(&self.world, &nodes.layout.clone(), nodes, from_cpu(traces)?), blocks])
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
