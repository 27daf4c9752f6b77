//! Names the faults in a system that no method can get round.

use sparsum_backend::{Backend, Communicator, Error, MAX_CANDIDATES, Result, Shape, Survey};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Dense, Scalar};

/// Refuses a matrix that is not square, or has no rows.
pub fn check_shape(rows: usize, cols: usize) -> Result<()> {
    if rows != cols {
        return Err(Error::Input(format!(
            "the matrix has {rows} rows and {cols} columns; only a square one can be solved, unless you ask for least squares"
        )));
    }
    if rows == 0 {
        return Err(Error::Input("the matrix has no rows".into()));
    }
    Ok(())
}

pub fn check_candidates<T: Scalar>(
    backend: &impl Backend,
    a: &impl Shape,
    candidates: Option<&Dense<T>>,
) -> Result<()> {
    for column in candidates.iter().flat_map(|given| (0..given.cols()).map(|j| given.column(j))) {
        let values: Vec<T> = column.into_vec();
        backend.communicator().agree(check_length(
            "a near-null-space vector",
            values.len(),
            a.rows(),
        ))?;
        check_finite(backend.communicator(), "a near-null-space vector", &values)?;
        if !backend.communicator().on_any_rank(values.iter().any(|&value| value != T::ZERO)) {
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

/// `rows` are those of this rank.
pub fn check_blocks(backend: &impl Backend, rows: usize, block: usize) -> Result<()> {
    let shares = backend.communicator().each_rank(rows);
    let rows: usize = shares.iter().sum();
    Err(Error::Parameter(if block > MAX_CANDIDATES {
        format!("a node may have up to {MAX_CANDIDATES} unknowns, not {block}")
    } else if block == 0 || !rows.is_multiple_of(block) {
        format!("{rows} rows do not divide into blocks of {block}")
    } else if shares.iter().any(|share| !share.is_multiple_of(block)) {
        format!(
            "a block of {block} rows is split between two ranks; give the block size, or take another number of ranks"
        )
    } else {
        return Ok(());
    }))
}

/// `number` gives that of a row of this rank, as the caller counts.
pub fn check_values<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    survey: &Survey,
    number: &dyn Fn(usize) -> usize,
) -> Result<()> {
    if survey.out_of_order > 0 {
        return Err(Error::Input(
            "the rows of the matrix must be sorted by column and free of duplicates".into(),
        ));
    }
    if survey.empty as usize == a.all_rows() {
        return Err(Error::Input("every row of the matrix is empty".into()));
    }
    if survey.not_finite == 0 {
        return Ok(());
    }
    let host = backend.whole_rows(a)?;
    let numbers = (0..a.rows()).map(|row| T::from_real(number(row) as f64)).into_vec();
    let (rows, columns) = (0..a.rows(), backend.with_ghosts(a, numbers));
    let mut entries = rows.flat_map(|row| host.row(row).map(move |entry| (row, entry)));
    let fault = entries.find(|(_, entry)| !entry.1.is_finite()).map(|(row, (j, value))| {
        format!("the matrix has {} in row {}, column {}", name(value), number(row), columns[j].re())
    });
    backend.communicator().agree(fault.map_or(Ok(()), |fault| Err(Error::Input(fault))))?;
    Err(Error::Input(
        "the entries of a row of the matrix overflow a double when they are added".into(),
    ))
}

pub fn check_length(what: &str, len: usize, rows: usize) -> Result<()> {
    if len == rows {
        return Ok(());
    }
    Err(Error::Input(format!("{what} has {len} rows, but the matrix has {rows}")))
}

pub fn check_guesses(guesses: usize, columns: usize) -> Result<()> {
    let fault =
        || Error::Input(format!("there are {guesses} guesses for {columns} right-hand sides"));
    if guesses == columns { Ok(()) } else { Err(fault()) }
}

pub fn check_finite<T: Scalar>(ranks: &dyn Communicator, what: &str, values: &[T]) -> Result<()> {
    let place = values.iter().position(|value| !value.is_finite());
    let mut before = 0;
    for [len, place] in ranks.each_rank([values.len(), place.unwrap_or(values.len())]) {
        before += place;
        if place < len {
            break;
        }
    }
    let fault =
        |place| Error::Input(format!("{what} has {} in row {}", name(values[place]), before + 1));
    ranks.agree(place.map(fault).map_or(Ok(()), Err))
}

pub fn name<T: Scalar>(value: T) -> &'static str {
    if value.re().is_nan() || value.im().is_nan() { "NaN" } else { "an infinity" }
}
