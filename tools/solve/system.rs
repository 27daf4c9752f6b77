//! Reads the files of a system, and brings them to one scalar type and shape.

use std::path::Path;
use std::sync::Arc;

use sparsum::{Complex64, Csr, Dense, Field, Matrix, Options, rigid_body_modes};
use sparsum_cli::Failure;
use sparsum_matrix::{Scalar, memory};

use crate::args::{Args, Request, Source};
use crate::{failure, vectors};

/// A matrix with the name of its file, for messages.
pub struct Named(pub String, pub Matrix);

/// The inputs as they were read.
pub struct Files {
    matrix: Named,
    rhs: Option<Named>,
    guess: Option<Named>,
    null: Option<Named>,
    coordinates: Option<Named>,
    /// Parameters that have a number for each row, with their keys.
    lists: [(&'static str, Option<Named>); 2],
}

/// The inputs as the solver takes them.
pub struct System<T, A = Arc<Csr<T>>> {
    pub name: String,
    pub a: A,
    pub columns: Vec<Vec<T>>,
    pub guesses: Option<Vec<Vec<T>>>,
    pub options: Options<T>,
}

impl<T, A> System<T, A> {
    /// What a solver's error means to the user.
    pub fn failure(&self, error: sparsum::Error) -> Failure {
        match error {
            sparsum::Error::Input(cause) => Named::fault(&self.name, cause),
            other => failure(other),
        }
    }
}

/// A scalar that files hold.
pub trait Stored: Field {
    /// The sparse matrix itself if it has this type.
    fn take_sparse(matrix: Matrix) -> Result<Csr<Self>, Matrix>;
    fn take_dense(matrix: Matrix) -> Result<Dense<Self>, Matrix>;
    fn into_matrix(dense: Dense<Self>) -> Matrix;
}

macro_rules! stored {
    ($type:ty, $sparse:ident, $dense:ident) => {
        impl Stored for $type {
            fn take_sparse(matrix: Matrix) -> Result<Csr<Self>, Matrix> {
                if let Matrix::$sparse(a) = matrix { Ok(a) } else { Err(matrix) }
            }
            fn take_dense(matrix: Matrix) -> Result<Dense<Self>, Matrix> {
                if let Matrix::$dense(a) = matrix { Ok(a) } else { Err(matrix) }
            }
            fn into_matrix(dense: Dense<Self>) -> Matrix {
                Matrix::$dense(dense)
            }
        }
    };
}

stored!(f64, Sparse, Dense);
stored!(Complex64, SparseComplex, DenseComplex);

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

impl Files {
    pub fn read(
        args: &Args,
        request: &Request,
        watcher: &mut sparsum_io::Watcher<'_>,
    ) -> Result<Self, Failure> {
        let (matrix, attached) = match &request.matrix {
            Source::Poisson(size) => {
                let stretch = args.anisotropy.unwrap_or(1.0);
                let a =
                    sparsum_solve::gallery::stretched_poisson(*size, stretch).map_err(failure)?;
                (Named(format!("poisson:{size}"), Matrix::Sparse(a)), None)
            }
            Source::File(path) => {
                let loaded = args.common.read_watched(path, args.strict, watcher)?;
                (
                    Named(name_of(path), loaded.matrix),
                    loaded.rhs.map(|rhs| Named(name_of(path), rhs)),
                )
            }
        };
        let read = |path: &Option<std::path::PathBuf>| {
            let read = |path| {
                args.common
                    .read(path, args.strict)
                    .map(|loaded| Named(name_of(path), loaded.matrix))
            };
            path.as_deref().map(read).transpose()
        };
        let rhs = read(&request.rhs)?.or(attached);
        Ok(Self {
            matrix,
            rhs,
            guess: read(&args.x0)?,
            null: read(&args.null)?,
            coordinates: read(&args.coords)?,
            lists: [
                ("precond.pmask", read(&request.mask)?),
                ("precond.weights", read(&args.weights)?),
            ],
        })
    }

    pub fn is_complex(&self) -> bool {
        let mut all =
            [&self.rhs, &self.guess, &self.null].into_iter().flatten().chain([&self.matrix]);
        all.any(Named::is_complex)
    }

    pub fn into_system<T: Stored>(
        self,
        args: &Args,
        request: &Request,
    ) -> Result<System<T>, Failure> {
        self.into_system_of(args, request, |matrix| sparse::<T>(matrix).map(Arc::new))
    }

    pub fn is_array(&self) -> bool {
        self.matrix.1.shape().entries.is_none()
    }

    pub fn into_dense_system<T: Stored>(
        self,
        args: &Args,
        request: &Request,
    ) -> Result<System<T, Dense<T>>, Failure> {
        self.into_system_of(args, request, |matrix| Ok(dense::<T>(matrix)))
    }

    fn into_system_of<T: Stored, A>(
        self,
        args: &Args,
        request: &Request,
        store: fn(Matrix) -> Result<A, sparsum::StructureError>,
    ) -> Result<System<T, A>, Failure> {
        let Named(name, matrix) = self.matrix;
        let shape @ sparsum_io::Shape { rows, .. } = matrix.shape();
        let made = args.f1.then(|| vectors::row_sums(&matrix));
        let made = made.or(args.f0.then(|| memory::zeroed(rows)));
        let a = store(matrix).map_err(|fault| Failure::bad_input(format!("{name}: {fault}")))?;
        check_square(&name, shape)?;
        let columns = match (made, self.rhs) {
            (Some(b), _) => vec![b],
            (None, Some(rhs)) => into_columns(rhs.tall("the right-hand side", rows)?),
            (None, None) => vec![vectors::constant(rows, 1.0)],
        };
        let guesses = self.guess.map(|guess| {
            let name = guess.0.clone();
            guesses(&name, guess.tall("the initial guess", rows)?, columns.len())
        });
        let mut options = options(args, request)?;
        for (key, list) in self.lists.into_iter().filter_map(|(key, list)| Some((key, list?))) {
            options.parameters.set(key, list.into_list()?).map_err(failure)?;
        }
        options.near_null_space =
            self.null.map(|null| null.tall("the near-null space", rows)).transpose()?;
        if let Some(coordinates) = self.coordinates {
            let (modes, block) = coordinates.rigid_body_modes(rows)?;
            (options.near_null_space, options.block_size) =
                (Some(modes), args.block_size.or(Some(block)));
        }
        let guesses = guesses
            .transpose()?
            .or_else(|| Some(vec![vectors::start(args, 0..rows)?; columns.len()]));
        Ok(System { name, a, guesses, columns, options })
    }
}

impl Named {
    pub fn is_complex(&self) -> bool {
        matches!(self.1, Matrix::SparseComplex(_) | Matrix::DenseComplex(_))
    }

    pub fn fault(name: &str, cause: impl std::fmt::Display) -> Failure {
        Failure::bad_input(format!("{name}: {cause}"))
    }

    /// Finite vectors of the given length, one to a column. A single row counts as a column.
    pub fn tall<T: Stored>(self, what: &str, rows: usize) -> Result<Dense<T>, Failure> {
        let (Self(name, matrix), shape) = (&self, self.1.shape());
        let is_row = shape.rows == 1 && shape.cols == rows;
        if (shape.rows != rows && !is_row) || shape.cols == 0 {
            return Err(Self::fault(
                name,
                format!(
                    "{what} is {} by {}, but the matrix has {rows} rows",
                    shape.rows, shape.cols
                ),
            ));
        }
        if shape.entries.is_some() && !is_row && shape.cols > 1000 && shape.cols >= rows {
            return Err(Self::fault(
                name,
                format!("{what} is a {}; were the files given in the right order?", matrix.shape()),
            ));
        }
        let mut values = dense::<T>(self.1);
        if is_row {
            values = Dense::from_column(values.into_values());
        }
        match values.values().iter().position(|value| !value.is_finite()) {
            None => Ok(values),
            Some(place) => {
                let (row, column) = (place / values.cols() + 1, place % values.cols() + 1);
                Err(Self::fault(
                    &self.0,
                    format!("{what} has NaN or an infinity in row {row}, column {column}"),
                ))
            }
        }
    }

    /// A real vector, as the value of a parameter.
    fn into_list(self) -> Result<serde_json::Value, Failure> {
        let sparsum_io::Shape { rows, cols, .. } = self.1.shape();
        if rows.min(cols) != 1 || !matches!(self.1, Matrix::Sparse(_) | Matrix::Dense(_)) {
            return Err(Self::fault(&self.0, "this must be one column of real numbers"));
        }
        Ok(self.tall::<f64>("the column", rows * cols)?.into_values().into())
    }

    /// The modes of a body with these coordinates, and the unknowns of a node.
    fn rigid_body_modes<T: Stored>(self, rows: usize) -> Result<(Dense<T>, usize), Failure> {
        let (name, nodes) = (self.0.clone(), self.1.shape().rows);
        let block = unknowns_of_node(&name, nodes, self.is_complex(), rows)?;
        let modes = rigid_body_modes(&self.tall::<f64>("the table of coordinates", nodes)?, block);
        Ok((modes.map_err(|error| Self::fault(&name, error))?, block))
    }
}

pub fn check_square(
    name: &str,
    sparsum_io::Shape { rows, cols, .. }: sparsum_io::Shape,
) -> Result<(), Failure> {
    if rows == cols {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "{name}: the matrix has {rows} rows and {cols} columns; only a square one can be solved"
    )))
}

