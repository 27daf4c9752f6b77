//! A matrix of any shape, ready for products with it and with its adjoint.

use sparsum_backend::{Backend, EntryMap, Error, Result, Shape};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::input;
use crate::matrices::{column_numbers, selection};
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
    /// The rows and the columns of `B`: this rank's, and those of all.
    pub shape: [usize; 2],
    pub whole_shape: [usize; 2],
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
    /// `own` are this rank's whole rows of `matrix`.
    pub fn new(backend: B, mut matrix: B::Matrix<T>, own: &Csr<T>) -> Result<Self> {
        let ranks = backend.communicator();
        if ranks.on_any_rank(own.values().iter().any(|value| !value.is_finite())) {
            let numbers = column_numbers(&backend, &matrix);
            let fault = own.values().iter().position(|value| !value.is_finite()).map(|at| {
                let row = matrix.first_row() + own.offsets().partition_point(|&start| start <= at);
                let (name, column) =
                    (input::name(own.values()[at]), numbers[own.columns()[at] as usize] + 1);
                Error::Input(format!("the matrix has {name} in row {row}, column {column}"))
            });
            ranks.agree(fault.map_or(Ok(()), Err))?;
        }
        let most = |own: &mut dyn Iterator<Item = f64>| {
            ranks.each_rank(own.fold(0.0, f64::max)).into_iter().fold(0.0, f64::max)
        };
        let largest = most(&mut own.values().iter().map(|value| value.modulus()));
        let scale =
            if largest == 0.0 || MODERATE.contains(&largest) { 1.0 } else { unit_scale(largest) };
        if scale != 1.0 {
            let factors = backend.vector(&memory::filled(T::from_real(scale), matrix.rows()))?;
            matrix = backend.scale(Some(&factors), &matrix, None)?;
        }
        let is_adjoint = matrix.all_rows() < matrix.all_cols();
        let mut matrices = [matrix.clone(), backend.transpose(&matrix, true)?];
        matrices.rotate_left(usize::from(is_adjoint));
        let [of_rows, squares] = matrices.each_ref().map(|a| {
            backend.to_host::<T>(
                &backend.absolute_sums(&backend.map_entries::<T, T>(a, EntryMap::Square)?)?,
                a.rows(),
            )
        });
        let (of_rows, squares) = (of_rows?, squares?);
        let weights = squares.iter().map(|square| T::from_real(square.re().inverse_or_zero()));
        let used = squares.iter().map(|square| if square.re() > 0.0 { T::ONE } else { T::ZERO });
        Ok(Self {
            operators: [
                backend.to_solve_format::<T, T>(&matrices[0], 1.0)?,
                backend.to_solve_format::<T, T>(&matrices[1], 1.0)?,
            ],
            scale,
            shape: matrices.each_ref().map(Shape::rows),
            whole_shape: matrices.each_ref().map(Shape::all_rows),
            matrices,
            is_adjoint,
            norm: most(&mut of_rows.iter().chain(&squares).map(|square| square.re())).sqrt(),
            used: backend.vector(&used.into_vec())?,
            weights: backend.vector(&weights.into_vec())?,
            backend,
        })
    }

    pub fn sparse_part(&self) -> Result<SparsePart<B, T>> {
        let (backend, ranks, host) = (
            &self.backend,
            self.backend.communicator(),
            self.backend.whole_rows(&self.matrices[0])?,
        );
        let (rows, entries) = (self.shape[0], self.matrices[0].all_entries());
        let limit = hub_length(self.whole_shape[0], entries).max(entries.isqrt());
        let mut kept =
            (0..rows as u32).filter(|&row| host.span(row as usize).len() <= limit).into_vec();
        let mut dense_rows = ranks.total(rows - kept.len());
        if dense_rows > MOST_DENSE_ROWS {
            (kept, dense_rows) = ((0..rows as u32).into_vec(), 0);
        }
        let terms =
            kept.iter().map(|&row| (host.span(row as usize).len() as f64).powi(2)).sum::<f64>();
        let (terms, [mut matrix, mut adjoint]) =
            (ranks.each_rank(terms).into_iter().sum::<f64>(), self.matrices.clone());
        if dense_rows > 0 {
            let pick = selection::<B, T>(backend, kept, rows, |_| 1.0)?;
            adjoint = backend.transpose(&backend.multiply(&pick, &matrix)?, true)?;
            matrix = backend.transpose(&adjoint, true)?;
        }
        // Transposing sorts the rows.
        let normal = || backend.transpose(&backend.multiply(&adjoint, &matrix)?, true);
        let normal =
            (terms <= AFFORDABLE[0] * entries as f64 + AFFORDABLE[1]).then(normal).transpose()?;
        Ok(SparsePart { matrix, normal, dense_rows })
    }
}
