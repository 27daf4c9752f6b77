//! Reads the files of a system, and brings them to one scalar type and shape.

mod mesh;
mod named;

use std::sync::Arc;

use sparsum::{Csr, Dense, Field, Matrix, Options, Role};
use sparsum_cli::Failure;
use sparsum_io::input_name;
use sparsum_matrix::{Scalar, memory};

pub use mesh::Mesh;
pub use named::Named;
#[cfg(feature = "mpi")]
pub use named::{check_list, unknowns_of_node};

use crate::solve::args::{Args, Request, Source};
use crate::solve::failure::failure;
use crate::solve::transpose::transposed;
use crate::solve::vectors;

/// The inputs as they were read.
pub struct Files {
    matrix: Named,
    rhs: Option<Named>,
    guess: Option<Named>,
    null: Option<Named>,
    coordinates: Option<Named>,
    mesh: Mesh,
    mask: Option<Named>,
    weights: Option<Named>,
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

/// A type of value that is both read and solved for.
pub trait Stored: Field + sparsum_io::Stored {}
impl<T: Field + sparsum_io::Stored> Stored for T {}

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
                let loaded = args.reading.read_watched(&args.common, path, watcher)?;
                (
                    Named(input_name(path), loaded.matrix),
                    loaded.rhs.map(|rhs| Named(input_name(path), rhs)),
                )
            }
        };
        let read = |path: &Option<std::path::PathBuf>, role| {
            let read = |path| {
                args.reading
                    .read(&args.common, path, Some(role))
                    .map(|loaded| Named(input_name(path), loaded.matrix))
            };
            path.as_deref().map(read).transpose()
        };
        let sparsum::Shape { rows, cols, .. } = matrix.1.shape();
        let rows = if args.transpose || args.adjoint { cols } else { rows };
        let rhs = read(&request.rhs, Role::RightHandSide(rows))?.or(attached);
        Ok(Self {
            matrix,
            rhs,
            guess: read(args.unknowns().0, Role::Vectors(rows))?,
            null: read(&args.null, Role::Vectors(rows))?,
            coordinates: read(args.solid_coordinates(), Role::Coordinates(rows))?,
            mesh: Mesh::read(args)?,
            mask: read(&request.mask, Role::Vectors(rows))?,
            weights: read(&args.weights, Role::Vectors(rows))?,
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
        self.into_system_of(args, request, |matrix| T::sparse_of(matrix).map(Arc::new))
    }

    pub fn is_array(&self) -> bool {
        self.matrix.1.shape().entries.is_none()
    }

    pub fn has_empty_row(&self) -> bool {
        fn has<T: Scalar>(a: &Dense<T>) -> bool {
            (0..a.rows()).any(|row| a.row(row).iter().all(|&value| value == T::ZERO))
        }
        match &self.matrix.1 {
            Matrix::Dense(a) => has(a),
            Matrix::DenseComplex(a) => has(a),
            _ => false,
        }
    }

    pub fn into_dense_system<T: Stored>(
        self,
        args: &Args,
        request: &Request,
    ) -> Result<System<T, Dense<T>>, Failure> {
        self.into_system_of(args, request, |matrix| Ok(T::dense_of(matrix)))
    }

    fn into_system_of<T: Stored, A>(
        self,
        args: &Args,
        request: &Request,
        store: fn(Matrix) -> Result<A, sparsum::StructureError>,
    ) -> Result<System<T, A>, Failure> {
        let Named(name, matrix) = self.matrix;
        if !args.least_squares {
            check_square(&name, matrix.shape())?;
        }
        let matrix = if args.transpose || args.adjoint {
            transposed(matrix, args.adjoint).map_err(failure)?
        } else {
            matrix
        };
        let rows = matrix.shape().rows;
        let made = args.f1.then(|| vectors::row_sums(&matrix));
        let made = made.or(args.f0.then(|| memory::zeroed(rows)));
        let a = store(matrix).map_err(|fault| Named::fault(&name, fault))?;
        let columns = match (made, self.rhs) {
            (Some(b), _) => vec![b],
            (None, Some(rhs)) => into_columns(rhs.tall("the right-hand side", rows)?),
            (None, None) => vec![vectors::constant(rows, 1.0)],
        };
        let guesses = self.guess.map(|guess| {
            let (name, what) = (guess.0.clone(), args.unknowns().1);
            guesses(&name, what, guess.tall(what, rows)?, columns.len())
        });
        let mut options = options(args, request);
        options.pressure_mask = self.mask.map(Named::into_list).transpose()?.map(flags);
        options.cpr_weights = self.weights.map(Named::into_list).transpose()?;
        options.near_null_space =
            self.null.map(|null| null.tall("the near-null space", rows)).transpose()?;
        options.coordinates =
            self.coordinates.map(|file| file.into_coordinates(rows)).transpose()?;
        self.mesh.give_to(&mut options);
        let guesses = guesses
            .transpose()?
            .or_else(|| Some(vec![vectors::start(args, 0..rows)?; columns.len()]));
        Ok(System { name, a, guesses, columns, options })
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
        "{name}: the matrix has {rows} rows and {cols} columns; only a square one can be solved, unless you ask for least squares with --least-squares"
    )))
}

/// The options that need no file.
pub fn options<T>(args: &Args, request: &Request) -> Options<T> {
    let mut options = Options::default();
    (options.family, options.parameters, options.block_size) =
        (request.family, request.parameters.clone(), args.block_size);
    (options.smooths_blocks, options.keeps_rows) = (options.block_size.is_some(), args.keep_rows);
    options
}

pub fn flags(mask: Vec<f64>) -> Vec<bool> {
    mask.into_iter().map(|flag| flag != 0.0).collect()
}

/// One guess for each of so many right-hand sides.
pub fn guesses<T: Scalar>(
    name: &str,
    what: &str,
    guess: Dense<T>,
    wanted: usize,
) -> Result<Vec<Vec<T>>, Failure> {
    if guess.cols() == wanted {
        return Ok(into_columns(guess));
    }
    Err(Failure::bad_input(format!(
        "{name}: {what} has {} columns, but the right-hand side has {wanted}",
        guess.cols()
    )))
}

pub fn into_columns<T: Scalar>(values: Dense<T>) -> Vec<Vec<T>> {
    match values.cols() {
        1 => vec![values.into_values()],
        cols => (0..cols).map(|column| values.column(column).collect()).collect(),
    }
}
