//! Subtracts products of expansions from a dense block. Each product is cut down to the terms that
//! matter, and many are gathered side by side for one matrix product that runs at full speed.
//! Amestoy, Buttari, L'Excellent and Mary, "Performance and scalability of the block low-rank
//! multifrontal factorization on multicore architectures", 2019.

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef};
use sparsum_matrix::memory::Grow;

use super::columns::{aligned, columns, columns_mut, copy, enlarge};
use super::expansion::Expansion;
use crate::element::Element;
use crate::frontal::form::Form;
use crate::frontal::symmetric::times_diagonal;
use crate::kernels::{squared_norm, vectorized};

/// Terms are gathered until they have this many columns, which still fit in the cache.
const DEPTH: usize = 192;
/// Many products meet in one block, so each may lose only a share of the tolerance: this by a
/// generous bound on its last terms, and this by their true norm.
const SHARE_BY_BOUND: f64 = 0.5;
const SHARE_BY_NORM: f64 = 0.1;

/// The second side of a product, made ready for many first ones.
pub struct Multiplier<'a, T> {
    expansion: &'a Expansion<T>,
    /// The terms, as `outer inner`.
    outer: Mat<T>,
    inner: Mat<T>,
    whole: Mat<T>,
}

impl<'a, T: Element> Multiplier<'a, T> {
    /// `d` is the block diagonal of a symmetric form, which stands between the two sides.
    pub fn new(form: Form, expansion: &'a Expansion<T>, d: &[[T; 2]]) -> Self {
        let scaled = |mut matrix: Mat<T>| {
            if form.is_symmetric() && matrix.nrows() > 0 {
                let values = times_diagonal(form, matrix.as_ref(), d);
                let values = MatRef::from_column_major_slice(&values, matrix.nrows(), d.len());
                copy(matrix.as_mut(), values);
            }
            matrix
        };
        let Expansion { left, right, whole, .. } = expansion;
        let mut outer = aligned(left.as_ref());
        columns_mut(outer.as_mut()).flatten().for_each(|entry| *entry = form.mirror(*entry));
        let mut inner = Mat::new();
        enlarge(&mut inner, right.ncols(), right.nrows());
        for (k, row) in columns(right.as_ref()).enumerate() {
            row.iter().enumerate().for_each(|(j, &entry)| inner[(k, j)] = entry);
        }
        Self { expansion, outer, inner: scaled(inner), whole: scaled(aligned(whole.as_ref())) }
    }
}

/// Room for the terms that are yet to be subtracted, as `left rightᵀ`.
pub struct Accumulator<T> {
    left: Mat<T>,
    right: Mat<T>,
    middle: Mat<T>,
    row_norms: Vec<f64>,
}

impl<T: Element> Accumulator<T> {
    pub fn new() -> Self {
        Self { left: Mat::new(), right: Mat::new(), middle: Mat::new(), row_norms: Vec::new() }
    }

    /// `target -= Σ expansion multiplierᵀ`, with an error below `tolerance` in each product. If
    /// `is_lower`, what lies above the diagonal is left out.
    pub fn subtract<'a>(
        &mut self,
        (mut target, is_lower): (MatMut<T>, bool),
        products: impl Iterator<Item = (&'a Expansion<T>, &'a Multiplier<'a, T>)>,
        tolerance: f64,
    ) {
        let (mut products, mut depth) = (products.peekable(), 0);
        let (height, width) = target.shape();
        while let Some((expansion, multiplier)) = products.next() {
            depth += self.add([height, width, depth], expansion, multiplier, tolerance);
            if depth >= DEPTH || depth > 0 && products.peek().is_none() {
                let (left, right) =
                    (self.left.get(..height, ..depth), self.right.get(..width, ..depth));
                let subtract =
                    if is_lower { T::subtract_lower_product } else { T::subtract_product };
                subtract(target.rb_mut(), left, right.transpose());
                depth = 0;
            }
        }
    }

