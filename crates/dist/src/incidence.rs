//! The incidence matrices of edges and faces, with their ghost columns.

use sparsum_backend::incidence::fields_on_host;
use sparsum_backend::{Borders, EntryMap, Incidence, Result};
use sparsum_matrix::Scalar;

use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Borders> Incidence for Dist<B> {
    fn map_entries<T: Scalar, U: Scalar>(&self, a: &Matrix<T>, map: EntryMap) -> Result<Matrix<U>> {
        let images = self.with_local([a.local()], |[a]| self.inner.map_entries::<T, U>(a, map))?;
        Ok(Matrix::in_frame(a.frame.clone(), self.keep(images)?))
    }

    fn vector_fields(
        &self,
        nodes: &Matrix<f64>,
        vectors: &[Vector<B, f64>; 3],
    ) -> Result<Matrix<f64>> {
        let [x, y, z] = vectors.each_ref().map(|own| self.on_host(own));
        let fields = fields_on_host(&nodes.csr(), [&x?, &y?, &z?]);
        Ok(Matrix::new(&self.world, &nodes.frame.rows, nodes.frame.columns.in_blocks(3), fields))
    }
}
