//! Products with compressed rows as they are.
//!
//! Traffic for each entry: its value, and its column or a third of that.

use sparsum_matrix::{Csr, Scalar};

use crate::rows::block_row::SIDE;
use crate::simd::prefetch::{AHEAD, prefetch};
use crate::spgemm::block_product::is_blocked;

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

/// Whether `a` is made of full blocks, and has enough of them in a row to gain from that.
pub fn is_nodal<T: Scalar>(a: &Csr<T>) -> bool {
    a.entries() >= 4 * SIDE * a.rows().max(1) && is_blocked::<T, SIDE, SIDE>(a)
}

/// The same for whole nodes. Their nine sums do not wait for one another, as the terms of a row do.
///
/// # Safety
/// `a` [is nodal](is_nodal), `first` begins a node, and `x` has an element for each column.
#[inline(always)]
pub unsafe fn multiply_nodes<T: Scalar>(a: &Csr<T>, first: usize, x: &[T], products: &mut [T]) {
    let nodes = products.as_chunks_mut::<SIDE>().0.iter_mut();
    for (products, row) in nodes.zip((first..).step_by(SIDE)) {
        let entries = a.offsets()[row]..a.offsets()[row + SIDE];
        let (values, len) = (&a.values()[entries.clone()], entries.len() / SIDE);
        let columns = &a.columns()[entries.start..][..len];
        let mut sums = [[T::ZERO; 4]; SIDE];
        for place in (0..len).step_by(SIDE) {
            // One request that runs through the node's rows in turn is served faster than three.
            prefetch(values, SIDE * place + AHEAD / size_of::<T>());
            prefetch(values, SIDE * place + AHEAD / size_of::<T>() + 4);
            // Nodes mostly have the size of those before them.
            prefetch(columns, place + 2 * SIDE * len);
            // SAFETY: the node has three rows of this length, and a run's columns are in range.
            unsafe {
                let column = *columns.get_unchecked(place) as usize;
                let is_inside = place + SIDE < len && column + SIDE < x.len();
                let x = widened(x, column, is_inside);
                for (i, sums) in sums.iter_mut().enumerate() {
                    let values = widened(values, i * len + place, is_inside);
                    *sums = std::array::from_fn(|lane| sums[lane] + values[lane] * x[lane]);
                }
            }
        }
        // Keeps all four lanes alive, so that they stay one vector.
        *products = std::hint::black_box(sums).map(|sums| sums[0] + sums[1] + sums[2]);
    }
}

/// Three elements from `first` on, and a fourth of no meaning that makes them one vector.
///
/// # Safety
/// There are three, or four if `has_fourth` is set.
#[inline(always)]
unsafe fn widened<T: Scalar>(all: &[T], first: usize, has_fourth: bool) -> [T; 4] {
    // SAFETY: the caller's promise.
    unsafe {
        let from = all.as_ptr().add(first);
        match has_fourth {
            true => from.cast::<[T; 4]>().read(),
            false => [*from, *from.add(1), *from.add(2), T::ZERO],
        }
    }
}