    /// Puts the terms of a product after the first `depth`, and returns their number.
    fn add(
        &mut self,
        [height, width, depth]: [usize; 3],
        operand: &Expansion<T>,
        Multiplier { expansion, outer, inner, whole }: &Multiplier<T>,
        tolerance: f64,
    ) -> usize {
        let end = depth + inner.ncols();
        let mut left = corner(&mut self.left, height, end).get_mut(.., depth..);
        let mut right = corner(&mut self.right, width, end).get_mut(.., depth..);
        // Beside a small partner, few terms matter.
        let needed = |side: &Expansion<T>, partner: &Expansion<T>| {
            side.terms_within(SHARE_BY_BOUND * tolerance / partner.norm())
        };
        match (needed(operand, expansion), needed(expansion, operand)) {
            (Some(0), _) | (_, Some(0)) => 0,
            (None, None) => {
                copy(left, operand.whole.as_ref());
                copy(right, whole.as_ref());
                whole.ncols()
            }
            (Some(first), None) => {
                copy(left, operand.left.get(.., ..first));
                T::multiply(
                    right.get_mut(.., ..first),
                    whole.as_ref(),
                    operand.right.get(.., ..first),
                );
                first
            }
            (None, Some(second)) => {
                let inner = inner.get(..second, ..).transpose();
                T::multiply(left.get_mut(.., ..second), operand.whole.as_ref(), inner);
                copy(right, outer.get(.., ..second));
                second
            }
            (Some(first), Some(second)) => {
                let mut middle = corner(&mut self.middle, second, first);
                T::multiply(
                    middle.rb_mut(),
                    inner.get(..second, ..),
                    operand.right.get(.., ..first),
                );
                let middle = trimmed(
                    self.middle.get(..second, ..first),
                    SHARE_BY_NORM * tolerance,
                    &mut self.row_norms,
                );
                let (second, first) = middle.shape();
                let (columns, outer) = (operand.left.get(.., ..first), outer.get(.., ..second));
                // The middle joins the side that leaves the fewer terms.
                if first <= second {
                    copy(left.rb_mut(), columns);
                    T::multiply(right.get_mut(.., ..first), outer, middle);
                } else {
                    T::multiply(left.get_mut(.., ..second), columns, middle.transpose());
                    copy(right.rb_mut(), outer);
                }
                first.min(second)
            }
        }
    }
}

/// The first rows and columns of a matrix, which grows to have them.
fn corner<T: Element>(matrix: &mut Mat<T>, height: usize, width: usize) -> MatMut<'_, T> {
    if height > matrix.nrows() || width > matrix.ncols() {
        // An odd number of cache lines between columns spreads them over the cache.
        let height = height.max(matrix.nrows()).next_multiple_of(16) | 16;
        enlarge(matrix, height, width.max(matrix.ncols()).next_multiple_of(128));
    }
    matrix.get_mut(..height, ..width)
}

/// Leaves out the last columns and the last rows, as far as their norm is within `tolerance`.
fn trimmed<'a, T: Element>(
    middle: MatRef<'a, T>,
    tolerance: f64,
    rows: &mut Vec<f64>,
) -> MatRef<'a, T> {
    let negligible = |sum: &mut f64, part: f64| {
        *sum += part;
        (*sum <= tolerance * tolerance).then_some(())
    };
    vectorized(
        #[inline(always)]
        || {
            let dropped = columns(middle).rev().map(squared_norm).scan(0.0, negligible).count();
            let middle = middle.get(.., ..middle.ncols() - dropped);
            rows.clear();
            rows.set_length(middle.nrows(), 0.0);
            for column in columns(middle) {
                rows.iter_mut().zip(column).for_each(|(sum, x)| *sum += x.modulus_squared());
            }
            middle.get(..rows.len() - rows.iter().rev().copied().scan(0.0, negligible).count(), ..)
        },
    )
}
