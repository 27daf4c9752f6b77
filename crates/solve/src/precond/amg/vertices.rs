//! The first coarse level of a hierarchical basis: its functions of lowest order, which are a subset
//! of the rows (Bank, Dupont and Yserentant, "The hierarchical basis multigrid method", 1988).

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use crate::matrices::{component, sorted};

/// Labels the nodes of `block` unknowns that are vertices, unless most are.
pub fn find<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    block: usize,
) -> Result<Option<B::Labels>> {
    let mut scalar = a.clone();
    if block > 1 {
        let [pick, place] = component::<B, T>(backend, a.rows(), [0, block])?;
        scalar = backend.submatrix(&pick, a, &place)?;
    }
    if backend.survey(&scalar)?.out_of_order > 0 {
        scalar = sorted(backend, &scalar)?;
    }
    let [others, vertices] = backend.partition::<T>(&backend.vertices(&scalar)?)?;
    Ok((backend.label_count(&vertices) < backend.label_count(&others)).then_some(vertices))
}
