//! Factors on a given pattern of blocks: by elimination, or by the fixed-point sweeps of Chow and
//! Patel, "Fine-grained parallel incomplete LU factorization", 2015.

use rayon::prelude::*;
use sparsum_matrix::Scalar;

use super::block;
use super::factors::Factors;
use super::matrix::BlockMatrix;
use crate::Error;

pub fn eliminate<T: Scalar>(a: &BlockMatrix<T>) -> Result<Factors<T>, Error> {
    let (mut factors, area) = (Factors::for_matrix(a), a.size * a.size);
    let (mut work, mut multiplier) = (Vec::new(), vec![T::ZERO; area]);
    for row in 0..a.rows() {
        work.clear();
        work.extend_from_slice(a.row_values(row));
        let columns = a.columns(row);
        for (at, k) in columns.iter().map(|&k| k as usize).take_while(|&k| k < row).enumerate() {
            factors.divide(&mut multiplier, &work[at * area..], k);
            let later = (&columns[at + 1..], &mut work[(at + 1) * area..]);
            subtract_row(later, &multiplier, &factors.upper, k);
        }
        factors.push_row(columns, &work)?;
    }
    Ok(factors)
}

/// The unknowns are the blocks of `L D` and `U`, which start as the matrix itself. Each sweep reads
/// only the one before.
pub fn sweep<T: Scalar>(a: &BlockMatrix<T>, count: usize, omega: f64) -> Result<Factors<T>, Error> {
    let mut unknowns = a.clone();
    for _ in 0..count {
        let factors = split(&unknowns)?;
        let mut rest = &mut unknowns.values[..];
        let rows = (0..a.rows()).filter_map(|row| rest.split_off_mut(..a.row_values(row).len()));
        rows.collect::<Vec<_>>().into_par_iter().enumerate().for_each(|(row, values)| {
            let mut aim = a.row_values(row).to_vec();
            for (k, multiplier) in factors.lower.row(row) {
                subtract_row((a.columns(row), &mut aim), multiplier, &factors.upper, k);
            }
            values.iter_mut().zip(aim).for_each(|(old, aim)| *old += (aim - *old).scaled(omega));
        });
    }
    split(&unknowns)
}

fn split<T: Scalar>(unknowns: &BlockMatrix<T>) -> Result<Factors<T>, Error> {
    let mut factors = Factors::for_matrix(unknowns);
    for row in 0..unknowns.rows() {
        factors.push_row(unknowns.columns(row), unknowns.row_values(row))?;
    }
    Ok(factors)
}

/// Subtracts `multiplier` times row `k` of `upper` from the blocks that a row has.
fn subtract_row<T: Scalar>(
    (columns, values): (&[u32], &mut [T]),
    multiplier: &[T],
    upper: &BlockMatrix<T>,
    k: usize,
) {
    let mut at = 0;
    for (j, entry) in upper.row(k) {
        at += columns[at..].partition_point(|&column| (column as usize) < j);
        if columns.get(at) == Some(&(j as u32)) {
            block::subtract_product(upper.size, &mut values[at * entry.len()..], multiplier, entry);
        }
    }
}
