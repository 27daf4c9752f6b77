//! One input file, checked for the part that it plays in a system.

use sparsum::{Dense, Matrix, Shape};
use sparsum_cli::Failure;

use sparsum_io::Stored;

/// A matrix with the name of its file, for messages.
const MOST_VALUES: usize = 1 << 30;

pub struct Named(pub String, pub Matrix);

impl Named {
    pub fn is_complex(&self) -> bool {
        self.1.is_complex()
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
        // A sparse table becomes a dense one, and so does its solution.
        if shape.entries.is_some() && shape.rows.saturating_mul(shape.cols) > MOST_VALUES {
            let cause = format!(
                "{what} is a {}, which is too large to be stored densely; were the files given in the right order?",
                matrix.shape()
            );
            return Err(Self::fault(name, cause));
        }
        let mut values = T::dense_of(self.1);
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

    /// A real vector.
    pub fn into_list(self) -> Result<Vec<f64>, Failure> {
        let sparsum_io::Shape { rows, cols, .. } = self.1.shape();
        check_list(&self.0, self.1.shape(), self.is_complex())?;
        Ok(self.tall::<f64>("the column", rows * cols)?.into_values())
    }

    /// The coordinates of the nodes of a matrix with so many rows.
    pub(super) fn into_coordinates(self, rows: usize) -> Result<Dense<f64>, Failure> {
        let shape = self.1.shape();
        check_real(&self.0, self.is_complex())?;
        sparsum_solve::check_coordinates([shape.rows, shape.cols], rows)
            .map_err(|error| Named::fault(&self.0, error))?;
        self.tall("the table of coordinates", shape.rows)
    }
}

pub fn check_list(name: &str, shape: Shape, is_complex: bool) -> Result<(), Failure> {
    let is_list = shape.rows.min(shape.cols) == 1 && !is_complex;
    if is_list {
        Ok(())
    } else {
        Err(Named::fault(name, "this must be one column of real numbers"))
    }
}

fn check_real(name: &str, is_complex: bool) -> Result<(), Failure> {
    if is_complex { Err(Named::fault(name, "coordinates must be real")) } else { Ok(()) }
}

/// What a file of coordinates implies for a matrix of `rows` rows that is numbered node by node.
#[cfg(feature = "mpi")]
pub fn unknowns_of_node(
    name: &str,
    shape: Shape,
    is_complex: bool,
    rows: usize,
) -> Result<usize, Failure> {
    check_real(name, is_complex)?;
    sparsum_solve::unknowns_of_node([shape.rows, shape.cols], rows)
        .map_err(|error| Named::fault(name, error))
}
