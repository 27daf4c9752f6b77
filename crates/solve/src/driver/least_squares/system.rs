//! A matrix of any shape, ready for products with it and with its adjoint.

use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::input;
use crate::matrices::selection;
use crate::problem::unit_scale;
use crate::structure::hubs::hub_length;

/// Entries in this range have fourth powers that a double holds.
const MODERATE: std::ops::Range<f64> = 1e-30..1e30;
/// Each dense row that is left out of a preconditioner costs an iteration.
const MOST_DENSE_ROWS: usize = 64;
/// A product may take so many terms for each entry, and so many in any case.
const AFFORDABLE: [f64; 2] = [200.0, 1e7];

/// `B` is the matrix or its adjoint, whichever is at least as tall as wide.
pub struct System<B: Backend, T: Scalar> {
    pub backend: B,
    /// `B` and `Bᴴ`, times `scale`.
    matrices: [B::Matrix<T>; 2],
    pub operators: [B::Operator<T>; 2],
    pub scale: f64,
    /// The rows and the columns of `B`.
    pub shape: [usize; 2],
    pub is_adjoint: bool,
    /// The length of the longest row or column, which is about its norm.
    pub norm: f64,
    /// One for each column of `B` that has an entry.
    pub used: B::Vector<T>,
    /// One over the diagonal of `BᴴB`, where that is not zero.
    pub weights: B::Vector<T>,
}

/// `B` without a few dense rows, and `BᴴB` of that if it is affordable.
pub struct SparsePart<B: Backend, T: Scalar> {
    pub matrix: B::Matrix<T>,
    pub normal: Option<B::Matrix<T>>,
    pub dense_rows: usize,
}

impl<B: Backend, T: Scalar> System<B, T> {
    pub fn new(backend: B, mut a: Arc<Csr<T>>) -> Result<Self> {
        if a.rows().min(a.cols()) == 0 {
            return Err(Error::Input(format!(
                "the matrix has {} rows and {} columns",
                a.rows(),
                a.cols()
            )));
        }
        if !a.is_canonical() {
            return Err(Error::Input(
                "the rows of the matrix must be sorted by column and free of duplicates".into(),
            ));
        }
        if let Some(at) = a.values().iter().position(|value| !value.is_finite()) {
            let (row, column) =
                (a.offsets().partition_point(|&start| start <= at), a.columns()[at] + 1);
            return Err(Error::Input(format!(
                "the matrix has {} in row {row}, column {column}",
                input::name(a.values()[at])
            )));
        }
        let largest = a.values().iter().map(|value| value.modulus()).fold(0.0, f64::max);
        let scale =
            if largest == 0.0 || MODERATE.contains(&largest) { 1.0 } else { unit_scale(largest) };
        if scale != 1.0 {
            a = a.map(|_, _, value| value.scaled(scale)).into();
        }
        let (mut of_rows, mut of_columns) =
            (memory::zeroed::<f64>(a.rows()), memory::zeroed::<f64>(a.cols()));
        for (row, of_row) in of_rows.iter_mut().enumerate() {
            for (column, value) in a.row(row) {
                *of_row += value.modulus_squared();
                of_columns[column] += value.modulus_squared();
            }
        }
        let (is_adjoint, matrix) = (a.rows() < a.cols(), backend.upload(&a)?);
        let mut matrices = [matrix.clone(), backend.transpose(&matrix, true)?];
        matrices.rotate_left(usize::from(is_adjoint));
        let squares = if is_adjoint { &of_rows } else { &of_columns };
        let weights = squares.iter().map(|square| T::from_real(square.inverse_or_zero()));
        let used = squares.iter().map(|&square| if square > 0.0 { T::ONE } else { T::ZERO });
        Ok(Self {
            operators: [
                backend.to_solve_format::<T, T>(&matrices[0], 1.0)?,
                backend.to_solve_format::<T, T>(&matrices[1], 1.0)?,
            ],
            matrices,
            scale,
            shape: [a.rows().max(a.cols()), a.rows().min(a.cols())],
            is_adjoint,
            norm: of_rows.iter().chain(&of_columns).copied().fold(0.0, f64::max).sqrt(),
            used: backend.vector(&used.into_vec())?,
            weights: backend.vector(&weights.into_vec())?,
            backend,
        })
    }

    pub fn sparse_part(&self) -> Result<SparsePart<B, T>> {
        let (backend, host) = (&self.backend, self.backend.download(&self.matrices[0])?);
        let limit = hub_length(host.rows(), host.entries()).max(host.entries().isqrt());
        let mut kept = (0..host.rows() as u32)
            .filter(|&row| host.span(row as usize).len() <= limit)
            .into_vec();
        if host.rows() - kept.len() > MOST_DENSE_ROWS {
            kept = (0..host.rows() as u32).into_vec();
        }
        let terms =
            kept.iter().map(|&row| (host.span(row as usize).len() as f64).powi(2)).sum::<f64>();
        let (dense_rows, [mut matrix, mut adjoint]) =
            (host.rows() - kept.len(), self.matrices.clone());
        if dense_rows > 0 {
            let pick = selection::<B, T>(backend, kept, host.rows(), |_| 1.0)?;
            adjoint = backend.transpose(&backend.multiply(&pick, &matrix)?, true)?;
            matrix = backend.transpose(&adjoint, true)?;
        }
        // Transposing sorts the rows.
        let normal = || backend.transpose(&backend.multiply(&adjoint, &matrix)?, true);
        let normal = (terms <= AFFORDABLE[0] * host.entries() as f64 + AFFORDABLE[1])
            .then(normal)
            .transpose()?;
        Ok(SparsePart { matrix, normal, dense_rows })
    }
}
