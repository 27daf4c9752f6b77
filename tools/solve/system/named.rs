//! One input file, checked for the part that it plays in a system.

use sparsum::{Dense, Matrix, rigid_body_modes};
use sparsum_cli::Failure;

use super::Stored;

/// A matrix with the name of its file, for messages.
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
        if shape.entries.is_some() && !is_row && shape.cols > 1000 && shape.cols >= rows {
            return Err(Self::fault(
                name,
                format!("{what} is a {}; were the files given in the right order?", matrix.shape()),
            ));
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

    /// A real vector, as the value of a parameter.
    pub fn into_list(self) -> Result<serde_json::Value, Failure> {
        let sparsum_io::Shape { rows, cols, .. } = self.1.shape();
        if rows.min(cols) != 1 || self.is_complex() {
            return Err(Self::fault(&self.0, "this must be one column of real numbers"));
        }
        Ok(self.tall::<f64>("the column", rows * cols)?.into_values().into())
    }

    /// The modes of a body with these coordinates, and the unknowns of a node.
    pub(super) fn rigid_body_modes<T: Stored>(
        self,
        rows: usize,
    ) -> Result<(Dense<T>, usize), Failure> {
        let (name, nodes) = (self.0.clone(), self.1.shape().rows);
        let block = unknowns_of_node(&name, nodes, self.is_complex(), rows)?;
        let modes = rigid_body_modes(&self.tall::<f64>("the table of coordinates", nodes)?, block);
        Ok((modes.map_err(|error| Self::fault(&name, error))?, block))
    }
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
