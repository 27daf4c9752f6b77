//! The solve format: sliced ELLPACK with rows sorted inside small windows.
//!
//! After Kreutzer et al., "A unified sparse matrix data format for efficient general sparse
//! matrix-vector multiplication on modern processors with wide SIMD units" (2014), with each
//! slice stored in whichever of four forms suits it.

mod layout;
mod multiply;
mod renumbering;

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use sparsum_matrix::{Scalar, memory};

use super::Matrix;
use super::parallel::cut;
pub use layout::Layout;
use layout::{Form, Placed, pad};

/// Rows in a slice: one row to a SIMD lane.
pub const LANES: usize = 16;
/// Rows in a window, inside which rows may be sorted by length.
pub const WINDOW: usize = 256;
const SLICES: usize = WINDOW / LANES;

/// A frozen matrix.
pub struct Sliced<T> {
    layout: Arc<Layout>,
    values: Vec<T>,
    /// A vector and its product, in the order of a renumbered matrix.
    scratch: [Mutex<Vec<T>>; 2],
}

/// The places of a window by falling length. Equal and very long rows keep their order.
fn longest_first(lengths: &[usize; WINDOW]) -> [u8; WINDOW] {
    // Long rows are told apart more coarsely, so that a key fits in a byte.
    let key = |len: usize| 255 - if len < 128 { len } else { (112 + len / 8).min(255) };
    let (mut starts, mut order) = ([0u16; 256], [0; WINDOW]);
    lengths.iter().for_each(|&len| starts[key(len)] += 1);
    starts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
    for (place, &len) in lengths.iter().enumerate() {
        order[usize::from(starts[key(len)])] = place as u8;
        starts[key(len)] += 1;
    }
    order
}

impl<U: Scalar> Sliced<U> {
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.layout.rows, self.layout.cols)
    }

    pub(super) fn bytes(&self) -> usize {
        let Layout { windows, renumbering, .. } = &*self.layout;
        let words: usize = windows.iter().map(|window| window.word_count()).sum();
        // Both lists of a renumbering are read, and both scratch vectors written and read.
        let moving =
            renumbering.as_ref().map_or(0, |own| own.rows.len() * (8 + 4 * size_of::<U>()));
        size_of_val(&windows[..]) + 4 * words + size_of_val(&self.values[..]) + moving
    }

    /// Stores `factor * matrix`.
    pub(super) fn new<T: Scalar>(matrix: &Matrix<T>, factor: f64) -> Self {
        let a = &*matrix.csr;
        let layout = matrix.layout.get_or_init(|| Arc::new(Layout::new(a))).clone();
        let mut values = memory::zeroed(layout.value_count);
        let parts = cut(&mut values, layout.windows.iter().map(|window| window.value_count()));
        let convert = |value: T| value.scaled(factor).cast::<U>();
        let windows = parts.into_par_iter().zip(&layout.windows).enumerate().with_min_len(8);
        let rows = Placed { a, renumbering: layout.renumbering.as_ref() };
        windows.for_each(|(index, (mut values, window))| {
            let mut words = &layout.words[window.first_word..];
            for (position, slice) in window.slices.iter().enumerate() {
                let own = values.split_off_mut(..slice.value_count()).expect("counted above");
                let lanes = window.places_of(index, position, a.rows());
                let values_of = |place| rows.of(a.values(), place);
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
                        let entries = lanes.flat_map(|(_, place)| values_of(place));
                        own.iter_mut().zip(entries).for_each(|(to, &value)| *to = convert(value));
                    }
                }
                words = &words[slice.word_count()..];
            }
        });
        let moved = if layout.renumbering.is_some() { a.rows() } else { 0 };
        Self { layout, values, scratch: [(); 2].map(|()| Mutex::new(memory::zeroed(moved))) }
    }
}
