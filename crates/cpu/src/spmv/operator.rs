//! A matrix in its solve format on the host.
//!
//! Copying a matrix into slices costs about as much as dozens of products gain from them. So one that
//! is converted unchanged is multiplied in place until it has been used that often. Both forms add a
//! sorted row's terms in the same order. One that is made of blocks stays in place, and is read by blocks.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use super::blocked::Blocked;
use super::in_place::{multiply_nodes, multiply_rows};
use super::sliced::Sliced;
use super::sliced::shape::{LANES, WINDOW};
use crate::matrix::Matrix;
use crate::parallel::{PIECE, vectorized};
use crate::rows::block_row::SIDE;

const PRODUCTS_BEFORE_SLICING: usize = 48;

pub struct Operator<T> {
    stored: Stored<T>,
    /// The rows that are multiplied before they are finished.
    window: usize,
    /// The rows of one parallel task, a whole number of windows.
    task: usize,
}

enum Stored<T> {
    Shared {
        matrix: Matrix<T>,
        products: AtomicUsize,
        /// Absent if there was no memory for it.
        sliced: OnceLock<Option<Sliced<T>>>,
    },
    /// The caller's matrix, which is made of full blocks.
    Nodal(Matrix<T>),
    Sliced(Sliced<T>),
    Blocked(Blocked<T>),
}

impl<T: Scalar> Operator<T> {
    pub(crate) fn new<S: Scalar>(a: &Matrix<S>, factor: f64) -> Self {
        let stored = match (a as &dyn Any).downcast_ref::<Matrix<T>>() {
            Some(a) if factor == 1.0 && a.is_input && a.is_nodal() => Stored::Nodal(a.clone()),
            Some(a) if factor == 1.0 && a.is_input => Stored::Shared {
                matrix: a.clone(),
                products: AtomicUsize::new(0),
                sliced: OnceLock::new(),
            },
            _ => Blocked::new(a, factor)
                .map_or_else(|| Stored::Sliced(Sliced::new(a, factor)), Stored::Blocked),
        };
        let window = if let Stored::Blocked(_) | Stored::Nodal(_) = stored {
            WINDOW - WINDOW % SIDE
        } else {
            WINDOW
        };
        let task = window
            * (2 * PIECE * a.csr.rows() / (window * (a.csr.entries() + a.csr.rows() + 1))).max(1);
        Self { stored, window, task }
    }

    /// The bytes of the matrix that a product reads.
    pub fn bytes(&self) -> usize {
        match &self.stored {
            Stored::Shared { matrix: Matrix { csr, .. }, sliced, .. } => {
                sliced.get().and_then(Option::as_ref).map_or(
                    size_of_val(csr.offsets())
                        + size_of_val(csr.columns())
                        + size_of_val(csr.values()),
                    Sliced::bytes,
                )
            }
            Stored::Nodal(Matrix { csr, .. }) => {
                size_of_val(csr.offsets())
                    + size_of_val(csr.columns()) / SIDE
                    + size_of_val(csr.values())
            }
            Stored::Sliced(sliced) => sliced.bytes(),
            Stored::Blocked(blocked) => blocked.bytes(),
        }
    }

