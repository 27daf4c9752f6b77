//! The solve format: sliced ELLPACK with rows sorted inside small windows.
//!
//! After Kreutzer et al., "A unified sparse matrix data format for efficient general sparse
//! matrix-vector multiplication on modern processors with wide SIMD units" (2014), with each
//! slice stored in whichever of three forms suits it.

mod layout;
mod multiply;

use std::sync::Arc;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use super::parallel::cut;
use layout::Form;
pub use layout::Layout;

/// Rows in a slice: one row to a SIMD lane.
const LANES: usize = 16;
/// Rows in a window, inside which rows may be sorted by length.
const WINDOW: usize = 256;
const SLICES: usize = WINDOW / LANES;

/// A frozen matrix.
pub struct Sliced<T> {
    layout: Arc<Layout>,
    values: Vec<T>,
}

impl<U: Scalar> Sliced<U> {
    /// Stores `factor * a` in a layout that was made for `a`.
    pub(super) fn new<T: Scalar>(a: &Csr<T>, layout: Arc<Layout>, factor: f64) -> Self {
        let mut values = memory::zeroed(layout.value_count);
        let parts = cut(&mut values, layout.windows.iter().map(|window| window.value_count()));
        let convert = |value: T| value.scaled(factor).cast::<U>();
        let windows = parts.into_par_iter().zip(&layout.windows).enumerate().with_min_len(8);
        windows.for_each(|(index, (mut values, window))| {
            let mut words = &layout.words[window.first_word..];
            for (position, slice) in window.slices.iter().enumerate() {
                let own = values.split_off_mut(..slice.value_count()).expect("counted above");
                let rows = window.rows_of(index, position, a.rows());
                match slice.form {
                    Form::Diagonals => {
                        let starts = &words[..slice.width];
                        for (lane, row) in rows {
                            let full = a.span(row).len() == starts.len();
                            for (step, (column, value)) in a.row(row).enumerate() {
                                let start = (column - lane) as u32;
                                let step = if full && starts[step] == start {
                                    step
                                } else {
                                    starts.binary_search(&start).expect("the layout lists it")
                                };
                                own[step * LANES + lane] = convert(value);
                            }
                        }
                    }
                    Form::Padded => {
                        for (lane, row) in rows {
                            let steps = own.as_chunks_mut::<LANES>().0.iter_mut();
                            steps
                                .zip(&a.values()[a.span(row)])
                                .for_each(|(step, &value)| step[lane] = convert(value));
                        }
                    }
                    Form::Ragged => {
                        let entries = rows.flat_map(|(_, row)| &a.values()[a.span(row)]);
                        own.iter_mut().zip(entries).for_each(|(to, &value)| *to = convert(value));
                    }
                }
                words = &words[slice.word_count()..];
            }
        });
        Self { layout, values }
    }
}
