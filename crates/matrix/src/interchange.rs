//! Conversions to and from the `sprs` crate's matrices.

use sprs::{CsMat, CsMatViewI, SpIndex};

use crate::{Csr, Scalar, StructureError};

impl<T: Scalar + Default, I: SpIndex + TryInto<u32>, O: SpIndex + TryInto<usize>>
    TryFrom<CsMatViewI<'_, T, I, O>> for Csr<T>
{
    type Error = StructureError;

    fn try_from(matrix: CsMatViewI<'_, T, I, O>) -> Result<Self, StructureError> {
        if matrix.is_csc() {
            return matrix.to_csr().view().try_into();
        }
        Csr::from_slices(matrix.cols(), &matrix.proper_indptr(), matrix.indices(), matrix.data())
    }
}

impl<T: Scalar> From<&Csr<T>> for CsMat<T> {
    /// Sorts each row and sums its duplicates, as `sprs` requires.
    fn from(matrix: &Csr<T>) -> Self {
        let mut triplets = sprs::TriMat::new((matrix.rows(), matrix.cols()));
        for row in 0..matrix.rows() {
            for (column, value) in matrix.row(row) {
                triplets.add_triplet(row, column, value);
            }
        }
        triplets.to_csr()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_survives_both_storage_orders() {
        let ours = Csr::from_rows(3, [vec![(0, 1.0), (2, 2.0)], vec![], vec![(1, 3.0)]]).unwrap();
        let theirs = CsMat::from(&ours);
        assert_eq!(theirs.get(0, 2), Some(&2.0));
        assert_eq!(Csr::try_from(theirs.view()).unwrap(), ours);
        assert_eq!(Csr::try_from(theirs.to_csc().view()).unwrap(), ours);
        assert_eq!(Csr::try_from(theirs.slice_outer(2..3)).unwrap().values(), [3.0]);
    }
}
