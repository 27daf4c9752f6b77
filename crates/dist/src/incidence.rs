//! The incidence matrices of edges and faces, with their ghost columns.

use std::sync::Arc;

use sparsum_backend::incidence::fields_on_host;
use sparsum_backend::{Backend, EntryMap, Incidence, Result};
use sparsum_matrix::Scalar;

use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Backend> Incidence for Dist<B> {
    fn map_entries<T: Scalar, U: Scalar>(&self, a: &Matrix<T>, map: EntryMap) -> Result<Matrix<U>> {
        Ok(Matrix {
            entries: Arc::new(Some(map.apply(&a.csr()).into()).into()),
            frame: a.frame.clone(),
        })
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
