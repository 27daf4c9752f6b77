//! How to read.

use std::sync::Arc;

use crate::error::{Error, Result, Warning};
use crate::named::named;

/// How to read.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Turns every warning into an error.
    pub strict: bool,
    /// What a file holds that does not say so itself.
    pub format: Option<ReadAs>,
    /// The name of the object to take from a file that has several.
    pub object: Option<String>,
    /// What one triangle stands for, in a format that cannot say so.
    pub mirror: Option<Mirror>,
    /// What the file is for, which guides the choice among its objects and its possible meanings.
    pub role: Role,
    /// Called, from any thread, with the number of further bytes of the file that have been read.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
    /// How much text a thread parses at a time, if not what suits the source. The result does not
    /// depend on it.
    #[doc(hidden)]
    pub chunk_bytes: Option<usize>,
}

/// The part that a file plays in a system of so many rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The matrix, or anything at all.
    #[default]
    Matrix,
    /// Right-hand sides.
    RightHandSide(usize),
    /// Other vectors, such as a guess.
    Vectors(usize),
    /// The places of the nodes or of the unknowns.
    Coordinates(usize),
}

impl Role {
    /// Whether a table of so many rows is known to suit.
    pub(crate) fn fits(self, table_rows: usize) -> bool {
        match self {
            Self::Matrix => false,
            Self::RightHandSide(rows) | Self::Vectors(rows) => rows == table_rows,
            Self::Coordinates(rows) => rows.is_multiple_of(table_rows) && rows / 6 <= table_rows,
        }
    }
}

named! {
    /// What a square matrix of which one triangle is stored stands for.
    Mirror {
        /// The other triangle is its transpose.
        Symmetric = "symmetric",
        /// The other triangle is its conjugate transpose.
        Hermitian = "hermitian",
        /// The matrix is triangular.
        None = "none",
    }
}

named! {
    /// The meanings of files that do not declare theirs.
    ReadAs {
        /// A row of a dense matrix on each line.
        Table = "table",
        /// The same, where commas part the cells and are no decimal points.
        Csv = "csv",
        /// A table whose first line labels the columns, though with numbers.
        HeadedTable = "headed-table",
        /// `row column value` on each line.
        Triplets = "triplets",
        /// The same after one line, which is passed over.
        HeadedTriplets = "headed-triplets",
        /// The same after a line with the rows, the columns and the entries.
        SizedTriplets = "sized-triplets",
        /// `node, freedom, node, freedom, value` on each line.
        Abaqus = "abaqus",
        /// PETSc binary with real values of 32 bits.
        PetscSingle = "petsc-single",
        /// PETSc binary with real values of 64 bits.
        PetscDouble = "petsc-double",
        /// PETSc binary with real values of 128 bits, which are rounded to doubles.
        PetscQuad = "petsc-quad",
        /// PETSc binary with complex values of twice 32 bits.
        PetscComplexSingle = "petsc-complex-single",
        /// PETSc binary with complex values of twice 64 bits.
        PetscComplexDouble = "petsc-complex-double",
        /// PETSc binary with complex values of twice 128 bits, which are rounded to doubles.
        PetscComplexQuad = "petsc-complex-quad",
    }
}

impl ReadAs {
    /// How messages suggest it. The tools put their flag in the place of these words.
    pub(crate) fn hint(self) -> String {
        format!("the format `{}`", self.name())
    }

    pub(crate) fn misfit(self, found: &str) -> Error {
        Error::invalid(format!("{} does not fit, as the file is {found}", self.hint()))
    }
}

impl ReadOptions {
    /// Whether a plain binary file may be taken as it lies.
    pub fn takes_binary_as_is(&self) -> bool {
        self.format.is_none() && self.object.is_none() && self.mirror.is_none()
    }

    pub(crate) fn report(&self, bytes: usize) {
        if let Some(progress) = &self.progress {
            progress(bytes as u64);
        }
    }

    /// Names the file in the warnings, and refuses them if reading is strict.
    pub(crate) fn judge(&self, warnings: &mut [Warning], file: &str) -> Result<()> {
        warnings.iter_mut().for_each(|warning| warning.name_file(file));
        match warnings.first() {
            Some(warning) if self.strict => Err(warning.clone().refusal()),
            _ => Ok(()),
        }
    }
}
