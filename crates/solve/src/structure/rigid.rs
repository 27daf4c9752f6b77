//! Rigid-body modes from coordinates.

use sparsum_backend::{Communicator, Error, Result, SingleProcess, host_memory};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Dense, Scalar, float_env, memory};

const NODES_PER_TASK: usize = 1 << 12;

/// The translations and rotations of nodes in two or three dimensions, one node to a row of
/// `coordinates`, for unknowns that are numbered node by node.
///
/// `block` is the number of unknowns of a node: one for each axis, then optionally one for each
/// rotation, as in beams and shells.
pub fn rigid_body_modes<T: Scalar>(coordinates: &Dense<f64>, block: usize) -> Result<Dense<T>> {
    float_env::by_default(|_| {
        host_memory::guarded(|| modes_on_ranks(&SingleProcess, coordinates, block))
    })
}

/// The unknowns of a node, given the shape of the coordinates and the rows of the matrix.
#[doc(hidden)]
pub fn unknowns_of_node([nodes, axes]: [usize; 2], rows: usize) -> Result<usize> {
    if nodes == 0 || !rows.is_multiple_of(nodes) {
        return Err(Error::Input(format!("{nodes} nodes do not fit a matrix of {rows} rows")));
    }
    count_modes(axes, rows / nodes).map(|_| rows / nodes)
}

/// Refuses coordinates that can be neither those of the nodes nor those of the unknowns, whatever
/// the numbering and the supports.
#[doc(hidden)]
pub fn check_coordinates([nodes, axes]: [usize; 2], rows: usize) -> Result<()> {
    let may_fit = matches!(axes, 2 | 3)
        && (nodes == rows || count_modes(axes, rows.div_ceil(nodes.max(1))).is_ok());
    if may_fit { Ok(()) } else { unknowns_of_node([nodes, axes], rows).map(drop) }
}

pub fn count_modes(axes: usize, block: usize) -> Result<usize> {
    match (axes, block) {
        (2, 2 | 3) => Ok(3),
        (3, 3 | 6) => Ok(6),
        _ => Err(Error::Input(format!(
            "coordinates in {axes} dimensions do not fit {block} unknowns a node: two dimensions take 2 or 3, and three take 3 or 6"
        ))),
    }
}

/// The same for this rank's nodes of one body.
pub fn modes_on_ranks<T: Scalar>(
    ranks: &dyn Communicator,
    coordinates: &Dense<f64>,
    block: usize,
) -> Result<Dense<T>> {
    let (nodes, axes) = (coordinates.rows(), coordinates.cols());
    let modes = ranks.agree(count_modes(axes, block))?;
    // Far from the origin, rotations would be nearly parallel to translations.
    let total = |own: f64| ranks.each_rank(own).into_iter().sum::<f64>();
    let centre = Vec::from_iter(
        (0..axes).map(|axis| total(coordinates.column(axis).sum()) / total(nodes as f64)),
    );
    let mut values = memory::zeroed::<T>(nodes * block * modes);
    let tasks = values.chunks_mut(NODES_PER_TASK * block * modes).enumerate();
    parallel::for_each(tasks, Grain::Small, |(task, values)| {
        for (node, rows) in (task * NODES_PER_TASK..).zip(values.chunks_mut(block * modes)) {
            (0..block).for_each(|unknown| rows[unknown * modes + unknown] = T::ONE);
            for mode in axes..modes {
                let about = if axes == 2 { 2 } else { mode - 3 };
                let (first, second) = ((about + 1) % 3, (about + 2) % 3);
                let position =
                    |axis: usize| T::from_real(coordinates.row(node)[axis] - centre[axis]);
                (rows[first * modes + mode], rows[second * modes + mode]) =
                    (-position(second), position(first));
            }
        }
    });
    Ok(Dense::new(nodes * block, modes, values).expect("a value for each place"))
}
