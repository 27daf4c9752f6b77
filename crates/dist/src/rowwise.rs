//! The small problems of single rows, with what they need from other ranks.

use sparsum_backend::{Borders, Error, Result, Rowwise, Shape, vertices_among};
use sparsum_matrix::Scalar;

use crate::halo::Halo;
use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Borders> sparsum_backend::Factoring for Dist<B> {}

impl<B: Borders> Rowwise for Dist<B> {
    fn accurate_residual<T: Scalar>(
        &self,
        a: &Matrix<T>,
        x: &Vector<B, T>,
        b: &Vector<B, T>,
    ) -> Result<[Vector<B, T>; 2]> {
        let (x, b) = (self.extended(a.frame.halo(), x)?, self.padded(b, a.local().rows())?);
        let [r, floor] =
            self.with_local([a.local()], |[a]| self.inner.accurate_residual(a, &x, &b))?;
        Ok([self.leading(r, a.rows())?, self.leading(floor, a.rows())?])
    }

    fn absolute_sums<T: Scalar>(&self, a: &Matrix<T>) -> Result<Vector<B, T>> {
        self.of_rows(a, |a| self.inner.absolute_sums(a))
    }

    fn project_rows<T: Scalar>(&self, u: &Matrix<T>, v: &Matrix<T>) -> Result<Vector<B, T>> {
        self.leading(self.alike([u, v], |[u, v]| self.inner.project_rows(u, v))?.0, u.rows())
    }

    fn least_in_rows<T: Scalar>(&self, a: &Matrix<T>, x: &Vector<B, T>) -> Result<Vector<B, T>> {
        let x = self.extended(a.frame.halo(), x)?;
        self.of_rows(a, |a| self.inner.least_in_rows(a, &x))
    }

    fn vertices<T: Scalar>(&self, a: &Matrix<T>) -> Result<Vector<B, T>> {
        let (rows, wide) = a.on_host().sorted_overlap();
        let halo = Halo::new(&self.world, &wide);
        self.adopt(
            vertices_among(&rows.csr(), a.rows(), &|own| halo.extend(own), &|own| halo.extend(own)),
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
        let [traces, blocks] = self.with_local([rows.local()], |[a]| {
            self.inner.block_traces(a, weights, cut.as_deref())
        })?;
        let blocks = a.derived(nodes.in_blocks(3), self.keep(blocks)?);
        Ok([Matrix::new(&self.world, &nodes.layout.clone(), nodes, self.keep(traces)?), blocks])
    }

    fn rigid_body_modes<T: Scalar>(
        &self,
        places: &Vector<B, T>,
        weights: &Vector<B, T>,
        rows: usize,
    ) -> Result<Vector<B, T>> {
        let modes = self.inner.rigid_body_modes::<T>(
            &self.padded(places, rows)?,
            &self.padded(weights, rows)?,
            rows,
        );
        self.leading(self.alone(modes)?, 6 * rows)
    }

    fn fit_inverse<T: Scalar>(&self, a: &Matrix<T>, longest: usize) -> Result<Matrix<T>> {
        let (rows, wide) = a.sorted_overlap();
        Ok(a.derived(wide, self.local_matrix([rows], |[a]| self.inner.fit_inverse(a, longest))?))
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
