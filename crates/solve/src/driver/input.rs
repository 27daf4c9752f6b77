//! Names the faults in a system that no method can get round.

use sparsum_matrix::{Csr, Dense, Scalar};

use crate::seam::{MAX_CANDIDATES, Survey};
use crate::{Error, Result};

pub fn check_shape<T: Scalar>(a: &Csr<T>, candidates: Option<&Dense<T>>) -> Result<()> {
    let (rows, cols) = (a.rows(), a.cols());
    if rows != cols {
        return Err(Error::Input(format!(
            "the matrix has {rows} rows and {cols} columns; only a square one can be solved"
        )));
    }
    if rows == 0 {
        return Err(Error::Input("the matrix has no rows".into()));
    }
    for column in candidates.iter().flat_map(|given| (0..given.cols()).map(|j| given.column(j))) {
        let values: Vec<T> = column.collect();
        check_length("a near-null-space vector", &values, rows)?;
        check_finite("a near-null-space vector", &values)?;
        if values.iter().all(|&value| value == T::ZERO) {
            return Err(Error::Input("a near-null-space vector is zero".into()));
        }
    }
    if let Some(count) =
        candidates.map(Dense::cols).filter(|count| !(1..=MAX_CANDIDATES).contains(count))
    {
        return Err(Error::Input(format!(
            "there must be 1 to {MAX_CANDIDATES} near-null-space vectors, not {count}"
        )));
    }
    Ok(())
}

pub fn check_blocks(rows: usize, block: usize) -> Result<()> {
    if (1..=MAX_CANDIDATES).contains(&block) && rows.is_multiple_of(block) {
        return Ok(());
    }
    Err(Error::Parameter(match block {
        ..=MAX_CANDIDATES => format!("{rows} rows do not divide into blocks of {block}"),
        _ => format!("a node may have up to {MAX_CANDIDATES} unknowns, not {block}"),
    }))
}

pub fn check_values<T: Scalar>(a: &Csr<T>, survey: &Survey) -> Result<()> {
    if survey.not_finite == 0 {
        return Ok(());
    }
    let entries =
        (0..a.rows()).flat_map(|row| a.row(row).map(move |(column, value)| (row, column, value)));
    Err(Error::Input(match entries.into_iter().find(|entry| !entry.2.is_finite()) {
        Some((row, column, value)) => {
            format!("the matrix has {} in row {}, column {}", name(value), row + 1, column + 1)
        }
        None => "the entries of a row of the matrix overflow a double when they are added".into(),
    }))
}

/// An empty row is the equation `0 = b`: a fault whatever `b` is, as it leaves an unknown open.
pub fn check_rows<T: Scalar>(a: &Csr<T>, survey: &Survey) -> Result<()> {
    if survey.empty == 0 {
        return Ok(());
    }
    let first =
        (0..a.rows()).position(|row| a.row(row).all(|(_, value)| value == T::ZERO)).unwrap_or(0)
            + 1;
    let others = if survey.empty > 1 {
        format!(", and so are {} more", survey.empty - 1)
    } else {
        String::new()
    };
    Err(Error::Input(format!(
        "row {first} of the matrix is empty{others}: the matrix is singular; put a one on the diagonal of an unknown that is not used"
    )))
}

pub fn check_length<T>(what: &str, values: &[T], rows: usize) -> Result<()> {
    if values.len() == rows {
        return Ok(());
    }
    Err(Error::Input(format!("{what} has {} rows, but the matrix has {rows}", values.len())))
}

pub fn check_finite<T: Scalar>(what: &str, values: &[T]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        Some(row) => {
            Err(Error::Input(format!("{what} has {} in row {}", name(values[row]), row + 1)))
        }
        None => Ok(()),
    }
}

fn name<T: Scalar>(value: T) -> &'static str {
    if value.re().is_nan() || value.im().is_nan() { "NaN" } else { "an infinity" }
}