    fn form(&self) -> Form<'_, T> {
        match &self.stored {
            Stored::Shared { matrix, products, .. }
                if products.fetch_add(1, Relaxed) < PRODUCTS_BEFORE_SLICING =>
            {
                Form::Rows(&matrix.csr)
            }
            Stored::Shared { matrix, sliced, .. } => {
                let sliced = sliced.get_or_init(|| memory::catch(|| Sliced::new(matrix, 1.0)).ok());
                sliced.as_ref().map_or(Form::Rows(&matrix.csr), Form::Slices)
            }
            Stored::Nodal(matrix) => Form::Nodes(&matrix.csr),
            Stored::Sliced(sliced) => Form::Slices(sliced),
            Stored::Blocked(blocked) => Form::Blocks(blocked),
        }
    }

    /// Calls `finish(first row, (A x)[rows], y[rows], sums)` for short runs of rows, and returns what
    /// that adds to the sums in fixed groups of rows. A shorter `y` gets only the first rows.
    pub(crate) fn multiply(
        &self,
        x: &[T],
        y: &mut [T],
        finish: impl Fn(usize, &[T], &mut [T], &mut [T; LANES]) + Sync,
    ) -> Vec<[T; LANES]> {
        let form = self.form();
        let ((rows, cols), rows_at_once) = match form {
            Form::Rows(a) => ((a.rows(), a.cols()), 1),
            Form::Nodes(a) => ((a.rows(), a.cols()), SIDE),
            Form::Slices(a) => (a.shape(), 1),
            Form::Blocks(a) => (a.shape(), SIDE),
        };
        assert!(y.len() <= rows && x.len() == cols);
        let Self { window, task, .. } = *self;
        let run = |(index, y): (usize, &mut [T])| {
            vectorized(
                #[inline(always)]
                || {
                    let (mut products, mut sums) = ([T::ZERO; WINDOW], [T::ZERO; LANES]);
                    for (first, y) in (index * task..).step_by(window).zip(y.chunks_mut(window)) {
                        let own = &mut products[..y.len().next_multiple_of(rows_at_once)];
                        // SAFETY: `x` has the width of the matrix.
                        unsafe {
                            match form {
                                Form::Blocks(a) => a.multiply(first, x, own),
                                Form::Rows(a) => multiply_rows(a, first, x, own),
                                Form::Nodes(a) => multiply_nodes(a, first, x, own),
                                // Finishing at once keeps all streams from memory flowing evenly.
                                Form::Slices(a) if y.len() == WINDOW => {
                                    a.multiply_window(
                                        first / WINDOW,
                                        x,
                                        #[inline(always)]
                                        |place, products| {
                                            finish(
                                                first + place,
                                                products,
                                                &mut y[place..][..LANES],
                                                &mut sums,
                                            )
                                        },
                                    );
                                    continue;
                                }
                                Form::Slices(a) => a.multiply_into(first / WINDOW, x, own),
                            }
                        }
                        finish(first, &own[..y.len()], y, &mut sums);
                    }
                    sums
                },
            )
        };
        parallel::map(y.chunks_mut(task).enumerate(), Grain::One, run)
    }
}

#[derive(Clone, Copy)]
enum Form<'a, T> {
    Rows(&'a Csr<T>),
    Nodes(&'a Csr<T>),
    Slices(&'a Sliced<T>),
    Blocks(&'a Blocked<T>),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_a_shorter_vector_the_first_rows() {
        const ROWS: usize = 3 * WINDOW * SIDE;
        // Each group of so many rows has five square blocks of that size.
        let banded = |size: usize| {
            let columns = |row: usize| (0..5 * size).map(move |k| (row - row % size + k) % ROWS);
            let row = |i: usize| {
                let mut entries: Vec<_> = columns(i).map(|j| (j, ((i + j) % 7) as f64)).collect();
                entries.sort_by_key(|entry| entry.0);
                entries
            };
            Matrix::from(Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap())
        };
        let x: Vec<f64> = (0..ROWS).map(|row| (row % 11) as f64).collect();
        let mut forms = Vec::new();
        for (size, is_input) in [(1, true), (1, false), (SIDE, true), (SIDE, false)] {
            let a = Matrix { is_input, ..banded(size) };
            let operator = Operator::<f64>::new(&a, 1.0);
            forms.push(std::mem::discriminant(&operator.stored));
            for len in [1, WINDOW, WINDOW + 1, ROWS - 1] {
                let mut y = vec![f64::NAN; len];
                operator.multiply(&x, &mut y, |_, products, y, _| y.copy_from_slice(products));
                let product = |row| a.csr.row(row).map(|(j, value)| value * x[j]).sum();
                assert_eq!(y, (0..len).map(product).collect::<Vec<f64>>());
            }
        }
        assert_eq!(std::collections::HashSet::<_>::from_iter(forms).len(), 4);
    }
}
