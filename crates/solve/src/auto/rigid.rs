//! Rigid-body modes from coordinates.

use sparsum_backend::{Error, Result};
use sparsum_matrix::{Dense, Scalar};

/// The translations and rotations of nodes in two or three dimensions, one node to a row of
/// `coordinates`, for unknowns that are numbered node by node.
///
/// `block` is the number of unknowns of a node: one for each axis, then optionally one for each
/// rotation, as in beams and shells.
pub fn rigid_body_modes<T: Scalar>(coordinates: &Dense<f64>, block: usize) -> Result<Dense<T>> {
    // Far from the origin, rotations would be nearly parallel to translations.
    let mean = |axis| coordinates.column(axis).sum::<f64>() / coordinates.rows() as f64;
    rigid_body_modes_about(
        &(0..coordinates.cols()).map(mean).collect::<Vec<_>>(),
        coordinates,
        block,
    )
}

/// The same with rotations about a given centre, which the parts of one body must share.
pub fn rigid_body_modes_about<T: Scalar>(
    centre: &[f64],
    coordinates: &Dense<f64>,
    block: usize,
) -> Result<Dense<T>> {
    let (nodes, axes) = (coordinates.rows(), coordinates.cols());
    let modes = match (axes, block) {
        (2, 2 | 3) => 3,
        (3, 3 | 6) => 6,
        _ => {
            return Err(Error::Input(format!(
                "coordinates in {axes} dimensions do not fit {block} unknowns a node: two dimensions take 2 or 3, and three take 3 or 6"
            )));
        }
    };
    Ok(Dense::from_fn(nodes * block, modes, |row, mode| {
        let (unknown, position) =
            (row % block, |axis: usize| coordinates.row(row / block)[axis] - centre[axis]);
        if mode < axes || unknown >= axes {
            return T::from_real(f64::from(u8::from(mode == unknown)));
        }
        let about = if axes == 2 { 2 } else { mode - 3 };
        let (first, second) = ((about + 1) % 3, (about + 2) % 3);
        T::from_real(match unknown {
            _ if unknown == first => -position(second),
            _ if unknown == second => position(first),
            _ => 0.0,
        })
    }))
}
