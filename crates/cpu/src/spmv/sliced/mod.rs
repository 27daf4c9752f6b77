//! The solve format: sliced ELLPACK with rows sorted inside small windows.
//!
//! After Kreutzer et al., "A unified sparse matrix data format for efficient general sparse
//! matrix-vector multiplication on modern processors with wide SIMD units" (2014), with each
//! slice stored in whichever of four forms suits it.

#[cfg(target_arch = "x86_64")]
mod gather;
mod lanes;
mod layout;
mod multiply;
pub mod shape;

use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};

use crate::matrix::Matrix;
use crate::parallel::{in_parts, vectorized};
use layout::Form;
pub use layout::Layout;
use shape::WINDOW;
use shape::{LANES, prefetch_slice};

/// A matrix in its solve format.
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
        let layout = matrix.pattern.layout.get_or_init(|| Arc::new(Layout::new(a))).clone();
        let lengths = layout.windows.iter().map(|window| window.value_count());
        let values = in_parts(lengths, |index, values| {
            vectorized(
                #[inline(always)]
                || write_values(a, &layout, index, values, |value| value.scaled(factor).cast()),
            )
        });
        Self { layout, values }
    }
}

/// Fills window number `index`.
#[inline(always)]
fn write_values<T: Scalar, U>(
    a: &Csr<T>,
    layout: &Layout,
    index: usize,
    mut values: &mut [U],
    convert: impl Fn(T) -> U,
) {
    let window = &layout.windows[index];
    let mut words = &layout.words[window.first_word..];
    for (position, slice) in window.slices.iter().enumerate() {
        let own = values.split_off_mut(..slice.value_count()).expect("counted by the layout");
        let mut lanes = window.lanes(a, index, position);
        prefetch_slice(a, a.values(), index + 1, position);
        match slice.form {
            Form::Padded | Form::Narrow => lanes.pack(a.values(), own, &convert),
            Form::Diagonals => {
                let is_full = |len: usize| slice.is_in_order && len == slice.width();
                let lengths = lanes.lengths;
                lanes.lengths = lengths.map(|len| len * usize::from(is_full(len)));
                lanes.pack(a.values(), own, &convert);
                let starts = &words[..slice.width()];
                for lane in (0..LANES).filter(|&lane| !is_full(lengths[lane])) {
                    for (column, value) in a.row(index * WINDOW + position * LANES + lane) {
                        let step = starts.binary_search(&((column - lane) as u32));
                        own[LANES * step.expect("the layout lists it") + lane] = convert(value);
                    }
                }
            }
            Form::Ragged => {
                own.iter_mut().zip(lanes.in_turn(a.values())).for_each(|(to, v)| *to = convert(v));
            }
        }
        words = &words[slice.word_count()..];
    }
}
