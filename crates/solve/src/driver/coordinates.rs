//! Turns coordinates into rigid-body modes, in whatever order the matrix has its unknowns.

use sparsum_backend::{Backend, Communicator, Error, Result, Shape, priority};
use sparsum_graph::NONE;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Dense, Scalar};

use crate::config::Options;
use crate::input::{check_finite, check_length};
use crate::matrices::sorted_on_host;
use crate::problem::Problem;
use crate::rows::{RowView, look_across_ranks};
use crate::structure::rigid::{check_coordinates, count_modes, modes_on_ranks, unknowns_of_node};
use crate::structure::{Field, Layout, Nodes};

const SAMPLES: u32 = 63;
/// A rotation that leaves more than this share of the forces that make up a row is none.
const UNBALANCED: f64 = 0.01;

enum Numbering {
    /// So many unknowns of each node.
    SideBySide(usize),
    Apart(Nodes),
}

/// Gives the problem its modes. Returns the unknowns of a node if those stand side by side, or else gives it the nodes too.
pub fn apply<B: Backend, T: Scalar>(
    problem: &mut Problem<B, T>,
    coordinates: &Dense<f64>,
    given_block: Option<usize>,
) -> Result<Option<usize>> {
    let (modes, numbering) = modes(problem, coordinates, given_block)?;
    problem.candidates = Some(modes);
    match numbering {
        Numbering::SideBySide(block) => return Ok(Some(block)),
        Numbering::Apart(nodes) => problem.nodes = Some(nodes),
    }
    Ok(None)
}

/// Turns the options' coordinates into a near-null space and a block size, or says why it cannot.
pub fn on_ranks<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    options: &mut Options<T>,
) -> Result<Option<&'static str>> {
    let Some(coordinates) = options.coordinates.take_if(|_| options.gradient.is_none()) else {
        return Ok(None);
    };
    let ranks = backend.communicator();
    let block = ranks.agree(unknowns_of_node(checked_shape(ranks, &coordinates)?, a.all_rows()))?;
    ranks.agree(check_length(
        "the coordinates' share of the matrix",
        block * coordinates.rows(),
        a.rows(),
    ))?;
    let is_apart = |a: RowView<'_, T>| {
        Field::sample(a, &|_| true).node == block && Layout::sample(a, block) != Layout::Interleaved
    };
    // Nodes that stand apart reach other ranks from every row.
    let is_in_doubt =
        options.block_size.is_none() && backend.is_scattered(a) && a.all_rows() < 1 << 31;
    if is_in_doubt
        && look_across_ranks::<B, T, _>(backend, (a, &*backend.whole_rows(a)?), &is_apart)?
    {
        return Ok(Some(
            "ranks can use coordinates only where each node's unknowns stand side by side, so the rigid-body modes come from the matrix",
        ));
    }
    options.near_null_space = Some(modes_on_ranks(ranks, &coordinates, block)?);
    options.block_size.get_or_insert(block);
    Ok(None)
}

/// That of the whole table, which must be finite.
fn checked_shape(ranks: &dyn Communicator, coordinates: &Dense<f64>) -> Result<[usize; 2]> {
    for axis in 0..coordinates.cols() {
        check_finite(ranks, "the table of coordinates", &coordinates.column(axis).into_vec())?;
    }
    Ok([ranks.total(coordinates.rows()), coordinates.cols()])
}

