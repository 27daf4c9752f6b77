//! Products and triangular solves on all threads. They are cut by their shape alone, and finer than
//! those of sparse fronts, since here no other front keeps the threads busy.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use crate::Field;

/// A product with fewer multiplications than this stays on its thread.
const SERIAL_PRODUCT: usize = 1 << 19;
/// The rows or columns of a piece are a multiple of this, which suits faer's kernels.
const GRAIN: usize = 96;

fn half_of(side: usize) -> usize {
    (side / 2).next_multiple_of(GRAIN)
}

/// `c -= a b`.
pub fn subtract_product<T: Field>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    let (rows, columns) = c.shape();
    if rows * columns * a.ncols() < SERIAL_PRODUCT || rows.max(columns) <= 4 * GRAIN {
        T::subtract_product(c, a, b);
    } else if rows >= columns {
        let at = half_of(rows);
        let ((c0, c1), (a0, a1)) = (c.split_at_row_mut(at), a.split_at_row(at));
        rayon::join(|| subtract_product(c0, a0, b), || subtract_product(c1, a1, b));
    } else {
        let at = half_of(columns);
        let ((c0, c1), (b0, b1)) = (c.split_at_col_mut(at), b.split_at_col(at));
        rayon::join(|| subtract_product(c0, a, b0), || subtract_product(c1, a, b1));
    }
}

/// Overwrites `b` with `l⁻¹ b`, taking ones for the diagonal of `l`.
pub fn solve_unit_lower<T: Field>(l: MatRef<T>, b: MatMut<T>) {
    let (rows, columns) = b.shape();
    if columns > GRAIN && (rows <= 2 * GRAIN || columns > 4 * GRAIN) {
        let (b0, b1) = b.split_at_col_mut(half_of(columns));
        rayon::join(|| solve_unit_lower(l, b0), || solve_unit_lower(l, b1));
    } else if rows > 2 * GRAIN {
        let at = half_of(rows);
        let ((first, _, below, last), (mut b0, mut b1)) =
            (l.split_at(at, at), b.split_at_row_mut(at));
        solve_unit_lower(first, b0.rb_mut());
        subtract_product(b1.rb_mut(), below, b0.rb());
        solve_unit_lower(last, b1);
    } else {
        T::solve_unit_lower(l, b);
    }
}

/// Overwrites `b` with `u⁻¹ b`.
pub fn solve_upper<T: Field>(u: MatRef<T>, mut b: MatMut<T>) {
    if b.nrows() > 8 {
        let at = b.nrows() / 2;
        let ((first, above, _, last), (mut b0, mut b1)) =
            (u.split_at(at, at), b.split_at_row_mut(at));
        solve_upper(last, b1.rb_mut());
        subtract_product(b0.rb_mut(), above, b1.rb());
        return solve_upper(first, b0);
    }
    for column in 0..b.ncols() {
        for j in (0..b.nrows()).rev() {
            let known = b[(j, column)].over(u[(j, j)]);
            b[(j, column)] = known;
            (0..j).for_each(|i| b[(i, column)] -= known * u[(i, j)]);
        }
    }
}
