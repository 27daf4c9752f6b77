//! Diagonal ILU: `A ≈ (D + L) D⁻¹ (D + U)` with the matrix's own triangles, and the `D` that keeps its diagonal.
//! Pommerell, "Solution of large unsymmetric systems of linear equations", 1992.

use sparsum_matrix::{Csr, Scalar, interrupt, memory};

use crate::Error;

/// `D⁻¹`, in one pass over a square matrix with sorted rows.
pub fn dilu<T: Scalar>(a: &Csr<T>) -> Result<Vec<T>, Error> {
    let mut inverses: Vec<T> = memory::with_capacity(a.rows());
    for row in 0..a.rows() {
        if row.is_multiple_of(1 << 20) {
            interrupt::checkpoint();
        }
        // d_i = a_ii - Σ a_ij a_ji / d_j over j < i
        let pivot =
            a.row(row).take_while(|entry| entry.0 <= row).fold(T::ZERO, |pivot, (j, value)| {
                match inverses.get(j) {
                    Some(&inverse) => pivot - value * inverse * a.get(j, row).unwrap_or(T::ZERO),
                    None => pivot + value,
                }
            });
        let inverse = T::ONE.over(pivot);
        if !pivot.is_finite() {
            return Err(Error::Overflow);
        } else if !inverse.is_finite() {
            return Err(Error::ZeroPivot { row });
        }
        inverses.push(inverse);
    }
    Ok(inverses)
}
