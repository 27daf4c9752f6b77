//! ILU(0): Gaussian elimination that ignores all fill.
//! Saad, "Iterative Methods for Sparse Linear Systems", 2003, section 10.3.

use sparsum_graph::check_input;
use sparsum_matrix::{Csr, Scalar, memory};

use super::factors::{Incomplete, Triangle, reciprocal};
use crate::Error;

pub fn on_pattern<T: Scalar>(a: &Csr<T>) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    let mut lower = Triangle::with_capacity(a.entries() / 2);
    let mut upper = Triangle::<T>::with_capacity(a.entries() / 2);
    let mut inverse_diagonal: Vec<T> = memory::with_capacity(a.rows());
    // Fill lands in places of this row that are never read, which saves a test for each update.
    let mut work = memory::zeroed::<T>(a.rows());
    for row in 0..a.rows() {
        let columns = &a.columns()[a.span(row)];
        let split = columns.partition_point(|&j| (j as usize) < row);
        let right = &columns[split + usize::from(columns.get(split) == Some(&(row as u32)))..];
        // A pivot that is not stored, as in a saddle point, gets its value from the elimination.
        work[row] = T::ZERO;
        a.row(row).for_each(|(j, value)| work[j] = value);
        for k in columns[..split].iter().map(|&k| k as usize) {
            let multiplier = work[k] * inverse_diagonal[k];
            work[k] = multiplier;
            upper.row(k).for_each(|(j, value)| work[j] -= multiplier * value);
        }
        if !work[row].is_finite() {
            return Err(Error::Overflow);
        }
        let inverse = reciprocal(work[row]);
        if !inverse.is_finite() {
            return Err(Error::ZeroPivot { row });
        }
        inverse_diagonal.push(inverse);
        lower.push_row(columns[..split].iter().map(|&j| (j, work[j as usize])));
        upper.push_row(right.iter().map(|&j| (j, work[j as usize])));
    }
    Ok(Incomplete { lower: lower.finish()?, upper: upper.finish()?, inverse_diagonal })
}
