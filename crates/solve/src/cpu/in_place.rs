//! Products with compressed rows as they are.
//!
//! Traffic for each entry: its value, and its column or a third of that.

use sparsum_matrix::{Csr, Scalar};

use super::nodal::is_tiled;
use super::prefetch::{AHEAD, prefetch};
use super::tiled::SIDE;

/// The products of the rows from `first` on.
///
/// # Safety
/// `x` has an element for each column of `a`.
#[inline(always)]
pub unsafe fn multiply_rows<T: Scalar>(a: &Csr<T>, first: usize, x: &[T], products: &mut [T]) {
    let (columns, values) = (a.columns(), a.values());
    for (product, ends) in products.iter_mut().zip(a.offsets()[first..].windows(2)) {
        prefetch(columns, ends[0] + AHEAD / 4);
        prefetch(values, ends[0] + AHEAD / size_of::<T>());
        // SAFETY: a matrix's offsets and columns are in range.
        let term = |entry: usize| unsafe {
            *values.get_unchecked(entry) * *x.get_unchecked(*columns.get_unchecked(entry) as usize)
        };
        *product = (ends[0]..ends[1]).fold(T::ZERO, |sum, entry| sum + term(entry));
    }
}

/// Whether `a` is made of full tiles, and has enough of them in a row to gain from that.
pub fn is_nodal<T: Scalar>(a: &Csr<T>) -> bool {
    a.entries() >= 4 * SIDE * a.rows().max(1) && is_tiled::<T, SIDE, SIDE>(a)
}

/// The same for whole nodes. Their nine sums do not wait for one another, as the terms of a row do.
///
/// # Safety
/// `a` [is nodal](is_nodal), `first` begins a node, and `x` has an element for each column.
#[inline(always)]
pub unsafe fn multiply_nodes<T: Scalar>(a: &Csr<T>, first: usize, x: &[T], products: &mut [T]) {
    let nodes = products.as_chunks_mut::<SIDE>().0.iter_mut();
    for (products, row) in nodes.zip((first..).step_by(SIDE)) {
        let columns = &a.columns()[a.span(row)];
        let runs = columns.as_chunks::<SIDE>().0;
        let rows: [&[[T; SIDE]]; SIDE] =
            std::array::from_fn(|i| &a.values()[a.span(row + i)].as_chunks().0[..runs.len()]);
        let mut sums = [[T::ZERO; SIDE]; SIDE];
        for (tile, run) in runs.iter().enumerate() {
            // Nodes mostly have the size of those before them.
            prefetch(run, 2 * SIDE * columns.len());
            // SAFETY: a run's columns are consecutive, and in range.
            let x = unsafe { x.as_ptr().add(run[0] as usize).cast::<[T; SIDE]>().read() };
            for i in 0..SIDE {
                prefetch(&rows[i][tile], 2 * SIDE * columns.len());
                sums[i] = std::array::from_fn(|j| sums[i][j] + rows[i][tile][j] * x[j]);
            }
        }
        *products = sums.map(|sums| sums[0] + sums[1] + sums[2]);
    }
}
