//! Incomplete LU factorisations, for preconditioning.

mod blocks;
mod levels;
mod pattern;
mod power;
mod threshold;

pub(crate) use blocks::in_blocks;
pub use blocks::{BlockIncomplete, Fill, block_ilu};
pub(crate) use pattern::on_pattern;
use sparsum_matrix::{Csr, Scalar, memory};
pub(crate) use threshold::by_threshold;

use crate::error::check_input;
use crate::{Error, Field};

/// Factors with `A ≈ (I + lower) (D + upper)`. The rows of both are sorted.
#[derive(Debug, Clone, PartialEq)]
pub struct Incomplete<T> {
    /// The strictly lower part of L, whose diagonal is one.
    pub lower: Csr<T>,
    /// The strictly upper part of U.
    pub upper: Csr<T>,
    /// The reciprocals of D, the diagonal of U.
    pub inverse_diagonal: Vec<T>,
}

/// The factors that have the pattern of `a` with a diagonal, and whose product equals `a` on it.
pub fn ilu0<T: Field>(a: &Csr<T>) -> Result<Incomplete<T>, Error> {
    T::ilu0(a)
}

/// The same on the pattern that has the fill of up to level `k`.
pub fn iluk<T: Field>(a: &Csr<T>, k: usize) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    ilu0(&levels::fill(a.offsets(), a.columns(), k.min(a.rows()) as u32).holding(a))
}

/// The same on the pattern of `a` to the power `k + 1`.
pub fn ilup<T: Field>(a: &Csr<T>, k: usize) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    ilu0(&power::fill(a.offsets(), a.columns(), k.min(a.rows())).holding(a))
}

/// Factors that drop entries below `tau` times the mean modulus in their row of `a`, and keep in
/// each row of L and of U at most `fill` times as many entries as `a` has there (or one).
/// Tiny pivots are replaced.
pub fn ilut<T: Field>(a: &Csr<T>, fill: f64, tau: f64) -> Result<Incomplete<T>, Error> {
    T::ilut(a, fill, tau)
}

/// Sorted rows without values.
struct Pattern {
    offsets: Vec<usize>,
    columns: Vec<u32>,
}

impl Pattern {
    /// `a`, with zeros in the rest of a pattern that contains its own.
    fn holding<T: Scalar>(self, a: &Csr<T>) -> Csr<T> {
        let mut values = memory::with_capacity(self.columns.len());
        for (row, ends) in self.offsets.windows(2).enumerate() {
            let mut given = a.row(row).peekable();
            let value = |&j: &u32| given.next_if(|e| e.0 == j as usize).map_or(T::ZERO, |e| e.1);
            values.extend(self.columns[ends[0]..ends[1]].iter().map(value));
        }
        Csr::new(a.cols(), self.offsets, self.columns, values).expect("fill lies inside the matrix")
    }
}

/// A triangular factor that grows by rows.
struct Triangle<T> {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Triangle<T> {
    fn with_capacity(entries: usize) -> Self {
        let (columns, values) = (memory::with_capacity(entries), memory::with_capacity(entries));
        Self { offsets: vec![0], columns, values }
    }

    fn push_row(&mut self, entries: impl Iterator<Item = (u32, T)> + Clone) {
        self.columns.extend(entries.clone().map(|(column, _)| column));
        self.values.extend(entries.map(|(_, value)| value));
        self.offsets.push(self.columns.len());
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.offsets[row]..self.offsets[row + 1];
        self.columns[span.clone()].iter().zip(&self.values[span]).map(|(&j, &v)| (j as usize, v))
    }

    fn finish(self) -> Result<Csr<T>, Error> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let matrix = Csr::new(self.offsets.len() - 1, self.offsets, self.columns, self.values);
        Ok(matrix.expect("the columns are those of a valid square matrix"))
    }
}

/// `1 / value`, without the squares that make complex division overflow early.
fn reciprocal<T: Scalar>(value: T) -> T {
    let scale = 1.0 / value.modulus();
    value.conj().scaled(scale).scaled(scale)
}
