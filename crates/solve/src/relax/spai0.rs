//! SPAI-0 (Bröker and Grote, 2002): the diagonal `M` that leaves the least `‖I - M A‖`, which needs
//! no damping.

use sparsum_matrix::Scalar;

use super::Target;
use super::polynomial::{Step, Weights};
use crate::Result;
use crate::seam::{Backend, Diagonal};

pub fn design<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
) -> Result<(Weights<B, U>, Vec<Step>)> {
    Ok((Weights::diagonal(target, Diagonal::LeastSquares)?, Step::single(1.0)))
}
