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
use shape::{LANES, SLICES, WINDOW, prefetch_slice};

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
                || write_values(a, &layout, index, values, (factor, matrix.is_input)),
            )
        });
        Self { layout, values }
    }
}

/// What rounds a double to a single. With the number of its slice, that is up or down by turns, and in the mean exact.
///
/// On a uniform grid, rounding to the nearest would give every row's sum the same error. A million of those outweigh
/// the one cell in which a pressure is fixed. Only the caller's matrix needs this, as rounds in single precision
/// iterate with it; the other levels keep their symmetry.
#[inline(always)]
fn rounding<T: Scalar, U: Scalar>(slice: Option<usize>) -> impl Fn(T) -> U + Copy {
    const DROPPED: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    // Multiples of the golden ratio spread evenly over any run of slices.
    let push = |slice: usize| (slice as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - DROPPED);
    // Without a branch for each value, a step is rounded as one vector.
    let (push, kept) =
        slice.map_or((0, u64::MAX), |slice| (push(slice).into(), u64::MAX << DROPPED));
    #[inline(always)]
    move |value: T| match !T::IS_COMPLEX && size_of::<U>() < size_of::<T>() {
        true => U::from_real(f64::from_bits(value.re().to_bits().wrapping_add(push) & kept)),
        false => value.cast(),
    }
}

/// Fills window number `index`.
#[inline(always)]
fn write_values<T: Scalar, U: Scalar>(
    a: &Csr<T>,
    layout: &Layout,
    index: usize,
    mut values: &mut [U],
    (factor, is_input): (f64, bool),
) {
    let window = &layout.windows[index];
    let mut words = &layout.words[window.first_word..];
    for (position, slice) in window.slices.iter().enumerate() {
        let own = values.split_off_mut(..slice.value_count()).expect("counted by the layout");
        let lanes = window.lanes(a, index, position);
        let round = rounding::<T, U>(is_input.then_some(index * SLICES + position));
        let convert = move |value: T| round(value.scaled(factor));
        prefetch_slice(a, a.values(), index + 1, position);
        match slice.form {
            Form::Padded | Form::Narrow => lanes.pack(a.values(), own, convert),
            Form::Diagonals => {
                let is_full = |len: usize| slice.is_in_order && len == slice.width();
                let lengths = lanes.lengths();
                lanes.keeping(is_full).pack(a.values(), own, convert);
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
