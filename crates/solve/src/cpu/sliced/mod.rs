//! The solve format: sliced ELLPACK with rows sorted inside small windows.
//!
//! After Kreutzer et al., "A unified sparse matrix data format for efficient general sparse
//! matrix-vector multiplication on modern processors with wide SIMD units" (2014), with each
//! slice stored in whichever of four forms suits it.

mod layout;
mod multiply;

use std::sync::Arc;

use rayon::prelude::*;
use sparsum_matrix::{Scalar, memory};

use super::Matrix;
use super::parallel::cut;
pub use layout::Layout;
use layout::{Form, pad};

/// Rows in a slice: one row to a SIMD lane.
pub const LANES: usize = 16;
/// Rows in a window, inside which rows may be sorted by length.
pub const WINDOW: usize = 256;
const SLICES: usize = WINDOW / LANES;

/// A frozen matrix.
pub struct Sliced<T> {
    layout: Arc<Layout>,
    values: Vec<T>,
}

impl<U: Scalar> Sliced<U> {
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.layout.rows, self.layout.cols)
    }

    pub(super) fn bytes(&self) -> usize {
        let Layout { windows, words, .. } = &*self.layout;
        size_of_val(&windows[..]) + size_of_val(&words[..]) + size_of_val(&self.values[..])
    }

    /// Stores `factor * matrix`.
    pub(super) fn new<T: Scalar>(matrix: &Matrix<T>, factor: f64) -> Self {
        let a = &*matrix.csr;
        let layout = matrix.layout.get_or_init(|| Arc::new(Layout::new(a))).clone();
        let mut values = memory::zeroed(layout.value_count);
        let parts = cut(&mut values, layout.windows.iter().map(|window| window.value_count()));
        let convert = |value: T| value.scaled(factor).cast::<U>();
        let windows = parts.into_par_iter().zip(&layout.windows).enumerate().with_min_len(8);
        windows.for_each(|(index, (mut values, window))| {
            let mut words = &layout.words[window.first_word..];
            for (position, slice) in window.slices.iter().enumerate() {
                let own = values.split_off_mut(..slice.value_count()).expect("counted above");
                let lanes = window.rows_of(index, position, a.rows());
                let values_of = |row| &a.values()[a.span(row)];
                match slice.form {
                    Form::Padded | Form::Narrow => pad(lanes, values_of, own, convert),
                    Form::Diagonals => {
                        let is_full = |&(_, row): &(usize, usize)| {
                            slice.is_in_order && a.span(row).len() == slice.width()
                        };
                        pad(lanes.clone().filter(is_full), values_of, own, convert);
                        let starts = &words[..slice.width()];
                        for (lane, row) in lanes.filter(|lane| !is_full(lane)) {
                            for (column, value) in a.row(row) {
                                let step = starts.binary_search(&((column - lane) as u32));
                                own[LANES * step.expect("the layout lists it") + lane] =
                                    convert(value);
                            }
                        }
                    }
                    Form::Ragged => {
                        let entries = lanes.flat_map(|(_, row)| values_of(row));
                        own.iter_mut().zip(entries).for_each(|(to, &value)| *to = convert(value));
                    }
                }
                words = &words[slice.word_count()..];
            }
        });
        Self { layout, values }
    }
}
