//! The QR factorisation of near-null-space vectors on aggregates that cross the ranks' borders.
//!
//! A node in another rank's aggregate sends its candidates there, and gets back its rows of Q.

use sparsum_backend::{Coarsening, NO_LABEL, Result};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use crate::labels::Listed;
use crate::matrix::from_cpu;
use crate::neighbours::Neighbours;
use crate::patch::Renumbered;
use crate::{Matrix, World};

/// The tentative interpolation, and the coarse candidates of the own aggregates.
pub fn fit<T: Scalar>(
    world: &World,
    labels: Listed,
    [block, width]: [usize; 2],
    mut candidates: Vec<T>,
) -> Result<(Matrix<T>, Vec<T>)> {
    let (coarse, per_node) = (&labels.coarse, block * width);
    let (mut of_row, mut visitors) = (labels.local, vec![Vec::new(); world.ranks()]);
    for (node, label) in of_row.iter_mut().enumerate() {
        if *label != NO_LABEL && *label as usize >= coarse.own() {
            let label = std::mem::replace(label, NO_LABEL) as usize;
            visitors[coarse.layout.owner(coarse.global(label))].push((node, label));
        }
    }
    let labels_of =
        |nodes: &Vec<(usize, usize)>| nodes.iter().map(|node| coarse.global(node.1)).collect();
    let candidates_of = |nodes: &Vec<(usize, usize)>| {
        nodes
            .iter()
            .flat_map(|node| &candidates[node.0 * per_node..][..per_node])
            .copied()
            .collect()
    };
    let neighbours = Neighbours::new(world, coarse);
    let guests: Vec<Vec<u64>> =
        world.exchange_among(visitors.iter().map(labels_of).collect(), neighbours.to_owners());
    let arrived: Vec<Vec<T>> =
        world.exchange_among(visitors.iter().map(candidates_of).collect(), neighbours.to_owners());
    of_row.extend(guests.iter().flatten().map(|&label| coarse.local(label)));
    candidates.extend(arrived.iter().flatten());

    let (q, r) = Cpu.fit_candidates::<T>(
        &sparsum_cpu::Labels::new(of_row, coarse.own()),
        block,
        &candidates,
        width,
    )?;
    let (q, rows) = (from_cpu(q)?, labels.rows.map(|start| start * block as u64));
    let mut fitted = &q.values()[q.offsets()[rows.len()]..];
    let answer = |list: &Vec<T>| fitted.split_off(..list.len()).expect("full rows").to_vec();
    let returned =
        world.exchange_among(arrived.iter().map(answer).collect(), neighbours.to_readers());
    let places = visitors.iter().flatten().flat_map(|&(node, label)| {
        (0..per_node).map(move |k| (node * block + k / width, label * width + k % width))
    });
    let extra = places.zip(returned.concat()).map(|((i, j), value)| (i as u32, j as u32, value));

    let columns = coarse.in_blocks(width);
    let patch = Renumbered { a: &q, rows: rows.len(), border: &[], ghosts: &[] }
        .patch((rows.len(), columns.len()), extra.collect());
    Ok((Matrix::new(world, &rows, columns, patch.apply(q)), r))
}
