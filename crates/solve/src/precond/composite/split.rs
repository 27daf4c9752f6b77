//! The division of a saddle point's unknowns into flow and pressure, which outlasts its values.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::mask::Mask;
use crate::matrices::labelled_part;
use crate::precond::interface::{NearNullSpace, Solvable};

/// The flow or the pressure unknowns, and the ways to them and back.
pub struct Unknowns<B: Backend, T: Scalar> {
    rows: B::Labels,
    pick: B::Matrix<T>,
    place: B::Matrix<T>,
    pub gather: B::Operator<T>,
    pub scatter: B::Operator<T>,
}

/// The flow and the pressure. The pressure is scattered with the given sign.
pub fn split<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    mask: &Mask,
    sign: f64,
) -> Result<[Unknowns<B, T>; 2]> {
    let [flow, pressure] = mask.split::<B, T>(backend, a)?;
    Ok([Unknowns::new(backend, flow, 1.0)?, Unknowns::new(backend, pressure, sign)?])
}

impl<B: Backend, T: Scalar> Unknowns<B, T> {
    fn new(backend: &B, rows: B::Labels, sign: f64) -> Result<Self> {
        let place = backend.tentative::<T>(&rows, 1)?;
        let pick = backend.transpose(&place, false)?;
        let (gather, scatter) = (
            backend.to_solve_format::<T, T>(&pick, 1.0)?,
            backend.to_solve_format::<T, T>(&place, sign)?,
        );
        Ok(Self { rows, pick, place, gather, scatter })
    }

    /// The entries of `a` in these rows and in the columns of the other or the same unknowns. A `memory` makes
    /// that cheaper for later values.
    pub fn block(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
        columns: &Self,
        memory: Option<&mut Option<B::Products>>,
    ) -> Result<B::Matrix<T>> {
        match memory {
            Some(memory) => backend.repeated_submatrix(memory, &self.pick, a, &columns.place),
            None => backend.submatrix(&self.pick, a, &columns.place),
        }
    }

    /// These rows of the near-null-space vectors.
    pub fn candidates(
        &self,
        backend: &B,
        (all, width): NearNullSpace<'_, B, T>,
    ) -> Result<(B::Vector<T>, usize)> {
        Ok((labelled_part::<B, T>(backend, &self.rows, all, width)?, width))
    }
}
