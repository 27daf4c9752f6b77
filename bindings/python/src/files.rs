//! Reading and writing.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use sparsum::{Complex64, Context, Csr, Field, ReadErrorKind, ReadOptions};

use crate::arrays::{Matrix, Owned};
use crate::calling::call;

/// The rows and columns, the offsets and columns of a sparse matrix, and the values.
type Found = ([usize; 2], Option<(Owned, Owned)>, Owned);

fn named<V: std::str::FromStr<Err = String>>(
    what: &str,
    name: Option<String>,
) -> PyResult<Option<V>> {
    name.map(|name| name.parse().map_err(|cause| PyValueError::new_err(format!("{what}: {cause}"))))
        .transpose()
}

fn sparse<T: Field>(a: Csr<T>) -> Found {
    let (shape, len, (offsets, columns, values)) =
        ([a.rows(), a.cols()], a.entries(), a.into_parts());
    (
        shape,
        Some((Owned::new(offsets, &[shape[0] + 1], "<i8"), Owned::new(columns, &[len], "<i4"))),
        Owned::values(values, &[len]),
    )
}

fn found(matrix: sparsum::Matrix) -> Found {
    let shape = [matrix.shape().rows, matrix.shape().cols];
    match matrix {
        sparsum::Matrix::Sparse(a) => sparse(a),
        sparsum::Matrix::SparseComplex(a) => sparse(a),
        sparsum::Matrix::Dense(a) => (shape, None, Owned::table(a)),
        sparsum::Matrix::DenseComplex(a) => (shape, None, Owned::table(a)),
    }
}

/// Runs `work` where Ctrl-C can end it.
fn interruptible<V: Send>(
    py: Python,
    work: impl FnOnce() -> Result<V, sparsum::Error> + Send,
) -> PyResult<V> {
    let flag = Arc::<AtomicBool>::default();
    call(py, (usize::MAX, &flag), None, |_| {
        Context::default().with_interrupt(flag.clone()).run(usize::MAX, work)
    })
}

/// The matrix, any right-hand side, and the warnings. `how` is the format, the object and the mirror.
#[pyfunction]
pub fn read(
    py: Python,
    path: PathBuf,
    strict: bool,
    how: [Option<String>; 3],
) -> PyResult<(Found, Option<Found>, Vec<String>)> {
    let (mut options, [format, object, mirror]) = (ReadOptions::default(), how);
    (options.strict, options.format, options.object, options.mirror) =
        (strict, named("format", format)?, object, named("mirror", mirror)?);
    let with_keywords = |message: String| {
        let message = sparsum::ReadAs::NAMES.iter().fold(message, |message, name| {
            message.replace(&format!("the format `{name}`"), &format!("format='{name}'"))
        });
        message
            .replace("name format=", "pass format=")
            .replace("you name the object", "you pass name=")
            .replace("ask for a mirror image", "pass mirror='symmetric', and if not, mirror='none'")
    };
    let loaded = interruptible(py, || Ok(sparsum::read(&path, &options)))?.map_err(|error| {
        match error.kind() {
            ReadErrorKind::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            ReadErrorKind::Unreadable => {
                let kind = path.metadata().err().map_or(io::ErrorKind::Other, |cause| cause.kind());
                io::Error::new(kind, error.to_string()).into()
            }
            _ => PyValueError::new_err(with_keywords(error.to_string())),
        }
    })?;
    let warnings =
        loaded.warnings.iter().map(|warning| with_keywords(warning.to_string())).collect();
    Ok((found(loaded.matrix), loaded.rhs.map(found), warnings))
}

#[pyfunction]
pub fn write(py: Python, path: PathBuf, a: Matrix, format: Option<String>) -> PyResult<()> {
    let format = named("format", format)?;
    let written = interruptible(py, || {
        // SAFETY: the rows are dropped before `a` is.
        let matrix = unsafe {
            match (a.2.is_some(), a.is_complex()) {
                (true, false) => sparsum::Matrix::Sparse(Arc::unwrap_or_clone(a.rows(true)?)),
                (true, true) => {
                    sparsum::Matrix::SparseComplex(Arc::unwrap_or_clone(a.rows::<Complex64>(true)?))
                }
                (false, false) => sparsum::Matrix::Dense(a.dense()?),
                (false, true) => sparsum::Matrix::DenseComplex(a.dense()?),
            }
        };
        Ok(sparsum::write(&path, &matrix, format))
    })?;
    written.map_err(|error| match (error.kind(), format!("{}: {error}", path.display())) {
        (io::ErrorKind::InvalidInput, message) => PyValueError::new_err(message),
        (kind, message) => io::Error::new(kind, message).into(),
    })
}
