//! Matrices on their way from one file to another.

use std::io::{self, Write};
use std::path::Path;

use sparsum_matrix::{Complex64, Csr, Dense};

use crate::assemble::StoredSymmetry;
use crate::binary::InPlace;
use crate::error::{Error, Result, Warning};
use crate::matrix::{Shape, Value};
use crate::read::{Format, open, read_input};
use crate::source::{Input, Mapping, head};
use crate::view::{Column, View};
use crate::write::lower_triangle;
use crate::{Matrix, ReadOptions, WriteAs, asymmetry, first_rank_file, market};

/// Writes `matrix` as a `general` MatrixMarket file that reads back bit for bit.
pub fn write_text(out: &mut dyn Write, matrix: &Matrix) -> io::Result<()> {
    view_of(matrix).write(out, StoredSymmetry::General)
}

/// A file that has been checked and can be written in another format.
///
/// For MatrixMarket, a plain binary file is not loaded: it is written straight from the disk, in constant memory.
pub struct Export {
    format: WriteAs,
    content: Content,
    symmetry: StoredSymmetry,
    warnings: Vec<Warning>,
}

enum Content {
    InPlace(Mapping, InPlace),
    Loaded(Matrix),
}

impl Export {
    /// Opens any file that [`read`](crate::read) takes. With `symmetric`, only the lower triangle
    /// is to be written, and a matrix that is neither symmetric nor Hermitian is an error.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        format: WriteAs,
        symmetric: bool,
    ) -> Result<Self> {
        let path = &first_rank_file(path).unwrap_or_else(|| path.into());
        let (input, name) = open(path)?;
        let named = |error: Error| error.in_file(&name);
        let mut warnings = Vec::new();
        let in_place = match &input {
            Input::Mapped(mapping)
                if format == WriteAs::Market
                    && options.takes_binary_as_is()
                    && matches!(Format::detect(head(mapping.bytes())), Format::Binary) =>
            {
                InPlace::check(mapping, &mut warnings).map_err(named)?
            }
            _ => None,
        };
        let content = match (input, in_place) {
            (Input::Mapped(mapping), Some(layout)) => {
                options.judge(&mut warnings, &name)?;
                Content::InPlace(mapping, layout)
            }
            (input, _) => {
                let loaded = read_input(input, path, options, None)?;
                warnings = loaded.warnings;
                Content::Loaded(loaded.matrix)
            }
        };
        let symmetry = match symmetric {
            true => content.view().find_symmetry().map_err(named)?,
            false => StoredSymmetry::General,
        };
        let is_sparse = content.view().size().entries.is_some();
        if symmetric
            && !(format == WriteAs::Market || (format == WriteAs::RutherfordBoeing && is_sparse))
        {
            return Err(named(Error::invalid(
                "one triangle can only be written as MatrixMarket or, if sparse, as Rutherford-Boeing",
            )));
        }
        if let Content::Loaded(matrix) = &content {
            format
                .check(matrix.shape(), matrix.is_complex())
                .map_err(|cause| named(Error::invalid(cause)))?;
        }
        Ok(Self { format, content, symmetry, warnings })
    }

    /// The size of the whole matrix.
    pub fn shape(&self) -> Shape {
        self.content.view().size()
    }

    /// The guesses that reading made.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Writes it.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.content {
            Content::Loaded(matrix) if self.format != WriteAs::Market => {
                match (matrix, self.symmetry) {
                    (_, StoredSymmetry::General) => self.format.write(out, matrix),
                    (Matrix::Sparse(a), symmetry) => lower_triangle(out, a, symmetry),
                    (Matrix::SparseComplex(a), symmetry) => lower_triangle(out, a, symmetry),
                    _ => unreachable!("a dense triangle has been refused"),
                }
            }
            content => content.view().write(out, self.symmetry),
        }
    }
}

impl Content {
    fn view(&self) -> Box<dyn AnyView + '_> {
        match self {
            Self::InPlace(mapping, layout) if layout.is_complex() => {
                Box::new(layout.view::<Complex64>(mapping))
            }
            Self::InPlace(mapping, layout) => Box::new(layout.view::<f64>(mapping)),
            Self::Loaded(matrix) => view_of(matrix),
        }
    }
}

fn view_of(matrix: &Matrix) -> Box<dyn AnyView + '_> {
    fn sparse<T: Value>(a: &Csr<T>) -> Box<dyn AnyView + '_> {
        let pattern = Some((a.offsets(), a.columns()));
        Box::new(View::in_memory((a.rows(), a.cols()), pattern, a.values()))
    }
    fn dense<T: Value>(a: &Dense<T>) -> Box<dyn AnyView + '_> {
        Box::new(View::in_memory((a.rows(), a.cols()), None, a.values()))
    }
    match matrix {
        Matrix::Sparse(a) => sparse(a),
        Matrix::SparseComplex(a) => sparse(a),
        Matrix::Dense(a) => dense(a),
        Matrix::DenseComplex(a) => dense(a),
    }
}

/// A [`View`] of any index and value type.
trait AnyView {
    fn size(&self) -> Shape;
    fn find_symmetry(&self) -> Result<StoredSymmetry>;
    fn write(&self, out: &mut dyn Write, symmetry: StoredSymmetry) -> io::Result<()>;
}

impl<I: Column, T: Value> AnyView for View<'_, I, T> {
    fn size(&self) -> Shape {
        self.shape()
    }

    fn find_symmetry(&self) -> Result<StoredSymmetry> {
        StoredSymmetry::Symmetric.check_shape(self.rows, self.cols).map_err(Error::invalid)?;
        let Some((i, j)) = asymmetry::find(self, StoredSymmetry::Symmetric) else {
            return Ok(StoredSymmetry::Symmetric);
        };
        if T::IS_COMPLEX && asymmetry::find(self, StoredSymmetry::Hermitian).is_none() {
            return Ok(StoredSymmetry::Hermitian);
        }
        let (i, j) = (i + 1, j + 1);
        let cause = format!("the matrix is not symmetric: entries ({i},{j}) and ({j},{i}) differ");
        Err(Error::invalid(cause))
    }

    fn write(&self, out: &mut dyn Write, symmetry: StoredSymmetry) -> io::Result<()> {
        market::write::write(out, self, symmetry)
    }
}