/// The options that need no file.
pub fn options<T>(args: &Args, request: &Request) -> Result<Options<T>, Failure> {
    let mut options = Options::default();
    (options.family, options.parameters, options.block_size) =
        (request.family, request.parameters.clone(), args.block_size);
    if let Some(size) = options.block_size.take_if(|_| request.parameters.asks_for_cpr()) {
        options.parameters.set("precond.block_size", size).map_err(failure)?;
    }
    Ok(options)
}

/// One guess for each of so many right-hand sides.
pub fn guesses<T: Scalar>(
    name: &str,
    guess: Dense<T>,
    wanted: usize,
) -> Result<Vec<Vec<T>>, Failure> {
    if guess.cols() == wanted {
        return Ok(into_columns(guess));
    }
    Err(Failure::bad_input(format!(
        "{name}: the initial guess has {} columns, but the right-hand side has {wanted}",
        guess.cols()
    )))
}

/// What a file with the coordinates of so many nodes implies for a matrix of `rows` rows.
pub fn unknowns_of_node(
    name: &str,
    nodes: usize,
    is_complex: bool,
    rows: usize,
) -> Result<usize, Failure> {
    if nodes == 0 || !rows.is_multiple_of(nodes) {
        return Err(Named::fault(
            name,
            format!("{nodes} nodes do not fit a matrix of {rows} rows"),
        ));
    }
    if is_complex {
        return Err(Named::fault(name, "coordinates must be real"));
    }
    Ok(rows / nodes)
}

