//! Diagonal scalings that bring the largest entry of each row and column to about one.
//! The symmetric one follows Bunch, "Equilibration of symmetric matrices in the max-norm", 1971.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sparsum_graph::{Pattern, of_rows, pieces};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

/// An entry dwarfs another that is less than this share of it.
const DWARFED: f64 = 1e-2;
/// One that is less than this share may be what rounding has left of a zero.
const NOISE: f64 = 1e-14;

/// New values keep an old scaling while that leaves the largest entry of each row within this factor of one.
pub const SCALE_DRIFT: f64 = 32.0;

/// The scaled matrix is `diag(rows) A diag(columns)`. A row and a column with a factor of zero are left out.
pub struct Scaling {
    /// The factor of each row.
    pub rows: Vec<f64>,
    /// That of each column.
    pub columns: Vec<f64>,
}

impl Scaling {
    #[inline(always)]
    pub(crate) fn entry<T: Scalar>(&self, row: usize, column: usize, value: T) -> T {
        value.scaled(self.rows[row]).scaled(self.columns[column])
    }

    /// Gives a definite matrix a unit diagonal. In a saddle point matrix the rows with small
    /// diagonals are scaled last, to fit the others.
    pub(crate) fn symmetric<T: Scalar>(a: &Csr<T>) -> Self {
        let diagonal = diagonal_sizes(a);
        let roots = of_rows(Pattern::of(a), |i| diagonal[i].sqrt());
        // Sorting by a coarse exponent keeps the pass over the matrix nearly sequential.
        let rank = |i: usize| (Reverse(diagonal[i].to_bits() >> 54), i);
        // Earlier rows cannot lower the scale of one whose entries could be those of a definite matrix.
        let mut scale = of_rows(Pattern::of(a), |i| {
            let fits = |(j, value): (usize, T)| j == i || value.modulus() <= roots[i] * roots[j];
            let is_settled = || {
                a.row(i).all(|entry| {
                    fits(entry) || rank(entry.0) > rank(i) && entry.1.modulus() <= diagonal[i]
                })
            };
            if roots[i].is_normal() && is_settled() { 1.0 / roots[i] } else { 0.0 }
        });
        let mut order = (0..a.rows() as u32).filter(|&i| scale[i as usize] == 0.0).into_vec();
        memory::sort_by_key(&mut order, |&i| rank(i as usize).0);
        let of_row = |i: usize| reciprocal(largest(a.row(i).map(|(_, v)| v.modulus())).sqrt());
        let guesses = OnceCell::<Vec<f64>>::new();
        let guess = |j: usize| guesses.get_or_init(|| (0..a.rows()).map(of_row).into_vec())[j];
        for i in order.into_iter().map(|i| i as usize) {
            // Among rows that all lack a diagonal, each would fit only those before it, and the
            // scales would grow exponentially along the graph. So they leave room for later ones.
            let scaled = |(j, value): (usize, T)| {
                let (size, own, other) = (value.modulus(), diagonal[i], diagonal[j]);
                let share = if other >= DWARFED * own { DWARFED } else { NOISE };
                match rank(j) < rank(i) {
                    true => size * scale[j],
                    false if own.max(other) < share * size => size * guess(j),
                    false => 0.0,
                }
            };
            let size = largest(a.row(i).map(scaled)).max(diagonal[i].sqrt());
            scale[i] = if size == 0.0 { of_row(i) } else { reciprocal(size) };
        }
        for i in dense_rows(a) {
            let (own, sum) =
                (scale[i], a.row(i).map(|(j, value)| value.modulus() * scale[j]).sum::<f64>());
            if diagonal[i] * own * own < DWARFED && sum * own > 1.0 {
                scale[i] = reciprocal(sum);
            }
        }
        Self { rows: memory::copied(&scale), columns: scale }
    }

    /// Scales the rows, then the columns. Columns with a zero diagonal, such as pressures, are in
    /// units of their own, so they do not set the scale of a row that has others.
    pub(crate) fn general<T: Scalar>(a: &Csr<T>) -> Self {
        let diagonal = diagonal_sizes(a);
        // Sizes order as their bits do.
        let columns: Vec<_> = (0..a.rows()).map(|_| AtomicU64::new(0)).into_vec();
        let mut rows = of_rows(Pattern::of(a), |i| {
            let sizes = a.row(i).map(|(j, v)| (j, v.modulus()));
            let all = largest(sizes.clone().map(|(_, size)| size));
            let primary = largest(sizes.clone().filter(|&(j, _)| diagonal[j] > 0.0).map(|e| e.1));
            let scale = reciprocal(if primary > f64::EPSILON * all { primary } else { all });
            for (column, bits) in sizes.map(|(j, size)| (&columns[j], (size * scale).to_bits())) {
                if bits > column.load(Relaxed) {
                    column.fetch_max(bits, Relaxed);
                }
            }
            scale
        });
        let columns = columns
            .into_iter()
            .map(|most| reciprocal(f64::from_bits(most.into_inner())))
            .into_vec();
        for i in dense_rows(a) {
            rows[i] = reciprocal(a.row(i).map(|(j, value)| value.modulus() * columns[j]).sum());
        }
        Self { rows, columns }
    }

    /// Whether the largest entry of every row of `a` comes out near enough to one.
    pub(crate) fn suits<T: Scalar>(&self, a: &Csr<T>) -> bool {
        let most = |i: usize| largest(a.row(i).map(|(j, value)| self.entry(i, j, value).modulus()));
        of_rows(Pattern::of(a), |i| (1.0 / SCALE_DRIFT..=SCALE_DRIFT).contains(&most(i)))
            .into_iter()
            .all(|suits| suits)
    }

    /// The natural logarithm of the factor by which it multiplies a determinant.
    pub(crate) fn log_determinant(&self) -> f64 {
        let of_piece =
            |at: Range<usize>| at.map(|i| self.rows[i].ln() + self.columns[i].ln()).sum::<f64>();
        parallel::map(pieces(self.rows.len(), 8 * self.rows.len()), Grain::Small, of_piece)
            .into_iter()
            .sum()
    }
}

/// Elimination adds up the entries of such a row, so it is scaled to a sum of one. Its entries would otherwise
/// outgrow the pivots, and delay them all.
fn dense_rows<T: Scalar>(a: &Csr<T>) -> impl Iterator<Item = usize> {
    let limit = Pattern::of(a).dense_row_length().max(1000);
    (0..a.rows()).filter(move |&i| a.span(i).len() > limit)
}

fn diagonal_sizes<T: Scalar>(a: &Csr<T>) -> Vec<f64> {
    of_rows(Pattern::of(a), |i| a.get(i, i).map_or(0.0, T::modulus))
}

fn largest(sizes: impl Iterator<Item = f64>) -> f64 {
    sizes.fold(0.0, |most, size| if size > most { size } else { most })
}

fn reciprocal(size: f64) -> f64 {
    if size.is_normal() { 1.0 / size } else { 1.0 }
}
