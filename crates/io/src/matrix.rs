//! What reading gives.

use std::fmt;

use sparsum_matrix::{Complex64, Csr, Dense};

use crate::{Stored, Warning};

/// A matrix of any kind that a file can hold. Sparse rows are sorted and free of duplicates.
#[derive(Debug, Clone, PartialEq)]
pub enum Matrix {
    /// Real compressed rows.
    Sparse(Csr<f64>),
    /// Complex compressed rows.
    SparseComplex(Csr<Complex64>),
    /// Real, row by row.
    Dense(Dense<f64>),
    /// Complex, row by row.
    DenseComplex(Dense<Complex64>),
}

/// The size of a matrix. It displays as `3 by 3 sparse matrix, 7 nonzeros`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The stored entries of a sparse matrix; `None` for a dense one.
    pub entries: Option<usize>,
}

/// A matrix, and what else its file had to say.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Loaded {
    /// The matrix, with any symmetry expanded.
    pub matrix: Matrix,
    /// A right-hand side that came with it.
    pub rhs: Option<Matrix>,
    /// The guesses made, one for each kind.
    pub warnings: Vec<Warning>,
    /// The format as it was read, such as `MatrixMarket coordinate real symmetric`.
    pub format: String,
    /// The encoding, archive and compression around that format, from the inside out.
    pub wrappers: Vec<&'static str>,
    /// The names and shapes of all that the file holds, if its format can hold several.
    pub objects: Vec<(String, Shape)>,
    /// Whether the format would have said so if one triangle stood for both.
    pub(crate) knows_symmetry: bool,
}

impl Matrix {
    /// The rows, columns and stored entries.
    pub fn shape(&self) -> Shape {
        let (rows, cols, entries) = match self {
            Self::Sparse(a) => (a.rows(), a.cols(), Some(a.entries())),
            Self::SparseComplex(a) => (a.rows(), a.cols(), Some(a.entries())),
            Self::Dense(a) => (a.rows(), a.cols(), None),
            Self::DenseComplex(a) => (a.rows(), a.cols(), None),
        };
        Shape { rows, cols, entries }
    }

    /// Whether the values have imaginary parts, even if those are all zero.
    pub fn is_complex(&self) -> bool {
        matches!(self, Self::SparseComplex(_) | Self::DenseComplex(_))
    }
}

impl Shape {
    pub(crate) fn dense(rows: usize, cols: usize) -> Self {
        Self { rows, cols, entries: None }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {} ", self.rows, self.cols)?;
        match self.entries {
            Some(entries) => write!(f, "sparse matrix, {entries} nonzeros"),
            None => write!(f, "dense matrix"),
        }
    }
}

impl Loaded {
    pub(crate) fn new(matrix: Matrix, warnings: Vec<Warning>) -> Self {
        Self {
            matrix,
            rhs: None,
            warnings,
            format: String::new(),
            wrappers: Vec::new(),
            objects: Vec::new(),
            knows_symmetry: false,
        }
    }

    pub(crate) fn knowing_symmetry(self) -> Self {
        Self { knows_symmetry: true, ..self }
    }

    pub(crate) fn in_format(self, format: impl Into<String>) -> Self {
        Self { format: format.into(), ..self }
    }

    pub(crate) fn wrapped_in(mut self, wrapper: &'static str) -> Self {
        self.wrappers.push(wrapper);
        self
    }
}

/// The two scalars of files, each a whole number of doubles.
pub(crate) trait Value: Stored {
    const DOUBLES: usize = size_of::<Self>() / 8;

    /// Row-major values whose number the caller has checked.
    fn dense_from(rows: usize, cols: usize, values: Vec<Self>) -> Matrix {
        Self::into_matrix(Dense::new(rows, cols, values).expect("one value for each position"))
    }

    /// Regroups doubles without copying them.
    fn from_doubles(mut doubles: Vec<f64>) -> Vec<Self> {
        if !doubles.capacity().is_multiple_of(Self::DOUBLES) {
            doubles.shrink_to_fit();
        }
        bytemuck::cast_vec(doubles)
    }
}

impl Value for f64 {}
impl Value for Complex64 {}