pub fn into_columns<T: Scalar>(values: Dense<T>) -> Vec<Vec<T>> {
    match values.cols() {
        1 => vec![values.into_values()],
        cols => (0..cols).map(|column| values.column(column).collect()).collect(),
    }
}

pub fn sparse<T: Stored>(matrix: Matrix) -> Result<Csr<T>, sparsum::StructureError> {
    T::take_sparse(matrix).or_else(|other| match other {
        Matrix::Sparse(a) => Ok(a.map(|_, _, value| value.cast())),
        other => {
            let a = dense::<T>(other);
            let row = |i| a.row(i).iter().copied().enumerate().filter(|entry| entry.1 != T::ZERO);
            Csr::from_rows(a.cols(), (0..a.rows()).map(row))
        }
    })
}

fn dense<T: Stored>(matrix: Matrix) -> Dense<T> {
    fn of_dense<S: Scalar, T: Scalar>(a: &Dense<S>) -> Dense<T> {
        Dense::from_fn(a.rows(), a.cols(), |i, j| a.row(i)[j].cast())
    }
    fn of_sparse<S: Scalar, T: Scalar>(a: &Csr<S>) -> Dense<T> {
        let entry = |i, j| {
            a.columns()[a.span(i)]
                .binary_search(&(j as u32))
                .map(|place| a.values()[a.span(i)][place])
        };
        Dense::from_fn(a.rows(), a.cols(), |i, j| entry(i, j).map_or(T::ZERO, Scalar::cast))
    }
    T::take_dense(matrix).unwrap_or_else(|other| match other {
        Matrix::Dense(a) => of_dense(&a),
        Matrix::DenseComplex(a) => of_dense(&a),
        Matrix::Sparse(a) => of_sparse(&a),
        Matrix::SparseComplex(a) => of_sparse(&a),
    })
}
