//! A random dense matrix on a card, for a test of LU.

use sparsum_backend::Result;
use sparsum_direct::Factorable;

use super::noise::fill_with_noise;
use crate::dense::{DenseCard, DenseMatrix};

/// A matrix of this side on the card with this number. With `gpus`, its double-precision
/// factorisations are spread over that many cards, through cuSOLVERMg.
pub fn random_matrix<T: Factorable>(
    device: usize,
    gpus: Option<usize>,
    side: usize,
) -> Result<DenseMatrix<T>> {
    let matrix = DenseCard::open(device, gpus)?.matrix::<T>(side)?;
    fill_with_noise(&matrix.a, 8, 0);
    Ok(matrix)
}