fn modes<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
    coordinates: &Dense<f64>,
    given_block: Option<usize>,
) -> Result<(Dense<T>, Numbering)> {
    let (ranks, rows, axes) = (problem.backend.communicator(), problem.rows(), coordinates.cols());
    let shape = checked_shape(ranks, coordinates)?;
    let side_by_side = || {
        let block = unknowns_of_node(shape, rows)?;
        Ok((modes_on_ranks(ranks, coordinates, block)?, Numbering::SideBySide(block)))
    };
    check_coordinates(shape, rows)?;
    let is_per_unknown = coordinates.rows() == rows;
    let found = problem.look(&|a| Field::sample(a, &|_| true).node)?;
    let size = match given_block.unwrap_or(found) {
        size if !is_per_unknown => Some(size).filter(|&size| size == rows.div_ceil(shape[0])),
        size => Some(size),
    };
    let size = size.filter(|&size| count_modes(axes, size).is_ok());
    let nodes = match size {
        Some(size) if size == found && given_block.is_none() => {
            Nodes::find::<B, T>(&problem.backend, &problem.matrix, size)?
        }
        _ => None,
    };
    // A scalar problem has a row for each unknown too, but all of them differ.
    let repeats = |size: usize| {
        rows.is_multiple_of(size)
            && (0..rows).all(|row| coordinates.row(row) == coordinates.row(row - row % size))
    };
    let (nodes, block) = match (nodes, size.unwrap_or(axes)) {
        (Some(nodes), _) => (nodes, None),
        (None, size) if is_per_unknown && repeats(size) => {
            (Nodes::interleaved(rows, size), Some(size))
        }
        (None, size) if is_per_unknown && given_block.is_none() => {
            match at_places(problem, coordinates, size)? {
                Some(nodes) => (nodes, None),
                None => return side_by_side(),
            }
        }
        (None, _) => return side_by_side(),
    };
    if !is_per_unknown && coordinates.rows() != nodes.count() {
        return Err(Error::Input(format!(
            "there are coordinates of {} nodes, but the {rows} unknowns of the matrix belong to {}; leave out the nodes that have none, or give a row for each unknown",
            coordinates.rows(),
            nodes.count()
        )));
    }
    let mut places = memory::zeroed::<usize>(rows);
    for (place, &row) in nodes.rows.iter().enumerate().filter(|entry| *entry.1 != NONE) {
        places[row as usize] = place;
    }
    let position =
        |row: usize| coordinates.row(if is_per_unknown { row } else { places[row] / nodes.size });
    // Only the values can tell which of the components that were found lies along which axis.
    let component = |row: usize| places[row] % nodes.size;
    let along = match block {
        None if nodes.size == axes => problem.look(&|a| axes_of(a, axes, &component, &position))?,
        _ => [0, 1, 2],
    };
    let first_row = |node: usize| nodes.rows[node * nodes.size..][..nodes.size].iter().min();
    let points = Dense::from_fn(nodes.count(), axes, |node, k| {
        first_row(node).map_or(0.0, |&row| position(row as usize)[along[k]])
    });
    let modes = modes_on_ranks::<T>(ranks, &points, nodes.size)?;
    let modes = Dense::from_fn(rows, modes.cols(), |row, mode| modes.row(places[row])[mode]);
    Ok((modes, block.map_or(Numbering::Apart(nodes), Numbering::SideBySide)))
}

/// The nodes that the matrix has not shown, if most rows share their place with others of a node of `size`.
fn at_places<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
    coordinates: &Dense<f64>,
    size: usize,
) -> Result<Option<Nodes>> {
    // Adding zero takes the sign from a zero.
    let place = |&row: &u32| {
        [0, 1, 2].map(|k| coordinates.row(row as usize).get(k).map(|x| (x + 0.0).to_bits()))
    };
    let mut rows = (0..problem.rows() as u32).into_vec();
    memory::sort_by_key(&mut rows, place);
    let groups = rows.chunk_by(|i, j| place(i) == place(j)).into_vec();
    if 2 * groups.iter().filter(|group| group.len() == size).count() <= groups.len() {
        return Ok(None);
    }
    Ok(Some(Nodes::of_groups(&*sorted_on_host(&problem.backend, &problem.matrix)?, &groups, size)))
}

/// The axis of each component under which rotations are in balance; their own order if none is.
fn axes_of<'a, T: Scalar>(
    a: RowView<'_, T>,
    axes: usize,
    component: &dyn Fn(usize) -> usize,
    position: &dyn Fn(usize) -> &'a [f64],
) -> [usize; 3] {
    let orders = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    // Every rotation is tried at once: each component moves with the next axis, and against the last.
    let is_balanced = |along: &[usize; 3], row: usize| {
        let offset = |j: usize, k: usize| position(j)[along[k]] - position(row)[along[k]];
        let motion = |j: usize| match (axes, component(j)) {
            (2, k) => offset(j, 1 - k) * [1.0, -1.0][k],
            (_, k) => offset(j, (k + 1) % 3) - offset(j, (k + 2) % 3),
        };
        let forces = a.row(row).map(|(j, value)| value.re() * motion(j));
        forces.clone().sum::<f64>().abs() < UNBALANCED * forces.map(f64::abs).sum::<f64>()
    };
    let balanced = |along: &&[usize; 3]| {
        (0..SAMPLES).filter(|&k| is_balanced(along, priority(k) as usize % a.rows())).count()
    };
    *orders[..if axes == 2 { 2 } else { 6 }].iter().rev().max_by_key(balanced).unwrap_or(&orders[0])
}
