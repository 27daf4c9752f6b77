//! A frozen matrix on the host.
//!
//! Copying a matrix into slices costs about as much as thirty products gain from them. So one that
//! is frozen unchanged is multiplied in place until it has been used that often. Both forms add a
//! sorted row's terms in the same order.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::Matrix;
use super::parallel::{PIECE, vectorized};
use super::sliced::{Sliced, WINDOW};

const PRODUCTS_BEFORE_SLICING: usize = 48;

pub struct Operator<T> {
    shared: Option<Matrix<T>>,
    products: Cell<usize>,
    sliced: OnceCell<Sliced<T>>,
    /// The rows of one parallel task, a whole number of windows.
    task: usize,
}

impl<T: Scalar> Operator<T> {
    pub(super) fn new<S: Scalar>(a: &Matrix<S>, factor: f64) -> Self {
        let unchanged =
            (a as &dyn Any).downcast_ref::<Matrix<T>>().filter(|a| factor == 1.0 && a.is_input);
        let sliced =
            if unchanged.is_some() { OnceCell::new() } else { Sliced::new(a, factor).into() };
        let task = WINDOW
            * (2 * PIECE * a.csr.rows() / (WINDOW * (a.csr.entries() + a.csr.rows() + 1))).max(1);
        Self { shared: unchanged.cloned(), products: Cell::new(0), sliced, task }
    }

    /// Calls `finish(rows, (A x)[rows], y[rows])` for each window, and returns the sums of its
    /// results over fixed groups of windows.
    pub(super) fn multiply(
        &self,
        x: &[T],
        y: &mut [T],
        finish: impl Fn(Range<usize>, &[T], &mut [T]) -> T + Sync,
    ) -> Vec<T> {
        self.products.set(self.products.get() + 1);
        let form = match &self.shared {
            Some(a) if self.products.get() <= PRODUCTS_BEFORE_SLICING => Form::Rows(&a.csr),
            Some(a) => Form::Slices(self.sliced.get_or_init(|| Sliced::new(a, 1.0))),
            None => Form::Slices(self.sliced.get().expect("one form is present")),
        };
        assert_eq!(
            (y.len(), x.len()),
            match form {
                Form::Rows(a) => (a.rows(), a.cols()),
                Form::Slices(a) => a.shape(),
            }
        );
        let task = self.task;
        let run = |(index, y): (usize, &mut [T])| {
            vectorized(
                #[inline(always)]
                || {
                    let (mut products, mut sum) = ([T::ZERO; WINDOW], T::ZERO);
                    for (first, y) in (index * task..).step_by(WINDOW).zip(y.chunks_mut(WINDOW)) {
                        // SAFETY: `x` has the width of the matrix.
                        unsafe {
                            match form {
                                Form::Rows(a) => {
                                    multiply_rows(a, first, x, &mut products[..y.len()])
                                }
                                Form::Slices(a) => {
                                    a.multiply_window(first / WINDOW, x, &mut products)
                                }
                            }
                        }
                        sum += finish(first..first + y.len(), &products[..y.len()], y);
                    }
                    sum
                },
            )
        };
        if y.len() <= task {
            vec![run((0, y))]
        } else {
            y.par_chunks_mut(task).enumerate().map(run).collect()
        }
    }
}

#[derive(Clone, Copy)]
enum Form<'a, T> {
    Rows(&'a Csr<T>),
    Slices(&'a Sliced<T>),
}

/// # Safety
/// `x` has an element for each column of `a`.
#[inline(always)]
unsafe fn multiply_rows<T: Scalar>(a: &Csr<T>, first: usize, x: &[T], products: &mut [T]) {
    let (columns, values) = (a.columns(), a.values());
    for (product, ends) in products.iter_mut().zip(a.offsets()[first..].windows(2)) {
        // SAFETY: a matrix's offsets and columns are in range.
        let term = |entry: usize| unsafe {
            *values.get_unchecked(entry) * *x.get_unchecked(*columns.get_unchecked(entry) as usize)
        };
        *product = (ends[0]..ends[1]).fold(T::ZERO, |sum, entry| sum + term(entry));
    }
}
